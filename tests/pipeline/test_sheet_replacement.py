import shutil
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely
from pandas.testing import assert_frame_equal
from PIL import Image

import bornage as package
from bornage.errors import BornageError
from bornage.output import write_layers
from tests.editing.conftest import File

pytestmark = pytest.mark.filterwarnings("ignore::bornage.UnlistedScanWarning")


@pytest.fixture
def scan(sample, tmp_path):
    def cut(name, left, east=0, width=300):
        path = tmp_path / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        Image.open(sample).crop((left, 400, left + width, 640)).save(path)
        path.with_suffix(".pgw").write_text(f"0.2\n0\n0\n-0.2\n{2570000 + east + left / 5}\n1180000\n")
        path.with_suffix(".prj").write_text("EPSG:2056")
        return path

    return cut


@pytest.fixture
def into(tmp_path):
    """Makes or updates a result. `meanwhile` is called between tracing and writing."""

    def run(*scans, name="out.gpkg", meanwhile=lambda: None, **options):
        file, stages = tmp_path / name, set()

        def progress(subject, stage, _):
            stages.add((subject, stage))
            if stage == "matching":
                meanwhile()

        lines = package.vectorize_to(scans, file, update=file.exists(), progress=progress, **options).lines
        replaced = [line.partition(": ")[2] for line in lines if line.startswith("Sheets replaced")]
        return tuple(replaced), {name for name, stage in stages if stage == "segmentation"}

    return run


@pytest.fixture
def survey(tmp_path):
    """Writes points along a line through the scans, and gives the options for them."""

    def options(name, easts, **attributes):
        points = shapely.points(2570000 + np.array(easts), 1179980)
        geopandas.GeoDataFrame(attributes, geometry=points, crs=2056).to_file(tmp_path / f"{name}.geojson")
        return {"survey": tmp_path / f"{name}.geojson", "scale": 1000}

    return options


def surveyed(folder):
    points = geopandas.read_file(folder / "out.gpkg", layer="border_points", fid_as_index=True)
    points = points[points["survey_id"].notna()]
    return points.assign(east=(points.geometry.x - 2570000).round(1)).sort_values("east")


def features(file, layer):
    table = geopandas.read_file(file, layer=layer)
    return sorted(
        table.set_geometry(table.normalize())
        .to_wkt(rounding_precision=-1)
        .astype(str)
        .agg(tuple, axis=1)
        .map(str)
    )


def test_the_command_adds_a_sheet_as_if_it_had_been_there(bornage, scan, into, tmp_path):
    west, east, grown = scan("a/west", 500), scan("a/east", 700), tmp_path / "grown.gpkg"
    into(west, east)
    into(west, name=grown.name)
    west.unlink()
    assert "Features added: " in bornage("vectorize", east, "-o", grown, "--update").stdout
    for layer in ("faces", "parcels", "boundaries", "labels", "border_points", "review", "sheets"):
        assert features(grown, layer) == features(tmp_path / "out.gpkg", layer)
    parcels = geopandas.read_file(grown, layer="faces")
    assert shapely.coverage_is_valid(parcels.geometry.to_numpy()) and "east; west" in set(parcels["sheets"])


def test_only_a_new_scan_of_the_same_ground_replaces_a_sheet(scan, into, tmp_path):
    (tmp_path / "sheets.csv").write_text("file,commune,scale\n1,Gy,1000\n")
    first = scan("Gy/1", 500)
    into(first, sheets=tmp_path / "sheets.csv")
    assert into(first) == ((), set())
    assert into(scan("Onex/1", 500, east=900)) == ((), {"1"})
    assert into(scan("again/1", 500, width=280)) == (("1",), {"1"})
    sheets = geopandas.read_file(tmp_path / "out.gpkg", layer="sheets").set_index("sheet")
    assert sheets.loc["1", ["commune", "scale", "width_px"]].tolist() == ["Gy", 1000, 280]
    assert sheets.index.tolist() == ["1", "Onex/1"]
    assert str(tmp_path).encode() not in (tmp_path / "out.gpkg").read_bytes()


