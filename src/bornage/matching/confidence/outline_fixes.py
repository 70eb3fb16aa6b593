"""Proposes other outlines for a parcel: to divide it, to join it, or to take it for no parcel."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints
from bornage.layers import Edit
from bornage.legend import Cover
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.confidence.proposals import MOST_OF_A_KIND, Outcome, ParcelView, Proposal
from bornage.matching.confidence.vacancies import Claim
from bornage.matching.face_division import Cut, cut_between, halves
from bornage.vectorization import NOTHING

LOOSE_LINE_PX = 15
"""A shorter line that ends nowhere is an overshoot, a hook or part of a letter."""
CLEAR_EDGE = 0.9
"""A boundary that is this sure stays when its faces are joined, and becomes one of the `kind` other."""
FAINT_HOOK = 0.1
OVERSHOOT_PX = 1
LARGEST_PIECE = 3
"""A parcel takes no face from a neighbour that is so many times its own size."""
LEAST_CLAIM, LIKELY_CLAIM = 0.02, 0.5
"""A cut is proposed for a parcel's likeliest spare label, and takes in the others that are likely too."""


def outline_fixes(view: ParcelView) -> Iterator[Proposal]:
    """Yield the few likeliest ways to change a parcel's outline."""
    yield from _cuts(view)
    yield from _divisions(view)
    yield from _joins(view)
    if not view.naming:
        faces = shapely.point_on_surface(view.faces)
        yield view.proposal(
            "road",
            "Class it as a road",
            "it may be a road",
            lambda: [view.edit("set", "faces", each, {"class": "road"}) for each in faces],
            [],
        )
        yield view.proposal(
            "remove",
            "Remove it",
            "it may be a part of the margin",
            lambda: [view.edit("delete", "faces", each) for each in faces],
            [],
        )


def _cuts(view: ParcelView) -> Iterator[Proposal]:
    """Yield the fix that gives each further number in a face a parcel of its own."""
    table, claims = (
        view.table,
        [each for each in view.table.claims[view.parcel] if each.probability >= LEAST_CLAIM],
    )
    if not (claims and view.naming):
        return
    face = view.faces[at := int(shapely.distance(view.faces, claims[0].label.place).argmin())]
    kept = [each.label.place for each in view.naming if face.contains(each.label.place)]
    likely = [
        claims[0],
        *(each for each in claims[1 : MOST_OF_A_KIND + 1] if each.probability >= LIKELY_CLAIM),
    ]
    likely = [*{each.text: each for each in likely[::-1] if face.contains(each.label.place)}.values()]
    traced = [
        getattr(table.sheets[rows.sheet[row]], kind).shapes[rows.line[row]]
        for kind, rows in (("rejected", table.rejected), ("loose", table.loose))
        for row in rows.of_parcel.get(view.parcel, [])
    ]
    cuts, lines = list[tuple[Claim, Cut]](), np.array(traced, object)
    for index, claim in enumerate(likely if kept else ()):
        others = [*kept, *(each.label.place for each in likely[index + 1 :])]
        if cut := cut_between(
            face, lines[shapely.intersects(face, lines)], claim.label.place, others, view.evidence.pixel
        ):
            face = cut.rest
            cuts.append((claim, cut))
    if not cuts:
        return

    def edits() -> Iterator[Edit]:
        for claim, cut in cuts:
            yield from (view.edit("add", "boundaries", each) for each in shapely.get_parts(cut.line))
            if not any(claim.choice is each and each.reading.text == claim.text for each in view.rivals):
                yield view.typed("set" if claim.choice else "add", claim.label.place, claim.text)

    parts = np.array([face, *(cut.part for _, cut in cuts)], object)
    outcomes = _outcomes(parts, [view.number, *(claim.text for claim, _ in cuts)], np.delete(view.faces, at))
    (claim, cut), texts = cuts[-1], " and ".join(claim.text for claim, _ in cuts[::-1])
    drawn = 1 - cut.undrawn / cut.line.length
    yield view.proposal(
        "part",
        f"Divide it between {view.number} and {texts}"
        + ("" if drawn > 0.5 else ", where no line was traced"),
        f"{texts} may be {'a parcel of its' if len(cuts) == 1 else 'parcels of their'} own",
        lambda: list(edits()),
        outcomes,
        {
            "strength": claim.probability,
            "weight": drawn,
            "part": min(cut.part.area, face.area) / view.area,
            "contact": cut.undrawn / math.sqrt(min(cut.part.area, face.area)),
            "free": view.evidence.vacancies.freedom(view.evidence.odds.key(claim.text)),
            "beside_number": len(outcomes),
            "fit": view.fit(cut.part.area, claim.text),
            "gap": view.gap(claim.text),
        },
        place=claim.label.place,
        other=claim.text,
    )


