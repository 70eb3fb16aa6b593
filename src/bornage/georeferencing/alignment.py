"""Refines a proposed place by iterative closest points, and weighs the evidence for it against chance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from bornage.arrays import Floats, Ints, Mask
from bornage.georeferencing.features import Features, Places, as_xy, kd_tree
from bornage.georeferencing.voting import Index, Proposal

TOLERANCE_SHARE, MIN_TOLERANCE_PX = 0.045, 1.5
"""An old survey is off by about this share of its typical side: 2.5 m among fields, and 0.4 m in a town."""
MAX_TOLERANCE_PX, MAX_TOLERANCE_SHARE = 5.0, 0.005
"""Long strips are surveyed no worse than this, in pixels or as a share of the sheet's radius."""
TOLERANCE_STEPS = (0.125, 0.25, 0.5, 1.0, 2.0)
"""The evidence is weighed at these multiples of the tolerance, since no sheet says how exact it is."""
PARALLEL_RAD = 0.12
SIDE_TOLERANCES = 7.0
"""Samples lie this far apart, and a side of this length has a clear direction."""
MOST_SAMPLES, MOST_SIDES_NEAR = 3000, 150_000
PROBES = (-13.0, -9.0, -6.0, -4.0, 4.0, 6.0, 9.0, 13.0)
"""A sample is set aside by so many tolerances, to see how often it meets the reference by chance."""
SURVIVAL = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])
"""These are the shares of a sheet that may be left in the reference. The likeliest is taken."""
Distortion = tuple[float, float, float]
FLAT, PHOTOGRAPHED = (0.01, 0.004, 0.001), (0.08, 0.04, 0.012)
"""The usual affine, quadratic and cubic distortion of a scan and of a photograph, as shares of its radius."""
RIGID = (0.002, 0.0005, 0.0001)
"""Along a limit alone, more freedom would make any two lines fit."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """A drawing is what a search knows of a sheet: its features in pixels, with y upwards."""

    features: Features
    area: shapely.Geometry
    """The part of the sheet that is map."""
    tolerance_px: float = 0.0
    """How far a feature may lie from its match. It follows from the features if it is 0."""

    @cached_property
    def tolerance(self) -> float:
        """How far a feature may lie from its match."""
        most = max(MAX_TOLERANCE_PX, MAX_TOLERANCE_SHARE * self.disc[1])
        return self.tolerance_px or float(
            np.clip(TOLERANCE_SHARE * self.features.spacing, MIN_TOLERANCE_PX, most)
        )

    @cached_property
    def samples(self) -> "Samples":
        """The places at which the drawing is compared with a reference."""
        features = self.features
        places, side = features.samples(SIDE_TOLERANCES * self.tolerance)
        kept = np.sort(np.random.default_rng(0).permutation(len(side))[:MOST_SAMPLES])
        return Samples(places[kept], features.directions[side[kept]], side[kept])

    def weights(self, counted: Mask) -> Floats:
        """Return the weight of each sample, if only some count.

        A side is one piece of evidence however long it is, and less if it is too short to have a direction.
        """
        side = self.samples.sides
        own, all_ = np.bincount(side, counted)[side], np.bincount(side)[side]
        lengths = self.features.lengths[side] * own / all_ / (SIDE_TOLERANCES * self.tolerance)
        return np.asarray(
            counted * (1 if self.features.are_points else np.minimum(1, lengths)) / np.maximum(own, 1)
        )

    @cached_property
    def disc(self) -> tuple[complex, float]:
        """The centre and the radius of a disc that holds the drawing."""
        left, bottom, right, top = shapely.bounds(self.area)
        return complex(left + right, bottom + top) / 2, math.hypot(right - left, top - bottom) / 2

    def terms(self, places: Places) -> Places:
        """Return how each term of the distortion moves each place, the similarity's first."""
        z = (places - self.disc[0]) / self.disc[1]
        terms = np.column_stack([z ** (n - k) * z.conj() ** k for n in range(4) for k in range(n + 1)])
        return np.hstack([terms, 1j * terms]) * self.disc[1]

    @cached_property
    def sample_terms(self) -> Floats:
        """The terms of each sample's place and of its direction, each as x and y."""
        here, ahead = (self.terms(self.samples.places + step) for step in (0, self.samples.directions))
        return np.array([[here.real, here.imag], [(ahead - here).real, (ahead - here).imag]])


