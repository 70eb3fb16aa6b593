"""Choose a scan's georeference among its sources, and check that it can be true."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from bornage.arrays import Floats, Mask
from bornage.errors import GeoreferenceError
from bornage.georeferencing.control_points import ControlPoints, fit_control_points
from bornage.georeferencing.georeference import Georeference, unprojecting
from bornage.georeferencing.side_files import (
    find_beside,
    find_world_file,
    read_points_file,
    read_text,
    read_world_file,
)
from bornage.georeferencing.tags import Tags
from bornage.georeferencing.transforms import Polynomial

OVERHANG_SHARE = 0.02
"""A control point may lie this far off the scan, on a corner that was cropped."""
SMALLER_SCAN_SHARE = 0.5
"""Points that all lie within this share of both sides were most likely placed on a reduced copy."""
MIN_PIXEL_M = 1e-4
"""Less than a pixel of the paper itself at 250 dpi: such coordinates are degrees."""
MAX_STRETCH = 50
"""No scan's pixels are this much longer than wide."""
UNCHECKED_STRETCH = 1.2
"""Three points always fit. Paper shrinks by a few per cent, so this much more one way shows a wrong one."""
ASTRAY_DEG, ASTRAY_EXTENTS = 5.0, 3.0
"""A CRS is used beyond its region, but not both this far and so many times the region's size away."""
PIXELS_HINT = "pass --crs none for pixel coordinates"


class Header(Protocol):
    """What placing needs of a scan."""

    path: Path
    width_px: int
    height_px: int
    tags: Tags


def place(scan: Header, *, crs: str | None = None, gcps: Path | None = None) -> Georeference:
    """From `gcps`, else the file itself, else a world file, else a `.points` file beside the scan."""
    if crs is not None and crs.strip().lower() == "none":
        if gcps is not None:
            raise GeoreferenceError("--crs none ignores every georeference, --gcps too; give one of the two")
        return Georeference()
    georeference = _from_points_file(scan, gcps) if gcps is not None else _from_scan(scan)
    if crs is not None:
        given, own = parse_crs(crs, "--crs"), georeference.crs
        if own is not None and not _is_same(given, own):
            raise GeoreferenceError(
                f"{scan.path}: its georeference is in {own.name}, but --crs says {given.name}; "
                f"leave --crs out, as it does not reproject, or {PIXELS_HINT}"
            )
        georeference = replace(georeference, crs=given)
        _check_region(georeference, scan, "--crs")
    _check_crs(georeference, scan)
    return georeference


def _from_scan(scan: Header) -> Georeference:
    if placed := _from_affine(scan):
        return replace(placed, crs=_own_crs(scan))
    if len(table := scan.tags.control_points):
        if not np.isfinite(table).all():
            raise GeoreferenceError(f"{scan.path}: a control point is not a number; {PIXELS_HINT}")
        names = tuple(f"numbered {n + 1}" for n in range(len(table)))
        points = ControlPoints(table[:, :2], table[:, 2:], names, str(scan.path))
        _check_on_scan(points, scan)
        return replace(fit_control_points(points, scan.width_px, scan.height_px), crs=_own_crs(scan))
    if points_file := find_beside(scan.path, ".points"):
        return _from_points_file(scan, points_file)
    own = _own_crs(scan)
    # Some software stamps an unnamed local CRS on whatever it saves.
    return Georeference(None if own is None or own.is_engineering else own)


def _from_affine(scan: Header) -> Georeference | None:
    matrix, method, source = scan.tags.affine, "embedded", scan.path
    if (matrix is None or scan.tags.is_plain_picture) and (world_file := find_world_file(scan.path)):
        matrix, method, source = read_world_file(world_file), "world file", world_file
    if matrix is None:
        return None
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix[:, :2]) > MAX_STRETCH:
        raise GeoreferenceError(
            f"{source}: the georeference flattens the scan to a line; correct it, or {PIXELS_HINT}"
        )
    return Georeference(None, method, Polynomial.from_affine(matrix))


def _own_crs(scan: Header) -> CRS | None:
    if scan.tags.crs_wkt:
        return parse_crs(scan.tags.crs_wkt, str(scan.path))
    prj = find_beside(scan.path, ".prj")
    return parse_crs(read_text(prj), str(prj)) if prj else None


def _from_points_file(scan: Header, path: Path) -> Georeference:
    file = read_points_file(path)
    points = replace(file.points, scan_xy=_source_pixels(file.points.scan_xy, scan))
    _check_on_scan(points, scan)
    georeference = fit_control_points(points, scan.width_px, scan.height_px)
    if (points.scan_xy <= SMALLER_SCAN_SHARE * np.array([scan.width_px, scan.height_px])).all():
        raise GeoreferenceError(
            f"{path}: all control points lie in the top left quarter of the scan, as if made for a scan of "
            "a smaller size; add one outside that quarter, or give this scan's own points with --gcps"
        )
    crs = parse_crs(file.crs_text, str(path)) if file.crs_text else None
    is_mirrored = np.linalg.det(georeference.mapping.linear) > 0
    if is_mirrored and (
        crs is None or {axis.direction for axis in crs.axis_info}.isdisjoint({"south", "west"})
    ):
        raise GeoreferenceError(
            f"{path}: the control points mirror the scan; mapX must be the easting and mapY the northing"
        )
    if len(np.unique(points.scan_xy, axis=0)) == 3:
        _check_stretch(georeference, points, scan)
    _check_region(georeference := replace(georeference, crs=crs), scan, str(path))
    return georeference


