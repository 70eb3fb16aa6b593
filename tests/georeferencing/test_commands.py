"""Placing as a user meets it: through the commands, on pictures of one generated town."""

import shutil
import sqlite3

import cv2
import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from PIL import Image
from typer.testing import CliRunner

import bornage
from bornage.cli.commands import app
from bornage.editing.result import Result
from bornage.georeferencing.georeference import scan_lattice
from bornage.georeferencing.point_files import points_text
from tests.georeferencing.grounds import LV95, ORIGIN, PIXEL_M, changed, ground, on_map
from tests.manual.following import command

TOWN = ground(4, kind="town")
WINDOWS = {"west": (0, 0, 820, 1000), "east": (620, 0, 1400, 1000)}


def draw(lines, window, path, turns=0):
    left, top, right, bottom = window
    rgb = np.full((bottom - top, right - left, 3), (232, 222, 196), np.uint8)
    paths = [
        np.rint((shapely.get_coordinates(each) - (left + 0.5, top + 0.5)) * 16).astype(int) for each in lines
    ]
    cv2.polylines(rgb, paths, False, (40, 35, 30), 1, cv2.LINE_AA, 4)
    Image.fromarray(np.rot90(np.minimum(rgb, cv2.GaussianBlur(rgb, (3, 3), 0)), turns)).save(path)


def error_m(result, name):
    """How far a sheet's footprint lies from where its window does."""
    sheets = geopandas.read_file(result, layer="sheets").set_index("sheet")
    return sheets.geometry[name].hausdorff_distance(on_map(shapely.box(*WINDOWS[name])))


def faces_by_sheet(result):
    return geopandas.read_file(result, layer="faces")["sheet"].value_counts()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The scans, today's ground under the western one, and the result with a stranger among them."""
    folder = tmp_path_factory.mktemp("placing")
    (folder / "plans").mkdir()
    for turns, (name, window) in enumerate(WINDOWS.items()):
        draw(TOWN, window, folder / "plans" / f"{name}.png", turns + 1)
    draw(ground(5, kind="fields"), (0, 0, 500, 500), folder / "plans" / "stranger.png")
    today = changed(TOWN, kept=0.6)
    today = today[shapely.within(today, on_map(shapely.box(-9, -9, 640, 1400)))]
    geopandas.GeoDataFrame(geometry=today, crs=LV95).to_file(folder / "today.gpkg")
    words = [
        "vectorize",
        folder / "plans",
        "--reference",
        folder / "today.gpkg",
        "-o",
        folder / "result.gpkg",
    ]
    return folder, CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def result(made, tmp_path):
    return shutil.copytree(made[0], tmp_path, dirs_exist_ok=True) / "result.gpkg"


def edit_points(result, change):
    points = geopandas.read_file(result, layer="control_points")
    change(points).to_file(result, layer="control_points")
    return command("rebuild", result, "-o", result, "--overwrite")


def test_sheets_are_found_on_the_reference_and_on_each_other_and_a_stranger_is_named(made, result):
    assert made[1].exit_code == 3
    assert "stranger.png has no georeference. It was not found: on the reference" in made[1].output
    assert error_m(result, "west") < 0.6 and error_m(result, "east") < 1
    layers = Result(result).layers()
    methods = layers["control_points"].groupby("sheet")["method"].unique().map(list).to_dict()
    assert methods == {"east": ["neighbour"], "west": ["reference"]}
    assert layers["control_points"]["residual_m"].between(0, 1.5).all() and layers["faces"].crs == LV95
    assert set(layers["faces"]["sheet"]) == {"west", "east"} and not Result(result).is_edited
    assert list(layers["review"].query("reason == 'unplaced_sheet'")["sheet"]) == ["stranger"]


