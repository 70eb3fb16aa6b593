"""Takes one scan as far as its graph."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from bornage import detection, segmentation
from bornage.arguments import Progress
from bornage.arrays import Floats
from bornage.detection import Symbols, load_detector
from bornage.detection.trial import has_symbols
from bornage.errors import GeoreferenceError
from bornage.ingestion import Sheet, SheetReader, open_sheet
from bornage.ingestion.pool import tile_pool
from bornage.inputs.survey import Survey
from bornage.models.classifier import own_classifiers, release_memory
from bornage.models.engine import LocalModels, Models, OnnxNetwork, open_model
from bornage.ocr import Label, load_engine
from bornage.pipeline.zoom_trial import ZoomTrial, read_labels
from bornage.segmentation import Layout, layout, segment
from bornage.settings import Settings
from bornage.tiling import Box, Grid
from bornage.vectorization import SheetGraph, build_graph
from bornage.vectorization.review import inset_items

TILE_STAGES = ("segmentation", "ocr", "detection")
Traced: TypeAlias = tuple[Sheet, SheetGraph]
"""A sheet, and its graph."""


class Networks:
    """These networks look at the tiles of a run."""

    def __init__(self, ocr: str, models: Models, *, surveyed: bool) -> None:
        self.lines = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, models)
        self.engine = load_engine(ocr, models)
        self.detector = load_detector(models, surveyed=surveyed)
        overview = open_model(layout.TASK, models).card.version
        self.versions = versions(
            self.lines.card.version, self.engine.version, self.detector.version, overview
        )


def versions(lines: str, ocr: str, symbols: str, overview: str) -> str:
    """Return the versions of the networks as the layer of sheets states them."""
    return f"{segmentation.TASK} {lines}, ocr {ocr}, {detection.TASK} {symbols}, {layout.TASK} {overview}"


class PreviewNetworks:
    """These networks look at a whole sheet before it is cut into tiles."""

    def __init__(self, models: Models) -> None:
        self.zoom_trial = ZoomTrial(models)
        self.layout = OnnxNetwork(layout.TASK, layout.OUTPUTS, models)
        lines, shipped = (open_model(segmentation.TASK, each).card.version for each in (models, None))
        self.detector = load_detector(models, surveyed=True)
        self.layout_classes = lines == shipped
        """A user's own line network knows the classes of their plans better than the layout does."""


@dataclass(frozen=True)
class Ingested:
    """An ingested sheet is decoded, measured and divided into tiles."""

    sheet: Sheet
    reader: SheetReader
    boxes: list[Box]
    """The largest first, so that no core waits long for the last."""
    survey_px: Floats
    layout: Layout


@contextmanager
def ingest(
    path: Path,
    name: str,
    scale: int | None,
    settings: Settings,
    survey: Survey | None,
    grid: Grid,
    networks: PreviewNetworks,
) -> Iterator[Ingested]:
    """Decode a scan, choose its zooms, find its layout, and yield it with the boxes of its tiles."""
    gcps = _path(settings.gcps)
    with open_sheet(
        path,
        crs=settings.crs,
        gcps=gcps,
        transform=settings.transform,
        will_search=True,
        dpi=settings.dpi,
        zoom=settings.zoom,
        choose_zooms=networks.zoom_trial,
    ) as reader:
        found, sheet = layout.find_layout(
            reader, networks.layout, networks.zoom_trial.lines, classes=networks.layout_classes
        )
        sheet = replace(sheet, name=name, scale=scale)
        reader.drawing &= found.near_map(reader.drawing.shape)
        if not survey:  # on a survey point, even a faint symbol counts
            sheet = replace(sheet, has_symbols=has_symbols(reader, networks.detector))
        boxes = sorted(reader.boxes(grid), key=lambda box: -box.width * box.height)
        yield Ingested(sheet, reader, boxes, survey.on(sheet) if survey else np.empty((0, 2)), found)