def test_what_would_spoil_a_result_is_refused(scan, into, tmp_path):
    west, east = scan("west", 500), scan("east", 700)
    into(west)
    with pytest.raises(BornageError, match="was made with --markers stone"):
        into(east, markers="artificial")
    with pytest.raises(BornageError, match="has no georeference"):
        into(east, crs="none")
    with pytest.raises(BornageError, match="gpkg: another run of bornage is writing it"):
        into(west, meanwhile=lambda: into(east))

    def give_a_scale():
        with package.Result(tmp_path / "out.gpkg").changing() as engine:
            (record,) = engine.sheets.stored.values()
            engine.put_sheet(replace(record, sheet=replace(record.sheet, scale=500)))
            engine.finish()

    with pytest.raises(BornageError, match="another run has changed"):
        into(east, meanwhile=give_a_scale)
    write_layers({}, tmp_path / "export.gpkg")
    with pytest.raises(BornageError, match="only an export"):
        into(east, name="export.gpkg")


def test_a_scan_with_no_georeference_replaces_only_the_same_drawing(scan, into, tmp_path):
    into(scan("x/1", 500), crs="none")
    assert into(scan("y/1", 900), crs="none")[0] == ()
    assert into(scan("x/1", 520), crs="none")[0] == ("1",)
    assert into(scan("x/1", 200), crs="none")[0] == ()
    assert names(tmp_path) == ["1", "y/1", "x/1"]


def names(folder):
    return geopandas.read_file(folder / "out.gpkg", layer="sheets")["sheet"].tolist()


def test_another_picture_on_other_ground_is_a_new_sheet_at_any_path(scan, into, tmp_path):
    for left, east in ((500, 0), (900, 500), (200, 1000)):
        assert into(scan("scans/001", left, east))[0] == ()
    assert names(tmp_path) == ["001", "scans/001", "scans/001 (2)"]
    assert set(geopandas.read_file(tmp_path / "out.gpkg", layer="faces")["sheet"]) == set(names(tmp_path))
    (export,) = package.export(tmp_path / "out.gpkg", tmp_path / "export.gpkg")
    assert tmp_path.name.encode() not in export.read_bytes()


def test_a_project_with_no_georeference_may_move(scan, into, tmp_path):
    into(scan("here/1", 500), scan("here/2", 900), crs="none")
    before = File(tmp_path / "out.gpkg").contents()
    there = shutil.move(tmp_path / "here", tmp_path / "there")
    assert into(there, crs="none") == ((), set())
    assert File(tmp_path / "out.gpkg").contents() == before


def test_drawn_lines_move_with_their_sheet(scan, into, tmp_path):
    file = File(tmp_path / "out.gpkg")
    into(scan("west", 500), scan("east", 700))
    count = len(file["faces"])
    own = [
        each.shape for each in file["faces"] if each.shape.bounds[2] < 2570135 and not each.shape.interiors
    ]
    for face in sorted(own, key=shapely.area)[-3:]:
        middle = face.point_on_surface()
        cut = shapely.LineString([(middle.x, 1179900), (middle.x, 1180100)]) & face
        file.add("boundaries", min(shapely.get_parts(cut), key=middle.distance))
    assert file.rebuild() == [] and len(file["faces"]) == count + 3
    drawn = [each for each in file["boundaries"] if each.values["edited"] == "new"]

    into(scan("west", 500, east=1))
    file.check()
    into(scan("west", 500, east=1), scan("east", 700), name="unedited.gpkg")
    assert len(file["faces"]) == len(File(tmp_path / "unedited.gpkg")["faces"]) + 3
    moved = {each.fid: each.shape for each in file["boundaries"]}
    assert all(
        shapely.affinity.translate(each.shape, 1).hausdorff_distance(moved[each.fid]) < 0.01 for each in drawn
    )


