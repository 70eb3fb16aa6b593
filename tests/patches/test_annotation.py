import json
import os
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
import urllib3
from playwright.sync_api import expect

from bornage.errors import BornageError
from bornage.patches import annotating
from bornage.patches.labels import read_labels
from tests.browser import PATIENCE_S, chromium, new_page

LABELS = ["no", "red", '=<img src=x> "é"']
FIRST = "patch-0-0-100-100-#a.tif#.png"


@pytest.fixture
def sheet(make_sheet, tmp_path):
    return make_sheet(tmp_path / "a.tif")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "labels.csv"


browser = pytest.fixture(chromium, scope="module", name="browser")


@pytest.fixture
def page(browser):
    page, errors = new_page(browser), []
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert errors == []


def press(page, *keys):
    for key in (*keys, None):
        page.wait_for_selector("body[aria-busy=false]")
        if key:
            page.keyboard.press(key)


def get(address, **options):
    return urllib3.request("GET", address, timeout=PATIENCE_S, **options)


def post(address, route, headers=None, **content):
    headers = headers or {"Origin": f"http://{urlsplit(address).netloc}"}
    view = {"order": 0, "count": 30, "predicted": None}
    return urllib3.request(
        "POST", address + route, json=view | content, headers=headers, retries=False, timeout=PATIENCE_S
    )


def saved(file):
    return {box[:2]: label for (_, box), label in read_labels([file]).items()}


def test_keys_label_undo_and_skip_and_a_later_session_goes_on(page, sheet, file):
    with annotating(sheet, file, LABELS, order="dark") as address:
        page.goto(address)
        expect(page.locator("#labels button").nth(2)).to_contain_text(LABELS[2])
        press(page, "2", "3")
        assert list(saved(file).values()) == LABELS[1:]
        press(page, "u")
        assert list(saved(file).values()) == ["red"]
        press(page, "s", "Control+z", "2", "2", "1")
        assert {place for place, label in saved(file).items() if label == "red"} == {
            (0, 0),
            (100, 0),
            (400, 200),
        }
        expect(page.locator("#labels .count")).to_have_text(["1", "3", "0"])
    page.keyboard.press("1")
    expect(page.locator("#error")).to_contain_text("not saved")
    with annotating(sheet, file) as address:
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("14 left")


def test_the_grid_checks_predictions_in_bulk(page, sheet, model, file):
    with annotating(sheet, file, models=model) as address:
        page.goto(address)
        press(page, "g")
        expect(page.locator(".patch")).to_have_count(15)
        page.select_option("#proposed", "red")
        expect(page.locator(".tag")).to_have_text(["red"] * 3)
        page.locator(".patch[title*='at 400, 200']").click()
        page.locator(".patch[title*='at 100, 0']").hover()
        press(page, "1", "Enter")
        assert saved(file) == {(0, 0): "red", (100, 0): "no", (400, 200): "no"}
        expect(page.locator("#caption")).to_have_text("No patch is left here.")
        press(page, "u")
        expect(page.locator(".patch")).to_have_count(3)
    assert file.read_text().count("\n") == 1


def test_doubts_come_first(sheet, model, file):
    with annotating(sheet, file, models=model) as address:
        sureness = [patch["conf"] for patch in post(address, "state", order=5).json()["patches"]]
    assert sureness == sorted(sureness)
    assert sureness[0] < sureness[-1]