def graph_of(
    sheet: Sheet,
    maps: segmentation.SheetMaps,
    labels: Iterable[Iterable[Label]],
    symbols: Iterable[Symbols],
    *,
    searched: bool,
    models: Path | None = None,
) -> SheetGraph:
    """Return a sheet's graph in working pixels, from what was found on each tile."""
    found = detection.merge_tiles(symbols, searched=searched)
    if not (searched or sheet.georeference.is_placed or len(found)):
        raise GeoreferenceError(
            f"{sheet.source} has no georeference, which this model of symbols needs beforehand: give --gcps"
        )
    graph = build_graph(
        maps, list(chain(*labels)), lambda: found, sheet.outline, searched=searched, models=models
    )
    return replace(graph, review_items=(*graph.review_items, *inset_items(graph, maps.layout)))


class Findings(NamedTuple):
    """Findings hold what the networks found on each tile of a sheet."""

    sheet: Sheet
    maps: segmentation.SheetMaps
    labels: list[list[Label]]
    symbols: list[Symbols]


class Tracer:
    """Takes one sheet after another as far as its graph, with the networks loaded once."""

    def __init__(self, settings: Settings, grid: Grid, progress: Progress, survey: Survey | None) -> None:
        self._settings, self._grid, self._progress, self._survey = settings, grid, progress, survey
        models = LocalModels(_path(settings.models), settings.device)
        self._networks = Networks(settings.ocr, models, surveyed=survey is not None)
        self._preview = PreviewNetworks(models)
        self.models = self._networks.versions + own_classifiers(models.folder)

    def trace(self, path: Path, name: str, scale: int | None) -> Traced:
        """Return one scan's sheet, and its graph in map coordinates."""
        with tile_pool() as pool, self.begin(pool, path, name, scale) as finish:
            sheet, graph = finish()
        return sheet, graph.placed(sheet.to_map)

    @contextmanager
    def begin(
        self, pool: Executor, path: Path, name: str, scale: int | None
    ) -> Iterator[Callable[[], Traced]]:
        """Decode a scan and leave its tiles to the pool, which works on them while the caller goes on.

        Yield the function that waits for them and makes the graph.
        """
        searched, models = self._networks.detector.searches, _path(self._settings.models)
        with (
            tempfile.TemporaryDirectory(prefix="bornage-") as scratch,
            self.run_networks(pool, path, name, scale, Path(scratch)) as findings,
        ):

            def finish() -> Traced:
                found = findings()
                release_memory()
                return found.sheet, graph_of(*found, searched=searched, models=models)

            yield finish

    @contextmanager
    def run_networks(
        self, pool: Executor, path: Path, name: str, scale: int | None, scratch: Path
    ) -> Iterator[Callable[[], Findings]]:
        """Start the networks on a scan, and yield the function that awaits them. Maps go to `scratch`."""
        lines, engine, detector = self._networks.lines, self._networks.engine, self._networks.detector
        with ingest(path, name, scale, self._settings, self._survey, self._grid, self._preview) as scan:
            sheet, maps = scan.sheet, segmentation.SheetMaps(scratch, scan.layout)

            def process(box: Box) -> tuple[list[Label], Symbols]:
                tile = scan.reader.tile(box, self._grid.halo_px)
                maps.add(segment(tile, sheet.paper_rgb, lines))
                return read_labels(engine, tile, sheet), detector.detect(tile, sheet, scan.survey_px)

            def finish() -> Findings:
                # Each tile passes through all three stages at once, so they share the progress.
                steps = [
                    (stage, done / len(futures)) for stage in TILE_STAGES for done in range(len(futures))
                ]
                for index, (stage, share) in enumerate(steps):
                    self._progress(name, stage, share)
                    futures[index // len(TILE_STAGES)].result()
                self._progress(name, "vectorization", 0)
                found = [future.result() for future in futures]
                return Findings(sheet, maps, [labels for labels, _ in found], [each for _, each in found])

            release_memory()
            futures = [pool.submit(process, box) for box in scan.boxes]
            try:
                yield finish
            finally:  # tiles that have begun must end before their scan is closed
                wait([future for future in futures if not future.cancel()])


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None
