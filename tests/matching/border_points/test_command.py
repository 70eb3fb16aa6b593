"""A survey, from the command line to the file."""

import geopandas
import pytest
import shapely
from PIL import Image

from bornage.errors import GeoreferenceError, SettingsError
from bornage.inputs.survey_files import read_survey
from bornage.pipeline.run import run
from bornage.settings import Settings


@pytest.fixture
def scan(sample, tmp_path):
    Image.open(sample).crop((500, 400, 900, 700)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.1\n0\n0\n-0.1\n2570000\n1150030\n")
    return tmp_path / "a.png"


def test_the_vertices_of_parcels_come_out_once_and_classified(bornage, scan, features, tmp_path):
    parcels = run(scan, Settings(crs="EPSG:2056", scale=1000)).layers["parcels"].translate(0.2, -0.1)
    away = shapely.box(2_571_000, 1_150_000, 2_571_010, 1_150_010)
    geopandas.GeoSeries([*parcels, away], crs=2056).to_crs(4326).to_file(survey := tmp_path / "s.geojson")
    options = ["--crs", "EPSG:2056", "--scale", 1000, "--survey", survey, "--markers", "artificial"]
    cover = features([shapely.box(500, 0, 510, 10)], "cover.shp")
    done = bornage("vectorize", scan, *options, "--land-cover", cover, "-o", tmp_path / "out.gpkg")
    assert "no building or still water on any scan" in done.stderr
    assert "on no sheet: 4" in done.stdout
    points = geopandas.read_file(tmp_path / "out.gpkg", layer="border_points").dropna(subset="survey_id")
    assert sorted(points["survey_id"]) == sorted(read_survey(survey).ids)
    inner = points[points.within(shapely.box(2_570_002, 1_150_002, 2_570_038, 1_150_028))]
    assert inner["Signe"].notna().mean() > 0.7


def test_a_land_cover_that_cannot_serve_is_refused_before_the_work(scan, features):
    cover = features([shapely.box(0, 0, 9, 9)], "cover.gpkg", 21781)
    with pytest.raises(SettingsError, match="--survey"):
        Settings(land_cover=cover)
    settings = Settings(crs="EPSG:2056", scale=1000, survey=features([(10, 10)]), land_cover=cover)
    with pytest.raises(GeoreferenceError, match="LV03"):
        run(scan, settings, lambda *_: pytest.fail("work began"))


def test_fribourg_s_survey_loads_unchanged(shared):
    path = shared / "fribourg-survey" / "PL_realite_terrain_points_v240822.shp"
    survey = read_survey(path)
    assert sorted(survey.ids) == sorted(geopandas.read_file(path)["pt_id"])
    assert survey.crs.to_epsg() == 2056
    assert {"Code_type_", "Couleur"} < set(survey.attributes)
