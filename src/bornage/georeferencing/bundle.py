"""Fits sheets that have no control points of their own to their neighbours, by a bundle adjustment.

A narrow overlap says little of a sheet's far side, so each distortion has a prior. The likeliest set of
priors is taken, and the covariance tells how far each sheet may still be off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from bornage.arrays import Floats
from bornage.georeferencing.features import Features, Places

Prior = tuple[float, float, float]
"""The standard deviations of a sheet's stretch, slant and bend, as shares of its radius."""
PRIORS: tuple[Prior, ...] = ((0, 0, 0), (0.005, 0, 0), (0.008, 0.05, 0), (0.02, 0.05, 0.003))
"""These describe a true copy, shrunk paper, a photograph, and one of a sheet that does not lie flat."""
PHOTOGRAPH: Prior = (0.02, 0.05, 0.0005)
"""No file tells that it is not a photograph, so errors are predicted with at least this prior."""
SIMPLER_NATS = 3.0
"""Each prior needs so much more evidence than the one before it."""
NOISE_FACTOR, MIN_NOISE_PX = 2.5, 0.4
"""A tie counts as off by this many median residuals. That is over one deviation, as errors are correlated."""
STEPS = 6
UNKNOWNS = 14


@dataclass(frozen=True)
class Ties:
    """These are places of one sheet, each of which lies on the line through a side of another."""

    first: int
    second: int
    places: Places
    sides: Features
    """They are in the plane if the second sheet is not adjusted, and otherwise in its pixels."""


@dataclass(frozen=True, eq=False)
class Pose:
    """A pose takes a sheet's pixels, with y upwards, to the plane."""

    outline: Places
    """The corners of the map on the sheet."""
    values: Places
    """The shift and the factor of a similarity, then the stretch, the slant and three quadratic terms."""
    may_slant: bool = True

    @classmethod
    def similarity(cls, outline: Places, places: Places, images: Places, *, may_slant: bool = True) -> "Pose":
        """Return the undistorted pose that takes places nearest to their images."""
        factor, shift = np.polyfit(cls(outline, images)._normalized(places), images, 1)
        return cls(outline, np.array([shift, factor, 0, 0, 0, 0, 0]), may_slant)

    @cached_property
    def radius(self) -> float:
        """How far the map reaches from its centre, in pixels."""
        return float(np.abs(self.outline - self.outline.mean()).max())

    @property
    def pixel(self) -> float:
        """The size of a pixel in the plane."""
        return float(abs(self.values[1]) / self.radius)

    def __call__(self, places: Places) -> Places:
        return np.asarray(self.values[0] + self.values[1] * self._distorted(self._normalized(places))[0])

    def jacobian(self, places: Places) -> Places:
        """Return how the real and then the imaginary part of each value moves each place."""
        z = self._normalized(places)
        image, terms, denominator = self._distorted(z)
        gain = self.values[1] / denominator
        real = np.column_stack([np.ones_like(z), image, terms * gain[:, None]])
        imaginary = 1j * real
        real[:, 3], imaginary[:, 3] = -gain * image * z.real, -gain * image * z.imag
        return np.hstack([real, imaginary])

    def deviations(self, prior: Prior) -> Floats:
        """Return the standard deviation of each unknown before any tie is seen."""
        stretch, slant, bend = prior if self.may_slant else (min(prior[0], PRIORS[1][0]), 0, 0)
        size = abs(self.values[1])
        return np.tile([size, size, stretch, slant, bend, bend, bend], 2)

    def _normalized(self, places: Places) -> Places:
        return np.asarray((places - self.outline.mean()) / self.radius)

    def _distorted(self, z: Places) -> tuple[Places, Places, Floats]:
        terms = np.column_stack([z.conj(), 0 * z, z**2, z * z.conj(), z.conj() ** 2])
        denominator = 1 + (z * self.values[3].conj()).real
        return (z + terms @ self.values[2:]) / denominator, terms, denominator


@dataclass(frozen=True)
class Estimate:
    """An estimate is a sheet's pose, with its standard error at each corner of its outline, in pixels."""

    pose: Pose
    errors_px: Floats


@dataclass(frozen=True)
class _Solution:
    poses: dict[int, Pose]
    deviations: Floats
    normal: SuperLU
    """The factors of the normal matrix, whose unknowns are in units of their deviations."""
    noises_px: list[float]
    nats: float

    def variances(self, sheet: int, rank: int) -> Floats:
        """Return the variance of each corner of a sheet's outline, in the plane."""
        own, pose = slice(rank * UNKNOWNS, (rank + 1) * UNKNOWNS), self.poses[sheet]
        covariance = self.normal.solve(np.eye(len(self.deviations), UNKNOWNS, -own.start))[own]
        steps = pose.jacobian(pose.outline) * self.deviations[own]
        return np.asarray(((steps @ covariance) * steps.conj()).real.sum(axis=1))


