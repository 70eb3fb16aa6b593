"""Reads the name of a CRS, and checks that a scan's coordinates can be in it."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.control_points import PIXELS_HINT
from bornage.georeferencing.georeference import Georeference, unprojecting

MIN_PIXEL_M = 1e-4
"""Less than a pixel of the paper itself at 250 dpi: such coordinates are degrees."""
ASTRAY_DEG, ASTRAY_EXTENTS = 5.0, 3.0
"""A CRS is used beyond its region, but not both this far and so many times the region's size away."""
SAME_GRID_M = 5.0
"""A CRS with no code that lies this near to another is a description of it."""


def parse_crs(text: str, source: str) -> CRS:
    """Return the CRS of a map that a text names, or raise an error that names its source."""
    try:
        crs = CRS.from_user_input(" ".join(text.split()))
        if crs.is_projected:
            unprojecting(crs)
    except ProjError as error:
        shown = " ".join(text.split())[:40]
        raise GeoreferenceError(f"{source}: {shown!r} is no known CRS; write it like EPSG:2056") from error
    if not (crs.is_projected or crs.is_geographic or crs.is_engineering):
        raise GeoreferenceError(f"{source}: {crs.name} is no CRS of a map; name one like EPSG:2056")
    return crs


def chosen_crs(
    georeference: Georeference, own: CRS | None, given: CRS | None, scan: Path, size_px: tuple[int, int]
) -> CRS | None:
    """Return the CRS that `--crs` gives, or else the source's own. The coordinates must be possible in it.

    `--crs` overrules the source only where its coordinates cannot be in its own CRS.
    """
    if given is None:
        check_crs(replace(georeference, crs=own), scan, size_px)
        return own
    if own is not None and not _is_same(given, own, georeference.to_map(np.zeros((1, 2)))[0]):
        try:
            named = (
                CRS.from_authority(*code) if (code := own.to_authority()) else own
            )  # which knows its region
            check_region(replace(georeference, crs=named), scan, size_px, "")
        except GeoreferenceError:
            pass
        else:
            raise GeoreferenceError(
                f"{scan}: its georeference is in {own.name}, but --crs says {given.name}; "
                f"leave --crs out, as it does not reproject, or {PIXELS_HINT}"
            )
    check_region(replace(georeference, crs=given), scan, size_px, "--crs")
    return given


def _is_same(given: CRS, own: CRS, near: Floats) -> bool:
    if given.equals(own, ignore_axis_order=True):
        return True
    if (code := own.to_authority()) or not (own.is_projected and given.is_projected):
        return code is not None and code == given.to_authority()
    # MapInfo and OziExplorer describe a national grid by its parameters and a rough datum shift.
    return math.dist(Transformer.from_crs(own, given, always_xy=True).transform(*near), near) < SAME_GRID_M


def check_crs(georeference: Georeference, scan: Path, size_px: tuple[int, int]) -> None:
    """Raise an error if the coordinates cannot be in the units of their CRS."""
    if (crs := georeference.crs) is None:
        return
    kind = "geographic CRS" if crs.is_geographic else "CRS"
    if not georeference.is_placed:
        raise GeoreferenceError(
            f"{scan}: the {kind} {crs.name} is set on pixel coordinates, as nothing places the scan; "
            f"give control points with --gcps, or {PIXELS_HINT}"
        )
    unit = crs.axis_info[0].unit_conversion_factor
    centres = np.array([(x, y) for x in (0.5, size_px[0] - 0.5) for y in (0.5, size_px[1] - 0.5)])
    if crs.is_geographic:
        longitude, latitude = np.degrees(np.abs(georeference.to_map(centres)).max(axis=0) * unit)
        if longitude > 360.001 or latitude > 90.001:
            raise GeoreferenceError(
                f"{scan}: the {kind} {crs.name} is set on coordinates that are not degrees (they reach "
                f"{longitude:.0f}, {latitude:.0f}); correct the CRS, or {PIXELS_HINT}"
            )
    elif crs.is_projected:
        pixel_m = math.sqrt(abs(np.linalg.det(georeference.mapping.jacobians(centres)[0]))) * unit
        if pixel_m < MIN_PIXEL_M:
            raise GeoreferenceError(
                f"{scan}: a pixel would measure {pixel_m:.1g} m in {crs.name}, so the coordinates seem "
                f"to be degrees; name their geographic CRS, or {PIXELS_HINT}"
            )


def check_region(georeference: Georeference, scan: Path, size_px: tuple[int, int], source: str) -> None:
    """Raise an error if a scan would lie far from the region of its CRS, as LV03's numbers do in LV95."""
    check_crs(georeference, scan, size_px)
    crs = georeference.crs
    if not (crs and crs.is_projected and (region := crs.area_of_use) and region.west < region.east):
        return
    ((x, y),) = georeference.to_map(np.array([(size_px[0] / 2, size_px[1] / 2)]))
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
            f"{scan} would lie at {x:.0f}, {y:.0f}, far outside the region of {crs.name}: "
            f"the coordinates are in another CRS than {source} says"
        )
