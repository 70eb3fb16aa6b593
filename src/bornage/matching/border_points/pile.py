"""Keeps the marks of a job on disk, and gives them back in lots that can be merged by themselves."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bornage.arrays import Floats, Geometries, Mask
from bornage.errors import CheckpointError
from bornage.matching.border_points.marks import MARK, Marks
from bornage.matching.border_points.merging import meeting
from bornage.matching.border_points.series import Series

MARKS_IN_A_LOT = 4000


class Pile:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MARKS_IN_A_LOT * MARK.itemsize)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._counts: list[int] = []

    def add(self, marks: Marks) -> None:
        """Those of one sheet."""
        try:
            self._file.write(marks.tobytes())
            self._file.flush()
        except OSError as error:
            raise CheckpointError(f"cannot keep the border points: {error.strerror or error}") from error
        self._counts.append(len(marks))

    def sheets(self, numbers: Sequence[int]) -> Iterator[Marks]:
        """The marks of each sheet as they were added, which get its number."""
        self._file.seek(0)
        for number, count in zip(numbers, self._counts, strict=True):
            marks = np.frombuffer(self._file.read(count * MARK.itemsize), MARK).copy()
            marks["sheet"] = number
            yield marks

    def lots(self, series: Series, numbers: Sequence[int]) -> Iterator[Marks]:
        """No mark reaches one of another lot. Few wait for their lot if neighbours were added in a row."""
        extents = np.array([_extent(*series.seen(marks)[1:]) for marks in self.sheets(numbers)])
        held, fresh = [], 0
        for count, marks in enumerate(self.sheets(numbers), 1):
            held.append(marks)
            if (fresh := fresh + len(marks)) >= MARKS_IN_A_LOT and count < len(numbers):
                marks = in_order(held)
                waiting = _waiting(series, marks, extents[count:])
                yield marks[~waiting]
                held, fresh = [marks[waiting]], 0
        yield in_order(held)


def in_order(parts: Sequence[Marks]) -> Marks:
    """By sheet, so that ties do not depend on the order in which sheets came."""
    marks = np.concatenate(parts)
    return marks[np.argsort(marks["sheet"], kind="stable")]


def _extent(xy: Floats, reaches: Floats) -> shapely.Geometry:
    """A box on all that some marks reach."""
    if not len(xy):
        return shapely.Polygon()
    return shapely.box(*(xy.min(axis=0) - reaches.max()), *(xy.max(axis=0) + reaches.max()))


def _waiting(series: Series, marks: Marks, extents: Geometries) -> Mask:
    """The marks that reach into an extent, and all that are linked to them."""
    placed, xy, reaches = series.seen(marks)
    near = shapely.STRtree(extents).query(shapely.points(xy), "dwithin", reaches)[0]
    one, other, _ = meeting(xy, marks["sheet"][placed], reaches)
    chains = connected_components(coo_array((np.ones(len(one)), (one, other)), (len(xy),) * 2))[1]
    waiting = placed.copy()
    waiting[placed] = np.isin(chains, chains[near])
    return waiting