@dataclass(frozen=True)
class Samples:
    """These are places along a drawing's sides, or its points."""

    places: Places
    directions: Places
    sides: Ints


class Nearby:
    """This is the part of a reference around a proposed place, in the sheet's pixels."""

    def __init__(self, features: Features, tolerance: float) -> None:
        self.features, self._tolerance = features, tolerance
        places, self._sides = features.samples(3 * tolerance)
        self._tree = kd_tree(self._rows(places, features.directions[self._sides]))

    def offsets(self, places: Places, directions: Places, reach: float) -> tuple[Places, Ints]:
        """Return the step to the nearest parallel side or point, infinite if none, and its index."""
        found = self._tree.query(
            self._rows(places, directions), distance_upper_bound=reach + 3 * self._tolerance
        )[1]
        side = self._sides[np.minimum(found, len(self._sides) - 1)]
        starts, ways = self.features.starts[side], self.features.directions[side]
        along = np.clip(((places - starts) * ways.conj()).real, 0, self.features.lengths[side])
        is_match = (found < len(self._sides)) & (np.abs((ways * directions.conj()).imag) < PARALLEL_RAD)
        return np.where(is_match, starts + along * ways - places, np.inf), side

    def _rows(self, places: Places, directions: Places) -> Floats:
        """Return coordinates in which lines are near if they are also parallel."""
        if self.features.are_points:
            return as_xy(places)
        return np.hstack([as_xy(places), as_xy(directions**2) * (self._tolerance / PARALLEL_RAD)])


@dataclass(frozen=True, eq=False)
class Alignment:
    """An alignment lays a drawing on a reference: it is distorted a little, and then goes where proposed."""

    drawing: Drawing
    proposal: Proposal
    nearby: Nearby
    distortion: Floats
    covariance: Floats
    freedom_nats: float = 0.0
    """The evidence that a wrong place would gain from more distortion than a scan has: the Occam factor."""

    def __call__(self, places: Places) -> Places:
        """Return where places of the sheet lie on the reference."""
        return self.proposal(self.distorted(places))

    def distorted(self, places: Places) -> Places:
        """Return places of the sheet among the `nearby` features."""
        return np.asarray(places + self.drawing.terms(places) @ self.distortion)

    def undistorted(self, places: Places) -> Places:
        """Return the places of the sheet that lie at places among the `nearby` features."""
        found = places
        for _ in range(3):
            found = found + places - self.distorted(found)
            found = np.where(np.abs(found - places) < self.drawing.disc[1], found, places)
        return found

    @property
    def errors_px(self) -> Floats:
        """The standard error of the alignment at each sample."""
        terms = self.drawing.sample_terms[0]
        return np.asarray(np.sqrt(np.einsum("aij,aij->i", terms @ self.covariance, terms)))

    @cached_property
    def moved(self) -> tuple[Places, Places]:
        """The places and directions of the drawing's samples among the `nearby` features."""
        samples = self.drawing.samples
        shifts, turns = (x + 1j * y for x, y in self.drawing.sample_terms @ self.distortion)
        steps = samples.directions + turns
        return samples.places + shifts, steps / np.maximum(np.abs(steps), 1e-9)

    @cached_property
    def distances(self) -> Floats:
        """How far each sample lies from the reference, in tolerances."""
        tolerance = self.drawing.tolerance
        return np.asarray(np.abs(self.nearby.offsets(*self.moved, 2 * tolerance)[0]) / tolerance)

    @cached_property
    def chance_hits(self) -> Floats:
        """For each sample, the share of places beside it that lie within two tolerances of the reference."""
        (places, directions), tolerance = self.moved, self.drawing.tolerance
        aside = np.outer(PROBES, 1j * directions)
        if self.drawing.features.are_points:
            aside = (np.array(PROBES) * np.exp(2.4j * np.arange(len(PROBES))))[:, None]
        probes = (places + aside * tolerance).ravel()
        offsets = self.nearby.offsets(probes, np.tile(directions, len(PROBES)), 2 * tolerance)[0]
        return np.asarray((np.abs(offsets) < 2 * tolerance).reshape(len(PROBES), -1).mean(axis=0))

    def evidence(self, counted: Mask) -> "Evidence":
        """Return how much likelier the matches of some samples are at the right place than at a wrong one."""
        weights = self.drawing.weights(counted)
        usual = max(0.02, float(np.average(self.chance_hits, weights=weights + 1e-12)))
        rates = -np.log1p(-np.minimum(0.75 * self.chance_hits + 0.25 * usual, 0.95))
        best = Evidence(0.0, np.zeros(len(weights), bool), np.zeros(len(weights)), 1.0)
        for step in TOLERANCE_STEPS:
            chance = -np.expm1(-rates * (step / 2) ** (2 if self.drawing.features.are_points else 1))
            matched = (self.distances < step) & counted
            odds = 1 / chance[matched] - 1
            gains = np.log1p(np.outer(SURVIVAL, odds)) @ weights[matched]
            nats = float(np.max(gains + np.log1p(-SURVIVAL) * weights[~matched].sum()))
            if nats > best.nats:
                best = Evidence(nats, matched, chance, step)
        return best


