import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box

from bornage.detection import Symbols
from bornage.georeferencing.bundle import Pose
from bornage.georeferencing.georeference import SEAM
from bornage.inputs.reference import Reference, read_reference
from bornage.inputs.survey import Survey
from bornage.legend import Cover
from bornage.matching.placement import georeference_items, place_sheets
from bornage.matching.placement.seams import leeway_px
from bornage.settings import Settings
from bornage.vectorization import ReviewItem, SheetGraph
from tests.georeferencing.grounds import LV95, Traced, changed, ground, jittered, on_map

WHOLE = box(0, 0, 1400, 1400)
QUARTERS = [box(x, y, x + 700, y + 700) for y in (0, 700) for x in (0, 700)]


def on_reference(traced, shapes, crs=LV95, **about):
    reference = Reference("today", shapes, crs, pd.DataFrame())
    return place_sheets([traced.sheet(**about)], [traced.graph], Settings(), reference=reference)[0]


def together(traced, sheets, fixed=(), **options):
    return place_sheets(sheets, [each.graph for each in traced], Settings(**options), fixed=fixed)


@pytest.mark.parametrize(("turn", "zoom", "tilt"), [(2.2, 1.7, 0), (5.0, 0.8, 4e-5 + 6e-5j)])
def test_a_sheet_is_found_at_any_turn_and_scale_on_ground_that_has_changed(turn, zoom, tilt):
    traced = Traced("a", ground(), WHOLE, turn, zoom, tilt)
    sheet = on_reference(traced, changed(ground()))
    assert traced.error_px(sheet) < 4
    georeference = sheet.georeference
    assert (georeference.method, georeference.crs, georeference.is_curved) == ("reference", LV95, bool(tilt))
    assert len(georeference.points) >= 10 and georeference.residuals_m.max() < 2


def test_a_reference_in_degrees_gives_its_utm_zone_whatever_a_false_dpi_and_commune_say(tmp_path):
    traced, lines = Traced("a", ground(), WHOLE, 1.0), changed(ground())
    communes = np.where(np.arange(len(lines)) < 20, "Bulle", "Riaz")
    GeoDataFrame({"commune": communes}, geometry=lines, crs=LV95).to_crs(4326).to_file(tmp_path / "a.geojson")
    reference = read_reference(tmp_path / "a.geojson")
    assert len(reference.in_commune("BULLE")) == 20
    sheet = traced.sheet(dpi=800, scale=500, commune="Bulle")
    (sheet,) = place_sheets([sheet], [traced.graph], Settings(), reference=reference)
    assert sheet.georeference.crs.to_epsg() == 32632 and sheet.pixel_m == pytest.approx(0.25, rel=0.005)


def test_other_ground_and_a_hole_of_the_sheets_shape_place_nothing():
    lines = ground()
    faces = shapely.get_parts(shapely.polygonize(lines))
    is_own = shapely.intersects(faces, box(350, 350, 1050, 1050))
    area = shapely.union_all(faces[is_own])
    traced = Traced("a", lines, area.convex_hull, 1.0)
    own = lines[shapely.covers(area.buffer(0.01), lines)]
    graph = replace(
        traced.graph, loose=shapely.transform(own, traced.to_scan), inks=traced.graph.inks * 0 - 1
    )
    traced.graph = replace(
        graph, faces=shapely.transform(faces[is_own], traced.to_scan), covers=np.ones(is_own.sum())
    )
    for shapes in (on_map(faces[~is_own]), changed(ground(1))):
        assert "no place fits it better than chance" in on_reference(traced, shapes).georeference.note


def blocks(count):
    """A town of equal blocks, each with the same lots."""
    lots = [box(0, 0, 50, 110), box(50, 0, 120, 45), box(50, 45, 120, 110)]
    shifts = np.mgrid[:count, :count].reshape(2, -1).T * (150, 140)
    return shapely.boundary([shapely.transform(lot, shift.__add__) for shift in shifts for lot in lots])


