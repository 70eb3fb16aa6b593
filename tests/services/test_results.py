"""A cluster gives what the local command gives."""

import shutil

import geopandas
import pytest
import shapely
from PIL import Image

import bornage
from bornage.errors import OutputError
from bornage.generator.series import generate_series
from cluster.inspection import differences, layers_of
from cluster.samples import STEP_PX, write_grid
from tests.georeferencing.grounds import LV95, changed
from tests.georeferencing.test_commands import TOWN, WINDOWS, draw, error_m


def both_ways(remote, tmp_path, *arguments, status=0):
    runs = [
        remote(way, *arguments, "-o", tmp_path / f"{way}.gpkg", status=status)
        for way in ("vectorize", "submit")
    ]
    local, served = (layers_of(tmp_path / f"{way}.gpkg") for way in ("vectorize", "submit"))
    assert differences(local, served) == []
    here, there = (
        [line for line in run.stdout.splitlines()[:-1] if "jobs retry" not in line] for run in runs
    )
    assert here == there
    return served


def test_an_overlapping_series_with_all_its_tables(remote, tmp_path, monkeypatch):
    series = generate_series(3, tmp_path / "plans", rows=1, columns=2)
    monkeypatch.chdir(tmp_path)
    series.border_points.to_file("points.shp")
    series.areas.to_file("layers.gpkg", layer="areas")
    series.faces[series.faces["class"] == "building"].to_file("layers.gpkg", layer="cover")
    series.parcels[["commune", "number"]].to_csv("register.csv", sep=";", index=False)
    layers = both_ways(
        *(remote, tmp_path, "plans", "--sheets", "plans/sheets.csv", "--register", "register.csv"),
        *("--survey", "points.shp", "--markers", "artificial", "--red-numbers", "building"),
        *("--areas", "layers.gpkg|layername=areas", "--land-cover", "layers.gpkg|layername=cover"),
    )
    assert layers["parcels"]["number"].count() > 10
    assert layers["border_points"]["survey_id"].count() > 20
    assert layers["sheets"]["commune"].nunique() == 2


def test_blocks_that_are_joined_side_by_side_equal_one_run(cluster, remote, tmp_path):
    (tmp_path / "bad.tif").write_bytes(b"II*\0")
    scans = [*write_grid(tmp_path, 18), tmp_path / "bad.tif"]
    assert len(both_ways(remote, tmp_path, *scans, "--zoom", "1", status=3)["faces"]) > 20
    assert cluster.log("matching").count('"stage": "joining"') >= 6


def test_a_sheet_is_placed_on_a_reference(remote, tmp_path):
    draw(TOWN, WINDOWS["west"], tmp_path / "west.png", 1)
    geopandas.GeoDataFrame(geometry=changed(TOWN, kept=0.6), crs=LV95).to_file(tmp_path / "today.gpkg")
    layers = both_ways(remote, tmp_path, tmp_path / "west.png", "--reference", tmp_path / "today.gpkg")
    assert len(layers["control_points"])
    assert error_m(tmp_path / "submit.gpkg", "west") < 1


def test_an_area_that_misses_its_sheet_fails_the_job_as_it_does_the_command(remote, batch, tmp_path):
    areas = tmp_path / "areas.gpkg"
    geopandas.GeoDataFrame({"sheet": [batch[1].stem]}, geometry=[shapely.box(0, 0, 9, 9)], crs=2056).to_file(
        areas
    )
    for way in ("vectorize", "submit"):
        done = remote(way, *batch, "--areas", areas, "-o", tmp_path / "out.gpkg", status=1)
        assert f"{areas}: the area of strip-1 misses that sheet" in done.stderr


def test_venice(remote, shared, tmp_path):
    assert len(both_ways(remote, tmp_path, shared / "plans" / "venice" / "scan.jpg")["faces"]) > 200


