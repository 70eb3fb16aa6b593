"""Chooses a scan's georeference among its sources, and says which ones it passed over."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Protocol

import numpy as np
from pyproj import CRS, Transformer

from bornage.arrays import Floats, Mask
from bornage.errors import GeoreferenceError
from bornage.georeferencing.control_points import PIXELS_HINT, ControlPoints, fit_control_points
from bornage.georeferencing.crs import check_crs, check_region, chosen_crs, parse_crs
from bornage.georeferencing.georeference import Georeference, scan_lattice, unit_lengths_m
from bornage.georeferencing.point_files import PointFile, UnknownFormatError, read_point_file, read_text
from bornage.georeferencing.side_files import (
    POINT_SUFFIXES,
    adjusted_suffixes,
    find_beside,
    read_world_file,
    world_suffixes,
)
from bornage.georeferencing.tags import Tags
from bornage.georeferencing.transforms import Polynomial

OVERHANG_SHARE = 0.02
"""A control point may lie this far off the scan, on a corner that was cropped."""
SMALLER_SCAN_SHARE = 0.5
"""Points that all lie within this share of both sides were most likely placed on a reduced copy."""
MAX_STRETCH = 50
"""No scan's pixels are this much longer than wide."""
UNCHECKED_STRETCH = 1.2
"""Three points always fit. Paper shrinks by a few per cent, so this much more one way shows a wrong one."""
SAME_PX = 1.5
"""Sources that part by less agree, since programs differ by half a pixel on where a pixel lies."""
WARPED_RAD = 0.002
"""A picture that is turned by more against its control points may have been warped by them."""


class OtherScanError(GeoreferenceError):
    """Control points seem to be made for another picture than the scan."""


class Header(Protocol):
    """A header is what placing needs of a scan."""

    path: Path
    width_px: int
    height_px: int
    tags: Tags


@dataclass(frozen=True)
class Frame:
    """A frame is what control points are read against: a scan's size, and the transform that it has."""

    path: Path
    size_px: tuple[int, int]
    dpi: tuple[float, float] | None = None
    own: Georeference | None = None
    """A program that shows the scan under this georeference gives source points in its coordinates."""
    crs: CRS | None = None
    """The CRS of control points that name none."""
    is_mirrored: bool = False
    """Whether the scan's writing is known to be mirrored, so that true control points mirror it back."""


def place(
    scan: Header,
    *,
    crs: str | None = None,
    gcps: Path | None = None,
    transform: str = "auto",
    will_search: bool = False,
) -> Georeference:
    """Return the georeference from `gcps`, else from control points beside the scan, else the scan's own.

    `transform` names the fit for control points. If the caller `will_search` for a scan that nothing places,
    `crs` is the one to find it in, and no fault.
    """
    if crs is not None and crs.strip().lower() == "none":
        if gcps is not None:
            raise GeoreferenceError("--crs none ignores every georeference, --gcps too; give one of the two")
        return Georeference()
    given = None if crs is None else parse_crs(crs, "--crs")
    frame = Frame(scan.path, (scan.width_px, scan.height_px), scan.tags.dpi)
    if gcps is not None:
        own = _attempt(partial(_from_transform, scan, frame, None, checked=False))
        frame = replace(frame, own=own if isinstance(own, Georeference) else None)
        return from_point_file(read_point_file(gcps), frame, crs=given, transform=transform)
    georeference = _from_scan(scan, frame, given, transform)
    if not georeference.is_placed and not (will_search and given):
        own_crs = given or _own_crs(scan)
        # Some software stamps an unnamed local CRS on whatever it saves.
        if own_crs and (given or not own_crs.is_engineering):
            check_crs(replace(georeference, crs=own_crs), frame.path, frame.size_px)
    return georeference


def _attempt(read: Callable[[], Georeference | None]) -> Georeference | GeoreferenceError | None:
    try:
        return read()
    except GeoreferenceError as error:
        return error