def test_moved_control_points_move_their_sheet_and_added_ones_place_another(result):
    pixels = np.array([(10, 10), (490, 20), (480, 470)])
    added = geopandas.GeoDataFrame(
        {"sheet": "Stranger", "x_px": pixels[:, 0], "y_px": pixels[:, 1]},
        geometry=on_map(shapely.points(pixels + 3000)),
        crs=LV95,
    )

    def change(points):
        is_east = points["sheet"] == "east"
        points.loc[is_east, "geometry"] = points[is_east].translate(500, 0)
        return pd.concat([points, added])

    assert "2 in control_points" in edit_points(result, change)
    assert error_m(result, "east") == pytest.approx(500, abs=1) and error_m(result, "west") < 0.6
    assert faces_by_sheet(result)["stranger"] > 0
    points = geopandas.read_file(result, layer="control_points")
    assert list(points.query("sheet == 'stranger'")["method"]) == ["given"] * 3

    # With no points left, a sheet is searched for again.
    edit_points(result, lambda points: points[points["sheet"] != "east"])
    assert error_m(result, "east") < 1


def test_a_wrong_control_point_is_named_and_moves_nothing(result):
    def change(points):
        points.loc[points.index[points["sheet"] == "west"][0], "x_px"] = 999
        points.loc[points.index[points["sheet"] == "west"][0], "y_px"] = 1
        return points

    assert "The edited control points were not used. west:" in edit_points(result, change)
    assert error_m(result, "west") < 0.6 and 999 in set(Result(result).layers()["control_points"]["x_px"])


def test_a_deleted_layer_of_control_points_comes_back(result):
    count = len(Result(result).layers()["control_points"])
    with sqlite3.connect(result) as db:
        for table in ("control_points", "rtree_control_points_geom"):
            db.execute(f"DROP TABLE {table}")
        for table in ("gpkg_geometry_columns", "gpkg_contents", "gpkg_extensions", "gpkg_ogr_contents"):
            db.execute(f"DELETE FROM {table} WHERE table_name = 'control_points'")
    db.close()
    command("rebuild", result, "-o", result, "--overwrite")
    box = (ORIGIN.real - 9, ORIGIN.imag - 400, ORIGIN.real + 400, ORIGIN.imag + 9)
    points = geopandas.read_file(result, layer="control_points", bbox=box)
    assert len(points) == count and points.crs == LV95


def test_sheets_are_joined_in_pixels_and_placed_later_with_no_scan(result):
    folder = result.parent
    scans = [folder / "plans" / f"{name}.png" for name in WINDOWS]
    command("vectorize", *scans, "--join", "-o", joined := folder / "joined.gpkg")
    faces = geopandas.read_file(joined, layer="faces")
    assert faces.crs is None and shapely.coverage_is_valid(faces.geometry.to_numpy())
    assert faces.total_bounds == pytest.approx([0, -820, 1000, 580], abs=5)
    shutil.rmtree(folder / "plans")
    layers = bornage.rebuild(joined, placed := folder / "placed.gpkg", reference=folder / "today.gpkg")
    assert layers["faces"].crs == LV95 and error_m(placed, "west") < 0.6 and error_m(placed, "east") < 1


def test_exported_scans_lie_under_the_vectors_and_exported_points_place_them_again(result):
    folder = result.parent
    said = command(
        "export", result, "-o", folder / "out.gpkg", "--scans", folder / "out", "--points", folder / "out"
    )
    assert "stranger has no georeference" in said
    lines = geopandas.read_file(result, layer="boundaries").query("sheet == 'east' and colour == 'black'")
    middles = lines.interpolate(0.5, normalized=True).get_coordinates().to_numpy()
    with rasterio.open(folder / "out" / "east.tif") as scan:
        assert scan.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and scan.crs.to_epsg() == 2056
        assert scan.res == pytest.approx((PIXEL_M, PIXEL_M), rel=0.01)
        assert np.median([red for red, *_ in scan.sample(middles)]) < 130 < np.median(scan.read(1))
    gcps = folder / "out" / "east.points"
    command(
        "rebuild", result, "--gcps", gcps, "--transform", "projective", "-o", again := folder / "again.gpkg"
    )
    assert error_m(again, "east") < 2
    assert {sheet.name: sheet.georeference.fit for sheet in Result(again).sheets}["east"] == "projective"


