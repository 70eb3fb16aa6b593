"""Merges the marks that several sheets show of one border point, in batches that fit in memory."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.detection.symbols import OUTDATED
from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.matching.border_points.marks import MARK, Marks
from bornage.matching.border_points.pairing import best_pairs
from bornage.matching.precision import SheetPrecision, accuracy_px


@dataclass(frozen=True)
class MetricPlane:
    """Distances are measured in this plane, which is the map itself, or Mercator's for degrees."""

    crs: CRS | None

    def flat(self, xy: Floats) -> Floats:
        """Transform points from the map to the plane."""
        if not (radians := self._radians):
            return xy
        return np.column_stack([xy[:, 0] * radians, np.arcsinh(np.tan(xy[:, 1] * radians))])

    def to_map(self, flat: Floats) -> Floats:
        """Transform points from the plane to the map."""
        if not (radians := self._radians):
            return flat
        return np.column_stack([flat[:, 0] / radians, np.arctan(np.sinh(flat[:, 1])) / radians])

    def pixel(self, sheet: Sheet) -> float:
        """Return the side of a sheet's working pixel in the plane."""
        middle = np.array([sheet.width_px, sheet.height_px]) / 2
        here, there = self.flat(sheet.to_map(middle + np.array([(0, 0), (1, 0)])))
        return float(np.hypot(*(there - here)))

    @property
    def _radians(self) -> float | None:
        return self.crs.axis_info[0].unit_conversion_factor if self.crs and self.crs.is_geographic else None


class Series:
    """Holds the sheets of a job, with arrays of the properties that border points need of each."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets, self.crs = sheets, sheets[0].georeference.crs
        self.plane = MetricPlane(self.crs)
        self.names = np.array([*(sheet.name for sheet in sheets), None], object)
        """The sheets' names, and a final None for the points on no sheet."""
        self.pixels = np.array([self.plane.pixel(sheet) for sheet in sheets])
        self.metres = self.pixels / np.array([sheet.pixel_m for sheet in sheets], float)
        """The length of a metre in the plane, on each sheet."""
        self._precisions = [SheetPrecision.of(sheet) for sheet in sheets]
        self._accuracies_px = np.array([accuracy_px(sheet) for sheet in sheets])
        self._placed = np.array([sheet.georeference.is_placed for sheet in sheets])

    def precision_rank(self, groups: Ints, sheets: Ints) -> Ints:
        """Return for each row the negated count of rows in its group whose sheet is more precise."""
        rows = pd.DataFrame({"group": groups, "sheet": sheets}).reset_index()
        rows = rows[rows.duplicated("group", keep=False)]
        pairs = rows.merge(rows, on="group")
        keys = pairs["sheet_y"].to_numpy() * len(self.sheets) + pairs["sheet_x"].to_numpy()
        distinct, pair = np.unique(keys, return_inverse=True)
        meeting = zip(*divmod(distinct, len(self.sheets)), strict=True)
        finer = np.array(
            [self._precisions[one].beats(self._precisions[other]) for one, other in meeting], bool
        )
        return -np.bincount(pairs["index_x"][finer[pair]], minlength=len(groups))

    def locate(self, marks: Marks) -> tuple[Mask, Floats, Floats]:
        """Return which marks are georeferenced, their places in the plane, and how far off each may be."""
        placed = self._placed[marks["sheet"]]
        sheet = marks["sheet"][placed]
        reaches = np.maximum(self._accuracies_px[sheet], marks["radius_px"][placed]) * self.pixels[sheet]
        return placed, self.plane.flat(marks["xy"][placed]), reaches

    def best_marks(self, marks: Marks) -> Ints:
        """Return for each mark the one that stands for its point: struck out, drawn, or most precise."""
        placed, xy, reaches = self.locate(marks)
        groups = -1 - np.arange(len(marks))
        groups[placed] = group_marks(xy, marks["sheet"][placed], reaches)
        precision_rank = self.precision_rank(groups, marks["sheet"])
        return best_of_groups(
            groups, marks["category"] == OUTDATED, marks["drawn"], precision_rank, marks["score"]
        )


