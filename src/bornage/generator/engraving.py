"""What an engraver adds to a town: tramways, avenues of trees, textures and bold names."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas, fill, stain, thinned
from bornage.generator.conventions import Manner
from bornage.generator.handwriting import choose_hand
from bornage.generator.layout import Layout
from bornage.generator.lettering import write
from bornage.generator.paths import length_of, paths_of, ramp, walk
from bornage.generator.sampling import Rng, across
from bornage.generator.styles import Style
from bornage.generator.texts import PLACES, Caption, CaptionKind, a_name, as_read
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink

NARROWEST_TRAM_STREET_PX = 24


def engrave(
    rng: Rng, canvas: Canvas, style: Style, manner: Manner, layout: Layout, topology: Topology
) -> None:
    if manner.tramways:
        _tramways(rng, canvas, style, layout, manner.tramways)
    if not layout.carriageway.is_empty and rng.odds(0.7):
        gap_px, pen = rng.between(6, 14), style.pen.times(rng.between(0.9, 1.5))
        for row in paths_of(layout.carriageway.buffer(rng.between(3, 5.5)).boundary):
            dashed(canvas.marks, row, pen, 0.3, gap_px)
    lawns = [face for face in topology.faces[topology.covers == Cover.UNBUILT] if rng.odds(manner.textures)]
    for shapes in (layout.beds[::2], layout.beds[1::2], lawns):
        if shapes and rng.odds(0.85):
            inside = np.zeros(canvas.wash.shape[:2], np.uint8)
            for shape in shapes:
                fill(inside, shape, 1)
            stain(canvas.writing, inside * _texture(rng, inside.shape) * style.pen.strength, style.pen.colour)


def ruling(rng: Rng, shape: tuple[int, ...], spacing_px: float, bend_px: float) -> Floats:
    """The depth of fine parallel strokes, which swell and break off."""
    aside = ramp(rng.heading(), shape) + bend_px * rng.cloud(shape, 220)
    wave = np.sin(aside * (2 * np.pi / spacing_px))
    depth: Floats = np.clip(wave + rng.between(0.1, 0.5) * rng.cloud(shape, rng.size(2, 9)), 0, 1)
    return depth


def _texture(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """Stipple or ruled lawn, with or without clumps of shrubs."""
    dots = (rng.random(shape, np.float32) < rng.size(0.006, 0.05)).astype(np.float32)
    stipple = cv2.GaussianBlur(dots, (0, 0), rng.between(0.6, 1)) * 3.5
    lawn = stipple if rng.odds(0.45) else ruling(rng, shape, rng.between(3, 6), 0) * rng.between(0.4, 0.9)
    clumps = np.clip(2 * (rng.cloud(shape, rng.size(8, 25)) - rng.between(-0.3, 1.2)), 0, 1)
    leaves = np.clip(0.45 + 0.5 * rng.cloud(shape, rng.between(1.8, 3)), 0, 1)
    depth: Floats = np.minimum(np.maximum(lawn, clumps * leaves * rng.odds(0.6)), 1)
    return depth


def _tramways(rng: Rng, canvas: Canvas, style: Style, layout: Layout, share: float) -> None:
    """Bundles of rails, and the dashed sides of a tunnel."""
    roads, pen = layout.covered_by(Cover.ROAD), style.pen.times(rng.between(0.45, 0.8))
    for axis, width_px in layout.axes:
        if len(axis) < 2 or width_px < NARROWEST_TRAM_STREET_PX or not rng.odds(share):
            continue
        middle, gauge_px = shapely.LineString(axis), rng.between(2.6, 4.5)
        rails = min(rng.pick((0, 3, 4, 4, 6)), int(width_px / 2 / gauge_px))
        for offset in (np.arange(rails) - (rails - 1) / 2) * gauge_px + rng.normal(0, 0.3, rails):
            canvas.marks.draw(paths_of(middle.offset_curve(offset) & roads), pen)
        if not rails or rng.odds(0.5):
            reach_px, dash_px = max(rails * gauge_px / 2 + 3, rng.between(4, 9)), rng.between(4, 8)
            for side in (-reach_px, reach_px):
                for path in paths_of(middle.offset_curve(side) & roads):
                    dashed(canvas.marks, path, style.pen.times(0.85), dash_px, dash_px / 2 + 1)


def write_names(
    rng: Rng, canvas: Canvas, style: Style, share: float, topology: Topology, fonts: tuple[Path, ...]
) -> tuple[Caption, ...]:
    """Large names that stand on a boundary, lean against it or run across it."""
    captions, hands = [], [choose_hand(rng, fonts, 0.9) for _ in range(2)]
    colour = thinned(style.pen.colour, max(style.pen.strength, 0.8))
    for edge in topology.edges:
        length = length_of(edge.path)
        if not rng.odds(share * min(length / 150, 2)):
            continue
        (spot,), (along,) = walk(edge.path, np.array([length * rng.between(0.1, 0.9)]))
        text, size_px = (
            rng.pick((a_name(rng), *[rng.pick(PLACES)] * 2)),
            style.digit_px * rng.size(0.8, 1.8),
        )
        spot, along = (
            spot + across(along) * size_px * rng.sign() * rng.size(0.35, 1.8),
            along * rng.sign(),
        )
        along = rng.heading() if rng.odds(0.3) else along
        written = write(canvas.writing, rng, rng.pick(hands), text, spot, along, size_px, colour)
        captions.append(Caption(as_read(text), CaptionKind.WORD, Ink.BLACK, written))
    return tuple(captions)
