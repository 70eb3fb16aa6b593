import shutil

import geopandas
import pytest
import shapely
from PIL import Image

import bornage
from bornage.errors import OutputError
from bornage.inputs.vectors import read_features

AWKWARD = 'l\'été #1 "à" %20 [b] &;!x'


@pytest.fixture
def folder(sample, tmp_path, monkeypatch):
    """It holds a placed scan. A misread path would lead to the folder above."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / AWKWARD).mkdir()
    Image.open(sample).crop((500, 400, 800, 656)).save(folder / f"{AWKWARD}.png")
    (folder / f"{AWKWARD}.pgw").write_text("0.2\n0\n0\n-0.2\n2570000\n1180000\n")
    yield folder
    assert list(tmp_path.iterdir()) == [folder]


def test_a_result_is_written_and_updated_from_python(folder):
    geopandas.GeoSeries(shapely.points([2570010, 2570110], 1179990), crs=2056).to_file("survey.gpkg")
    survey, result = shutil.move("survey.gpkg", folder / "a;b!c.gpkg"), folder / f"{AWKWARD}.gpkg"
    options = {"crs": "EPSG:2056", "survey": survey, "scale": 500}
    summary = bornage.vectorize_to(str(folder), result, report=folder / f"{AWKWARD}.html", **options)
    assert [path.name for path in summary.written if path.exists()] == [result.name, f"{AWKWARD}.html"]

    shutil.copy(folder / f"{AWKWARD}.png", folder / "next.png")
    (folder / "next.pgw").write_text("0.2\n0\n0\n-0.2\n2570100\n1180000\n")
    with pytest.warns(bornage.SkippedScanWarning, match="absent.png"):
        summary = bornage.vectorize_to([folder / "next.png", "absent.png"], result, update=True, **options)
    assert list(summary.failures) == ["absent.png"]
    assert set(read_features(result, "faces")["sheet"]) == {AWKWARD, "next"}
    assert not list(folder.glob("*.resume"))


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".parquet"])
def test_other_formats_take_any_name(folder, suffix):
    faces, *_ = bornage.vectorize_to(folder, folder / f"{AWKWARD}{suffix}", crs="EPSG:2056").written
    assert set(read_features(faces)["sheet"]) == {AWKWARD}


def test_a_name_that_is_not_unicode_is_refused_first(folder):
    with pytest.raises(OutputError, match="not valid UTF-8"):
        bornage.vectorize_to("absent.png", folder / "caf\udce9.gpkg")
