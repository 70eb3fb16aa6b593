"""Matches all border points again, after a new georeference or survey, and keeps what was edited in them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import shapely

from bornage.editing.cadastre import Cadastre
from bornage.editing.drafts import drafted
from bornage.editing.edits import Store, read_features
from bornage.editing.features import MARK_FIELD, NEW, SHAPE, Feature, shapes_of
from bornage.editing.fields import name_point
from bornage.editing.points import match_points, near
from bornage.editing.rematching import INPUTS, match_present
from bornage.editing.renewing import differing
from bornage.editing.result import Result
from bornage.editing.reviewing import OF_THE_SURVEY, add_items, is_pending
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS
from bornage.matching import Prepared
from bornage.matching.border_points.marks import CORNER_PX
from bornage.matching.border_points.pairing import best_pairs
from bornage.matching.border_points.review import REASONS
from bornage.matching.border_points.verdicts import BARE_REACH_MM
from bornage.output.geopackage import GEOMETRY_COLUMN
from bornage.output.update import Changes
from bornage.output.update.baseline import baseline
from bornage.output.update.table import Table

POINTS, OVERVIEWS = "border_points", ("heatmap", "shifts")
OF_POINTS = frozenset({*REASONS, "unknown_scale", "wrong_scale"})


def refuted(result: Result) -> list[Feature]:
    """The points that matching gave, and that a person has deleted or moved away."""
    written = read_features(baseline(result.db, POINTS), POINTS)
    if POINTS not in result.stores:
        return []
    present = result.layers[POINTS].usable
    pixel = result.atlas.pixel(list(result.atlas.sheets.values()))
    ids, standing = {each["survey_id"] for each in present}, set(near(written, shapes_of(present), pixel / 2))
    return [
        each
        for each in written
        if (each["survey_id"] not in ids if each["survey_id"] else each not in standing)
    ]


def without_symbols(prepared: Prepared, points: list[Feature]) -> Prepared:
    sheet, symbols = prepared.sheet, prepared.graph.symbols
    own = [each for each in points if each["sheet"] == sheet.name and not each["survey_id"]]
    places = shapely.STRtree(shapely.transform(shapes_of(own), sheet.from_map))
    false = places.query(shapely.points(sheet.from_map(symbols.xy)), "dwithin", 0.5)[0]
    return replace(
        prepared, graph=replace(prepared.graph, symbols=symbols[np.delete(np.arange(len(symbols)), false)])
    )


def resurvey(result: Result, cadastre: Cadastre) -> None:
    atlas, db, gone = cadastre.atlas, result.db, refuted(result)
    edited = cadastre.under(
        shapes_of(each for name in INPUTS for each in cadastre[name].features if each[MARK_FIELD])
    )
    matched = match_present(cadastre, edited) if edited else None
    traced = match_points(atlas, dict.fromkeys(atlas.sheets))
    corrected = (
        match_points(atlas, dict.fromkeys(atlas.sheets) | {each.name: matched for each in edited})
        if edited
        else traced
    )
    written = {name: Store(name, baseline(db, name)) for name in (POINTS, *OVERVIEWS, "review")}
    with drafted(corrected) as draft:
        new = {name: read_features(Table(draft, name, GEOMETRY_COLUMN), name) for name in written}
        tables = [
            written[POINTS].table,
            *(store.table for name, store in result.stores.items() if name == POINTS),
        ]
        own_fields = tables[-1].fields.keys() - tables[0].fields.keys() - {MARK_FIELD}
        for field, kind in Table(draft, POINTS, GEOMETRY_COLUMN).fields.items():
            for table in tables:
                table.add_field(field, kind)
    _renew_points(cadastre, written[POINTS].features, _without(new[POINTS], gone, cadastre), own_fields)
    for name in OVERVIEWS:
        fields = {field for each in cadastre[name].features for field in each.values}
        cadastre[name].features = (
            differing(cadastre[name].features, written[name].features, fields) + new[name]
        )
    _renew_review(cadastre, new["review"], gone)
    with drafted(traced) as draft:
        for name, store in written.items():
            others = [each for each in store.features if name == "review" and each["reason"] not in OF_POINTS]
            store.save(others + read_features(Table(draft, name, GEOMETRY_COLUMN), name), Changes())


def _without(points: list[Feature], gone: list[Feature], cadastre: Cadastre) -> list[Feature]:
    """Rebuilds have kept the bare corners in step with the lines, so just those that are present count."""
    ids, reach = {each["survey_id"] for each in gone}, CORNER_PX * cadastre.pixel
    there = {*near(points, shapes_of(gone), reach)}
    there |= {each for each in points if each["method"] == "corner"}
    there -= {*near(points, shapes_of(each for each in cadastre[POINTS].usable if not each.marks), reach)}
    return [
        each for each in points if (each["survey_id"] not in ids if each["survey_id"] else each not in there)
    ]


def _renew_points(
    cadastre: Cadastre, written: list[Feature], new: list[Feature], own_fields: set[str]
) -> None:
    layer, heirs = cadastre[POINTS], {}
    surveyed = {each["survey_id"]: each for each in written if each["survey_id"]}

    def typed(point: Feature) -> set[str]:
        """With the survey's attributes that were changed."""
        was = surveyed.get(point["survey_id"], point)
        changed = {
            name for name in was.values.keys() - SCHEMAS[POINTS].fields.keys() if was[name] != point[name]
        }
        return point.marks | changed | {name for name in own_fields if point[name] is not None}

    for old, point in _pairs(cadastre, layer.usable, new, typed):
        heirs[point], kept = old, typed(old)
        if point["survey_id"] and not old["survey_id"] and old.marks:  # it becomes the survey's point
            kept, old.values[MARK_FIELD] = kept | {"category"}, "category"
        if point["survey_id"] and SHAPE not in old.marks and old.shape != point.shape:
            old.shape = point.shape
        old.values |= {name: value for name, value in point.values.items() if name not in {*kept, MARK_FIELD}}
        if old.marks & {NEW, "category"}:
            name_point(old, cadastre)
    paired = set(heirs.values())
    layer.features = [each for each in layer.features if each in paired or typed(each) or each.shape is None]
    layer.features += [point for point in new if point not in heirs]


