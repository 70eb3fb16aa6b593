"""The whole way from scans to layers, in one process."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import cv2

from bornage import segmentation
from bornage.batch import in_one_system, sheet_names
from bornage.errors import BornageError, ScanError, SettingsError, SkippedScanWarning
from bornage.ingestion import Sheet, SheetReader, Tile, find_scans, open_sheet
from bornage.layers import Layers
from bornage.matching import match, read_register
from bornage.models.engine import OnnxNetwork
from bornage.ocr import load_engine
from bornage.settings import Settings
from bornage.tiling import Box, Grid
from bornage.vectorization import SheetGraph, build_graph

T = TypeVar("T")
Scans: TypeAlias = str | Path | Iterable[str | Path]
Progress: TypeAlias = Callable[[str, str, float], None]
"""Is told a sheet's name, the stage that it is in, and the share of that stage that is done."""

MOST_WORKERS = 8
"""Each holds a tile's activations in memory, and more than these would wait for the reader."""


@dataclass(frozen=True)
class Result:
    layers: Layers
    sheets: tuple[Sheet, ...]
    failures: dict[str, str]
    """The cause for each scan that was left out."""


def vectorize(scans: Scans, **settings: Any) -> Layers:
    """The layers of one or more scans or folders, as GeoDataFrames. The keywords are those of `Settings`.

    A scan that fails among others gives a `SkippedScanWarning`. If all fail, a `BornageError` is raised.
    """
    result = run(scans, Settings(**settings))
    for cause in result.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return result.layers


def run(
    scans: Scans, settings: Settings, progress: Progress = lambda *_: None, grid: Grid | None = None
) -> Result:
    paths = find_scans(map(Path, [scans] if isinstance(scans, str | Path) else scans))
    if not paths:
        raise SettingsError("no scan was given")
    if settings.gcps and len(paths) > 1:
        raise SettingsError("control points belong to one scan: for several, put SCAN.points beside each")
    register = read_register(Path(settings.register)) if settings.register else frozenset()
    tracer = _Tracer(settings, grid or Grid(), progress)
    traced, errors = [], {}
    for path, name in zip(paths, sheet_names(paths), strict=True):
        try:
            traced.append(tracer.trace(path, name))
        except BornageError as error:
            errors[str(path)] = type(error)(str(error))  # without the frames, which hold the sheet's arrays
        except Exception as error:  # whatever it is, it must not cost a night's other sheets
            errors[str(path)] = ScanError(f"{path}: could not be vectorized ({error!r})")
    if not traced:
        first, *others = errors.values()
        raise ScanError(f"all {len(errors)} scans failed, the first with: {first}") if others else first

    sheets, graphs = [], []
    for (sheet, graph), verdict in zip(traced, in_one_system([sheet for sheet, _ in traced]), strict=True):
        if isinstance(verdict, Sheet):
            sheets.append(verdict)
            graphs.append(graph)
        else:
            errors[str(sheet.source)] = verdict
    progress("result", "matching", 0)
    layers = match(sheets, graphs, settings, register, tracer.models)
    return Result(layers, tuple(sheets), {path: str(error) for path, error in errors.items()})


class _Tracer:
    """Takes one sheet after another as far as its graph, with the networks loaded once."""

    def __init__(self, settings: Settings, grid: Grid, progress: Progress) -> None:
        self._settings, self._grid, self._progress = settings, grid, progress
        self._network = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, _path(settings.models))
        self._engine = load_engine(settings.ocr, _path(settings.models))
        self.models = f"{segmentation.TASK} {self._network.card.version}, ocr {self._engine.version}"

    def trace(self, path: Path, name: str) -> tuple[Sheet, SheetGraph]:
        settings = self._settings
        self._progress(name, "ingestion", 0)
        with (
            open_sheet(
                path, crs=settings.crs, gcps=_path(settings.gcps), dpi=settings.dpi, zoom=settings.zoom
            ) as reader,
            tempfile.TemporaryDirectory(prefix="bornage-") as scratch,
        ):
            sheet = replace(reader.sheet, name=name)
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
            self._progress(name, "vectorization", 0)
            return sheet, build_graph(maps, list(chain(*labels)), sheet.outline).placed(sheet.to_map)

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
