"""Measures the seams between placed sheets, and moves the sheets to close them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.georeferencing.adjustment import CLOSED_PX, Member, Seam, adjust
from bornage.georeferencing.control_points import FEWEST_POINTS
from bornage.georeferencing.features import Places, as_places, as_xy
from bornage.georeferencing.georeference import GIVEN, SEAM, Georeference, scan_lattice
from bornage.georeferencing.neighbours import Neighbours
from bornage.georeferencing.search import Finding, spread
from bornage.georeferencing.transforms import Polynomial
from bornage.georeferencing.voting import Scope
from bornage.matching.placement.series import Plane, Series

ADJUSTED = ", adjusted"
EXACT_PX = 0.5
"""A sheet whose control points fit better than this stays where they put it."""
SLACK_LEEWAYS, MIN_SLACK_PX = 3.0, 10.0
"""A seam is looked for within so many times the leeway of its two sheets."""
SLACK_SHARE = 0.04
"""No seam is looked for farther away than this share of a sheet's size."""
SEAM_POINTS = 6
"""A sheet keeps so many control points on each seam, to show where it was tied."""


def leeway_px(georeference: Georeference) -> float:
    """Return how far a sheet may move: the error with which its given points predict one that is left out."""
    points, rmse_px = georeference.own().points, georeference.rmse_px or 0
    spare = len(points) - FEWEST_POINTS.get(georeference.fit, (len(points), 0))[0]
    if spare <= 0 or rmse_px < EXACT_PX or all(point.method != GIVEN for point in points):
        return 0.0
    return rmse_px * len(points) / spare


def find_seams(
    series: Series, plane: Plane, leeways: Mapping[int, float], is_wanted: Callable[[int, int], bool]
) -> dict[tuple[int, int], Finding]:
    """Return the tie points of the wanted pairs of placed sheets that meet. Leeways are in the plane."""
    placed = series.placed
    members = [_member(series, index, plane, 0) for index in placed]
    footprints = shapely.convex_hull(shapely.multipoints([as_xy(member.corners) for member in members]))
    slacks = SLACK_LEEWAYS * np.array([leeways.get(index, 0.0) for index in placed])
    slacks += [MIN_SLACK_PX * each.pixel for each in members]
    slacks = np.minimum(slacks, [SLACK_SHARE * abs(each.corners[3] - each.corners[0]) for each in members])
    seams = {}
    for one, other in sorted(shapely.STRtree(footprints).query(footprints, "dwithin", 2 * slacks).T.tolist()):
        for own, its in ((one, other), (other, one)):
            pair = placed[own], placed[its]
            if own != its and pair not in seams and is_wanted(*pair):
                seams[pair] = _seam(series, plane, *pair, slacks[own] + slacks[its])
    return {pair: seam for pair, seam in sorted(seams.items()) if not seam.reason}


def close_seams(series: Series, leeways_px: Mapping[int, float]) -> None:
    """Move sheets, within leeways in scan pixels, to close their seams."""
    if len(series.placed) < 2 or not any(leeways_px.values()):
        return
    plane = series.plane()
    members = {index: _member(series, index, plane, leeways_px.get(index, 0)) for index in series.placed}
    leeways = {index: member.leeway for index, member in members.items()}
    found = find_seams(series, plane, leeways, lambda a, b: a < b and leeways[a] + leeways[b] > 0)
    seams = [Seam(*pair, each.on_sheet, each.on_reference) for pair, each in found.items()]
    # A seam that is closed moves nothing, but keeps its sheets together when another seam moves one.
    if all(np.median(np.abs(s.on_first - s.on_second)) < CLOSED_PX * members[s.first].pixel for s in seams):
        return
    moves = adjust(members, seams)
    for member, move in moves.items():
        ties = [
            (here, there + (as_places(moves[other](as_xy(there))) if other in moves else 0))
            for seam in seams
            for own, other, here, there in (
                (seam.first, seam.second, seam.on_first, seam.on_second),
                (seam.second, seam.first, seam.on_second, seam.on_first),
            )
            if own == member
        ]
        _apply(series, member, plane, move, ties)


def _member(series: Series, index: int, plane: Plane, leeway: float) -> Member:
    sheet = series.sheets[index]
    size, georeference = (sheet.scan_width_px, sheet.scan_height_px), sheet.georeference.own()

    def in_plane(xy: Floats) -> Places:
        return as_places(plane.from_map(georeference.to_map(xy)))

    corners = in_plane(scan_lattice(size, 2))
    scan_pixel = float(abs(corners[3] - corners[0]) / np.hypot(*size))
    return Member(corners, scan_pixel / sheet.zoom, in_plane(georeference.scan_xy), leeway * scan_pixel)


def _seam(series: Series, plane: Plane, first: int, second: int, slack: float) -> Finding:
    """Return where one sheet lies on another, if that can be found near where they lie now."""
    own, other = (series.placed_tracing(index, plane) for index in (first, second))
    zone = own.drawing.area.buffer(slack, quad_segs=2) & other.drawing.area.buffer(slack, quad_segs=2)
    if zone.is_empty:
        return Finding.failed("they do not meet")
    return Neighbours([other.within(zone)]).find(own.within(zone), Scope((0.9, 1.1), slack))


def _apply(
    series: Series, index: int, plane: Plane, move: Polynomial, ties: list[tuple[Places, Places]]
) -> None:
    sheet = series.sheets[index]
    old, size = sheet.georeference.own(), (sheet.scan_width_px, sheet.scan_height_px)
    mapping = old.warped(size, lambda xy: plane.to_map(plane.from_map(xy) + move(plane.from_map(xy))))
    if mapping is None:
        return
    chosen = [spread(here, np.zeros(len(here)), SEAM_POINTS) for here, _ in ties]
    here, there = (
        np.concatenate([tie[end][kept] for tie, kept in zip(ties, chosen, strict=True)]) for end in (0, 1)
    )
    lattice = scan_lattice(size, 5)
    moved_px = float(np.hypot(*(old.to_scan(mapping(lattice)) - lattice).T).max())
    scan_xy = np.vstack([old.scan_xy, old.to_scan(plane.to_map(as_xy(here)))])
    map_xy = np.vstack([old.map_xy, plane.to_map(as_xy(there))])
    methods = [point.method for point in old.points] + [SEAM] * len(here)
    moved = replace(
        old, method=old.method.removesuffix(ADJUSTED) + ADJUSTED, mapping=mapping, moved_px=moved_px
    )
    series.set(index, moved.with_points(scan_xy, map_xy, methods))
