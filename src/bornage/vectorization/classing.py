"""Gives each face its class, by the vote of its pixels and by its shape."""

import numpy as np
import shapely
from scipy.special import expit, logit

from bornage.arrays import Floats, Ints, Mask
from bornage.legend import Cover
from bornage.vectorization.coverage import Coverage
from bornage.vectorization.evidence import TINT

RIBBON = 5.0
"""The length over the width at which shape speaks neither for a road nor against one."""
NUMBERED_ROAD = 0.03
"""The odds of a road with a number in it. They rise as it branches: a stray number cannot make it a field."""
RIVER_ODDS = 4.0
"""A river runs on, and is often washed along its banks only, so that few of its pixels vote for it."""
WARMEST_RIVER = 0.005
"""No river is redder, against its blue, than the yards by more than this, on a scale of 1."""
SLATE_SHARE = 0.45
"""Public buildings are often washed blue. They get this share of a numbered or adjoining pond's vote."""
SURE_VOTE = 0.7
LIGHTNESS_WEIGHT = 0.3
"""Dirt and writing change how light a face is, but hardly its hue."""
FAINTEST_WASH = 0.015
"""Houses that differ less from the yards, on a scale of 1, are not told by their colour."""
WASH_LOG_ODDS = 4.0
"""What the houses' own colour, or that of the yards, says for or against a house."""
WALL_WIDTH_PX = 9.0
"""A face wider on average is no wall."""


def class_faces(coverage: Coverage, votes: Floats, numbered: Mask) -> tuple[Ints, Floats]:
    """The `Cover` of each face, and how sure it is.

    An unwashed road looks like any yard from close by. It shows in the whole face: long, narrow, branching.
    """
    area, perimeter = shapely.area(coverage.faces), shapely.length(coverage.faces)
    # Houses make holes in a field without making it narrow, while the blocks in a road do.
    width = 2 * area / perimeter
    openness = area / shapely.area(shapely.convex_hull(coverage.faces))
    ribbon = np.clip(perimeter / 2 / width / 2 / RIBBON, 0.2, 3) / np.clip(openness / 0.7, 0.3, 1)

    odds = votes[:, : len(Cover)].copy()
    odds[:, Cover.UNBUILT] += odds[:, Cover.MARGIN]
    odds[:, Cover.MARGIN] = 0
    land = odds[:, Cover.UNBUILT] + odds[:, Cover.BUILDING]
    wash = _wash_log_odds(votes, area) * (width > WALL_WIDTH_PX)
    odds[:, Cover.BUILDING] = land * expit(logit((odds[:, Cover.BUILDING] / land).clip(0.04, 0.96)) + wash)
    odds[:, Cover.UNBUILT] = land - odds[:, Cover.BUILDING]
    odds[:, [Cover.ROAD, Cover.WATER]] *= np.exp(-wash.clip(0))[:, None]
    bare = odds[:, Cover.UNBUILT] + odds[:, Cover.ROAD]
    road = (
        odds[:, Cover.ROAD] * ribbon * np.where(numbered, NUMBERED_ROAD ** np.clip(openness / 0.5, 0, 1), 1)
    )
    odds[:, Cover.ROAD] = bare * road / (road + odds[:, Cover.UNBUILT])
    odds[:, Cover.UNBUILT] = bare - odds[:, Cover.ROAD]
    cut = coverage.rim_px > 0
    runs_on, built = cut | (ribbon > 1), votes[:, Cover.BUILDING] > 0.5
    slate = ~runs_on & (numbered | (coverage.contact_px(np.append(built, False)) > 0))
    river = runs_on & ~numbered & _may_be_water(votes)
    odds[:, Cover.BUILDING] += slate * SLATE_SHARE * odds[:, Cover.WATER]
    odds[:, Cover.WATER] *= np.where(river, RIVER_ODDS, 1 - slate * SLATE_SHARE)
    odds[:, Cover.WALL] *= np.where(width < WALL_WIDTH_PX, 2, 0)
    return odds.argmax(axis=1), odds.max(axis=1) / odds.sum(axis=1)


def _may_be_water(votes: Floats) -> Mask:
    """The bare middle of a river looks like a yard or a road, but like no house, and has no warm wash."""
    red, _, blue = votes[:, TINT].T
    yards = (red - blue)[votes[:, Cover.UNBUILT] > SURE_VOTE]
    cool = red - blue < (np.median(yards) + WARMEST_RIVER if len(yards) else np.inf)
    return np.asarray(cool & (votes[:, Cover.WATER] > votes[:, Cover.BUILDING]))


def _wash_log_odds(votes: Floats, area: Floats) -> Floats:
    """The network judges a wash by what lies near it. The whole sheet shows the colour of its houses."""
    tints, sure = votes[:, TINT], [votes[:, cover] > SURE_VOTE for cover in (Cover.UNBUILT, Cover.BUILDING)]
    tints = tints - (1 - LIGHTNESS_WEIGHT) * tints.mean(axis=1, keepdims=True)
    if not all(faces.any() for faces in sure):
        return np.zeros(len(area))
    yard, house = (
        np.quantile(tints[faces], 0.5, axis=0, weights=area[faces] ** 0.5, method="inverted_cdf")
        for faces in sure
    )
    wash = house - yard
    if wash @ wash < FAINTEST_WASH**2:
        return np.zeros(len(area))
    depth = (tints - yard) @ wash / (wash @ wash)
    off_colour = np.square(tints - yard - np.outer(depth, wash)).sum(axis=1) / (wash @ wash)
    return np.asarray(WASH_LOG_ODDS * (3 * depth - 1.5).clip(-1, 1) * np.exp(-4 * off_colour))
