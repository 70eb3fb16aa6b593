"""Compares the numbers that were read with the true ones."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.points import pair_nearest
from bornage.evaluation.shapes import NamedFigures, share

REACH_PX = 25
RIGHT, MISREAD, MISSED, FALSE = "right", "misread", "missed", "false"


def plain(text: str) -> str:
    """Normalise a number's text for comparison: spaces, letter case and a final stop do not count."""
    return "".join(str(text).casefold().replace("½", "1/2").split()).rstrip(".")


def listed_area(truth: SheetFeatures, places: GeoDataFrame, reach_px: float = REACH_PX) -> shapely.Geometry:
    """Return the area in which the truth is complete. For a table, that is the hull of its places."""
    if truth.area.is_empty:
        return shapely.multipoints(places.geometry.to_numpy()).convex_hull.buffer(reach_px)
    return truth.area


def number_verdicts(
    true: GeoDataFrame, found: GeoDataFrame, area: shapely.Geometry, reach_px: float = REACH_PX
) -> GeoDataFrame:
    """Pair true and found numbers, and return a verdict for each legible or false one in the area.

    `found_row` is the place in `found` of the one that was read there. An illegible number excuses one.
    """
    true_places, places = true.geometry.to_numpy(), found.geometry.to_numpy()
    texts, read = (table["text"].map(plain).to_numpy(object) for table in (true, found))
    legible, partner = true["legible"].to_numpy(bool), np.full(len(true), -1)
    # A right reading in reach comes before a nearer wrong one.
    rounds = [(legible & (texts == text), read == text) for text in set(texts) & set(read)]
    for wanting, offered in [*rounds, (np.ones(len(true), bool), np.ones(len(found), bool))]:
        rows, free = np.flatnonzero(wanting & (partner < 0)), np.setdiff1d(np.flatnonzero(offered), partner)
        one, other = pair_nearest(true_places[rows], places[free], reach_px)
        partner[rows[one]] = free[other]
    given = np.append(read, "")[partner]
    verdicts = np.select([partner < 0, given == texts], [MISSED, RIGHT], MISREAD)
    extra = np.setdiff1d(np.flatnonzero(shapely.intersects(area, places)), partner)
    fields = {
        "verdict": [*verdicts[legible], *[FALSE] * len(extra)],
        "true": [*true["text"][legible], *[""] * len(extra)],
        "found": np.append(found["text"].to_numpy(object), "")[[*partner[legible], *extra]],
        "found_row": np.concatenate([partner[legible], extra]),
    }
    return GeoDataFrame(fields, geometry=np.concatenate([true_places[legible], places[extra]]))


def number_figures(verdicts: pd.DataFrame) -> NamedFigures:
    """Return the accuracy, the precision and the counts of a table of verdicts."""
    right, misread, missed, false = (
        int(verdicts["verdict"].eq(each).sum()) for each in (RIGHT, MISREAD, MISSED, FALSE)
    )
    return {
        "accuracy": share(right, right + misread + missed),
        "precision": share(right, right + misread + false),
        "true": right + misread + missed,
        **{MISREAD: misread, MISSED: missed, FALSE: false},
    }
