"""Rebuilds a result, all or nothing, and gives its sheets other georeferences, scales and sources."""

import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bornage.arguments import File
from bornage.editing.engine import Engine
from bornage.editing.outcome import Outcome
from bornage.editing.placement import frame_of, place_again, refitted
from bornage.editing.result import Result
from bornage.errors import CheckpointError, EditWarning, GeoreferenceError, OutputError, SettingsError
from bornage.georeferencing.crs import parse_crs
from bornage.georeferencing.point_files import read_point_file
from bornage.georeferencing.sources import from_point_file
from bornage.ingestion import Sheet
from bornage.inputs.sheet_names import key_of, keys_for, name_key
from bornage.inputs.sheet_table import read_sheet_table
from bornage.inputs.tables import commune_key
from bornage.layers import Layers
from bornage.matching import References
from bornage.matching.placement import NOT_FOUND
from bornage.output import geopackage
from bornage.output.atomic import check_free, exclusive, staged
from bornage.output.database import copy_database, opened, quoted
from bornage.settings import Settings
from bornage.storage.features import MARK_FIELD
from bornage.storage.sheets import SheetStore, format_of
from bornage.storage.tables import LayerTable, hidden_objects, own_layers

STYLES = "layer_styles"
OPTIONS = (
    "gcps",
    "crs",
    "scale",
    "survey",
    "land_cover",
    "register",
    "areas",
    "sheets",
    "reference",
    "transform",
    "adjust",
    "join",
)
"""The fields of `Settings` that a rebuild takes."""


@dataclass(frozen=True)
class Rebuilt:
    """Holds what a rebuild has to tell."""

    lines: list[str]
    notices: list[str]
    outcome: Outcome


def rebuild(
    edited: File,
    output: File | None = None,
    *,
    overwrite: bool = False,
    original: File | None = None,
    remove_sheet: str | Sequence[str] = (),
    **options: Any,
) -> Layers:
    """Return the layers of an edited result, made consistent again, as GeoDataFrames.

    With `output` they are kept in a GeoPackage. The other keywords are those of `Settings` that need no
    scan, as `OPTIONS` lists them. An edit that cannot be honoured gives an `EditWarning`.
    """
    if unknown := sorted(options.keys() - set(OPTIONS)):
        raise TypeError(f"rebuild() got an unexpected keyword argument {unknown[0]!r}")
    removed = [remove_sheet] if isinstance(remove_sheet, str) else remove_sheet
    with tempfile.TemporaryDirectory(prefix="bornage-") as folder:
        file, source = Path(output or Path(folder, "rebuilt.gpkg")), Path(original) if original else None
        done = rebuild_file(
            Path(edited),
            file,
            Settings(**options),
            overwrite=overwrite,
            original=source,
            removed=removed,
            readjust=bool(options.get("adjust")),
        )
        for notice in done.notices:
            warnings.warn(notice, EditWarning, stacklevel=2)
        return Result(file).layers()


def rebuild_file(
    edited: Path,
    output: Path,
    settings: Settings,
    *,
    overwrite: bool = False,
    original: Path | None = None,
    removed: Sequence[str] = (),
    readjust: bool = False,
) -> Rebuilt:
    """Do what `bornage rebuild` does. `original` is the result from which the edited layers were copied.

    With `readjust`, the whole series is adjusted anew, and not only the sheets whose control points changed.
    """
    for file in filter(None, (edited, original)):
        if not file.is_file():
            raise OutputError(f"cannot read {file}: there is no such file")
        if file.suffix.lower() != ".gpkg":
            raise OutputError(f"cannot read {file}: only a .gpkg result can be rebuilt")
    if output.suffix.lower() != ".gpkg":
        raise OutputError(f"cannot write {output}: a rebuilt result's name must end in .gpkg")
    given, failure = References.read(settings), f"cannot rebuild {edited}"
    try:
        with exclusive(output), _transaction(edited, output, failure, overwrite) as db:
            _complete(db, edited, original)
            engine = Engine(db)
            notices = _of_own_layers(engine)
            for name in removed:
                engine.remove_sheet(_named(engine.sheets, name).name)
            lines = _place(engine, settings, given, readjust=readjust)
            if given.survey and all(map(given.survey.will_place, engine.sheets.sheets)):
                sheet = engine.sheets.first
                raise GeoreferenceError(
                    f"{sheet.name} has no georeference. {sheet.georeference.note} Give --gcps"
                )
            _change_sheets(engine, settings, given, notices)
            notices += [f"Your layer {each.layer} was not moved." for each in own_layers(db) if lines]
            unplaced = [each for each in engine.sheets.sheets if NOT_FOUND in each.georeference.note]
            notices += [
                f"{each.name} is unplaced. {each.georeference.note}"
                for each in unplaced
                if lines or given.reference
            ]
            outcome = engine.finish()
    except CheckpointError as error:
        raise OutputError(f"{failure}: {error}") from error
    return Rebuilt([*lines, *outcome.lines()], [*notices, *outcome.notices, *outcome.alarms], outcome)


