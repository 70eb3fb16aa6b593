"""Fits a georeference to control points, chooses the kind of fit, and refuses points that cannot be right."""

import math
from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.georeference import GIVEN, Georeference, Mapping, scan_lattice, unit_lengths_m
from bornage.georeferencing.transforms import Polynomial, Projective, Spline, as_pairs

FEWEST_POINTS = {
    "similarity": (2, 2),
    "affine": (3, 3),
    "projective": (4, 5),
    "polynomial2": (6, 9),
    "polynomial3": (10, 15),
    "spline": (3, 10),
}
"""For each kind of fit, the points that fix it and those from which leaving one out means something."""
ORDERS = {"affine": 1, "polynomial2": 2, "polynomial3": 3}
METHODS = {"polynomial2": "polynomial 2", "polynomial3": "polynomial 3"}
MAX_SPLINE_POINTS = 2000
"""A spline's fit grows with the cube of its points, and takes seconds from here on."""
MIN_GAIN = 0.8
"""Another fit must bring the leave-one-out error below this share, which is more than chance does."""
PROJECTIVE_GAIN = {5: 0.2, 6: 0.4, 7: 0.6}
"""By the number of points: with so few to spare, a projective fit could also swallow a wrong one."""
EXACT_PX = 0.05
"""A fit this close is left alone: nobody places a point so finely."""
MIN_SPREAD = 0.01
"""Points whose spread across their line is under this share of that along it fix no second axis."""
MAX_AREA_CHANGE = {"projective": 8.0, "spline": 2.5, "polynomial2": 1.5, "polynomial3": 1.5}
"""Paper and lenses distort by a few per cent, and a slanted camera by more. Beyond this a fit may fold."""
WILD_SHARE, WILD_MIN_PX = 0.02, 5.0
"""A residual of this share of the scan's diagonal is a mistake, not an old surveyor's error."""
BLUNDER_SHARE, BLUNDER_RATIO, BLUNDER_MIN_POINTS = 0.005, 15.0, 6
"""A smaller one is a mistake too if enough other points agree this many times better."""
ROUGH_SHARE, ROUGH_MIN_PX = 0.004, 3.0
"""Residuals beyond this share of the diagonal, and so many pixels, do not come from clicking alone."""
PIXELS_HINT = "pass --crs none for pixel coordinates"


@dataclass(frozen=True)
class ControlPoints:
    """These are the control points of one scan, as a file or a layer gives them."""

    scan_xy: Floats
    map_xy: Floats
    names: tuple[str, ...]
    """How a message points to each, such as "on line 4"."""
    source: str
    crs: CRS | None = None
    is_exact: bool = False
    """Whether the source says that its own fit passed through every point, as only a spline does."""
    pixel_aspect: float = 1.0
    """The width of the scan's pixels over their height, which a similarity cannot find by itself."""


@dataclass(frozen=True)
class _Fit:
    kind: str
    mapping: Mapping
    misses_px: Floats
    """Residuals to first order, which need no inverse of a mapping that may fold."""
    left_out_px: Floats
    """For each point, how far the fit to all the others lies from it."""
    amplification: float
    """How much the noise of the points grows over the whole scan. It is infinite if they fix no fit."""

    @property
    def error_px(self) -> float:
        # Leaving one out tests the fit among the points only. Far from them their noise is amplified.
        return _rms(self.left_out_px) * max(1.0, self.amplification)


def fit_control_points(
    points: ControlPoints, width_px: int, height_px: int, *, transform: str = "auto"
) -> Georeference:
    """Return the georeference with the named transform, or with the one that best predicts left-out points.

    The affine fit is the default, which any other must clearly beat. Points on one line give a similarity.
    """
    _check_count(points, transform)
    lattice, diagonal_px = scan_lattice((width_px, height_px)), math.hypot(width_px, height_px)
    best = _best_fit(points, lattice)
    contradiction = _contradiction(best, points, lattice, diagonal_px)
    if transform != "auto":
        best = _fit(points, transform, lattice)
        if not _is_sound(best, lattice):
            raise GeoreferenceError(
                f"{points.source}: the {transform} fit of these control points folds the scan, or they do "
                "not fix it; correct them and spread them over the sheet, or choose another --transform"
            )
        contradiction = contradiction and _contradiction(best, points, lattice, diagonal_px, named=True)
    if contradiction:
        raise GeoreferenceError(
            f"{points.source}: the control points contradict each other: {contradiction}; "
            f"correct or disable it, or {PIXELS_HINT}"
        )
    if transform == "auto":
        best = _settled_fit(best, points, lattice, diagonal_px)
    # After the residuals, as one point with a digit too many makes all the others look like a line.
    if not np.linalg.cond(best.mapping.linear) < 1 / MIN_SPREAD:
        raise GeoreferenceError(
            f"{points.source}: the control points flatten the scan to a line, as they lie on one line on the "
            "map (collinear); check them"
        )
    method = METHODS.get(best.kind, f"{best.kind} control points")
    georeference = Georeference(points.crs, method, best.mapping, fit=best.kind)
    return georeference.with_points(points.scan_xy, points.map_xy, [GIVEN] * len(points.names))


