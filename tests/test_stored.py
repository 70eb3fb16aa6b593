"""A result that an earlier release wrote must open and update in every later one.

The stored files are never regenerated: a change that breaks this test needs a migration.
The command made `format-1` and `format-2` from the pixels (400, 300) to (850, 700) of the sample, with a
table of sheets, a survey, a land cover and a register. The other three were edited, rebuilt and updated:
`series` has three sheets, a survey, a register and edits that are not rebuilt yet, `unplaced` has two scans
with no georeference, and in `moved` an update moved a sheet by 1 m under its rebuilt edits.
"""

import gzip
import re
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import geopandas
import pyogrio
import pytest
import shapely
from PIL import Image

import bornage as package
from tests.editing.conftest import File

COUNTS = {
    "faces": 28,
    "parcels": 13,
    "buildings": 14,
    "boundaries": 76,
    "labels": 10,
    "review": 16,
    "sheets": 1,
    "border_points": 30,
    "heatmap": 1,
    "shifts": 0,
    "layer_styles": 10,
}
FORMATS = {1: COUNTS, 2: COUNTS | {"boundaries": 79, "review": 21}}
SEAM_EAST = 2570090
KEPT_FIELDS = {
    "faces": ["class", "parcel_number"],
    "parcels": ["number", "commune"],
    "buildings": ["parcel_number"],
    "boundaries": ["kind", "colour"],
    "labels": ["text", "role"],
    "border_points": ["category", "method", "survey_id", "quality", "height", "checked"],
}


def stored(version):
    return gzip.decompress((Path(__file__).parent / "stored" / f"format-{version}.gpkg.gz").read_bytes())


def layers(file):
    names = pyogrio.list_layers(file)[:, 0]
    return {name: geopandas.read_file(file, layer=name, fid_as_index=True) for name in names}


def values(table):
    return table.to_numpy(object, na_value=None).tolist()


@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_result_opens_and_takes_a_neighbouring_sheet(bornage, sample, tmp_path, version):
    file, scan, survey, cover = (tmp_path / name for name in ("a.gpkg", "east.png", "s.csv", "c.geojson"))
    file.write_bytes(stored(version))
    before = layers(file)
    assert {name: len(layer) for name, layer in before.items()} == FORMATS[version]
    assert before["sheets"]["format_version"].tolist() == [version]

    Image.open(sample).crop((850, 300, 1150, 700)).save(scan)
    scan.with_suffix(".pgw").write_text(f"0.2\n0\n0\n-0.2\n{SEAM_EAST + 0.1}\n1179999.9\n")
    survey.write_text("id,E,N\nnew,2570120,1179960\n")
    geopandas.GeoSeries([shapely.box(2570115, 1179955, 2570125, 1179965)], crs=2056).to_file(cover)
    options = ("--crs", "EPSG:2056", "--scale", 1000, "--survey", survey, "--land-cover", cover)
    bornage("vectorize", scan, "-o", file, "--update", *options)

    after = layers(file)
    assert after["sheets"]["sheet"].tolist() == ["west", "east"]
    assert after["sheets"].loc[1, ["scale", "commune", "date"]].tolist() == [1000, "Gy", "1850"]
    assert "east" in set(after["faces"]["sheet"]) and "new" in set(after["border_points"]["survey_id"])
    assert after["review"]["message"].str.contains("900 bis").any(), "the register is kept"
    for name, fields in KEPT_FIELDS.items():
        old = before[name][before[name].bounds["maxx"] < SEAM_EAST - 5]
        new = after[name].loc[old.index]
        assert len(old) > 2 and old.hausdorff_distance(new).max() < 0.01, name
        assert values(old[fields]) == values(new[fields]), name


EDITS = {
    "series": [
        (
            "Rey",
            "900 bis",
            (2570058.916, 1179937.435),
            (2570010.938, 1179974.923),
            (2570067.581, 1179959.568),
        ),
        (
            "Pictet",
            "901 bis",
            (2570097.408, 1179960.532),
            (2570124.528, 1179937.638),
            (2570104.667, 1179970.475),
        ),
        (
            "Naz",
            "902 bis",
            (2570169.059, 1179930.667),
            (2570131.985, 1179990.938),
            (2570171.585, 1179975.822),
        ),
    ],
    "unplaced": [
        ("Rey", "900 bis", (294.581, -312.827), (54.688, -125.383), (337.906, -202.160)),
        ("Naz", "902 bis", (167.042, -197.340), (338.789, -307.887), (282.999, -104.145)),
    ],
}
"""For each sheet: an owner, a label's text, and the places of a drawn line, a deleted one and a wall."""
EDITS["moved"] = [
    ("Rey", "900 bis", EDITS["series"][0][2], (2570011.938, 1179974.923), (2570068.581, 1179959.568))
]
DISMISSED = {"series": 3, "unplaced": 2, "moved": 1}


