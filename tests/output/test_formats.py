import json
import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import CRS

from bornage.errors import OutputError
from bornage.layers import SCHEMAS, make_layer
from bornage.output import check_destination, write_layers
from bornage.output.shapefile import SHORT_NAMES

pytestmark = pytest.mark.filterwarnings("error")
every_format = pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".parquet"])

LOCAL = CRS('LOCAL_CS["Commune grid",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]')
UNREGISTERED = CRS("+proj=cass +lat_0=46.2 +lon_0=6.15 +ellps=bessel +units=m")


def read(path, name):
    if path.suffix == ".gpkg":
        return gpd.read_file(path, layer=name)
    file = path.with_stem(f"{path.stem}_{name}")
    if path.suffix == ".parquet":
        return gpd.read_parquet(file)
    return gpd.read_file(file).rename(columns={short: long for long, short in SHORT_NAMES.items()})


def values(layer, name):
    table = layer[list(SCHEMAS[name].fields)].astype(object)
    return table.where(table.notna(), None).to_numpy().tolist()


@every_format
def test_every_layer_reads_back_as_it_was_written(result, tmp_path, suffix):
    path = tmp_path / f"Pré d'Arve #1 v1.2{suffix}"
    files = write_layers(result, path)
    expected = [path] if suffix == ".gpkg" else [path.with_stem(f"{path.stem}_{name}") for name in SCHEMAS]
    assert files == expected
    for name, layer in result.items():
        back = read(path, name)
        assert values(back, name) == values(layer, name)
        assert back.geom_equals(layer).all()
        assert back.crs == "EPSG:2056"


@every_format
def test_coordinates_keep_every_bit(tmp_path, suffix):
    seeds = shapely.multipoints(np.random.default_rng(0).random((30, 2)) * 100 / 3 + (2.5e6, 1e-3))
    faces = shapely.get_parts(shapely.voronoi_polygons(seeds))
    write_layers({"faces": make_layer("faces", faces, 2056)}, tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}", "faces").geometry.to_numpy()
    assert shapely.equals_exact(back, faces, tolerance=0, normalize=True).all()
    assert shapely.coverage_is_valid(back)


@every_format
def test_an_empty_result_has_every_layer(empty_result, tmp_path, suffix):
    write_layers(empty_result, tmp_path / f"out{suffix}")
    assert [len(read(tmp_path / f"out{suffix}", name)) for name in SCHEMAS] == [0] * len(SCHEMAS)


def test_empty_geopackage_layers_keep_their_types(empty_result, tmp_path):
    [path] = write_layers(empty_result, tmp_path / "out.gpkg")
    assert dict(pyogrio.list_layers(path)) == {
        **{name: schema.geometry_type for name, schema in SCHEMAS.items()},
        "layer_styles": None,
    }
    info = pyogrio.read_info(path, layer="sheets")
    types = dict(zip(info["fields"], info["dtypes"], strict=True))
    assert (types["source"], types["scale"], types["dpi"]) == ("object", "int64", "float64")
    assert pyogrio.read_info(path, layer="review")["fid_column"] == "fid"


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".parquet"])
def test_no_crs_stays_none(make_result, tmp_path, suffix):
    write_layers(make_result(None), tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}", "faces").crs is None


def test_geojson_does_not_pass_pixels_off_as_degrees(make_result, tmp_path):
    write_layers(make_result(None), tmp_path / "out.geojson")
    crs = read(tmp_path / "out.geojson", "faces").crs
    assert (crs.name, crs.is_engineering) == ("Scan pixels", True)


def test_geojson_in_degrees_has_longitude_first(tmp_path):
    point = shapely.Point(6.15, 46.2)
    write_layers({"review": make_layer("review", [point], 4326)}, tmp_path / "out.geojson")
    back = read(tmp_path / "out.geojson", "review")
    assert (back.crs, back.geometry[0]) == ("EPSG:4326", point)


