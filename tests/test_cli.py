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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(sample, tmp_path, monkeypatch, stop):
    scratch, scans, out = (tmp_path / name for name in ("scratch", "scans", "out"))
    for folder in (scratch, scans, out):
        folder.mkdir()
    for index in range(20):
        shutil.copy(sample, scans / f"{index}.jpg")
    monkeypatch.setenv("TMPDIR", str(scratch))
    command = [sys.executable, "-m", "bornage", "vectorize", scans, "-o", out / "out.gpkg"]

    def listen():  # a shell that runs the tests in the background ignores Ctrl-C for them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        while process.poll() is None and not list(scratch.glob("bornage-*/*")):
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert [*scratch.glob("bornage-*"), *out.iterdir()] == []


def test_generate_writes_a_plan_and_its_truth(bornage, tmp_path):
    bornage(
        "generate", "-o", tmp_path / "a.png", "--width", 700, "--height", 500, "--truth", tmp_path / "a.gpkg"
    )
    assert Image.open(tmp_path / "a.png").size == (700, 500)
    left, bottom, right, top = geopandas.read_file(tmp_path / "a.gpkg", layer="faces").total_bounds
    assert 0 < left < right < 700
    assert -500 < bottom < top < 0
