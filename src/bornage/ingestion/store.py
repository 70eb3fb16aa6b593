"""Keeps decoded pixels on disk, so that memory does not follow the size of the sheet."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bornage.arrays import Bytes
from bornage.errors import ScanError
from bornage.tiling import Box

BLOCK_PX = 256
"""Large enough that a tile takes few reads, small enough that little is read beyond it."""


class PixelStore:
    """A picture in square blocks of a nameless temporary file. Threads may share it.

    Pixels beyond the picture, or in blocks never written, read as `background`.
    """

    def __init__(self, width_px: int, height_px: int, background: tuple[int, ...]) -> None:
        self.box = Box(0, 0, width_px, height_px)
        self.background = background
        self._offsets: dict[Box, int] = {}
        self._size = 0
        self._lock = threading.Lock()
        with scratch_errors():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives until `close`)

    def close(self) -> None:
        """Remove the temporary file."""
        self._file.close()

    def blocks(self, box: Box | None = None, size_px: int = BLOCK_PX) -> Iterator[Box]:
        """Yield the squares of a fixed lattice that meet `box`, cut at the picture's edge."""
        if (area := self.box.overlap(box or self.box)) is None:
            return
        for top in range(area.top - area.top % size_px, area.bottom, size_px):
            for left in range(area.left - area.left % size_px, area.right, size_px):
                yield Box(left, top, min(left + size_px, self.box.right), min(top + size_px, self.box.bottom))

    def holds(self, box: Box) -> bool:
        """Return whether any block that meets `box` was written."""
        return bool(self._offsets) and any(block in self._offsets for block in self.blocks(box))

    def write(self, box: Box, pixels: Bytes) -> None:
        """Store `box`, which is made of whole blocks."""
        for block in self.blocks(box):
            data = np.ascontiguousarray(pixels[block.within(box)]).data.cast("B")
            with self._lock, scratch_errors():
                if block not in self._offsets:
                    self._offsets[block] = self._size
                    self._size += len(data)
                self._file.seek(self._offsets[block])
                while data:
                    data = data[self._file.write(data) :]

    def read(self, box: Box) -> Bytes:
        """Return the pixels of `box` as rows, columns and channels."""
        channels = len(self.background)
        pixels = np.empty((box.height, box.width, channels), np.uint8)
        blocks = list(self.blocks(box))
        if box.overlap(self.box) != box or not all(block in self._offsets for block in blocks):
            pixels[:] = np.full((box.width, channels), self.background, np.uint8)
        for block in blocks:
            if block in self._offsets and (part := block.overlap(box)):
                rows = np.empty((part.height, block.width, channels), np.uint8)
                with self._lock, scratch_errors():
                    self._file.seek(self._offsets[block] + (part.top - block.top) * block.width * channels)
                    self._file.readinto(rows.data)
                pixels[part.within(box)] = rows[:, part.within(block)[1]]
        return pixels


@contextmanager
def scratch_errors() -> Iterator[None]:
    """Turn a failure of the temporary folder into a `ScanError` that says how much room a scan needs."""
    try:
        yield
    except OSError as error:
        raise ScanError(
            f"cannot keep the scan in the temporary folder: {error.strerror or error}; "
            "set TMPDIR to a folder with 10 MB free for each megapixel"
        ) from error
