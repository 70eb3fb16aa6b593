"""Takes one scan as far as its graph."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from bornage import detection, segmentation
from bornage.arguments import Progress
from bornage.arrays import Floats
from bornage.detection import Symbols, load_detector
from bornage.errors import GeoreferenceError
from bornage.ingestion import Sheet, SheetReader, Tile, open_sheet
from bornage.ingestion.pool import tile_pool
from bornage.inputs.survey import Survey
from bornage.models.classifier import own_classifiers
from bornage.models.engine import LocalModels, Models, OnnxNetwork, open_model
from bornage.ocr import Label, load_engine
from bornage.pipeline.zoom_trial import ZoomTrial, read_labels
from bornage.segmentation import Layout, layout, segment
from bornage.settings import Settings
from bornage.tiling import Box, Grid
from bornage.vectorization import SheetGraph, build_graph

T = TypeVar("T")
Traced: TypeAlias = tuple[Sheet, SheetGraph]
"""A sheet, and its graph."""


class Networks:
    """What looks at the tiles of a run."""

    def __init__(self, ocr: str, models: Models, *, surveyed: bool) -> None:
        self.lines = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, models)
        self.engine = load_engine(ocr, models)
        self.detector = load_detector(models, surveyed=surveyed)
        overview = open_model(layout.TASK, models).card.version
        self.versions = versions(
            self.lines.card.version, self.engine.version, self.detector.version, overview
        )


def versions(lines: str, ocr: str, symbols: str, overview: str) -> str:
    """As the layer of sheets states them."""
    return f"{segmentation.TASK} {lines}, ocr {ocr}, {detection.TASK} {symbols}, {layout.TASK} {overview}"


class PreviewNetworks:
    """The networks that look at a whole sheet before it is cut into tiles."""

    def __init__(self, models: Models) -> None:
        self.zoom_trial = ZoomTrial(models)
        self.layout = OnnxNetwork(layout.TASK, layout.OUTPUTS, models)
        lines, shipped = (open_model(segmentation.TASK, each).card.version for each in (models, None))
        self.layout_classes = lines == shipped
        """A user's own line network knows the classes of their plans better than the layout does."""


@dataclass(frozen=True)
class Ingested:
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
        found, sheet = layout.find_layout(reader, networks.layout, classes=networks.layout_classes)
        sheet = replace(sheet, name=name, scale=scale)
        reader.drawing &= found.near_map(reader.drawing.shape)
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
    found = cache(lambda: detection.merge_tiles(symbols, searched=searched))
    if not (searched or sheet.georeference.is_placed or len(found())):
        raise GeoreferenceError(
            f"{sheet.source} has no georeference, which this model of symbols needs beforehand: give --gcps"
        )
    return build_graph(maps, list(chain(*labels)), found, sheet.outline, searched=searched, models=models)


class Findings(NamedTuple):
    """What the networks found on the tiles of a sheet. The symbols are awaited as they are read."""

    sheet: Sheet
    maps: segmentation.SheetMaps
    labels: list[list[Label]]
    symbols: Iterable[Symbols]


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
        """Decodes a scan and leaves its tiles to the pool, which works on them while the caller goes on.

        It gives the function that waits for them and makes the graph.
        """
        searched, models = self._networks.detector.searches, _path(self._settings.models)
        with (
            tempfile.TemporaryDirectory(prefix="bornage-") as scratch,
            self.run_networks(pool, path, name, scale, Path(scratch)) as findings,
        ):

            def finish() -> Traced:
                found = findings()
                return found.sheet, graph_of(*found, searched=searched, models=models)

            yield finish

    @contextmanager
    def run_networks(
        self, pool: Executor, path: Path, name: str, scale: int | None, scratch: Path
    ) -> Iterator[Callable[[], Findings]]:
        """Starts the networks on a scan, and gives the function that awaits them. Maps go to `scratch`."""
        lines, engine, detector = self._networks.lines, self._networks.engine, self._networks.detector
        with (
            ingest(path, name, scale, self._settings, self._survey, self._grid, self._preview) as scan,
            ExitStack() as tasks,
        ):

            def on_tiles(work: Callable[[Tile], T]) -> list[Future[T]]:
                read = partial(scan.reader.tile, halo_px=self._grid.halo_px)
                futures = [pool.submit(lambda box: work(read(box)), box) for box in scan.boxes]
                tasks.callback(_withdraw, futures)
                return futures

            sheet, paper, maps = (
                scan.sheet,
                scan.sheet.paper_rgb,
                segmentation.SheetMaps(scratch, scan.layout),
            )
            segmenting = on_tiles(lambda tile: maps.add(segment(tile, paper, lines)))
            reading = on_tiles(lambda tile: read_labels(engine, tile, sheet))
            detecting = on_tiles(lambda tile: detector.detect(tile, sheet, scan.survey_px))

            def finish() -> Findings:
                self._progress(name, "segmentation", 0)
                list(self._results(name, "segmentation", segmenting, "ocr"))
                labels = list(self._results(name, "ocr", reading, "detection"))
                symbols = self._results(name, "detection", detecting, "vectorization")
                return Findings(sheet, maps, labels, symbols)

            yield finish

    def _results(self, name: str, stage: str, futures: list[Future[T]], then: str) -> Iterator[T]:
        for done, future in enumerate(futures, 1):
            yield future.result()
            self._progress(name, stage, done / len(futures))
        self._progress(name, then, 0)


def _withdraw(futures: list[Future[T]]) -> None:
    """Those that have begun must end before their scan is closed."""
    wait([future for future in futures if not future.cancel()])


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None