def _divisions(view: ParcelView) -> Iterator[Proposal]:
    """Yield the rejected lines that would divide the parcel, and the loose ones that would if longer."""
    table, shapes = view.table, view.faces
    seen: list[float] = []
    for kind, lines in (("divide", table.rejected), ("extend", table.loose)):
        rows = lines.of_parcel.get(view.parcel, [])
        rows = sorted(rows, key=lambda row: -lines.length[row] * (lines.score[row] + 0.02))
        for row in rows[: 2 * MOST_OF_A_KIND if view.rivals else MOST_OF_A_KIND]:
            evidence = table.sheets[lines.sheet[row]]
            source = evidence.rejected if kind == "divide" else evidence.loose
            line, middle = source.shapes[lines.line[row]], source.middles[lines.line[row]]
            if line.length < max(LOOSE_LINE_PX * evidence.pixel, 0.15 * math.sqrt(view.area)):
                continue
            face = int(shapely.distance(shapes, middle).argmin())
            whole = line if kind == "divide" else _extended(line, shapes[face], OVERSHOOT_PX * evidence.pixel)
            parts = halves(shapes[face], whole)
            if not len(parts) or any(abs(parts[1].area / each - 1) < 0.02 for each in seen):
                continue
            seen.append(parts[1].area)
            numbers: list[str | None] = [None, None]
            for choice in reversed([*view.naming, *view.rivals]):
                numbers[shapely.distance(parts, choice.label.place).argmin()] = choice.reading.text
            outcomes = _outcomes(parts, numbers, np.delete(shapes, face))
            fits = [view.fit(sum(shapely.area(each.parts)), each.number) for each in outcomes]
            yield view.proposal(
                "divide" if kind == "divide" else "extend",
                "Divide it along the faint line" if kind == "divide" else "Divide it along the broken line",
                f"a {'faint' if kind == 'divide' else 'broken'} line may divide it",
                lambda whole=whole: [
                    view.edit("add", "boundaries", each) for each in shapely.get_parts(whole)
                ],
                outcomes,
                {
                    "strength": lines.score[row],
                    "weight": line.length / whole.length,
                    "part": parts[1].area / view.area,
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


def _outcomes(parts: Geometries, numbers: Sequence[str | None], rest: Geometries) -> list[Outcome]:
    """Return the parts of a divided face, each with those of the parcel's other faces that lie nearest."""
    nearest = shapely.distance(shapely.centroid(rest)[:, None], parts).argmin(axis=1)
    return [Outcome([part, *rest[nearest == at]], numbers[at]) for at, part in enumerate(parts)]


def _joins(view: ParcelView) -> Iterator[Proposal]:
    """Yield the neighbours that could be one parcel with it, and the faces that could change sides."""
    table, edges, beyond = view.table, view.table.edges, view.table.neighbours
    contacts: dict[tuple[int, int], list[int]] = defaultdict(list)
    for row in edges.of_parcel.get(view.parcel, []):
        if beyond["index"][row] != NOTHING:
            contacts[edges.sheet.item(row), int(beyond["index"][row])].append(row)
    ranked = sorted(
        contacts.items(), key=lambda each: -float(edges.length[each[1]] @ (1.3 - edges.score[each[1]]))
    )
    for (at, other), rows in ranked[: 2 * MOST_OF_A_KIND]:
        yield from _joins_with(view, table.sheets[at], other, np.array(rows))


def _joins_with(view: ParcelView, evidence: SheetEvidence, other: int, rows: Ints) -> Iterator[Proposal]:
    """Yield those with one of a sheet's parcels, given the rows of their common edges."""
    edges, graph, named = view.table.edges, evidence.graph, evidence.numbering.of_face["parcel"]
    theirs, own = graph.faces[evidence.numbering.parcels.members[other]], view.number
    number = (
        view.renamed(graph.faces[edges.other[rows[0]]].point_on_surface())
        if view.renamed
        else evidence.numbers[other]
    )

    def measures(along: Ints, moved: float, area: float) -> dict[str, float]:
        length = float(edges.length[along].sum())
        return {
            "strength": float(edges.length[along] @ (1 - edges.score[along])) / length,
            "weight": float(graph.hooks[edges.line[along]].max()),
            "prior": math.log(view.area / evidence.usual_area),
            "same_cover": graph.covers[edges.own[along[0]]] == graph.covers[edges.other[along[0]]],
            "beside_number": bool(number),
            "part": moved / view.area,
            "contact": length / math.sqrt(min(moved, view.area)),
            "fit": view.fit(max(area, 1e-3 * view.area), own or number),
        }

    if not (own and number):
        area, line = float(evidence.parcel_areas[other]), graph.edges[edges.line[rows[0]]]
        joined = measures(rows, area, area + view.area)
        is_false = joined["same_cover"] and edges.score[rows[0]] < CLEAR_EDGE
        yield view.proposal(
            "join",
            f"Join it to {number}" if number else "Join the unnumbered neighbour to it",
            f"it may be a part of {number}" if number else "an unnumbered neighbour may be a part of it",
            lambda: [
                view.edit("delete", "boundaries", line)
                if is_false
                else view.edit("set", "boundaries", line, {"kind": "other"})
            ],
            [Outcome([view.shape, *theirs], own or number)],
            joined,
            other=number,
        )
        return
    ours = view.faces
    for is_given, sides, faces in ((True, edges.own[rows], ours), (False, edges.other[rows], theirs)):
        index = next((each for each in sides.tolist() if not named[each]), None)
        if index is None or len(faces) == 1:
            continue
        if not is_given and graph.faces[index].area > LARGEST_PIECE * view.area:
            continue
        face, what = graph.faces[index], "house" if graph.covers[index] == Cover.BUILDING else "piece"
        place = face.point_on_surface()
        holder, claimant = (own, number) if is_given else (number, own)
        is_tied = graph.hooks[edges.line[rows[sides == index]]].max() > FAINT_HOOK
        tie = "but an arrow or a hook may lead to" if is_tied else "and may belong to"
        rest, moved = faces[~shapely.contains(faces, place)], -face.area if is_given else face.area
        yield view.proposal(
            "give" if is_given else "take",
            f"Give the {what} to {number}" if is_given else f"Take the {what} from {number}",
            f"a {what} was given to {holder}, {tie} {claimant}",
            partial(view.added, face, claimant),
            [Outcome([*rest], own), Outcome([face, *theirs], number)]
            if is_given
            else [Outcome([view.shape, face], own)],
            measures(rows[sides == index], face.area, view.area + moved),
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
