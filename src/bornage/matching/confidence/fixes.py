"""Proposes the ways in which a parcel could be mended, as edits and as features for the model of fixes."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.layers import Edit
from bornage.legend import Cover
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.confidence.features import ParcelTable
from bornage.matching.numbers.context import Choice
from bornage.matching.register.division import halves
from bornage.vectorization import NOTHING

Kind = Literal["number", "drop", "divide", "extend", "join", "give", "take", "road", "remove"]
MEASURES = ("strength", "weight", "prior", "free", "part", "contact", "same_cover", "beside_number", "fit")
"""The features of a proposal. Those that say nothing of its kind are 0."""
MOST_OF_A_KIND = 3
GAP_REACH = 3
"""A number that no parcel has is proposed if it is this near to that of a neighbour."""
LOOSE_LINE_PX = 15
"""A shorter line that ends nowhere is an overshoot, a hook or part of a letter."""
CLEAR_EDGE = 0.9
"""A boundary that is this sure stays when its faces are joined, and becomes one of the `kind` other."""
FAINT_HOOK = 0.1
OVERSHOOT_PX = 1


@dataclass(frozen=True)
class Outcome:
    """An outcome is a parcel as a fix would leave it: the union of some polygons, with a number."""

    parts: Sequence[shapely.Geometry]
    number: str | None


@dataclass(frozen=True)
class Proposal:
    """A proposal is a fix before it is known to be likely. Its edits are made only if it is."""

    parcel: int
    kind: Kind
    text: str
    """What accepting it does, such as "Read it as 742"."""
    alternative: str
    """What else the parcel could be, such as "it may be 742"."""
    edits: Callable[[], Sequence[Edit]]
    outcomes: Sequence[Outcome]
    measures: dict[str, float] = field(default_factory=dict)
    place: shapely.Point | None = None
    other: str | None = None
    """The number of another parcel that it concerns."""


def proposal_features(table: ParcelTable, proposals: Sequence[Proposal]) -> dict[str, Floats]:
    """Return the columns by which the model judges fixes: their own, and those of their parcels."""
    parcels = [each.parcel for each in proposals]
    return {
        **{
            f"is_{kind}": np.array([each.kind == kind for each in proposals], float)
            for kind in get_args(Kind)
        },
        **{
            f"fix_{name}": np.array([each.measures.get(name, 0) for each in proposals], float)
            for name in MEASURES
        },
        "numbered": np.array([bool(table.naming[parcel]) for parcel in parcels], float),
        **{name: column[parcels] for name, column in table.features.items()},
    }


class Proposer:
    """Proposes the fixes for one parcel. `renamed` tells the present number at a place, after any edits."""

    def __init__(
        self, table: ParcelTable, parcel: int, renamed: Callable[[shapely.Point], str | None] | None
    ) -> None:
        self._table, self._parcel, self._renamed = table, parcel, renamed
        self._evidence, self._shape = table.sheets[table.sheet[parcel]], table.shapes[parcel]
        self._faces, self._area = table.parcels.members[parcel], float(table.areas[parcel])
        self._naming, self._rivals = table.naming[parcel], table.rivals[parcel]
        self._number = self._naming[0].reading.text if self._naming else None
        self._decimals = 2 - math.floor(math.log10(self._evidence.pixel))

    def proposals(self) -> Iterator[Proposal]:
        """Yield the few likeliest fixes of each kind."""
        named = {each.label.face for each in self._naming}
        if len(named) > 1:  # one of them may be misread, and then its face is a parcel of its own
            for choice in self._naming[: 2 * MOST_OF_A_KIND]:
                yield from self._numbers(self._table.part.graph.faces[choice.label.face], [choice], [])
        yield from self._numbers(self._shape, self._naming, self._rivals)
        yield from self._divisions()
        yield from self._joins()
        if self._rivals:
            texts = " and ".join(dict.fromkeys(each.reading.text for each in self._rivals[:MOST_OF_A_KIND]))
            yield self._proposal(
                "drop",
                f"Take {texts} for no parcel number",
                f"{texts} may be no parcel number",
                lambda: [self._unused(each) for each in self._rivals],
                [Outcome([self._shape], self._number)],
            )
        if not self._naming:
            faces = shapely.point_on_surface(self._table.part.graph.faces[self._faces])
            yield self._proposal(
                "road",
                "Class it as a road",
                "it may be a road",
                lambda: [self._edit("set", "faces", each, {"class": "road"}) for each in faces],
                [],
            )
            yield self._proposal(
                "remove",
                "Remove it",
                "it may be a part of the margin",
                lambda: [self._edit("delete", "faces", each) for each in faces],
                [],
            )

    def _proposal(self, kind: Kind, *arguments: Any, **more: Any) -> Proposal:
        return Proposal(self._parcel, kind, *arguments, **more)

    def _edit(
        self,
        action: Literal["add", "delete", "set"],
        layer: str,
        shape: shapely.Geometry,
        values: dict[str, Any] | None = None,
    ) -> Edit:
        sheet = self._evidence.sheet
        scan = {} if sheet.georeference.is_placed else {"sheet": sheet.name}
        return Edit(
            action,
            layer,
            shapely.transform(shape, lambda xy: xy.round(self._decimals)),
            (values or {}) | scan,
        )

    def _unused(self, choice: Choice) -> Edit:
        return self._edit("set", "labels", choice.label.place, {"role": "other"})

    def _added(self, face: shapely.Geometry, text: str) -> list[Edit]:
        return [self._edit("add", "labels", face.point_on_surface(), {"text": text, "role": "parcel"})]

    def _fit(self, area: float, text: str | None) -> float:
        """Return how well an area would agree with the register: above 0 if it does, 0 if unknown."""
        if not (text and (scale := self._evidence.scale)):
            return 0
        error = scale.errors(
            np.array(area), self._table.places[self._parcel], scale.areas.of([numeral_of(text)])[0]
        )
        return float(np.nan_to_num(max(2.5 - abs(error), -4))) if np.isfinite(error) else 0

    def _numbers(
        self, shape: shapely.Geometry, naming: list[Choice], rivals: list[Choice]
    ) -> Iterator[Proposal]:
        """Yield the other readings of the labels in a shape, and the numbers that are lacking there."""
        evidence, odds = self._evidence, self._evidence.odds
        found = [
            evidence.graph.labels[each] for each in np.sort(evidence.label_tree.query(shape, "contains"))
        ]
        labels = list({label.place: label for label in (*found, *(each.label for each in naming))}.values())
        any_number, read = odds.support(labels)
        current = odds.key(self._number or "")
        place = shapely.get_coordinates(naming[0].label.place if naming else shape.centroid)
        around = odds.around(place, np.array([current.value if naming else NOTHING]))
        reach = GAP_REACH * (5 if evidence.scale else 1)
        values = {
            int(value) + step for value in around[np.isfinite(around)] for step in range(-reach, reach + 1)
        }
        texts = {
            numeral: text
            for value in sorted(values)
            if value > 0 and evidence.is_free(text := odds.spelt(numeral := Numeral(value, "")))
        }
        texts = {odds.key(text): text for text in texts.values()}
        texts |= {odds.key(each.text): each.text for label in labels for each in label.readings[::-1]}
        if not (numerals := [each for each in texts if each != current]):
            return
        priors = odds.prior(around, np.array([each.value for each in numerals], int))
        free = np.array([evidence.is_free(texts[each]) for each in numerals])
        weights = priors * np.where(free, 1, 0.03) * [any_number + read.get(each, 0) for each in numerals]
        if scale := evidence.scale:
            weights *= scale.odds(np.array(shape.area), place[0], scale.areas.of(numerals))
        for index in np.argsort(-weights, kind="stable")[:MOST_OF_A_KIND].tolist():
            numeral, text = numerals[index], texts[numerals[index]]
            written = [
                each
                for each in (*naming, *rivals, *self._table.dropped[self._parcel])
                if any(odds.key(reading.text) == numeral for reading in each.label.readings)
            ]
            target = next(iter(written + naming), None)

            def edits(target: Choice | None = target, text: str = text) -> list[Edit]:
                if not target:
                    return self._added(self._table.part.graph.faces[self._faces[0]], text)
                retyped = [target, *(each for each in naming if each.label.face != target.label.face)]
                unused = [each for each in (*naming, *rivals) if not any(each is one for one in retyped)]
                typed = (
                    self._edit("set", "labels", each.label.place, {"text": text, "role": "parcel"})
                    for each in retyped
                )
                return [*typed, *map(self._unused, unused)]

            is_part = shape is not self._shape
            strength = max(
                (
                    label.score * each.score
                    for label in labels
                    for each in label.readings
                    if odds.key(each.text) == numeral
                ),
                default=0,
            )
            yield self._proposal(
                "number",
                f"Read {'this label' if is_part else 'it'} as {text}"
                if written
                else f"Number {'this part' if is_part else 'it'} {text}",
                f"{'a part' if is_part else 'it'} may be {text}",
                edits,
                [Outcome([shape], text)],
                {
                    "strength": strength,
                    "weight": weights[index] / weights.sum(),
                    "prior": np.log(priors[index] * odds.span),
                    "free": free[index],
                    "part": shape.area / self._area,
                    "beside_number": np.log(weights[index]),
                    "fit": self._fit(shape.area, text),
                },
                place=target.label.place if target else None,
            )

    def _divisions(self) -> Iterator[Proposal]:
        """Yield the rejected lines that would divide the parcel, and the loose ones that would if longer."""
        table, shapes = self._table, self._table.part.graph.faces[self._faces]
        seen: list[float] = []
        for kind, lines in (("divide", table.rejected), ("extend", table.loose)):
            rows = lines.of_parcel.get(self._parcel, [])
            rows = sorted(rows, key=lambda row: -lines.length[row] * (lines.score[row] + 0.02))
            for row in rows[: 2 * MOST_OF_A_KIND if self._rivals else MOST_OF_A_KIND]:
                evidence = table.sheets[lines.sheet[row]]
                source = evidence.rejected if kind == "divide" else evidence.loose
                line, middle = source.shapes[lines.line[row]], source.middles[lines.line[row]]
                if line.length < max(LOOSE_LINE_PX * evidence.pixel, 0.15 * math.sqrt(self._area)):
                    continue
                face = int(shapely.distance(shapes, middle).argmin())
                whole = (
                    line if kind == "divide" else _extended(line, shapes[face], OVERSHOOT_PX * evidence.pixel)
                )
                parts = halves(shapes[face], whole)
                if not len(parts) or any(abs(parts[1].area / each - 1) < 0.02 for each in seen):
                    continue
                seen.append(parts[1].area)
                outcomes = self._divided(parts, np.delete(shapes, face))
                fits = [self._fit(sum(shapely.area(each.parts)), each.number) for each in outcomes]
                yield self._proposal(
                    "divide" if kind == "divide" else "extend",
                    "Divide it along the faint line"
                    if kind == "divide"
                    else "Divide it along the broken line",
                    f"a {'faint' if kind == 'divide' else 'broken'} line may divide it",
                    lambda whole=whole: [
                        self._edit("add", "boundaries", each) for each in shapely.get_parts(whole)
                    ],
                    outcomes,
                    {
                        "strength": lines.score[row],
                        "weight": line.length / whole.length,
                        "part": parts[1].area / self._area,
                        "contact": whole.length / math.sqrt(parts[1].area),
                        "prior": shapely.get_point(shapely.get_geometry(line, 0), 0).distance(
                            shapely.get_point(shapely.get_geometry(line, -1), -1)
                        )
                        / line.length,
                        "beside_number": len({each.number for each in outcomes} - {None}),
                        "fit": max(fits, key=abs),
                    },
                    place=middle,
                )

    def _divided(self, parts: Geometries, rest: Geometries) -> list[Outcome]:
        def side(shape: shapely.Geometry) -> int:
            return int(shapely.distance(parts, shape.centroid).argmin())

        numbers: list[str | None] = [None, None]
        for choice in reversed([*self._naming, *self._rivals]):
            numbers[side(choice.label.place)] = choice.reading.text
        sides = list(map(side, rest))
        return [
            Outcome(
                [parts[half], *(each for each, own in zip(rest, sides, strict=True) if own == half)],
                numbers[half],
            )
            for half in (0, 1)
        ]

    def _joins(self) -> Iterator[Proposal]:
        """Yield the neighbours that could be one parcel with it, and the faces that could change sides."""
        table, edges, beyond = self._table, self._table.edges, self._table.neighbours
        contacts: dict[tuple[int, int], list[int]] = defaultdict(list)
        for row in edges.of_parcel.get(self._parcel, []):
            if beyond["index"][row] != NOTHING:
                contacts[edges.sheet.item(row), int(beyond["index"][row])].append(row)
        ranked = sorted(
            contacts.items(), key=lambda each: -float(edges.length[each[1]] @ (1.3 - edges.score[each[1]]))
        )
        for (at, other), rows in ranked[: 2 * MOST_OF_A_KIND]:
            yield from self._joins_with(table.sheets[at], other, np.array(rows))

    def _joins_with(self, evidence: SheetEvidence, other: int, rows: Ints) -> Iterator[Proposal]:
        """Yield those with one of a sheet's parcels, given the rows of their common edges."""
        edges, graph, named = self._table.edges, evidence.graph, evidence.numbering.of_face["parcel"]
        theirs, own = graph.faces[evidence.numbering.parcels.members[other]], self._number
        number = (
            self._renamed(graph.faces[edges.other[rows[0]]].point_on_surface())
            if self._renamed
            else evidence.numbers[other]
        )

        def measures(along: Ints, moved: float, area: float) -> dict[str, float]:
            length = float(edges.length[along].sum())
            return {
                "strength": float(edges.length[along] @ (1 - edges.score[along])) / length,
                "weight": float(graph.hooks[edges.line[along]].max()),
                "prior": math.log(self._area / evidence.usual_area),
                "same_cover": graph.covers[edges.own[along[0]]] == graph.covers[edges.other[along[0]]],
                "beside_number": bool(number),
                "part": moved / self._area,
                "contact": length / math.sqrt(min(moved, self._area)),
                "fit": self._fit(max(area, 1e-3 * self._area), own or number),
            }

        if not (own and number):
            area, line = float(evidence.parcel_areas[other]), graph.edges[edges.line[rows[0]]]
            joined = measures(rows, area, area + self._area)
            is_false = joined["same_cover"] and edges.score[rows[0]] < CLEAR_EDGE
            yield self._proposal(
                "join",
                f"Join it to {number}" if number else "Join the unnumbered neighbour to it",
                f"it may be a part of {number}" if number else "an unnumbered neighbour may be a part of it",
                lambda: [
                    self._edit("delete", "boundaries", line)
                    if is_false
                    else self._edit("set", "boundaries", line, {"kind": "other"})
                ],
                [Outcome([self._shape, *theirs], own or number)],
                joined,
                other=number,
            )
            return
        ours = self._table.part.graph.faces[self._faces]
        for is_given, sides, faces in ((True, edges.own[rows], ours), (False, edges.other[rows], theirs)):
            index = next((each for each in sides.tolist() if not named[each]), None)
            if index is None or len(faces) == 1:
                continue
            face, what = graph.faces[index], "house" if graph.covers[index] == Cover.BUILDING else "piece"
            place = face.point_on_surface()
            holder, claimant = (own, number) if is_given else (number, own)
            is_tied = graph.hooks[edges.line[rows[sides == index]]].max() > FAINT_HOOK
            doubt = "but an arrow or a hook may lead to" if is_tied else "and may belong to"
            rest, moved = faces[~shapely.contains(faces, place)], -face.area if is_given else face.area
            yield self._proposal(
                "give" if is_given else "take",
                f"Give the {what} to {number}" if is_given else f"Take the {what} from {number}",
                f"a {what} was given to {holder}, {doubt} {claimant}",
                partial(self._added, face, claimant),
                [Outcome([*rest], own), Outcome([face, *theirs], number)]
                if is_given
                else [Outcome([self._shape, face], own)],
                measures(rows[sides == index], face.area, self._area + moved),
                place=place,
                other=number,
            )


def _extended(line: shapely.LineString, face: shapely.Polygon, overshoot: float) -> shapely.LineString:
    """Return a line whose two ends go straight on, until they have crossed a face's outline."""
    xy, tips = shapely.get_coordinates(line), []
    for end, behind in ((xy[0], 0.3), (xy[-1], 0.7)):
        way = end - shapely.get_coordinates(line.interpolate(behind, normalized=True))[0]
        way /= np.hypot(*way) or 1
        start = end - 2 * overshoot * way
        hits = shapely.get_coordinates(shapely.LineString([start, end + way * face.length]) & face.boundary)
        tips.append(end + way * (max(((hits - end) @ way).min(), 0) + overshoot if len(hits) else 0))
    return shapely.LineString([tips[0], *xy, tips[1]])
