import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from pyproj import CRS

from bornage.layers import FACE_CLASSES, SCHEMAS
from bornage.output import palette, write_layers

SYSTEM_PYTHON = "/usr/bin/python3"
PAPER = (240, 230, 200)


def qgis_environment(home):
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run([SYSTEM_PYTHON, "-Ic", "import qgis"]).returncode:
        pytest.skip("QGIS is not installed (Debian package python3-qgis)")
    home.chmod(0o700)
    return {
        "PATH": os.defpath,
        "QT_QPA_PLATFORM": "offscreen",
        "HOME": str(home),
        "XDG_RUNTIME_DIR": str(home),
    }


@pytest.fixture(scope="module")
def open_in_qgis(tmp_path_factory):
    def run(layers):
        folder = tmp_path_factory.mktemp("qgis")
        scan, picture = folder / "scan.png", folder / "picture.png"
        Image.new("RGB", (600, 400), PAPER).save(scan)
        [result] = write_layers(layers, folder / "result.gpkg")
        done = subprocess.run(
            [SYSTEM_PYTHON, "-I", Path(__file__).with_name("qgis_probe.py"), result, scan, picture],
            env=qgis_environment(folder),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        assert seen["errors"] == seen["logged"] == []
        # GDAL remarks on any scan with no georeference; nothing else may be said.
        assert [line for line in done.stderr.splitlines() if scan.name not in line] == []
        return {**seen, "picture": np.asarray(Image.open(picture).convert("RGB")).astype(int)}

    return run


@pytest.fixture(scope="module")
def seen(open_in_qgis, make_result):
    return open_in_qgis(make_result(None))


def test_a_result_with_no_crs_washes_the_plain_scan_by_class(seen):
    for index, name in enumerate(FACE_CLASSES):
        wash = np.array(ImageColor.getrgb(palette.FACE_COLOURS[name]))
        assert seen["picture"][130, 100 + 100 * index] == pytest.approx(
            0.4 * wash + 0.6 * np.array(PAPER), abs=2
        )
    assert tuple(seen["picture"][75, 300]) == PAPER


@pytest.mark.parametrize(
    ("rows", "columns", "colour"),
    [
        (slice(48, 52), slice(290, 310), palette.BOUNDARY_COLOURS["parcel"]),
        (slice(338, 362), slice(488, 512), palette.STATUS_COLOURS["open"]),
        (slice(348, 352), slice(48, 52), palette.INK_SWATCHES["red"]),
        (slice(378, 382), slice(340, 360), palette.SHIFT_COLOUR),
        (slice(20, 30), slice(570, 580), palette.HEAT_COLOURS["3 to 9"]),
    ],
    ids=["boundary", "review", "border point", "shift", "heatmap"],
)
def test_lines_and_points_are_drawn_in_their_colours(seen, rows, columns, colour):
    change = (seen["picture"][rows, columns] - PAPER).reshape(-1, 3)
    strongest, wanted = (
        change[np.abs(change).sum(axis=1).argmax()],
        np.subtract(ImageColor.getrgb(colour), PAPER),
    )
    assert strongest / np.linalg.norm(strongest) == pytest.approx(wanted / np.linalg.norm(wanted), abs=0.03)


def test_parcels_and_labels_show_their_text(seen):
    assert seen["labels"] == ["0712", "Pré du Żubr"]


def test_forms_offer_the_declared_values(seen):
    assert seen["layers"]["faces"]["lists"] == {"class": ["unbuilt", "building", "wall", "road", "water"]}
    assert seen["layers"]["review"]["lists"] == {"status": ["open", "fixed", "dismissed"]}
    assert seen["layers"]["labels"]["defaults"] == {"role": "'parcel'"}
    assert seen["layers"]["review"]["fixed"] == [
        "id",
        "reason",
        "doubt",
        "chance",
        "parcels",
        "options",
        "fixes",
    ]
    assert [name for name, layer in seen["layers"].items() if not layer["asks"]] == ["boundaries"]


def test_empty_layers_open_with_their_type_crs_and_style(open_in_qgis, empty_result):
    layers = open_in_qgis({name: layer.set_crs(CRS(2056)) for name, layer in empty_result.items()})["layers"]
    assert {name: (each["count"], each["geometry"], each["crs"]) for name, each in layers.items()} == {
        name: (0, schema.geometry_type, "EPSG:2056") for name, schema in SCHEMAS.items()
    }
    assert layers["parcels"]["label"] == "number"
