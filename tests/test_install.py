"""The package as users get it: outside the checkout, with the core dependencies only."""

import shutil
import subprocess
import sys
from pathlib import Path

import geopandas
import pytest

CHECKOUT = Path(__file__).parents[1]


def call(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_needs_no_torch_and_no_network(environment, sample, tmp_path, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        package = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this copy is no git checkout")
    call(environment / "pip", "uninstall", "--yes", "bornage")
    subprocess.run([environment / "pip", "install", "--quiet", "--no-compile", package], check=True)

    offline = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or call(*offline, "true").returncode:
        offline = []
    command = [*offline, environment / "bornage"]
    done = call(*command, "vectorize", sample, "-o", "out.gpkg", "--report", "out.html", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert geopandas.read_file(tmp_path / "out.gpkg", layer="parcels")["number"].count() > 20
    assert "[train]" in call(*command, "train", "lines", "-o", "model", cwd=tmp_path).stderr
