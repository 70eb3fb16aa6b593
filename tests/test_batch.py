from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Transformer
from pyproj.transformer import TransformerGroup

from bornage.batch import sheet_names, to_common_crs
from bornage.errors import GeoreferenceError
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.legend import Ink
from bornage.ocr import Reading
from bornage.storage.sheets import graph_in_pixels
from bornage.vectorization import ReviewItem, SheetGraph
from bornage.vectorization.labels import PlacedLabel


def sheet(crs=None, x=0.0, y=0.0, step=0.2, turn=0.0):
    cos, sin = step * np.cos(turn), step * np.sin(turn)
    mapping = Polynomial.from_affine(np.array([[cos, sin, x], [sin, -cos, y]]))
    placing = Georeference(CRS(crs), "embedded", mapping) if crs else Georeference()
    page = shapely.box(0, 0, 4000, 3000)
    return Sheet("a", Path("a.tif"), 8000, 6000, 4000, 3000, 0.5, None, 2, (255, 255, 255), placing, page)


LAMBERT = sheet(2154, 700_000, 6_600_000)


@settings(max_examples=8)
@given(st.floats(-2, 7), st.floats(43, 50), st.floats(1e-6, 5e-5), st.floats(-3, 3))
def test_a_sheet_and_its_graph_go_into_the_commonest_crs(lon, lat, step, turn):
    old = sheet(4171, lon, lat, step, turn)
    new, _ = to_common_crs([old, LAMBERT])
    pixels = np.random.default_rng(0).random((50, 2)) * (4000, 3000)
    true = np.column_stack(Transformer.from_crs(4171, 2154, always_xy=True).transform(*old.to_map(pixels).T))
    assert new.georeference.crs == CRS(2154)
    assert np.abs(new.from_map(true) - pixels).max() < 0.05
    assert new.pixel_m == pytest.approx(old.pixel_m, rel=0.005)
    assert shapely.contains_xy(new.footprint, *true.T).all()

    place = shapely.Point(pixels[0])
    label = PlacedLabel(place, 0, 20, Ink.BLACK, (Reading("12", 1, 30),), 1)
    graph = replace(
        SheetGraph.empty(ReviewItem(place, "", "", 1)), faces=np.array([old.outline]), labels=(label,)
    )
    got, wanted = graph_in_pixels(old, graph.placed(old.to_map)).placed(new.to_map), graph.placed(new.to_map)
    assert shapely.hausdorff_distance(got.faces, wanted.faces) < 1e-4
    assert got.labels[0].place.distance(wanted.review_items[0].place) < 1e-4
    assert got.labels[0].readings[0].angle_deg == pytest.approx(
        wanted.labels[0].readings[0].angle_deg, abs=0.01
    )


def test_sheets_that_can_be_transformed_count_together():
    verdicts = to_common_crs([sheet(), sheet(), sheet(4171, 3, 46, 1e-6), LAMBERT, sheet(3946, 17e5, 52e5)])
    assert all("has no georeference" in str(verdict) for verdict in verdicts[:2])
    assert {verdict.georeference.crs.to_epsg() for verdict in verdicts[2:]} == {2154}


@pytest.mark.filterwarnings("ignore:Best transformation")
def test_a_rough_transformation_is_refused():
    if TransformerGroup(21781, 2056).best_available:
        pytest.skip("the grid between LV03 and LV95 is installed")
    _, verdict = to_common_crs([sheet(2056, 2_570_000, 1_180_000), sheet(21781, 570_000, 180_000)])
    assert isinstance(verdict, GeoreferenceError)
    assert "no exact transformation" in str(verdict)


def test_names_are_distinct_and_never_a_whole_path():
    paths = [
        "/a/Gy/1.tif",
        "/a/Onex/1.tif",
        "/a/2.tif",
        "/a/2.png",
        "/b/x/y/z/3.tif",
        "/c/x/y/z/3.tif",
        "/4.tif",
    ]
    names = ["Gy/1.tif", "Onex/1.tif", "2.tif", "2.png", "3.tif", "3.tif (2)", "4"]
    assert sheet_names(list(map(Path, paths))) == names
