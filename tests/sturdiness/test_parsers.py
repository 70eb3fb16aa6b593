"""Whatever is done to a file, reading it gives finite values or a cause in one line."""

import io
import json
import math
import re
import warnings
import zipfile

import numpy as np
import openpyxl
import pillow_avif  # noqa: F401
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bornage.download.index import read_area
from bornage.errors import BornageError
from bornage.ingestion import find_scans, open_sheet
from bornage.inputs.vectors import read_features
from bornage.inputs.years import year_in
from bornage.objects.labels import class_mapping
from bornage.patches.labels import LabelWarning
from bornage.patches.options import Length
from tests.sturdiness.inputs import INPUTS

NUMBERS = [
    "0",
    "-1",
    "1e999",
    "-1e308",
    "1e30",
    "1e-320",
    "nan",
    "inf",
    "9" * 20,
    "9" * 5000,
    "²",
    "٣",
    "1_0",
    "1,5",
]
MARKS = [
    "",
    " ",
    "\0",
    "\n",
    "\r",
    "\n\n",
    '"',
    "'",
    ",",
    ";",
    "\t",
    "|",
    "#",
    "=",
    "(",
    ")",
    ".",
    "..",
    "/",
    "\\",
]
WORDS = [
    "geometry",
    "geom",
    "fid",
    "x",
    "label",
    "WKT",
    "null",
    "EMPTY",
    "Z",
    "\ufeff",
    "\udce9",
    "&amp;",
    "é" * 300,
]
TOKENS = st.sampled_from(NUMBERS) | st.sampled_from(MARKS) | st.sampled_from(WORDS) | st.text(max_size=4)
VALUES = st.sampled_from(
    [
        None,
        True,
        "",
        "x",
        "7",
        "�",
        0,
        -1,
        1.5,
        10**30,
        10**400,
        1e308,
        math.inf,
        math.nan,
        [],
        {},
        [[]],
        [1, 2],
        [[1, 2]],
        ["a", 1],
        {"a": {}},
    ]
)
PLACES = st.integers(0, 9999)


def is_finite(value):
    if isinstance(value, dict | list | tuple):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def check(read, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # such as an overflow
        warnings.simplefilter("ignore", LabelWarning)
        warnings.filterwarnings("ignore", module="pyogrio")  # GDAL's own remarks on the file
        try:
            assert is_finite(read(*arguments))
        except BornageError as error:
            assert 0 < len(str(error)) < 1000 + len(str(arguments))
            assert "\n" not in str(error)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")

    def save(name, text):
        path = root / name / INPUTS[name].file
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(errors="surrogateescape"))
        return path

    return save


@pytest.mark.parametrize("name", INPUTS)
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(saved, name):
    _, clean, read = INPUTS[name]
    wanted = read(saved(name, clean))
    assert wanted
    assert read(saved(name, "\ufeff" + clean.replace("\n", "\r\n"))) == wanted


@pytest.mark.parametrize("name", [name for name in INPUTS if name != "projection"])  # PROJ parses that
@given(edits=st.lists(st.tuples(PLACES, st.sampled_from([1, 0, 2, 9999]), TOKENS), min_size=1, max_size=3))
def test_any_edit_of_the_text(saved, name, edits):
    words = re.findall(r"[\w.-]+|\W *", INPUTS[name].clean)
    for place, count, token in edits:
        start = place % (len(words) + 1)
        words[start : start + count] = [token]
    check(INPUTS[name].read, saved(name, "".join(words)))


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


@pytest.mark.parametrize("name", [name for name, each in INPUTS.items() if each.file.endswith("json")])
@given(place=PLACES, value=VALUES | st.just(...))
def test_any_value_in_a_json_document(saved, name, place, value):
    document = json.loads(INPUTS[name].clean)
    node, key = (every := list(slots(document)))[place % len(every)]
    if value is ...:
        del node[key]
    else:
        node[key] = value
    check(INPUTS[name].read, saved(name, json.dumps(document)))