def _pairs(
    cadastre: Cadastre, old: list[Feature], new: list[Feature], typed: Callable[[Feature], set[str]]
) -> Iterator[tuple[Feature, Feature]]:
    """By their survey's id, or else by their places. An edited point reaches as far as a symbol would."""
    named = defaultdict(list)
    for index, point in enumerate(new):
        named[point["survey_id"]].append(index)
    pairs = [
        (one, other)
        for one, point in enumerate(old)
        if point["survey_id"]
        for other in named[point["survey_id"]]
    ]
    tree, pixels = shapely.STRtree(shapes_of(old)), cadastre.atlas.pixels(new)
    reaches = [_reach_px(cadastre.atlas.sheet_of(point), point) for point in new] * pixels
    for other, one in tree.query(shapes_of(new), "dwithin", reaches).T.tolist():
        if not old[one]["survey_id"] and (typed(old[one]) or not new[other]["survey_id"]):
            pairs.append((one, other))
    if not pairs:
        return
    first, second = np.array(pairs).T
    apart_px = shapely.distance(shapes_of(old)[first], shapes_of(new)[second]) / pixels[second]
    same_id = np.array([bool(old[one]["survey_id"]) for one in first])
    chosen = best_pairs(first, second, 2 * same_id + 1 / (1 + apart_px**2))
    yield from ((old[one], new[other]) for one, other in zip(first[chosen], second[chosen], strict=True))


def _reach_px(sheet: Sheet, point: Feature) -> float:
    if not (point["survey_id"] and sheet.pixel_m and sheet.pixel_mm):
        return CORNER_PX
    return float((point["shift_m"] or 0) / sheet.pixel_m + BARE_REACH_MM / sheet.pixel_mm)


def _renew_review(cadastre: Cadastre, items: list[Feature], gone: list[Feature]) -> None:
    """An item about a point stays closed, and none is raised about one that was edited."""
    layer = cadastre["review"]
    layer.remove([each for each in layer.features if each["reason"] in OF_POINTS and is_pending(each)])
    closed = {(each["reason"], each.shape) for each in layer.usable}
    edited = [*gone, *(each for each in cadastre[POINTS].usable if each.marks)]
    settled = set(
        near(
            [each for each in items if each["reason"] not in OF_THE_SURVEY], shapes_of(edited), cadastre.pixel
        )
    )
    add_items(
        cadastre,
        [each for each in items if each not in settled and (each["reason"], each.shape) not in closed],
    )
