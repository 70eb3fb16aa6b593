"""Takes one scan as far as its graph."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeAlias, TypeVar

import cv2
import numpy as np

from bornage import detection, segmentation
from bornage.detection import load_detector
from bornage.ingestion import Sheet, SheetReader, Tile, open_sheet
from bornage.matching import Survey
from bornage.models.engine import OnnxNetwork
from bornage.ocr import load_engine
from bornage.settings import Settings
from bornage.tiling import Box, Grid
from bornage.vectorization import SheetGraph, build_graph

T = TypeVar("T")
Progress: TypeAlias = Callable[[str, str, float], None]
"""Is told a sheet's name, the stage that it is in, and the share of that stage that is done."""

MOST_WORKERS = 8
"""Each holds a tile's activations in memory, and more than these would wait for the reader."""


class Tracer:
    """Takes one sheet after another as far as its graph, with the networks loaded once."""

    def __init__(self, settings: Settings, grid: Grid, progress: Progress, survey: Survey | None) -> None:
        self._settings, self._grid, self._progress, self._survey = settings, grid, progress, survey
        self._network = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, _path(settings.models))
        self._engine = load_engine(settings.ocr, _path(settings.models))
        self._detector = load_detector(_path(settings.models), surveyed=survey is not None)
        self.models = (
            f"{segmentation.TASK} {self._network.card.version}, ocr {self._engine.version}, "
            f"{detection.TASK} {self._detector.version}"
        )

    def trace(self, path: Path, name: str, scale: int | None) -> tuple[Sheet, SheetGraph]:
        """The sheet, and its graph in map coordinates."""
        settings = self._settings
        self._progress(name, "ingestion", 0)
        with (
            open_sheet(
                path, crs=settings.crs, gcps=_path(settings.gcps), dpi=settings.dpi, zoom=settings.zoom
            ) as reader,
            tempfile.TemporaryDirectory(prefix="bornage-") as scratch,
        ):
            sheet = replace(reader.sheet, name=name, scale=scale)
            survey_px = self._survey.on(sheet) if self._survey else np.empty((0, 2))
            maps, paper = segmentation.SheetMaps(Path(scratch)), sheet.paper_rgb
            # The largest first, so that no core waits long for the last.
            boxes = sorted(reader.boxes(self._grid), key=lambda box: -box.width * box.height)
            self._each_tile(
                reader,
                boxes,
                name,
                "segmentation",
                lambda tile: maps.add(segmentation.segment(tile, paper, self._network)),
            )
            labels = self._each_tile(reader, boxes, name, "ocr", lambda tile: self._engine.read(tile, paper))
            symbols = self._each_tile(
                reader, boxes, name, "detection", lambda tile: self._detector.detect(tile, sheet, survey_px)
            )
            self._progress(name, "vectorization", 0)
            found, searched = self._detector.gathered(symbols), self._detector.searches
            graph = build_graph(maps, list(chain(*labels)), found, sheet.outline, searched=searched)
            return sheet, graph.placed(sheet.to_map)

    def _each_tile(
        self, reader: SheetReader, boxes: list[Box], name: str, stage: str, work: Callable[[Tile], T]
    ) -> list[T]:
        results = []
        self._progress(name, stage, 0)
        with _tile_pool() as pool:
            for result in pool.map(lambda box: work(reader.tile(box, self._grid.halo_px)), boxes):
                results.append(result)
                self._progress(name, stage, len(results) / len(boxes))
        return results


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None


@contextmanager
def _tile_pool() -> Iterator[ThreadPoolExecutor]:
    """One thread a core. OpenCV's own threads would only take turns with them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(min(cores or 1, MOST_WORKERS)) as pool:
            yield pool
    finally:
        cv2.setNumThreads(before)