@pytest.mark.parametrize("kept", [1.0, 0.4])
def test_a_regular_grid_of_blocks_places_nothing(kept):
    town = blocks(9)
    today = on_map(town[np.random.default_rng(0).random(len(town)) < kept])
    sheet = on_reference(Traced("a", town, box(290, 270, 1040, 970), 0.7), today)
    assert not sheet.georeference.is_placed and "It was not found" in sheet.georeference.note


def test_an_inset_with_more_lines_than_the_map_does_not_spoil_the_fit():
    fields, town = ground(2, kind="fields"), ground(3, 900, "town")
    inset = shapely.transform(town, lambda xy: xy * 0.55 + (1430, 0))
    traced = Traced("a", np.concatenate([fields, inset]), box(0, 0, 1930, 1400), 0.3)
    elsewhere = shapely.transform(town, lambda xy: xy * 0.2 + (-400, 300))
    assert len(town) > len(fields)
    assert traced.error_px(on_reference(traced, on_map(np.concatenate([fields[::2], elsewhere])))) < 4


def test_symbols_are_found_on_a_survey_whose_columns_are_swapped():
    rng, traced = np.random.default_rng(0), Traced("a", ground(), WHOLE, 4.0, 1.2)
    points = np.unique(shapely.get_coordinates(ground()), axis=0)
    points = rng.permutation(points)[:90]
    xy = traced.to_scan(points[:70] + rng.normal(0, 1, (70, 2)))
    ones = np.ones(70)
    graph = replace(traced.graph, symbols=Symbols(xy, ones.astype(int), ones.astype(int), 9 * ones, ones))
    surveyed = np.vstack([points[10:], rng.uniform(1400, 5000, (900, 2))])
    surveyed = shapely.get_coordinates(on_map(shapely.points(surveyed)))[:, ::-1]
    survey = Survey("s", surveyed, None, np.arange(len(surveyed)), pd.DataFrame(), may_be_swapped=True)
    (sheet,) = place_sheets([traced.sheet()], [graph], Settings(crs="EPSG:2056"), survey=survey)
    assert traced.error_px(sheet) < 3 and sheet.georeference.method == "survey"


def test_an_empty_sheet_is_named_with_its_reason():
    traced = Traced("a", ground(), WHOLE)
    traced.graph = SheetGraph.empty(ReviewItem(shapely.Point(0, 0), "no_plan", "", 1))
    other = Traced("b", ground(), QUARTERS[0])
    assert "too little is traced" in on_reference(traced, changed(ground())).georeference.note
    assert not together([other, traced], [other.by_hand(), traced.sheet()])[1].georeference.is_placed


def test_sheets_that_overlap_by_a_twentieth_are_placed_on_each_other():
    town = ground(4, kind="town")
    areas = [area.buffer(18, join_style="mitre") & WHOLE for area in QUARTERS]
    traced = [Traced(str(k), town, area, 1.3 * k, 1 + k / 10) for k, area in enumerate(areas)]
    traced.append(Traced("stranger", ground(5, kind="town"), areas[1]))
    sheets = together(traced, [traced[0].by_hand(), *(each.sheet() for each in traced[1:])])
    assert max(each.error_px(sheet) for each, sheet in zip(traced[:4], sheets, strict=False)) < 3
    assert not sheets[4].georeference.is_placed and "on the neighbours" in sheets[4].georeference.note


def stated_error_px(sheet):
    return float(re.search(r"may be (\d+) px", sheet.georeference.note)[1])


def test_a_slant_that_a_narrow_overlap_hides_is_stated_and_a_ring_of_seams_mends_it():
    town = ground(4, kind="town")
    areas = [area.buffer(18, join_style="mitre") & WHOLE for area in QUARTERS]
    tilts = [0, 1.2e-4 * np.exp(1.3j), -6e-5 + 5e-5j, 8e-5j]
    traced = [Traced(str(k), town, areas[k], 1.3 * k, 1 + k / 10, tilts[k]) for k in range(4)]
    sheets = [traced[0].by_hand(), *(each.sheet() for each in traced[1:])]
    alone = together(traced[:2], sheets[:2])[1]
    assert traced[1].error_px(alone) < stated_error_px(alone)
    assert [item.reason for item in georeference_items(alone)] == ["check_georeference"]
    placed = together(traced, sheets)
    assert seam_gap_px(traced, placed) < 2 and stated_error_px(placed[1]) < stated_error_px(alone)
    for each, sheet in zip(traced[1:], placed[1:], strict=True):
        assert each.error_px(sheet) < min(12, stated_error_px(sheet))