@contextmanager
def _transaction(edited: Path, output: Path, failure: str, overwrite: bool) -> Iterator[sqlite3.Connection]:
    """Begin one on a copy, or on the file itself, which a GIS may then keep open."""
    with ExitStack() as stack:
        if output.exists() and output.samefile(edited):
            check_free(file := edited, [edited], overwrite=overwrite)
        else:
            files = [output, *geopackage.companions(output)]
            file = stack.enter_context(staged(output, files, overwrite=overwrite))
            copy_database(edited, file, failure=failure)
        with opened(file, failure=failure) as db:
            db.execute("BEGIN IMMEDIATE")
            yield db


def _complete(db: sqlite3.Connection, edited: Path, original: Path | None) -> None:
    """Give a copy of layers the hidden tables of its original, and its styles unless it has its own."""
    only_layers = (
        f"{original or 'it'} is only a copy of layers, in which edits cannot be told from the rest; "
        "give the result that they were taken from as --original"
    )
    if bool(format_of(db)) == bool(original):
        raise (
            SettingsError(f"{edited} is a whole result: leave out --original")
            if original
            else CheckpointError(only_layers)
        )
    if not original:
        return
    with opened(original, failure=f"cannot read {original}") as source:
        source.execute("BEGIN")
        if not format_of(source):
            raise CheckpointError(only_layers)
        faces = LayerTable.of(db, "faces")
        named = (
            {name for (name,) in db.execute("SELECT sheet FROM faces") if name}
            if faces and "sheet" in faces.fields
            else set()
        )
        if named and named.isdisjoint(SheetStore(source).stored):
            raise CheckpointError(f"{original} is a result of other sheets")
        styles = source.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE name = ?", (STYLES,)
        ).fetchall()
        for kind, name, sql in [*hidden_objects(source), *styles]:
            if (
                kind == "trigger"
                or db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone()
            ):
                continue  # an R-tree makes and fills its own tables
            db.execute(sql)
            if kind == "table":
                rows = source.execute(f"SELECT * FROM {quoted(name)}")
                db.executemany(
                    f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(rows.description))})", rows
                )
            if name == STYLES:
                db.execute(
                    "INSERT INTO gpkg_contents (table_name, data_type) VALUES (?, 'attributes')", (name,)
                )


def _of_own_layers(engine: Engine) -> list[str]:
    own = own_layers(engine.db)
    return [
        f"Your layer {each.layer} was not read. To have it count as edits, write it in place of its original."
        for each in own
        if not engine.outcome.edits and {"sheet", MARK_FIELD} <= each.fields.keys()
    ]


def _named(sheets: SheetStore, name: str) -> Sheet:
    found = [each for each in sheets.sheets if name_key(each.name) == name_key(name)]
    if not (sheet := sheets.named(name) or (found[0] if len(found) == 1 else None)):
        raise SettingsError(f"the result has no sheet {name!r}: {_listed(sheets)}")
    return sheet


def _listed(sheets: SheetStore) -> str:
    names = list(sheets.stored)
    return f"it has {', '.join(names[:5])}{f' and {len(names) - 5} more' if len(names) > 5 else ''}"


def _as_scanned(sheets: SheetStore, name: str) -> Sheet:
    """Return a sheet with as much of its scan's path as the result knows, by which a user's files name it."""
    record = sheets.stored[name]
    folder = Path(name).parent if "/" in name else Path(record.location).parent
    return replace(record.sheet, source=folder / record.sheet.source.name)


