"""The mapping between a scan's pixels and the map."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from pyproj import CRS, Transformer

from bornage.arrays import Floats

NEWTON_STEPS = 8
"""Accepted polynomials are nearly affine, so the inverse has converged long before."""


def monomials(xy: Floats, order: int) -> Floats:
    """The columns 1, x, y, x², xy, y²... up to `order`."""
    x, y = xy.T
    return np.stack([x ** (n - k) * y**k for n in range(order + 1) for k in range(n + 1)], axis=1)


@dataclass(frozen=True)
class Polynomial:
    """A mapping of the plane. Its input is first centred and scaled, which keeps fits well conditioned."""

    coefficients: tuple[tuple[float, float], ...]
    """For each monomial, its share in x and in y."""
    order: int = 1
    centre: tuple[float, float] = (0.0, 0.0)
    scale: float = 1.0

    @classmethod
    def from_affine(cls, matrix: Floats) -> "Polynomial":
        (a, b, c), (d, e, f) = matrix.tolist()
        return cls(((c, f), (a, d), (b, e)))

    def fitted(self, xy: Floats, target: Floats) -> "Polynomial":
        """The mapping of this order, centre and scale that takes points nearest to their targets."""
        shares = np.linalg.lstsq(self.terms(xy), target)[0]
        return replace(self, coefficients=tuple((x, y) for x, y in shares.tolist()))

    def __call__(self, xy: Floats) -> Floats:
        # Summed term by term: a matrix product may round one point differently in another batch,
        # and the copies of a vertex that faces share must stay identical.
        result = np.zeros((len(xy), 2))
        for term, shares in zip(self.terms(xy).T, self.coefficients, strict=True):
            result += term[:, None] * shares
        return result

    @property
    def linear(self) -> Floats:
        """The matrix that takes a row of steps from the centre to their images."""
        return np.asarray(np.divide(self.coefficients[1:3], self.scale))

    def terms(self, xy: Floats) -> Floats:
        return monomials((np.asarray(xy, float).reshape(-1, 2) - self.centre) / self.scale, self.order)

    def jacobians(self, xy: Floats) -> Floats:
        """At each point, the matrix whose columns are the images of a unit step in x and in y."""
        return np.stack([self(xy + step) - self(xy - step) for step in np.eye(2) / 2], axis=2)

    def inverse(self, target: Floats) -> Floats:
        target = np.asarray(target, float).reshape(-1, 2)
        xy: Floats = (target - self.coefficients[0]) @ np.linalg.inv(self.linear) + self.centre
        for _ in range(NEWTON_STEPS if self.order > 1 else 0):
            xy = xy + np.linalg.solve(self.jacobians(xy), (target - self(xy))[..., None])[..., 0]
        return xy


@dataclass(frozen=True)
class Georeference:
    """Where a scan lies. Pixels count from the outer corner of the first one, rows downwards.

    The default is that of a scan with no georeference: x = column, y = −row.
    """

    crs: CRS | None = None
    method: str = "none"
    mapping: Polynomial = Polynomial(((0.0, 0.0), (1.0, 0.0), (0.0, -1.0)))
    residuals_px: tuple[float, ...] = ()
    """For each control point in use, how far the fit lies from it."""

    @property
    def is_placed(self) -> bool:
        return self.method != "none"

    @property
    def rmse_px(self) -> float | None:
        if not self.residuals_px:
            return None
        return math.hypot(*self.residuals_px) / math.sqrt(len(self.residuals_px))

    def to_map(self, xy: Floats) -> Floats:
        return self.mapping(xy)

    def to_scan(self, xy: Floats) -> Floats:
        return self.mapping.inverse(xy)

    def pixel_aspect(self, column: float, row: float) -> float:
        """The width of a pixel on the ground over its height."""
        point = np.array([[column, row]])
        steps = self.mapping.jacobians(point)[0]
        if self.crs is not None and self.crs.is_geographic:
            steps[0] *= math.cos(self.to_map(point)[0, 1] * self.crs.axis_info[0].unit_conversion_factor)
        width, height = np.hypot(*steps)
        return float(width / height)


@cache
def unprojecting(crs: CRS) -> Transformer:
    return Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
