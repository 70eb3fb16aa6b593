"""Matches the sheets of a result again, as far as a change to some of them reaches."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.editing.publishing import beyond, difference
from bornage.editing.window import REACH_PX
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS
from bornage.matching import match_sheets
from bornage.matching.mosaic import JoinRules
from bornage.matching.mosaic.join_order import MARGIN
from bornage.matching.precision import accuracy
from bornage.matching.steps import JoinedBlock
from bornage.settings import Settings
from bornage.storage.features import ON_MAP, Feature, FeatureStore, Region, as_features, shapes_of
from bornage.storage.sheets import SheetStore
from bornage.storage.tables import LayerTable, sql_type

MARGIN_PX = 100
"""A sheet changes no border point that lies farther from it."""
MOST_ROUNDS = 3
"""If differences still spread after so many runs, another release did the matching, and all is matched."""
_AREAS = ("faces", "parcels", "heatmap")


def matched_features(
    sheets: SheetStore,
    tables: Mapping[str, LayerTable],
    some: Sequence[Sheet],
    scope: str,
    rules: JoinRules,
    blocks: Iterable[JoinedBlock] | None = None,
) -> Iterator[dict[str, list[Feature]]]:
    """Yield the features of some sheets of one scope, part by part, and make room for the survey's fields."""
    settings = Settings(markers=sheets.markers)
    parts = match_sheets(
        some, lambda each: sheets.placed(each.name), settings, sheets.references, part_of=rules, blocks=blocks
    )
    for part in parts:
        for name in part.keys() & tables.keys():
            for field in part[name].columns.difference([*SCHEMAS[name].fields, "geometry"], sort=False):
                column = part[name][field]
                tables[name].add_field(
                    field, sql_type((column.convert_dtypes() if column.dtype == object else column).dtype)
                )
        yield as_features([part], scope)


def rematch(
    sheets: SheetStore,
    features: FeatureStore,
    tables: Mapping[str, LayerTable],
    region: Region,
    changed: Collection[str],
    rules: JoinRules,
) -> Geometries:
    """Replace the matched features of a region, which grows until nothing differs along its rim.

    `changed` names the sheets that were added, replaced, moved or removed. It returns the shapes that differ.
    """
    scope, matched, rounds = region.scope, set[str](), 0
    new: dict[str, list[Feature]] = {name: [] for name in SCHEMAS}
    reach = REACH_PX * sheets.pixel(scope, shapely.box(*region.boxes.T))
    touched = {sheet.name for sheet in sheets.near(scope, shapely.box(*region.boxes.T))}
    while True:
        old = features.in_region("matched", region)
        now = {name: region.within(own) for name, own in new.items()}
        if not (needed := _needed(sheets, region, [old, now])) <= matched:
            # The region is likely to grow by what it cuts, and one run costs less than two.
            likely = region.plus(shapes_of([*old["parcels"], *old["boundaries"]]), 2 * reach)
            matched |= needed | _needed(sheets, likely, [features.in_region("matched", likely, *_AREAS)])
            rounds += 1
            if rounds > MOST_ROUNDS:
                region = Region.everywhere(scope)
                matched = _needed(sheets, region, [])
            some = [sheet for sheet in sheets.sheets if sheet.name in matched]
            parts = list(matched_features(sheets, tables, some, scope, rules))
            new = {name: [each for part in parts for each in part[name]] for name in SCHEMAS}
            continue
        differences = {name: difference(old[name], now[name]) for name in SCHEMAS}
        items = [*features.of_layer("matched", "review", scope=scope, sheets=matched), *new["review"]]
        far = _far_items(sheets, items, changed, touched)
        more = np.append(beyond(region, differences, reach), far[region.lacks(far, 0)])
        if not len(more):
            break
        region = region.plus(more, 2 * reach)
    for name, found in differences.items():
        features.remove("matched", found.gone)
        features.add(name, found.come, matched=True)
    return shapes_of(each for found in differences.values() for each in (*found.gone, *found.come))


def changed_region(sheets: SheetStore, versions: Sequence[Sheet], more: Geometries) -> Region:
    """Return the region that a change reaches, given the placed sheets before and after it and other shapes.

    With them goes any hole among the sheets that they border on, since it is reported as a gap.
    """
    shapes = np.append(np.array([sheet.footprint for sheet in versions], object), more)
    margin = MARGIN_PX * sheets.pixel(ON_MAP, shapes) + MARGIN * max(map(accuracy, versions), default=0)
    covered = shapely.union_all([each.footprint for each in sheets.sheets if each.georeference.is_placed])
    rings = [ring for part in shapely.get_parts(covered) for ring in part.interiors]
    holes = np.array(rings, object)[np.unique(shapely.STRtree(rings).query(shapes, "dwithin", margin)[1])]
    return Region.around(ON_MAP, np.append(shapes, holes), margin)


def _needed(sheets: SheetStore, region: Region, versions: Sequence[Mapping[str, list[Feature]]]) -> set[str]:
    """Return the names of the sheets that have a say in what touches a region."""
    areas = (each for layers in versions for name in _AREAS for each in layers[name])
    shapes = np.append(shapely.box(*region.boxes.T), shapes_of(areas))
    reach = MARGIN * max(map(accuracy, sheets.near(region.scope, shapes)), default=0)
    needed = sheets.near(region.scope, shapes, reach)
    survey = sheets.references.survey if region.scope == ON_MAP and sheets.is_placed else None
    if survey and not any(len(survey.on(sheet)) for sheet in needed):
        # Matching refuses a survey that misses all its sheets.
        placed = [sheet for sheet in sheets.sheets if sheet.georeference.is_placed]
        needed.append(next((sheet for sheet in placed if len(survey.on(sheet))), placed[0]))
    return {sheet.name for sheet in needed}


def _far_items(
    sheets: SheetStore, items: list[Feature], changed: Collection[str], touched: set[str]
) -> Geometries:
    """Return the ground of the review items that depend on a changed sheet, though far from it."""
    gaps = [each.shape for each in items if each["reason"] == "gap" and _names_any(each["message"], changed)]
    alone = {each["sheet"] for each in items if each["reason"] == "cut_to_area"} & touched
    return np.array([*gaps, *(sheets.stored[name].sheet.footprint for name in alone)], object)


def _names_any(message: str, names: Collection[str]) -> bool:
    return any(f" {name}{end}" in message for name in names for end in (",", " and", "."))
