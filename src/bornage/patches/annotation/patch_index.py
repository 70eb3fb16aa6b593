"""Lists the patches of the sheets that are being labelled, in any of several orders."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from bornage.arguments import Progress
from bornage.arrays import Ints
from bornage.errors import SettingsError
from bornage.ingestion import Sheet
from bornage.ingestion.decoding import Decoded
from bornage.ingestion.pool import tile_pool
from bornage.models.engine import Network
from bornage.patches.cutting import PatchGrid, Window, open_pixels, with_context
from bornage.patches.ids import by_name, find_sheet, with_stems
from bornage.patches.labels import Patch
from bornage.patches.options import Length
from bornage.patches.prediction import measure_patches
from bornage.patches.tables import STATISTICS
from bornage.tiling import Box

LARGEST_PICTURE_PX = 1200
SEED = 1888
"""The random order is the same each time, so that two people can label the same sample."""


@dataclass(frozen=True)
class _OpenSheet:
    name: str
    grid: PatchGrid
    pixels: Decoded
    indices: Ints
    """The numbers on the grid of the patches that are not wholly masked."""


class PatchIndex:
    """Holds the unmasked patches of the sheets that are being labelled, numbered from 0 across sheets."""

    def __init__(self, sheets: Sequence[Sheet], size: Length) -> None:
        self.size = size
        self._grids = {sheet.source: PatchGrid.of(sheet, size) for sheet in sheets}
        self._known = with_stems(by_name(list(self._grids)))
        self._sheets: list[_OpenSheet] = []
        self.ordered = cache(self._ordered)

    def check(self, patches: Iterable[Patch], source: object) -> None:
        """Raise if all the labels of a sheet are for patches of another size."""
        fits: dict[Path, bool] = {}
        for name, box in patches:
            if path := find_sheet(name, self._known):
                fits[path] = fits.get(path) or self._grids[path].index(box) is not None
        if misfits := [path.name for path, fit in fits.items() if not fit]:
            raise SettingsError(
                f"{source} labels {misfits[0]} in patches of another size than {self.size}: "
                "give that --size, or name a new file"
            )

    def load(self, stack: ExitStack, network: Network | None, progress: Progress) -> None:
        """Decodes the sheets for as long as the stack lasts."""
        measurements = []
        with tile_pool() as pool:
            for number, (path, grid) in enumerate(self._grids.items()):
                progress(path.name, "reading", number / len(self._grids))
                pixels = stack.enter_context(open_pixels(path))
                indices, *measured = measure_patches(pixels, grid, network, pool.map)
                self._sheets.append(_OpenSheet(path.name, grid, pixels, indices))
                measurements.append(measured)
        self._statistics, self.probabilities = map(np.concatenate, zip(*measurements, strict=True))
        self._starts = np.cumsum([0, *(len(held.indices) for held in self._sheets)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def patch(self, number: int) -> tuple[str, Box]:
        """Return the name of a patch's sheet, and its box."""
        held, index = self._locate(number)
        return held.name, held.grid.box(index)

    def numbers(self, patches: Iterable[Patch]) -> Iterable[int]:
        """Yield the number of each of these patches that the index holds."""
        sheets = dict(zip(self._grids, zip(self._sheets, self._starts, strict=False), strict=True))
        for name, box in patches:
            if path := find_sheet(name, self._known):
                held, start = sheets[path]
                if (index := held.grid.index(box)) is not None:
                    first, last = np.searchsorted(held.indices, (index, index + 1))
                    yield from range(start + first, start + last)

    def picture(self, number: int, context: float) -> bytes:
        """Return a square PNG file of a patch in its context."""
        held, index = self._locate(number)
        box = with_context(held.grid.whole(index), context)
        view = Window.of(held.pixels, box).view(box, min(max(box.width, box.height), LARGEST_PICTURE_PX))
        return bytes(cv2.imencode(".png", view[..., ::-1])[1])

    def _locate(self, number: int) -> tuple[_OpenSheet, int]:
        sheet = int(np.searchsorted(self._starts, number, "right")) - 1
        return self._sheets[sheet], int(self._sheets[sheet].indices[number - self._starts[sheet]])

    def _ordered(self, order: str) -> Ints:
        shuffled = np.random.default_rng(SEED).permutation(len(self))
        mean, spread = (self._statistics[:, STATISTICS.index(name)] for name in ("mean_pixel", "std_pixel"))
        sureness = self.probabilities.max(axis=1, initial=0)
        keys = {"dark": mean, "light": -mean, "plain": spread, "busy": -spread, "doubt": sureness}
        return shuffled[np.argsort(keys[order][shuffled], kind="stable")] if order in keys else shuffled
