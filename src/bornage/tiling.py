"""Defines rectangles of pixels, and the grid that cuts a sheet into them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

ALIGNMENT_PX = 32
"""The networks' coarsest stride. Tiles start on its multiples, so a pixel is treated alike in any tile."""


class Box(NamedTuple):
    """A box is a rectangle of pixels, from `left` and `top` up to `right` and `bottom`, ends excluded."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, bounds: Sequence[float]) -> "Box":
        """Return the smallest box on multiples of the alignment that holds the given bounds."""
        left, top, right, bottom = (side / ALIGNMENT_PX for side in bounds)
        sides = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
        return cls(*(side * ALIGNMENT_PX for side in sides))

    @property
    def width(self) -> int:
        """The number of columns in the box."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """The number of rows in the box."""
        return self.bottom - self.top

    def grown(self, by_px: int) -> "Box":
        """Return the box with a margin added on every side. A negative margin shrinks it."""
        return Box(self.left - by_px, self.top - by_px, self.right + by_px, self.bottom + by_px)

    def overlap(self, other: "Box") -> "Box | None":
        """Return the intersection with another box, or None if they do not overlap."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, right, bottom) if left < right and top < bottom else None

    def blocks(self, width_px: int, height_px: int) -> Iterator["Box"]:
        """Yield the box in blocks of a size, row by row. The last ones are cut to it."""
        for top in range(self.top, self.bottom, height_px):
            for left in range(self.left, self.right, width_px):
                yield Box(left, top, min(left + width_px, self.right), min(top + height_px, self.bottom))

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Return the row and column slices of this box in an array that covers `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


@dataclass(frozen=True)
class Grid:
    """A grid has square tiles of `size_px`, with a halo of `halo_px`, and is offset by `shift_px`."""

    size_px: int = 1536
    """With halos, the networks see 1.27 times the sheet, and each core needs about 200 MB."""
    halo_px: int = 96
    shift_px: int = 0

    def __post_init__(self) -> None:
        lengths = (self.size_px, self.halo_px, self.shift_px)
        if self.size_px <= 0 or any(length < 0 or length % ALIGNMENT_PX for length in lengths):
            raise ValueError(f"a grid's size, halo and shift must be multiples of {ALIGNMENT_PX} px")

    def boxes(self, width_px: int, height_px: int) -> Iterator[Box]:
        """Yield the tiles of a sheet, row by row. The last ones overhang it by less than the alignment."""
        right, bottom = (-(-side // ALIGNMENT_PX) * ALIGNMENT_PX for side in (width_px, height_px))
        start = -(self.shift_px % self.size_px)
        for top in range(start, bottom, self.size_px):
            for left in range(start, right, self.size_px):
                yield Box(
                    max(left, 0),
                    max(top, 0),
                    min(left + self.size_px, right),
                    min(top + self.size_px, bottom),
                )
