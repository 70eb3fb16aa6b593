import tempfile

import geopandas
import numpy as np
import pytest
import shapely
from pandas.testing import assert_frame_equal
from PIL import Image

from bornage.errors import BornageError
from bornage.output import update_parts, write_layers, write_parts
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.run import start
from bornage.settings import Settings
from bornage.storage import Archive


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
        file, settings, stages = tmp_path / name, Settings(**options), set()
        with tempfile.TemporaryFile() as scratch, tempfile.TemporaryDirectory() as folder:
            archive = Archive(scratch, settings, file if file.exists() else None)
            spool = Checkpoints(tmp_path / folder, name)
            job = start(scans, settings, spool, lambda *now: stages.add(now[:2]), print, archive=archive)
            meanwhile()
            if file.exists():
                update_parts(job.parts, file, archive.write, motions=job.replaced)
            else:
                write_parts(job.parts, file, annex=archive.write)
        return tuple(job.replaced), {name for name, stage in stages if stage == "segmentation"}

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
    assert into(scan("Onex/1", 500, east=900)) == ((), {"Onex/1"})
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
    with pytest.raises(BornageError, match="another run has changed"):
        into(west, meanwhile=lambda: into(east))
    write_layers({}, tmp_path / "export.gpkg")
    with pytest.raises(BornageError, match="only an export"):
        into(east, name="export.gpkg")


def test_a_scan_with_no_georeference_replaces_only_its_own_path(scan, into, tmp_path):
    into(scan("x/1", 500), crs="none")
    assert into(scan("y/1", 700), crs="none") == ((), {"y/1"})
    assert into(scan("x/1", 520), crs="none") == (("1",), {"1"})
    assert len(features(tmp_path / "out.gpkg", "sheets")) == 2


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
