"""Decides whether a ribbon is the sheet's limit line. What is doubtful is none, and goes to review."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries
from bornage.ocr import Label
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.vectorization.bulk import lines_of
from bornage.vectorization.coverage import enclose
from bornage.vectorization.gap_closing import close_gaps, stroke_along
from bornage.vectorization.graph import ReviewItem
from bornage.vectorization.labels import centres_of
from bornage.vectorization.linework import linework
from bornage.vectorization.ribbons import LONG, SHORTEST, Ribbons, trace_ribbons
from bornage.vectorization.strokes import StrokeGraph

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
    """In working pixels."""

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

    def gap_doubts(self) -> Iterator[ReviewItem]:
        for gap in self.gaps[shapely.length(self.gaps) >= LONG_GAP_PX]:
            way_in = shapely.shortest_line(self.core, gap.centroid)
            message = f"The {self.colour} limit line was carried across a gap."
            yield ReviewItem(shapely.get_point(way_in, 0), "limit_gap", message, 0.6)


def find_limit(
    maps: SheetMaps, numbers: Sequence[Label], outline: shapely.Geometry
) -> tuple[Limit | None, list[ReviewItem]]:
    """The limit as far as ribbons and numbers tell, and what to say if the sheet is not cut to it."""
    shortest = max(SHORTEST_PX, SHORTEST_SHARE * math.sqrt(outline.area)) / COVER_STRIDE
    limits, doubts = [], []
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
        doubts.append(ReviewItem(place, "doubtful_limit", message, 0.7))
    return max(limits, key=lambda limit: limit.area.area, default=None), doubts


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
    cells = enclose(linework(strokes, small), small, lambda _: [])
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
