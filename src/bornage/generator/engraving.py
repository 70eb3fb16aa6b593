"""What an engraver adds to a town: tramways, avenues of trees, textures and bold names."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas, fill, stain, thinned
from bornage.generator.handwriting import choose_hand
from bornage.generator.layout import Layout
from bornage.generator.lettering import write
from bornage.generator.paths import length_of, paths_of, ramp, walk
from bornage.generator.sampling import Rng, across
from bornage.generator.styles import Manner, Style
from bornage.generator.texts import PLACES, Caption, CaptionKind, a_name, as_read
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink

NARROWEST_TRAM_STREET_PX = 24


def engrave(
    dice: Rng, canvas: Canvas, style: Style, manner: Manner, layout: Layout, ground: Topology
) -> None:
    if manner.tramways:
        _tramways(dice, canvas, style, layout, manner.tramways)
    if not layout.carriageway.is_empty and dice.odds(0.7):
        gap_px, pen = dice.between(6, 14), style.pen.times(dice.between(0.9, 1.5))
        for row in paths_of(layout.carriageway.buffer(dice.between(3, 5.5)).boundary):
            dashed(canvas.marks, row, pen, 0.3, gap_px)
    lawns = [face for face in ground.faces[ground.covers == Cover.UNBUILT] if dice.odds(manner.textures)]
    for shapes in (layout.beds[::2], layout.beds[1::2], lawns):
        if shapes and dice.odds(0.85):
            inside = np.zeros(canvas.wash.shape[:2], np.uint8)
            for shape in shapes:
                fill(inside, shape, 1)
            stain(
                canvas.writing, inside * _texture(dice, inside.shape) * style.pen.strength, style.pen.colour
            )


def ruling(dice: Rng, shape: tuple[int, ...], spacing_px: float, bend_px: float) -> Floats:
    """The depth of fine parallel strokes, which swell and break off."""
    aside = ramp(dice.heading(), shape) + bend_px * dice.cloud(shape, 220)
    wave = np.sin(aside * (2 * np.pi / spacing_px))
    depth: Floats = np.clip(wave + dice.between(0.1, 0.5) * dice.cloud(shape, dice.size(2, 9)), 0, 1)
    return depth


def _texture(dice: Rng, shape: tuple[int, ...]) -> Floats:
    """Stipple or ruled lawn, with or without clumps of shrubs."""
    dots = (dice.rng.random(shape, np.float32) < dice.size(0.006, 0.05)).astype(np.float32)
    stipple = cv2.GaussianBlur(dots, (0, 0), dice.between(0.6, 1)) * 3.5
    lawn = stipple if dice.odds(0.45) else ruling(dice, shape, dice.between(3, 6), 0) * dice.between(0.4, 0.9)
    clumps = np.clip(2 * (dice.cloud(shape, dice.size(8, 25)) - dice.between(-0.3, 1.2)), 0, 1)
    leaves = np.clip(0.45 + 0.5 * dice.cloud(shape, dice.between(1.8, 3)), 0, 1)
    depth: Floats = np.minimum(np.maximum(lawn, clumps * leaves * dice.odds(0.6)), 1)
    return depth


def _tramways(dice: Rng, canvas: Canvas, style: Style, layout: Layout, share: float) -> None:
    """Bundles of rails, and the dashed sides of a tunnel."""
    roads, pen = layout.covered_by(Cover.ROAD), style.pen.times(dice.between(0.45, 0.8))
    for axis, width_px in layout.axes:
        if len(axis) < 2 or width_px < NARROWEST_TRAM_STREET_PX or not dice.odds(share):
            continue
        middle, gauge_px = shapely.LineString(axis), dice.between(2.6, 4.5)
        rails = min(dice.pick((0, 3, 4, 4, 6)), int(width_px / 2 / gauge_px))
        for offset in (np.arange(rails) - (rails - 1) / 2) * gauge_px + dice.rng.normal(0, 0.3, rails):
            canvas.marks.draw(paths_of(middle.offset_curve(offset) & roads), pen)
        if not rails or dice.odds(0.5):
            reach_px, dash_px = max(rails * gauge_px / 2 + 3, dice.between(4, 9)), dice.between(4, 8)
            for side in (-reach_px, reach_px):
                for path in paths_of(middle.offset_curve(side) & roads):
                    dashed(canvas.marks, path, style.pen.times(0.85), dash_px, dash_px / 2 + 1)


def write_names(
    dice: Rng, canvas: Canvas, style: Style, share: float, ground: Topology, fonts: tuple[Path, ...]
) -> tuple[Caption, ...]:
    """Large names that stand on a boundary, lean against it or run across it."""
    captions, hands = [], [choose_hand(dice, fonts, 0.9) for _ in range(2)]
    colour = thinned(style.pen.colour, max(style.pen.strength, 0.8))
    for edge in ground.edges:
        length = length_of(edge.path)
        if not dice.odds(share * min(length / 150, 2)):
            continue
        (spot,), (along,) = walk(edge.path, np.array([length * dice.between(0.1, 0.9)]))
        text, size_px = (
            dice.pick((a_name(dice), *[dice.pick(PLACES)] * 2)),
            style.digit_px * dice.size(0.8, 1.8),
        )
        spot, along = (
            spot + across(along) * size_px * dice.sign() * dice.size(0.35, 1.8),
            along * dice.sign(),
        )
        along = dice.heading() if dice.odds(0.3) else along
        written = write(canvas.writing, dice, dice.pick(hands), text, spot, along, size_px, colour)
        captions.append(Caption(as_read(text), CaptionKind.WORD, Ink.BLACK, written))
    return tuple(captions)