def _change_sheets(engine: Engine, settings: Settings, given: References, notices: list[str]) -> None:
    """Apply the options of a rebuild that describe its sheets or give other sources."""
    store = engine.sheets
    old = [_as_scanned(store, name) for name in store.stored]
    new = _described(old, settings, notices)
    if not (new != old or given.survey or given.register or given.areas.shapes):
        return

    sources, was = store.sources, store.references.register
    registers = {
        commune_key(after.commune or ""): was.table(before.commune)
        for before, after in zip(old, new, strict=True)
        if before.commune != after.commune
    }
    sources = replace(
        sources,
        registers=registers
        | {key: own for key, own in sources.registers.items() if own or key not in registers},
    )
    if given.register and not any(given.register.of(sheet.commune) for sheet in new):
        raise SettingsError(
            f"{settings.register} is by commune, and lists none of the sheets': name theirs in --sheets"
        )
    sources = replace(sources, surveys=()) if given.survey else sources
    sources = replace(sources, land_cover=()) if given.land_cover else sources
    for sheet in new:
        if given.survey and sheet.georeference.is_placed == store.is_placed:
            given.survey.on(sheet)  # it raises if the two cannot be matched
    engine.put_sources(sources.renewed(given, new, []))
    notices += given.areas.gaps([sheet.source for sheet in new])
    references = store.sources.references(new)
    for before, sheet in zip(old, new, strict=True):
        is_read_anew = references.register.table(sheet.commune) != was.table(before.commune)
        tracing = store.tracing(sheet.name) if is_read_anew or given.areas.names(sheet.source) else None
        if tracing:
            tracing = (tracing.read_again(sheet, references) if is_read_anew else tracing).with_area(
                sheet, given.areas
            )
        if tracing or sheet != before or given.survey:
            engine.put_sheet(replace(store.stored[sheet.name], sheet=sheet), tracing)


def _described(sheets: list[Sheet], settings: Settings, notices: list[str]) -> list[Sheet]:
    """Return the sheets with what `--sheets` and `--scale` say of them. They keep what neither says."""
    if settings.sheets:
        table, paths = read_sheet_table(Path(settings.sheets)), [sheet.source for sheet in sheets]
        entries = table.describe(paths)
        notices += table.gaps(paths)
        said = ({name: value for name, value in vars(entry).items() if value} for entry in entries)
        sheets = [replace(sheet, **own) for sheet, own in zip(sheets, said, strict=True)]
    scales = {sheet.scale for sheet in sheets}
    if not settings.scale or None in scales or settings.sheets:
        return [replace(sheet, scale=sheet.scale or settings.scale) for sheet in sheets]
    if len(scales) > 1:
        raise SettingsError("the sheets have different scales, so --scale would spoil some: give --sheets")
    return [replace(sheet, scale=settings.scale) for sheet in sheets]


def _meant_by(sheets: SheetStore, gcps: Path) -> Sheet:
    """Return the sheet that control points belong to. In a series, their file is named after it."""
    if len(sheets.stored) == 1:
        return sheets.first
    known: dict[tuple[str, ...], set[str]] = {}
    for name, record in sheets.stored.items():
        for each in (name, record.sheet.source.name, record.sheet.source.stem):
            known.setdefault(key_of(each), set()).add(name)
    keys = keys_for(gcps.with_suffix(""), known)  # the longest comes first
    own = [name for key in keys for name in sheets.stored if key_of(name) == key]
    if len(found := own[:1] or [name for key in keys[:1] for name in known[key]]) != 1:
        raise SettingsError(
            f"control points belong to one sheet: name their file after it, as {sheets.first.name}.points; "
            + _listed(sheets)
        )
    return sheets.stored[found[0]].sheet


def _place(engine: Engine, settings: Settings, given: References, *, readjust: bool) -> list[str]:
    """Apply edited control points and the options that move sheets. Return the lines that tell of it."""
    store = engine.sheets
    new = engine.edited_georeferences(settings)
    if settings.gcps:
        sheet, crs = (
            _meant_by(store, Path(settings.gcps)),
            parse_crs(settings.crs, "--crs") if settings.crs else None,
        )
        file = read_point_file(Path(settings.gcps))
        new[sheet.name] = from_point_file(file, frame_of(store, sheet), crs=crs, transform=settings.transform)
    if readjust or (settings.transform != "auto" and not new):
        new = refitted(store, settings.transform) | new
    if settings.crs and not (new or given.reference or given.survey):
        raise SettingsError("--crs names the CRS of control points: give --gcps too")
    is_waiting = not all(sheet.georeference.is_placed for sheet in store.sheets)
    if new or given.reference or (is_waiting and (given.survey or settings.join)):
        return place_again(engine, new, settings, given)
    return []