def test_a_photograph_that_overlaps_widely_is_exact_and_needs_no_check():
    town = ground(4, kind="town")
    traced = [Traced("a", town, box(0, 0, 1000, 900)), Traced("b", town, box(350, 0, 1200, 900), 2, 1, 7e-5)]
    sheet = together(traced, [traced[0].by_hand(), traced[1].sheet()])[1]
    assert traced[1].error_px(sheet) < 2 and sheet.georeference.fit == "projective"
    assert not georeference_items(sheet)


def test_a_sheet_that_hangs_on_an_uncertain_one_is_uncertain_in_a_later_run_too():
    town = ground(4, kind="town")
    areas = box(0, 0, 420, 1400), box(380, 0, 1000, 1400), box(600, 0, 1000, 1400)
    traced = [Traced(str(k), town, area, k) for k, area in enumerate(areas)]
    first = together(traced[:2], [traced[0].by_hand(), traced[1].sheet()])
    assert "uncertain" in together(traced, [*first, traced[2].sheet()], fixed="01")[2].georeference.note


@given(st.integers(0, 2**32))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_a_poses_jacobian_is_its_derivative(seed):
    rng = np.random.default_rng(seed)
    outline, values, step = (rng.normal(size=count) + 1j * rng.normal(size=count) for count in (5, 7, 7))
    pose = Pose(500 * outline, values * [900, 300, 0.02, 0.05, 0.01, 0.01, 0.01])
    moved = replace(pose, values=pose.values + 1e-6 * step)(pose.outline) - pose(pose.outline)
    assert moved / 1e-6 == pytest.approx(pose.jacobian(pose.outline) @ np.r_[step.real, step.imag], rel=1e-3)


@pytest.mark.parametrize("kind", ["buildings", "points"])
def test_a_sheet_is_found_on_buildings_alone_or_points_alone(kind):
    rng, traced = np.random.default_rng(0), Traced("a", ground(), WHOLE, 2.5, 1.3)
    faces = traced.graph.faces
    is_house = shapely.area(faces) < np.quantile(shapely.area(faces), 0.6)
    traced.graph = replace(traced.graph, covers=np.where(is_house, Cover.BUILDING, Cover.UNBUILT))
    today = shapely.get_parts(shapely.polygonize(ground()))
    houses = today[shapely.area(today) * 1.3**2 < shapely.area(faces[is_house]).max()]
    points = shapely.points(np.unique(shapely.get_coordinates(shapely.simplify(ground(), 1)), axis=0))
    shapes = houses if kind == "buildings" else points
    shapes = jittered(shapes[rng.random(len(shapes)) < 0.6], 0.7, rng)
    assert traced.error_px(on_reference(traced, on_map(shapes))) < 5


def test_regular_strips_place_nothing():
    strips = shapely.boundary(
        [box(x, y, x + 40, y + 420) for x in range(0, 2400, 40) for y in range(0, 1800, 450)]
    )
    sheet = on_reference(Traced("a", strips, box(500, 300, 1500, 1200), 0.7), on_map(strips))
    assert not sheet.georeference.is_placed


def test_a_named_transform_holds_for_a_sheet_that_is_found():
    traced, reference = (
        Traced("a", ground(), WHOLE, 1),
        Reference("today", changed(ground()), LV95, pd.DataFrame()),
    )
    (sheet,) = place_sheets(
        [traced.sheet()], [traced.graph], Settings(transform="projective"), reference=reference
    )
    assert sheet.georeference.fit == "projective" and traced.error_px(sheet) < 4


def test_unplaced_sheets_are_joined_only_on_request():
    traced = [Traced("a", ground(), box(0, 0, 800, 700)), Traced("b", ground(), box(600, 0, 1400, 700), 2.0)]
    sheets = [each.sheet() for each in traced]
    assert together(traced, sheets) == sheets
    first, second = (sheet.georeference for sheet in together(traced, sheets, join=True))
    xy = np.array([[700.0, 300]])
    assert first.crs is None and first.to_map(xy).tolist() == [[700, -300]]
    assert second.to_map(traced[1].to_scan(xy)) == pytest.approx(first.to_map(traced[0].to_scan(xy)), abs=1)