@dataclass(frozen=True)
class Evidence:
    """This is the logarithm of a likelihood ratio, with the samples that it rests on."""

    nats: float
    matched: Mask
    chance: Floats
    """For each sample, the probability of a match at a wrong place."""
    step: float
    """The multiple of the tolerance within which a sample is matched."""


def align(drawing: Drawing, index: Index, proposal: Proposal, usual: Distortion) -> Alignment | None:
    """Return the alignment that a proposal leads to, or None if the reference is empty or too dense there.

    It spreads from the places that voted: a match counts as far as the fit so far is sure of its place.
    `usual` is the distortion to expect.
    """
    (centre, radius), scale = drawing.disc, abs(proposal.factor)
    near = index.near(complex(proposal(np.array(centre))), 1.2 * radius * scale, MOST_SIDES_NEAR)
    if near is None or not len(near):
        return None
    starts, ends = ((places - proposal.shift) / proposal.factor for places in (near.starts, near.ends))
    features = Features(starts, ends).clipped(centre, 1.2 * radius)
    if not len(features):
        return None
    nearby, sigma = Nearby(features, drawing.tolerance), drawing.tolerance / 2
    prior, flat = (
        np.diag(np.tile(np.repeat([0.1, *each], [2, 1, 3, 4]), 2) ** -2.0) for each in (usual, FLAT)
    )
    voters = drawing.terms(proposal.on_sheet)
    covariance = np.linalg.inv(prior + (voters.conj().T @ voters).real / (2 * sigma) ** 2)
    alignment = Alignment(drawing, proposal, nearby, np.zeros(len(prior)), covariance)
    terms, weights = drawing.sample_terms[0], drawing.weights(np.ones(len(drawing.samples.places), bool))
    for _ in range(16 if usual == PHOTOGRAPHED else 7):
        variance = sigma**2 + alignment.errors_px**2 / 2
        offsets, sides = nearby.offsets(*alignment.moved, 4 * drawing.tolerance)
        found = np.isfinite(offsets)
        likelihood = np.exp(-(np.abs(offsets[found]) ** 2) / (2 * variance[found]))
        clutter = 0.1 * (variance[found] / sigma**2) ** (1 if features.are_points else 0.5)
        trust = 2 * weights[found] * likelihood / (likelihood + clutter) / variance[found]
        wanted = offsets[found] + (alignment.moved[0] - drawing.samples.places)[found]
        information, moments = prior.copy(), np.zeros(len(prior))
        # A side says nothing of the way along it.
        across = 1j * features.directions[sides[found]]
        for normals in (1 + across, 1j + across) if features.are_points else (across,):
            rows = terms[0, found] * normals.real[:, None] + terms[1, found] * normals.imag[:, None]
            information += rows.T @ (rows * trust[:, None])
            moments += rows.T @ (trust * (wanted * normals.conj()).real)
        covariance = np.linalg.inv(information)
        alignment = Alignment(drawing, proposal, nearby, covariance @ moments, covariance)
    own, flat = (
        np.linalg.slogdet((information - prior + each) / each.diagonal())[1] for each in (prior, flat)
    )
    return replace(alignment, freedom_nats=max(0.0, float(own - flat) / 2))
