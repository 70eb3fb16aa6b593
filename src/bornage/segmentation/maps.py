"""The segmented tiles of a sheet, kept on disk and read back by any window."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bornage.arrays import Bytes
from bornage.legend import Cover
from bornage.segmentation.segment import TileMaps, coarse
from bornage.tiling import Box

WINDOW_PX = 1024


class SheetMaps:
    """Where no tile was added, on blank paper and beyond the sheet, every map is 0."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tiles_in: dict[Box, list[Box]] = defaultdict(list)

    def add(self, tile: TileMaps) -> None:
        for name in ("line", "cover", "ink", "hook", "tint", "hues", "pen"):
            self._file(name, tile.box).write_bytes(getattr(tile, name).tobytes())
        for window in _windows_over(tile.box):
            self._tiles_in[window].append(tile.box)

    def windows(self) -> list[Box]:
        """Windows that cover every tile, and lie alike however the sheet was cut into tiles."""
        return sorted(self._tiles_in)

    def line(self, window: Box) -> Bytes:
        return self._read("line", window)

    def cover(self, window: Box) -> Bytes:
        return self._read("cover", window, len(Cover))

    def ink(self, window: Box) -> Bytes:
        return self._read("ink", window)

    def hook(self, window: Box) -> Bytes:
        return self._read("hook", window)

    def tint(self, window: Box) -> Bytes:
        return self._read("tint", window, 3)

    def hues(self, window: Box) -> Bytes:
        return self._read("hues", window, 2)

    def pen(self, window: Box) -> Bytes:
        return self._read("pen", window)

    def _read(self, name: str, window: Box, *channels: int) -> Bytes:
        scaled = (lambda box: box) if name in ("line", "pen") else coarse
        wanted = scaled(window)
        picture = np.zeros((wanted.height, wanted.width, *channels), np.uint8)
        for box in {box for near in _windows_over(window) for box in self._tiles_in.get(near, ())}:
            whole = scaled(box)
            if part := whole.overlap(wanted):
                stored = np.memmap(  # which would resolve a Path each time, slowly
                    str(self._file(name, box)), np.uint8, "r", shape=(whole.height, whole.width, *channels)
                )
                picture[part.within(wanted)] = stored[part.within(whole)]
        return picture

    def _file(self, name: str, box: Box) -> Path:
        return self._folder / f"{name}-{box.left}-{box.top}"


def _windows_over(box: Box) -> Iterator[Box]:
    for top in range(box.top // WINDOW_PX * WINDOW_PX, box.bottom, WINDOW_PX):
        for left in range(box.left // WINDOW_PX * WINDOW_PX, box.right, WINDOW_PX):
            yield Box(left, top, left + WINDOW_PX, top + WINDOW_PX)
