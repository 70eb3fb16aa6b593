"""Describes finished parcels by what their sheets say of them, as features for the confidence model.

A parcel may have been joined from several sheets, or edited. It is therefore compared with the traced faces
and lines that lie where it does, so that its features do not depend on how it came about.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from scipy.sparse import coo_array

from bornage.arrays import Columns, Floats, Ints, Mask
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.legend import Cover
from bornage.matching.assembly import Part
from bornage.matching.confidence.evidence import Lines, SheetEvidence
from bornage.matching.confidence.vacancies import Claim
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.odds import NEAR_VALUES, NEIGHBOURS
from bornage.matching.numbers.sequence import blind_prior
from bornage.matching.precision import accuracy
from bornage.vectorization import NOTHING, PlacedLabel

SHORT_EDGE_PX = 8
"""A shorter edge says nothing of an outline."""
ON_OUTLINE_PX = 2
"""A line that keeps this near to a parcel's outline is a part of it, and divides nothing."""
TYPED_NUMBER: Mapping[str, float] = {
    **dict.fromkeys(("score", "found", "read", "margin", "clearance"), 1),
    **dict.fromkeys(("changed", "inferred", "surprising", "twins", "odd_height", "odd_length", "step"), 0),
    **dict.fromkeys(("free_reading", "better_reading", "short_run"), 0),
    "prior": 3,
}
"""The features of a number that is certain, as one that a person has typed."""
NO_SCRAPS: Mapping[str, float] = {"scrap": 0, "faint_scrap": 0, "unnumbered_share": 0, "sheet_numbered": 1}
"""The features of a parcel that has no unnumbered neighbour."""


def _ints() -> Ints:
    return np.empty(0, int)


@dataclass(frozen=True)
class Traces(Columns):
    """Each row ties a parcel to a line of one of its sheets: an edge of its outline, or a line within it."""

    parcel: Ints = field(default_factory=_ints)
    sheet: Ints = field(default_factory=_ints)
    line: Ints = field(default_factory=_ints)
    length: Floats = field(default_factory=lambda: np.empty(0))
    score: Floats = field(default_factory=lambda: np.empty(0))
    own: Ints = field(default_factory=_ints)
    other: Ints = field(default_factory=_ints)
    """For an edge, the sheet's faces inside and outside the parcel."""

    @cached_property
    def of_parcel(self) -> dict[int, list[int]]:
        """The rows of each parcel, the longest line first."""
        rows, order = defaultdict(list), np.argsort(-self.length, kind="stable")
        for row, parcel in zip(order.tolist(), self.parcel[order].tolist(), strict=True):
            rows[parcel].append(row)
        return rows


