"""Finds a sheet's limit line, a yellow or red ribbon, and closes the faces along it.

Lengths are in cells of `COVER_STRIDE` pixels, unless their names say otherwise.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from bornage.arrays import Bytes, Floats, Geometries, Mask
from bornage.ingestion.morphology import square_kernel
from bornage.ocr import Label
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.tiling import Box
from bornage.vectorization.coverage import Coverage, enclose
from bornage.vectorization.gap_closing import close_gaps, stroke_along
from bornage.vectorization.graph import ReviewItem
from bornage.vectorization.labels import centres_of
from bornage.vectorization.limit_tracing import LONG, SHORTEST, Ribbons, trace_ribbons
from bornage.vectorization.line_fitting import linework, overshooting
from bornage.vectorization.polylines import lines_of
from bornage.vectorization.strokes import SPUR_PX, WEAKEST_BOUNDARY, StrokeGraph, strength_of, stretches

SHORTEST_PX = 600
SHORTEST_SHARE = 0.5
"""A ribbon that is shorter, or under this share of the sheet's side, is not worth a look."""
MOST_RIM = 0.45
"""An area with more of its outline on the scan's edge may as well be the wrong side of the line."""
SMALLEST_CUT = 0.25
"""An area that reaches the scan's edge and has less of the sheet is a piece of the fringe."""
SMALLEST_PART = 0.02
"""Beside the largest part of a limit, a smaller one is a ribbon around a parcel."""
LEAST_UNDIVIDED = 0.4
"""Ribbons that leave less of an area in one piece are a net of roads or of washed boundaries."""
LEAST_OF_COLOUR = 0.5
"""A limit is at least this share of the ribbons of its colour. Among many, a ring may be chance."""
LEAST_PAINTED = 0.8
"""The rest of a limit may be gaps."""
LEAST_NUMBERS = 0.6
FEWEST_FACES = 3
"""A limit holds at least that share of the sheet's numbers, and this many faces."""
FRINGE = 0.2
"""A sheet shows its neighbours for at most this share of its own side."""
MOST_REMOTE = 0.02
"""With more mapped beyond that fringe, as a share of the area inside, the ribbon marks something else."""
LONG_GAP_PX = 60
BLIND_GAP_PX = 120
"""A gap as long as the first goes to review. Up to the second, its ends need not face each other."""
ASTRAY_PX = 4
"""A brush keeps this near to its line, and the traced middle to the brush."""


@dataclass(frozen=True)
class Limit:
    """A sheet's limit line and the area that it encloses, in working pixels."""

    colour: str
    area: shapely.Polygon | shapely.MultiPolygon
    line: shapely.Geometry
    """The middle of the ribbon: the area's outline, but for the scan's edge."""
    width_px: float
    gaps: Geometries

    @property
    def reach_px(self) -> float:
        """How far from the line the ribbon reaches, and any boundary that it follows."""
        return self.width_px / 2 + ASTRAY_PX

    @property
    def core(self) -> shapely.Geometry:
        """The area clear of the ribbon."""
        return self.area.buffer(-self.reach_px)

    def holds_the_map(self, faces: Geometries, numbers: Sequence[Label]) -> bool:
        """Whether it holds a map, and all that lies beyond it is a fringe."""
        if shapely.intersects(self.area, shapely.point_on_surface(faces)).sum() < FEWEST_FACES:
            return False
        near = shapely.union_all(shapely.convex_hull(shapely.get_parts(self.area)))
        near = near.buffer(FRINGE * math.sqrt(self.area.area), join_style="mitre", mitre_limit=1.5)
        shapely.prepare(near)
        remote = faces[~shapely.contains(near, faces)]
        apart = shapely.STRtree(remote[~shapely.intersects(near, remote)])
        numbered = apart.query(centres_of(numbers), predicate="within")
        return not numbered.size and shapely.area(remote - near).sum() <= MOST_REMOTE * self.area.area

    def gap_items(self) -> Iterator[ReviewItem]:
        """Yields a review item for each long gap in the line."""
        for gap in self.gaps[shapely.length(self.gaps) >= LONG_GAP_PX]:
            way_in = shapely.shortest_line(self.core, gap.centroid)
            message = f"The {self.colour} limit line was carried across a gap."
            yield ReviewItem(shapely.get_point(way_in, 0), "limit_gap", message, 0.6)


def find_limit(
    maps: SheetMaps, numbers: Sequence[Label], outline: shapely.Geometry
) -> tuple[Limit | None, list[ReviewItem]]:
    """Returns the limit as far as ribbons and numbers tell, and the items to raise if it is not used."""
    shortest = max(SHORTEST_PX, SHORTEST_SHARE * math.sqrt(outline.area)) / COVER_STRIDE
    limits, review_items = [], []
    for ribbons in trace_ribbons(maps, outline.area / COVER_STRIDE**2, shortest):
        strokes = ribbons.strokes
        if sum(len(each) for each in strokes.strokes.values() if len(each) >= 2 * SHORTEST) < shortest:
            continue
        # An end is sooner meant for another end than for the scan's edge.
        bridges = close_gaps(strokes, outline.envelope.buffer(outline.length))
        bridges += _join_ends(strokes)
        length, place = _longest_ribbon(strokes)
        limit = _enclosed(ribbons, bridges, outline)
        if limit and _holds_the_numbers(limit, numbers):
            limits.append(limit)
        elif length < shortest:
            continue
        message = (
            f"This {ribbons.colour} line may be the sheet's limit, but the sheet was not cut to it. "
            "If it is, give the valid area with --areas."
        )
        review_items.append(ReviewItem(place, "doubtful_limit", message, 0.7))
    return max(limits, key=lambda limit: limit.area.area, default=None), review_items


