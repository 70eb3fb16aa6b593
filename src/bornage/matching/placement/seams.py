"""Measures the seams between placed sheets, and moves the sheets to close them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.georeferencing.adjustment import CLOSED_PX, Member, Seam, adjust
from bornage.georeferencing.control_points import FEWEST_POINTS, ControlPoints, similarity_misfit_px
from bornage.georeferencing.features import Places, as_places, as_xy
from bornage.georeferencing.georeference import GIVEN, NEIGHBOUR, SEAM, Georeference, scan_lattice
from bornage.georeferencing.neighbours import Neighbours
from bornage.georeferencing.search import spread
from bornage.georeferencing.transforms import Polynomial
from bornage.georeferencing.voting import Scope
from bornage.ingestion import Sheet
from bornage.matching.placement.series import Plane, Series, sheet_aspect

ADJUSTED = ", adjusted"
EXACT_PX = 0.5
"""A sheet whose control points fit better than this stays where they put it."""
SLACK_LEEWAYS, MIN_SLACK_PX = 3.0, 10.0
"""A seam is looked for within so many times the leeway of its two sheets."""
SCAN_SHARE, PHOTOGRAPH_SHARE = 0.005, 0.05
"""A sheet that hangs on its neighbours may be off by these shares of its size, if it is flat or distorted."""
FLAT_PX = 1.5
"""A similarity that misses the tie points by more shows a distorted sheet."""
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


def is_distorted(sheet: Sheet) -> bool:
    """Return whether a sheet fits its neighbours only as a photograph would, and not by a similarity."""
    scan_xy, georeference = sheet.georeference.scan_xy, sheet.georeference
    points = ControlPoints(scan_xy, georeference.map_xy, ("",) * len(scan_xy), sheet.name, georeference.crs)
    misfit_px = similarity_misfit_px(replace(points, pixel_aspect=sheet_aspect(sheet)))
    return misfit_px * sheet.zoom > FLAT_PX


def free_leeway_px(sheet: Sheet) -> float:
    """Return how far a sheet that was found on its neighbours may move."""
    share = PHOTOGRAPH_SHARE if is_distorted(sheet) else SCAN_SHARE
    return share * math.hypot(sheet.scan_width_px, sheet.scan_height_px)


def close_seams(series: Series, leeways_px: Mapping[int, float]) -> bool:
    """Move sheets, within leeways in scan pixels, to close their seams. Return whether any moved."""
    placed = series.placed
    if len(placed) < 2 or not any(leeways_px.values()):
        return False
    plane = series.plane()
    members = [_member(series, index, plane, leeways_px.get(index, 0)) for index in placed]
    footprints = shapely.convex_hull(shapely.multipoints([as_xy(member.corners) for member in members]))
    slacks = np.array([SLACK_LEEWAYS * each.leeway + MIN_SLACK_PX * each.pixel for each in members])
    slacks = np.minimum(slacks, [SLACK_SHARE * abs(each.corners[3] - each.corners[0]) for each in members])
    pairs = shapely.STRtree(footprints).query(footprints, "dwithin", 2 * slacks)
    seams = [
        seam
        for first, second in sorted({(min(pair), max(pair)) for pair in pairs.T.tolist()})
        if first != second and members[first].leeway + members[second].leeway > 0
        if (seam := _seam(series, plane, placed, first, second, slacks[first] + slacks[second]))
    ]
    # A seam that is closed moves nothing, but keeps its sheets together when another seam moves one.
    if all(np.median(np.abs(s.on_first - s.on_second)) < CLOSED_PX * members[s.first].pixel for s in seams):
        return False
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
        _apply(series, placed[member], plane, move, ties)
    return bool(moves)


def _is_free(georeference: Georeference) -> bool:
    return all(point.method == NEIGHBOUR for point in georeference.points)


def _member(series: Series, index: int, plane: Plane, leeway: float) -> Member:
    sheet = series.sheets[index]
    size, georeference = (sheet.scan_width_px, sheet.scan_height_px), sheet.georeference.own()

    def in_plane(xy: Floats) -> Places:
        return as_places(plane.from_map(georeference.to_map(xy)))

    corners = in_plane(scan_lattice(size, 2))
    scan_pixel = float(abs(corners[3] - corners[0]) / np.hypot(*size))
    anchors = corners if _is_free(georeference) else in_plane(georeference.scan_xy)
    return Member(corners, scan_pixel / sheet.zoom, anchors, leeway * scan_pixel)


def _seam(
    series: Series, plane: Plane, placed: list[int], first: int, second: int, slack: float
) -> Seam | None:
    """Return the tie points of two sheets, if they can be found near where the sheets lie."""
    own, other = (series.placed_tracing(placed[member], plane) for member in (first, second))
    zone = own.drawing.area.buffer(slack, quad_segs=2) & other.drawing.area.buffer(slack, quad_segs=2)
    if zone.is_empty:
        return None
    finding = Neighbours([other.within(zone)]).find(own.within(zone), Scope((0.9, 1.1), slack))
    return None if finding.reason else Seam(first, second, finding.on_sheet, finding.on_reference)


def _apply(
    series: Series, index: int, plane: Plane, move: Polynomial, ties: list[tuple[Places, Places]]
) -> None:
    sheet = series.sheets[index]
    old, size = sheet.georeference.own(), (sheet.scan_width_px, sheet.scan_height_px)
    mapping = old.warped(size, lambda xy: plane.to_map(plane.from_map(xy) + move(plane.from_map(xy))))
    if mapping is None:
        return
    method, count, name = SEAM, SEAM_POINTS, old.method.removesuffix(ADJUSTED) + ADJUSTED
    if _is_free(old):  # its own points were ties to where its neighbours lay before
        old, method, count, name = replace(old, points=()), NEIGHBOUR, 3 * SEAM_POINTS, NEIGHBOUR
    chosen = [spread(here, np.zeros(len(here)), count) for here, _ in ties]
    here, there = (
        np.concatenate([tie[end][kept] for tie, kept in zip(ties, chosen, strict=True)]) for end in (0, 1)
    )
    lattice = scan_lattice(size, 5)
    moved_px = float(np.hypot(*(old.to_scan(mapping(lattice)) - lattice).T).max())
    scan_xy = np.vstack([old.scan_xy, old.to_scan(plane.to_map(as_xy(here)))])
    map_xy = np.vstack([old.map_xy, plane.to_map(as_xy(there))])
    methods = [point.method for point in old.points] + [method] * len(here)
    series.set(
        index,
        replace(old, method=name, mapping=mapping, moved_px=moved_px * (method == SEAM)).with_points(
            scan_xy, map_xy, methods
        ),
    )
