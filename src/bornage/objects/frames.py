"""Merges the objects of overlapping images, so that each is given once even if an edge cuts it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.objects.boxes import SAME_IOU, Boxes
from bornage.objects.search import Findings

EDGE_PX = 4
"""A box that ends this near to the edge of the picture may go on beyond it."""
SAME_SHARE = 0.6
"""Two truncated boxes show one object if they overlap by this share of the smaller one."""


@dataclass(frozen=True)
class MapObjects:
    """Holds a table of objects on the map, sorted by score."""

    shapes: Geometries
    classes: Ints
    scores: Floats
    frames: Ints
    """The index of the image that shows each object best."""


def merge_frames(findings: Sequence[Findings]) -> MapObjects:
    """Merge the objects of images in one CRS. Images with no georeference are never merged."""
    boxes = Boxes.joined(each.objects for each in findings)
    frames = np.repeat(np.arange(len(findings)), [len(each.objects) for each in findings])
    shapes = np.concatenate([shapely.transform(each.objects.shapes, each.sheet.to_map) for each in findings])
    cut = np.concatenate([_is_truncated(each) for each in findings])
    order = np.lexsort((*shapely.bounds(shapes).T, -boxes.scores))
    boxes, frames, shapes, cut = boxes[order], frames[order], shapes[order], cut[order]
    is_placed = findings[0].sheet.georeference.is_placed
    kept = np.ones(len(boxes), bool)
    for best, *others in _groups(_pairs(findings, frames, shapes, cut), frames) if is_placed else ():
        kept[others] = False
        if whole := [row for row in (best, *others) if not cut[row]]:
            shapes[best], frames[best] = shapes[whole[0]], frames[whole[0]]
        else:
            sheet = findings[frames[best]].sheet
            pieces = shapely.transform(shapes[[best, *others]], sheet.from_map)
            shapes[best] = shapely.transform(shapely.box(*shapely.total_bounds(pieces)), sheet.to_map)
    shapes = shapely.centroid(shapes) if findings[0].points else shapely.orient_polygons(shapes)
    return MapObjects(shapes[kept], boxes.classes[kept], boxes.scores[kept], frames[kept])


def _is_truncated(findings: Findings) -> Mask:
    near = shapely.dwithin(findings.sheet.outline.boundary, findings.objects.shapes, EDGE_PX)
    return np.asarray(near & (not findings.points))


def _pairs(findings: Sequence[Findings], frames: Ints, shapes: Geometries, cut: Mask) -> Ints:
    """Return the pairs of boxes from two images that show one object, by falling IoU.

    Cut boxes are compared on the ground that both frames show. Where frames only touch, that is the seam.
    """
    origin, step = findings[0].sheet.to_map(np.array([[0.0, 0], [EDGE_PX, 0]]))
    slack = float(np.linalg.norm(step - origin))

    @cache
    def shown(frame: int) -> shapely.Geometry:
        sheet = findings[frame].sheet
        return shapely.transform(sheet.outline, sheet.to_map).buffer(slack, join_style="mitre")

    @cache
    def common(one: int, other: int) -> shapely.Geometry:
        return shown(one).intersection(shown(other))

    pairs = shapely.STRtree(shapes).query(shapes, predicate="dwithin", distance=2 * slack)
    pairs = pairs[:, frames[pairs[0]] < frames[pairs[1]]]
    compared, is_cut = shapes[pairs], cut[pairs].any(axis=0)
    overlaps = np.array([common(*pair) for pair in frames[pairs[:, is_cut]].T.tolist()], object)
    grown = shapely.buffer(compared[:, is_cut], slack, join_style="mitre")
    compared[:, is_cut] = shapely.intersection(grown, overlaps)
    areas, both = shapely.area(compared), shapely.area(shapely.intersection(*compared))
    iou = np.divide(both, areas.sum(axis=0) - both, out=np.zeros_like(both), where=both > 0)
    same = (iou > SAME_IOU) | (is_cut & (both > SAME_SHARE * areas.min(axis=0)) & (iou > SAME_IOU / 2))
    return np.asarray(pairs[:, same][:, np.argsort(-iou[same], kind="stable")])


def _groups(pairs: Ints, frames: Ints) -> list[list[int]]:
    """Group the pairs into objects, never joining two boxes of one image."""
    groups: dict[int, frozenset[int]] = {}
    for pair in pairs.T.tolist():
        one, other = (groups.get(row, frozenset([row])) for row in pair)
        if {frames[row] for row in one}.isdisjoint(frames[row] for row in other):
            groups |= dict.fromkeys(one | other, one | other)
    return [sorted(group) for group in set(groups.values())]
