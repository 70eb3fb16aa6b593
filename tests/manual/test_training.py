"""The pages that train. Nothing is learnt in so short a time, but all else must work."""

import shutil
import webbrowser
from urllib.request import urlopen

import numpy as np
import pandas as pd
import rasterio
from geopandas import read_file

from bornage.models.card import read_card
from bornage.patches.ids import patch_id
from bornage.tiling import Box
from tests.manual.following import follow
from tests.manual.inputs import NORTH, WEST
from tests.manual.pages import CHECKOUT

SERIES = CHECKOUT / "examples/series"
LABELS = ["no", "railspace", "building"]


def test_training(later_desk):
    (later_desk / "result.gpkg").unlink()
    for scan in (later_desk / "plans").iterdir():  # they have too few numbers to learn from with no truth
        scan.unlink()
    shutil.copy(SERIES / "plans/Avully_03.jpg", later_desk / "plans")
    pd.read_csv(SERIES / "register.csv").query("commune == 'Avully'").to_csv(
        later_desk / "register.csv", index=False
    )
    follow("docs/guide/training.md", later_desk)
    used = read_file(later_desk / "result.gpkg", layer="sheets")["models"][0]
    assert all(
        read_card(later_desk / "models" / name).version in used for name in ("lines", "reader", "finder")
    )


def test_models(tmp_path):
    follow("docs/development/models.md", tmp_path)
    assert read_card(tmp_path / "runs/symbols").task == "symbols"
    assert len(read_file(tmp_path / "plan.gpkg", layer="faces")) > 5


def test_patches(desk, monkeypatch):
    def look_and_stop(address):
        with urlopen(address) as page:
            pages.append(page.read())
        raise KeyboardInterrupt

    def learn():
        """A model of one step may find no railway to analyse."""
        found = pd.read_csv("rail.csv")
        found.assign(predicted_label=np.resize(LABELS, len(found))).to_csv("rail.csv", index=False)

    pages = []
    monkeypatch.setattr(webbrowser, "open", look_and_stop)
    for index, path in enumerate(sorted(shutil.copytree(desk / "plans", desk / "sheets").iterdir())):
        with rasterio.open(path, "r+") as sheet:  # a patch of 100 m is then 100 px
            sheet.transform = rasterio.Affine(1, 0, WEST + 400 * index, 0, -1, NORTH)
            sheet.update_tags(survey_date=1895)
    boxes = [Box(x, y, x + 100, y + 100) for x in (0, 100, 200) for y in (0, 100, 200)]
    ids = [patch_id(sheet, box) for sheet in ("007.tif", "008.tif") for box in boxes]
    labels = pd.DataFrame({"image_id": ids, "label": LABELS * 6})
    for name in ("labels.csv", "test.csv"):
        labels.to_csv(desk / name, index=False)
    (desk / "stations.csv").write_text("longitude,latitude,Opening,Closing\n6.144,46.223,1858,1930\n")

    light = {
        "-o rail --minutes": "-o rail --backbone test_resnet --no-pretrained --minutes",
        '"rail", size=': '"rail", backbone="test_resnet", pretrained=False, size=',
    }
    followed = follow("docs/guide/patches.md", desk, instead=light, before={"Analyses": learn})
    assert [b"<html" in page for page in pages] == [True, True]
    assert set(pd.read_csv(desk / "rail.csv")["image_id"]) > set(ids)
    assert (
        list(read_file(desk / "stations.gpkg")["link"])
        == list(followed.names["stations"]["link"])
        == ["counted"]
    )
