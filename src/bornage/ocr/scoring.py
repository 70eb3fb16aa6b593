"""Weighs what the finder and the reader say of a frame."""

import math

from bornage.ocr.labels import WEAKEST_SCORE
from bornage.ocr.reader import CropKind, CropReading

FINDER_WEIGHT, READER_WEIGHT, CLARITY_WEIGHT = 1.3, 0.65, 0.4
"""Of each one's log-odds. Only the finder sees the surroundings, and only numbers read clearly."""
PENALTY = 0.6
"""In log-odds: real sheets hold more kinds of stray marks than generated ones."""
LONE_DIGIT_PENALTY = 0.7
"""And many a letter, dash or arrowhead passes for a single digit."""
SURE = 0.995
"""No verdict of one network counts for more, so that the other can still overrule it."""
CLEAR_STRENGTH, CLEAR_NUMBER, CLEAR_MOVE = 0.4, 0.95, 0.25
CLEAR_READINGS = (0.97, 0.85)
"""At the first view, and at a second that agrees with it. More views hardly change such readings."""
LEGIBLE, AGREED = 0.9, 0.8
"""Once its direction is known, a reading stands if one view is this sure of it, or two are."""
WORTH_VIEWS = 0.3
"""What could score no higher than this, if it read well, is left as one view reads it."""
REVERSIBLE = frozenset("01689")
"""A number of these digits alone is a number upside down too, so it is looked at both ways."""
MAYBE_UPSIDE_DOWN = 0.2
"""What may be upside down is not judged by how it reads."""


def score_of(strength: float, verdict: float, best: tuple[str, float] | None = None) -> float:
    """Return the probability of a number, by the finder, the reader and any best reading."""
    evidence = FINDER_WEIGHT * _log_odds(strength) + READER_WEIGHT * _log_odds(verdict)
    if best:
        text, chance = best
        evidence += CLARITY_WEIGHT * _log_odds(chance) - PENALTY - LONE_DIGIT_PENALTY * (len(text) == 1)
    return 1 / (1 + math.exp(-evidence))


def is_upright(seen: CropReading) -> bool:
    """Return whether a view plainly shows a number that could not be read upside down."""
    return seen.kinds[CropKind.NUMBER] > CLEAR_NUMBER and not REVERSIBLE.issuperset(seen.best[0])


def is_clear(strength: float, *views: CropReading) -> bool:
    """Return whether the last of one or two views shows an upright number, well framed and clearly read."""
    first, last = views[0], views[-1]
    return (
        (strength > CLEAR_STRENGTH or first is not last)
        and _is_well_framed(last)
        and is_upright(last)
        and last.best[1] > CLEAR_READINGS[len(views) - 1]
        and last.best[0] == first.best[0]
    )


def is_hopeless(strength: float, seen: CropReading) -> bool:
    """Return whether no better frame will make a label of a view. Most faint peaks end here."""
    if seen.kinds[CropKind.UPSIDE_DOWN] >= MAYBE_UPSIDE_DOWN:
        return score_of(strength, seen.verdict) < WEAKEST_SCORE
    # The bounds spare most views the decoding.
    at_worst, at_best = (score_of(strength, seen.verdict, best) for best in (("1", 0), ("", 1)))
    return at_worst < WEAKEST_SCORE and (
        at_best < WEAKEST_SCORE or score_of(strength, seen.verdict, seen.best) < WEAKEST_SCORE
    )


def needs_more_views(strength: float, verdict: float, seen: CropReading) -> bool:
    """Return whether a view is hard to read, and likely enough a number for that to matter."""
    text, chance = seen.best
    is_legible = chance > LEGIBLE and _is_well_framed(seen)
    return not is_legible and score_of(strength, verdict, (text, max(chance, 0.5))) >= WORTH_VIEWS


def agree(one: CropReading, other: CropReading) -> bool:
    """Return whether two views give the same text, and both are fairly sure of it."""
    return one.best[0] == other.best[0] and min(one.best[1], other.best[1]) > AGREED


def _is_well_framed(seen: CropReading) -> bool:
    return max(map(abs, seen.frame.move_to(seen.better))) < CLEAR_MOVE


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - SURE), SURE)
    return math.log(chance / (1 - chance))
