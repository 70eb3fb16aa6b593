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
VIEW = {"tab": "a", "order": "random", "count": 30, "proposed": None, "shown": []}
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


def click(page, selector):
    press(page)
    page.locator(selector).click()
    press(page)


def open_grid(page, address):
    page.goto(address)
    press(page, "g")


def patch(x, y):
    return f".patch[title*='at {x}, {y}']"


def expect_tag(page, x, y, label):
    expect(page.locator(f"{patch(x, y)} .tag")).to_have_text(label)


def get(address, **options):
    return urllib3.request("GET", address, timeout=PATIENCE_S, **options)


def post(address, route, headers=None, **content):
    headers = headers or {"Origin": f"http://{urlsplit(address).netloc}"}
    view = VIEW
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
        click(page, ".patch[title*='at 400, 200']")
        page.locator(".patch[title*='at 100, 0']").hover()
        press(page, "1", "Enter")
        assert saved(file) == {(0, 0): "red", (100, 0): "no", (400, 200): "no"}
        expect(page.locator("#caption")).to_contain_text("Still waiting: 15 that the model calls no.")
        press(page, "u")
        expect(page.locator(".patch.changed")).to_have_count(2)
    assert file.read_text().count("\n") == 1


def test_undo_takes_back_a_click_and_then_the_grid_with_its_corrections(page, sheet, file):
    with annotating(sheet, file, LABELS, size="80px", order="dark") as address:
        open_grid(page, address)
        click(page, patch(0, 0))
        press(page, "Enter")
        assert len(before := saved(file)) == 24
        click(page, ".patch >> nth=0")
        press(page, "u")
        expect(page.locator(".tag")).to_have_text(["no"] * 4)
        assert saved(file) == before
        press(page, "g", "u")
        expect(page.locator(".patch")).to_have_count(24)
        expect_tag(page, 0, 0, "red")
        press(page, "Enter")
    assert saved(file) == before


def test_corrections_outlast_every_change_of_view_and_a_restart(page, sheet, file):
    with annotating(sheet, file, LABELS) as address:
        open_grid(page, address)
        page.locator(patch(200, 100)).dblclick()
        for change in (
            page.reload,
            lambda: press(page, "g", "g"),
            lambda: page.select_option("#order", "light"),
            lambda: page.select_option("#proposed", "red"),
            lambda: click(page, "#labels button >> nth=0"),
            lambda: (press(page, "s"), click(page, "#revisit")),
        ):
            press(page)
            change()
            press(page)
            expect_tag(page, 200, 100, LABELS[2])
    with annotating(sheet, file) as address:
        open_grid(page, address)
        expect(page.locator("#status")).to_contain_text("18 corrections to save")
        press(page, "Enter")
    assert {place: label for place, label in saved(file).items() if label != "no"} == {(200, 100): LABELS[2]}


def test_two_tabs_undo_their_own_steps_and_keep_each_others_work(browser, page, sheet, file):
    with annotating(sheet, file, LABELS, order="dark") as address, closing(new_page(browser)) as other:
        page.goto(address)
        press(page, "2")
        other.goto(address)
        press(other, "3")
        page.reload()
        press(page, "u")
        assert list(saved(file).values()) == [LABELS[2]]
        press(other, "u")
        assert file.read_text().count("\n") == 1
        press(page, "g")
        click(page, patch(200, 100))
        press(other, "3")
        press(page, "Enter")
        expect(page.locator("#error")).to_contain_text("Saved 17 of 18")
        assert sorted(saved(file).values()) == [LABELS[2], *["no"] * 16, "red"]


def test_a_stale_grid_does_not_overwrite_a_correction_from_another_tab(browser, page, sheet, file):
    with annotating(sheet, file, LABELS) as address, closing(new_page(browser)) as other:
        open_grid(page, address)
        open_grid(other, address)
        click(page, patch(200, 100))
        press(other, "Enter")
        expect(other.locator("#error")).to_contain_text("Saved 17 of 18")
        expect(other.locator(".tag")).to_have_text(["red"])


def test_the_page_says_what_waits_and_when_all_is_done(page, sheet, model, file):
    with annotating(sheet, file, models=model) as address:
        open_grid(page, address)
        press(page, "s")
        expect(page.locator("#caption")).to_contain_text("3 that the model calls red, 15 skipped")
        page.select_option("#proposed", "red")
        press(page, "Enter")
        expect(page.locator("#status")).to_contain_text("15 left, 15 of them skipped")
        click(page, "#revisit")
        page.select_option("#proposed", "no")
        press(page, "Enter")
        expect(page.locator("#caption")).to_contain_text("All done")


def test_a_double_click_labels_one_patch_however_slow_it_is(page, sheet, file):
    with annotating(sheet, file, LABELS) as address:
        page.goto(address)
        click(page, "#labels button >> nth=1")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        press(page)
    assert list(saved(file).values()) == ["red"]


def test_keys_and_spellings_stay_from_session_to_session(page, sheet, file):
    for given, keys in (
        (["Road", "no", "field"], ["Road", "no", "field"]),
        ([], ["Road", "no", "field"]),
        (["bridge"], ["Road", "no", "field", "bridge"]),
        (["road", "no"], ["Road", "no"]),
    ):
        with annotating(sheet, file, given) as address:
            page.goto(address)
            expect(page.locator("#proposed option")).to_have_text(keys)
            press(page, "1")
    assert file.read_text().count(",Road\n") == 4


@pytest.mark.parametrize(("draft", "message"), [("{", "damaged"), ('{"format_version": 2}', "later release")])
def test_a_draft_that_cannot_be_read_is_left_alone(sheet, file, draft, message):
    file.write_text("image_id,label\n")
    (path := file.with_name("labels.csv.draft.json")).write_text(draft)
    with pytest.raises(BornageError, match=message), annotating(sheet, file, LABELS):
        pass
    assert path.read_text() == draft


def test_doubts_come_first(sheet, model, file):
    with annotating(sheet, file, models=model) as address:
        sureness = [patch["conf"] for patch in post(address, "state", order="doubt").json()["patches"]]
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
    request = json.dumps(VIEW | {"labels": [[0, 0]]})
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
