"""Writes on a plan, with a pen or in a typeface."""

from dataclasses import dataclass

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import Colour, stain
from bornage.generator.glyphs import HAN, TREE
from bornage.generator.handwriting import MASTER_PX, Handwriting, places
from bornage.generator.penmanship import pen
from bornage.generator.sampling import Rng, across
from bornage.generator.typefaces import typeset
from bornage.tiling import Box


@dataclass(frozen=True)
class Extent:
    """Where the body of a text lies: all but its tails and a final stop."""

    centre: Floats
    along: Floats
    height_px: float
    length_px: float

    def at(self, lengths: float, heights: float) -> Floats:
        """Return the point so many lengths onwards from the centre, and so many heights below it."""
        return (
            self.centre
            + self.along * lengths * self.length_px
            + across(self.along) * heights * self.height_px
        )


def write(
    image: Bytes,
    rng: Rng,
    hand: Handwriting,
    text: str,
    centre: Floats,
    along: Floats,
    height_px: float,
    colour: Colour,
) -> Extent:
    """Write text around `centre`, reading in the direction `along`."""
    setting = places(rng, text)
    font = None if HAN in text or TREE in text else hand.font
    master = typeset(rng, hand, font, setting) if font else pen(rng, hand, setting, height_px)
    scale = height_px / MASTER_PX
    depth, middle, shrink = master.depth, np.array([master.x, master.y]), 1
    while scale * shrink < 0.5:  # or hairlines would fall between the samples
        depth, shrink = cv2.resize(depth, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), shrink * 2
    placing = np.column_stack([along * hand.stretch, across(along) - along * hand.slant]) * scale * shrink
    origin, half = centre - placing @ middle / shrink, np.array(depth.shape[::-1]) / 2
    heart, reach = origin + placing @ half, np.abs(placing) @ half
    box = Box(*np.floor(heart - reach).astype(int).tolist(), *np.ceil(heart + reach).astype(int).tolist())
    page = Box(0, 0, image.shape[1], image.shape[0])
    if seen := box.overlap(page):
        shift = origin - (seen.left, seen.top) + placing.sum(axis=1) / 2 - 0.5
        depth = cv2.warpAffine(depth, np.column_stack([placing, shift]), (seen.width, seen.height))
        flow = 1 + rng.rate(0.7, 0.05, 0.3) * rng.cloud(depth.shape, height_px * rng.size(0.25, 1.2))
        stain(image[seen.within(page)], depth * np.maximum(flow, 0.35) * np.float32(1 / 255), colour)
    return Extent(centre, along, master.height_px * scale, master.length_px * scale * hand.stretch)
