"""Fit a georeference to control points, and refuse points that cannot be right."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.georeference import Georeference, Polynomial

MIN_POINTS = {2: 9, 3: 15}
"""By order: half as many again as there are terms, so that leaving one out means something."""
MIN_GAIN = 0.8
"""A higher order must bring the leave-one-out error below this share, more than chance does."""
EXACT_PX = 0.05
"""A fit this close is left alone: nobody places a point so finely."""
MIN_SPREAD = 0.01
"""Points whose spread across their line is under this share of that along it fix no second axis."""
MAX_AREA_CHANGE = 1.5
"""Paper and lenses distort by a few per cent. A polynomial that changes areas more is about to fold."""
WILD_SHARE, WILD_MIN_PX = 0.02, 5.0
"""A residual of this share of the scan's diagonal is a mistake, not an old surveyor's error."""
BLUNDER_SHARE, BLUNDER_RATIO, BLUNDER_MIN_POINTS = 0.005, 15.0, 6
"""A smaller one is a mistake too if enough other points agree this many times better."""


@dataclass(frozen=True)
class ControlPoints:
    scan_xy: Floats
    map_xy: Floats
    names: tuple[str, ...]
    """How a message points to each, such as "on line 4"."""
    source: str


@dataclass(frozen=True)
class _Fit:
    mapping: Polynomial
    misses_px: Floats
    """Residuals to first order, which need no inverse of a mapping that may fold."""
    freedom: Floats
    """One less each point's leverage: dividing a residual by it gives that of the fit without the point."""

    @property
    def left_out_rmse_px(self) -> float:
        return _rms(self.misses_px / self.freedom)


def fit_control_points(points: ControlPoints, width_px: int, height_px: int) -> Georeference:
    """The affine fit, or a polynomial where that predicts left-out points better over the whole scan."""
    _check_spread(points)
    steps = np.linspace(0, 1, 17)
    lattice = np.stack(np.meshgrid(steps * width_px, steps * height_px), axis=-1).reshape(-1, 2)
    best = _fit(points, 1)
    for order, fewest in MIN_POINTS.items():
        if len(np.unique(points.scan_xy, axis=0)) >= fewest and best.left_out_rmse_px > EXACT_PX:
            fit = _fit(points, order)
            if _is_better(fit, best, points, lattice):
                best = fit
    _check_residuals(best, points, math.hypot(width_px, height_px))
    # After the residuals, as one point with a digit too many makes all the others look like a line.
    _check_not_collinear(points.map_xy, "map", points.source)
    if np.linalg.cond(best.mapping.linear) > 1 / MIN_SPREAD:
        raise GeoreferenceError(f"{points.source}: the control points flatten the scan to a line; check them")
    residuals = np.hypot(*(best.mapping.inverse(points.map_xy) - points.scan_xy).T)
    order = best.mapping.order
    method = "affine control points" if order == 1 else f"polynomial {order}"
    return Georeference(None, method, best.mapping, tuple(residuals.tolist()))


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _check_spread(points: ControlPoints) -> None:
    if len(points.names) < 3:
        raise GeoreferenceError(
            f"{points.source}: at least 3 control points must be enabled, not {len(points.names)}; "
            "add some, or pass --crs none for pixel coordinates"
        )
    _check_not_collinear(points.scan_xy, "scan", points.source)


def _check_not_collinear(xy: Floats, where: str, source: str) -> None:
    along, across = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    if across <= MIN_SPREAD * along:
        raise GeoreferenceError(
            f"{source}: the control points lie on one line on the {where} (collinear); check them "
            "and add one off that line, or pass --crs none for pixel coordinates"
        )


def _fit(points: ControlPoints, order: int) -> _Fit:
    x, y = points.scan_xy.mean(axis=0).tolist()
    frame = Polynomial((), order, (x, y), float(np.ptp(points.scan_xy, axis=0).max()))
    terms = frame.terms(points.scan_xy)
    mapping = frame.fitted(points.scan_xy, points.map_xy)
    freedom = np.maximum(1 - np.einsum("ij,ji->i", terms, np.linalg.pinv(terms)), 1e-9)
    return _Fit(mapping, _misses_px(mapping, points), freedom)


def _misses_px(mapping: Polynomial, points: ControlPoints) -> Floats:
    misses = (mapping(points.scan_xy) - points.map_xy) @ np.linalg.pinv(mapping.linear)
    return np.asarray(np.linalg.norm(misses, axis=1))


def _is_better(fit: _Fit, rival: _Fit, points: ControlPoints, lattice: Floats) -> bool:
    terms = fit.mapping.terms(points.scan_xy)
    if np.linalg.matrix_rank(terms) < terms.shape[1] or fit.freedom.min() < 1e-6:
        return False
    areas = np.linalg.det(fit.mapping.jacobians(lattice))
    if areas.min() * areas.max() <= 0 or np.abs(areas).max() > MAX_AREA_CHANGE * np.abs(areas).min():
        return False
    # Leaving one out tests the fit among the points only. Far from them their noise is amplified.
    amplification = _rms(np.linalg.norm(fit.mapping.terms(lattice) @ np.linalg.pinv(terms), axis=1))
    return fit.left_out_rmse_px * max(1.0, amplification) < MIN_GAIN * rival.left_out_rmse_px


def _check_residuals(fit: _Fit, points: ControlPoints, diagonal_px: float) -> None:
    count = len(points.names)
    shares = fit.misses_px**2 / fit.freedom
    worst = int(np.argmax(shares))
    spare = max(1, count - 1 - len(fit.mapping.coefficients))
    others_px = math.sqrt(max(0.0, float(np.sum(fit.misses_px**2) - shares[worst])) / spare)
    is_wild = fit.misses_px.max() > max(WILD_MIN_PX, WILD_SHARE * diagonal_px)
    is_blunder = count >= BLUNDER_MIN_POINTS and math.sqrt(shares[worst]) > max(
        WILD_MIN_PX, BLUNDER_SHARE * diagonal_px, BLUNDER_RATIO * others_px
    )
    if is_wild or is_blunder:
        others = replace(
            points, scan_xy=np.delete(points.scan_xy, worst, 0), map_xy=np.delete(points.map_xy, worst, 0)
        )
        off_px = _misses_px(_fit(others, fit.mapping.order).mapping, points)[worst]
        # Among four points, any one could be the wrong one.
        culprit = f"the one {points.names[worst]} is {off_px:.0f} px off" if count > 4 else "one is wrong"
        raise GeoreferenceError(
            f"{points.source}: the control points contradict each other: {culprit}; "
            "correct or disable it, or pass --crs none for pixel coordinates"
        )
