"""A georeference says where a scan's pixels lie on the map, and how that is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from pyproj import CRS, Transformer

from bornage.arrays import Floats
from bornage.georeferencing.transforms import Polynomial, Projective, Spline

Mapping = Polynomial | Projective | Spline
IN_PIXELS = Polynomial(((0.0, 0.0), (1.0, 0.0), (0.0, -1.0)))
GIVEN = "given"
"""The method of a control point that a person set."""
NEIGHBOUR = "neighbour"
"""The method of a control point that was found on a placed sheet."""
SEAM = "seam"
"""The method of a control point that ties a sheet to another when a series is adjusted."""
REFIT_PX = 0.05
"""A georeference in another CRS may stray this far from the transformation: less than tracing can tell."""
HIGHEST_ORDER = 6
LATTICE = 17
"""A lattice has so many points a side, many more than a polynomial of the highest order can bend through."""
SURVEY_DISTORTION = 0.01
"""No survey's projection stretches lengths more. That of web maps does, by half in Switzerland."""


class ControlPoint(NamedTuple):
    """A control point ties a place in the scan's pixels to map coordinates."""

    x_px: float
    y_px: float
    x: float
    y: float
    method: str = GIVEN
    """It was "given", or found on the "reference", the "survey", a "neighbour" or a "seam"."""


@dataclass(frozen=True)
class Georeference:
    """A georeference places a scan. Pixels count from the outer corner of the first one, rows downwards.

    The default is that of a scan with no georeference: x = column, y = −row.
    """

    crs: CRS | None = None
    method: str = "none"
    mapping: Mapping = IN_PIXELS
    residuals_px: tuple[float, ...] = ()
    """For each control point in use, how far the fit lies from it."""
    points: tuple[ControlPoint, ...] = ()
    """A file's own transform has no control points, and results of formats 1 and 2 did not keep theirs."""
    fit: str = ""
    """The kind of transform that was fitted to the points, as `--transform` names it."""
    note: str = ""
    """What a person should know, such as why the sheet is unplaced or which side file was passed over."""
    moved_px: float = 0.0
    """How far the adjustment of a series moved the sheet from the fit to its own points, at most."""

    @property
    def is_placed(self) -> bool:
        """Whether the scan lies anywhere but in its own pixels."""
        return self.method != "none"

    @property
    def is_curved(self) -> bool:
        """Whether the transform is more than affine, so that a long side needs vertices along it."""
        return not (isinstance(self.mapping, Polynomial) and self.mapping.order == 1)

    @property
    def rmse_px(self) -> float | None:
        """The root mean square of the residuals of the sheet's own control points, if it has any."""
        residuals = self.own().residuals_px
        return math.hypot(*residuals) / math.sqrt(len(residuals)) if residuals else None

    def own(self) -> "Georeference":
        """Return this georeference without the control points on its seams, which come last."""
        count = len(self.residuals_px) - sum(point.method == SEAM for point in self.points)
        return replace(self, points=self.points[:count], residuals_px=self.residuals_px[:count])

    @property
    def scan_xy(self) -> Floats:
        """The control points in scan pixels."""
        return np.array([point[:2] for point in self.points], float).reshape(-1, 2)

    @property
    def map_xy(self) -> Floats:
        """The control points in map coordinates."""
        return np.array([point[2:4] for point in self.points], float).reshape(-1, 2)

    @property
    def residuals_m(self) -> Floats:
        """How far the fit lies from each control point on the ground. With no CRS it is unknown, or NaN."""
        if self.crs is None or not self.points:
            return np.full(len(self.points), np.nan)
        misses = (self.to_map(self.scan_xy) - self.map_xy) * unit_lengths_m(self.crs, self.map_xy[0])
        return np.asarray(np.hypot(*misses.T))

    def to_map(self, xy: Floats) -> Floats:
        """Return the map coordinates of scan pixels."""
        return self.mapping(xy)

    def to_scan(self, xy: Floats) -> Floats:
        """Return the scan pixels at map coordinates."""
        return self.mapping.inverse(xy)

    def pixel_aspect(self, column: float, row: float) -> float:
        """Return the width of a pixel on the ground over its height."""
        point = np.array([[column, row]])
        steps = self.mapping.jacobians(point)[0]
        if self.crs is not None and self.crs.is_geographic:
            steps[0] *= math.cos(self.to_map(point)[0, 1] * self.crs.axis_info[0].unit_conversion_factor)
        width, height = np.hypot(*steps)
        return float(width / height)

    def with_points(self, scan_xy: Floats, map_xy: Floats, methods: list[str]) -> "Georeference":
        """Return this georeference with other control points and their residuals. It is not fitted again."""
        rows = zip(np.hstack([scan_xy, map_xy]).tolist(), methods, strict=True)
        points = tuple(ControlPoint(column, row, x, y, method) for (column, row, x, y), method in rows)
        residuals = np.hypot(*(self.to_scan(map_xy) - scan_xy).T)
        return replace(self, points=points, residuals_px=tuple(residuals.tolist()))

    def warped(self, size_px: tuple[int, int], move: Callable[[Floats], Floats]) -> Mapping | None:
        """Return the simplest transform that follows this one by a smooth move of the map, if any does."""
        lattice = scan_lattice(size_px)
        target = move(self.to_map(lattice))
        if not np.isfinite(target).all():
            return None
        if isinstance(self.mapping, Spline):
            knots = np.array(self.mapping.knots)
            return Spline.fitted(knots, move(self.to_map(knots)))
        return simplest_fit(lattice, target, projective=isinstance(self.mapping, Projective))

    def in_crs(
        self, crs: CRS, size_px: tuple[int, int], reproject: Callable[[Floats], Floats]
    ) -> "Georeference | None":
        """Return the same placement in the CRS to which `reproject` leads, or None if it is out of reach."""
        if (mapping := self.warped(size_px, reproject)) is None:
            return None
        method = self.method
        if isinstance(mapping, Polynomial) and mapping.order > 1:
            method = f"polynomial {mapping.order}"
        origin = f", from {self.crs.name}" if self.crs else ""
        moved = replace(self, crs=crs, method=method + origin, mapping=mapping)
        if not self.points:
            return moved
        return moved.with_points(self.scan_xy, reproject(self.map_xy), [each.method for each in self.points])


