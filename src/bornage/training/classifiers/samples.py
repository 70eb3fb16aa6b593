"""Runs generated plans through ingestion and the networks, and keeps what those find beside the truth."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from bornage import detection
from bornage.arguments import no_progress
from bornage.arrays import Bytes, Floats, Geometries
from bornage.generator import Plan, generate_plan, installed_fonts
from bornage.generator.sampling import Rng
from bornage.ingestion import Sheet
from bornage.ingestion.pool import tile_pool
from bornage.ocr import Label
from bornage.pipeline.tracer import Tracer
from bornage.segmentation import SheetMaps
from bornage.settings import Settings
from bornage.tiling import Grid

log = logging.getLogger(__name__)
SEED = 7
"""It keeps these plans apart from those that the networks learnt, and from the benchmarks'."""


@dataclass(frozen=True)
class PlanSample:
    """A generated plan, and all that vectorization would be given of it."""

    plan: Plan
    sheet: Sheet
    maps: SheetMaps
    labels: list[Label]
    symbols: detection.Symbols

    @property
    def lines(self) -> list[Floats]:
        """The true boundaries, in the pixels of the maps."""
        return [path / self.sheet.to_scan(np.ones(2)) for path, _ in self.plan.lines]

    def in_working_px(self, shapes: Geometries) -> Geometries:
        """Returns shapes of the plan's truth in the pixels of the maps."""
        scaled: Geometries = shapely.transform(shapes, lambda xy: xy / self.sheet.to_scan(np.ones(2)))
        return scaled


def plan_samples(numbers: Iterable[int], scratch: Path, models: Path | None = None) -> Iterator[PlanSample]:
    """Yields a sample for each number. Every third is a whole sheet. Their maps stay in `scratch`."""
    tracer, fonts = Tracer(Settings(models=models), Grid(), no_progress, None), installed_fonts()
    for number in numbers:
        whole, folder = number % 3 == 0, scratch / str(number)
        size_px = (1600, 1200) if whole else (1024, 1024)
        plan = generate_plan((SEED, number), *size_px, whole_sheet=whole, varied=True, fonts=fonts)
        plan = replace(plan, rgb=_degraded(Rng((SEED, number, 1)), plan.rgb))
        folder.mkdir(parents=True)
        Image.fromarray(plan.rgb).save(scan := folder / "plan.jpg", quality=90)
        log.info("reading plan %d", number + 1)
        yield PlanSample(plan, *read_scan(tracer, scan, folder))


def read_scan(
    tracer: Tracer, scan: Path, folder: Path
) -> tuple[Sheet, SheetMaps, list[Label], detection.Symbols]:
    """Returns all that the networks find on a scan. Its maps stay in `folder`."""
    with tile_pool() as pool, tracer.run_networks(pool, scan, "plan", None, folder) as findings:
        found = findings()
        symbols = detection.merge_tiles(found.symbols, searched=True)
    return found.sheet, found.maps, list(chain(*found.labels)), symbols


def _degraded(rng: Rng, rgb: Bytes) -> Bytes:
    """The networks are surer of generated plans than of real ones, so most are faded, blurred and grainy."""
    if rng.odds(0.25):
        return rgb
    size = rgb.shape[1::-1]
    wash = cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)).astype(np.float32)
    fading = cv2.resize(rng.normal(rng.between(0.5, 1), 0.2, (16, 16)).astype(np.float32), size)
    faded = wash + (rgb - wash) * fading.clip(0.2, 1)[..., None]
    grain = rng.standard_normal((*rgb.shape[:2], 1), np.float32) * rng.between(0, 7)
    return np.asarray(cv2.GaussianBlur(faded + grain, (0, 0), rng.between(0.3, 0.8)).clip(0, 255), np.uint8)