def test_a_sheet_follows_the_one_on_which_it_was_found(result):
    def change(points):
        is_west = points["sheet"] == "west"
        points.loc[is_west, "geometry"] = points[is_west].translate(0, 300)
        return points

    edit_points(result, change)
    assert [error_m(result, name) for name in WINDOWS] == pytest.approx([300, 300], abs=1)


def test_points_on_the_far_side_correct_a_sheet_that_was_found_on_a_neighbour(result):
    east = next(sheet.georeference for sheet in Result(result).sheets if sheet.name == "east")
    pixels = np.array([(15.0, 20), (20, 980)])
    places = east.to_map(pixels) + np.array([(-4.2, 3.1), (-4.2, -3.1)])  # a slant about the seam
    added = geopandas.GeoDataFrame(
        {"sheet": "east", "x_px": pixels[:, 0], "y_px": pixels[:, 1]},
        geometry=shapely.points(places),
        crs=LV95,
    )
    said = edit_points(result, lambda points: pd.concat([points, added]))
    east = next(sheet.georeference for sheet in Result(result).sheets if sheet.name == "east")
    assert np.abs(east.to_map(pixels) - places).max() < 1 and not east.note, said


def test_an_update_finds_a_scan_on_the_result_and_a_result_is_a_reference(result):
    folder = result.parent
    command(
        "rebuild",
        result,
        "--remove-sheet",
        "east",
        "--remove-sheet",
        "stranger",
        "-o",
        west := folder / "west.gpkg",
    )
    command(
        "vectorize", folder / "plans" / "east.png", "--reference", west, "-o", east := folder / "east.gpkg"
    )
    assert error_m(east, "east") < 2
    command("vectorize", folder / "plans" / "east.png", "-o", west, "--update")
    assert error_m(west, "east") < 1 and error_m(west, "west") < 0.6


def test_a_survey_places_an_unplaced_result_and_classifies_its_points(result):
    folder = result.parent
    command("vectorize", folder / "plans" / "west.png", "-o", unplaced := folder / "unplaced.gpkg")
    corners = np.unique(shapely.get_coordinates(on_map(shapely.simplify(TOWN, 1))), axis=0)
    pd.DataFrame(corners, columns=["E", "N"]).to_csv(survey := folder / "survey.csv", index_label="id")
    command(
        "rebuild",
        unplaced,
        "--survey",
        survey,
        "--scale",
        1000,
        "--crs",
        "EPSG:2056",
        "-o",
        placed := folder / "placed.gpkg",
    )
    layers = Result(placed).layers()
    assert error_m(placed, "west") < 0.6 and set(layers["control_points"]["method"]) == {"survey"}
    assert len(layers["border_points"]) > 100


def test_a_rebuild_adjusts_a_series_that_was_not_and_says_what_moved(result):
    folder, rng = result.parent, np.random.default_rng(0)
    for sheet in Result(result).sheets:
        if sheet.name in WINDOWS:
            pixels = scan_lattice((sheet.scan_width_px, sheet.scan_height_px), 3) * 0.9 + 20
            places = sheet.georeference.to_map(pixels + rng.normal(0, 4, pixels.shape))
            text = points_text(pixels, places, 0 * pixels, "EPSG:2056")
            (folder / "plans" / f"{sheet.name}.png.points").write_text(text)
    scans = [folder / "plans" / f"{name}.png" for name in WINDOWS]
    command("vectorize", *scans, "--no-adjust", "-o", apart := folder / "apart.gpkg")
    said = command("rebuild", apart, "--adjust", "-o", closed := folder / "closed.gpkg")
    assert "to close its seams" in said
    command("rebuild", closed, "--adjust", "-o", again := folder / "again.gpkg")
    seam = shapely.get_coordinates(on_map(shapely.points([(720, 100), (720, 900)])))
    truth = {sheet.name: sheet.georeference for sheet in Result(result).sheets}

    def gap_m(file):
        west, east = (
            each.georeference.to_map(truth[each.name].to_scan(seam)) for each in Result(file).sheets
        )
        return np.abs(west - east).max()

    assert gap_m(closed) < 0.25 < 0.6 < gap_m(apart) and gap_m(again) == pytest.approx(gap_m(closed))
