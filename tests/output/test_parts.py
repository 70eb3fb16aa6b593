import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from bornage.errors import GeoreferenceError
from bornage.layers import SCHEMAS, make_layer
from bornage.output import gathered, geopackage, write_layers, write_parts


@pytest.mark.parametrize(("features", "crs"), [(4, "EPSG:2056"), (25, None), (10_000, "EPSG:2056")])
def test_streamed_parts_give_the_file_of_the_whole(make_result, tmp_path, monkeypatch, features, crs):
    monkeypatch.setattr(geopackage, "BATCH_FEATURES", features)
    parts = [make_result(crs, sheet=str(index)) for index in range(5)]
    for part, doubt in zip(parts, [0.2, 0.9, 0.2, 1, 0.5], strict=True):
        part["review"]["doubt"] = doubt
        points = part.pop("border_points")
        del part["labels"]
    parts += [{}, {"border_points": points.assign(precision=3)}]
    (whole,) = write_layers(gathered(parts), tmp_path / "whole.gpkg")
    monkeypatch.setattr(geopackage, "ARROW_FEATURES", 3)
    (streamed,) = write_parts(iter(parts), tmp_path / "review.gpkg")
    assert set(tmp_path.iterdir()) == {streamed, whole}
    assert dict(pyogrio.list_layers(streamed)) == dict(pyogrio.list_layers(whole))
    for name in SCHEMAS:
        assert_geodataframe_equal(*(geopandas.read_file(file, layer=name) for file in (streamed, whole)))
    assert geopandas.read_file(streamed, layer="review")["sheet"].tolist() == ["3", "1", "4", "0", "2"]
    assert geopandas.read_file(streamed, layer="border_points")["precision"].dtype == np.int64


def test_a_late_failure_leaves_the_old_result(result, tmp_path, monkeypatch):
    monkeypatch.setattr(geopackage, "BATCH_FEATURES", 1)
    (tmp_path / "out.gpkg").write_text("old")
    stray = {"labels": make_layer("labels", [shapely.Point(7, 46)], "EPSG:4326")}
    with pytest.raises(GeoreferenceError):
        write_parts([result, stray], tmp_path / "out.gpkg", overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_other_formats_take_parts_too(result, tmp_path):
    files = write_parts(iter([result, result]), tmp_path / "out.parquet")
    assert len(geopandas.read_parquet(files[0])) == 10
