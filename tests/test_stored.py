"""A result that an earlier release wrote must open and update in every later one.

The stored files are never regenerated: a change that breaks this test needs a migration.
The command made them from the pixels (400, 300) to (850, 700) of the sample, with a table of sheets,
a survey, a land cover and a register.
"""

import gzip
from pathlib import Path

import geopandas
import pyogrio
import pytest
import shapely
from PIL import Image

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
