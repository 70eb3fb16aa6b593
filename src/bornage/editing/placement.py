"""Gives the sheets of a result other georeferences, and keeps its layer `control_points` in step with them.

That layer is no part of the log of edits. It shows the stored georeferences, and where a person has changed
it, they are fitted again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import shapely

from bornage.batch import crs_identity, to_common_crs
from bornage.errors import GeoreferenceError, SettingsError
from bornage.georeferencing.control_points import MIN_GAIN, ControlPoints
from bornage.georeferencing.crs import parse_crs
from bornage.georeferencing.georeference import GIVEN, NEIGHBOUR, SEAM, Georeference
from bornage.georeferencing.sources import Frame, from_points
from bornage.ingestion import Sheet
from bornage.inputs.sheet_names import name_key
from bornage.inputs.vectors import transformed
from bornage.matching import References
from bornage.matching.placement import OWN_PIXELS, Graphs, control_point_layer, place_sheets
from bornage.output.summary import fit_of
from bornage.settings import Settings
from bornage.storage.features import ON_MAP, Feature, as_features
from bornage.storage.sheets import SheetStore
from bornage.storage.tables import LayerTable

if TYPE_CHECKING:
    from bornage.editing.engine import Engine

LAYER = "control_points"
DECIMALS = 7
"""A program that writes the layer anew may round coordinates, but not by more than this."""
REACH_SHARE = 0.005
"""A tie point belongs to a sheet within this share of the length of its outline."""


def frame_of(sheets: SheetStore, sheet: Sheet) -> Frame:
    """Return what control points for a stored sheet are read against. They are in the result's CRS."""
    # QGIS shows a scan under its own transform, and gives the points on it in those coordinates.
    own = sheet.georeference if sheet.georeference.method in ("embedded", "world file") else None
    is_mirrored = any(
        item.reason == "mirrored_sheet" for item in sheets.tracing(sheet.name).readings.review_items
    )
    return Frame(
        sheet.source, (sheet.scan_width_px, sheet.scan_height_px), None, own, sheets.crs, is_mirrored
    )


def show_points(table: LayerTable, sheets: SheetStore, names: Collection[str]) -> None:
    """Write the control points of some sheets in place of their rows. Unchanged rows keep their id."""
    rows = _by_sheet(table.features(), sheets) if names else {}
    for name in [*(name for name in sheets.stored if name in names), *(set(names) - sheets.stored.keys())]:
        sheet, old = sheets.named(name), {_key(row): row for row in rows.get(name, [])}
        new = as_features([{LAYER: control_point_layer(sheet, sheets.crs)}], ON_MAP)[LAYER] if sheet else []
        kept = [(old.pop(_key(each)), each) for each in new if _key(each) in old]
        for row, each in kept:
            each.fid, each.values = row.fid, row.values | each.values
        table.delete(set(rows.get(name, [])) - {row for row, _ in kept})
        table.update([each for row, each in kept if each.values != row.values])
        table.insert([each for each in new if not any(each is same for _, same in kept)])


def _by_sheet(rows: Iterable[Feature], sheets: SheetStore) -> dict[str, list[Feature]]:
    """Return rows by their sheet, whose name a person may have typed loosely, or left out if it is alone."""
    names, groups = {name_key(name): name for name in sheets.stored}, defaultdict(list)
    for row in rows:
        name = str(row["sheet"] or (sheets.first.name if len(sheets.stored) == 1 else ""))
        groups[name if name in sheets.stored else names.get(name_key(name), name)].append(row)
    return groups


def _key(row: Feature) -> tuple[float, ...] | None:
    pixels = row["x_px"], row["y_px"]
    if not isinstance(row.shape, shapely.Point) or not all(isinstance(each, int | float) for each in pixels):
        return None
    return tuple(round(float(each), DECIMALS) for each in (*pixels, row.shape.x, row.shape.y))


