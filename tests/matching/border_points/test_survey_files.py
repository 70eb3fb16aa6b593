"""Surveys as users have them."""

import struct

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import GeoreferenceError, TableError
from bornage.inputs.survey_files import arc_ends, read_survey

ORIGIN = np.array([2_570_000, 1_150_000])
POINTS = {"007": (10.25, 20), "B 2": (1030.5, 40.75)}


def read(path):
    survey = read_survey(path)
    return dict(zip(survey.ids, map(tuple, (survey.xy - ORIGIN).round(3).tolist()), strict=True))


@pytest.mark.parametrize(
    "suffix", [".gpkg", ".shp", ".shp.zip", ".geojson", ".fgb", ".gml", ".sqlite", ".gdb"]
)
def test_vector_formats_give_the_same_points(features, suffix):
    assert read(features(POINTS.values(), f"s{suffix}", Nummer=list(POINTS))) == POINTS


def test_geoparquet_is_read(features, tmp_path):
    geopandas.read_file(features(POINTS.values(), id=list(POINTS))).to_parquet(tmp_path / "s.parquet")
    assert read(tmp_path / "s.parquet") == POINTS


@pytest.mark.parametrize(
    "text",
    [
        "id,E,N\n007,2570010.25,1150020\nB 2,2571030.5,1150040.75\nTotal,5141040.75,2300060.75\n",
        "Liste\n\nN°;Est [m];Nord [m]\r\n007;2'570'010,25;1'150'020\r\n;;\r\nB 2;2 571 030,5;1 150 040,75",
        'NORTH,EAST,Name\n"1,150,020","2,570,010.25",007\n"1,150,040.75","2,571,030.50",B 2\n',
        "id,E,N\n,[m],[m]\n007,2570010.25,1150020\nB 2,2571030.5,1150040.75\n",
        "Punkt-Nr.\tE_LV95\tN_LV95\nB 2\t2.571.030,5\t1.150.040,75\n007\t2.57001025E+06\t1150020\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_tables_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "s.CSV").write_bytes(text.encode(encoding))
    assert read(tmp_path / "s.CSV") == POINTS


def test_ids_that_were_exported_as_reals_are_whole_again(tmp_path):
    (tmp_path / "s.csv").write_text("id,E,N\n12.0,2570010.25,1150020\n")
    assert list(read(tmp_path / "s.csv")) == ["12"]


def test_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Liste"], ["No", "E", "N"], [12, 2_570_010.25, 1_150_020], ["12a", "2570011", 1_150_020]):
        book.active.append(row)
    book.save(tmp_path / "s.xlsx")
    assert read(tmp_path / "s.xlsx") == {"12": (10.25, 20), "12a": (11, 20)}


@pytest.mark.parametrize("header", ["id,X,Y", "id,Y,X"])
def test_x_and_y_lie_whichever_way_lands_on_the_sheets(plot, matched, places, tmp_path, header):
    (tmp_path / "s.csv").write_text(f"{header}\na,2570050,1150060\nb,2575000,1150060\n")
    points = matched(plot().symbol(50, 60), survey=tmp_path / "s.csv")["border_points"]
    assert places(points) == {(50, 60): "1n", (5000, 60): "undetermined"}


def test_longitude_and_latitude_are_transformed(plot, matched, places, features, tmp_path):
    point = geopandas.read_file(features([(50, 60)], crs=4326)).geometry[0]
    (tmp_path / "s.csv").write_text(f"Latitude,Longitude\n{point.y},{point.x}\n")
    assert places(matched(plot().symbol(50, 60), survey=tmp_path / "s.csv")["border_points"]) == {
        (50, 60): "1n"
    }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.csv", "id,E,N\n", "holds no points"),
        ("s.csv", "1,2570010,1150020\n", "no columns headed E and N"),
        ("s.csv", "id,E,N\na,1,2\nb,,2\n", "row 3: a coordinate is missing"),
        ("s.csv", "id,E,N\na,1,nan\n", "row 2: 'nan' is no coordinate"),
        ("s.csv", "id,E,N\na,1,1e999\n", "is no coordinate"),
        ("s.csv", "E,East,N\n1,1,2\n", "head the same thing"),
        ("s.gpkg", "words", "cannot read"),
        ("s.parquet", "words", "cannot read"),
        ("s.geojson", '{"type":"Polygon","coordinates":[[[0,0],[1,0]]]}', "cannot read"),
    ],
)
@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(TableError, match=cause):
        read_survey(tmp_path / name)


