"""Cuts a sheet's outline back to the edge of the paper, where the map runs up to a backing of any colour."""

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion.collar import mask_polygons
from bornage.ingestion.morphology import dilated, joined_to, opening
from bornage.ingestion.sheet import Sheet
from bornage.tiling import Box

SURE, POSSIBLE = 0.9, 0.1
REACH_PX = 64
"""The edge lies within so many pixels of the overview from where the layout network finds it possible."""
LEAST_CONTRAST = 4
"""A backing differs from the paper by so many grey levels in some channel. Otherwise it is blank paper."""
FRINGE_PX = 2.0
"""The outline keeps this far inside the edge, in pixels of the overview, so that the edge is no boundary."""


def without_backing(sheet: Sheet, overview: Bytes, probability: Floats, beside_map: Mask) -> shapely.Geometry:
    """Return a sheet's outline without the backing that touches the map.

    `probability` is that of the backing, on the coarse grid of `beside_map`. It gives the backing's colour,
    and the colour then gives its edge.
    """
    coarse = joined_to(joined_to(probability > POSSIBLE, probability > SURE), beside_map)
    size = overview.shape[1::-1]
    fine = cv2.resize(np.where(coarse, probability, 0), size)
    if not (sure := fine > SURE).any():
        return sheet.outline
    colour = np.median(overview[sure], axis=0)
    contrast = np.abs(colour - sheet.paper_rgb).max()
    # Pure black is the collar that the outline leaves out already.
    if not colour.any() or contrast < LEAST_CONTRAST:
        return sheet.outline
    distance = np.abs(overview - colour.astype(np.int16)).max(axis=2)
    alike = distance <= min(2 + 3 * np.quantile(distance[sure], 0.75), contrast / 2)
    backing = joined_to(opening(alike & dilated(fine > POSSIBLE, REACH_PX), 3), sure)
    backing |= ~dilated(~sure, 8)  # with what lies on it
    if not backing.any():
        return sheet.outline
    widened = cv2.GaussianBlur(backing.astype(np.float32), (0, 0), FRINGE_PX) > 0.16
    shape = shapely.union_all(mask_polygons(widened, Box(0, 0, *size))).simplify(FRINGE_PX * 0.75)
    scale = np.divide((sheet.width_px, sheet.height_px), size)
    return sheet.outline.difference(shapely.transform(shape, lambda xy: xy * scale))
