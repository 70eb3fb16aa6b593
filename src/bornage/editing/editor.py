"""Answers the requests of a program in which a person corrects a result, such as the QGIS plugin."""

import hashlib
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_origin

import numpy as np
import shapely

from bornage.editing.changes import scope_for
from bornage.editing.export import find_scan
from bornage.editing.outcome import Outcome
from bornage.editing.placement import frame_of, place_again, put_sheets
from bornage.editing.recording import ON_LINE_PX
from bornage.editing.result import Result
from bornage.errors import BornageError, SettingsError, cause_of
from bornage.georeferencing.control_points import ControlPoints
from bornage.georeferencing.crs import parse_crs
from bornage.georeferencing.georeference import GIVEN, Georeference
from bornage.georeferencing.sources import from_points
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS, Edit, fixes_of
from bornage.matching import References
from bornage.matching.precision import pixel_side
from bornage.output.atomic import staged
from bornage.output.placed_scans import write_placed_scan
from bornage.settings import Settings
from bornage.storage.features import Feature, FeatureStore, Region
from bornage.storage.operations import Operation, OperationLog
from bornage.storage.sheets import SheetStore
from bornage.storage.tables import LayerTable

PROTOCOL = 1
"""It rises when a request or a reply changes so that an older plugin would misread it."""
REQUESTS = ("describe", "items", "scan", "apply", "join", "place", "undo")
MOST_ITEMS = 300
"""A reply lists no more review items, so that a step takes as long in a large series as on one sheet."""
Reply = dict[str, Any]


class _Placement(NamedTuple):
    """Holds what undoes a placement, which is not in the log of edits."""

    last_operation: int
    sheets: list[Sheet]


