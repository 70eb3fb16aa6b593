"""What looks like the symbol of a border point, and is none."""

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.canvas import Canvas, Pen, thinned
from bornage.generator.paths import ring
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.topology import Topology
from bornage.legend import Ink

GREEN = (60, 110, 70)


def draw_decoys(rng: Rng, canvas: Canvas, style: Style, topology: Topology) -> None:
    """Trees, wells, grid crosses and control points, clear of the boundaries."""
    lines = shapely.multilinestrings([shapely.LineString(edge.path) for edge in topology.edges])
    for draw in (_tree, _well, _grid_cross, _control_point):
        radius = max(style.digit_px * rng.size(0.25, 0.7), 3)
        pen = style.pens[rng.weighted({Ink.BLACK: 3, Ink.RED: 1, Ink.BLUE: 1})]
        spots = canvas.size * rng.random((int(rng.rate(0.2, 0.5, 3) * canvas.size.prod() / 1e5), 2))
        for spot in spots[~shapely.dwithin(lines, shapely.points(spots), radius * 1.3 + 2)]:
            draw(rng, canvas, spot, radius, pen)


def _tree(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    pen = Pen(rng.pick((pen.colour, GREEN)), min(pen.width_px, 1.5), pen.strength)
    lobes = 1 + rng.between(0.08, 0.3) * np.abs(np.sin(np.linspace(0, np.pi * rng.count(4, 9), 41)))
    crown = ring(spot, radius * lobes[:, None], 40)
    if rng.odds(0.4):
        canvas.marks.fill(crown, thinned(GREEN, rng.between(0.2, 0.7)))
    canvas.marks.draw([crown[: rng.count(28, 41)]], pen)
    if rng.odds(0.6):  # its trunk and shadow
        canvas.marks.draw([spot + np.array([(0, 1), (0, 1.8), (1, 1.8)]) * radius], pen)


def _well(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    outline = ring(spot, radius * np.array([1, rng.between(0.6, 0.85)]) * rng.between(1, 1.3))
    if rng.odds(0.5):
        canvas.marks.fill(outline, thinned(pen.colour, rng.between(0.2, 0.9)))
    canvas.marks.draw([outline], pen)


def _grid_cross(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    arm = direction(rng.about(0.05)) * radius * rng.between(2, 5)
    canvas.marks.draw([spot + np.array([-way, way]) for way in (arm, across(arm))], pen.times(0.8))
    if rng.odds(0.3):
        canvas.marks.draw([ring(spot, radius * 0.6)], pen.times(0.8))


def _control_point(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    turn = rng.between(0, np.pi)
    triangle = [direction(turn + third * np.pi * 2 / 3) for third in range(4)]
    canvas.marks.draw(
        [spot + np.array(triangle) * radius * 2, ring(spot, radius * rng.between(0.2, 0.7))], pen
    )