def _join_ends(strokes: StrokeGraph) -> list[Floats]:
    """Bridges from the ends of long ribbons to near ones whichever way they point: a gap may hold a step."""
    ends = strokes.loose_ends()
    long = {end for end in ends if len(strokes.strokes[strokes.at[end][0]]) >= LONG}
    near = KDTree(places := np.reshape(ends, (-1, 2))).query_ball_point(places, BLIND_GAP_PX / COVER_STRIDE)
    pairs = [
        (ends[other] not in long, math.dist(end, ends[other]), end, ends[other])
        for end, others in zip(ends, near, strict=True)
        if end in long
        for other in others
        if ends[other] != end
    ]
    bridges = []
    for _, _, end, other in sorted(pairs):
        if strokes.is_loose(end) and strokes.is_loose(other):
            bridges.append(stroke_along(np.array([end, other])))
            strokes.add(bridges[-1])
            strokes.join((end, other))
    return bridges


def _longest_ribbon(strokes: StrokeGraph) -> tuple[float, shapely.Point]:
    """The painted length of the longest set of strokes that hang together, and a place on it."""
    groups = DisjointSet(strokes.strokes)
    for first, *others in strokes.at.values():
        for other in others:
            groups.merge(first, other)
    painted = {key: float(stroke[:, 2].sum()) for key, stroke in strokes.strokes.items()}
    length, keys = max((sum(painted[key] for key in keys), sorted(keys)) for keys in groups.subsets())
    stroke = strokes.strokes[max(keys, key=painted.__getitem__)]
    return length, shapely.Point(stroke[len(stroke) // 2, :2] * COVER_STRIDE)


def _enclosed(ribbons: Ribbons, bridges: list[Floats], outline: shapely.Geometry) -> Limit | None:
    strokes, small = ribbons.strokes, shapely.transform(outline, lambda xy: xy / COVER_STRIDE)
    bridges = bridges + close_gaps(strokes, small)
    strokes.prune()
    if not strokes.strokes:
        return None
    cells = enclose(linework(strokes, small), small)
    areas, rim = shapely.area(cells.faces), cells.rim_px
    cut = (rim < MOST_RIM * shapely.length(shapely.get_exterior_ring(cells.faces))) & (
        areas > SMALLEST_CUT * small.area
    )
    if not (inside := (rim == 0) | cut).any():
        return None
    rings = shapely.get_exterior_ring(shapely.get_parts(shapely.coverage_union_all(cells.faces[inside])))
    parts = shapely.polygons(rings)
    area = shapely.union_all(parts[shapely.area(parts) >= SMALLEST_PART * shapely.area(parts).max()])
    line = area.boundary - small.boundary.buffer(0.1)
    if line.length * COVER_STRIDE < SHORTEST_PX or areas[inside].max() < LEAST_UNDIVIDED * area.area:
        return None
    band = line.buffer(1.5)
    on_line = shapely.contains_xy(band, ribbons.samples[:, :2])
    if on_line.mean() < LEAST_OF_COLOUR:
        return None
    gaps = shapely.intersection(lines_of(bridges), band)
    if shapely.length(gaps).sum() > (1 - LEAST_PAINTED) * line.length:
        return None
    area, line, *gaps = shapely.transform([area, line, *gaps], lambda xy: xy * COVER_STRIDE)
    width_px = float(ribbons.samples[on_line, 2].mean()) * COVER_STRIDE
    return Limit(ribbons.colour, area, line, width_px, np.array(gaps, object))


def _holds_the_numbers(limit: Limit, numbers: Sequence[Label]) -> bool:
    shapely.prepare(limit.area)
    return bool(shapely.contains(limit.area, centres_of(numbers)).sum() >= LEAST_NUMBERS * len(numbers))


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
    """The maps of a sheet, in which a red ribbon is a line only where a pen has drawn one."""

    def __init__(self, maps: SheetMaps, limit: Limit) -> None:
        vars(self).update(vars(maps))
        self._paths = [np.rint(part.coords).astype(np.int32) for part in shapely.get_parts(limit.line)]
        self._width_px = round(2 * limit.reach_px)

    def line(self, window: Box) -> Bytes:
        """Returns the line probability of a window, without the ribbon."""
        line = super().line(window)
        ribbon = np.zeros_like(line)
        cv2.polylines(ribbon, [path - window[:2] for path in self._paths], False, 1, self._width_px)
        if ribbon.any():
            pen = cv2.dilate(cv2.blur(self.pen(window.grown(2)), (3, 3)), square_kernel(3))[2:-2, 2:-2]
            line[ribbon.view(bool) & (pen < FAINTEST_PEN)] = 0
        return line


def leaking(limit: Limit, coverage: Coverage, left_out: list[Floats]) -> Mask:
    """Returns which faces are several inside the limit, and flow together where their lines stop by it."""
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
    """Returns the faces whose sides stop on the limit or soon after it, and the lines that close them."""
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
        parts = enclose(sides, ground).faces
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
    """Returns the limit's area. Where the ribbon follows a boundary, on either side, that is the limit."""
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
