"""Runs the segmentation network on one tile."""

from dataclasses import dataclass

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.ingestion import Tile
from bornage.ingestion.morphology import dilated, downsampled, square_kernel
from bornage.legend import Cover, Ink
from bornage.models.engine import Network
from bornage.tiling import Box

TASK = "lines"
OUTPUTS = ("line", "cover")
COVER_STRIDE = 4
"""All but the line and the pen is given for squares of this many pixels a side."""
FIRST_MARK = len(Cover) + len(Ink)
"""The channels of the cover output are those of each `Cover`, each `Ink` and each `Mark`, in this order."""
DARKEST_WASH = 140
"""No yellow or red wash takes the red channel lower. What does is ink, however thick."""
PUREST_WASH = 0.7
"""Ink whose red channel is more redness than this is dark red, and the light rim of its stroke no wash."""


@dataclass(frozen=True)
class TileMaps:
    """Probabilities run from 0 to 255."""

    box: Box
    line: Bytes
    cover: Bytes
    """Rows, columns, and the probability of each `Cover`."""
    ink: Bytes
    """The `Ink` of a boundary, where there is one."""
    hook: Bytes
    """The probability that an ownership hook crosses a boundary."""
    tint: Bytes
    """The balanced colour of the paper or wash, without the strokes on it."""
    hues: Bytes
    """How yellow and how red it is, in grey levels. Thin strokes do not count, but thick ones do."""
    pen: Bytes
    """How deep the strokes of any ink but red are, in grey levels."""
    arrows: Bytes | None = None
    """The probabilities of an ownership arrow's path and of its head, if the model knows arrows."""


def segment(tile: Tile, paper_rgb: tuple[int, int, int], network: Network) -> TileMaps:
    """Return the maps of a tile's core."""
    rgb = tile.balanced(paper_rgb)
    outputs = network(rgb[None])
    seen = tile.box.grown(tile.halo_px)
    line = outputs["line"][0, 0][tile.box.within(seen)]
    classes = outputs["cover"][0][:, *coarse(tile.box).within(coarse(seen))]
    odds = np.exp(classes[: len(Cover)] - classes[: len(Cover)].max(axis=0))
    hues, pen = part_colours(rgb)
    hook, *arrows = map(_probability, classes[FIRST_MARK:])
    maps = TileMaps(
        tile.box,
        line=_probability(line),
        cover=np.moveaxis(odds * (255 / odds.sum(axis=0)) + 0.5, 0, -1).astype(np.uint8, order="C"),
        ink=classes[len(Cover) : FIRST_MARK].argmax(axis=0).astype(np.uint8),
        hook=hook,
        arrows=np.dstack(arrows) if arrows else None,
        tint=_without_ink(rgb)[coarse(tile.box).within(coarse(seen))].copy(),
        hues=hues[coarse(tile.box).within(coarse(seen))].copy(),
        pen=pen[tile.box.within(seen)].copy(),
    )
    if tile.blank is not None and tile.blank.any():
        rows, columns = tile.blank.shape
        for picture in (maps.line, maps.cover, maps.hook, maps.tint, maps.hues, maps.pen):
            picture.reshape(rows, len(picture) // rows, columns, -1).swapaxes(1, 2)[tile.blank] = 0
    return maps


def part_colours(rgb: Bytes) -> tuple[Bytes, Bytes]:
    """The `hues` and the `pen` of a balanced picture."""
    red, green, blue = cv2.split(downsampled(cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, square_kernel(3)), 2))
    yellowness, redness = cv2.subtract(cv2.min(red, green), blue), cv2.subtract(red, cv2.max(green, blue))
    dark = red < DARKEST_WASH
    inked = dark | dilated(dark & (redness > cv2.convertScaleAbs(red, alpha=PUREST_WASH)), 1)
    hues = cv2.merge([yellowness * ~inked, redness * ~inked])
    hues = cv2.morphologyEx(hues, cv2.MORPH_CLOSE, square_kernel(3))  # a wash goes on under the ink
    drawn = cv2.extractChannel(rgb, 0)
    ground = np.maximum(cv2.morphologyEx(drawn, cv2.MORPH_CLOSE, square_kernel(5)), DARKEST_WASH)
    return downsampled(np.asarray(hues), COVER_STRIDE // 2), ground - drawn


def _without_ink(rgb: Bytes) -> Bytes:
    closed: Bytes = cv2.morphologyEx(downsampled(rgb, COVER_STRIDE), cv2.MORPH_CLOSE, square_kernel(3))
    return closed


def _probability(logits: Floats) -> Bytes:
    halved = logits / 2
    scaled: Bytes = cv2.convertScaleAbs(np.tanh(halved, out=halved), alpha=127.5, beta=127.5)
    return scaled


def coarse(box: Box) -> Box:
    return Box(*(side // COVER_STRIDE for side in box))