def is_collinear(xy: Floats) -> bool:
    """Return whether points lie so nearly on one line that they fix no second axis."""
    along, across = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    return bool(across <= MIN_SPREAD * along)


def has_mirrored_axes(crs: CRS | None) -> bool:
    """Return whether y lies clockwise of x on the ground, as in Krovak's grid of southings and westings."""
    return crs is not None and [axis.direction for axis in crs.axis_info[:2]] == ["south", "west"]


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _distinct(xy: Floats) -> int:
    return len(np.unique(xy, axis=0))


def _check_count(points: ControlPoints, transform: str) -> None:
    count = min(_distinct(points.scan_xy), _distinct(points.map_xy))
    if count < (fewest := FEWEST_POINTS.get(transform, (2, 2))[0]):
        purpose = "" if transform == "auto" else f" for --transform {transform}"
        raise GeoreferenceError(
            f"{points.source}: at least {fewest} distinct control points must be enabled{purpose}, "
            f"not {count}; add some, or {PIXELS_HINT}"
        )
    if transform not in ("auto", "similarity") and is_collinear(points.scan_xy):
        raise GeoreferenceError(
            f"{points.source}: the control points lie on one line on the scan (collinear); "
            "add one off that line, or pass --transform similarity"
        )
    if transform == "spline" and count > MAX_SPLINE_POINTS:
        raise GeoreferenceError(f"{points.source}: a spline takes up to {MAX_SPLINE_POINTS} control points")


def _best_fit(points: ControlPoints, lattice: Floats) -> _Fit:
    if is_collinear(points.scan_xy):
        return _fit(points, "similarity", lattice)
    best, count = _fit(points, "affine", lattice), _distinct(points.scan_xy)
    if is_collinear(points.map_xy):
        return best
    for kind in ("projective", "polynomial2", "polynomial3", "spline"):
        if count < FEWEST_POINTS[kind][1] or _rms(best.left_out_px) <= EXACT_PX:
            continue
        if kind == "spline" and count > MAX_SPLINE_POINTS:
            continue
        fit = _fit(points, kind, lattice)
        gain = PROJECTIVE_GAIN.get(count, MIN_GAIN) if kind == "projective" else MIN_GAIN
        if fit.error_px < gain * _rms(best.left_out_px) and _is_sound(fit, lattice):
            best = fit
    return best


def _settled_fit(best: _Fit, points: ControlPoints, lattice: Floats, diagonal_px: float) -> _Fit:
    """Return the spline that the source asks for, a similarity that predicts better, or else `best`."""
    count = _distinct(points.scan_xy)
    is_rough = _rms(best.misses_px) > max(ROUGH_MIN_PX, ROUGH_SHARE * diagonal_px)
    if points.is_exact and is_rough and FEWEST_POINTS["spline"][1] <= count <= MAX_SPLINE_POINTS:
        spline = _fit(points, "spline", lattice)
        return spline if _is_sound(spline, lattice) else best
    if best.kind == "affine" and count > 3 and _rms(best.left_out_px) > EXACT_PX:
        similarity = _fit(points, "similarity", lattice)
        is_as_close = MIN_GAIN * _rms(similarity.left_out_px) < _rms(best.left_out_px)
        return similarity if is_as_close and similarity.error_px < MIN_GAIN * best.error_px else best
    return best


def _fit(points: ControlPoints, kind: str, lattice: Floats) -> _Fit:
    if kind == "spline":
        return _spline_fit(points, lattice)
    frame = Polynomial.around(points.scan_xy, ORDERS.get(kind, 1))
    mapping: Mapping
    if kind == "similarity":
        mapping = _similarity(points, frame)
    elif kind == "projective":
        mapping = Projective.fitted(points.scan_xy, points.map_xy)
    else:
        mapping = frame.fitted(points.scan_xy, points.map_xy)
    design = _design(kind, frame, points.scan_xy)
    solver = np.linalg.pinv(design)
    freedom = 1 - np.einsum("ij,ji->i", design, solver).reshape(2, -1).mean(axis=0)
    amplification = _rms(np.linalg.norm(_design(kind, frame, lattice) @ solver, axis=1))
    if np.linalg.matrix_rank(design) < design.shape[1]:
        amplification = math.inf
    misses_px = _in_pixels(mapping(points.scan_xy) - points.map_xy, mapping)
    # A point that alone fixes a term cannot be left out, so nothing checks the fit there.
    left_out_px = np.where(
        freedom > 1e-6, misses_px / np.maximum(freedom, 1e-6), 0 if kind == "affine" else 1e9
    )
    return _Fit(kind, mapping, misses_px, left_out_px, amplification)


