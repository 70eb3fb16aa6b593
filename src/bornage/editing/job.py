"""Rebuilds a result, all or nothing."""

import sqlite3
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pyogrio
from geopandas import GeoDataFrame

from bornage.editing.anew import place_anew
from bornage.editing.features import MARK_FIELD
from bornage.editing.fields import MARKED, tell_of_sheets
from bornage.editing.outcome import Outcome
from bornage.editing.record import check_record, take_record
from bornage.editing.rematching import rematch
from bornage.editing.result import Result
from bornage.editing.reviewing import list_edits
from bornage.editing.seams import clashes
from bornage.errors import CheckpointError, EditWarning, OutputError, SettingsError
from bornage.layers import SCHEMAS, Layers
from bornage.matching import References
from bornage.output import geopackage
from bornage.output.atomic import check_free, staged
from bornage.output.database import copy_database, opened
from bornage.settings import Settings

MOST_ROUNDS = 3
"""Where an update met edits, tying the lines together may show more of them to be obsolete."""


def rebuild(
    edited: str | Path,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    original: str | Path | None = None,
    gcps: str | Path | None = None,
    crs: str | None = None,
    scale: int | None = None,
    survey: str | Path | None = None,
    land_cover: str | Path | None = None,
) -> Layers:
    """The layers of an edited result, made consistent again, as GeoDataFrames.

    With `output` they are kept in a GeoPackage. An edit that cannot be honoured gives an `EditWarning`.
    """
    settings = Settings(gcps=gcps, crs=crs, scale=scale, survey=survey, land_cover=land_cover)
    with tempfile.TemporaryDirectory(prefix="bornage-") as folder:
        file = Path(output or Path(folder, "rebuilt.gpkg"))
        source = Path(original) if original else None
        for notice in run(Path(edited), file, settings, overwrite=overwrite, original=source).notices:
            warnings.warn(notice, EditWarning, stacklevel=2)
        names = set(pyogrio.list_layers(file)[:, 0])
        return {name: _read_layer(file, name) for name in SCHEMAS if name in names}


def _read_layer(file: Path, name: str) -> GeoDataFrame:
    layer = pyogrio.read_dataframe(file, layer=name)
    types = {field: each.dtype for field, each in SCHEMAS[name].fields.items() if field in layer}
    return layer.astype(types, errors="ignore")


def run(
    edited: Path, output: Path, settings: Settings, *, overwrite: bool = False, original: Path | None = None
) -> Outcome:
    """`original` is the result that the layers were taken from, if they were written to a new file."""
    if settings.crs and not settings.gcps:
        raise SettingsError("--crs names the CRS of control points: give --gcps too")
    if settings.scale and not (settings.gcps or settings.survey):
        raise SettingsError("a rebuild takes --scale only with --gcps or --survey")
    for file in filter(None, (edited, original)):
        if not file.is_file():
            raise OutputError(f"cannot read {file}: there is no such file")
        if file.suffix.lower() != ".gpkg":
            raise OutputError(f"cannot read {file}: only a .gpkg result can be rebuilt")
    if output.suffix.lower() != ".gpkg":
        raise OutputError(f"cannot write {output}: a rebuilt result's name must end in .gpkg")
    given, failure, outcome = References.read(settings), f"cannot rebuild {edited}", Outcome()
    try:
        check_record(edited, original, failure)
        with _transaction(edited, output, failure, overwrite) as db:
            if original:
                take_record(db, original)
            result = _correct(Result(db), outcome)
            if settings.gcps or settings.survey:
                result = place_anew(Result(db), settings, given, outcome)
    except CheckpointError as error:
        raise OutputError(f"{failure}: {error}") from error
    outcome.counts = {name: len(layer.features) for name, layer in result.layers.items()}
    outcome.counts["review"] = sum(item["status"] == "open" for item in result.layers["review"].features)
    return outcome


@contextmanager
def _transaction(edited: Path, output: Path, failure: str, overwrite: bool) -> Iterator[sqlite3.Connection]:
    """On a copy, or on the file itself, which a GIS may then keep open."""
    with ExitStack() as stack:
        if output.exists() and output.samefile(edited):
            check_free(file := edited, [edited], overwrite=overwrite)
        else:
            file = stack.enter_context(
                staged(output, [output, *geopackage.companions(output)], overwrite=overwrite)
            )
            copy_database(edited, file, failure=failure)
        with opened(file, failure=failure) as db:
            db.execute("BEGIN IMMEDIATE")
            yield db


def _correct(result: Result, outcome: Outcome) -> Result:
    for name in MARKED:
        layer = result.layers[name]
        outcome.edits[name] = len(layer.deleted) + sum(bool(each.fresh) for each in layer.features)
    outcome.notices += result.notices
    if not outcome.edits.total():
        outcome.notices += [
            f"Your layer {name} was not read. To have it count as edits, write it in place of its original."
            for name, table in result.own_layers.items()
            if {"sheet", MARK_FIELD} <= table.fields.keys()
        ]
    told = set()
    for rounds_left in reversed(range(MOST_ROUNDS)):
        before, mended = replace(outcome.changes), False
        for cadastre in result.cadastres():
            rematch(cadastre, result.traced)
            tell_of_sheets(cadastre)
            told |= list_edits(cadastre)
            mended |= len(clashes(cadastre)) > 0
        result.save(outcome.changes)
        if outcome.edits.total() or outcome.changes != before:
            result.remember()
        if not (mended and rounds_left and outcome.changes != before):
            break
        result = Result(result.db)
    outcome.notices += [
        f"{item['sheet']}, at {item.shape.x:.9g} {item.shape.y:.9g}: {item['message']}"
        for item in result.layers["review"].usable
        if item["id"] in told and item["status"] == "open"
    ]
    return result
