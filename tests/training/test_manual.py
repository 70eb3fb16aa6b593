import shutil

import torchvision
from geopandas import read_file
from safetensors.torch import save_file

from bornage.models.card import read_card
from tests.manual.following import follow


def test_symbol_methods(archive, tmp_path):
    for folder, files in (("archive", [sheet.scan for sheet in archive.sheets]), ("truth", [archive.truth])):
        (tmp_path / folder).mkdir()
        for file in files:
            shutil.copy(file, tmp_path / folder)
    shutil.copy(archive.sheets[0].scan, tmp_path / "new.tif")
    archive.sheets[0].truth.points[["geometry"]].to_file(tmp_path / "points.shp")
    save_file(torchvision.models.resnet18().state_dict(), tmp_path / "resnet18.safetensors")

    followed = follow(
        "docs/development/symbol-methods.md", tmp_path, instead={"-o models/rcnn": "-o models/rcnn --steps 1"}
    )
    assert read_card(tmp_path / "models/rcnn").method == "maskrcnn"
    assert (
        read_card(tmp_path / "models/hog").version
        in read_file(tmp_path / "new.gpkg", layer="sheets")["models"][0]
    )
    assert "## border_points" in followed.printed
