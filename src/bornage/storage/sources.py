"""Keeps what the user's files said of a result's sheets, so that an update needs none of them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Mask
from bornage.ingestion import Sheet
from bornage.inputs.land_cover import LandCover
from bornage.inputs.register import Register, RegisterTable
from bornage.inputs.survey import Survey
from bornage.inputs.tables import commune_key
from bornage.inputs.vectors import transformed
from bornage.layers import SCHEMAS, with_free_names
from bornage.matching import References
from bornage.matching.border_points.series import Series
from bornage.storage.codec import encode

SAME_ID_M = 10.0
"""Ids start again in each commune, so those of two surveys name one point only if they lie this close."""
SAME_PLACE_M = 0.3
"""No plan tells two points apart that are closer."""
TAKES_OVER = 0.5
"""A survey with no more than this share of another's points on a sheet is that of the next commune."""
MARGIN = 0.01
"""Land cover is kept up to this share of a sheet's perimeter around it, for the points just beside it."""


@dataclass(frozen=True)
class SurveyPoints:
    """The points are those of one survey, in the result's coordinates."""

    xy: Floats
    ids: NDArray[np.object_]
    columns: dict[str, tuple[str, list[Any]]]
    """The type and the values of each attribute."""

    @property
    def attributes(self) -> pd.DataFrame:
        """The survey's own fields, with a row for each point."""
        columns = {name: pd.Series(values, dtype=kind) for name, (kind, values) in self.columns.items()}
        return pd.DataFrame(columns, pd.RangeIndex(len(self.xy)))

    def count_on(self, sheet: Sheet) -> int:
        """Return how many of the points lie on a sheet."""
        return int(shapely.intersects_xy(sheet.footprint, self.xy).sum())


@dataclass(frozen=True)
class StoredSurvey:
    """A stored survey holds its points, and the sheets that it was given for."""

    points: SurveyPoints
    sheets: tuple[str, ...]
    """It counts as long as it has any: those that were given with it, until another takes its place."""
    turn: int
    """Higher for a survey that was given later."""

    def yielding(self, rival: SurveyPoints, sheets: Sequence[Sheet]) -> "StoredSurvey":
        """Return it without those of the sheets on which a rival takes its place."""
        own = (sheet for sheet in sheets if sheet.name in self.sheets)
        lost = {
            sheet.name for sheet in own if rival.count_on(sheet) > TAKES_OVER * self.points.count_on(sheet)
        }
        return replace(self, sheets=tuple(name for name in self.sheets if name not in lost))