def _from_scan(scan: Header, frame: Frame, given: CRS | None, transform: str) -> Georeference:
    """Return the first source that can be used, with a note on those that disagree or cannot."""
    outcomes = {path: _attempt(read) for path, read in _sources(scan, frame, given, transform)}
    usable = {path: each for path, each in outcomes.items() if isinstance(each, Georeference)}
    errors = {path: each for path, each in outcomes.items() if isinstance(each, GeoreferenceError)}
    # A faulty correction stops the scan, since the georeference that it corrects is known to be wrong.
    for path in takewhile(lambda path: path not in usable, outcomes):
        is_foreign = isinstance(errors.get(path), UnknownFormatError) and path.suffix.lower() != ".points"
        if path in errors and not is_foreign and not (usable and isinstance(errors[path], OtherScanError)):
            raise errors[path]
    notes = [
        f"A side file was not used: {re.split('[;:] (it|give|add|correct)', str(e))[0]}."
        for e in errors.values()
    ]
    if not usable:
        return Georeference(note=" ".join(notes))
    (path, chosen), *others = usable.items()
    for other_path, other in others:
        gap_px, gap_m = _gap(chosen, other, frame.size_px)
        if gap_px > SAME_PX + (chosen.rmse_px or 0) * (not other.points):
            gap = f"{gap_m:.1f} m" if math.isfinite(gap_m) else f"{gap_px:.0f} px"
            notes.append(
                f"It is placed by {path.name}. "
                f"The georeference in {other_path.name}, up to {gap} away, was passed over."
            )
        elif other_path == scan.path and not other.points and transform == "auto" and not chosen.is_curved:
            chosen = replace(
                other, crs=other.crs or chosen.crs
            )  # the transform that was made from the points
    return replace(chosen, note=" ".join(filter(None, [chosen.note, *notes])))


def _sources(
    scan: Header, frame: Frame, given: CRS | None, transform: str
) -> Iterator[tuple[Path, Callable[[], Georeference | None]]]:
    """Yield the sources of a scan with the function that reads each, the one that wins first."""
    own = _attempt(partial(_from_transform, scan, frame, given, checked=False))
    frame = replace(frame, own=own if isinstance(own, Georeference) else None)
    is_adjusted = False
    for suffix in POINT_SUFFIXES:
        if path := find_beside(scan.path, suffix):
            if suffix == ".aux.xml" and not (is_adjusted := _has_adjustment(path)):
                continue
            yield path, partial(_from_side_file, path, scan, frame, given, transform)
    if not is_adjusted and (path := find_beside(scan.path, *adjusted_suffixes(scan.path))):
        yield path, partial(_from_transform, scan, frame, given, world_file=path)
    world_file = find_beside(scan.path, *world_suffixes(scan.path))
    if scan.tags.affine is not None and not (world_file and scan.tags.is_plain_picture):
        yield scan.path, partial(_from_transform, scan, frame, given)
    if world_file:
        yield world_file, partial(_from_transform, scan, frame, given, world_file=world_file)
    if scan.tags.affine is None and len(scan.tags.control_points) and not is_adjusted:
        yield scan.path, partial(_from_own_points, scan, frame, given, transform)


