import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import settings
from rasterio.errors import NotGeoreferencedWarning

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real sheets and rasters, which is other people's data and lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "plans").is_dir():
        pytest.skip("the real sheets are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def sample():
    """The generated sheet of the demo."""
    return Path(__file__).resolve().parents[1] / "examples" / "sample.jpg"


@pytest.fixture(scope="session")
def bornage():
    """Runs the command, and checks its exit status."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "bornage", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def write(tmp_path):
    """Save rows, columns and bands as a raster; `edit` may change the open dataset."""

    def write(pixels, name="scan.tif", edit=None, **profile):
        bands = np.atleast_3d(pixels).transpose(2, 0, 1)
        path = tmp_path / name
        count, height, width = bands.shape
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(
                path, "w", count=count, height=height, width=width, dtype=bands.dtype, **profile
            ) as dataset:
                if edit:
                    edit(dataset)
                dataset.write(bands)
        return path

    return write
