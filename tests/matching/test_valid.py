import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from geopandas import GeoDataFrame
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import BornageError, TableError
from bornage.matching.valid_areas import Areas, area_source, read_areas, valid_area
from bornage.pipeline.preflight import header
from bornage.settings import Settings
from bornage.vectorization import ReviewItem, SheetGraph

EAST, NORTH = 2_500_000, 1_118_000
AREA = shapely.box(EAST + 20, NORTH - 80, EAST + 70, NORTH - 10)
PAGE = shapely.box(EAST, NORTH - 100, EAST + 100, NORTH)
BARE = SheetGraph.empty(ReviewItem(shapely.Point(0, 0), "no_plan", "", 1))


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("scans") / "Genève_07.tif"
    place = {"crs": "EPSG:2056", "transform": rasterio.Affine(1, 0, EAST, 0, -1, NORTH)}
    with rasterio.open(path, "w", "GTiff", 100, 100, 1, dtype="uint8", **place) as scan:
        scan.write(np.full((1, 100, 100), 230, np.uint8))
    return header(path, None, Settings())[0]


@pytest.fixture
def saved(tmp_path):
    def save(shapes=(AREA,), file="areas.gpkg", to_crs=2056, **fields):
        frame = GeoDataFrame(
            fields or {"sheet": "Genève_07"}, index=range(len(shapes)), geometry=list(shapes)
        )
        frame.set_crs(2056).to_crs(to_crs).to_file(tmp_path / file)
        return tmp_path / file

    return save


def off_by(sheet, path, expected=AREA):
    return shapely.hausdorff_distance(valid_area(sheet, BARE, read_areas(path)), expected)


def test_a_given_area_beats_the_limit_line_which_beats_the_outline(sheet, saved):
    lined, areas = replace(BARE, limit=AREA.buffer(5)), read_areas(saved())
    cases = [(lined, areas), (lined, Areas()), (BARE, Areas())]
    assert [area_source(sheet, *case) for case in cases] == ["areas", "limit", "outline"]
    assert shapely.equals([valid_area(sheet, *case) for case in cases], [AREA, lined.limit, PAGE]).all()


@pytest.mark.parametrize("file", ["a.gpkg", "a.shp", "a.shp.zip", "a.geojson", "a.fgb", "a.gml", "a.kml"])
def test_formats(sheet, saved, file):
    assert off_by(sheet, saved(file=file, Name="Genève_07")) < 0.05


@pytest.mark.parametrize("crs", [4326, 3857, 32632])
def test_areas_are_taken_into_the_crs_of_the_sheet(sheet, saved, crs):
    assert off_by(sheet, saved(to_crs=crs)) < 0.05


def test_a_file_with_no_crs_is_in_that_of_the_sheet(sheet, saved, tmp_path):
    saved(file="a.shp").with_suffix(".prj").unlink()
    (tmp_path / "a.csv").write_text(f'sheet;WKT\r\nGenève_07;"{AREA.wkt}"\r\n', encoding="utf-8-sig")
    assert off_by(sheet, tmp_path / "a.shp") == off_by(sheet, tmp_path / "a.csv") == 0


def test_geojson_in_metres_that_names_no_crs_is_refused(sheet, tmp_path):
    feature = {"type": "Feature", "properties": {"sheet": "Genève_07"}, "geometry": AREA.__geo_interface__}
    (tmp_path / "a.geojson").write_text(json.dumps(feature))
    with pytest.raises(BornageError, match=r"a\.geojson.*WGS 84"):
        off_by(sheet, tmp_path / "a.geojson")


@pytest.mark.parametrize(
    "column", ["sheet", "FILE", "Num_plan", "N° de feuille", "file_name", "Blatt-Nr", "Nom", "location"]
)
def test_name_columns(sheet, saved, column):
    assert off_by(sheet, saved(**{"id": 1, column: "Genève_07"})) == 0


@pytest.mark.parametrize(
    "name", ["GENÈVE_07", " Genève_07.TIF ", "Gene\u0300ve_07", "{folder}\\Genève_07.tif"]
)
def test_ways_to_name_a_scan(sheet, saved, name):
    assert off_by(sheet, saved(sheet=name.format(folder=sheet.source.parent.name))) == 0


def test_numbers_name_scans(sheet, saved):
    path = saved([AREA, None], Num_plan=[12, None])
    assert off_by(replace(sheet, source=Path("12.tif")), path) == 0


@pytest.mark.parametrize(
    "shapes",
    [
        [AREA & shapely.box(0, 0, EAST + 40, NORTH), AREA & shapely.box(EAST + 40, 0, 3e6, NORTH)],
        [shapely.force_3d(AREA, 400)],
        [shapely.MultiPolygon([AREA])],
        [shapely.Polygon([*AREA.exterior.coords, (EAST + 90, NORTH - 90)])],
    ],
    ids=["halves", "heights", "multi", "spike"],
)
def test_untidy_polygons(sheet, saved, shapes):
    assert off_by(sheet, saved(shapes)) == 0


@pytest.mark.parametrize(
    ("shapes", "fields", "cause"),
    [
        ([AREA.boundary], {}, "is no polygon"),
        ([AREA.centroid], {}, "is no polygon"),
        ([None], {}, "is no polygon"),
        ([shapely.Polygon(np.array(AREA.exterior.coords)[[0, 1, 3, 2]])], {}, "Self-intersection"),
        ([AREA], {"id": 7}, "needs a field called 'sheet'"),
        ([AREA], {"sheet": "a", "plan": "b"}, "keep one"),
        ([AREA, AREA], {"sheet": ["Genève_07", None]}, "feature 2 names no sheet"),
        ([None], {"sheet": ""}, "holds no areas"),
        ([shapely.affinity.translate(AREA, 500)], {}, "misses that sheet"),
    ],
)
def test_faults_are_named(sheet, saved, shapes, fields, cause):
    with pytest.raises(TableError, match=cause):
        off_by(sheet, saved(shapes, **fields))


@pytest.mark.parametrize("content", [None, "", "no geometry\n"])
def test_files_that_hold_no_features(tmp_path, content):
    if content is not None:
        (tmp_path / "a.geojson").write_text(content)
    with pytest.raises(TableError, match=r"a\.geojson"):
        read_areas(tmp_path / "a.geojson")


def test_scans_with_no_area_are_listed_and_a_file_for_none_is_refused(sheet, saved):
    areas, other = read_areas(saved()), Path("other.tif")
    assert not [*areas.gaps([sheet.source]), *Areas().gaps([other])]
    assert list(areas.gaps([sheet.source, other])) == [f"{areas.path} has no area for: other.tif"]
    with pytest.raises(TableError, match="no area for any scan"):
        list(areas.gaps([other]))


@given(st.floats(20, 80), st.floats(20, 80), st.floats(1, 30) | st.floats(100, 900))
def test_an_area_never_reaches_beyond_the_picture(sheet, x, y, radius):
    disc = shapely.Point(EAST + x, NORTH - y).buffer(radius)
    areas = Areas(Path("a.gpkg"), None, {("genève_07",): disc})
    assert (valid_area(sheet, BARE, areas) ^ (disc & PAGE)).area < 1e-3
