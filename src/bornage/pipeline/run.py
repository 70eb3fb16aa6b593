"""The whole way from scans to layers, in one process."""

import tempfile
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from bornage import arguments
from bornage.arguments import Files, Progress, no_progress
from bornage.batch import reprojected_graph, sheet_names, to_common_crs
from bornage.errors import (
    BornageError,
    CheckpointError,
    ScanError,
    SettingsError,
    SkippedScanWarning,
    UnlistedScanWarning,
    cause_of,
)
from bornage.ingestion import Sheet, find_scans
from bornage.ingestion.pool import staggered, tile_pool
from bornage.inputs.sheet_table import SheetEntry, SheetTable, read_sheet_table
from bornage.layers import Layers
from bornage.matching import Prepared, References, match
from bornage.output.parts import gathered
from bornage.output.update import Motion
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.preflight import HeaderReader, coverage_warnings, header, tracing_key
from bornage.pipeline.sheet_replacement import register_sheets, replace_sheets
from bornage.pipeline.tracer import Traced, Tracer
from bornage.settings import Settings
from bornage.storage import Archive, Kept
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph

Fetch: TypeAlias = Callable[[str], Traced]
"""Gives a sheet as it was traced, and its graph, by its key."""


@dataclass(frozen=True)
class Result:
    layers: Layers
    sheets: tuple[Sheet, ...]
    failures: dict[str, str]
    """The cause for each scan that was left out."""


@dataclass(frozen=True)
class Job:
    """Scans that are traced. They are matched as `parts` is read, which needs their spool."""

    parts: Iterator[Layers]
    sheets: tuple[Sheet, ...]
    """Those of the scans that were given. The parts of an update cover the result's other sheets too."""
    failures: dict[str, str]
    replaced: dict[str, Motion]
    """The sheets of an updated result whose scans have changed, and how that moves their drawing."""
    resumed: int = 0
    """How many sheets an interrupted run had traced."""


def vectorize(scans: Files, *, resume: str | Path | None = None, **settings: Any) -> Layers:
    """The layers of one or more scans or folders, as GeoDataFrames. The keywords are those of `Settings`.

    A scan that fails among others gives a `SkippedScanWarning`. If all fail, a `BornageError` is raised.
    With a folder for `resume`, a call that was interrupted goes on from the sheets that it had traced.
    """
    result = run(scans, Settings(**settings), resume=resume)
    for cause in result.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return result.layers


def run(
    scans: Files,
    settings: Settings,
    progress: Progress = no_progress,
    grid: Grid | None = None,
    *,
    resume: str | Path | None = None,
) -> Result:
    given = arguments.paths(scans)
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        spool = Checkpoints(Path(resume or scratch), str([scan.resolve() for scan in given]))
        job = start(
            given, settings, spool, progress, lambda gap: warnings.warn(gap, UnlistedScanWarning, 6), grid
        )
        result = Result(gathered(job.parts), job.sheets, job.failures)
        spool.clear()
    return result


def start(
    scans: Sequence[Path],
    settings: Settings,
    spool: Checkpoints,
    progress: Progress,
    warn: Callable[[str], None],
    grid: Grid | None = None,
    archive: Archive | None = None,
) -> Job:
    """Checks the job, and traces the scans that the spool lacks. `warn` is called before the long work.

    The sheets that are in the `archive` join the job, and the new ones go into it as they are matched.
    """
    paths, grid, kept = find_scans(scans), grid or Grid(), archive.kept if archive else []
    peek = cache(lambda path, scale: header(path, scale, settings)[0])
    names, entries, references = checked(paths, sheet_names(paths), settings, kept, warn, peek)
    tracer = Tracer(settings, grid, progress, references.survey)
    unchanged = {each.key: each.sheet.name for each in kept}
    traced: dict[str, Sheet] = {}
    errors: dict[str, BornageError] = {}
    resumed = 0

    def trace(pool: Executor, path: Path, name: str, entry: SheetEntry) -> Generator[None, None, None]:
        nonlocal resumed
        with _failing_alone(path, errors), ExitStack() as stack:
            key = tracing_key(path, entry.scale, settings, references.survey, grid, tracer.models)
            finish: Callable[[], Traced]
            if sheet := _spooled(spool, key):
                resumed += 1
            elif archive and key in unchanged:
                finish = partial(archive.traced, unchanged[key])
            else:
                finish = stack.enter_context(tracer.begin(pool, path, name, entry.scale))
            yield
            progress(name, "ingestion", 0)
            if not sheet:
                sheet, graph = finish()
                spool.put(key, sheet, graph)
            traced[key] = replace(sheet, name=name, source=path, commune=entry.commune, date=entry.date)

    progress(names[0], "ingestion", 0)
    with tile_pool() as pool:
        staggered(trace(pool, *scan) for scan in zip(paths, names, entries, strict=True))
    progress("result", "matching", 0)
    failed = {name: errors[name] for name in map(str, paths) if name in errors}
    job = join(traced, failed, spool.get, settings, references, tracer.models, archive)
    return replace(job, resumed=resumed)


