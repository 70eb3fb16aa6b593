"""Draws the symbols of woods, orchards, meadows and vines, and rows of trees along boundaries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, thinned
from bornage.generator.conventions import LandUse, Planting
from bornage.generator.layout import extent
from bornage.generator.paths import curve, length_of, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.topology import Topology
from bornage.legend import Cover

FOLIAGE: tuple[Colour, ...] = ((70, 120, 60), (50, 95, 80), (110, 135, 60), (90, 90, 85), (120, 100, 60))
MOST_PLANTS = 450
"""A face gets no more symbols than this, which bounds the time that a large wood takes."""
ORIGIN = np.zeros(2)


@dataclass(frozen=True)
class Plant:
    """A symbol around the origin, about one unit in radius, with rows running downwards."""

    strokes: Sequence[Floats]
    crown: Floats | None = None
    """The outline that may be washed, and that may hide the lines behind it."""


def _lobed(rng: Rng, radius: float | Floats, centre: Floats = ORIGIN) -> Floats:
    lobes = np.abs(np.sin(np.linspace(0, np.pi * rng.count(4, 7), 25) + rng.between(0, 3)))
    return ring(centre, radius * (0.75 + 0.3 * lobes + rng.normal(0, 0.05, 25))[:, None], 24)


def _crown(rng: Rng) -> Plant:
    outline = _lobed(rng, 1)
    leaves = [curve(rng.normal(0.2, 0.3, (3, 2)), 3) for _ in range(rng.count(0, 3))]
    return Plant([outline[: rng.count(18, 25)], *leaves], outline)


def _standing(rng: Rng) -> Plant:
    outline = _lobed(rng, np.array([rng.between(0.45, 0.8), rng.between(0.6, 0.9)]), np.array([0, -0.4]))
    trunk = np.array([(0, 0.2), (0, 1.1), (rng.between(0.4, 1.3), 1.1)])
    shade = [curve(rng.normal((0.25, -0.3), 0.25, (4, 2)), 3) for _ in range(rng.count(0, 2))]
    return Plant([outline, trunk, *shade], outline)


def _conifer(rng: Rng) -> Plant:
    tiers = np.linspace(0.15, 0.6, rng.count(2, 4))
    boughs = [np.array([(-w, 2.6 * w - 0.9), (0, 2 * w - 1.1), (w, 2.6 * w - 0.9)]) for w in tiers]
    return Plant([np.array([(0, -1), (0, 1.1), (rng.rate(0.7, 0.3, 0.9), 1.1)]), *boughs])


def _ringed(rng: Rng) -> Plant:
    """A ring with a tail or a row of dots for its shadow, which is easily taken for a digit."""
    outline = ring(ORIGIN, np.array([rng.between(0.4, 0.6), rng.between(0.5, 0.75)]), 10)
    tail = np.array([(rng.pick((0, 0.5)), 0.5), (0.1, 1.1), (rng.between(0.1, 1.2), 1.1)])
    dots = [np.array([(x, 0.7), (x + 0.05, 0.7)]) for x in (0.7, 1.1, 1.5)]
    return Plant([outline, *rng.pick(([tail], [tail], dots, []))], outline)


def _scribble(rng: Rng) -> Plant:
    return Plant([curve(rng.normal(0, 0.45, (rng.count(5, 10), 2)), 3)], _lobed(rng, 0.9))


def _tuft(rng: Rng) -> Plant:
    roots = np.linspace(-0.5, 0.5, rng.count(2, 5))
    return Plant([np.array([(x, 0), (x * 1.4, abs(x) * 0.6 - 0.7)]) for x in roots])


def _marsh(rng: Rng) -> Plant:
    water = [np.array([(-rng.between(0.5, 2), y), (rng.between(0.5, 2), y)]) for y in (0.1, 0.6)]
    return Plant([*water, *_tuft(rng).strokes[: rng.pick((0, 5))]])


def _vine(rng: Rng) -> Plant:
    tendril = curve(np.array([(0.3, -0.6), (-0.3, -0.25), (0.3, 0.2), (-0.25, 0.6)]), 3)
    return Plant([np.array([(0, -0.9), (0, 0.9)]), tendril][: rng.pick((1, 2, 2))])


def _dots(rng: Rng) -> Plant:
    return Plant([spot + np.array([(0, 0), (0.06, 0)]) for spot in rng.normal(0, 0.9, (4, 2))])


def _grave(_: Rng) -> Plant:
    return Plant([np.array([(0, -0.7), (0, 0.8)]), np.array([(-0.4, -0.25), (0.4, -0.25)])])


TREES: dict[str, Callable[[Rng], Plant]] = {
    "crown": _crown,
    "standing": _standing,
    "conifer": _conifer,
    "ringed": _ringed,
    "scribble": _scribble,
}


class _Planter:
    """Stamps plants in one draughtsman's pen and colour, mostly clear of what is written."""

    def __init__(self, rng: Rng, canvas: Canvas, style: Style) -> None:
        self.rng, self.canvas = rng, canvas
        self.radius_px = max(style.digit_px * rng.size(0.28, 0.8), 2.2 * style.pen.width_px, 3)
        colour = style.pen.colour if rng.odds(0.7) else rng.pick(FOLIAGE)
        width_px = min(style.pen.width_px * rng.between(0.6, 1.1), self.radius_px / 3)
        self.pen = Pen(colour, width_px, style.pen.strength * rng.between(0.6, 1))
        self.wash = thinned(rng.pick(FOLIAGE), rng.between(0.3, 1)) if rng.odds(0.45) else None
        up = direction(rng.rate(0.3, -3, 3))
        self.axes = np.array([up, across(up)])
        reach = int(self.radius_px * rng.between(1, 3)) + 1
        self.written = cv2.erode(canvas.writing[..., 1], np.ones((reach, reach), np.uint8)) < 170

    def stamp(
        self, kind: Callable[[Rng], Plant], spots: Floats, size: float = 1, hides: bool = False
    ) -> None:
        """Draw a plant at each spot, in three variants and many sizes."""
        columns, rows = np.clip(spots, 0, self.canvas.size - 1).astype(int).T
        spots = self.rng.permutation(spots[~self.written[rows, columns]])
        for group in np.array_split(spots, min(len(spots) // 6 + 1, 3)):
            plant = kind(self.rng)
            radii = self.radius_px * size * self.rng.uniform(0.75, 1.2, (len(group), 1, 1))
            for crown in () if plant.crown is None else group[:, None] + plant.crown @ self.axes * radii:
                if hides:
                    self.canvas.lines.fill(crown, WHITE)
                if self.wash:
                    self.canvas.marks.fill(crown, self.wash)
            for stroke in plant.strokes:
                self.canvas.marks.draw(group[:, None] + stroke @ self.axes * radii, self.pen)

    def scatter(self, face: shapely.Polygon, spacing: float, jitter: float) -> Floats:
        """Return spots all over a face, up to its boundary, `spacing` radii apart."""
        spacing_px = max(spacing * self.radius_px, (face.area / MOST_PLANTS) ** 0.5)
        along, length, _ = extent(face)
        steps = np.arange(-length * 0.7, length * 0.7, spacing_px)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) @ np.array([along, across(along)])
        spots: Floats = face.centroid.coords[0] + grid + self.rng.normal(0, spacing_px * jitter, grid.shape)
        return spots[np.flatnonzero(shapely.contains_xy(face, *spots.T))]


def draw_vegetation(
    rng: Rng,
    canvas: Canvas,
    style: Style,
    planting: Planting,
    topology: Topology,
    uses: Sequence[LandUse | None],
) -> None:
    """Draw plants over the finished lines and writing. They touch boundaries, and are none."""
    if not (planting.woods or planting.others or planting.tree_rows):
        return
    planter, tree, density = _Planter(rng, canvas, style), TREES[planting.tree], rng.size(1.6, 5)
    grass, clumps = rng.pick((_tuft, _tuft, _marsh, _dots)), rng.rate(0.35 if planter.wash else 0.05, 1.8, 4)
    for face, use in zip(topology.faces, uses, strict=True):
        if use == LandUse.WOOD and rng.odds(planting.woods):
            if clumps:
                planter.stamp(_crown, planter.scatter(face, clumps * rng.between(2.5, 5), 0.2), clumps)
                continue
            kinds = [tree, *[rng.pick((_conifer, _dots, _tuft, _scribble))] * rng.odds(0.5)]
            for kind in kinds:
                planter.stamp(kind, planter.scatter(face, density * len(kinds) ** 0.5, 0.3))
        elif use in (None, LandUse.ARABLE, LandUse.WOOD) or not rng.odds(planting.others):
            continue
        elif use == LandUse.GARDEN:
            kind = rng.pick((tree, tree, tree, _ringed, _dots, _grave))
            planter.stamp(kind, planter.scatter(face, rng.between(2.2, 4), 0.02), 0.7)
        elif use == LandUse.VINEYARD:
            planter.stamp(_vine, planter.scatter(face, rng.between(1.8, 3.5), 0.02), 0.8)
        else:
            planter.stamp(grass, planter.scatter(face, rng.between(2.2, 5), 0.3), 0.8)
    _tree_rows(rng, planter, tree, topology, planting.tree_rows)


def _tree_rows(
    rng: Rng, planter: _Planter, tree: Callable[[Rng], Plant], topology: Topology, share: float
) -> None:
    """Stand trees on boundaries or against them, as in hedges and avenues."""
    rows, spacing, beside = [], rng.size(1.5, 7), rng.rate(0.5, 0.5, 1.3)
    for edge in topology.edges:
        if Cover.BUILDING in edge.covers or not rng.odds(share):
            continue
        distances = np.arange(0, length_of(edge.path), planter.radius_px * spacing * rng.size(0.8, 1.6))
        spots, along = walk(edge.path, distances + rng.uniform(0, planter.radius_px, len(distances)))
        rows.append(spots + across(along) * planter.radius_px * beside * rng.sign())
    if rows:
        planter.stamp(tree, np.vstack(rows), rng.between(0.6, 1), hides=rng.odds(0.4))
