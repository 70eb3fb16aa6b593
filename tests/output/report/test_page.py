import io

import numpy as np
import pytest
import shapely
from PIL import Image, ImageColor, ImageDraw
from playwright.sync_api import expect
from pyproj import CRS

from bornage.errors import OutputError, ScanError
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.layers import FACE_CLASSES, concat_layers, make_layer
from bornage.output import check_report_destination, palette, write_report
from bornage.output.report import page as page_module
from bornage.output.report.overlay import sheet_overlay
from tests.browser import chromium, new_page

PAPER, STAMP = (240, 230, 200), (20, 20, 20)
ORIGIN = (2_500_000, 1_117_000)
ODD_NAME = 'Pré <b>#2</b> </script><!-- "$data" & co'
ODD_MESSAGE = "Gap <i>here</i> &amp; $script"


def make_sheet(path, name, origin=ORIGIN):
    """A scan of 600 × 400 px, with a dark stamp across the seam between its two tiles."""
    image = Image.new("RGB", (600, 400), PAPER)
    ImageDraw.Draw(image).rectangle((500, 10, 539, 29), STAMP)
    image.save(path)
    mapping = Polynomial.from_affine(np.array([[1, 0, origin[0]], [0, -1, origin[1]]]))
    georeference = Georeference(CRS(2056), "affine", mapping)
    return Sheet(
        name, path, 600, 400, 300, 200, 0.5, 300, 2, PAPER, georeference, shapely.box(0, 0, 300, 200)
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory, make_result):
    folder = tmp_path_factory.mktemp("report")
    sheets = [make_sheet(folder / "a.png", "Genève 1"), make_sheet(folder / "b.png", ODD_NAME, (0, 0))]
    ring = shapely.box(100, -300, 400, -100) - shapely.box(200, -250, 300, -150)
    second = {
        "faces": make_layer("faces", [ring], 2056, sheet=ODD_NAME, **{"class": "water"}),
        "parcels": make_layer("parcels", [ring], 2056, sheet=ODD_NAME, number="712 bis", commune="<i>Gy"),
        "review": make_layer(
            "review",
            shapely.points([(9, -9)] * 2),
            2056,
            sheet=ODD_NAME,
            message=["Less", ODD_MESSAGE],
            doubt=[0, 1],
        ),
    }
    layers = concat_layers([make_result(2056, origin=ORIGIN), second])
    return write_report(layers, sheets, folder / "report.html", failures={"<u>c</u>.tif": ODD_MESSAGE})


browser = pytest.fixture(chromium, scope="module", name="browser")


@pytest.fixture
def visit(browser):
    """Opens a report with a canvas of 600 × 400 px, and fails on any error or request that it causes."""
    page = new_page(browser, viewport={"width": 920, "height": 400}, has_touch=True)
    complaints = []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert complaints == []


@pytest.fixture
def page(visit, report):
    return visit(report)


def picture(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#map")).to_have_attribute("aria-busy", "false")
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 600, "height": 400})
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)


def washed(name):
    return pytest.approx(
        0.4 * np.array(ImageColor.getrgb(palette.FACE_COLOURS[name])) + 0.6 * np.array(PAPER), abs=4
    )


def building_span(page, row=230):
    """The screen columns between which the building face lies."""
    columns = [x for x, colour in enumerate(picture(page)[row]) if colour == washed("building")]
    return pytest.approx((columns[0], columns[-1] + 1), abs=2)