def _design(kind: str, frame: Polynomial, xy: Floats) -> Floats:
    """Return how each parameter of a kind of fit moves the x and then the y of each point."""
    terms = frame.terms(xy)
    one, x, y = terms[:, :3].T
    if kind == "similarity":
        return np.block([[np.column_stack([one, 0 * one, x, -y])], [np.column_stack([0 * one, one, y, x])]])
    design = np.kron(np.eye(2), terms)
    if kind == "projective":
        return np.hstack([design, np.vstack([x[:, None] * terms[:, 1:], y[:, None] * terms[:, 1:]])])
    return np.asarray(design, float)


def _similarity(points: ControlPoints, frame: Polynomial) -> Polynomial:
    """Return the fit that keeps shapes on the ground, which it need not do in degrees or oblong pixels."""
    origin = points.map_xy.mean(axis=0)
    units: Floats = np.ones(2)
    if points.crs and points.crs.is_geographic and np.abs(origin[1]) < 90:
        units = unit_lengths_m(points.crs, origin)
    is_mirrored = has_mirrored_axes(points.crs)
    if not is_collinear(points.scan_xy):
        is_mirrored = bool(np.linalg.det(frame.fitted(points.scan_xy, points.map_xy).linear) > 0)
    axes = np.array([points.pixel_aspect, 1j if is_mirrored else -1j])
    scan, ground = frame.normalized(points.scan_xy) @ axes, (points.map_xy - origin) * units @ (1, 1j)
    steps = np.vdot(scan, ground) / np.vdot(scan, scan) * axes
    shares = np.vstack([origin, np.column_stack([steps.real, steps.imag]) / units])
    return replace(frame, coefficients=as_pairs(shares))


def _spline_fit(points: ControlPoints, lattice: Floats) -> _Fit:
    knots, copies = np.unique(points.scan_xy, axis=0, return_inverse=True)
    targets = np.column_stack([np.bincount(copies, axis) / np.bincount(copies) for axis in points.map_xy.T])
    spline = Spline.fitted(knots, targets)
    # Rippa's formula gives the error at each knot of the spline through all the others.
    errors = np.array(spline.coefficients[3:]) / np.maximum(np.diag(spline.solver[3:]), 1e-12)[:, None]
    amplification = _rms(np.linalg.norm(spline.terms(lattice) @ spline.solver, axis=1))
    misses_px = _in_pixels(targets[copies] - points.map_xy, spline)
    return _Fit("spline", spline, misses_px, _in_pixels(errors, spline)[copies], amplification)


def _in_pixels(steps: Floats, mapping: Mapping) -> Floats:
    return np.asarray(np.linalg.norm(steps @ np.linalg.pinv(mapping.linear), axis=1))


def _is_sound(fit: _Fit, lattice: Floats) -> bool:
    areas = np.linalg.det(fit.mapping.jacobians(lattice))
    limit = MAX_AREA_CHANGE.get(fit.kind, math.inf) * np.abs(areas).min()
    return bool(
        fit.amplification < math.inf and areas.min() * areas.max() > 0 and np.abs(areas).max() <= limit
    )


def _contradiction(
    fit: _Fit, points: ControlPoints, lattice: Floats, diagonal_px: float, *, named: bool = False
) -> str:
    """Return the words that name a wrong point, or nothing if the points agree."""
    count = len(points.names)
    is_spline = fit.kind == "spline" and not named
    misses_px = fit.left_out_px if is_spline else fit.misses_px
    shares = misses_px * np.where(fit.left_out_px < 1e9, fit.left_out_px, 0)
    worst = int(np.argmax(shares))
    spare = max(1, count - 1 - FEWEST_POINTS[fit.kind][0])
    others_px = math.sqrt(max(0.0, float(np.sum(misses_px**2) - shares[worst])) / spare)
    is_wild = misses_px.max() > max(WILD_MIN_PX, WILD_SHARE * diagonal_px)
    is_blunder = count >= BLUNDER_MIN_POINTS and math.sqrt(shares[worst]) > max(
        WILD_MIN_PX, BLUNDER_SHARE * diagonal_px, BLUNDER_RATIO * others_px
    )
    if not (is_wild or is_blunder):
        return ""
    if count <= 4:  # any one of so few could be the wrong one
        return "one is wrong"
    others = replace(
        points, scan_xy=np.delete(points.scan_xy, worst, 0), map_xy=np.delete(points.map_xy, worst, 0)
    )
    mapping = _fit(others, fit.kind, lattice).mapping
    off_px = _in_pixels(mapping(points.scan_xy) - points.map_xy, mapping)[worst]
    return f"the one {points.names[worst]} is {off_px:.0f} px off"