def cross_sheet_pairs(xy: Floats, sheets: Ints, reaches: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the pairs of marks of different sheets whose reaches meet, with relative distances."""
    marks = np.arange(len(xy))
    if not len(xy) or sheets.min() == sheets.max():
        return marks[:0], marks[:0], np.empty(0)
    # Each mark seeks the smaller ones, so that one coarse sheet does not widen the search on all others.
    near = KDTree(xy).query_ball_point(xy, 2 * reaches)
    one, other = np.repeat(marks, [len(each) for each in near]), np.fromiter(chain(*near), int)
    apart = np.hypot(*(xy[one] - xy[other]).T) / (reaches[one] + reaches[other])
    ranks = np.lexsort((marks, reaches)).argsort()
    kept = (sheets[one] != sheets[other]) & (ranks[one] > ranks[other]) & (apart <= 1)
    return one[kept], other[kept], apart[kept]


def group_marks(xy: Floats, sheets: Ints, reaches: Floats) -> Ints:
    """Return a group number for each mark, shared by marks of different sheets whose reaches meet.

    No two marks of one sheet share a number, however close they stand.
    """
    groups, (one, other, apart) = np.arange(len(xy)), cross_sheet_pairs(xy, sheets, reaches)
    if not len(one):
        return groups
    one, other = np.where(sheets[one] < sheets[other], (one, other), (other, one))
    # A mark has one partner on each other sheet.
    seats = (mark + 1j * sheets[partner] for mark, partner in ((one, other), (other, one)))
    left, right = (np.unique(each, return_inverse=True)[1] for each in seats)
    chosen = np.flatnonzero(best_pairs(left, right, 2 - apart**2))

    members: dict[int, dict[int, int]] = {}
    for pair in np.column_stack([one, other])[chosen[np.argsort(apart[chosen], kind="stable")]].tolist():
        first, second = (members.setdefault(mark, {sheets[mark]: mark}) for mark in pair)
        if first.keys().isdisjoint(second):
            first.update(second)
            members.update(dict.fromkeys(second.values(), first))
    groups[list(members)] = [min(group.values()) for group in members.values()]
    return groups


def best_of_groups(groups: Ints, *merits: Floats | Ints | Mask) -> Ints:
    """Return for each row the best row of its group: by each merit in turn, and then the earliest."""
    order = np.lexsort((*(-np.nan_to_num(merit.astype(float)) for merit in merits[::-1]), groups))
    return order[np.searchsorted(groups[order], groups)]


MARKS_PER_BATCH = 4000


class MarkStore:
    """Keeps the marks of a job on disk, and returns them in batches that can be merged separately."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MARKS_PER_BATCH * MARK.itemsize)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._counts: list[int] = []

    def add(self, marks: Marks) -> None:
        """Append the marks of one sheet."""
        try:
            self._file.write(marks.tobytes())
            self._file.flush()
        except OSError as error:
            raise CheckpointError(f"cannot keep the border points: {error.strerror or error}") from error
        self._counts.append(len(marks))

    def sheets(self, numbers: Sequence[int]) -> Iterator[Marks]:
        """Yield the marks of each sheet in the order of adding, with `numbers` as their sheets."""
        self._file.seek(0)
        for number, count in zip(numbers, self._counts, strict=True):
            marks = np.frombuffer(self._file.read(count * MARK.itemsize), MARK).copy()
            marks["sheet"] = number
            yield marks

    def batches(self, series: Series, numbers: Sequence[int]) -> Iterator[Marks]:
        """Yield the marks in batches, such that no mark is within reach of one in another batch."""
        extents = np.array([_extent(*series.locate(marks)[1:]) for marks in self.sheets(numbers)])
        held, fresh = [], 0
        for count, marks in enumerate(self.sheets(numbers), 1):
            held.append(marks)
            if (fresh := fresh + len(marks)) >= MARKS_PER_BATCH and count < len(numbers):
                marks = sorted_by_sheet(held)
                waiting = _waiting(series, marks, extents[count:])
                yield marks[~waiting]
                held, fresh = [marks[waiting]], 0
        yield sorted_by_sheet(held)


def sorted_by_sheet(parts: Sequence[Marks]) -> Marks:
    """Concatenate marks and sort them by sheet, so that ties do not depend on the order of the scans."""
    marks = np.concatenate(parts)
    return marks[np.argsort(marks["sheet"], kind="stable")]


def _extent(xy: Floats, reaches: Floats) -> shapely.Geometry:
    """Return the bounding box of all that some marks reach."""
    if not len(xy):
        return shapely.Polygon()
    return shapely.box(*(xy.min(axis=0) - reaches.max()), *(xy.max(axis=0) + reaches.max()))


def _waiting(series: Series, marks: Marks, extents: Geometries) -> Mask:
    """Return which marks reach into the extent of a later sheet, or are linked to one that does."""
    placed, xy, reaches = series.locate(marks)
    near = shapely.STRtree(extents).query(shapely.points(xy), "dwithin", reaches)[0]
    one, other, _ = cross_sheet_pairs(xy, marks["sheet"][placed], reaches)
    chains = connected_components(coo_array((np.ones(len(one)), (one, other)), (len(xy),) * 2))[1]
    waiting = placed.copy()
    waiting[placed] = np.isin(chains, chains[near])
    return waiting
