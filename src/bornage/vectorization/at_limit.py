"""What a limit line means for the faces along it: it divides none, and closes those that are left open."""

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Bytes, Floats, Geometries, Mask
from bornage.ingestion.morphology import square_kernel
from bornage.segmentation import SheetMaps
from bornage.tiling import Box
from bornage.vectorization.boundaries import SPUR_PX, WEAKEST_BOUNDARY
from bornage.vectorization.bulk import lines_of
from bornage.vectorization.coverage import Coverage, enclose
from bornage.vectorization.gap_closing import close_gaps
from bornage.vectorization.limit import Limit
from bornage.vectorization.linework import linework, overshooting
from bornage.vectorization.strokes import StrokeGraph, strength_of, stretches

FAINTEST_PEN = 24
"""The grain of a wash, and the rim that a scanner sharpens onto it, are less deep."""
CLEARANCE_PX = 6
"""Faces are closed this far beyond the ribbon, clear of any boundary that it follows."""
ON_EDGE_PX = 2.5
"""A stroke this near to a face is that face's own edge."""
BLANK_SHARE = 0.25
"""Ground that lies open along more of the limit is a margin inside it."""
OPEN_SIDES = 3
"""So many loose lines that run out to the limit in one face are the sides of parcels, and no chance."""


class WithoutRibbon(SheetMaps):
    """The network takes a red ribbon for a line. Here that is left only where a pen has drawn one."""

    def __init__(self, maps: SheetMaps, limit: Limit) -> None:
        vars(self).update(vars(maps))
        self._paths = [np.rint(part.coords).astype(np.int32) for part in shapely.get_parts(limit.line)]
        self._width_px = round(2 * limit.reach_px)

    def line(self, window: Box) -> Bytes:
        line = super().line(window)
        ribbon = np.zeros_like(line)
        cv2.polylines(ribbon, [path - window[:2] for path in self._paths], False, 1, self._width_px)
        if ribbon.any():
            pen = cv2.dilate(cv2.blur(self.pen(window.grown(2)), (3, 3)), square_kernel(3))[2:-2, 2:-2]
            line[ribbon.view(bool) & (pen < FAINTEST_PEN)] = 0
        return line


def leaking(limit: Limit, coverage: Coverage, left_out: list[Floats]) -> Mask:
    """The faces that are several inside the limit, and flow together where their lines stop by it."""
    on_rim = np.flatnonzero(coverage.rim_px > 0)
    leaks = np.zeros(len(coverage.faces), bool)
    leaks[on_rim] = shapely.get_num_geometries(shapely.intersection(coverage.faces[on_rim], limit.core)) > 1
    clear = lines_of([stroke for stroke in left_out if strength_of(stroke) >= WEAKEST_BOUNDARY], 4)
    clear = clear[shapely.dwithin(limit.line, clear, limit.reach_px) & shapely.intersects(limit.core, clear)]
    middles = shapely.STRtree(shapely.line_interpolate_point(clear, 0.5, normalized=True))
    holders = on_rim[middles.query(coverage.faces[on_rim], "contains")[0]]
    return leaks | (np.bincount(holders, minlength=len(leaks)) >= OPEN_SIDES)


def close_at_limit(
    limit: Limit, unmapped: Geometries, traced: list[Floats]
) -> tuple[Geometries, list[shapely.LineString]]:
    """The faces whose sides stop on the limit or soon after it, and the lines that close them."""
    closed = limit.area.buffer(limit.reach_px + CLEARANCE_PX, join_style="mitre")
    core = limit.core
    shapely.prepare([closed, core])
    clear = [stroke for stroke in traced if strength_of(stroke) >= WEAKEST_BOUNDARY]
    faces, lines = [], []
    for ground in shapely.get_parts(shapely.intersection(unmapped, closed)):
        if not ground.area or not core.intersects(ground):
            continue
        strokes = StrokeGraph(_inside(clear, ground.buffer(-ON_EDGE_PX)))
        strokes.tidy(SPUR_PX)
        close_gaps(strokes, ground)
        strokes.prune()
        sides = linework(strokes, ground) + _necks(ground)
        parts = enclose(sides, ground, lambda _: []).faces
        open_px = shapely.length(shapely.intersection(parts, limit.line))
        faces += list(parts[shapely.intersects(core, parts) & (open_px < BLANK_SHARE * limit.line.length)])
        lines += sides
    ends = shapely.get_parts(shapely.intersection(unmapped, closed.boundary))
    lines += [overshooting(np.array(end.coords)) for end in ends if end.length]
    return np.array(faces, object), lines


def _necks(ground: shapely.Polygon) -> list[shapely.LineString]:
    """Lines between corners that all but touch. A junction falls into such two when its sides go."""
    corners = np.unique(shapely.get_coordinates(ground), axis=0)
    pairs = corners[KDTree(corners).query_pairs(2 * ON_EDGE_PX, output_type="ndarray")]
    return [shapely.LineString(pair) for pair in pairs[shapely.contains_xy(ground, pairs.mean(axis=1))]]


def _inside(strokes: list[Floats], ground: shapely.Polygon) -> list[Floats]:
    shapely.prepare(ground)
    runs = []
    for stroke in strokes:
        runs += stretches(stroke, shapely.contains_xy(ground, stroke[:, :2]))
    return runs


def along_boundaries(limit: Limit, faces: Geometries) -> shapely.Polygon | shapely.MultiPolygon:
    """The limit's area. Where the ribbon follows a boundary, on either side of it, that is the limit."""
    ribbon = limit.line.buffer(limit.reach_px, join_style="mitre")
    shapely.prepare(ribbon)
    crossed = faces[shapely.intersects(limit.line, faces) & ~shapely.contains(ribbon, faces)]
    outer, inner = (
        parts[shapely.contains(ribbon, parts)]
        for parts in (
            shapely.get_parts(shapely.difference(crossed, limit.area)),
            shapely.get_parts(shapely.intersection(crossed, limit.area)),
        )
    )
    area = shapely.union_all([limit.area, *outer]) - shapely.union_all(inner)
    # Rounding leaves hairs where those strips meet.
    for step_px in (0.1, -0.2, 0.1):
        area = area.buffer(step_px, join_style="mitre")
    parts = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(area)))
    return shapely.union_all(parts[~shapely.contains(ribbon, parts)]).simplify(0.05)
