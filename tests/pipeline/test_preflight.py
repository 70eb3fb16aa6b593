from dataclasses import replace

import geopandas
import pytest
import shapely
from PIL import Image

from bornage.errors import BornageError
from bornage.matching import References
from bornage.pipeline.preflight import scan_key
from bornage.pipeline.run import run
from bornage.settings import Settings
from bornage.tiling import Grid


@pytest.fixture
def scan(sample, tmp_path):
    Image.open(sample).crop((500, 400, 760, 620)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.2\n0\n0\n-0.2\n2570000\n1180000\n")
    return tmp_path / "a.png"


@pytest.fixture
def surveyed(tmp_path):
    def settings(*easts):
        points = geopandas.GeoSeries([shapely.Point(east, 1_179_990) for east in easts], crs=2056)
        points.to_file(tmp_path / "survey.geojson")
        return Settings(survey=tmp_path / "survey.geojson", scale=1000, crs="EPSG:2056")

    return settings


@pytest.mark.parametrize(
    ("east", "options", "cause"),
    [
        (2_570_010, {"scale": None}, "needs the scale"),
        (2_570_010, {"crs": "none"}, "no georeference"),
        (2_600_000, {}, "lies on any scan"),
    ],
)
def test_a_survey_that_serves_no_scan_is_refused_first(scan, surveyed, east, options, cause):
    (scan.parent / "0 torn.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(BornageError, match=cause):
        run(scan.parent, replace(surveyed(east), **options), lambda *_: pytest.fail("work began"))


def test_a_scan_with_no_scale_does_not_cost_the_others_their_survey(scan, surveyed, tmp_path):
    for suffix in (".png", ".pgw"):
        (tmp_path / f"0{suffix}").write_bytes(scan.with_suffix(suffix).read_bytes())
    (tmp_path / "sheets.csv").write_text("file,scale\n0,\na,1000\n")
    result = run(tmp_path, replace(surveyed(2_570_010), scale=None, sheets=tmp_path / "sheets.csv"))
    (cause,) = result.failures.values()
    assert "needs the scale" in cause
    assert [sheet.name for sheet in result.sheets] == ["a"]


def test_only_the_survey_points_on_a_scan_count_in_its_key(scan, surveyed):
    def key(settings):
        return scan_key(scan, 1000, settings, References.read(settings).survey, Grid(), "")

    assert key(surveyed(2_570_010)) == key(surveyed(2_570_010, 2_600_000)) != key(surveyed(2_570_011))


def test_an_area_that_misses_its_scan_is_refused_first(scan, tmp_path):
    far = shapely.box(2_600_000, 1_179_960, 2_600_040, 1_180_000)
    (tmp_path / "areas.csv").write_text(f'Valid areas\n\nPlan;;WKT\na;;"{far.wkt}"\n')
    with pytest.raises(BornageError, match="misses that sheet"):
        run(scan, Settings(areas=tmp_path / "areas.csv"), lambda *_: pytest.fail("work began"))
