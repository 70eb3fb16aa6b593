"""What one sheet says for and against its parcels: its lines, its numbers, and their fit to the register."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Mask
from bornage.ingestion import Sheet
from bornage.inputs.numerals import Numeral
from bornage.inputs.register import RegisterTable
from bornage.layers import Edit, Fix
from bornage.legend import Cover
from bornage.matching.areas import face_areas_m2
from bornage.matching.confidence.vacancies import Vacancies
from bornage.matching.numbers.context import FEWEST_CLEAR, LISTED_SHARE
from bornage.matching.numbers.numbering import ChosenReadings, Series, number_faces
from bornage.matching.numbers.odds import NumberOdds
from bornage.matching.precision import pixel_side
from bornage.matching.register.scale import (
    FEWEST_PARCELS,
    AreaScale,
    ClearParcels,
    fit_scale,
    nominal_scale,
    stated_areas,
)
from bornage.matching.review import ParcelItem
from bornage.ocr import FOUND_SCORE
from bornage.vectorization import NOTHING, PlacedLabel, ReviewItem, SheetGraph

ANCHOR = 0.8
"""A number that is this sure tells what to expect beside it."""
NUMBERED_SHARE = 0.1
"""If fewer of a sheet's parcels have a number, the cause is the sheet and not each parcel."""
SCRAP = 0.15
"""An unnumbered piece gets no item if it is under this share of a smallish parcel."""
MOST_PIECES = 0.1
"""Unnumbered pieces get an item each, the largest first, up to this share of a sheet's parcels."""
BOXY, SQUAT = 0.85, 30
"""A house fills this much of its rectangle, and its squared perimeter is under so many times its area."""
FEWEST_ALIKE = 3
"""So many faces of one unsure kind show a habit of the sheet."""
NUMBERED_ROAD = 0.25
"""A road or water gets an item if it has a number with this probability."""
METRIC_UNITS_M2 = (1.0, 100.0, 10_000.0)
SAME_UNIT = 0.04
"""A unit that measures this nearly a square metre, an are or a hectare on the plan is taken for one."""
OTHER_UNIT = 0.15
"""A stated unit that measures this much more or less on the plan is another, or the scale is wrong."""


class Lines:
    """Holds some lines with their middles, by which they are found."""

    def __init__(self, shapes: Geometries) -> None:
        self.shapes, self.lengths = shapes, shapely.length(shapes)
        self.middles: Geometries = shapely.line_interpolate_point(shapes, 0.5, normalized=True)

    @cached_property
    def tree(self) -> shapely.STRtree:
        """The index of the middles."""
        return shapely.STRtree(self.middles)