@pytest.mark.parametrize(
    "before",
    [
        f",image_id,image_path,label\n0,{FIRST},x,red".encode(),
        f"Étiquettes à vérifier\r\n\r\nlabel;image_id\r\nred;{FIRST}\r\n".encode("cp1252"),
        f"image_id\tlabel\n{FIRST}\tred\n".encode("utf-8-sig"),
    ],
)
def test_an_existing_file_is_only_added_to(sheet, file, before):
    file.write_bytes(before)
    with annotating(sheet, file, LABELS) as address:
        assert post(address, "label", labels=[[5, 2]]).json()["left"] == 16
        assert file.read_bytes().startswith(before)
        assert saved(file) == {(0, 0): "red", (500, 0): LABELS[2]}
        assert post(address, "label", labels=[[0, 0]]).status == 409
        post(address, "undo")
        post(address, "undo")
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (b"name,age\nAda,36\n", "needs a column"),
        (f"image_id,label\n{FIRST},no\n".encode("utf-16"), "UTF-16"),
        (f'image_id,label\n{FIRST},"no\n'.encode(), "never closed"),
        (b"image_id,label\npatch-0-0-50-50-#a.tif#.png,no\n", "another size"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_alone(sheet, file, before, message):
    file.write_bytes(before)
    with pytest.raises(BornageError, match=message), annotating(sheet, file, LABELS, size="100px"):
        pass
    assert file.read_bytes() == before


def test_a_new_tsv_file_has_tabs(sheet, tmp_path):
    with annotating(sheet, file := tmp_path / "labels.tsv", LABELS) as address:
        post(address, "label", labels=[[0, 1]])
    assert file.read_text().splitlines()[1].split("\t") == [FIRST, "a.tif", "(0, 0, 100, 100)", "red"]


def test_undo_spares_what_another_program_has_written(sheet, file):
    with annotating(sheet, file, LABELS) as one, annotating(sheet, file, LABELS) as other:
        post(one, "label", labels=[[0, 0]])
        post(other, "label", labels=[[1, 1]])
        assert "another program" in post(one, "undo").json()["error"]
    assert saved(file) == {(0, 0): "no", (100, 0): "red"}


def test_a_failed_write_is_told_and_leaves_no_half_row(sheet, file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with annotating(sheet, file, LABELS) as address:
        before = file.read_bytes()
        monkeypatch.setattr(os, "fsync", full)
        assert "No space left" in post(address, "label", labels=[[0, 0]]).json()["error"]
        assert file.read_bytes() == before
        assert post(address, "state").json()["left"] == 18


def test_a_connection_that_outlasts_the_session_is_dropped(sheet, file):
    with annotating(sheet, file, LABELS) as address:
        parts = urlsplit(address)
        (early := HTTPConnection(parts.netloc, timeout=PATIENCE_S)).connect()
        post(address, "state")  # connections are accepted in their order
    request = json.dumps({"order": 0, "count": 1, "predicted": None, "labels": [[0, 0]]})
    with closing(early), pytest.raises(ConnectionError):
        early.request("POST", f"{parts.path}label", request, {"Origin": f"http://{parts.netloc}"})
        early.getresponse()
    assert file.read_text().count("\n") == 1


def test_only_its_own_page_is_served(sheet, file):
    with annotating(sheet, file, LABELS) as address:
        root, label = f"http://{urlsplit(address).netloc}", {"labels": [[0, 0]]}
        assert urlsplit(address).hostname == "127.0.0.1"
        assert get(address + "context/17.png").data.startswith(b"\x89PNG")
        for route in ("context/18.png", "context/-1.png", "labels.csv", "..%2Fserver.py", "server.py"):
            assert get(address + route).status == 404
        assert get(f"{root}/").status == 403
        assert get(address, headers={"Host": "maps.example"}).status == 403
        for headers in ({"Origin": "http://maps.example"}, {"Accept": "*/*"}):
            assert post(address, "label", headers, **label).status == 403
        for labels in ([[18, 0]], [[0, 3]], [[-1, 0]], [[0, "no"]], "x"):
            assert post(address, "label", labels=labels).status == 400
    assert file.read_text().count("\n") == 1


def test_a_label_outlives_a_killed_command(sheet, file):
    arguments = ["patches", "annotate", sheet, "-o", file, "--label", "no", "--label", "red", "--no-browser"]
    with subprocess.Popen(
        [sys.executable, "-m", "bornage", *arguments], stdout=subprocess.PIPE, text=True
    ) as command:
        try:
            post(command.stdout.readline().split()[1], "label", labels=[[1, 1]])
        finally:
            command.kill()
    assert saved(file) == {(100, 0): "red"}
