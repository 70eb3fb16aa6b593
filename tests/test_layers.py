import doctest

import numpy as np
import pandas as pd
import pytest
import shapely

import bornage.layers.frames
from bornage.errors import GeoreferenceError
from bornage.layers import SCHEMAS, concat_layers, make_layer

SQUARES = [shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)]


def test_the_docstring_examples_run():
    assert doctest.testmod(bornage.layers.frames) == (0, 2)


@pytest.mark.parametrize("name", SCHEMAS)
def test_an_empty_layer_has_its_typed_fields(name):
    layer = make_layer(name, [], "EPSG:2056")
    declared = {field: each.dtype for field, each in SCHEMAS[name].fields.items()}
    assert layer.dtypes.astype(str).to_dict() == {**declared, "geometry": "geometry"}
    assert declared["sheet"] == "string"
    assert layer.crs == "EPSG:2056"


def test_scalars_fill_their_column_and_missing_fields_are_null():
    layer = make_layer("sheets", SQUARES, None, sheet="A1", scale=[1250, None], dpi=np.float32(300))
    assert layer["sheet"].tolist() == ["A1", "A1"]
    assert layer["scale"].tolist() == [1250, pd.NA]
    assert layer["dpi"].tolist() == [300, 300]
    assert layer[["source", "rmse_px", "width_px"]].isna().all(axis=None)
    assert layer.crs is None


@pytest.mark.parametrize("null", [None, np.nan, pd.NA])
def test_any_null_fits_any_field(null):
    layer = make_layer("sheets", SQUARES, None, source=null, scale=null, dpi=[null, 1])
    assert layer[["source", "scale", "dpi"]].iloc[0].isna().all()


def test_a_series_is_taken_in_its_order_whatever_its_index():
    layer = make_layer("buildings", SQUARES, None, number=pd.Series(["0712", "217 bis"], index=[9, 0]))
    assert layer["number"].tolist() == ["0712", "217 bis"]


def test_a_parcel_of_one_piece_becomes_a_multipolygon():
    given = np.array([SQUARES[0], shapely.MultiPolygon(SQUARES[1:])])
    layer = make_layer("parcels", given, None)
    assert layer.geometry.tolist() == [shapely.MultiPolygon([square]) for square in SQUARES]
    assert given[0].geom_type == "Polygon"


@pytest.mark.parametrize(
    ("name", "columns", "cause"),
    [
        ("faces", {"colour": "red"}, "no field colour"),
        ("faces", {"class": "forest"}, "not 'forest'"),
        ("faces", {"score": [1.0]}, "1 values for 2 features"),
        ("review", {}, "holds Points, not a Polygon"),
    ],
)
def test_what_was_not_declared_is_rejected(name, columns, cause):
    with pytest.raises(ValueError, match=cause):
        make_layer(name, SQUARES, None, **columns)


def test_results_join_in_order_and_keep_their_types():
    first = {"faces": make_layer("faces", SQUARES, 2056, sheet="A")}
    blank = {"faces": make_layer("faces", [], 2056)}
    last = {"faces": make_layer("faces", SQUARES[:1], 2056, sheet="B", score=0.5)}
    joined = concat_layers([first, blank, last])
    assert list(joined) == list(SCHEMAS)
    assert joined["faces"]["sheet"].to_dict() == {0: "A", 1: "A", 2: "B"}
    assert joined["faces"].dtypes.equals(first["faces"].dtypes)
    assert all(layer.crs == "EPSG:2056" for layer in joined.values())


@pytest.mark.parametrize(("other", "name"), [(None, "no CRS"), (2154, "Lambert-93")])
def test_results_in_different_crss_do_not_join(other, name):
    with pytest.raises(GeoreferenceError, match=f"LV95.*{name}"):
        concat_layers([{"faces": make_layer("faces", SQUARES, crs)} for crs in (2056, other)])


def test_an_undeclared_layer_is_not_dropped_in_silence():
    with pytest.raises(ValueError, match="no layer roads"):
        concat_layers([{"roads": make_layer("faces", SQUARES, None)}])
