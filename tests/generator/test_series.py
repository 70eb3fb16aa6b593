import numpy as np
import pytest
import rasterio
import shapely

from bornage.generator.series import generate_series
from bornage.inputs.sheet_table import read_sheet_table
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.tiling import Grid


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return generate_series(4, tmp_path_factory.mktemp("series"), rows=2, columns=2)


def test_the_same_seed_gives_the_same_files(tmp_path):
    one, other = (generate_series(5, tmp_path / name, rows=1, columns=2) for name in "ab")
    assert [scan.read_bytes() for scan in one.scans] == [scan.read_bytes() for scan in other.scans]


def test_the_valid_areas_share_out_the_territory(series):
    whole = series.areas.union_all()
    assert series.areas.area.sum() == pytest.approx(whole.area, rel=1e-4)
    assert series.faces.area.sum() == pytest.approx(whole.area, rel=1e-4)
    cut = ~shapely.contains(series.areas.buffer(0.1).to_numpy()[:, None], series.parcels.geometry.to_numpy())
    assert series.parcels["crosses_seam"].any()
    assert (series.parcels["crosses_seam"] == cut.all(axis=0)).all()


def test_numbers_start_again_in_each_commune(series):
    assert series.parcels.duplicated("number").any()
    assert not series.parcels.duplicated(["number", "commune"]).any()


def test_each_scan_shows_its_area_at_the_scale_of_the_table(series):
    entries = read_sheet_table(series.table).describe(series.scans)
    assert {entry.scale for entry in entries} == {1000, 1250}
    for path, entry, area in zip(series.scans, entries, series.areas.geometry, strict=True):
        with rasterio.open(path) as scan:
            assert np.mean(scan.res) == pytest.approx(entry.scale * 0.0254 / 150, rel=0.01)
            assert shapely.box(*scan.bounds).contains(area)


def test_the_limit_of_each_sheet_is_found(series):
    tracer = Tracer(Settings(), Grid(), lambda *_: None, None)
    for scan, area in zip(series.scans, series.areas.geometry, strict=True):
        limit = tracer.trace(scan, scan.stem, None)[1].limit
        assert (limit & area).area > 0.96 * (limit | area).area
