"""Proposes other numbers for a parcel, or for one of its faces."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.layers import Edit
from bornage.matching.confidence.proposals import MOST_OF_A_KIND, Outcome, ParcelView, Proposal
from bornage.matching.numbers.context import Choice

GAP_REACH = 3
"""A number that no parcel has is proposed if it is this near to that of a neighbour."""
ALIKE = 30
"""A number that was not read is so many times likelier if it differs from a reading in one digit."""
LEAST_CLAIM = 0.02


def number_fixes(view: ParcelView) -> Iterator[Proposal]:
    """Yield the few likeliest ways to number a parcel otherwise."""
    faces, named = view.table.part.graph.faces, {each.label.face for each in view.naming}
    if len(named) > 1:  # one of them may be misread, and then its face is a parcel of its own
        for choice in view.naming[-2 * MOST_OF_A_KIND :]:
            yield from _numbers(view, faces[choice.label.face], [choice], [])
    for claim in view.table.claims[view.parcel][:MOST_OF_A_KIND] if named else ():
        face = view.table.parcels.members[view.parcel][
            shapely.distance(view.faces, claim.label.place).argmin()
        ]
        if claim.probability >= LEAST_CLAIM and face not in named:
            named.add(face)
            yield from _numbers(view, faces[face], [], [])
    yield from _numbers(view, view.shape, view.naming, view.rivals)
    if view.rivals:
        texts = " and ".join(dict.fromkeys(each.reading.text for each in view.rivals[:MOST_OF_A_KIND]))
        yield view.proposal(
            "drop",
            f"Take {texts} for no parcel number",
            f"{texts} may be no parcel number",
            lambda: list(map(view.unused, view.rivals)),
            [Outcome([view.shape], view.number)],
        )


def _numbers(
    view: ParcelView, shape: shapely.Geometry, naming: list[Choice], rivals: list[Choice]
) -> Iterator[Proposal]:
    """Yield the other readings of the labels in a shape, and the numbers that are lacking there."""
    evidence, odds, vacancies = view.evidence, view.evidence.odds, view.evidence.vacancies
    found = [evidence.graph.labels[each] for each in np.sort(evidence.label_tree.query(shape, "contains"))]
    labels = list({label.place: label for label in (*found, *(each.label for each in naming))}.values())
    strengths: dict[str, float] = {}
    for strength, text in sorted(
        (label.score * each.score, each.text) for label in labels for each in label.readings
    ):
        strengths[text] = strength
    current, around = odds.key(view.number or ""), view.table.numbers_around[view.parcel]
    reach = GAP_REACH * (5 if evidence.scale else 1)
    values = {int(each) + step for each in around[np.isfinite(around)] for step in range(-reach, reach + 1)}
    texts = {
        odds.key(text): text for text in vacancies.free_texts(values | view.table.gaps[view.parcel].keys())
    }
    texts |= {odds.key(text): text for text in sorted(strengths, key=strengths.__getitem__)}
    if not (numerals := [each for each in texts if each != current]):
        return
    any_number, read = odds.support(labels)
    priors = odds.prior(around[None], np.array([each.value for each in numerals], int))
    free = np.array(list(map(vacancies.freedom, numerals)))
    alike = _likeness([texts[each] for each in numerals], strengths)
    weights = priors * free * (any_number * (1 + ALIKE * alike) + [read.get(each, 0) for each in numerals])
    if scale := evidence.scale:
        weights *= scale.odds(np.array(shape.area), view.table.places[view.parcel], scale.areas.of(numerals))
    is_part, spare = shape is not view.shape, [*rivals, *view.table.dropped[view.parcel]]
    spare = [each for each in spare if not is_part or shape.contains(each.label.place)]
    for index in np.argsort(-weights, kind="stable")[:MOST_OF_A_KIND].tolist():
        numeral, text = numerals[index], texts[numerals[index]]
        written = [
            each
            for each in (*naming, *spare)
            if any(odds.key(reading.text) == numeral for reading in each.label.readings)
        ]
        target = next(iter(written + naming), None)

        def edits(target: Choice | None = target, text: str = text) -> list[Edit]:
            if not target:
                return view.added(shape if is_part else view.faces[0], text)
            retyped = [target, *(each for each in naming if each.label.face != target.label.face)]
            unused = [each for each in (*naming, *rivals) if not any(each is one for one in retyped)]
            return [
                *(view.typed("set", each.label.place, text) for each in retyped),
                *map(view.unused, unused),
            ]

        yield view.proposal(
            "number",
            f"Read {'this label' if is_part else 'it'} as {text}"
            if written
            else f"Number {'this part' if is_part else 'it'} {text}",
            f"{'a part' if is_part else 'it'} may be {text}",
            edits,
            [Outcome([shape], text)],
            {
                "strength": strengths.get(text, 0),
                "weight": weights[index] / weights.sum(),
                "prior": np.log(priors[index] * odds.span),
                "free": free[index],
                "part": shape.area / view.area,
                "beside_number": np.log(weights[index]),
                "fit": view.fit(shape.area, text),
                "gap": view.gap(text),
                "alike": alike[index],
            },
            place=target.label.place if target else shape.point_on_surface() if is_part else None,
        )


def _likeness(texts: Sequence[str], strengths: Mapping[str, float]) -> Floats:
    """Return the strength of the best reading that differs from each text by one sign at most.

    >>> _likeness(["158", "58", "178"], {"153": 0.5, "1581": 0.2}).tolist()
    [0.5, 0.0, 0.0]
    """
    best: dict[str, float] = {}
    for text in sorted(strengths, key=strengths.__getitem__):
        best |= dict.fromkeys(_stems(text), strengths[text])
    return np.array([max(best.get(stem, 0.0) for stem in _stems(text)) for text in texts])


@lru_cache(maxsize=4096)
def _stems(text: str) -> tuple[str, ...]:
    return text, *(text[:at] + text[at + 1 :] for at in range(len(text)) if len(text) > 1)
