"""The segmented tiles of a sheet, kept on disk and read back by any window."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bornage.arrays import Bytes, Ints
from bornage.ingestion.store import scratch_errors
from bornage.legend import Cover
from bornage.segmentation.layout import Layout
from bornage.segmentation.segment import TileMaps, coarse
from bornage.tiling import Box

WINDOW_PX = 1024


class SheetMaps:
    """Where no tile was added, on blank paper and beyond the sheet, every map is 0."""

    def __init__(self, folder: Path, layout: Layout | None = None) -> None:
        self.layout = layout
        self._folder = folder
        self._pieces_of: dict[Box, list[Box]] = defaultdict(list)

    def add(self, tile: TileMaps) -> None:
        pictures = vars(tile).copy()
        if tile.arrows is None:
            pictures["arrows"] = np.zeros_like(tile.hues)
        for window in _windows_over(tile.box):
            if piece := window.overlap(tile.box):
                for name in ("line", "cover", "ink", "hook", "arrows", "tint", "hues", "pen"):
                    cells = _cells(name, piece).within(_cells(name, tile.box))
                    with scratch_errors():
                        Path(self._file(name, piece)).write_bytes(pictures[name][cells].tobytes())
                self._pieces_of[window].append(piece)

    def windows(self) -> list[Box]:
        """Windows that cover every tile, and lie alike however the sheet was cut into tiles."""
        return sorted(self._pieces_of)

    def by_window(self, columns: Ints, rows: Ints) -> list[Ints]:
        """For each of the `windows` that holds any of these pixels, their indices."""
        keys = (columns // WINDOW_PX << 32) + rows // WINDOW_PX
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
        return [
            own for own in groups if _window_at(int(columns[own[0]]), int(rows[own[0]])) in self._pieces_of
        ]

    def line(self, window: Box) -> Bytes:
        return self._read("line", window)

    def cover(self, window: Box) -> Bytes:
        return self._read("cover", window, len(Cover))

    def ink(self, window: Box) -> Bytes:
        return self._read("ink", window)

    def hook(self, window: Box) -> Bytes:
        return self._read("hook", window)

    def arrows(self, window: Box) -> Bytes:
        return self._read("arrows", window, 2)

    def tint(self, window: Box) -> Bytes:
        return self._read("tint", window, 3)

    def hues(self, window: Box) -> Bytes:
        return self._read("hues", window, 2)

    def pen(self, window: Box) -> Bytes:
        return self._read("pen", window)

    def _read(self, name: str, window: Box, *channels: int) -> Bytes:
        wanted = _cells(name, window)
        picture = np.zeros((wanted.height, wanted.width, *channels), np.uint8)
        for piece in (piece for near in _windows_over(window) for piece in self._pieces_of.get(near, ())):
            whole = _cells(name, piece)
            if part := whole.overlap(wanted):
                rows, columns = part.within(whole)
                row_bytes = whole.width * math.prod(channels)
                stored = np.fromfile(
                    self._file(name, piece), np.uint8, part.height * row_bytes, offset=rows.start * row_bytes
                ).reshape(part.height, whole.width, *channels)
                if part == wanted:
                    return np.ascontiguousarray(stored[:, columns])
                picture[part.within(wanted)] = stored[:, columns]
        return picture

    def _file(self, name: str, piece: Box) -> str:
        return f"{self._folder}/{name}-{piece.left}-{piece.top}"


def _cells(name: str, box: Box) -> Box:
    return box if name in ("line", "pen") else coarse(box)


def _window_at(column: int, row: int) -> Box:
    left, top = column - column % WINDOW_PX, row - row % WINDOW_PX
    return Box(left, top, left + WINDOW_PX, top + WINDOW_PX)


def _windows_over(box: Box) -> Iterator[Box]:
    first = _window_at(box.left, box.top)
    for top in range(first.top, box.bottom, WINDOW_PX):
        for left in range(first.left, box.right, WINDOW_PX):
            yield _window_at(left, top)