class SheetEvidence:
    """Holds a sheet as it was traced, on the map. It depends on no other sheet and on no edit."""

    def __init__(
        self,
        sheet: Sheet,
        graph: SheetGraph,
        readings: ChosenReadings,
        valid: shapely.Geometry | None,
        table: RegisterTable,
    ) -> None:
        """`valid` is the area to which the sheet is cut, if it is."""
        self.sheet, self.graph, self.pixel = sheet, graph, pixel_side(sheet)
        self.numbering, self._valid, self._table = number_faces(graph, readings, graph.public), valid, table
        parcels = self.numbering.parcels
        self.face_areas: Floats = shapely.area(graph.faces)
        self.parcel_areas: Floats = np.bincount(parcels.of_face + 1, self.face_areas, 1)[1:]
        self.numbers = [
            one or other for one, other in zip(parcels.numbers, parcels.second_numbers, strict=True)
        ]
        self.is_numbered: Mask = np.array(list(map(bool, self.numbers)), bool)

    @cached_property
    def edges(self) -> Lines:
        """The boundaries that were taken."""
        return Lines(self.graph.edges)

    @cached_property
    def rejected(self) -> Lines:
        """The lines that would divide a face, and were not taken."""
        return Lines(self.graph.rejected)

    @cached_property
    def loose(self) -> Lines:
        """The lines that close no face."""
        return Lines(self.graph.loose)

    @cached_property
    def face_tree(self) -> shapely.STRtree:
        """The index of the faces."""
        return shapely.STRtree(self.graph.faces)

    @cached_property
    def face_middles(self) -> shapely.STRtree:
        """The index of a point in each face."""
        return shapely.STRtree(shapely.point_on_surface(self.graph.faces))

    @cached_property
    def label_tree(self) -> shapely.STRtree:
        """The index of all labels, the weakest too."""
        return shapely.STRtree([label.place for label in self.graph.labels])

    @cached_property
    def weak_labels(self) -> list[PlacedLabel]:
        """The labels that are too weak to be in the result."""
        used = {each.label.place for own in self.numbering.numbers.values() for each in own}
        return [each for each in self.graph.labels if each.score < FOUND_SCORE and each.place not in used]

    @cached_property
    def weak_tree(self) -> shapely.STRtree:
        """The index of the weak labels."""
        return shapely.STRtree([label.place for label in self.weak_labels])

    @cached_property
    def is_clipped(self) -> Mask:
        """For each face, whether a part of it is cut off by the sheet's valid area."""
        if self._valid is None:
            return np.zeros(len(self.graph.faces), bool)
        shapely.prepare(wider := self._valid.buffer(4 * self.pixel))
        return np.asarray(~shapely.contains(wider, self.graph.faces))

    @cached_property
    def vacancies(self) -> Vacancies:
        """The numbers that the sheet's parcels have and lack."""
        listed = self.table.numbers if self.series == "parcel" else frozenset()
        return Vacancies(self.numbering, self.graph, self.odds, listed)

    @cached_property
    def odds(self) -> NumberOdds:
        """What the sheet's sure numbers say of any other."""
        anchors = [each for each in self.numbering.of_face["parcel"] if each and each.score >= ANCHOR]
        return NumberOdds(anchors, self.table.numbers if self.series == "parcel" else frozenset())

    @cached_property
    def usual_area(self) -> float:
        """The area of a smallish parcel. Whatever is far smaller is a scrap."""
        areas = (
            self.parcel_areas[self.is_numbered]
            if self.has_numbers and self.is_numbered.any()
            else self.parcel_areas
        )
        return float(np.quantile(areas, 0.25)) if len(areas) else self.pixel**2

    @cached_property
    def least_piece(self) -> float:
        """The area above which an unnumbered piece has a review item of its own."""
        ranked = np.sort(self.parcel_areas[~self.is_numbered])[::-1]
        most = max(round(MOST_PIECES * len(self.parcel_areas)), 2 * FEWEST_PARCELS)
        return max(SCRAP * self.usual_area, *ranked[most : most + 1].tolist(), 0)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether enough of its parcels have a number for the lack of one to be a parcel's own fault."""
        return bool(self.is_numbered.sum() + 1 > NUMBERED_SHARE * len(self.is_numbered))

    @cached_property
    def usual(self) -> dict[str, float]:
        """What is usual on the sheet, which tells how hard it is to read."""
        numbers, odds, graph = self.numbering.numbers["parcel"], self.odds, self.graph
        roomy = self.parcel_areas >= self.usual_area
        naming = sum(each is not None for each in self.numbering.of_face["parcel"])
        return {
            "height": float(np.median([each.label.height_px for each in odds.anchors] or [np.nan])),
            "digits": float(np.median(np.log10(odds.values + 1))) if len(odds.values) else np.nan,
            "numbered": (self.is_numbered[roomy].sum() + 1) / (roomy.sum() + 1),
            "score": (sum(each.score for each in numbers) + 0.9) / (len(numbers) + 1),
            "rivals": 1 - (naming + 1) / (len(numbers) + 1),
            "twins": self.vacancies.repeats,
            "density": self.vacancies.density,
            "sequence": odds.in_sequence,
            "weakness": float(
                (1 - graph.edge_scores) @ self.edges.lengths / (self.edges.lengths.sum() + self.pixel)
            ),
        }

    @cached_property
    def series(self) -> Series | None:
        """The numbering that the register lists, if it lists any."""
        shares: dict[Series, float] = {}
        for series in ("parcel", "second"):
            numbers = self.numbering.numbers[series] if self._table else []
            listed = [bool(self._table.rows_of(each.numeral)) for each in numbers if each.score >= ANCHOR]
            if len(listed) >= FEWEST_CLEAR or (self._table and series == "parcel"):
                shares[series] = float(np.mean(listed)) if len(listed) >= FEWEST_CLEAR else LISTED_SHARE
        return max(
            (each for each in shares if shares[each] >= LISTED_SHARE), key=shares.__getitem__, default=None
        )

    @property
    def table(self) -> RegisterTable:
        """The register, which has no rows if it is not this sheet's."""
        return self._table if self.series else RegisterTable(headings=self._table.headings)

    @cached_property
    def square_m2(self) -> float:
        """The square metres to a square unit of the map, by the georeference or the scale, or else NaN."""
        outline = np.array([self.sheet.footprint])
        return float(face_areas_m2(outline, self.sheet)[0] / shapely.area(outline)[0])

    @cached_property
    def _clear(self) -> ClearParcels:
        return ClearParcels.of(self.graph, self.numbering, self.series or "parcel")

    @cached_property
    def _is_comparable(self) -> bool:
        """Whether so many clear parcels have an area in the register that they must share a scale."""
        rows = (self.table.rows_of(each) for each in self._clear.numerals)
        parts = self.table.areas[0].parts
        return sum(bool(np.isfinite(parts[own]).any()) for own in rows) >= 2 * FEWEST_PARCELS

    @cached_property
    def scale(self) -> AreaScale | None:
        """The scale between the sheet's areas and the register's. With few parcels it goes by the units."""
        if fitted := fit_scale(self.table, self._clear, self.pixel):
            return fitted
        stated = stated_areas(self.table)
        if stated and self.square_m2 > 0 and not self._is_comparable:
            return nominal_scale(stated, self.square_m2, self.pixel)
        return None

    @cached_property
    def _measured_unit_m2(self) -> float:
        return float(np.exp(self.scale.log_factor[0]) * self.square_m2) if self.scale else np.nan

    def listed_areas_m2(self, numerals: list[Numeral | None], areas: Floats, places: Floats) -> Floats:
        """Return the register's areas for some parcels, given their own areas and places on the map."""
        register = self.scale.areas if self.scale else stated_areas(self.table)
        if not register:
            return np.full(len(numerals), np.nan)
        listed, measured = register.of(numerals), self._measured_unit_m2
        own = self.scale.converted(areas, places) if self.scale else listed[:, 1]
        nearer = np.where(
            np.abs(np.log(listed[:, 0] / own)) <= np.abs(np.log(listed[:, 1] / own)),
            listed[:, 0],
            listed[:, 1],
        )
        metric = (each for each in METRIC_UNITS_M2 if abs(measured / each - 1) < SAME_UNIT)
        return np.asarray(nearer * (register.unit_m2 or next(metric, measured)))

    def areas_m2(self, faces: Geometries) -> Floats:
        """Return areas on the ground. If the sheet has no place and no scale, the register gives them."""
        if self.square_m2 > 0 or not (self.scale and self.scale.areas.unit_m2):
            return face_areas_m2(faces, self.sheet)
        places = shapely.get_coordinates(shapely.centroid(faces))
        return self.scale.converted(shapely.area(faces), places) * self.scale.areas.unit_m2

    def gaps_in(self, shapes: Geometries) -> list[dict[int, float]]:
        """Return, for some parcels, the probability that each number which the sheet skips lies in them."""
        found: list[dict[int, float]] = [{} for _ in shapes]
        gaps, parcels = self.vacancies.gaps, self.numbering.parcels
        shape, face = self.face_middles.query(shapes, "contains")
        for index, own, parcel in zip(
            shape.tolist(), face.tolist(), parcels.of_face[face].tolist(), strict=True
        ):
            if parcel in gaps and parcels.members[parcel][0] == own:
                found[index] |= gaps[parcel]
        return found

    def _unwashed_houses(self) -> Iterator[ReviewItem]:
        """Yield one item for all faces that are shaped like houses, but were taken for land or water."""
        graph, numbering = self.graph, self.numbering
        faces = np.arange(len(graph.faces))
        is_guessed = np.isin(faces, numbering.parcels.guessed) & (graph.covers == Cover.UNBUILT)
        some = faces[is_guessed | ((graph.covers == Cover.WATER) & ~graph.public)]
        some = some[self.face_areas[some] > BOXY * shapely.area(shapely.oriented_envelope(graph.faces[some]))]
        some = some[shapely.length(graph.faces[some]) ** 2 < SQUAT * self.face_areas[some]]
        places = shapely.point_on_surface(graph.faces[some])
        places = places if self._valid is None else places[shapely.contains(self._valid, places)]
        if len(places) >= FEWEST_ALIKE:
            values = {"class": "building", "sheet": self.sheet.name}
            fix = Fix(
                "Class them all as buildings", tuple(Edit("set", "faces", each, values) for each in places)
            )
            message = (
                f"This and {len(places) - 1} more rectangles with no number were taken for land or water"
            )
            yield ParcelItem(
                places[0], "unwashed_houses", f"{message}; they may be houses.", 0.5, fixes=(fix,)
            )

    def _numbered_roads(self) -> Iterator[ReviewItem]:
        """Yield an item for each road or water in which a number that the sheet lacks may lie."""
        graph, parcels, vacancies = self.graph, self.numbering.parcels, self.vacancies
        is_road, found = (
            np.append(parcels.of_face == NOTHING, False),
            dict[str, tuple[float, shapely.Point, int]](),
        )
        labels = [*self.weak_labels, *(each.label for each in self.numbering.others)]
        labels = [each for each in labels if is_road[each.face]]
        for face in np.flatnonzero(is_road).tolist():
            for value, share in vacancies.gaps.get(len(parcels.numbers) + face, {}).items():
                if share > NUMBERED_ROAD:
                    found[self.odds.spelt(Numeral(value, ""))] = (
                        share,
                        graph.faces[face].point_on_surface(),
                        face,
                    )
        for claim in sorted(
            vacancies.claims(labels, [None] * len(labels)), key=lambda each: each.probability
        ):
            if (share := claim.probability * vacancies.density**2) > NUMBERED_ROAD:
                found[claim.text] = share, claim.label.place, claim.label.face
        for text, (chance, place, face) in found.items():
            if self._valid is None or self._valid.contains(place):
                edit = Edit(
                    "add", "labels", place, {"text": text, "role": "parcel", "sheet": self.sheet.name}
                )
                what = "road" if graph.covers[face] == Cover.ROAD else "water"
                yield ParcelItem(
                    place,
                    "stray_number",
                    f"No parcel has the number {text}; it may be that of this {what}.",
                    chance,
                    parcels=(text,),
                    fixes=() if graph.public[face] else (Fix(f"Make it parcel {text}", (edit,)),),
                )

    def sheet_items(self) -> Iterator[ReviewItem]:
        """Yield the review items about the sheet's numbers, areas and houses as a whole."""
        yield from self._unwashed_houses()
        yield from self._numbered_roads()
        place = shapely.get_point(self.sheet.footprint.exterior, 0)
        unnumbered = self.parcel_areas[~self.is_numbered]
        rest = np.sum((unnumbered > SCRAP * self.usual_area) & (unnumbered <= self.least_piece))
        if self.has_numbers and rest > 1:
            message = f"{rest} smaller parcels of this sheet have no number either."
            yield ReviewItem(place, "unnumbered_sheet", message, 0.9)
        if not self.has_numbers and all(each.reason != "unclear_sheet" for each in self.graph.review_items):
            found = f"{self.is_numbered.sum()} of this sheet's {len(self.is_numbered)} parcels"
            yield ReviewItem(place, "unnumbered_sheet", f"A number was found in only {found}.", 0.95)
        if self.table.areas and self.table.areas[0].is_headed and not self.scale and self._is_comparable:
            message = "The register's areas do not fit this sheet's parcels, and were not used."
            yield ReviewItem(place, "wrong_areas", message, 0.95)
        elif self.scale and self.scale.areas.unit_m2 and abs(np.log(self._measured_unit_m2)) > OTHER_UNIT:
            message = f"This sheet's areas are {self._measured_unit_m2:.3g} times the register's"
            yield ReviewItem(
                place, "wrong_areas", f"{message}: check its scale and the register's unit.", 0.95
            )
