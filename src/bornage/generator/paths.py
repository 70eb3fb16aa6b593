"""Builds and measures polylines, which are arrays of points."""

from functools import cache

import numpy as np
import shapely
from scipy.interpolate import CubicSpline

from bornage.arrays import Floats, Geometries
from bornage.generator.sampling import across


def paths_of(lines: shapely.Geometry | Geometries) -> list[Floats]:
    """Return the points of each line in a geometry."""
    return [shapely.get_coordinates(part) for part in shapely.get_parts(lines) if part.length]


def ramp(way: Floats, shape: tuple[int, ...]) -> Floats:
    """Return how far each pixel of a picture lies along a direction."""
    far: Floats = np.add.outer(np.arange(shape[0]) * way[1], np.arange(shape[1]) * way[0], dtype=np.float32)
    return far


def rules(centre: Floats, along: Floats, reach_px: float, spacing_px: float, shift_px: float = 0) -> Floats:
    """Return parallel lines across a square that reaches `reach_px` from its centre."""
    middles = centre + np.outer(np.arange(-reach_px + shift_px, reach_px, spacing_px), across(along))
    return np.stack([middles - along * reach_px, middles + along * reach_px], axis=1)


def length_of(path: Floats) -> float:
    """Return the length of a path."""
    return float(np.hypot(*(path[1:] - path[:-1]).T).sum())


def walk(path: Floats, distances_px: Floats) -> tuple[Floats, Floats]:
    """Return the points at the given distances along a path, and its direction at each."""
    steps = path[1:] - path[:-1]
    lengths = np.maximum(np.hypot(*steps.T), 1e-9)
    starts = lengths.cumsum() - lengths
    leg = np.maximum(starts.searchsorted(distances_px, side="right") - 1, 0)
    along = steps[leg] / lengths[leg, None]
    return path[leg] + along * (distances_px - starts[leg])[:, None], along


def ribbon(path: Floats, widths_px: Floats) -> Floats:
    """Return the outline of a stroke that has its own width at each point of a path."""
    along = np.gradient(path, axis=0)
    side = across(along) * (widths_px / 2 / np.maximum(np.hypot(*along.T), 1e-9))[:, None]
    return np.vstack([path + side, (path - side)[::-1]])


@cache
def _spline_weights(knots: int, steps: int) -> Floats:
    at = np.linspace(0, knots - 1, (knots - 1) * steps + 1)
    weights: Floats = CubicSpline(np.arange(knots), np.eye(knots), bc_type="natural")(at)
    return weights


def curve(knots: Floats, steps: int = 5) -> Floats:
    """Return a cubic spline through the knots."""
    # For so small a product, einsum is several times faster than BLAS.
    return np.asarray(np.einsum("ij,jk->ik", _spline_weights(len(knots), steps), knots))


def ring(centre: Floats, radius_px: float | Floats, points: int = 16) -> Floats:
    """Return a closed circle, or an ellipse if the radius is a pair."""
    return np.asarray(centre + _unit_circle(points) * radius_px)


@cache
def _unit_circle(points: int) -> Floats:
    angles = np.linspace(0, 2 * np.pi, points + 1)
    return np.column_stack([np.cos(angles), np.sin(angles)])