@dataclass(frozen=True)
class Sources:
    """The sources hold the surveys, the land cover and the registers of a result."""

    surveys: tuple[StoredSurvey, ...] = ()
    """In the order of their first use."""
    land_cover: tuple[shapely.Geometry, ...] = ()
    registers: dict[str, RegisterTable] = field(default_factory=dict)
    """By `commune_key`."""

    def renewed(self, given: References, new: Sequence[Sheet], others: Sequence[Sheet]) -> "Sources":
        """Return them with the files given for the `new` sheets, and what the `others` still need."""
        placed = [sheet for sheet in new if sheet.georeference.is_placed] or new
        return Sources(
            self._surveys(given.survey, placed, others) if given.survey else self.surveys,
            self._land_cover(given.land_cover, placed, others) if given.land_cover else self.land_cover,
            self._registers(given.register, new, others),
        )

    def spelt_as(self, fields: Iterable[str]) -> "Sources":
        """Return them with the registers' headings in one letter case, that of any field of their name."""
        known = {name.casefold(): name for name in fields if name not in SCHEMAS["parcels"].fields}
        registers = {
            key: replace(
                table, headings=tuple(known.setdefault(each.casefold(), each) for each in table.headings)
            )
            for key, table in sorted(self.registers.items())
        }
        return self if registers == self.registers else replace(self, registers=registers)

    def without(self, names: Collection[str]) -> "Sources":
        """Return them without the surveys that only these sheets used."""
        left = (
            replace(each, sheets=tuple(name for name in each.sheets if name not in names))
            for each in self.surveys
        )
        return replace(self, surveys=tuple(each for each in left if each.sheets))

    def reprojected(self, transform: Callable[[Floats], Floats]) -> "Sources":
        """Return them in another CRS."""
        surveys = (
            replace(each, points=replace(each.points, xy=transform(each.points.xy))) for each in self.surveys
        )
        cover = shapely.transform(np.array(self.land_cover, object), transform)
        return replace(self, surveys=tuple(surveys), land_cover=tuple(cover))

    def differing_shapes(self, other: "Sources") -> Geometries:
        """Return the survey points and the land cover that only one of two versions has."""
        own, others = ({encode(each.points): each.points.xy for each in one.surveys} for one in (self, other))
        points = [shapely.points((own | others)[key]) for key in own.keys() ^ others.keys()]
        return np.concatenate([*points, np.array(list({*self.land_cover} ^ {*other.land_cover}), object)])

    def references(self, sheets: Sequence[Sheet]) -> References:
        """Return the survey, the land cover and the register that hold for a whole result."""
        sheets = [sheet for sheet in sheets if sheet.georeference.is_placed] or sheets
        name, crs = "that the result holds", sheets[0].georeference.crs
        return References(
            Register(dict(self.registers.items())),
            _joined(name, self.surveys, sheets) if self.surveys else None,
            LandCover(name, np.array(self.land_cover, object), crs) if self.land_cover else None,
        )

    def _surveys(
        self, survey: Survey, new: Sequence[Sheet], others: Sequence[Sheet]
    ) -> tuple[StoredSurvey, ...]:
        columns = {
            str(name): (str(column.dtype), column.to_numpy(object, na_value=None).tolist())
            for name, column in survey.attributes.items()
        }
        swapped = any(map(survey.is_swapped, [*new, *others]))
        points = SurveyPoints(survey.placed(new[0].georeference.crs, swapped=swapped), survey.ids, columns)
        kept = {encode(each.points): each.yielding(points, new) for each in self.surveys}
        key, turn = encode(points), 1 + max((each.turn for each in self.surveys), default=0)
        earlier = kept[key].sheets if key in kept else ()
        kept[key] = StoredSurvey(points, tuple(sorted({*earlier, *(sheet.name for sheet in new)})), turn)
        return tuple(each for each in kept.values() if each.sheets)

    def _land_cover(
        self, cover: LandCover, new: Sequence[Sheet], others: Sequence[Sheet]
    ) -> tuple[shapely.Geometry, ...]:
        shapes = transformed(cover.shapes, cover.crs, new[0].georeference.crs, f"the land cover {cover.name}")
        as_before = [*others, *(sheet for sheet in new if not cover.reaches(sheet))]
        return tuple(
            dict.fromkeys([*_on(as_before, self.land_cover), *_on([*new, *others], shapes.tolist())])
        )

    def _registers(
        self, register: Register, new: Sequence[Sheet], others: Sequence[Sheet]
    ) -> dict[str, RegisterTable]:
        """Return each commune's register. One that names no commune is for those of the new sheets."""
        registers = {
            commune_key(each.commune or ""): RegisterTable() for each in [*new, *others]
        } | self.registers
        named = (sheet.commune for sheet in others if sheet.commune and register.communes)
        for commune in {*named, *(sheet.commune for sheet in new)}:
            if table := register.table(commune):
                registers[commune_key(commune or "")] = table
        return registers


def _on(sheets: Sequence[Sheet], shapes: Collection[shapely.Geometry]) -> list[shapely.Geometry]:
    tree, pages = shapely.STRtree(list(shapes)), np.array([sheet.footprint for sheet in sheets], object)
    near = tree.query(shapely.buffer(pages, MARGIN * shapely.length(pages)), "intersects")[1]
    return list(tree.geometries[np.unique(near)])


def _joined(name: str, surveys: Sequence[StoredSurvey], sheets: Sequence[Sheet]) -> Survey:
    xy = np.concatenate([each.points.xy for each in surveys])
    ids = np.concatenate([each.points.ids for each in surveys])
    kept = np.flatnonzero(~_repeated(surveys, xy, ids, Series(sheets)))
    kept = kept[np.lexsort(xy[kept].T[::-1])]
    attributes = _one_table([each.points.attributes for each in surveys]).take(kept).reset_index(drop=True)
    return Survey(name, xy[kept], sheets[0].georeference.crs, ids[kept], attributes)


def _repeated(surveys: Sequence[StoredSurvey], xy: Floats, ids: NDArray[np.object_], series: Series) -> Mask:
    """A point gives way to its id in a later survey, and else to an earlier survey's point in its place."""
    survey = np.repeat(range(len(surveys)), [len(each.points.xy) for each in surveys])
    turn = np.array([each.turn for each in surveys])[survey]
    xy_m = series.plane.flat(xy) / np.median(series.metres)
    pairs = KDTree(xy_m).query_pairs(SAME_ID_M, output_type="ndarray")
    first, second = pairs[survey[pairs[:, 0]] != survey[pairs[:, 1]]].T
    repeated = np.zeros(len(xy), bool)
    repeated[np.where(turn[first] < turn[second], first, second)[ids[first] == ids[second]]] = True
    close = np.hypot(*(xy_m[first] - xy_m[second]).T) < SAME_PLACE_M
    repeated[second[close & ~repeated[first]]] = True
    return repeated


def _one_table(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Attributes of one name share a field only if they have one type."""
    typed = (
        each.set_axis([f"{kind} {name}" for name, kind in each.dtypes.items()], axis=1) for each in tables
    )
    table = pd.concat(typed, ignore_index=True).rename(columns=lambda name: name.partition(" ")[2])
    return with_free_names(table, "border_points", prefix="survey_")
