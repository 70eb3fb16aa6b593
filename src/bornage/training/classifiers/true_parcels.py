"""Holds the true parcels of a generated plan, against which traced ones are judged."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.generator.sampling import Rng
from bornage.generator.texts import CaptionKind
from bornage.ingestion import Sheet
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.inputs.register import Register, RegisterTable
from bornage.legend import Cover, Ink
from bornage.matching.mosaic.cells import holders
from bornage.training.classifiers.reading_errors import Hand, parcel_numbers
from bornage.training.classifiers.samples import PlanSample
from bornage.vectorization import PlacedLabel, SheetGraph

RIGHT_IOU = 0.7
"""A parcel's outline is right if it shares this much with the true one, as in the Geneva study."""
LEAST_ROOM = 0.4
"""A parcel is numbered if it holds a circle whose radius is this share of a digit's height."""
HIDDEN = 0.4
"""The share of the numbers that are missed where a boundary is, since one blot or hatching hides both."""


@dataclass(frozen=True)
class TrueParcels:
    """Holds the truth of a plan: its parcels with their numbers, if any is written, and its roads."""

    shapes: Geometries
    numbers: list[Numeral | None]
    roads: shapely.Geometry
    mapped: shapely.Geometry
    places: Geometries
    written: list[Numeral]
    """The numbers that are written at the `places`."""

    @classmethod
    def of(cls, sample: PlanSample) -> "TrueParcels":
        """Return that of a generated plan, in working pixels."""
        plan = sample.plan
        written = [
            each
            for at, each in enumerate(plan.labels)
            if each.kind == CaptionKind.NUMBER and at not in plan.other_numbers
        ]
        ink = Counter(each.ink == Ink.RED for each in written).most_common(1)
        written = [each for each in written if (each.ink == Ink.RED) == ink[0][0]]
        places = shapely.points(np.reshape([each.extent.centre for each in written], (-1, 2)))
        numbers: list[Numeral | None] = [None] * len(plan.parcels)
        for label, parcel in shapely.STRtree(plan.parcels).query(places, "within").T.tolist():
            numbers[parcel] = numeral_of(written[label].text)
        faces = sample.in_working_px(plan.faces)
        roads = shapely.union_all(faces[plan.covers == Cover.ROAD])
        shapes, mapped = sample.in_working_px(plan.parcels), shapely.union_all(faces)
        numerals = [numeral_of(each.text) for each in written]
        return cls(shapes, numbers, roads, mapped, sample.in_working_px(places), numerals)

    @cached_property
    def _by_number(self) -> dict[Numeral | None, list[shapely.Geometry]]:
        shapes = defaultdict(list)
        for shape, numeral in zip(self.shapes, self.numbers, strict=True):
            shapes[numeral].append(shape)
        return shapes

    def placed(self, sheet: Sheet) -> "TrueParcels":
        """Return it on the map."""
        names = ("shapes", "roads", "mapped", "places")
        return replace(self, **{name: shapely.transform(getattr(self, name), sheet.to_map) for name in names})

    def holds(self, parts: Sequence[shapely.Geometry], text: str | None) -> bool:
        """Return whether some polygons together are the parcel of a number."""
        area, numeral = sum(each.area for each in parts), numeral_of(text or "")
        for shape in self._by_number.get(numeral, []):
            if RIGHT_IOU < area / shape.area < 1 / RIGHT_IOU:
                common = shapely.area(shapely.intersection(shape, parts)).sum()
                is_within = (shape & parts[0]).area > parts[0].area / 2  # or any scrap could join any field
                if is_within and common > RIGHT_IOU * (area + shape.area - common):
                    return True
        return False

    def names(self, parts: Sequence[shapely.Geometry], text: str | None) -> bool:
        """Return whether a number is written in some polygons, and no other is."""
        return {self.written[each] for each in self._tree.query(parts, "intersects")[1]} == {
            numeral_of(text or "")
        }

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.places)

    def register(self, rng: Rng, *, wrong_share: float, with_areas: bool = True) -> Register:
        """Return a register of the numbered parcels, with a survey's scatter and a share of wrong areas."""
        listed = [at for at, each in enumerate(self.numbers) if each]
        areas = shapely.area(self.shapes[listed]) * np.exp(
            rng.normal(0, rng.between(0.01, 0.06), len(listed))
        )
        areas *= np.exp(rng.normal(0, 0.7, len(listed)) * (rng.random(len(listed)) < wrong_share))
        rows = tuple((f"{each:.0f}",) for each in areas) if with_areas else ()
        return Register(
            {None: RegisterTable(tuple(filter(None, self.numbers)), ("area",) * with_areas, rows)}
        )