def test_sheets_with_the_same_frame_do_not_lie_on_each_other():
    frame = shapely.boundary(
        [box(k, k, 700 - k, 700 - k) for k in (5, 15, 30)]
        + [box(40 * k, 5, 40 * k + 17, 15) for k in range(1, 17)]
    )
    traced = [Traced(str(k), np.concatenate([frame, ground(k, 700, "fields")]), QUARTERS[0]) for k in (6, 7)]
    assert not together(traced, [traced[0].by_hand(), traced[1].sheet()])[1].georeference.is_placed


@pytest.mark.parametrize("is_straight", [True, False])
def test_sheets_that_only_share_a_limit_are_placed_on_each_other(is_straight):
    town = ground(4, kind="town")
    west = box(0, 0, 700, 1400)
    if not is_straight:
        faces = shapely.get_parts(shapely.polygonize(town))
        parts = shapely.get_parts(
            shapely.union_all([west, *faces[shapely.intersects(faces, west) & (shapely.area(faces) < 3e4)]])
        )
        west = shapely.Polygon(max(parts, key=lambda part: part.area).exterior)
    east = max(shapely.get_parts(WHOLE - west), key=lambda part: part.area)
    traced = [Traced("a", town, west, 0.4), Traced("b", town, east, 3.0, 1.25)]
    sheets = together(traced, [traced[0].by_hand(), traced[1].sheet()])
    assert traced[1].error_px(sheets[1]) < 4 and "limit" in sheets[1].georeference.note


def seam_gap_px(traced, sheets):
    along = np.linspace(50, 650, 5)
    seams = [
        (0, 1, 700 + 0 * along, along),
        (0, 2, along, 700 + 0 * along),
        (1, 3, along + 700, 700 + 0 * along),
    ]
    return max(
        np.hypot(*(traced[a].placed_at(sheets[a], xy) - traced[b].placed_at(sheets[b], xy)).T).max()
        for a, b, *columns in seams
        for xy in [np.column_stack(columns)]
    )


@pytest.mark.parametrize("overlap_px", [0, 40])
def test_an_adjustment_closes_seams_within_the_residuals(overlap_px):
    town = ground(4, kind="town")
    areas = [area.buffer(overlap_px, join_style="mitre") & WHOLE for area in QUARTERS]
    traced = [Traced(str(k), town, area, 0.1 * k) for k, area in enumerate(areas)]
    before = [each.by_hand(12 if k else 0, seed=k) for k, each in enumerate(traced)]
    after = together(traced, before)
    assert seam_gap_px(traced, before) > 8 and seam_gap_px(traced, after) < 2
    assert after[0] == before[0]
    for old, new in ((a.georeference, b.georeference) for a, b in zip(before[1:], after[1:], strict=True)):
        moves = old.to_scan(new.to_map(old.scan_xy)) - old.scan_xy
        assert 1 < np.sqrt(np.mean(np.sum(moves**2, axis=1))) <= leeway_px(old) and new.moved_px > 1
        assert new.own().points == old.points and new.points[-1].method == SEAM
    assert together(traced, before, adjust=False) == together(traced, before, fixed=list("123")) == before


def test_a_seam_does_not_pull_a_sheet_beyond_its_residuals():
    traced = [Traced("a", ground(), box(0, 0, 800, 700)), Traced("b", ground(), box(600, 0, 1400, 700))]
    first, second = traced[0].by_hand(), traced[1].by_hand(1.5)
    shifted = second.georeference.warped(traced[1].size, lambda xy: np.add(xy, (3, 0)))
    georeference = replace(second.georeference, mapping=shifted)
    moved = together(traced, [first, replace(second, georeference=georeference)])[1].georeference
    steps = georeference.to_scan(moved.to_map(georeference.scan_xy)) - georeference.scan_xy
    assert np.sqrt(np.mean(np.sum(steps**2, axis=1))) <= leeway_px(georeference) * 1.01
