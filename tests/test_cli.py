import shutil
import signal
import subprocess
import sys
import time

import geopandas
import pyogrio
import pytest
from PIL import Image

from bornage.layers import SCHEMAS


@pytest.fixture
def scan(sample, tmp_path):
    path = tmp_path / "scans" / "l'été #1 [b].png"
    path.parent.mkdir()
    Image.open(sample).crop((500, 400, 1000, 800)).save(path)
    return path


def test_one_bad_scan_does_not_cost_the_others(bornage, scan, tmp_path):
    (scan.parent / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    result, report = tmp_path / "out.gpkg", tmp_path / "out.html"
    done = bornage("vectorize", scan.parent, "-o", result, "--report", report, status=3)
    assert "torn.jpg" in done.stderr
    assert "torn.jpg" in report.read_text()
    assert set(SCHEMAS) <= set(pyogrio.list_layers(result)[:, 0])
    assert set(geopandas.read_file(result, layer="faces")["sheet"]) == {scan.stem}


def test_a_result_is_replaced_only_on_request(bornage, scan, tmp_path):
    result = tmp_path / "out.gpkg"
    result.write_text("a day's edits")
    assert "--overwrite" in bornage("vectorize", scan, "-o", result, status=1).stderr
    assert result.read_text() == "a day's edits"
    bornage("vectorize", scan, "-o", result, "--overwrite")
    assert len(geopandas.read_file(result, layer="faces")) > 5


def test_register_entries_that_are_not_found_go_to_review(bornage, scan, tmp_path):
    (tmp_path / "register.csv").write_text("parcel\n99999\n")
    bornage("vectorize", scan, "-o", tmp_path / "out.gpkg", "--register", tmp_path / "register.csv")
    review = geopandas.read_file(tmp_path / "out.gpkg", layer="review")
    assert review[review["reason"] == "not_found"]["message"].tolist() == [
        "In the register but not found: 99999."
    ]


def test_an_error_is_one_line(bornage, tmp_path):
    (line,) = bornage(
        "vectorize", tmp_path / "absent.tif", "-o", tmp_path / "out.gpkg", status=1
    ).stderr.splitlines()
    assert "absent.tif" in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes(bornage, scan, tmp_path, monkeypatch, stop):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    for folder in (scratch, out):
        folder.mkdir()
    for index in range(3):
        scan.with_name(f"{index}.png").write_bytes(scan.read_bytes() + bytes(index + 1))
    monkeypatch.setenv("TMPDIR", str(scratch))
    arguments = ["vectorize", scan.parent, "-o", out / "out.gpkg"]

    def listen():  # a shell that runs the tests in the background ignores Ctrl-C for them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-m", "bornage", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        while process.poll() is None and not (list(out.glob("*/*.sheet")) and list(scratch.glob("*/*"))):
            time.sleep(0.005)
        process.send_signal(stop)
        said = process.stderr.read()
    (checkpoints,) = out.iterdir()
    if stop != signal.SIGKILL:
        assert (process.returncode, list(scratch.glob("bornage-*"))) == (128 + stop, [])
        assert said.splitlines() == [f"Stopped. The same command goes on from the sheets in {checkpoints}"]
    kept = len(list(checkpoints.glob("*.sheet")))
    assert f"from an interrupted run: {kept}" in bornage(*arguments).stdout
    assert list(out.iterdir()) == [out / "out.gpkg"]
    areas = geopandas.read_file(out / "out.gpkg", layer="faces").dissolve("sheet").area
    assert (len(areas), areas.nunique()) == (4, 1)


def test_a_table_gives_scales_and_what_it_lacks_is_listed(bornage, scan, tmp_path):
    shutil.copy(scan, scan.with_name("007.png"))
    (tmp_path / "sheets.csv").write_text("Num_plan;Echelle\n007;1:500\n")
    options = ["--sheets", tmp_path / "sheets.csv", "--scale", 2000, "--dpi", 300]
    done = bornage("vectorize", scan.parent, "-o", tmp_path / "out.gpkg", *options)
    assert done.stderr.splitlines()[0].endswith(f"has no row for: {scan}")
    assert "Sheets: 2, " in done.stdout and "border points: " in done.stdout
    sheets = geopandas.read_file(tmp_path / "out.gpkg", layer="sheets")
    assert sheets.set_index("sheet")["scale"].to_dict() == {"007": 500, scan.stem: 2000}


def test_generate_writes_a_plan_and_its_truth(bornage, tmp_path):
    bornage(
        "generate", "-o", tmp_path / "a.png", "--width", 700, "--height", 500, "--truth", tmp_path / "a.gpkg"
    )
    assert Image.open(tmp_path / "a.png").size == (700, 500)
    left, bottom, right, top = geopandas.read_file(tmp_path / "a.gpkg", layer="faces").total_bounds
    assert 0 < left < right < 700
    assert -500 < bottom < top < 0