def edited_georeferences(
    table: LayerTable, sheets: SheetStore, settings: Settings, notices: list[str], skipped: Collection[str]
) -> dict[str, Georeference]:
    """Return the new georeference of each sheet whose rows a person has changed.

    A sheet whose rows give none keeps its place, and a notice says why.
    """
    rows, found = _by_sheet(table.features(), sheets), {}
    for name in rows.keys() - sheets.stored.keys() - set(skipped):
        notices.append(
            f"Control point {rows[name][0].fid} was not used: name one of the sheets in its field sheet."
        )
    for sheet in sheets.sheets:
        stored = {
            tuple(round(each, DECIMALS) for each in point[:4]): point.method
            for point in sheet.georeference.points
        }
        own = rows.get(sheet.name, [])
        if sheet.name in skipped or {_key(row) for row in own} == stored.keys():
            continue
        try:
            found[sheet.name] = _fitted(sheets, sheet, own, stored, settings) if own else Georeference()
        except GeoreferenceError as error:
            notices.append(f"The edited control points were not used. {str(error).split(', or pass')[0]}.")
    if not any(found.get(sheet.name, sheet.georeference).is_placed for sheet in sheets.sheets) and found:
        notices.append("Deleting every control point would leave nothing placed, so they are back.")
        show_points(table, sheets, found)
        return {}
    return found


def _fitted(
    sheets: SheetStore,
    sheet: Sheet,
    rows: list[Feature],
    stored: Mapping[tuple[float, ...], str],
    settings: Settings,
) -> Georeference:
    for row in rows:
        if _key(row) is None:
            raise GeoreferenceError(f"{sheet.name}: control point {row.fid} needs a point, x_px and y_px")
    # A point on a seam follows from the others, unless a person has moved it.
    methods = [stored.get(_key(row) or (), GIVEN) for row in rows]
    rows = [row for row, method in zip(rows, methods, strict=True) if method != SEAM]
    scan_xy = np.array([(row["x_px"], row["y_px"]) for row in rows], float).reshape(-1, 2)
    scan_xy[:, 1] *= -1 if (scan_xy[:, 1] <= 0).all() else 1  # as QGIS's georeferencer shows them
    map_xy = shapely.get_coordinates([row.shape for row in rows])
    names = tuple(f"with the fid {row.fid}" for row in rows)
    transform = (
        "spline" if (settings.transform, sheet.georeference.fit) == ("auto", "spline") else settings.transform
    )
    points = ControlPoints(scan_xy, map_xy, names, sheet.name, sheets.crs)
    crs = parse_crs(settings.crs, "--crs") if settings.crs else None
    fit_by = partial(from_points, points, frame_of(sheets, sheet), crs=crs)
    fit = fit_by(transform=transform)
    if transform == "auto" and {GIVEN, NEIGHBOUR} <= set(methods):
        # The few points that a person adds far from a seam alone show a slant, so none can be left out.
        with suppress(GeoreferenceError):
            slanted = fit_by(transform="projective")
            fit = slanted if (slanted.rmse_px or 0) < MIN_GAIN * (fit.rmse_px or 0) else fit
    return fit.with_points(scan_xy, map_xy, [method for method in methods if method != SEAM])


def refitted(sheets: SheetStore, transform: str) -> dict[str, Georeference]:
    """Return each sheet as its own control points place it. "auto" keeps its kind of fit.

    A sheet that was found on its neighbours is returned as it is, for `place_again` to search for it anew.
    """
    found = {}
    for sheet in sheets.sheets:
        own = sheet.georeference.own()
        methods = [point.method for point in own.points]
        if _is_on_neighbours(own):
            found[sheet.name] = sheet.georeference
        elif GIVEN in methods or (methods and transform != "auto"):
            names = tuple(f"at {column:.0f}, {row:.0f} px" for column, row in own.scan_xy)
            points = ControlPoints(own.scan_xy, own.map_xy, names, sheet.name, own.crs)
            fit = from_points(
                points, frame_of(sheets, sheet), transform=own.fit if transform == "auto" else transform
            )
            fit = replace(fit, note=own.note, method=fit.method if GIVEN in methods else own.method)
            found[sheet.name] = fit.with_points(own.scan_xy, own.map_xy, methods)
    return found