def _check_stretch(georeference: Georeference, points: ControlPoints, scan: Header) -> None:
    steps = georeference.mapping.linear * np.array(scan.tags.dpi or (1, 1))[:, None]
    stretch = np.linalg.cond(steps)
    if (np.abs(points.map_xy) <= (360, 90)).all():  # they may be degrees
        stretch = min(stretch, np.linalg.cond(steps * (math.cos(math.radians(points.map_xy[0, 1])), 1)))
    if stretch > UNCHECKED_STRETCH:
        raise GeoreferenceError(
            f"{points.source}: the 3 control points stretch the scan {stretch:.1f} times more one way than "
            "the other; correct the wrong one, or add a fourth that bears them out"
        )


def _check_region(georeference: Georeference, scan: Header, source: str) -> None:
    """Such as LV03's numbers under the name of LV95, which lie in the Atlantic."""
    _check_crs(georeference, scan)
    crs = georeference.crs
    if not (crs and crs.is_projected and (region := crs.area_of_use) and region.west < region.east):
        return
    ((x, y),) = georeference.to_map(np.array([(scan.width_px / 2, scan.height_px / 2)]))
    geodetic, meridian = crs.geodetic_crs, crs.prime_meridian
    assert geodetic, "a projection has one"
    assert meridian, "its datum has one"
    radians = geodetic.axis_info[0].unit_conversion_factor
    place = np.degrees(np.multiply(unprojecting(crs).transform(x, y), radians))
    place[0] += math.degrees(meridian.longitude * float(meridian.unit_conversion_factor))  # such as Ferro's
    low, high = np.reshape(region.bounds, (2, 2))
    with np.errstate(invalid="ignore"):  # a place that is off the Earth is infinite
        beyond = np.abs((place - (low + high) / 2 + 180) % 360 - 180) - (high - low) / 2
    if not (beyond <= np.maximum(ASTRAY_DEG, ASTRAY_EXTENTS * (high - low))).all():
        raise GeoreferenceError(
            f"{scan.path} would lie at {x:.0f}, {y:.0f}, far outside the region of {crs.name}: "
            f"the coordinates are in another CRS than {source} says"
        )


def _source_pixels(source_xy: Floats, scan: Header) -> Floats:
    """QGIS writes column and −row, or map coordinates if the scan had a georeference already."""
    readings = [source_xy * (1, -1), source_xy]
    if scan.tags.affine is not None and (placed := _from_affine(scan)):
        readings.insert(0, placed.to_scan(source_xy))
    return min(readings, key=lambda xy: int(_is_off_scan(xy, scan).sum()))


def _is_off_scan(xy: Floats, scan: Header) -> Mask:
    shares = xy / (scan.width_px, scan.height_px)
    return np.asarray((np.abs(shares - 0.5) > 0.5 + OVERHANG_SHARE).any(axis=1))


def _check_on_scan(points: ControlPoints, scan: Header) -> None:
    if len(outside := np.flatnonzero(_is_off_scan(points.scan_xy, scan))):
        column, row = points.scan_xy[outside[0]]
        raise GeoreferenceError(
            f"{points.source}: the control point {points.names[outside[0]]} lies at {column:.0f}, {row:.0f}, "
            f"outside the {scan.width_px} × {scan.height_px} px of the scan ({len(outside)} in all do), as "
            "if made for a scan of another size; give this scan's own points with --gcps"
        )


def parse_crs(text: str, source: str) -> CRS:
    try:
        crs = CRS.from_user_input(" ".join(text.split()))
    except CRSError as error:
        shown = " ".join(text.split())[:40]
        raise GeoreferenceError(f"{source}: {shown!r} is no known CRS; write it like EPSG:2056") from error
    if not (crs.is_projected or crs.is_geographic or crs.is_engineering):
        raise GeoreferenceError(f"{source}: {crs.name} is no CRS of a map; name one like EPSG:2056")
    return crs


def _is_same(one: CRS, other: CRS) -> bool:
    if one.equals(other, ignore_axis_order=True):
        return True
    return (code := one.to_authority()) is not None and code == other.to_authority()


def _check_crs(georeference: Georeference, scan: Header) -> None:
    if (crs := georeference.crs) is None:
        return
    kind = "geographic CRS" if crs.is_geographic else "CRS"
    if not georeference.is_placed:
        raise GeoreferenceError(
            f"{scan.path}: the {kind} {crs.name} is set on pixel coordinates, as nothing places the scan; "
            f"give control points with --gcps, or {PIXELS_HINT}"
        )
    unit = crs.axis_info[0].unit_conversion_factor
    centres = np.array([(x, y) for x in (0.5, scan.width_px - 0.5) for y in (0.5, scan.height_px - 0.5)])
    if crs.is_geographic:
        longitude, latitude = np.degrees(np.abs(georeference.to_map(centres)).max(axis=0) * unit)
        if longitude > 360.001 or latitude > 90.001:
            raise GeoreferenceError(
                f"{scan.path}: the {kind} {crs.name} is set on coordinates that are not degrees (they reach "
                f"{longitude:.0f}, {latitude:.0f}); correct the CRS, or {PIXELS_HINT}"
            )
    elif crs.is_projected:
        pixel_m = math.sqrt(abs(np.linalg.det(georeference.mapping.jacobians(centres)[0]))) * unit
        if pixel_m < MIN_PIXEL_M:
            raise GeoreferenceError(
                f"{scan.path}: a pixel would measure {pixel_m:.1g} m in {crs.name}, so the coordinates seem "
                f"to be degrees; name their geographic CRS, or {PIXELS_HINT}"
            )