class Editor:
    """An editor holds one result for a person who corrects it. Each method in `REQUESTS` is a request.

    It undoes only the steps that were made since it was started, so that a key which is pressed once too
    often cannot take back the work of another day.
    """

    def __init__(self, path: Path) -> None:
        self._result = Result(path)
        self._placements: list[_Placement] = []
        self._first_operation = None if self._result.is_edited else self._last_operation()
        """The id of the last operation that was there at the start, once earlier edits are rebuilt."""

    def answer(self, line: bytes) -> Reply:
        """Return the reply to a line of JSON. A request that fails changes nothing, and gets an `error`."""
        was_edited = self._first_operation is None
        try:
            try:
                given = json.loads(line)
                name = given.pop("request")
                method = getattr(self, REQUESTS[REQUESTS.index(name)])
                _check_arguments(method, given)
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise SettingsError(f"{line[:60]!r} is none of the requests {', '.join(REQUESTS)}") from error
            reply: Reply = method(**given)
        except (BornageError, OSError) as error:
            reply = {"error": cause_of(error)}
        if was_edited and self._first_operation is not None:  # an older format has gained layers and fields
            reply["describe_again"] = True
        return reply

    def describe(self) -> Reply:
        """Return the result's layers, its CRS and its sheets."""
        with self._result.reading() as store:
            return {
                "protocol": PROTOCOL,
                "layers": [name for name in SCHEMAS if LayerTable.of(store.db, name)],
                "classes": SCHEMAS["faces"].fields["class"].choices,
                "crs": store.crs and store.crs.to_wkt(),
                "sheets": [
                    {
                        "name": sheet.name,
                        "is_placed": sheet.georeference.is_placed,
                        "bounds": sheet.footprint.bounds,
                        "pixel": pixel_side(sheet),
                        "points": [each[:4] for each in sheet.georeference.points if each.method == GIVEN],
                    }
                    for sheet in store.sheets
                ],
            }

    def items(self, sheet: str | None = None, reason: str | None = None) -> Reply:
        """Return the open review items, the most consequential first: all, or those of a sheet or reason."""
        with self._result.reading() as store:
            if not (table := LayerTable.of(store.db, "review")):
                return {"items": [], "count": 0, "reasons": {}}
            chosen = f"FROM {table.name} WHERE status = 'open' AND (:sheet IS NULL OR sheet = :sheet)"
            given = {"sheet": sheet, "reason": reason}
            reasons = dict(
                store.db.execute(f"SELECT coalesce(reason, ''), count(*) {chosen} GROUP BY 1", given)
            )
            query = f"SELECT rowid {chosen} AND (:reason IS NULL OR reason = :reason) ORDER BY doubt DESC, 1"
            fids = [fid for (fid,) in store.db.execute(query, given)]
            found = {each.fid: each for each in table.features(fids[:MOST_ITEMS])}
        listed = [_listed(found[fid]) for fid in fids[:MOST_ITEMS]]
        return {"items": listed, "count": len(fids), "reasons": reasons}

    def scan(self, sheet: str, folder: str, scan_folder: str | None = None, in_pixels: bool = False) -> Reply:
        """Return a GeoTIFF of a sheet's scan that lies as the sheet does, or else in its own pixels.

        It is written into `folder` unless it is there, and takes the place of one that lies otherwise.
        """
        with self._result.reading() as store:
            record = store.stored[_named(store, sheet).name]
        shown = replace(record.sheet, georeference=Georeference()) if in_pixels else record.sheet
        crs, is_placed = shown.georeference.crs, shown.georeference.is_placed
        family = _digest(sheet, is_placed)
        path = Path(
            folder, f"{family}-{_digest(record.key, shown.georeference.mapping, crs and crs.name)}.tif"
        )
        if not path.exists():
            source = find_scan(record, self._result.path.parent, Path(scan_folder) if scan_folder else None)
            if not source:
                return {"path": None, "missing": record.sheet.source.name}
            path.parent.mkdir(parents=True, exist_ok=True)
            outdated = list(path.parent.glob(f"{family}-*"))
            with staged(path, [path], overwrite=True) as draft:
                write_placed_scan(replace(shown, source=source), draft)
            for each in outdated:
                with suppress(OSError):  # on Windows a GIS may still hold it
                    each.unlink()
        return {"path": str(path)}

    def apply(self, edits: list[dict[str, Any]]) -> Reply:
        """Make some edits as one step. With none, it rebuilds what was edited in the layers."""
        parsed = [Edit.from_json(json.dumps(each)) for each in edits]
        earlier = self._rebuilt(always=False)
        return _told(earlier, self._result.apply(*parsed))

    def join(self, boundary: int) -> Reply:
        """Join the two faces beside a boundary, by deleting every boundary that they share."""
        earlier = self._rebuilt(always=True)
        with self._result.reading() as store:
            shared = _shared_boundaries(store, boundary)
        return _told(earlier, self._result.apply(*(Edit("delete", "boundaries", fid=fid) for fid in shared)))

    def place(self, sheet: str, points: list[list[float]], crs: str | None = None) -> Reply:
        """Place a sheet by control points, each as its column and row on the scan and its x and y."""
        try:
            given = np.array(points, float).reshape(len(points), 4)
        except (ValueError, TypeError) as error:
            raise SettingsError("a control point is a column, a row, x and y") from error
        earlier, names = self._rebuilt(always=True), tuple(f"number {at + 1}" for at in range(len(given)))
        last = self._last_operation()
        with self._result.changing() as engine:
            before, frame = engine.sheets.sheets, frame_of(engine.sheets, _named(engine.sheets, sheet))
            system = parse_crs(crs, "the map") if crs else engine.sheets.crs
            fit = from_points(ControlPoints(given[:, :2], given[:, 2:], names, sheet, system), frame)
            fit = fit.with_points(given[:, :2], given[:, 2:], [GIVEN] * len(given))
            engine.outcome.moves += place_again(engine, {sheet: fit}, Settings(), References())
            moved = [each for each in before if each != engine.sheets.named(each.name)]
            outcome = engine.finish()
        self._placements.append(_Placement(last, moved))
        return _told(earlier, outcome) | {"describe_again": True}

    def undo(self) -> Reply:
        """Take back the last step, and return a `place` at which it was made."""
        earlier, last = self._rebuilt(always=True), self._last_operation()
        if self._placements and self._placements[-1].last_operation == last:
            with self._result.changing() as engine:
                stored, former = (
                    engine.sheets.sheets,
                    {each.name: each for each in self._placements[-1].sheets},
                )
                back = [
                    replace(each, georeference=former[each.name].georeference)
                    for each in stored
                    if each.name in former
                ]
                put_sheets(engine, back, References())
                outcome = engine.finish()
            self._placements.pop()
            return _told(earlier, outcome) | {"describe_again": True}
        if last <= (self._first_operation or 0):
            raise SettingsError("there is nothing to undo since the result was opened")
        place = shapely.point_on_surface(self._last_step()[0].shape)
        return _told(earlier, self._result.undo()) | {"place": place and (place.x, place.y)}

    def _rebuilt(self, *, always: bool) -> Outcome:
        """Rebuild the edits that were there at the start, or `always` also those that were saved since."""
        is_first = self._first_operation is None
        outcome = self._result.apply() if (always or is_first) and self._result.is_edited else Outcome()
        if is_first:
            self._first_operation = self._last_operation()
        return outcome

    def _last_step(self) -> list[Operation]:
        with self._result.reading() as store:
            return OperationLog(store.db).last_step()

    def _last_operation(self) -> int:
        return max((each.id for each in self._last_step()), default=0)