def test_side_files_and_scans_of_one_name(remote, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, folder in enumerate(("Onex", "l'été #2")):
        (tmp_path / folder).mkdir()
        Image.open(batch[index]).save(tmp_path / folder / "1.png")
        (tmp_path / folder / "1.PGW").write_text(
            f"0.1\n0\n0\n-0.1\n2500000\n{1120000 - 0.1 * STEP_PX * index}\n"
        )
    layers = both_ways(remote, tmp_path, "Onex/1.png", "l'été #2/1.png", "--crs", "EPSG:2056", "--no-context")
    assert set(layers["sheets"]["sheet"]) == {"Onex/1.png", "l'été #2/1.png"}
    assert layers["faces"].total_bounds[0] == pytest.approx(2_500_000, abs=5)


def test_a_scan_is_found_on_a_reference(remote, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.open(batch[0]).transpose(Image.Transpose.ROTATE_90).save("turned.png")
    bornage.vectorize(batch[0])["boundaries"].to_file("today.gpkg")
    layers = both_ways(remote, tmp_path, "turned.png", "--reference", "today.gpkg")
    assert list(layers["sheets"]["georeference"]) == ["reference"]
    assert layers["control_points"]["residual_m"].max() < 1


def test_an_update_keeps_edits_and_never_replaces_a_file_that_has_changed(remote, client, batch, tmp_path):
    result = tmp_path / "submit.gpkg"
    client.download(client.wait(client.submit(batch[0]).job_id).job_id, result)
    geopandas.read_file(result, layer="sheets").to_file(result, layer="mine")
    shutil.copy(result, tmp_path / "vectorize.gpkg")
    layers = both_ways(remote, tmp_path, batch[1], "--update")
    assert (len(layers["sheets"]), len(layers["mine"])) == (2, 1)

    job_id = client.wait(client.submit(batch[1], update=result).job_id).job_id
    (tmp_path / "elsewhere").mkdir()
    for _ in range(2):  # over the file as it was sent, and over the download itself
        untouched = tmp_path / "elsewhere" / result.name
        client.download(
            job_id, untouched if untouched.exists() else shutil.copy(result, untouched), overwrite=True
        )
    layers["mine"].to_file(result, layer="later")
    refused = remote("jobs", "download", job_id, "-o", result, "--overwrite", status=1)
    assert "has changed meanwhile" in refused.stderr
    assert "later" in layers_of(result)


@pytest.mark.filterwarnings("ignore::bornage.errors.EditWarning")
def test_a_rebuild_and_an_export_equal_the_local_ones(remote, client, batch, tmp_path):
    edited, scans = tmp_path / "edited.gpkg", [shutil.copy(scan, tmp_path) for scan in batch]
    client.download(client.wait(client.submit(scans).job_id).job_id, edited)
    lines = geopandas.read_file(edited, layer="boundaries")
    lines.drop(lines.length.idxmax()).to_file(edited, layer="boundaries")
    local = bornage.rebuild(edited, tmp_path / "local.gpkg", remove_sheet="strip-0", scale=500)
    told = remote(
        "jobs", "rebuild", edited, "-o", edited, "--overwrite", "--remove-sheet", "strip-0", "--scale", 500
    )
    assert "Edits: 1 in boundaries" in told.stdout
    assert list(local["sheets"]["scale"]) == [500]
    assert differences(layers_of(edited), layers_of(tmp_path / "local.gpkg")) == []

    here, there = tmp_path / "here", tmp_path / "there"
    for folder in (here, there):
        folder.mkdir()
    bornage.export(edited, here / "out.gpkg", scans=here / "scans", scan_folder=tmp_path)
    job = client.wait(client.submit_export(edited, report=True, scans=True, scan_folder=tmp_path).job_id)
    client.download(job.job_id, there / "out.gpkg", report=there / "page.html", scans=there / "scans")
    assert differences(layers_of(there / "out.gpkg"), layers_of(here / "out.gpkg")) == []
    assert (there / "scans/strip-1.tif").read_bytes() == (here / "scans/strip-1.tif").read_bytes()
    assert "tile-0-" in (there / "page.html").read_text()
    with pytest.raises(OutputError, match="must not replace"):
        client.download(job.job_id, edited, overwrite=True)


def test_another_format_and_a_report(client, batch, tmp_path):
    job = client.wait(client.submit(batch[0], format="shp", report=True).job_id)
    with pytest.raises(OutputError, match="files that end in"):
        client.download(job.job_id, tmp_path / "plan.gpkg")
    written = client.download(job.job_id, tmp_path / "plan.shp", report=tmp_path / "page.html")
    assert {tmp_path / "plan_faces.shp", tmp_path / "page.html"} <= set(written)
    assert geopandas.read_file(tmp_path / "plan_faces.shp").crs.to_epsg() == 2056
    assert "tile-0-" in (tmp_path / "page.html").read_text()
    with pytest.raises(OutputError, match="exists"):
        client.download(job.job_id, tmp_path / "plan.shp")
