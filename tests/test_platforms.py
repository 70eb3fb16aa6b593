"""The oldest dependencies that are allowed, and what can be tried here of Windows and macOS."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import geopandas
import pillow_avif  # noqa: F401
import pytest
from PIL import Image

from bornage.errors import OutputError
from bornage.output import check_destination
from bornage.output.atomic import hidden_folder

LOWEST = Path(os.environ.get("LOWEST", Path(__file__).parents[1] / ".envs" / "lowest")) / "bin" / "python"


def call(python, *arguments, cwd, **variables):
    command = [python, "-m", "bornage", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, cwd=cwd, env=os.environ | variables, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


@pytest.mark.skipif(not LOWEST.exists(), reason="`make lowest` installs the oldest versions")
def test_the_main_job_runs_on_the_oldest_versions(sample, tmp_path):
    (plans := tmp_path / "plans").mkdir()
    for name, left in (("a.pdf", 300), ("b.avif", 700)):
        Image.open(sample).crop((left, 400, left + 500, 900)).save(plans / name, quality=95)
        east = 2_570_000 + left / 5
        corners = [
            f"{east + x / 5},{1_180_000 - y / 5},{x},{-y}" for x in (0, 250, 500) for y in (0, 250, 500)
        ]
        (plans / f"{name}.points").write_text("\n".join(["mapX,mapY,sourceX,sourceY", *corners]))
    (tmp_path / "survey.csv").write_text("id;Longitude;Latitude\n1;7.04723;46.76966\n")
    (tmp_path / "register.csv").write_text("parcel\n1\n2\n")
    options = ["--crs", "EPSG:2056", "--scale", 1000, "--survey", "survey.csv", "--register", "register.csv"]
    counts = []
    for python in (sys.executable, LOWEST):
        call(
            python,
            "vectorize",
            plans,
            *options,
            "-o",
            "a.gpkg",
            "--report",
            "a.html",
            "--overwrite",
            cwd=tmp_path,
        )
        counts.append(len(geopandas.read_file(tmp_path / "a.gpkg", layer="parcels")))
    assert counts[1] == pytest.approx(counts[0], abs=2) and counts[0] > 10
    call(LOWEST, "rebuild", "a.gpkg", "-o", "b.gpkg", cwd=tmp_path)
    assert b"--register" in call(LOWEST, "vectorize", "--help", cwd=tmp_path)


def test_output_that_windows_redirects_in_its_code_page_takes_any_name(tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "a.png")
    told = call(
        sys.executable, "vectorize", "a.png", "-o", "Łódź.gpkg", cwd=tmp_path, PYTHONIOENCODING="cp1252"
    )
    assert b"\\u0141\xf3d" in told


def test_drafts_get_the_rights_of_their_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with hidden_folder(tmp_path / "a.gpkg") as folder:
        assert stat.S_IMODE(folder.stat().st_mode) == stat.S_IMODE((tmp_path / "plain").stat().st_mode)
    assert not folder.exists()


def test_a_result_that_windows_holds_open_is_refused_before_the_work(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "The process cannot access the file")

    (result := tmp_path / "a.gpkg").touch()
    check_destination(result, overwrite=True)
    monkeypatch.setattr(os, "rename", refuse)
    with pytest.raises(OutputError, match="close it in the program"):
        check_destination(result, overwrite=True)
