"""Finds the faces that are flaws of the tracing: slivers along a line, and the insides of letters."""

import numpy as np
import shapely

from bornage.segmentation import SheetMaps
from bornage.vectorization.coverage import NOTHING, Coverage
from bornage.vectorization.evidence import edge_evidence

SLIVER_WIDTH_PX = 2.5
"""A face thinner on average lies within the ink of one line."""
SPECK_AREA_PX = 30.0
"""A smaller face is the inside of a symbol or of a letter."""
NARROW_PX = 7.0
SMALL_AREA_PX = 250.0
CLEAR_SIDE = 0.72
"""A narrow or small face, such as a wall or a shed, is real only if its sides are this clear."""
RULED_PX = 40.0
WAVERING = 0.8
"""A long side that bends more often than that counts as this much less clear: it may be a hedge."""
SIDE_SHARE = 0.2
"""An edge that makes less of a face's outline is too short to speak against it."""


def sliver_edges(maps: SheetMaps, coverage: Coverage) -> list[int]:
    """For each false face its least likely side, without which it is part of its neighbour."""
    area, perimeter = shapely.area(coverage.faces), shapely.length(coverage.faces)
    width = 2 * area / perimeter
    along_rim = coverage.rim_px > 0.35 * perimeter
    false = (area < SPECK_AREA_PX) | (width < np.where(along_rim, NARROW_PX, SLIVER_WIDTH_PX))
    suspect = np.append(false | (area < SMALL_AREA_PX) | (width < NARROW_PX), False)
    edges = np.flatnonzero(suspect[coverage.sides].any(axis=1) & (coverage.sides != NOTHING).all(axis=1))
    lengths, (_, strengths, _) = (
        shapely.length(coverage.edges[edges]),
        edge_evidence(coverage.edges[edges], maps),
    )

    stretches = lengths / (shapely.get_num_coordinates(coverage.edges[edges]) - 1)
    strengths *= np.where((lengths > 2 * RULED_PX) & (stretches < RULED_PX), WAVERING, 1)

    opened = []
    changed: set[int] = set()
    for index in np.argsort(-lengths * (1.1 - strengths), kind="stable").tolist():
        slivers = {
            face
            for face in coverage.sides[edges[index]].tolist()
            if false[face]
            or (
                suspect[face]
                and strengths[index] < CLEAR_SIDE
                and lengths[index] > SIDE_SHARE * perimeter[face]
            )
        }
        if slivers and not slivers & changed:  # else two real faces could flow together through one sliver
            opened.append(int(edges[index]))
            changed |= {face for face in coverage.sides[edges[index]].tolist() if suspect[face]}
    return opened
