from pathlib import Path

import pytest

from bornage.inputs.sheet_table import read_sheet_table
from bornage.inputs.tables import read_rows
from bornage.matching.valid_areas import read_areas


@pytest.mark.parametrize(
    ("name", "scan", "fits"),
    [
        ("12.0", "12.tif", True),
        ("12", "012.tif", False),
        ("GENE\u0300VE  7.TIF", "plans/Genève 7.tif", True),
        ("Onex\\12", "Onex/12.tif", True),
        ("Onex/12", "Lancy/12.tif", False),
    ],
)
def test_a_name_fits_the_same_scans_in_every_table(tmp_path, name, scan, fits):
    (table := tmp_path / "a.csv").write_text(f"file;scale;WKT\n{name};500;POLYGON ((0 0, 1 0, 1 1, 0 0))\n")
    assert bool(read_sheet_table(table).describe([Path(scan)])[0].scale) == fits
    assert bool(read_areas(table).names(Path(scan))) == fits


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_name_among_signs_keeps_its_accents(tmp_path, encoding):
    sign = "−" if "utf" in encoding else "-"
    text = f"x,y,class\n120.5,{sign}340.5,étang\n620.5,{sign}40.25,village\n"
    (table := tmp_path / "a.csv").write_text(text, encoding)
    assert read_rows(table)[1] == (2, ["120.5", f"{sign}340.5", "étang"])
