import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw

from tests.editing.conftest import File, hamlet  # noqa: F401
from tests.qgis.desktop import missing_programs, running

PAPER, SPOT = (240, 230, 200), (0, 0, 255)
SPOT_AT = (85, 185)
"""Where a blue spot lies on the land, by which a test sees that a scan lies under its vectors."""


@pytest.fixture(scope="session")
def desktop(tmp_path_factory):
    if missing := missing_programs():
        pytest.skip(f"not installed: {', '.join(missing)} (`make system` installs them)")
    with running(tmp_path_factory.mktemp("qgis")) as started:
        yield started


@pytest.fixture
def qgis(desktop):
    desktop.new_project()
    return desktop


@pytest.fixture
def made(hamlet, tmp_path):  # noqa: F811
    """Makes a result of the hamlet with its scans, from each sheet's name, bounds and `placed`."""

    def make(*sheets):
        (folder := tmp_path / "l'été #1").mkdir()
        for name, (left, bottom, right, top), _ in sheets:
            scan = Image.new("RGB", (right - left, top - bottom), PAPER)
            for shape, fill in (
                *((each, None) for each in hamlet.parcels),
                (shapely.Point(SPOT_AT).buffer(3), SPOT),
            ):
                ring = (np.array(shape.exterior.coords) - (left, top)) * (1, -1)
                ImageDraw.Draw(scan).polygon(ring.ravel().tolist(), fill, fill or "black")
            scan.save(folder / f"{name}.tif")
        traced = (hamlet.sheet(name, bounds, placed=placed) for name, bounds, placed in sheets)
        return File.of(folder / "hamlet.gpkg", *traced)

    return make