def test_metres_that_claim_to_be_degrees_are_refused(plot, tmp_path):
    (tmp_path / "s.geojson").write_text('{"type":"Point","coordinates":[2570050,1150060]}')
    with pytest.raises(GeoreferenceError, match="cannot be in WGS 84"):
        read_survey(tmp_path / "s.geojson").on(plot().sheet)


def test_one_of_several_layers_must_be_named(features):
    path = features(POINTS.values(), id=list(POINTS))
    layer = geopandas.read_file(path)
    layer[:0].to_file(path, layer="empty")
    assert read(path) == POINTS
    layer[:1].to_file(path, layer="first")
    with pytest.raises(TableError, match=r"survey, empty, first: name one, as .*\|layername="):
        read_survey(path)
    assert list(read(path.with_name(f"{path.name}|layername=first"))) == ["007"]


def test_lines_and_parcels_give_each_vertex_once_with_a_lasting_id(features):
    shapes = [shapely.box(0, 0, 10, 10), shapely.box(10, 0, 20, 10), shapely.LineString([(20, 10), (30, 10)])]
    points = read(features(shapes, id=["p", "q", "r"]))
    assert len(points) == 7
    assert points["2570030.000_1150010.000"] == (30, 10)
    assert read(features(shapes[::-1])) == points


def line_wkb(kind, *xy):
    return struct.pack(f"<BII{2 * len(xy)}d", 1, kind, len(xy), *(np.array(xy) + ORIGIN).ravel())


def test_an_arc_gives_only_its_ends(tmp_path):
    sides = line_wkb(2, (10, 10), (0, 0), (10, 0)) + line_wkb(8, (10, 0), (15, 5), (10, 10))
    parcel = struct.pack("<BII", 1, 10, 1) + struct.pack("<BII", 1, 9, 2) + sides
    shapes = np.array([line_wkb(2, (0, 0), (-5, 0)), parcel], object)
    pyogrio.raw.write(str(tmp_path / "s.gpkg"), shapes, [], [], geometry_type="Unknown", crs="EPSG:2056")
    assert set(read(tmp_path / "s.gpkg").values()) == {(-5, 0), (0, 0), (10, 0), (10, 10)}


@given(st.lists(st.tuples(*[st.integers(-9, 9)] * 3), min_size=4), st.sampled_from([2, 3]), st.booleans())
def test_wkb_without_arcs_gives_all_its_vertices(xyz, axes, little):
    shape = shapely.GeometryCollection(
        [shapely.Polygon(xyz), shapely.MultiPoint(xyz), shapely.LineString(xyz)]
    )
    wkb = shapely.to_wkb(shape, output_dimension=axes, byte_order=int(little), flavor="iso")
    assert arc_ends(wkb).tolist() == shapely.get_coordinates(shape).tolist()


def test_attributes_come_out_beside_the_fields_and_twins_stay_two(plot, matched, tmp_path):
    shapes = shapely.points(np.add([(50, 50, 612.5), (50, 50, 613), (90, 50, 0)], [*ORIGIN, 0]))
    columns = {"Category": ["x", "y", None], "Année": pd.array([1906, None, 1911], "Int64")}
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=2056).to_file(tmp_path / "s.gpkg")
    points = matched(plot().symbol(90, 50), survey=tmp_path / "s.gpkg")["border_points"].sort_values("z")
    assert points["survey_id"].is_unique
    assert points["category"].tolist() == ["1n", "undetermined", "undetermined"]
    assert points[["survey_Category", "Année", "z"]].astype("string").fillna("").to_numpy().tolist() == [
        ["", "1911", "0.0"],
        ["x", "1906", "612.5"],
        ["y", "", "613.0"],
    ]


def test_a_last_point_on_the_somme_is_no_row_of_totals(tmp_path):
    text = "id,E,N,river\n007,2570010.25,1150020,Oise\nB 2,2571030.5,1150040.75,Somme\n"
    (tmp_path / "s.csv").write_text(text)
    assert read(tmp_path / "s.csv") == POINTS


@pytest.mark.parametrize("text", ["id,Y,X\na,570050,150060\n", "id,X,Y\na,150060,570050\n"])
def test_the_old_swiss_frame_is_named(plot, tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(GeoreferenceError, match=r"in LV03 and the sheets in LV95.*REFRAME"):
        read_survey(tmp_path / "s.csv").on(plot().sheet)