def scan_lattice(size_px: tuple[float, float], count: int = LATTICE) -> Floats:
    """Return a regular lattice of points that covers a scan from edge to edge."""
    return np.asarray(np.mgrid[:count, :count].reshape(2, -1).T / (count - 1) * size_px)


def simplest_fit(lattice: Floats, target: Floats, *, projective: bool) -> Mapping | None:
    """Return the simplest transform that takes a scan's lattice to its targets, if any does."""
    width, height = lattice[-1].tolist()
    frame = Polynomial((), 1, (width / 2, height / 2), max(width, height))
    orders = range(1, HIGHEST_ORDER + 1)
    fits: list[Mapping] = [replace(frame, order=order).fitted(lattice, target) for order in orders]
    if projective:
        fits.insert(1, Projective.fitted(lattice, target))
    limit = REFIT_PX * np.linalg.norm(fits[0].linear, -2)
    return next((fit for fit in fits if np.abs(fit(lattice) - target).max() < limit), None)


def unit_lengths_m(crs: CRS, near: Floats) -> Floats:
    """Return the length on the ground of one map unit in x and of one in y, near a point."""
    in_plane = np.full(2, float(crs.axis_info[0].unit_conversion_factor))
    if not (earth := crs.get_geod()):
        return in_plane
    step = 1e-5 if crs.is_geographic else 1.0
    ends = near + np.array([(0, 0), (step, 0), (0, step)])
    radians = crs.geodetic_crs.axis_info[0].unit_conversion_factor if crs.geodetic_crs else 1
    here, *there = np.degrees(np.column_stack(unprojecting(crs).transform(*ends.T)) * radians)
    true = np.array([earth.inv(*here, *end)[2] for end in there]) / step
    return true if crs.is_geographic or abs(true[0] / in_plane[0] - 1) > SURVEY_DISTORTION else in_plane


@cache
def unprojecting(crs: CRS) -> Transformer:
    """Return the transformer from a CRS to the longitudes and latitudes of its own datum."""
    return Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