def terms(page, name):
    keys, values = (page.locator(f"#{name} {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(keys, values, strict=True))


def test_the_vectors_lie_on_their_scan_and_can_be_hidden(page):
    shown = picture(page)
    for index, name in enumerate(FACE_CLASSES):
        assert shown[130, 100 + 100 * index] == washed(name)
    assert np.abs(shown[15:25, 504:536] - STAMP).max() < 12
    assert shown[50, 400, 2] - shown[50, 400, 0] > 30
    assert shown[350, 510] == pytest.approx(ImageColor.getrgb(palette.STATUS_COLOURS["open"]), abs=40)
    page.get_by_label("Vectors", exact=True).uncheck()
    assert np.abs(picture(page)[70:390, 10:590] - PAPER).max() <= 3
    page.keyboard.press("v")
    assert picture(page)[130, 200] == washed("building")


def test_wheel_drag_buttons_and_keys_move_the_view(page):
    assert building_span(page) == (150, 250)
    page.mouse.move(200, 200)
    page.mouse.wheel(0, -240)
    expect(page.locator("#zoom")).to_have_text("200%")
    assert building_span(page) == (100, 300)
    page.mouse.down()
    page.mouse.move(270, 200, steps=2)
    page.mouse.up()
    page.mouse.move(400, 200)
    assert building_span(page) == (170, 370)
    page.keyboard.press("ArrowRight")
    assert building_span(page) == (70, 270)
    page.get_by_text("Fit").click()
    page.get_by_label("Zoom out").click()
    assert building_span(page) == (225, 275)
    page.keyboard.press("+")
    assert building_span(page) == (150, 250)


def test_a_pinch_zooms_about_the_fingers(page):
    touch = page.context.new_cdp_session(page)
    for kind, columns in [("touchStart", (160, 240)), ("touchMove", (120, 280)), ("touchEnd", ())]:
        points = [{"x": x, "y": 200, "id": index} for index, x in enumerate(columns)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert building_span(page) == (100, 300)


def test_the_panel_tells_counts_and_residuals(page):
    assert terms(page, "legend") == {
        **dict.fromkeys(FACE_CLASSES, "1"),
        "parcel boundary": "1",
        "1r red marker": "1",
        "shift from survey to plan": "1",
        "open review item": "1",
    }
    assert terms(page, "counts")["faces"] == "5"
    assert terms(page, "facts") == {
        "Size": "600 × 400 px",
        "Scale": "1:1250",
        "Resolution": "300 dpi",
        "RMS error": "1.25 px",
        "Residuals, px": "0.50, 1.75",
    }


def test_a_review_item_shows_its_message_and_its_place(page):
    page.touchscreen.tap(503, 352)
    expect(page.locator("#note")).to_have_text("A line ends here.")
    page.locator("#review button").click()
    assert picture(page)[200, 310] == pytest.approx(ImageColor.getrgb(palette.STATUS_COLOURS["open"]), abs=40)


def test_each_layer_has_its_switch(page):
    for name, rows, columns in [
        ("Faces", slice(120, 140), slice(60, 540)),
        ("Boundaries", slice(45, 55), slice(380, 480)),
        ("Border points", slice(340, 360), slice(40, 60)),
        ("Shifts", slice(370, 390), slice(290, 410)),
        ("Review items", slice(335, 365), slice(485, 515)),
        ("Parcel numbers", slice(190, 210), slice(130, 170)),
        ("Building numbers", slice(190, 210), slice(175, 225)),
    ]:
        assert np.abs(picture(page)[rows, columns] - PAPER).max() > 30
        page.get_by_label(name, exact=True).uncheck()
        assert np.abs(picture(page)[rows, columns] - PAPER).max() <= 3, name
    page.get_by_label("Scan", exact=True).uncheck()
    assert np.ptp(picture(page)[70:390, 10:590]) == 0


def test_a_search_finds_a_number_however_it_is_written_and_on_any_sheet(page):
    found, chosen = page.locator("#found b"), pytest.approx(ImageColor.getrgb(palette.CHOSEN_COLOUR), abs=10)
    page.keyboard.press("/")
    page.keyboard.type("00712")
    expect(found).to_have_text(["0712", "712 bis"])
    page.keyboard.press("Enter")
    assert picture(page)[120, 160] == chosen
    page.keyboard.press("Enter")
    expect(page.locator("#note")).to_have_text(f"712 bis: parcel, <i>Gy, sheet {ODD_NAME}")
    assert page.title().startswith(ODD_NAME) and picture(page)[200, 90] == chosen
    page.get_by_label("Search by number").fill("217BIS")
    expect(page.locator("#found button")).to_have_text("217 bisbuilding, sheet Genève 1")
    page.get_by_label("Search by number").fill("(9")
    expect(page.locator("#found-more")).to_have_text("No number starts so.")


def test_review_items_are_walked_through_by_reason(visit, tmp_path):
    places, reasons = shapely.points([(100, -100), (300, -200), (500, -300)]), ["gap", "loose_line", "gap"]
    items = make_layer("review", places, 2056, sheet="a", reason=reasons, message=list("xyz"), status="open")
    page = visit(
        write_report({"review": items}, [make_sheet(tmp_path / "a.png", "a", (0, 0))], tmp_path / "r.html")
    )
    page.get_by_label("Reason").select_option(label="gap (2)")
    for key, position, message in [("n", 1, "x"), ("n", 2, "z"), ("n", 1, "x"), ("p", 2, "z")]:
        page.keyboard.press(key)
        expect(page.locator("#position")).to_have_text(f"{position} of 2")
        expect(page.locator("[aria-current]")).to_have_text(f"gap{message}")
    assert picture(page)[200, 320] == pytest.approx(ImageColor.getrgb(palette.CHOSEN_COLOUR), abs=20)
    expect(page.locator("#zoom")).to_have_text("200%")


def test_border_points_and_shifts_are_drawn_and_a_point_names_itself(page):
    shown = picture(page)
    assert shown[350, 50] == pytest.approx(ImageColor.getrgb(palette.INK_SWATCHES["red"]), abs=10)
    assert shown[380, 350] == pytest.approx(ImageColor.getrgb(palette.SHIFT_COLOUR), abs=10)
    page.mouse.move(52, 350)
    expect(page.locator("#note")).to_have_text("1r red marker")


def test_a_sheet_shows_what_an_overlapping_one_gave(make_result, tmp_path):
    beside = make_sheet(tmp_path / "b.png", "beside", (ORIGIN[0] - 400, ORIGIN[1]))
    overlay = sheet_overlay(make_result(2056, origin=ORIGIN), beside)
    assert overlay["borderPoints"] == [[[[450, 350]], "1r", None]]
    assert (len(overlay["faces"]), overlay["counts"]["faces"], overlay["review"]) == (2, 0, [])


def test_another_sheet_has_its_own_vectors_and_its_words_stay_text(page):
    page.get_by_label("Sheet", exact=True).select_option(label=f"{ODD_NAME} (2 to review)")
    shown = picture(page)
    assert shown[150, 150] == washed("water")
    assert shown[200, 250] == pytest.approx(PAPER, abs=3)
    assert page.title() == f"{ODD_NAME} – bornage"
    expect(page.locator("#review button")).to_have_text([ODD_MESSAGE, "Less"])
    expect(page.locator("#failures li")).to_have_text(f"<u>c</u>.tif{ODD_MESSAGE}")


def test_a_shrunk_scan_and_a_reprojected_result_still_meet(visit, make_result, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "PAGE_BUDGET_PX", 600 * 400 / 4)
    layers = {name: layer.to_crs(4326) for name, layer in make_result(2056, origin=ORIGIN).items()}
    page = visit(write_report(layers, [make_sheet(tmp_path / "a.png", "Genève 1")], tmp_path / "r.html"))
    assert building_span(page) == (150, 250)
    assert np.flatnonzero(picture(page)[20, 400:, 0] < 128)[[0, -1]] + 400 == pytest.approx([500, 539], abs=1)
    assert terms(page, "facts")["Shown at"] == "1/2 of its resolution"
    expect(page.locator("#failed")).to_be_hidden()


def test_a_report_of_nothing_but_failures_says_so(visit, tmp_path):
    page = visit(write_report({}, [], tmp_path / "r.html", failures={"a.tif": "It is empty."}))
    page.keyboard.press("+")
    expect(page.locator("#failures")).to_contain_text("It is empty.")
    expect(page.locator("#note")).to_have_text("There is no sheet to show.")


def test_a_report_replaces_no_file_unasked(tmp_path):
    path = tmp_path / "r.html"
    path.write_text("mine")
    with pytest.raises(OutputError, match="exists already"):
        check_report_destination(path, overwrite=False)
    with pytest.raises(OutputError, match="exists already"):
        write_report({}, [], path)
    with pytest.raises(OutputError, match=r"must end in \.html"):
        check_report_destination(tmp_path / "scan.tif", overwrite=True)
    assert path.read_text() == "mine"
    assert (
        write_report({}, [], path, overwrite=True).read_text(encoding="utf-8").startswith("<!doctype html>")
    )


def test_a_scan_that_has_gone_leaves_no_half_page(tmp_path):
    sheet = make_sheet(tmp_path / "a.png", "a")
    sheet.source.unlink()
    with pytest.raises(ScanError, match=r"a\.png"):
        write_report({}, [sheet], tmp_path / "r.html")
    assert list(tmp_path.iterdir()) == []
