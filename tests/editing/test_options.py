"""What `rebuild` does to the sheets with no scan, and what `export` delivers."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image

import bornage as package
from bornage.errors import BornageError
from bornage.inputs.vectors import read_features
from bornage.ocr import Reading
from tests.editing.conftest import File
from tests.editing.test_engine import described
from tests.editing.test_lines import area_px
from tests.editing.test_placing import control_points
from tests.matching.mosaic.conftest import CORNER, Land


@pytest.fixture
def joined(results, tmp_path):
    return results["joined"].copy(tmp_path)


def test_a_removed_sheet_takes_only_its_own_edits_along(bornage, results, joined, tmp_path):
    west = results["west"].copy(tmp_path, "west.gpkg")
    for file in (joined, west):
        file.draw((0, 170), (100, 170))
    joined.draw((250, 0), (250, 100))
    done = bornage("rebuild", joined.path, "-o", joined.path, "--overwrite", "--remove-sheet", "East")
    assert "Edits that went with the sheet east: 1" in done.stderr and "Sheets: 1," in done.stdout
    west.rebuild()
    assert described(joined) == described(west)
    for name, cause in (("east", "no sheet 'east': it has west"), ("west", "the only sheet")):
        with pytest.raises(BornageError, match=cause):
            package.rebuild(joined.path, remove_sheet=name)


def test_a_scale_alone_gives_areas(hamlet, tmp_path):
    file = File.of(tmp_path / "a.gpkg", hamlet.sheet("a", (-9, -9, 309, 209), placed=False, dpi=254))
    file.draw((170, 0), (170, 100))
    for scale, area_m2 in ((1000, 30), (2000, 120)):
        assert file.rebuild(scale=scale) == []
        assert file.at("parcels", 190, 50).values["area_m2"] == pytest.approx(area_m2)


def test_a_table_gives_scales_and_communes_and_the_rest_stays(joined, tmp_path):
    (table := tmp_path / "sheets.csv").write_text("file,scale,commune\neast,500,Onex\nwest,1000,Gy\n")
    assert joined.rebuild(sheets=table) == []
    assert [joined.at("parcels", x, 50).values["commune"] for x in (50, 250)] == ["Gy", "Onex"]
    table.write_text("file,date\neast,1850\n")
    assert ["has no row for: west.tif" in each for each in joined.rebuild(sheets=table)] == [True]
    assert (joined.values("sheets", "scale"), joined.values("sheets", "date")) == (
        [1000, 500],
        ["1850", None],
    )
    with pytest.raises(BornageError, match="different scales"):
        joined.rebuild(scale=2000)


def test_a_register_chooses_the_numbers_again_but_for_those_that_were_typed(hamlet, tmp_path):
    sheet, graph = hamlet.sheet("a", (-9, -9, 309, 209))
    unsure = (Reading("8", 0.5), Reading("3", 0.1), Reading("30", 0.4))
    labels = [
        replace(each, readings=unsure) if each.readings[0].text == "3" else each for each in graph.labels
    ]
    file = File.of(tmp_path / "a.gpkg", (sheet, replace(graph, labels=tuple(labels))))
    file.change("labels", 50, 50, text="11")
    (register := tmp_path / "register.csv").write_text("parcel\n1\n2\n30\n4\n5\n77\n")
    file.rebuild(register=register)
    assert [file.at("parcels", x, 50).values["number"] for x in (50, 150)] == ["11", "30"]
    missing = [each.values["message"] for each in file["review"] if each.values["reason"] == "not_found"]
    assert missing == ["In the register but not found: 1, 77."]


def test_areas_cut_a_sheet_and_keep_its_edits(joined, tmp_path):
    joined.draw((250, 0), (250, 100))
    area = Land.on_map(shapely.box(130, -9, 309, 100))
    geopandas.GeoDataFrame({"sheet": ["east"]}, geometry=[area], crs=2056).to_file(tmp_path / "areas.gpkg")
    assert [
        "has no area for: west.tif" in each for each in joined.rebuild(areas=tmp_path / "areas.gpkg")
    ] == [True]
    assert (
        joined.values("sheets", "valid_area") == ["areas", "outline"]
        and area_px(joined, "faces", 270, 50) == 5000
    )
    assert not joined.at("faces", 250, 150).shape.intersects(joined.to_map(shapely.Point(250, 150)))


def test_control_points_move_one_sheet_of_a_series(joined, tmp_path):
    joined.draw((250, 0), (250, 100))
    joined.rebuild()
    line, far = joined.at("boundaries", 250, 50), joined.at("faces", 20, 20)
    corners = shapely.get_coordinates(joined.at("sheets", 300, 100).shape)[:4]
    joined.rebuild(gcps=control_points(tmp_path / "east.tif.points", corners, corners + np.array([0.4, 0])))
    moved = joined.at("boundaries", 250, 50)
    assert moved.fid == line.fid and moved.shape.distance(line.shape) == pytest.approx(0.4, abs=0.01)
    assert joined.contents()["faces"][far.fid] == (far.shape, far.values)


def test_scans_with_no_georeference_wait_with_their_edits_until_each_is_placed(hamlet, tmp_path):
    pages = {"a": (-9, -9, 170, 209), "b": (130, -9, 309, 209)}
    file = File.of(
        tmp_path / "a.gpkg", *(hamlet.sheet(name, page, placed=False) for name, page in pages.items())
    )
    file.add("boundaries", shapely.LineString([(111, 0), (111, 100)]), sheet="b")
    file.to_map = Land.on_map
    for name, (left, *_) in pages.items():
        land = np.array([(left + 9, 0), (left + 170, 0), (left + 170, 200), (left + 9, 200)])
        file.rebuild(
            gcps=control_points(tmp_path / f"{name}.points", land - (left, 209), land * 0.2 + CORNER)
        )
        assert file.values("review", "reason").count("unplaced_sheet") == (name == "a")
        assert set(file.values("faces", "sheet")) == {"a", name}
    assert area_px(file, "faces", 270, 50) == 5000


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".parquet"])
def test_an_export_has_every_edit_and_leaves_the_result_alone(joined, tmp_path, suffix):
    joined.draw((170, 0), (170, 100))
    joined.change("parcels", 50, 50, owner="=Rey")
    before, out = joined.path.read_bytes(), tmp_path / "out"
    out.mkdir()
    files = package.export(joined.path, out / f"a{suffix}")
    parcels = (
        read_features(files[0], "parcels") if suffix == ".gpkg" else read_features(out / f"a_parcels{suffix}")
    )
    assert (len(parcels), parcels["owner"].dropna().tolist(), parcels.crs.to_epsg()) == (7, ["=Rey"], 2056)
    assert joined.path.read_bytes() == before
    assert not any(b"bornage_" in each.read_bytes() for each in out.iterdir())
    with pytest.raises(BornageError, match="exists already"):
        package.export(joined.path, out / f"a{suffix}")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_an_export_names_no_sheet_by_an_absolute_path(hamlet, tmp_path, suffix):
    sheet, graph = hamlet.sheet("a", (-9, -9, 309, 209))
    file = File.of(tmp_path / "a.gpkg", (replace(sheet, name="/srv/private/scans/1.tif"), graph))
    contents = [each.read_bytes() for each in package.export(file.path, tmp_path / f"b{suffix}")]
    assert any(b"scans/1.tif" in each.replace(b"\\/", b"/") for each in contents)
    assert not any(b"private" in each for each in contents)


def test_an_exported_geopackage_keeps_own_layers_and_can_be_edited(joined, tmp_path):
    geopandas.read_file(joined.path, layer="labels")[["geometry"]].to_file(joined.path, layer="notes")
    (file,) = package.export(joined.path, tmp_path / "a.gpkg")
    assert {"notes", "layer_styles"} < set(pyogrio.list_layers(file)[:, 0])
    File(file, joined.to_map).delete("labels", 50, 50)
    with pytest.raises(BornageError, match="only an export"):
        package.export(file, tmp_path / "b.gpkg")
    with pytest.raises(BornageError, match="must not replace its result"):
        package.export(joined.path, joined.path, overwrite=True)


def test_the_report_of_an_export_finds_the_scans(bornage, sample, tmp_path):
    (scans := tmp_path / "project" / "scans").mkdir(parents=True)
    Image.open(sample).crop((500, 400, 760, 620)).save(scans / "a.png")
    package.vectorize_to(scans, scans.parent / "a.gpkg")
    result = shutil.move(scans.parent, tmp_path / "moved") / "a.gpkg"
    package.export(result, tmp_path / "b.gpkg", report=tmp_path / "b.html")
    shutil.move(result.parent / "scans", tmp_path / "elsewhere")
    with pytest.raises(BornageError, match=r"cannot find the scan a\.png.*--scan-folder"):
        package.export(result, tmp_path / "c.gpkg", report=tmp_path / "c.html")
    bornage(
        "export", result, "-o", tmp_path / "c.shp", "--report", tmp_path / "c.html", "--scan-folder", tmp_path
    )
    assert (tmp_path / "c.html").read_text() == (tmp_path / "b.html").read_text()
    assert json.dumps(str(tmp_path))[1:-1] not in (tmp_path / "c.html").read_text()


def test_a_failure_leaves_a_result_as_it_was(results, hamlet, tmp_path):
    file = results["west"].copy(tmp_path)
    with closing(sqlite3.connect(file.path)) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON review BEGIN SELECT RAISE(ABORT, 'no room'); END")
    before = file.path.read_bytes()
    with pytest.raises(BornageError, match="no room"):
        file.update(hamlet.sheet("east", (130, -9, 309, 209)))
    assert file.path.read_bytes() == before