class ParcelTable:
    """Holds the parcels of a part, with their numbers and with the lines that their sheets show on them."""

    def __init__(self, part: Part, evidence_of: Callable[[str], SheetEvidence]) -> None:
        self.part, self.parcels = part, part.numbering.parcels
        self.shapes, self.count = self.parcels.shapes, len(self.parcels.numbers)
        self.areas: Floats = shapely.area(self.shapes)
        self.places: Floats = shapely.get_coordinates(shapely.centroid(self.shapes))
        self.outlines = shapely.boundary(self.shapes)
        self.naming, self.rivals, self.dropped = self._numbers()
        faces_on: dict[str, list[int]] = defaultdict(list)
        for face in np.flatnonzero(self.parcels.of_face != NOTHING).tolist():
            for name in {sheet.name for sheet in part.sheets[face]}:
                faces_on[name].append(face)
        index = {name: at for at, name in enumerate(sorted(faces_on))}
        self.sheets = [evidence_of(name) for name in index]
        self.sheet: Ints = np.array(
            [
                index.get(naming[0].sheet if naming else "", index[part.sheets[faces[0]][0].name])
                for naming, faces in zip(self.naming, self.parcels.members, strict=True)
            ],
            int,
        )
        """For each parcel, the sheet that gives it its number, or else its largest face."""
        self.pixels: Floats = np.array([each.pixel for each in self.sheets])[self.sheet]
        self.is_open: Mask = np.zeros(self.count, bool)
        """Whether a parcel goes on beyond what the sheets show."""
        found = [self._traces(at, np.array(faces_on[name])) for name, at in index.items()]
        self.edges, self.rejected, self.loose, self.taken = (
            Traces.joined(each[kind] for each in found) for kind in range(4)
        )

    def _numbers(self) -> tuple[list[list[Choice]], ...]:
        """Return each parcel's labels: those that give its number, their rivals, and the dropped ones."""
        numbering, owners = self.part.numbering, [*self.parcels.of_face.tolist(), NOTHING]
        naming, rivals, dropped = (list[list[Choice]]([] for _ in range(self.count + 1)) for _ in range(3))
        for series, texts in (("parcel", self.parcels.numbers), ("second", self.parcels.second_numbers)):
            for choice in sorted(numbering.numbers[series], key=lambda each: -each.score):  # type: ignore[index]
                parcel = owners[choice.label.face]
                if parcel != NOTHING and (series == "parcel" or not self.parcels.numbers[parcel]):
                    (naming if choice.numeral == numeral_of(texts[parcel] or "") else rivals)[parcel].append(
                        choice
                    )
        for choice in numbering.others:
            dropped[owners[choice.label.face]].append(choice)
        return naming[:-1], rivals[:-1], dropped[:-1]

    def _traces(self, at: int, faces: Ints) -> tuple[Traces, ...]:
        """Return the edges, and the rejected, loose and taken lines, that one sheet has for some faces."""
        evidence, owners, shapes = self.sheets[at], self.parcels.of_face, self.part.graph.faces[faces]
        graph, is_as_traced = evidence.graph, self.part.graph is evidence.graph
        parcels, traced = owners[faces], faces
        if not is_as_traced:
            pairs = (
                evidence.face_middles.query(shapes, "contains"),
                evidence.face_tree.query(shapely.point_on_surface(shapes), "within"),
            )
            face, traced = np.hstack(pairs)
            parcels, traced = np.unique([parcels[face], traced], axis=1)
        is_alone = np.array(
            [len({each.name for each in self.part.sheets[own[0]]}) == 1 for own in self.parcels.members]
        )
        self.is_open[parcels[evidence.is_clipped[traced] & is_alone[parcels]]] = True

        edge, side = np.nonzero(graph.sides != NOTHING)
        member = coo_array((np.ones(len(parcels), int), (parcels, traced)), (self.count, len(graph.faces)))
        beside = coo_array((side + 1, (graph.sides[edge, side], edge)), (len(graph.faces), len(graph.edges)))
        met = (
            member.tocsr() @ beside.tocsr()
        ).tocoo()  # 1 or 2 for the side that is the parcel's, 3 for both
        outer = met.data < 3
        if not is_as_traced:
            outer &= shapely.dwithin(
                evidence.edges.middles[met.col], self.outlines[met.row], accuracy(evidence.sheet)
            )
        parcel, edge, side = met.row[outer], met.col[outer], met.data[outer] - 1
        is_long = evidence.edges.lengths[edge] > SHORT_EDGE_PX * evidence.pixel
        self.is_open[parcel[(graph.inks[edge] == NOTHING) & is_long]] = True

        def rows(parcel: Ints, line: Ints, lines: Lines, scores: Floats, own: Ints, other: Ints) -> Traces:
            return Traces(parcel, np.full(len(line), at), line, lines.lengths[line], scores[line], own, other)

        def near(lines: Lines, scores: Floats, *, inside: bool) -> Traces:
            own, reach = np.unique(owners[faces]), ON_OUTLINE_PX * evidence.pixel
            found, line = lines.tree.query(
                self.shapes[own], *(("contains",) if inside else ("dwithin", reach))
            )
            kept = shapely.dwithin(lines.middles[line], self.outlines[own[found]], reach) != inside
            return rows(own[found][kept], line[kept], lines, scores, line[kept], line[kept])

        return (
            rows(
                parcel,
                edge,
                evidence.edges,
                graph.edge_scores,
                graph.sides[edge, side],
                graph.sides[edge, 1 - side],
            ),
            near(evidence.rejected, graph.rejected_scores, inside=True),
            near(evidence.loose, np.zeros(len(graph.loose)), inside=True),
            near(Lines(graph.taken), np.zeros(len(graph.taken)), inside=False),
        )

    def by_sheet(self) -> Iterator[tuple[SheetEvidence, Ints]]:
        """Yield each sheet with the parcels that go by it."""
        return ((each, np.flatnonzero(self.sheet == at)) for at, each in enumerate(self.sheets))

    @cached_property
    def numerals(self) -> list[Numeral | None]:
        """The number under which the register would list each parcel."""
        texts = zip(self.sheet.tolist(), self.parcels.numbers, self.parcels.second_numbers, strict=True)
        listed = (second if self.sheets[at].series == "second" else first for at, first, second in texts)
        return [numeral_of(text) if text else None for text in listed]

    @cached_property
    def is_unlisted(self) -> Mask:
        """Whether a parcel's sheet has a register that lacks its number."""
        tables = [each.table for each in self.sheets]
        pairs = zip(self.sheet.tolist(), self.numerals, strict=True)
        return np.array(
            [bool(tables[at] and each and not tables[at].rows_of(each)) for at, each in pairs], bool
        )

    @cached_property
    def area_errors(self) -> Floats:
        """By how many standard deviations each parcel exceeds its area in the register, or NaN."""
        errors = np.full(self.count, np.nan)
        for evidence, own in self.by_sheet():
            if scale := evidence.scale:
                listed = scale.areas.of([self.numerals[parcel] for parcel in own.tolist()])
                errors[own] = scale.errors(self.areas[own], self.places[own], listed)
        return np.where(self.is_open & (errors < -2), np.nan, errors)

    @cached_property
    def numbers_around(self) -> Floats:
        """For each parcel, the values of the sure numbers nearest to it, with NaN for its own."""
        found = np.full((self.count, NEIGHBOURS + 1), np.nan)
        places = self.places.copy()
        named = [parcel for parcel, own in enumerate(self.naming) if own]
        places[named] = shapely.get_coordinates([self.naming[parcel][0].label.place for parcel in named])
        values = np.array([own[0].numeral.value if own else NOTHING for own in self.naming], int)
        for evidence, own in self.by_sheet():
            found[own] = evidence.odds.around(places[own], values[own])
        return found

    @cached_property
    def claims(self) -> list[list[Claim]]:
        """For each parcel, the labels in it that may be another parcel's number, the likeliest first."""
        found: list[list[Claim]] = [[] for _ in range(self.count)]
        for evidence, own in self.by_sheet():
            spare: list[tuple[int, PlacedLabel, Choice | None]] = [
                (parcel, each.label, each)
                for parcel in own.tolist()
                for each in (*self.rivals[parcel], *self.dropped[parcel])
            ]
            spare += [
                (own.item(parcel), evidence.weak_labels[label], None)
                for parcel, label in sorted(evidence.weak_tree.query(self.shapes[own], "contains").T.tolist())
            ]
            numbers = [self.parcels.numbers[parcel] for parcel, _, _ in spare]
            keys = [evidence.odds.key(each) if each else None for each in numbers]
            claims = evidence.vacancies.claims([label for _, label, _ in spare], keys)
            for (parcel, _, choice), claim in zip(spare, claims, strict=True):
                found[parcel].append(claim._replace(choice=choice))
        return [sorted(own, key=lambda each: -each.probability) for own in found]

    @cached_property
    def gaps(self) -> list[dict[int, float]]:
        """For each parcel, the probability that each number which its sheet skips lies in it."""
        found: list[dict[int, float]] = [{} for _ in range(self.count)]
        for evidence, own in self.by_sheet():
            for parcel, gaps in zip(own.tolist(), evidence.gaps_in(self.shapes[own]), strict=True):
                found[parcel] = gaps
        # An edit, or the next sheet, may have given the number to the parcel or to a neighbour since.
        some, tree = np.flatnonzero(list(map(bool, found))), shapely.STRtree(self.shapes)
        for index, beside in tree.query(self.shapes[some]).T.tolist():
            found[some[index]].pop(numeral_of(self.parcels.numbers[beside] or "").value, None)
        return found

    @cached_property
    def neighbours(self) -> dict[str, Floats]:
        """For each row of `edges`, how it is drawn, and what the sheet says of the parcel beyond it."""
        columns: dict[str, Floats] = {
            name: np.zeros(len(self.edges)) for name in ("index", "area", "numbered", "drawn", "hook")
        }
        for at, evidence in enumerate(self.sheets):
            rows, graph = self.edges.sheet == at, evidence.graph
            owners = evidence.numbering.parcels.of_face
            beyond = np.append(owners, NOTHING)[self.edges.other[rows]]
            # What the sheet's edge cuts may have its number on the next sheet.
            cut = np.append(owners, NOTHING)[
                np.append(graph.sides[graph.inks == NOTHING], np.flatnonzero(evidence.is_clipped))
            ]
            columns["index"][rows], columns["area"][rows] = (
                beyond,
                np.append(evidence.parcel_areas, 0)[beyond],
            )
            columns["numbered"][rows] = np.append(evidence.is_numbered, True)[beyond] | np.isin(beyond, cut)
            columns["drawn"][rows] = graph.inks[self.edges.line[rows]] != NOTHING
            columns["hook"][rows] = graph.hooks[self.edges.line[rows]]
        return columns

    @cached_property
    def features(self) -> dict[str, Floats]:
        """The columns by which the model judges each parcel."""
        usual = {
            f"sheet_{name}": np.array([each.usual[name] for each in self.sheets])[self.sheet]
            for name in ("numbered", "score", "rivals", "twins", "sequence", "density", "weakness")
        }
        compared = np.isfinite(self.area_errors)
        return {
            **self._number_features(),
            **self._outline_features(),
            **usual,
            "unlisted": self.is_unlisted.astype(float),
            "area_fit": np.where(compared, (2.5 - np.abs(self.area_errors)).clip(-4), 0),
        }

    def _number_features(self) -> dict[str, Floats]:
        columns = {name: np.full(self.count, float(value)) for name, value in TYPED_NUMBER.items()}
        for evidence, own in self.by_sheet():
            read = [
                parcel
                for parcel in own.tolist()
                if self.naming[parcel] and self.naming[parcel][0].label.height_px
            ]
            choices = [self.naming[parcel][0] for parcel in read]
            odds, vacancies = evidence.odds, evidence.vacancies
            points = np.array([each.label.place for each in choices], object)
            places, values = (
                shapely.get_coordinates(points),
                np.array([each.numeral.value for each in choices], int),
            )
            heights = np.array([each.label.height_px for each in choices])
            others = [
                max(
                    (other.score for other in each.label.readings if numeral_of(other.text) != each.numeral),
                    default=0,
                )
                for each in choices
            ]
            steps, keys = odds.steps(places, values), [odds.key(each.reading.text) for each in choices]
            priors = odds.prior(self.numbers_around[read], values)
            other_odds, _ = vacancies.other_readings([each.label for each in choices], keys)
            own_odds = [each.reading.score for each in choices] * priors / blind_prior(values)
            longer = np.nan_to_num(np.log10(values + 1) - evidence.usual["digits"])
            found = {
                "score": [each.score for each in choices],
                "found": [each.label.score for each in choices],
                "read": [each.reading.score for each in choices],
                "margin": np.array([each.reading.score for each in choices]) - others,
                "clearance": (shapely.distance(points, self.outlines[read]) / heights / evidence.pixel).clip(
                    max=1
                ),
                "changed": [each.method != "read" for each in choices],
                "inferred": [each.is_inferred for each in choices],
                "surprising": [each.surprising for each in choices],
                "twins": [
                    vacancies.held(odds.key(each.reading.text), self.shapes[parcel])
                    * (1 - vacancies.repeats) ** 2
                    for parcel, each in zip(read, choices, strict=True)
                ],
                "odd_height": np.nan_to_num(np.abs(np.log(heights / evidence.usual["height"]))),
                "odd_length": np.where((longer > 0) | (steps > NEAR_VALUES), np.abs(longer), 0),
                "free_reading": [
                    max(
                        other.score * vacancies.freedom(numeral) * (numeral != key)
                        for other in each.label.readings
                        for numeral in [odds.key(other.text)]
                    )
                    for each, key in zip(choices, keys, strict=True)
                ],
                "better_reading": other_odds / (other_odds + own_odds + 1e-9),
                "short_run": 1 / vacancies.run_lengths(values) * vacancies.density**2,
                "step": np.log(steps.clip(1)) * odds.in_sequence,
                "prior": np.log(priors * odds.span),
            }
            for name, column in found.items():
                columns[name][read] = column
        return columns | {
            "claim": np.array([own[0].probability if own else 0 for own in self.claims], float),
            "gap": np.array([sum(own.values()) for own in self.gaps], float).clip(max=1),
            "rival": np.array(
                [
                    max((each.is_number * each.reading.score for each in own), default=0)
                    for own in self.rivals
                ],
                float,
            ),
            "dropped": np.array(
                [
                    max((each.label.score * each.reading.score for each in own), default=0)
                    for own in self.dropped
                ],
                float,
            ),
        }

    def _outline_features(self) -> dict[str, Floats]:
        edges, beyond, graph, side = self.edges, self.neighbours, self.part.graph, np.sqrt(self.areas)
        perimeters, owners = shapely.length(self.shapes), self.parcels.of_face

        def most(parcels: Ints, values: Floats) -> Floats:
            np.maximum.at(found := np.zeros(self.count), parcels, values)
            return found

        def of_outline(values: Floats | Mask) -> Floats:
            return np.asarray(np.bincount(edges.parcel, edges.length * values, self.count) / perimeters).clip(
                max=1
            )

        def of_faces(values: Floats | Mask) -> Floats:
            return (
                np.bincount(owners + 1, shapely.area(graph.faces) * values, self.count + 1)[1:] / self.areas
            )

        def reach(lines: Traces) -> Floats:
            return np.asarray(lines.length / side[lines.parcel]).clip(max=1)

        weakness = (1 - edges.score) * beyond["drawn"]
        relative = beyond["area"] / self.areas[edges.parcel]
        scrap = (1 - beyond["numbered"]) * reach(edges) * (3 * relative).clip(max=1)
        known = edges.length * (beyond["area"] > 0) * (0.1 + beyond["numbered"])
        larger = np.bincount(edges.parcel, known * -np.log(relative.clip(1e-6)), self.count) / (
            np.bincount(edges.parcel, known, self.count) + 1e-9 * side
        )
        faces = np.arange(len(owners))
        is_named = np.isin(faces, [each.label.face for own in self.naming for each in own])
        return {
            "weakest_edge": most(edges.parcel, weakness * reach(edges)),
            "weakness": of_outline(weakness),
            "undrawn": of_outline(1 - beyond["drawn"]),
            "at_margin": of_outline((edges.other == NOTHING) * beyond["drawn"]),
            "faint_hook": most(edges.parcel, beyond["hook"]),
            "scrap": most(edges.parcel, scrap),
            "faint_scrap": most(edges.parcel, scrap * weakness),
            "unnumbered_share": of_outline(1 - beyond["numbered"]),
            "rejected_line": most(self.rejected.parcel, self.rejected.score * reach(self.rejected)),
            "loose_line": most(self.loose.parcel, reach(self.loose)),
            "unnamed_share": of_faces(~is_named) * np.array(list(map(bool, self.naming))),
            "unnamed_land": of_faces(~is_named & (graph.covers == Cover.UNBUILT))
            * np.array(list(map(bool, self.naming))),
            "guessed_share": of_faces(np.isin(faces, self.parcels.guessed)),
            "named_faces": np.bincount(owners + 1, is_named, self.count + 1)[1:].clip(1),
            "road_share": of_faces(np.isin(graph.covers, (Cover.ROAD, Cover.WATER))),
            "built_share": of_faces(graph.covers == Cover.BUILDING),
            "class_score": of_faces(np.nan_to_num(graph.face_scores, nan=1).round(3)),
            "larger": larger.clip(0),
            "smaller": (-larger).clip(0),
            "width": np.log(2 * self.areas / perimeters / self.pixels),
            "solidity": self.areas / shapely.area(shapely.convex_hull(self.shapes)),
            "raggedness": perimeters / shapely.length(shapely.convex_hull(self.shapes)),
        }