def renumbered(rng: Rng, graph: SheetGraph, truth: TrueParcels) -> tuple[SheetGraph, TrueParcels]:
    """Return a plan with other numbers in another hand. What else was found on it stays, as clutter.

    A few of its parcels become two, between which nothing was traced. On some plans the badly traced ones
    get no number, so that the sequence is as full as on a good sheet.
    """
    written = shapely.STRtree(truth.places)
    is_number = [len(written.query(each.place, "dwithin", each.height_px)) > 0 for each in graph.labels]
    old, clutter = list(compress(graph.labels, is_number)), rng.pick((0.1, 0.5, 1))
    labels = [
        each for each, own in zip(graph.labels, is_number, strict=True) if not own and rng.odds(clutter)
    ]
    height, ink = float(np.median([each.height_px for each in old] or [12])), old[0].ink if old else Ink.BLACK

    sizes = shapely.area(truth.shapes) / np.median(shapely.area(truth.shapes))
    is_two = rng.random(len(sizes)) < rng.size(0.005, 0.04) * sizes.clip(max=4) ** 1.5
    parts = [_halved(rng, shape) if two else [shape] for shape, two in zip(truth.shapes, is_two, strict=True)]
    faces = holders(shapely.point_on_surface(truth.shapes), graph.faces)
    is_traced = (np.bincount(faces + 1)[faces + 1] == 1) & np.append(~graph.public, False)[faces]
    is_numbered = (is_traced | (rng.random(len(faces)) < rng.pick((0, 0.3, 1)))).repeat(list(map(len, parts)))
    shapes = np.array([each for own in parts for each in own], object)
    is_hidden = [at > 0 and rng.odds(HIDDEN) for own in parts for at in range(len(own))]
    spokes = shapely.maximum_inscribed_circle(shapes, 1)
    places, room = shapely.get_point(spokes, 0), shapely.length(spokes) / height
    shape, label = written.query(shapes, "contains")
    places[shape] = truth.places[label]

    roomy, hand = np.flatnonzero(is_numbered & (room > LEAST_ROOM)).tolist(), Hand.draw(rng)
    numbers = {
        at: Numeral(value, "") for at, value in zip(roomy, parcel_numbers(rng, len(roomy)), strict=True)
    }
    for at, face in zip(roomy, holders(places[roomy], graph.faces).tolist(), strict=True):
        crowding = float(np.clip(1.5 - room[at], 0, 1))
        if not is_hidden[at] and (seen := hand.read(rng, str(numbers[at]), crowding)):
            size = height * np.exp(rng.about(0.1) - 0.25 * crowding)
            labels.append(PlacedLabel(places[at], face, size, ink, *seen))
    numerals = list(map(numbers.get, range(len(shapes))))
    truth = replace(
        truth, shapes=shapes, numbers=numerals, places=places[roomy], written=list(numbers.values())
    )
    return replace(graph, labels=tuple(labels)), truth


def _halved(rng: Rng, shape: shapely.Geometry) -> list[shapely.Geometry]:
    """Return the two parts of a shape on either side of a line along one of its sides, or else itself."""
    corners = np.roll(shapely.get_coordinates(shapely.oriented_envelope(shape))[:4], rng.count(0, 3), axis=0)
    share = rng.between(0.3, 0.7)
    half = shapely.Polygon([*corners[:2], *(corners[[1, 0]] * (1 - share) + corners[[2, 3]] * share)]).buffer(
        1e-3
    )
    parts = [shape & half, shape - half]
    return parts if all(isinstance(each, shapely.Polygon) and each.area for each in parts) else [shape]