def _has_adjustment(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<SourceGCPs" in file.read(2**24)


def _from_side_file(
    path: Path, scan: Header, frame: Frame, given: CRS | None, transform: str
) -> Georeference | None:
    file = read_point_file(path)
    if frame.own and not file.names:  # QGIS saves a file with no points too
        return None
    if scan.tags.affine is not None and frame.own and _has_warped(file, frame.own, frame.size_px):
        return None
    frame = replace(frame, crs=None if file.crs_text else _own_crs(scan))
    return from_point_file(file, frame, crs=given, transform=transform)


def _has_warped(file: PointFile, own: Georeference, size_px: tuple[int, int]) -> bool:
    """Return whether the scan is what QGIS made of another picture with these points.

    QGIS saves them beside its output. That picture was turned, and its first corner lies on this one's edge.
    """
    pixels, size = file.source_xy * (1, -1), np.array(size_px)
    if (
        file.origin != "qgis"
        or len(pixels) < 3
        or not _is_off_scan(own.to_scan(file.source_xy), size_px).any()
    ):
        return False
    if not np.ptp(pixels, axis=0).all():
        return False
    warp = Polynomial.around(pixels).fitted(pixels, own.to_scan(file.map_xy))
    (corner,), (step, _) = warp(np.zeros((1, 2))), warp.linear
    slack = 2 + 3 * np.abs(warp(pixels) - own.to_scan(file.map_xy)).max()
    is_on_edge = abs((np.abs(corner - size / 2) - size / 2).max()) < slack
    return bool(
        is_on_edge and (abs(math.atan2(step[1], step[0])) > WARPED_RAD or np.abs(corner).max() < slack)
    )


def _gap(one: Georeference, other: Georeference, size_px: tuple[int, int]) -> tuple[float, float]:
    """Return how far two georeferences part at most, in pixels and in metres."""
    lattice = scan_lattice(size_px, 3)
    here, there = one.to_map(lattice), other.to_map(lattice)
    if one.crs and other.crs and not (one.crs.is_engineering or other.crs.is_engineering):
        there = np.column_stack(Transformer.from_crs(other.crs, one.crs, always_xy=True).transform(*there.T))
    steps = np.nan_to_num(there - here, nan=1e12, posinf=1e12, neginf=1e12)
    metres = steps * unit_lengths_m(one.crs, here[0]) if one.crs else steps * np.nan
    return float(np.hypot(*(steps @ np.linalg.inv(one.mapping.linear)).T).max()), float(
        np.hypot(*metres.T).max()
    )


def _from_transform(
    scan: Header, frame: Frame, given: CRS | None, *, world_file: Path | None = None, checked: bool = True
) -> Georeference | None:
    """Return the georeference of a world file or the header. Unchecked, it is the one that a GIS shows."""
    if not checked and (scan.tags.affine is None or scan.tags.is_plain_picture):
        world_file = find_beside(scan.path, *world_suffixes(scan.path))
    matrix = read_world_file(world_file) if world_file else scan.tags.affine
    if matrix is None:
        return None
    if not np.isfinite(matrix).all() or not np.linalg.cond(matrix[:, :2]) <= MAX_STRETCH:
        raise GeoreferenceError(
            f"{world_file or scan.path}: the georeference flattens the scan to a line; "
            f"correct it, or {PIXELS_HINT}"
        )
    georeference = Georeference(
        None, "world file" if world_file else "embedded", Polynomial.from_affine(matrix)
    )
    if not checked:
        return georeference
    return replace(
        georeference, crs=chosen_crs(georeference, _own_crs(scan), given, frame.path, frame.size_px)
    )


def _from_own_points(scan: Header, frame: Frame, given: CRS | None, transform: str) -> Georeference:
    table = scan.tags.control_points
    if not np.isfinite(table).all():
        raise GeoreferenceError(f"{scan.path}: a control point is not a number; {PIXELS_HINT}")
    names = tuple(f"numbered {n + 1}" for n in range(len(table)))
    points = ControlPoints(table[:, :2], table[:, 2:], names, str(scan.path), _own_crs(scan))
    return _fitted(points, frame, given, transform)


def _own_crs(scan: Header) -> CRS | None:
    if scan.tags.crs_wkt:
        return parse_crs(scan.tags.crs_wkt, str(scan.path))
    prj = find_beside(scan.path, ".prj")
    return parse_crs(read_text(prj), str(prj)) if prj else None


def from_point_file(
    file: PointFile, frame: Frame, *, crs: CRS | None = None, transform: str = "auto"
) -> Georeference:
    """Return the georeference that a file of control points gives a scan. `crs` is what `--crs` says."""
    own_crs = parse_crs(file.crs_text, str(file.path)) if file.crs_text else None if crs else frame.crs
    points = ControlPoints(
        _source_pixels(file, frame), file.map_xy, file.names, str(file.path), own_crs, file.is_exact
    )
    georeference = from_points(points, frame, crs=crs, transform=transform)
    if (points.scan_xy <= SMALLER_SCAN_SHARE * np.array(frame.size_px)).all():
        raise OtherScanError(
            f"{file.path}: all control points lie in the top left quarter of the scan, as if made for a "
            "scan of a smaller size; add one outside that quarter, or give this scan's own points with --gcps"
        )
    return georeference


def from_points(
    points: ControlPoints, frame: Frame, *, crs: CRS | None = None, transform: str = "auto"
) -> Georeference:
    """Return the georeference of control points that a person set, after checking for the usual slips."""
    georeference = _fitted(points, frame, crs, transform)
    axes = {axis.direction for axis in georeference.crs.axis_info} if georeference.crs else set()
    if (
        np.linalg.det(georeference.mapping.linear) > 0
        and not frame.is_mirrored
        and axes.isdisjoint({"south", "west"})
    ):
        raise GeoreferenceError(
            f"{points.source}: the control points mirror the scan; "
            "mapX must be the easting and mapY the northing, and a scan that is mirrored must be flipped"
        )
    if len(np.unique(points.scan_xy, axis=0)) == 3 and georeference.fit != "similarity":
        _check_stretch(georeference, points, frame)
    check_region(georeference, frame.path, frame.size_px, points.source)
    return georeference


def _fitted(points: ControlPoints, frame: Frame, given: CRS | None, transform: str) -> Georeference:
    if len(outside := np.flatnonzero(_is_off_scan(points.scan_xy, frame.size_px))):
        (column, row), (width, height) = points.scan_xy[outside[0]], frame.size_px
        raise OtherScanError(
            f"{points.source}: the control point {points.names[outside[0]]} lies at {column:.0f}, {row:.0f}, "
            f"outside the {width} × {height} px of the scan ({len(outside)} in all do), as "
            "if made for a scan of another size; give this scan's own points with --gcps"
        )
    across, down = frame.dpi or (1, 1)
    points = replace(points, pixel_aspect=down / across)
    fit = fit_control_points(replace(points, crs=given or points.crs), *frame.size_px, transform=transform)
    return replace(fit, crs=chosen_crs(fit, points.crs, given, frame.path, frame.size_px))


def _check_stretch(georeference: Georeference, points: ControlPoints, frame: Frame) -> None:
    steps = georeference.mapping.linear * np.array(frame.dpi or (1, 1))[:, None]
    stretch = np.linalg.cond(steps)
    if (np.abs(points.map_xy) <= (360, 90)).all():  # they may be degrees
        stretch = min(stretch, np.linalg.cond(steps * (math.cos(math.radians(points.map_xy[0, 1])), 1)))
    if stretch > UNCHECKED_STRETCH:
        raise GeoreferenceError(
            f"{points.source}: the 3 control points stretch the scan {stretch:.1f} times more one way than "
            "the other; correct the wrong one, or add a fourth that bears them out"
        )


def _source_pixels(file: PointFile, frame: Frame) -> Floats:
    """Return the source points in scan pixels, by whichever of their readings lies on the scan."""
    xy, (width, height) = file.source_xy, frame.size_px
    if file.origin == "corner":
        factors = np.divide(frame.size_px, file.size_px or frame.size_px)
        if abs(factors[0] / factors[1] - 1) > OVERHANG_SHARE:
            raise OtherScanError(
                f"{file.path} was made for a picture of another shape than {width} × {height} px"
            )
        return np.asarray(np.abs(xy) * factors if (xy[:, 1] <= 0).all() else xy * factors)
    # Both programs count rows upwards, and use map coordinates on a scan that has a georeference.
    readings = [xy * (1, -1), xy]
    if file.origin == "arcgis":  # it counts from the centre of the first pixel, or in inches from the foot
        readings[0] += 0.5
        if frame.dpi and (xy[:, 1] > 0).all():
            readings.insert(0, xy * frame.dpi * (1, -1) + (0, height))
    if frame.own:
        readings.insert(0, frame.own.to_scan(xy))
    return min(readings, key=lambda each: int(_is_off_scan(each, frame.size_px).sum()))


def _is_off_scan(xy: Floats, size_px: tuple[int, int]) -> Mask:
    return np.asarray((np.abs(xy / size_px - 0.5) > 0.5 + OVERHANG_SHARE).any(axis=1))