@pytest.mark.parametrize("name", INPUTS)
def test_a_file_that_is_empty_missing_a_folder_or_endlessly_nested(saved, name):
    for text in ("", "[" * 100_000, "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0"):
        check(INPUTS[name].read, path := saved(name, text))
    path.unlink()
    path.mkdir()
    try:
        check(INPUTS[name].read, path)
    finally:
        path.rmdir()


@given(st.lists(TOKENS | st.sampled_from(["6.1", "46", "px", "km", "a=", "1848"]), max_size=8).map("".join))
def test_any_text_as_an_option(text):
    check(lambda length: Length.parse(length, "m").value, text)
    check(year_in, text, "here")
    check(class_mapping, ["a", "b"], [text], [text])
    check(lambda area: read_area(area, None).shape.bounds, f"6,46,7,{text}")


@given(st.integers(-(10**11), 10**11), st.sampled_from([" .", " ,", "'.", ",.", ".,", "\xa0,"]))
def test_a_coordinate_in_any_spelling_keeps_its_value(saved, hundredths, marks):
    spelt = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    features = read_features(saved("survey table", f"id;E;N\na;{spelt};7\n"))
    assert features.get_coordinates().to_numpy().tolist() == [[hundredths / 100, 7]]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("P", "TIFF"), ("RGBA", "TIFF"), ("P", "GIF")]
    + [("RGB", kind) for kind in ("JPEG", "WEBP", "AVIF", "PDF", "BMP")],
)
@settings(max_examples=settings().max_examples // 2)
@given(
    edits=st.lists(
        st.tuples(st.integers(4, 220) | st.integers(-500, 700), st.integers(0, 255)), min_size=1, max_size=3
    )
)
def test_any_damage_to_the_header_of_a_scan(tmp_path_factory, mode, kind, edits):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8))
    picture.convert(mode).save(stream := io.BytesIO(), kind, dpi=(300, 300))
    content = stream.getbuffer()
    for place, byte in edits:
        content[place % len(content)] = byte
    (path := tmp_path_factory.getbasetemp() / "scan").write_bytes(content)

    def read():
        with open_sheet(path) as reader:
            return reader.sheet.dpi, reader.sheet.footprint.bounds

    check(read)


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def survey_workbook():
    """Its bytes are the same in every run, since the parts that hold the time are left out."""
    workbook = openpyxl.Workbook()
    for row in (["id", "E", "N"], ["A1", 2570918.74, 1180002.5]):
        workbook.active.append(row)
    workbook.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as parts:
        return zipped({name: parts.read(name) for name in parts.namelist() if "docProps" not in name})


def atlas():
    page = Image.new("L", (8, 6), 200)
    page.save(stream := io.BytesIO(), "TIFF", save_all=True, append_images=[page, page])
    return stream.getvalue()


def page_sizes(path):
    sizes = []
    for page in find_scans([path]):
        with open_sheet(page) as reader:
            sizes.append(reader.sheet.footprint.bounds)
    return sizes


CONTAINERS = {
    "survey.zip": (zipped({"survey/a.geojson": INPUTS["survey layer"].clean}), INPUTS["survey layer"].read),
    "survey.xlsx": (survey_workbook(), INPUTS["survey table"].read),
    "atlas.tif": (atlas(), page_sizes),
}


@pytest.mark.parametrize("name", CONTAINERS)
@given(edits=st.lists(st.tuples(PLACES, st.integers(0, 255)), min_size=1, max_size=3))
def test_any_damage_to_a_file_of_several_parts(tmp_path_factory, name, edits):
    clean, read = CONTAINERS[name]
    content = bytearray(clean)
    for place, byte in edits:
        content[place % len(content)] = byte
    (path := tmp_path_factory.mktemp("damaged") / name).write_bytes(content)
    check(read, path)


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_undamaged_file_is_read(tmp_path, name):
    clean, read = CONTAINERS[name]
    (tmp_path / name).write_bytes(clean)
    assert read(tmp_path / name)