def test_fields_of_all_parcels_outlive_a_rescan_that_is_cropped(scan, into, tmp_path):
    file = tmp_path / "out.gpkg"
    into(scan("1", 500, width=400))
    before = geopandas.read_file(file, layer="parcels")
    before = before.assign(owner=[f"owner {index}" for index in before.index])
    before.to_file(file, layer="parcels")
    assert into(scan("1", 507, width=393))[0] == ("1",)
    File(file).check()
    after = geopandas.read_file(file, layer="parcels")
    assert after.area.sum() == pytest.approx(after.union_all().area) and after["edited"].isna().all()
    large = before[before.area > 50]
    found = large.set_geometry(large.representative_point()).sjoin(after)
    assert len(found) > 2 and (found["owner_left"] == found["owner_right"]).all()


def test_each_commune_may_bring_its_own_survey_and_land_cover(scan, into, survey, tmp_path):
    def cover(west):
        building = shapely.box(2570000 + west, 1179970, 2570020 + west, 1179990)
        geopandas.GeoSeries([building], crs=2056).to_file(tmp_path / f"{west}.geojson")
        return tmp_path / f"{west}.geojson"

    west, east = scan("west", 500), scan("east", 800)
    into(west, **survey("Gy", [104, 112, 130, 159], number=[1, 2, 3, 4]), land_cover=cover(100))
    before = surveyed(tmp_path)
    assert "land_cover" in set(before["method"])
    onex = survey("Onex", [159, 180, 200], number=["1", "2", "3 bis"]) | {"land_cover": cover(190)}
    for scans in ([east], [west, east]):
        into(*scans, **onex)
        after = surveyed(tmp_path)
        assert after["east"].tolist() == [104, 112, 130, 159, 180, 200]
        assert after["survey_id"].tolist() == ["1", "2", "3", "4", "2", "3 bis"]
        assert_frame_equal(after.iloc[:3][before.columns], before.iloc[:3], check_dtype=False)


def test_a_new_edition_of_the_survey_moves_points_and_withdraws_them_with_its_sheets(
    scan, into, survey, tmp_path
):
    west, east = scan("west", 500), scan("east", 800)
    into(west, **survey("first", [110, 120, 130], number=[1, 2, 3]))
    second = survey("second", [110, 122], number=[1, 2])
    into(east, **second)
    assert surveyed(tmp_path)["east"].tolist() == [110, 122, 130]
    into(west, **second)
    assert surveyed(tmp_path)["east"].tolist() == [110, 122]


def test_each_commune_keeps_its_register(scan, into, tmp_path):
    (tmp_path / "sheets.csv").write_text("file,commune\n1,Gy\n2,Onex\n3,Onex\n")
    (tmp_path / "Gy.csv").write_text("commune,parcel\nGy,7001\n")
    (tmp_path / "Onex.csv").write_text("parcel\n8001\n")
    into(scan("1", 500), sheets=tmp_path / "sheets.csv", register=tmp_path / "Gy.csv")
    for name, register in (("2", tmp_path / "Gy.csv"), ("3", tmp_path / "Onex.csv"), ("2", None)):
        into(scan(name, 500, east=100 * int(name)), sheets=tmp_path / "sheets.csv", register=register)
    review = geopandas.read_file(tmp_path / "out.gpkg", layer="review").query("reason == 'not_found'")
    missing = review["message"].str.extract(r"(\d001)")[0]
    assert sorted(zip(missing, review["sheet"] == "1", strict=True)) == [("7001", True), ("8001", False)]


@pytest.mark.parametrize("width", [300, 310], ids=["same picture", "another picture"])
def test_edits_follow_a_better_georeference(scan, into, tmp_path, width):
    file = tmp_path / "out.gpkg"
    into(scan("1", 500))
    points = geopandas.read_file(file, layer="border_points").iloc[::2]
    points.assign(note=range(len(points))).to_file(file, layer="border_points")
    into(scan("1", 500, east=4, width=width))
    after = geopandas.read_file(file, layer="border_points").dropna(subset="note").sort_values("note")
    assert len(after) == len(points) > 2
    assert np.median(after.distance(points.translate(4, 0), align=False)) < 0.3