def adjust_bundle(poses: Mapping[int, Pose], ties: Sequence[Ties]) -> dict[int, Estimate]:
    """Return the estimate of each sheet that has a pose to start from. The other sheets are fixed."""
    loosest = _solve(poses, ties, PRIORS[-1])
    solutions = [_solve(loosest.poses, ties, prior, loosest.noises_px) for prior in PRIORS]
    best = int(np.argmax([each.nats - SIMPLER_NATS * rank for rank, each in enumerate(solutions)]))
    wide = loosest if best == len(PRIORS) - 1 else _solve(loosest.poses, ties, PHOTOGRAPH, loosest.noises_px)
    estimates = {}
    for rank, (sheet, pose) in enumerate(solutions[best].poses.items()):
        bias = np.abs(pose(pose.outline) - wide.poses[sheet](pose.outline))
        estimates[sheet] = Estimate(pose, np.sqrt(bias**2 + wide.variances(sheet, rank)) / pose.pixel)
    return estimates


def _solve(
    start: Mapping[int, Pose], ties: Sequence[Ties], prior: Prior, noises_px: Sequence[float] = ()
) -> _Solution:
    """Return the likeliest poses by Gauss-Newton steps, with Cauchy weights against false ties."""
    poses = dict(start)
    ranks = {sheet: rank for rank, sheet in enumerate(poses)}
    deviations = np.concatenate([pose.deviations(prior) for pose in poses.values()])
    is_distortion = np.tile(np.arange(UNKNOWNS // 2) > 1, 2 * len(poses))
    for step in range(STEPS):
        values = np.concatenate([[pose.values.real, pose.values.imag] for pose in poses.values()]).ravel()
        residuals, designs = zip(*(_linearized(each, poses, ranks) for each in ties), strict=True)
        noises = list(noises_px) or [
            max(MIN_NOISE_PX, NOISE_FACTOR * float(np.median(np.abs(each)))) for each in residuals
        ]
        noise, residual = np.repeat(noises, list(map(len, residuals))), np.concatenate(residuals)
        # Poses that were fitted with another prior say nothing yet of which ties are false.
        weights = 1 / (noise**2 + (residual**2 / 2 if step else 0))
        design = sparse.vstack(designs, "csr")
        whitened = design @ sparse.diags_array(deviations)
        weighted = whitened.T @ sparse.diags_array(weights)
        normal = splu((weighted @ whitened + sparse.eye_array(len(values))).tocsc())
        solved = normal.solve(weighted @ (design @ (values * is_distortion) - residual))
        values = (values * ~is_distortion + solved * deviations).reshape(len(poses), 2, -1)
        poses = {
            sheet: Pose(pose.outline, real + 1j * imaginary, pose.may_slant)
            for (sheet, pose), (real, imaginary) in zip(poses.items(), values, strict=True)
        }
    cost = np.log1p((residual / noise) ** 2 / 2).sum() + solved @ solved / 2
    nats = -cost - np.log(np.abs(normal.U.diagonal())).sum() / 2
    return _Solution(poses, deviations, normal, noises, float(nats))


def _linearized(
    ties: Ties, poses: Mapping[int, Pose], ranks: Mapping[int, int]
) -> tuple[Floats, sparse.coo_array]:
    """Return how far each place lies beside its line in pixels, and how each unknown changes that."""
    first, second, sides = poses[ties.first], poses.get(ties.second), ties.sides
    lines = Features(second(sides.starts), second(sides.ends)) if second else sides
    along = lines.directions.conj()
    seen = (first(ties.places) - lines.starts) * along
    steps = {ties.first: first.jacobian(ties.places)}
    if second:
        share = (seen.real / lines.lengths)[:, None]
        steps[ties.second] = (share - 1) * second.jacobian(sides.starts) - share * second.jacobian(sides.ends)
    block = (np.hstack(list(steps.values())) * along[:, None]).imag / first.pixel
    rows, columns = np.indices(block.shape).reshape(2, -1)
    unknowns = np.concatenate([ranks[sheet] * UNKNOWNS + np.arange(UNKNOWNS) for sheet in steps])
    shape = len(block), UNKNOWNS * len(ranks)
    return seen.imag / first.pixel, sparse.coo_array((block.ravel(), (rows, unknowns[columns])), shape)
