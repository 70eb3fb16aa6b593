"""The whole way from scans to layers, in one process."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from bornage.batch import in_one_system, moved, sheet_names
from bornage.catalogue import Catalogue, read_catalogue
from bornage.errors import (
    BornageError,
    ScanError,
    SettingsError,
    SkippedScanWarning,
    SpoolError,
    UnlistedScanWarning,
)
from bornage.ingestion import Sheet, find_scans
from bornage.layers import Layers
from bornage.matching import References, match
from bornage.output.parts import gathered
from bornage.prospect import check_survey, register_gaps, tracing_key
from bornage.settings import Settings
from bornage.spool import Spool
from bornage.tiling import Grid
from bornage.tracer import Progress, Tracer
from bornage.vectorization import SheetGraph

Scans: TypeAlias = str | Path | Iterable[str | Path]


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
    failures: dict[str, str]
    resumed: int
    """How many sheets an earlier run had traced."""


def vectorize(scans: Scans, *, resume: str | Path | None = None, **settings: Any) -> Layers:
    """The layers of one or more scans or folders, as GeoDataFrames. The keywords are those of `Settings`.

    A scan that fails among others gives a `SkippedScanWarning`. If all fail, a `BornageError` is raised.
    With a folder for `resume`, a call that was interrupted goes on from the sheets that it had traced.
    """
    result = run(scans, Settings(**settings), resume=resume)
    for cause in result.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return result.layers


def run(
    scans: Scans,
    settings: Settings,
    progress: Progress = lambda *_: None,
    grid: Grid | None = None,
    *,
    resume: str | Path | None = None,
) -> Result:
    given = [Path(scan) for scan in ([scans] if isinstance(scans, str | Path) else scans)]
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        spool = Spool(Path(resume or scratch), str([scan.resolve() for scan in given]))
        job = start(
            given, settings, spool, progress, lambda gap: warnings.warn(gap, UnlistedScanWarning, 5), grid
        )
        result = Result(gathered(job.parts), job.sheets, job.failures)
        spool.clear()
    return result


def start(
    scans: Sequence[Path],
    settings: Settings,
    spool: Spool,
    progress: Progress,
    warn: Callable[[str], None],
    grid: Grid | None = None,
) -> Job:
    """Checks the job, and traces the scans that the spool lacks. `warn` is called before the long work."""
    paths, grid = find_scans(scans), grid or Grid()
    if not paths:
        raise SettingsError("no scan was given")
    if settings.gcps and len(paths) > 1:
        raise SettingsError("control points belong to one scan: for several, put SCAN.points beside each")
    catalogue = read_catalogue(Path(settings.sheets)) if settings.sheets else Catalogue()
    entries = catalogue.describe(paths, settings.scale)
    for gap in catalogue.gaps(paths):
        warn(gap)
    references = References.read(settings)
    for gap in register_gaps(references.register, entries, settings):
        warn(gap)
    if references.survey:
        check_survey(references.survey, paths, entries, settings)

    tracer = Tracer(settings, grid, progress, references.survey)
    traced: dict[str, Sheet] = {}
    errors: dict[str, BornageError] = {}
    resumed = 0
    for path, name, entry in zip(paths, sheet_names(paths), entries, strict=True):
        try:
            progress(name, "ingestion", 0)
            key = tracing_key(path, entry.scale, settings, references.survey, grid, tracer.models)
            sheet, was_kept = _kept_or_traced(spool, key, partial(tracer.trace, path, name, entry.scale))
            traced[key] = replace(sheet, name=name, source=path, commune=entry.commune, date=entry.date)
            resumed += was_kept
        except SpoolError:
            raise
        except BornageError as error:
            errors[str(path)] = type(error)(str(error))  # without the frames, which hold the sheet's arrays
        except Exception as error:  # whatever it is, it must not cost a night's other sheets
            errors[str(path)] = ScanError(f"{path}: could not be vectorized ({error!r})")
    if not traced:
        first, *others = errors.values()
        raise ScanError(f"all {len(errors)} scans failed, the first with: {first}") if others else first

    placed = []
    for (key, sheet), verdict in zip(traced.items(), in_one_system(list(traced.values())), strict=True):
        if isinstance(verdict, Sheet):
            placed.append((key, verdict))
        else:
            errors[str(sheet.source)] = verdict
    progress("result", "matching", 0)
    sheets = tuple(sheet for _, sheet in placed)
    parts = match(sheets, _Graphs(spool, placed), settings, references, tracer.models)
    return Job(parts, sheets, {path: str(error) for path, error in errors.items()}, resumed)


def _kept_or_traced(
    spool: Spool, key: str, trace: Callable[[], tuple[Sheet, SheetGraph]]
) -> tuple[Sheet, bool]:
    with suppress(SpoolError):
        return spool.get(key)[0], True
    sheet, graph = trace()
    spool.put(key, sheet, graph)
    return sheet, False


@dataclass(frozen=True)
class _Graphs(Sequence[SheetGraph]):
    """The graphs of sheets in the result's CRS, read from the spool each time that one is asked for."""

    spool: Spool
    placed: Sequence[tuple[str, Sheet]]

    def __len__(self) -> int:
        return len(self.placed)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Graphs(self.spool, self.placed[index])
        key, sheet = self.placed[index]
        as_traced, graph = self.spool.get(key)
        return moved(graph, as_traced, sheet)
