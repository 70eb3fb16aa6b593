"""Border points where no survey is given."""

import pytest
import shapely

from bornage.legend import Ink, SymbolKind

SQUARE = shapely.box(20, 20, 80, 80)
CORNERS = {(20, 20): "5n", (20, 80): "5n", (80, 20): "5n", (80, 80): "5n"}


def test_corners_and_junctions_are_points_and_those_of_houses_are_not(plot, matched, places):
    houses = shapely.box(40, 40, 50, 50), shapely.box(60, 20, 70, 30)
    sheet = plot().parcel(SQUARE, *houses).parcel(shapely.box(80, 20, 120, 80))
    points = matched(sheet)["border_points"]
    assert places(points) == {**CORNERS, (120, 20): "5n", (120, 80): "5n"}
    assert set(points["method"]) == {"corner"}


def test_the_edge_of_the_scan_makes_no_corner(plot, matched, places):
    sheet = plot().parcel(shapely.box(150, 20, 250, 80)).parcel(shapely.box(150, 80, 250, 250))
    assert set(places(matched(sheet)["border_points"])) == {(150, 20), (150, 80)}


def test_a_symbol_replaces_its_corner_and_a_struck_one_leaves_nothing(plot, matched, places):
    sheet = (
        plot().parcel(SQUARE).symbol(20, 20, SymbolKind.CROSS, Ink.RED).symbol(80.2, 80, SymbolKind.OUTDATED)
    )
    sheet.symbol(20, 80, score=0.3).symbol(50, 20, SymbolKind.PLUG, Ink.BLUE)
    expected = {(20, 20): "3r", (20, 80): "5n", (80, 20): "5n", (50, 20): "2b"}
    assert places(matched(sheet)["border_points"]) == expected


def test_a_dot_counts_on_a_boundary_and_is_a_speck_elsewhere(plot, matched, places):
    sheet = (
        plot(scale=500)
        .parcel(SQUARE)
        .symbol(50, 20, SymbolKind.DOT, mm=0.6)
        .symbol(50, 50, SymbolKind.DOT, mm=0.8)
    )
    assert places(matched(sheet)["border_points"]) == {**CORNERS, (50, 20): "5n"}


def test_a_ring_on_no_line_is_delivered_and_goes_to_review(plot, matched, places):
    layers = matched(plot().parcel(SQUARE).symbol(20, 20).symbol(150, 150))
    assert places(layers["border_points"])[150, 150] == "1n"
    assert places(layers["review"], "reason") == {(150, 150): "stray_symbol"}


@pytest.mark.parametrize(("scale", "kept"), [(1000, 1), (None, 3)])
def test_absurd_sizes_are_dropped_where_the_scale_is_known(plot, matched, scale, kept):
    sheet = plot(scale=scale).symbol(10, 10, mm=0.4).symbol(20, 20).symbol(30, 30, mm=5)
    assert len(matched(sheet)["border_points"]) == kept


def test_of_two_finds_of_one_symbol_the_surer_stays(plot, matched, places):
    sheet = plot().symbol(10, 10, score=0.7).symbol(10.1, 10, SymbolKind.CROSS, score=0.9).symbol(11, 10)
    assert places(matched(sheet)["border_points"]) == {(10.1, 10): "3n", (11, 10): "1n"}


@pytest.mark.parametrize(
    ("markers", "names"),
    [("stone", ["Stein", "borne"]), ("artificial", ["Kunststoffzeichen", "borne_artificielle"])],
)
def test_points_have_their_swiss_names(plot, matched, markers, names):
    sheet = (
        plot()
        .symbol(10, 10)
        .symbol(20, 10, SymbolKind.PLUG, Ink.BLUE)
        .symbol(30, 10, SymbolKind.CROSS, Ink.RED)
    )
    points = matched(sheet.parcel(SQUARE), markers=markers)["border_points"].drop_duplicates("category")
    assert points.sort_values("category")[
        ["nature", "colour", "Punktzeichen", "Signe"]
    ].to_numpy().tolist() == [
        ["marker", "black", *names],
        ["plug", "blue", "Bolzen", "cheville"],
        ["cross", "red", "Kreuz", "croix"],
        ["non_materialised", "black", "unversichert", "non_materialise"],
    ]


def test_an_empty_sheet_has_no_points(plot, matched):
    assert all(layer.empty for layer in matched(plot()).values())


def test_a_kink_at_the_rim_of_a_ring_is_no_point(plot, matched, places):
    kinked = shapely.Polygon([(20, 20), (21.2, 20), (80, 60), (80, 80), (20, 80)])
    points = places(matched(plot().parcel(kinked).symbol(20, 20))["border_points"])
    assert points == {(20, 20): "1n", (80, 60): "5n", (80, 80): "5n", (20, 80): "5n"}


def test_a_symbol_that_may_be_struck_out_counts_only_with_a_survey_point(plot, matched):
    sheet = plot().symbol(50, 50, maybe_struck=True)
    alone, surveyed = (matched(sheet, survey=survey) for survey in (None, {"a": (50, 50), "b": (150, 150)}))
    assert alone["border_points"].empty and alone["review"]["reason"].tolist() == ["maybe_struck"]
    assert surveyed["border_points"]["category"].tolist() == ["1n", "undetermined"]
    assert "maybe_struck" in set(surveyed["review"]["reason"])


@pytest.mark.parametrize("survey", [None, {"a": (50, 50)}])
def test_an_unsure_colour_goes_to_review(plot, matched, survey):
    layers = matched(plot().symbol(50, 50, unsure_ink=True), survey=survey)
    assert layers["border_points"]["category"].tolist() == ["1n"]
    assert "unsure_colour" in set(layers["review"]["reason"])


@pytest.mark.parametrize(("score", "category"), [(0.05, "undetermined"), (0.3, "5n")])
def test_a_speck_in_the_open_settles_no_survey_point(plot, matched, score, category):
    layers = matched(plot().symbol(50, 50, SymbolKind.DOT, mm=0.6, score=score), survey={"a": (50, 50)})
    assert layers["border_points"]["category"].tolist() == [category]