def _is_on_neighbours(georeference: Georeference) -> bool:
    return {point.method for point in georeference.own().points} == {NEIGHBOUR}


def _followers(sheets: Mapping[str, Sheet], new: Mapping[str, Georeference]) -> set[str]:
    """Return the sheets that were found on those that get a new georeference, on those in turn, and so on."""
    waiting = {
        name: shapely.multipoints(sheet.georeference.own().map_xy)
        for name, sheet in sheets.items()
        if _is_on_neighbours(sheet.georeference) and new.get(name, sheet.georeference) == sheet.georeference
    }
    found, moved = waiting.keys() & new.keys(), set(new)
    while moved and waiting:
        footprints = [sheets[name].footprint for name in moved]
        tree = shapely.STRtree(shapely.buffer(footprints, REACH_SHARE * shapely.length(footprints)))
        moved = {name for name in waiting.keys() - found if len(tree.query(waiting[name], "intersects"))}
        found |= moved
    return found


def place_again(
    engine: "Engine", georeferences: Mapping[str, Georeference], settings: Settings, given: References
) -> list[str]:
    """Give some sheets new georeferences, adjust them to the others, and search for those that have none.

    Sheets that were found on them follow, or stay if they are not found again. It returns the lines that
    tell of the sheets that have moved.
    """
    store = engine.sheets
    new, old = dict(georeferences), {sheet.name: sheet for sheet in store.sheets}
    followers = _followers(old, new)
    new |= dict.fromkeys(followers, Georeference())
    is_joined = any(sheet.georeference.method == OWN_PIXELS for sheet in old.values())
    if is_joined and (given.reference or given.survey or any(each.crs for each in new.values())):
        # Sheets that are joined in pixels find each other again.
        new, followers = dict.fromkeys(old, Georeference()) | new, set()
    sheets = [replace(sheet, georeference=new.get(name, sheet.georeference)) for name, sheet in old.items()]
    like = next((each for each in sheets if each.georeference.is_placed and each.name not in new), None)
    common = []
    for verdict in to_common_crs(sheets, like, keep_unplaced=True):
        if not isinstance(verdict, Sheet):
            raise verdict
        common.append(verdict)
    graphs = Graphs(common, lambda sheet: store.tracing(sheet.name).graph)
    survey = given.survey or (store.references.survey if store.is_placed else None)
    fixed = old.keys() - new.keys()
    placed = place_sheets(common, graphs, settings, reference=given.reference, survey=survey, fixed=fixed)
    if is_joined and not any(sheet.georeference.is_placed for sheet in placed):
        raise GeoreferenceError(f"{placed[0].name} is not placed. {placed[0].georeference.note}")
    crs = next((sheet.georeference.crs for sheet in placed if sheet.georeference.is_placed), None)
    lost = {each.name for each in placed if each.name in followers and not each.georeference.is_placed}
    placed = [old[each.name] if each.name in lost and crs == store.crs else each for each in placed]
    changed = [sheet for sheet in placed if sheet.georeference != old[sheet.name].georeference]
    put_sheets(engine, changed, given)
    return [fit_of(sheet) for sheet in changed if sheet.georeference.points]


def put_sheets(engine: "Engine", sheets: list[Sheet], given: References) -> None:
    """Store sheets that have moved. Their edits move with them, and survey points stay."""
    store = engine.sheets
    was_placed, was_in = store.is_placed, store.crs
    is_first = not was_placed and any(sheet.georeference.is_placed for sheet in sheets)
    if is_first and store.sources.surveys and not given.survey:
        raise SettingsError("the result's survey is in pixels: give it in the new coordinates with --survey")
    for sheet in sheets:
        engine.put_sheet(replace(store.stored[sheet.name], sheet=sheet))
    if is_first:
        engine.put_sources(replace(store.sources, surveys=(), land_cover=()))
    elif was_in and (crs := store.crs) and crs_identity(was_in) != crs_identity(crs):
        engine.put_sources(
            store.sources.reprojected(
                lambda xy: shapely.get_coordinates(transformed(shapely.points(xy), was_in, crs, "the survey"))
            )
        )
