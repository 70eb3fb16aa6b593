"""Compares found polygons with true ones."""

from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints

MATCH_IOU = 0.7
"""The rule of the Geneva study. Above one half, no polygon can have two matches."""


@dataclass(frozen=True)
class FaceMatches:
    """One entry for each pair of a true and a found polygon. Distances are in their own units."""

    true: Ints
    found: Ints
    iou: Floats
    hausdorff: Floats


def match_faces(
    truth: Geometries, found: Geometries, least_iou: float = MATCH_IOU, *, smoothing: float = 0
) -> FaceMatches:
    """For the Hausdorff distance, true outlines are simplified by `smoothing`."""
    i, j = shapely.STRtree(found).query(truth)
    true_area, found_area = shapely.area(truth)[i], shapely.area(found)[j]
    alike = np.minimum(true_area, found_area) >= least_iou * np.maximum(true_area, found_area)
    i, j = i[alike], j[alike]
    common = shapely.area(shapely.intersection(truth[i], found[j]))
    iou = common / (true_area[alike] + found_area[alike] - common)
    i, j, iou = (each[iou >= least_iou] for each in (i, j, iou))
    outlines = shapely.simplify(truth[i], smoothing)
    return FaceMatches(i, j, iou, shapely.hausdorff_distance(outlines, found[j], densify=0.25))