def _check_arguments(method: Callable[..., Reply], given: dict[str, Any]) -> None:
    """Raise a `TypeError` unless the arguments are those of a method, each of the kind that it declares."""
    signature = inspect.signature(method)
    for name, value in signature.bind(**given).arguments.items():
        declared = signature.parameters[name].annotation
        if not isinstance(value, list if get_origin(declared) is list else declared):
            raise TypeError(name)


def _told(*outcomes: Outcome) -> Reply:
    """Return the reply to a step: what to tell of it, whether it was an edit, and whether sheets moved."""
    return {
        "notices": list(dict.fromkeys(line for each in outcomes for line in (*each.moves, *each.notices))),
        "is_edited": bool(outcomes[-1].edits),
        "describe_again": any(each.moves for each in outcomes),
    }


def _listed(item: Feature) -> Reply:
    try:
        fixes = fixes_of(item["fixes"])
    except SettingsError:  # a person has typed into the field
        fixes = []
    return {name: item[name] for name in ("id", "sheet", "reason", "message", "doubt", "parcels")} | {
        "fid": item.fid,
        "place": item.shape and (item.shape.x, item.shape.y),
        "fixes": [
            {"text": fix.text, "edits": [json.loads(each.to_json()) for each in fix.edits]} for fix in fixes
        ],
    }


def _named(store: SheetStore, name: str) -> Sheet:
    if not (sheet := store.named(name)):
        raise SettingsError(f"the result has no sheet {name!r}")
    return sheet


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _shared_boundaries(store: SheetStore, fid: int) -> list[int]:
    """Return the ids of all boundaries between the two faces that one of them divides."""
    table = LayerTable.of(store.db, "boundaries")
    if not (found := table.features([fid]) if table else []) or found[0].shape is None:
        raise SettingsError(f"the layer boundaries has no feature {fid}")
    line, features, scope = found[0].shape, FeatureStore(store.db), scope_for(store, found[0])
    hair = ON_LINE_PX * store.pixel(scope, np.array([line]))
    middle = line.interpolate(0.5, normalized=True)
    faces = features.in_region("written", Region.around(scope, np.array([middle]), hair), "faces")["faces"]
    outlines = [each.shape.boundary for each in faces if each.shape.boundary.dwithin(middle, hair)]
    if not outlines:
        return [fid]  # it closes no face
    if len(outlines) == 1:
        raise SettingsError("this boundary has a face on one side only, so there is none to join")
    lines = features.in_region("written", Region.around(scope, np.array(outlines[:1]), hair), "boundaries")
    return [
        each.fid
        for each in lines["boundaries"]
        if shapely.dwithin(outlines, each.shape.interpolate(0.5, normalized=True), hair).all()
    ]
