"""The survey's points on one sheet."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from bornage.errors import GeoreferenceError, SettingsError, TableError
from bornage.inputs.land_cover import read_land_cover
from bornage.inputs.survey_files import read_survey
from bornage.legend import Ink, SymbolKind


def told(layers, *fields):
    points = layers["border_points"].dropna(subset="survey_id").set_index("survey_id")
    return {name: " ".join(row.dropna()) for name, row in points[list(fields or ["category"])].iterrows()}


def test_every_point_comes_out_once_where_the_survey_has_it(plot, matched, places):
    sheet = plot().parcel(shapely.box(20, 20, 80, 80), shapely.box(40, 40, 50, 50)).symbol(20, 20)
    sheet.symbol(80, 20, SymbolKind.CROSS, Ink.RED).symbol(20, 80, SymbolKind.OUTDATED).valid_in(
        0, 0, 150, 200
    )
    survey = {
        "held": (20.5, 20),
        "buffered": (80, 18.6),
        "corner": (79.6, 80),
        "struck": (20, 80),
        "house": (40, 40),
        "margin": (170, 20),
        "away": (900, 20),
    }
    layers = matched(sheet, survey=survey)
    assert places(layers["border_points"], "survey_id") == {place: name for name, place in survey.items()}
    assert told(layers, "category", "method", "reason", "sheet", "Signe") == {
        "held": "1n symbol A borne",
        "buffered": "3r buffer A croix",
        "corner": "5n corner A non_materialise",
        "struck": "undetermined outdated A",
        "house": "undetermined no_symbol A",
        "margin": "undetermined in_margin A",
        "away": "undetermined on_no_sheet",
    }
    assert places(layers["review"], "reason") == {(20, 80): "outdated_point", (40, 40): "undetermined_point"}


def test_the_least_distance_over_confidence_wins(plot, matched):
    sheet = plot().symbol(50.5, 50, score=0.55).symbol(49.3, 50, SymbolKind.CROSS, score=0.99)
    assert told(matched(sheet, survey={"a": (50, 50)})) == {"a": "3n"}


def test_a_symbol_that_holds_the_point_comes_before_a_buffered_one(plot, matched):
    sheet = plot().symbol(51.2, 50, SymbolKind.CROSS, mm=2.6).symbol(49.1, 50, ink=Ink.BLUE, mm=1.2)
    assert told(matched(sheet, survey={"a": (50, 50)})) == {"a": "3n"}


def test_one_symbol_serves_one_point_and_twins_go_to_review(plot, matched):
    layers = matched(plot().symbol(50, 50), survey={"near": (50.1, 50), "far": (50.6, 50)})
    assert told(layers) == {"near": "1n", "far": "undetermined"}
    assert layers["review"]["reason"].tolist() == ["points_too_close"] * 2


def test_a_point_gives_way_if_it_has_another_symbol(plot, matched):
    sheet = plot().symbol(50, 50).symbol(51.2, 50, SymbolKind.CROSS)
    assert told(matched(sheet, survey={"a": (49.3, 50), "b": (50.5, 50)})) == {"a": "1n", "b": "3n"}


def test_a_faint_symbol_counts_only_under_a_point(plot, matched):
    sheet = plot().symbol(50, 50, score=0.3).symbol(90, 50, score=0.3)
    layers = matched(sheet, survey={"a": (50.2, 50), "b": (92, 50)})
    assert layers["border_points"]["category"].tolist() == ["1n", "undetermined"]
    assert set(layers["review"]["reason"]) == {"faint_symbol", "undetermined_point"}


def test_a_spare_symbol_is_kept_near_an_undetermined_point_and_counted(plot, matched, places):
    sheet = plot().symbol(54, 50).symbol(150, 50).symbol(153, 50).symbol(50, 53, SymbolKind.OUTDATED)
    layers = matched(sheet, survey={"lost": (50, 50), "found": (150, 50)})
    assert places(layers["border_points"], "method") == {
        (50, 50): None,
        (150, 50): "symbol",
        (54, 50): "unmatched",
    }
    assert places(layers["review"], "reason")[54, 50] == "unmatched_symbol"
    heatmap = layers["heatmap"]
    assert heatmap[["unmatched", "undetermined", "left_out"]].to_numpy().tolist() == [[1, 1, 0], [0, 0, 1]]
    assert heatmap.geometry[0].bounds == (2_570_000, 1_150_000, 2_570_100, 1_150_100)


@pytest.mark.parametrize("crs", [2056, 4326])
def test_buildings_and_still_water_decide_what_is_left(plot, matched, features, crs):
    shapes = [shapely.box(x, 0, x + 10, 10) for x in (10, 30, 50)]
    cover = features(shapes, "cover.gpkg", crs, CH_DESCR_F=["batiment", "eau_stagnante", "foret_dense"])
    survey = {"wall": (20.15, 5), "yard": (20.4, 8), "pond": (35, 5), "wood": (55, 5), "drawn": (15, 5)}
    assert told(matched(plot().symbol(15, 5), survey=survey, land_cover=cover), "category", "method") == {
        "wall": "5n land_cover",
        "yard": "undetermined",
        "pond": "5n land_cover",
        "wood": "undetermined",
        "drawn": "1n symbol",
    }


def test_land_cover_with_unknown_classes_must_not_be_all_the_land(features):
    fields = [shapely.box(x, 0, x + 10, 10) for x in range(0, 200, 10)]
    assert len(read_land_cover(features(fields[::2], id=range(10))).shapes) == 10
    assert len(read_land_cover(features(fields, Art=["Gebäude", "Acker"] * 10)).shapes) == 10
    with pytest.raises(TableError, match="covers all the land"):
        read_land_cover(features(fields, kind=range(20)))


def test_a_shift_is_matched_through_and_reported(plot, matched):
    xy = np.random.default_rng(1).uniform(10, 190, (80, 2))
    sheet, signs = plot(), [SymbolKind.RING, SymbolKind.CROSS] * 40
    for (x, y), sign in zip(xy, signs, strict=True):
        sheet.symbol(x, y, sign)
    layers = matched(sheet, survey={str(index): (x - 3, y - 4) for index, (x, y) in enumerate(xy)})
    assert told(layers) == {str(index): "3n" if sign else "1n" for index, sign in enumerate(signs)}
    assert layers["border_points"]["shift_m"].to_numpy() == pytest.approx(5, abs=0.1)
    ends = shapely.get_coordinates(layers["shifts"].geometry)
    assert np.abs(ends[1::2] - ends[::2] - (3, 4)).max() < 0.1
    assert layers["shifts"]["points"].sum() == 80
    assert (
        layers["review"]
        .set_index("reason")["message"]["survey_shifted"]
        .startswith("The plan lies up to 5.0 m")
    )


def test_a_sheet_that_lies_too_far_off_is_not_bent_onto_the_survey(plot, matched):
    xy, sheet = np.random.default_rng(1).uniform(25, 175, (80, 2)), plot(off=(20, 10))
    for x, y in xy:
        sheet.symbol(x, y)
    layers = matched(sheet, survey={str(index): tuple(place) for index, place in enumerate(xy)})
    assert layers["shifts"].empty
    assert layers["review"]["reason"][0] == "survey_misfit"


def test_a_survey_that_misses_every_sheet_is_an_error(plot, matched):
    with pytest.raises(GeoreferenceError, match="misses every sheet"):
        matched(plot(), plot("B", left=200), survey={"a": (900, 900)})


def test_a_survey_needs_the_scale_and_a_georeference(plot, features):
    survey = read_survey(features([(50, 150), (900, 0)]))
    assert survey.on(plot().sheet) == pytest.approx(np.array([(500, 500)]))
    with pytest.raises(SettingsError, match="--scale"):
        survey.on(plot(scale=None).sheet)
    unplaced = plot(placed=False).sheet
    assert survey.will_place(unplaced) and not len(survey.on(unplaced))
    with pytest.raises(GeoreferenceError, match="no georeference"):
        survey.near(unplaced, swapped=False)


def test_a_survey_in_pixels_serves_one_scan_with_no_georeference(plot, matched, tmp_path):
    (survey := tmp_path / "pixels.csv").write_text("id,x,y\na,500,-500\n")
    sheet = plot(placed=False).symbol(50, 150)
    with pytest.raises(SettingsError, match="--dpi"):
        matched(sheet, survey=survey)
    sheet.sheet = replace(sheet.sheet, dpi=254)
    assert told(matched(sheet, survey=survey)) == {"a": "1n"}
    with pytest.raises(GeoreferenceError, match="several scans"):
        matched(sheet, sheet, survey=survey)


def test_another_crs_is_transformed_exactly_or_refused(plot, matched, features, places):
    sheet = plot().symbol(50, 50)
    assert places(matched(sheet, survey=features([(50, 50)], crs=4326))["border_points"]) == {(50, 50): "1n"}
    with pytest.raises(GeoreferenceError, match=r"LV03.*no exact transformation.*CHENyx06"):
        matched(sheet, survey=features([(50, 50)], crs=21781))
    with pytest.raises(GeoreferenceError, match=r"land cover.*LV03"):
        matched(sheet, survey={"a": (9, 9)}, land_cover=features([shapely.box(0, 0, 9, 9)], "c.gpkg", 21781))


@pytest.mark.parametrize(
    ("sign", "score", "verdict"),
    [
        (SymbolKind.CROSS, 0.4, "3n symbol"),
        (SymbolKind.CROSS, 0.2, "5n corner"),
        (SymbolKind.DOT, 0.4, "5n corner"),
    ],
)
def test_a_clear_corner_outweighs_the_faintest_symbols(plot, matched, sign, score, verdict):
    sheet = plot().parcel(shapely.box(20, 20, 80, 80)).symbol(20, 20, sign, score=score)
    assert told(matched(sheet, survey={"a": (20.2, 20)}), "category", "method") == {"a": verdict}