def join(
    traced: Mapping[str, Sheet],
    failed: Mapping[str, BornageError],
    fetch: Fetch,
    settings: Settings,
    references: References,
    models: str,
    archive: Archive | None = None,
) -> Job:
    """The job of the sheets that are `traced`, by their keys. It raises if none is left."""
    errors, kept = dict(failed), archive.kept if archive else []
    keys, sheets = {}, []
    verdicts = to_common_crs(list(traced.values()), kept[0].sheet if kept else None) if traced else []
    for (key, sheet), verdict in zip(traced.items(), verdicts, strict=True):
        if isinstance(verdict, Sheet):
            keys[sheet.name] = key
            sheets.append(verdict)
        else:
            errors[str(sheet.source)] = verdict
    if not sheets:
        first, *more = errors.values()
        raise ScanError(f"all {len(errors)} scans failed, the first with: {first}") if more else first

    others = [each.sheet for each in kept if each.sheet.name not in keys]
    graphs, replaced = _Graphs([*sheets, *others], keys, fetch, archive), {}
    if archive:
        archive.sources = archive.sources.renewed(references, sheets, others)
        references = archive.sources.references(references, graphs.sheets)
        changed = {each.sheet.name for each in kept if keys.get(each.sheet.name, each.key) != each.key}
        replaced = {
            sheet.name: register_sheets(*archive.traced(sheet.name), sheet, graphs[index])
            for index, sheet in enumerate(sheets)
            if sheet.name in changed
        }
    parts = match(graphs.sheets, graphs, settings, references, models, graphs.keep)
    return Job(parts, tuple(sheets), {path: str(error) for path, error in errors.items()}, replaced)


def checked(
    paths: Sequence[Path],
    names: Sequence[str],
    settings: Settings,
    kept: Sequence[Kept],
    warn: Callable[[str], None],
    peek: HeaderReader,
) -> tuple[list[str], list[SheetEntry], References]:
    """The name of each scan and what is said of it, and the user's files."""
    if not paths:
        raise SettingsError("no scan was given")
    if settings.gcps and len(paths) > 1:
        raise SettingsError("control points belong to one scan: for several, put SCAN.points beside each")
    catalogue = read_sheet_table(Path(settings.sheets)) if settings.sheets else SheetTable()
    entries = catalogue.describe(paths, settings.scale)
    names, entries = replace_sheets(paths, names, entries, kept, peek)
    for gap in catalogue.gaps(paths):
        warn(gap)
    references = References.read(settings)
    for gap in coverage_warnings(references, paths, entries, [each.sheet for each in kept], settings, peek):
        warn(gap)
    return names, entries, references


@contextmanager
def _failing_alone(path: Path, errors: dict[str, BornageError]) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except BornageError as error:
        errors[str(path)] = type(error)(str(error))  # without the frames, which hold the sheet's arrays
    except Exception as error:  # whatever it is, it must not cost a night's other sheets
        errors[str(path)] = ScanError(f"{path}: could not be vectorized ({cause_of(error)})")


def _spooled(spool: Checkpoints, key: str) -> Sheet | None:
    with suppress(CheckpointError):
        return spool.get(key)[0]
    return None


@dataclass(frozen=True)
class _Graphs(Sequence[SheetGraph | Prepared]):
    """The graphs of sheets in the result's CRS, read from disk each time that one is asked for."""

    sheets: Sequence[Sheet]
    keys: Mapping[str, str]
    """Of those that were traced now, by name. The others are in the archive."""
    fetch: Fetch
    archive: Archive | None

    def __len__(self) -> int:
        return len(self.sheets)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, sheets=self.sheets[index])
        sheet = self.sheets[index]
        if self.archive and sheet.name not in self.keys:
            return self.archive.get(sheet.name)
        as_traced, graph = self.fetch(self.keys[sheet.name])
        return reprojected_graph(graph, as_traced, sheet)

    def keep(self, prepared: Prepared) -> None:
        if self.archive:
            self.archive.put(prepared, self.keys[prepared.sheet.name])
