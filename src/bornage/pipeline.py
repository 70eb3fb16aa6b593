"""The whole way from scans to layers, in one process."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from bornage.batch import in_one_system, sheet_names
from bornage.catalogue import Catalogue, read_catalogue
from bornage.errors import BornageError, ScanError, SettingsError, SkippedScanWarning
from bornage.ingestion import Sheet, find_scans
from bornage.layers import Layers, concat_layers
from bornage.matching import References, match
from bornage.settings import Settings
from bornage.tiling import Grid
from bornage.tracer import Progress, Tracer

Scans: TypeAlias = str | Path | Iterable[str | Path]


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
    catalogue = read_catalogue(Path(settings.sheets)) if settings.sheets else Catalogue()
    entries = catalogue.describe(paths, settings.scale)
    references = References.read(settings)
    tracer = Tracer(settings, grid or Grid(), progress, references.survey)
    traced, errors = [], {}
    for path, name, entry in zip(paths, sheet_names(paths), entries, strict=True):
        try:
            sheet, graph = tracer.trace(path, name, entry.scale)
            traced.append((replace(sheet, commune=entry.commune, date=entry.date), graph))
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
    layers = concat_layers(list(match(sheets, graphs, settings, references, tracer.models)))
    return Result(layers, tuple(sheets), {path: str(error) for path, error in errors.items()})
