"""Transforms of the plane: polynomials, the projective transform and the thin-plate spline."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bornage.arrays import Floats

Pair = tuple[float, float]
NEWTON_STEPS = 8
"""Accepted transforms are nearly affine, so the inverse has converged long before."""
SPLINE_BATCH = 4096
"""A spline takes so many points at once, which keeps its table of distances in the cache."""


def as_pairs(xy: Floats) -> tuple[Pair, ...]:
    """Return the rows of an array as tuples, which can be hashed and compared."""
    return tuple((x, y) for x, y in xy.tolist())


def monomials(xy: Floats, order: int) -> Floats:
    """Return the columns 1, x, y, x², xy, y² and so on, up to the power `order`."""
    x, y = xy.T
    return np.stack([x ** (n - k) * y**k for n in range(order + 1) for k in range(n + 1)], axis=1)


class Transform(ABC):
    """A transform maps points of the plane. It centres and scales them first, to condition its fit."""

    centre: Pair
    scale: float

    @abstractmethod
    def __call__(self, xy: Floats) -> Floats:
        """Return the images of points. Equal points have equal images, whatever batch they come in."""

    @property
    def linear(self) -> Floats:
        """The matrix that takes a row of steps from the centre to their images."""
        return np.asarray(self.jacobians(np.array([self.centre]))[0].T)

    def normalized(self, xy: Floats) -> Floats:
        """Return points after they are centred and scaled."""
        return np.asarray((np.asarray(xy, float).reshape(-1, 2) - self.centre) / self.scale)

    def jacobians(self, xy: Floats) -> Floats:
        """Return for each point the matrix whose columns are the images of a unit step in x and in y."""
        return np.stack([self(xy + step) - self(xy - step) for step in np.eye(2) / 2], axis=2)

    @abstractmethod
    def inverse(self, target: Floats) -> Floats:
        """Return the points whose images are given."""

    def _newton(self, xy: Floats, target: Floats) -> Floats:
        for _ in range(NEWTON_STEPS):
            xy = xy + np.linalg.solve(self.jacobians(xy), (target - self(xy))[..., None])[..., 0]
        return xy


@dataclass(frozen=True)
class Polynomial(Transform):
    """A polynomial transform. Those of order 1 are the affine transforms, similarities among them."""

    coefficients: tuple[Pair, ...]
    """For each monomial, its share in x and in y."""
    order: int = 1
    centre: Pair = (0.0, 0.0)
    scale: float = 1.0

    @classmethod
    def from_affine(cls, matrix: Floats) -> Self:
        """Return the transform of a matrix with two rows of three."""
        (a, b, c), (d, e, f) = matrix.tolist()
        return cls(((c, f), (a, d), (b, e)))

    @classmethod
    def around(cls, xy: Floats, order: int = 1) -> Self:
        """Return a polynomial with no coefficients yet, whose centre and scale suit these points."""
        x, y = xy.mean(axis=0).tolist()
        return cls((), order, (x, y), float(np.ptp(xy, axis=0).max()))

    def fitted(self, xy: Floats, target: Floats) -> Self:
        """Return the polynomial of this order, centre and scale that takes points nearest to targets."""
        return replace(self, coefficients=as_pairs(np.linalg.lstsq(self.terms(xy), target)[0]))

    def __call__(self, xy: Floats) -> Floats:
        # Summed term by term: a matrix product may round one point differently in another batch,
        # and the copies of a vertex that faces share must stay identical.
        result = np.zeros((len(xy), 2))
        for term, shares in zip(self.terms(xy).T, self.coefficients, strict=True):
            result += term[:, None] * shares
        return result

    @property
    def linear(self) -> Floats:
        return np.asarray(np.divide(self.coefficients[1:3], self.scale))

    def terms(self, xy: Floats) -> Floats:
        """Return the value of each monomial at each point."""
        return monomials(self.normalized(xy), self.order)

    def inverse(self, target: Floats) -> Floats:
        target = np.asarray(target, float).reshape(-1, 2)
        xy: Floats = (target - self.coefficients[0]) @ np.linalg.inv(self.linear) + self.centre
        return self._newton(xy, target) if self.order > 1 else xy


@dataclass(frozen=True)
class Projective(Transform):
    """A projective transform takes a photograph of a flat sheet to the map. Straight lines stay straight."""

    coefficients: tuple[Pair, ...]
    """The image of the centre, and those of a step from it in x and in y."""
    tilt: Pair
    """The shares of x and y in the denominator, whose constant is 1."""
    centre: Pair
    scale: float

    @classmethod
    def fitted(cls, xy: Floats, target: Floats) -> Self:
        """Return the projective transform that takes points nearest to their targets."""
        frame = Polynomial.around(xy).fitted(xy, target)
        # The affine fit comes out first, so that only small numbers are solved for.
        wanted, terms = frame.normalized(frame.inverse(target)), frame.terms(xy)
        zeros, weights = np.zeros_like(terms), np.ones(len(xy))
        design = np.block(
            [[terms, zeros, -wanted[:, :1] * terms[:, 1:]], [zeros, terms, -wanted[:, 1:] * terms[:, 1:]]]
        )
        for _ in range(3):  # dividing by the denominator turns the algebraic error into a distance
            rows = np.tile(weights, 2)
            solved = np.linalg.lstsq(design * rows[:, None], wanted.T.ravel() * rows)[0]
            weights = 1 / np.maximum(1 + terms[:, 1:] @ solved[6:], 0.1)
        shares, tilt = solved[:6].reshape(2, 3).T, solved[6:]
        shares[1:] -= np.outer(tilt, shares[0])
        shares = shares @ np.array(frame.coefficients[1:])
        shares[0] += frame.coefficients[0]
        return cls(as_pairs(shares), as_pairs(tilt[None])[0], frame.centre, frame.scale)

    def __call__(self, xy: Floats) -> Floats:
        x, y = self.normalized(xy).T[..., None]
        origin, right, down = self.coefficients
        return np.asarray((x * right + y * down) / (1 + x * self.tilt[0] + y * self.tilt[1]) + origin)

    def inverse(self, target: Floats) -> Floats:
        origin, *steps = self.coefficients
        flat = (np.asarray(target, float).reshape(-1, 2) - origin) @ np.linalg.inv(steps)
        return np.asarray(flat / (1 - flat @ self.tilt)[:, None] * self.scale + self.centre)


@dataclass(frozen=True)
class Spline(Transform):
    """A thin-plate spline passes through every control point, and bends as little as it can."""

    coefficients: tuple[Pair, ...]
    """The shares of 1, x and y, and then those of each knot."""
    knots: tuple[Pair, ...]
    centre: Pair
    scale: float

    @classmethod
    def fitted(cls, xy: Floats, target: Floats) -> Self:
        """Return the spline that takes distinct points to their targets."""
        frame = Polynomial.around(xy)
        spline = cls((), as_pairs(xy), frame.centre, frame.scale)
        origin = target.mean(axis=0)
        shares = spline.solver @ (target - origin)
        shares[0] += origin
        return replace(spline, coefficients=as_pairs(shares))

    @cached_property
    def solver(self) -> Floats:
        """The matrix that takes the targets of the knots to the coefficients."""
        terms = self.terms(np.array(self.knots))
        system = np.vstack([terms, np.hstack([np.zeros((3, 3)), terms[:, :3].T])])
        return np.asarray(np.linalg.inv(system)[:, : len(terms)], float)

    def terms(self, xy: Floats) -> Floats:
        """Return 1, x, y and the radial function of each knot, at each point."""
        points, knots = self.normalized(xy), self.normalized(np.array(self.knots))
        squares = (points[:, :1] - knots[:, 0]) ** 2 + (points[:, 1:] - knots[:, 1]) ** 2
        return np.hstack([monomials(points, 1), squares * np.log(np.maximum(squares, 1e-300))])

    def __call__(self, xy: Floats) -> Floats:
        result, shares = np.zeros((len(xy), 2)), np.array(self.coefficients).T
        for start in range(0, len(xy), SPLINE_BATCH):
            terms = self.terms(xy[start : start + SPLINE_BATCH])
            # Each row is summed by itself, so a point's image does not depend on its batch.
            result[start : start + SPLINE_BATCH] = np.column_stack([(terms * s).sum(axis=1) for s in shares])
        return result

    def inverse(self, target: Floats) -> Floats:
        target, knots = np.asarray(target, float).reshape(-1, 2), np.array(self.knots)
        return self._newton(Polynomial.around(knots).fitted(knots, self(knots)).inverse(target), target)