@pytest.fixture(params=EDITS)
def edited(request, tmp_path):
    file = File(tmp_path / f"{request.param}.gpkg")
    file.path.write_bytes(stored(f"2-{request.param}"))
    return file


@pytest.mark.filterwarnings("ignore::bornage.EditWarning")
def test_reading_an_older_result_never_changes_it(edited, tmp_path):
    before, result = edited.path.read_bytes(), package.Result(edited.path)
    assert len(result.layers()["sheets"]) == len(result.sheets) > 1 and result.is_edited
    package.export(edited.path, tmp_path / "export.parquet")
    assert edited.path.read_bytes() == before


def test_an_older_result_keeps_every_edit(edited):
    name, before = edited.path.stem, layers(edited.path)
    package.Result(edited.path).apply()
    after = layers(edited.path)
    assert set(after["sheets"]["format_version"]) == {3}
    pixel = 1 if name == "unplaced" else 0.2
    for sheet, (owner, text, drawn, deleted, wall) in zip(
        after["sheets"]["sheet"], EDITS[name], strict=False
    ):
        own = {key: each[each["sheet"] == sheet] for key, each in after.items() if key != "layer_styles"}
        assert owner in set(own["parcels"]["owner"]) and text in set(own["labels"]["text"])
        assert own["boundaries"].query("edited == 'new'").distance(shapely.Point(drawn)).min() < 2 * pixel
        assert own["boundaries"].distance(shapely.Point(deleted)).min() > 0.1
        assert own["faces"][own["faces"].contains(shapely.Point(wall))]["class"].tolist() == ["wall"]
        assert shapely.coverage_is_valid(own["faces"].geometry.to_numpy())
    old, new = (each["border_points"].query("edited == 'category'") for each in (before, after))
    assert (
        set(old.index) <= set(new.index) and (new["category"] == "2r").all() and len(new) == len(EDITS[name])
    )
    assert (after["review"]["status"] == "dismissed").sum() == DISMISSED[name]
    if name != "moved":  # where nothing waited to be rebuilt, every feature is as it was
        first = after["sheets"]["sheet"][1]
        for key in ("faces", "parcels", "buildings", "boundaries", "labels", "border_points", "review"):
            old, new = (each[key][each[key]["sheet"] == first].to_wkb() for each in (before, after))
            assert old.index.tolist() == new.index.tolist() and values(old) == values(new[old.columns]), key


def test_no_byte_of_a_result_names_a_module_or_a_class(edited):
    package.Result(edited.path).apply()
    with closing(sqlite3.connect(edited.path)) as db:
        rows = db.execute("SELECT sheet, tracing FROM bornage_sheets").fetchall()
        rows += db.execute("SELECT value FROM bornage_result WHERE name = 'sources'")
        texts = [zlib.decompress(blob) for row in rows for blob in row]
        assert not any(re.search(rb"bornage\.[a-z]|SheetGraph|Reading", text) for text in texts)
        assert not db.execute("SELECT 1 FROM sqlite_master WHERE name GLOB 'bornage_traced'").fetchone()


@pytest.mark.parametrize(
    "change",
    ["UPDATE sheets SET format_version = 99", "UPDATE bornage_result SET value = 99 WHERE name = 'format'"],
)
def test_a_newer_format_is_refused(tmp_path, sample, change):
    file = File(tmp_path / "a.gpkg")
    file.path.write_bytes(stored(2))
    if "bornage_result" in change:
        package.Result(file.path).apply()
    with file.table("sheets") as table:
        table.db.execute(change)
    before = file.path.read_bytes()
    for call in (
        lambda: package.rebuild(file.path),
        lambda: package.export(file.path, tmp_path / "b.gpkg"),
        lambda: package.vectorize_to(sample, file.path, update=True),
    ):
        with pytest.raises(package.BornageError, match=r"it is in format 99.*install a newer one"):
            call()
    assert file.path.read_bytes() == before
