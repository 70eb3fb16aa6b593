import hashlib
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from pyproj import CRS

from bornage.errors import CheckpointError
from bornage.georeferencing.georeference import Georeference
from bornage.inputs.numerals import Numeral
from bornage.legend import Ink
from bornage.ocr import Reading
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.storage import decode, encode
from bornage.storage.codec import MAGIC
from bornage.tiling import Grid
from bornage.vectorization import PlacedLabel


def exactly(value):
    """A form that differs wherever a type or a bit does."""
    if is_dataclass(value):
        return type(value), [exactly(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, exactly(value.tolist())
    if isinstance(value, list | tuple):
        return type(value), [exactly(each) for each in value]
    return type(value), value.wkb if isinstance(value, shapely.Geometry) else repr(value)


def test_a_traced_sheet_comes_back_exactly(sample, tmp_path):
    Image.open(sample).crop((500, 400, 1000, 800)).save(tmp_path / "a.png")
    traced = Tracer(Settings(), Grid(), lambda *_: None, None).trace(tmp_path / "a.png", "a", 500)
    assert len(traced[1].faces) and traced[1].labels
    assert exactly(decode(encode(traced))) == exactly(traced)
    assert not re.search(rb"bornage\.|Sheet|Label|Reading|Ink", encode(traced)), "no module or class is named"


FINITE = st.floats(allow_nan=False, allow_infinity=False)
LEAVES = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(Ink),
    st.floats(width=32).map(np.float32),
    st.builds(shapely.Point, FINITE, FINITE),
    arrays.arrays(st.sampled_from([bool, "i8", "f4", "f8"]), arrays.array_shapes(min_side=0, max_side=3)),
    st.sampled_from(
        [Path("é\udcff"), Numeral(1, "a"), Georeference(CRS(2056)), shapely.Polygon(), {1: (2,)}]
    ),
    st.sampled_from([np.array([None, "a", shapely.Point(0, 1)]), np.empty(0, object)]),
)


@given(st.lists(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner), max_leaves=8)))
def test_any_value_comes_back_exactly(value):
    assert exactly(decode(encode(value))) == exactly(value)


@given(st.lists(st.tuples(st.floats(), st.text(), st.sampled_from(Ink), st.integers(0, 3)), max_size=20))
def test_long_lists_of_one_kind_come_back_exactly(rows):
    labels = [
        PlacedLabel(shapely.Point(count, 1), count, real, ink, (Reading(text, real),) * count, 0.5)
        for real, text, ink, count in rows
    ]
    value = labels, rows, [Numeral(count, "") for *_, count in rows]
    assert exactly(decode(encode(value))) == exactly(value)


def test_a_field_that_was_added_since_takes_its_default():
    text = b'{"reading":[["score","text"],[1,"7"]]}'
    assert decode(MAGIC + hashlib.sha256(text).digest() + text) == Reading("7", 1)


def test_any_cut_or_changed_byte_is_noticed():
    data = encode((Reading("7", 1), np.arange(3)))
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 8]) + data[at + 1 :]):
            with pytest.raises(CheckpointError):
                decode(damaged)


@pytest.mark.parametrize(
    "text",
    [
        b'{"reading":[["text","score","later"],["7",1,2]]}',
        b'{"columns":["reading",["text"],[["7"]]]}',
        b'{"members":["ink",[7]]}',
        b'{"bornage.tiling:Grid":[[],[]]}',
        b'{"bornage.storage.codec:Path":[[],[]]}',
    ],
)
def test_only_the_dataclasses_of_today_are_built(text):
    with pytest.raises(CheckpointError, match="another version"):
        decode(MAGIC + hashlib.sha256(text).digest() + text)


def test_the_tracing_of_a_stored_job_opens():
    (file,) = (Path(__file__).parents[1] / "stored" / "job-format-1").glob("data/*/traced/*")
    sheet, graph, _ = decode(file.read_bytes())
    assert sheet.source.name == "corner.png" and len(graph.faces) and len(graph.edges) == len(graph.sides)
