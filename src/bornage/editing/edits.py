"""Writes single edits into the layers, and finds the fixes that a person has accepted."""

from collections.abc import Iterable, Mapping

import numpy as np
import shapely

from bornage.editing.changes import Change, scope_for
from bornage.editing.numbering import LABEL_PX
from bornage.editing.window import middle_of
from bornage.errors import SettingsError
from bornage.layers import SCHEMAS, Edit, Fix, fixes_of
from bornage.storage.features import UNUSABLE, Feature, FeatureStore, Region
from bornage.storage.sheets import SheetStore
from bornage.storage.tables import LayerTable

ACTIONS = ("add", "delete", "move", "set")
FIX_REACH_PX = 5
"""A fix knows its feature's place exactly, but for what a seam may have moved it."""


def make_edit(
    sheets: SheetStore,
    features: FeatureStore,
    tables: Mapping[str, LayerTable],
    edit: Edit,
    reach_px: float = LABEL_PX,
) -> None:
    """Write an edit into its layer, from where it takes the same way as one that was made by hand."""
    if edit.action not in ACTIONS or edit.layer not in tables:
        raise SettingsError(f"an edit is one of {', '.join(ACTIONS)} on one of {', '.join(tables)}")
    table, shape = tables[edit.layer], edit.geometry if edit.action == "add" else edit.target
    if edit.action in ("add", "move") and not _fits(edit.layer, shape):
        raise SettingsError(
            f"to {edit.action} a feature of {edit.layer}, give a {SCHEMAS[edit.layer].geometry_type}"
        )
    if SCHEMAS[edit.layer].geometry_type == "MultiPolygon" and isinstance(shape, shapely.Polygon):
        shape = shapely.MultiPolygon([shape])
    if edit.action == "add":
        table.insert([Feature(shape, {}).having(edit.values)])
    elif not (found := table.features([edit.fid] if edit.fid else _meant(sheets, features, edit, reach_px))):
        raise SettingsError(f"the layer {edit.layer} has no feature {edit.fid or f'at {edit.geometry}'[:80]}")
    elif edit.action == "delete":
        table.delete(found)
    else:
        values = {name: value for name, value in edit.values.items() if edit.fid or name != "sheet"}
        changed = found[0].having(values, shape if edit.action == "move" else None)
        changed.fid = found[0].fid
        table.update([changed])


def _fits(layer: str, shape: shapely.Geometry | None) -> bool:
    kind = SCHEMAS[layer].geometry_type
    return bool(
        shape and shape.geom_type in (kind, kind.removeprefix("Multi")) and np.isfinite(shape.bounds).all()
    )


def _meant(sheets: SheetStore, features: FeatureStore, edit: Edit, reach_px: float) -> list[int]:
    """Return the id of the feature that lies nearest to an edit's place, if one is near."""
    if not edit.geometry:
        raise SettingsError("an edit needs a geometry or a fid")
    place = middle_of(edit.geometry)
    if (scope := scope_for(sheets, Feature(place, edit.values))) == UNUSABLE:
        raise SettingsError("the result's scans have no georeference: name one in the edit's value for sheet")
    reach = reach_px * sheets.pixel(scope, np.array([place]))
    nearby = features.in_region("written", Region.around(scope, np.array([place]), reach), edit.layer)
    ranked = sorted(nearby[edit.layer], key=lambda each: (each.shape.distance(place), each.shape.area))
    return [each.fid for each in ranked[:1]]


def accepted_fixes(
    changes: Iterable[Change], tables: Mapping[str, LayerTable], notices: list[str]
) -> dict[int, Fix]:
    """Return the fixes that some changes accept, by their items' `fid`, and close those items.

    A value of `accept` that cannot be honoured is taken back, with a notice.
    """
    accepted = {}
    for layer, before, after in changes:
        if layer != "review" or not (before and after) or after["accept"] in (None, before["accept"]):
            continue
        fixes = {str(at): fix for at, fix in enumerate(fixes_of(before["fixes"]), 1)}
        fix = fixes.get(str(after["accept"]).removesuffix(".0"))
        if fix and before["accept"] is None:
            accepted[after.fid], after.values = fix, after.values | {"status": "fixed"}
        else:
            cause = "its first was made already" if fix else f"it has {len(fixes) or 'none'}"
            notices.append(f"Fix {after['accept']} of review item {after.fid} was not made: {cause}.")
            after.values = after.having({"accept": before["accept"]}).values
        tables[layer].update([after])
    return accepted


def make_fixes(
    sheets: SheetStore, features: FeatureStore, tables: Mapping[str, LayerTable], fixes: Mapping[int, Fix]
) -> list[str]:
    """Write each fix into the layers, whole or not at all, and return a notice for each that fails."""
    notices, made = [], list[Edit]()
    for fid, fix in fixes.items():
        sheets.db.execute("SAVEPOINT fix")
        try:
            for edit in (each for each in fix.edits if each not in made):  # two items may share a fix
                make_edit(sheets, features, tables, edit, FIX_REACH_PX)
            made += fix.edits
        except SettingsError:
            sheets.db.execute("ROLLBACK TO fix")
            notices.append(f"The fix of review item {fid} was not made: what it is about has changed since.")
            if tables["review"].features([fid]):
                make_edit(
                    sheets,
                    features,
                    tables,
                    Edit("set", "review", values={"status": "open", "accept": None}, fid=fid),
                )
        sheets.db.execute("RELEASE fix")
    return notices
