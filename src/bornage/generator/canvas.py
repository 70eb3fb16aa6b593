"""Holds the layers of a drawing, each of which darkens those below it, as ink and wash do."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Ints

Colour: TypeAlias = tuple[float, float, float]
"""The share of red, green and blue light that passes, from 0 to 255."""
WHITE: Colour = (255, 255, 255)
FINE = 3
"""Strokes are drawn this many times too large, which gives hairlines their soft edges."""
_FRACTION_BITS = 4


def thinned(colour: Colour, strength: float) -> Colour:
    """Return a colour at a share of its strength, or deeper if `strength` is over 1."""
    red, green, blue = [max(255 - (255 - part) * strength, 0) for part in colour]
    return red, green, blue


@dataclass(frozen=True)
class Pen:
    """A pen has a colour, a width and a strength from 0 to 1."""

    colour: Colour
    width_px: float
    strength: float = 1.0

    def times(self, width: float = 1, strength: float = 1) -> "Pen":
        """Return this pen with its width and strength multiplied."""
        return Pen(self.colour, self.width_px * width, min(self.strength * strength, 1))


def _fixed_point(path: Floats, fine: int) -> Ints:
    return np.asarray(np.rint((np.asarray(path) * fine - 0.5) * 2**_FRACTION_BITS), np.int32)


def fill(image: Bytes, shape: shapely.Geometry, value: Colour | int, fine: int = 1) -> None:
    """Fill a polygon, without its holes, in an image that is `fine` times enlarged."""
    simple = isinstance(shape, shapely.Polygon) and shape.area and not shapely.get_num_interior_rings(shape)
    outlines = [shape] if simple else shapely.get_rings(shapely.get_parts(shape))
    rings = [_fixed_point(shapely.get_coordinates(outline), fine) for outline in outlines]
    if rings:
        cv2.fillPoly(image, rings, value, shift=_FRACTION_BITS)


def trace(image: Bytes, paths: Iterable[Floats], value: Colour | int, thickness: int, fine: int = 1) -> None:
    """Draw polylines in an image that is `fine` times enlarged."""
    lines = (
        list(_fixed_point(paths, fine))
        if isinstance(paths, np.ndarray)
        else [_fixed_point(path, fine) for path in paths]
    )
    cv2.polylines(image, lines, False, value, thickness, shift=_FRACTION_BITS)


def coarsened(image: Bytes) -> Bytes:
    """Return a supersampled image at its true size."""
    # This gives the same pixels as resizing by area, in half the time.
    size = image.shape[1] // FINE, image.shape[0] // FINE
    small: Bytes = cv2.resize(cv2.blur(image, (FINE, FINE)), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return small


class Strokes:
    """A supersampled layer of pen work, in which a later stroke covers an earlier one."""

    def __init__(self, width_px: int, height_px: int) -> None:
        self.fine = np.full((height_px * FINE, width_px * FINE, 3), 255, np.uint8)

    def draw(self, paths: Iterable[Floats], pen: Pen) -> None:
        # OpenCV draws odd widths only: take the next one up, and thin the ink to match.
        """Draw polylines with a pen of any width."""
        wanted = pen.width_px * FINE
        odd = 1 if wanted <= 1 else 2 * math.ceil((wanted - 1) / 2) + 1
        trace(self.fine, paths, thinned(pen.colour, pen.strength * wanted / odd), odd, FINE)

    def fill(self, outline: Floats, colour: Colour) -> None:
        """Fill a closed outline. White erases what the layer holds there."""
        cv2.fillPoly(self.fine, [_fixed_point(outline, FINE)], colour, shift=_FRACTION_BITS)


class Canvas:
    """A drawing has separate layers for washes, boundaries, other marks and writing."""

    def __init__(self, width_px: int, height_px: int) -> None:
        self.size = np.array([width_px, height_px], float)
        self.wash = np.full((height_px, width_px, 3), 255, np.uint8)
        self.writing = self.wash.copy()
        self.lines = Strokes(width_px, height_px)
        self.marks = Strokes(width_px, height_px)

    def ink(self) -> Bytes:
        """Return all pen work and writing, without the washes."""
        return overlay(overlay(coarsened(self.lines.fine), coarsened(self.marks.fine)), self.writing)


def overlay(below: Bytes, above: Bytes) -> Bytes:
    """Return two layers multiplied, as if one were laid over the other."""
    both: Bytes = cv2.multiply(below, above, scale=1 / 255)
    return both


def stain(image: Bytes, depth: Floats, colour: Colour) -> None:
    """Darken an image in place, to `colour` where `depth` is 1."""
    passing = cv2.merge([np.clip(255 - depth * (255 - part), 0, 255).astype(np.uint8) for part in colour])
    image[:] = overlay(image, passing)