@every_format
@pytest.mark.parametrize("crs", [LOCAL, UNREGISTERED], ids=["local", "unregistered"])
def test_a_crs_with_no_code_survives(make_result, tmp_path, suffix, crs):
    write_layers(make_result(crs), tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}", "faces").crs
    if crs.is_engineering:
        assert (back.name, back.is_engineering) == ("Commune grid", True)
    else:
        assert back.coordinate_operation.params[0].value == pytest.approx(46.2)
        assert back.ellipsoid.semi_major_metre == crs.ellipsoid.semi_major_metre


def test_every_field_has_a_shapefile_name_of_its_own():
    for schema in SCHEMAS.values():
        names = {SHORT_NAMES.get(field, field) for field in schema.fields}
        assert len(names) == len(schema.fields)
        assert max(map(len, names)) <= 10


@every_format
def test_a_survey_s_own_attributes_are_written(result, tmp_path, suffix):
    own = {"Année de pose 1": 1906, "Année de pose 2": 1911, 'a "b"; --': "=1+1"}
    result["border_points"] = result["border_points"].assign(**own)
    write_layers(result, tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}", "border_points").drop(columns="geometry").iloc[0, -3:]
    assert back.tolist() == list(own.values())
    assert list(back.index) == (["Année_de_", "Année_d_2", "a__b_____"] if suffix == ".shp" else list(own))


def test_a_shapefile_shows_where_it_cut_long_text(result, tmp_path):
    result["review"]["message"] = "é" * 300
    write_layers(result, tmp_path / "out.shp")
    assert read(tmp_path / "out.shp", "review")["message"][0] == "é" * 125 + "…"


def test_an_overwritten_shapefile_loses_its_old_crs_and_index(result, make_result, tmp_path):
    write_layers(result, tmp_path / "out.shp")
    (tmp_path / "out_faces.qix").write_text("old")
    write_layers(make_result(None), tmp_path / "out.SHP", overwrite=True)
    assert sorted(file.suffix for file in tmp_path.glob("out_faces.*")) == [".cpg", ".dbf", ".shp", ".shx"]


def test_the_log_of_an_old_geopackage_is_not_replayed_into_the_new(result, make_result, tmp_path):
    [path] = write_layers(result, tmp_path / "out.gpkg")
    with closing(sqlite3.connect(path, isolation_level=None)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; DELETE FROM faces")
        shutil.copy(f"{path}-wal", tmp_path / "log")
    (tmp_path / "log").rename(f"{path}-wal")
    write_layers(make_result(None, sheet="new"), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert read(path, "faces")["sheet"].tolist() == ["new"] * 5


def test_geojson_is_strict_json(result, tmp_path):
    [faces, *_] = write_layers(result, tmp_path / "out.geojson")
    collection = json.loads(faces.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert collection["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::2056"
    assert shapely.geometry.shape(collection["features"][0]["geometry"]).exterior.is_ccw


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.kml", r"must end in one of \.gpkg, \.geojson"),
        ("out", "must end in"),
        ("missing/out.gpkg", "there is no folder .*missing"),
        ("taken.gpkg/out.gpkg", "there is no folder"),
        ("folder.gpkg", "it is a folder"),
        ("taken.gpkg", "taken.gpkg exists already.*--overwrite"),
        ("taken.shp", "taken_review.dbf exists already"),
        ("x" * 300 + ".gpkg", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_destination_is_refused_before_and_after_the_work(result, tmp_path, name, cause):
    (tmp_path / "folder.gpkg").mkdir()
    (tmp_path / "taken.gpkg").write_text("mine")
    (tmp_path / "taken_review.dbf").write_text("mine")
    with pytest.raises(OutputError, match=cause):
        check_destination(tmp_path / name, overwrite=False)
    with pytest.raises(OutputError, match=cause):
        write_layers(result, tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 3
    assert (tmp_path / "taken.gpkg").read_text() == "mine"
