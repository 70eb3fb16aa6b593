from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from bornage.errors import OutputError, ScanError
from bornage.georeferencing.georeference import Georeference, scan_lattice
from bornage.georeferencing.transforms import Projective
from bornage.layers import FACE_CLASSES, concat_layers, make_layer
from bornage.output import check_report_destination, palette, write_report
from bornage.output.report import page as page_module
from tests.browser import BidiPage
from tests.output.report.pages import (
    ORIGIN,
    PAPER,
    STAMP,
    box_of,
    choose,
    click,
    make_sheet,
    on_map,
    picture,
    pixels_of,
    placed,
    terms,
    texts,
    title,
    wait_for_zoom,
    washed,
)

ODD_NAME = 'Pré <b>#2</b> </script><!-- "$data" & co'
ODD_MESSAGE = "Gap <i>here</i> &amp; $script"
BLUE_PAPER = (200, 220, 250)
RING, NUMBER = palette.STATUS_COLOURS["open"], palette.BOUNDARY_COLOURS["parcel"]
CENTRE = np.array([300, 200])


def items(places, sheet="a", status="open", **fields):
    return make_layer("review", on_map(*shapely.points(places)), 2056, sheet=sheet, status=status, **fields)


@pytest.fixture(scope="module")
def single(tmp_path_factory, make_result):
    """One sheet with something in every layer, and without the fields that older results lack."""
    folder, layers = tmp_path_factory.mktemp("single"), make_result(2056, origin=ORIGIN)
    layers["parcels"] = layers["parcels"].drop(columns=["confidence", "register_check"])
    layers["review"] = layers["review"].drop(columns=["chance", "parcels", "options"])
    return write_report(layers, [make_sheet(folder, "Genève 1")], folder / "report.html")


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """A sheet, a blue one upside down that overlaps its right third, and one that is not placed."""
    folder, (x, y) = tmp_path_factory.mktemp("series"), ORIGIN
    sheets = [
        make_sheet(folder, "a"),
        make_sheet(folder, ODD_NAME, placed((x + 1000, y - 400), (-1, 1)), BLUE_PAPER),
        make_sheet(folder, "lost", Georeference()),
    ]
    spans = [(100, 400), (400, 480), (500, 580), (580, 900)]
    faces = on_map(*(shapely.box(left, 100, right, 300) for left, right in spans))
    classes = {"class": ["unbuilt", "building", "building", "water"]}
    parcels = make_layer(
        "parcels",
        [shapely.union_all(faces[:2]), *faces[2:]],
        2056,
        sheet=["a", ODD_NAME, ODD_NAME],
        number=["0712", "712 bis", "9"],
        commune=[None, "<i>Gy", None],
        area_m2=[76000, 16000, 64000],
        confidence=[0.97, 0.899, 0.95],
        register_area_m2=[75500, 9000, None],
        register_check=["agrees", "differs", "unlisted"],
    )
    parcels["Owner"] = pd.array([ODD_MESSAGE, None, None], "string")
    review = items(
        [(200, 200), (540, 200), (300, 200), (800, 200)],
        ["a", ODD_NAME, "lost", ODD_NAME],
        ["open", "open", "open", "fixed"],
        reason=["gap", "two_numbers", "unplaced_sheet", "gap"],
        message=["Less", ODD_MESSAGE, "It has too few corners.", "Done"],
        doubt=[0.2, 0.9, 0.1, 1],
        chance=[None, 0.75, None, None],
        parcels=[None, "712 bis", None, None],
        options=[None, "1: Read it as 713.", None, None],
    )
    review.loc[2, "geometry"] = shapely.Point(300, -200)
    layers = {
        "faces": make_layer("faces", faces, 2056, sheet=["a", "a", ODD_NAME, ODD_NAME], **classes),
        "buildings": make_layer(
            "buildings", faces[1:3], 2056, sheet=["a", ODD_NAME], number=["217 bis", None]
        ),
        "parcels": parcels,
        "review": review,
        "border_points": make_layer(
            "border_points",
            on_map(shapely.Point(500, -30), shapely.Point(9000, 0)),
            2056,
            category="undetermined",
            reason="on_no_sheet",
            survey_id=["P1", "P2"],
        ),
    }
    return write_report(layers, sheets, folder / "report.html", failures={"<u>c</u>.tif": ODD_MESSAGE})


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A lattice of 600 parcels of 20 px, each with a point and an item."""
    folder, places = tmp_path_factory.mktemp("crowded"), np.mgrid[10:600:20, 10:400:20].reshape(2, -1).T
    points, names = on_map(*shapely.points(places)), [str(1000 + each) for each in range(600)]
    reasons = ["rare" if each == 310 else "common" for each in range(600)]
    layers = {
        "parcels": make_layer("parcels", shapely.buffer(points, 10), 2056, sheet="a", number=names),
        "border_points": make_layer("border_points", points, 2056, sheet="a", category="1r"),
        "review": items(places, reason=reasons, message=[f"{name} " * (int(name) % 20) for name in names]),
    }
    sheet = replace(make_sheet(folder, "a"), zoom=2, width_px=1200, height_px=800)
    return write_report(layers, [sheet], folder / "report.html")


def on_series(x, y):
    """The row and column at which the view of both placed sheets shows a pixel of the first."""
    return round(200 + 0.54 * (y - 200)), round(300 + 0.54 * (x - 500))


def building_span(page, row=183):
    """The screen columns between which the building face lies."""
    wanted = washed("building")
    columns = pixels_of(picture(page)[row : row + 1], wanted.expected, 4)[:, 0]
    return pytest.approx((columns[0], columns[-1] + 1), abs=2)


def find(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)


def test_the_vectors_lie_on_their_scan_and_each_layer_can_be_hidden(visit, single):
    shown = picture(page := visit(single))
    assert all(shown[130, 100 + 100 * index] == washed(name) for index, name in enumerate(FACE_CLASSES))
    assert np.abs(shown[15:25, 504:536] - STAMP).max() < 12
    assert (50, 350) in map(tuple, pixels_of(shown, palette.INK_SWATCHES["red"]))
    page.keyboard.press("v")
    assert np.abs(picture(page)[40:] - PAPER).max() <= 3
    page.keyboard.press("v")
    for name, rows, columns in [
        ("faces", slice(120, 140), slice(60, 540)),
        ("boundaries", slice(45, 55), slice(380, 480)),
        ("border_points", slice(340, 360), slice(40, 60)),
        ("shifts", slice(370, 390), slice(290, 410)),
        ("review", slice(305, 395), slice(455, 545)),
        ("parcels", slice(190, 210), slice(130, 170)),
        ("buildings", slice(190, 210), slice(175, 225)),
    ]:
        assert np.abs(shown[rows, columns] - PAPER).max() > 30, name
        click(page, f"[name={name}]")
        assert np.abs((shown := picture(page))[rows, columns] - PAPER).max() <= 3, name
    click(page, "[name=scan]")
    assert np.ptp(picture(page)) == 0


def test_wheel_drag_buttons_and_keys_move_the_view(visit, single):
    page = visit(single)
    assert building_span(page) == (150, 250)
    page.mouse.move(200, 200)
    page.mouse.wheel(0, -240)
    wait_for_zoom(page, "200%")
    assert building_span(page) == (100, 300)
    page.mouse.down()
    page.mouse.move(270, 200)
    page.mouse.up()
    page.mouse.move(400, 200)
    assert building_span(page) == (170, 370) and not texts(page, "#selection")
    page.keyboard.press("ArrowRight")
    assert building_span(page) == (70, 270)
    click(page, "#fit")
    click(page, "#zoom-out")
    assert building_span(page) == (225, 275)


def test_a_pinch_zooms_about_the_fingers(visit, single):
    if isinstance(page := visit(single), BidiPage):
        pytest.skip("two fingers are sent by Chromium's own protocol")
    touch = page.context.new_cdp_session(page)
    for kind, columns in [("touchStart", (160, 240)), ("touchMove", (120, 280)), ("touchEnd", ())]:
        points = [{"x": x, "y": 200, "id": index} for index, x in enumerate(columns)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    wait_for_zoom(page, "200%")
    assert building_span(page) == (100, 300)


def test_an_older_result_tells_what_it_knows_and_nothing_else(visit, single):
    picture(page := visit(single))
    assert terms(page, "legend") == {
        **dict.fromkeys(FACE_CLASSES, "1"),
        "parcel boundary": "1",
        "1r red marker": "1",
        "shift from survey to plan": "1",
        "open review item": "1",
    }
    assert terms(page, "quality") == {"Parcels": "1", "Items left": "1"}
    assert terms(page, "facts") == {
        "Size": "600 × 400 px",
        "Scale": "1:1250",
        "Resolution": "300 dpi",
        "RMS error": "1.25 px",
        "Residuals, px": "0.50, 1.75",
    }
    page.mouse.move(52, 350)
    assert texts(page, "#tip") == ["1r red marker"]
    page.mouse.click(100, 150)
    assert texts(page, "h3") == ["Parcel 0712"]
    assert terms(page, "sections") == {"Area": "1,235 m²", "unbuilt": "617 m²", "building": "617 m²"}
    page.mouse.click(400, 150)
    assert texts(page, "#sections dd") == ["road"]


def test_a_series_opens_joined_with_its_outlines_and_totals(visit, series):
    shown = picture(page := visit(series))
    # Where the scans overlap, each shows under its own faces.
    assert shown[on_series(440, 130)] == washed("building")
    assert shown[on_series(540, 130)] == washed("building", BLUE_PAPER)
    assert shown[on_series(480, 380)] == pytest.approx(STAMP, abs=12)
    outlines = pixels_of(shown[130:131], palette.SHEET_COLOUR)[:, 0]
    assert outlines[np.diff(outlines, prepend=0) > 1] == pytest.approx([30, 246, 354, 570], abs=2)
    assert title(page) == "3 sheets – bornage"
    assert terms(page, "quality") == {
        "Sheets": "3, 1 not placed",
        "Parcels": "3",
        "Sure": "66%",
        "Agree with the register": "50%",
        "Items left": "3",
    }
    assert texts(page, "#sheet-rows td") == [
        *("lost", "0", "–", "–", "1"),
        *(ODD_NAME, "2", "50%", "0%", "1"),
        *("a", "1", "100%", "100%", "1"),
    ]
    assert texts(page, "#failures li") == [f"<u>c</u>.tif{ODD_MESSAGE}"]


def test_the_legend_and_the_counts_agree_and_the_sheets_add_up(visit, series):
    page, buildings = visit(series), []
    for name in ("All sheets", "a", ODD_NAME):
        choose(page, "sheet", name)
        legend, counts = terms(page, "legend"), terms(page, "counts")
        assert sum(int(legend.get(name, 0)) for name in FACE_CLASSES) == int(counts["faces"])
        buildings.append((legend["building"], counts["buildings"]))
    assert buildings == [("2", "2"), ("1", "1"), ("1", "1")]
    shown = picture(page)
    assert shown[20, 520] == pytest.approx(STAMP, abs=12) and shown[130, 200] == washed("water", BLUE_PAPER)
    assert title(page) == f"{ODD_NAME} – bornage"


def test_survey_points_on_no_sheet_are_drawn_counted_and_found(visit, series):
    page, colour = visit(series), palette.POINT_LOOKS["undetermined"].colour
    assert pixels_of(picture(page), colour).mean(axis=0) == pytest.approx(on_series(500, -30)[::-1], abs=2)
    assert terms(page, "counts")["of these, on no sheet"] == terms(page, "legend")["undetermined"] == "2"
    find(page, "p2\n")
    assert "P2: undetermined: on no sheet" in texts(page, "#sections")[0]
    assert pixels_of(picture(page), colour).mean(axis=0) == pytest.approx(CENTRE, abs=2)


def test_an_unplaced_sheet_gives_its_reason_and_shows_its_scan(visit, series):
    page = visit(series)
    assert texts(page, "#unplaced li") == ["lostIt has too few corners."]
    click(page, "#unplaced button")
    shown = picture(page)
    assert shown[20, 520] == pytest.approx(STAMP, abs=12) and np.abs(shown[60:140, 9:590] - PAPER).max() <= 3
    assert pixels_of(shown, RING).mean(axis=0) == pytest.approx(CENTRE, abs=2)


def test_review_is_walked_across_sheets_with_each_upright_and_on_top(visit, series):
    (page := visit(series)).keyboard.press("n")
    assert texts(page, "#sections p") == [ODD_MESSAGE, "Likely fixes: 1: Read it as 713."]
    assert terms(page, "sections") == {"Chance of an error": "75%", "Parcels": "712 bis", "Sheet": ODD_NAME}
    shown = picture(page)
    assert shown[100, 100] == washed("water", BLUE_PAPER) and shown[100, 450] == washed(
        "building", BLUE_PAPER
    )
    assert (300, 50) in map(tuple, pixels_of(shown, palette.CHOSEN_COLOUR))  # on the parcel's outline
    for key, position, sheet in [("n", 2, "a"), ("n", 3, "lost"), ("n", 1, ODD_NAME), ("p", 3, "lost")]:
        page.keyboard.press(key)
        assert texts(page, "#position") == [f"{position} of 3"]
        assert terms(page, "sections")["Sheet"] == sheet
    choose(page, "reason", "Fixed or dismissed (1)")
    assert texts(page, "#review button") == ["gap (fixed)Done"]


def test_a_parcel_that_is_clicked_or_found_shows_all_that_is_known_of_it(visit, series):
    picture(page := visit(series))
    page.mouse.click(*on_series(330, 130)[::-1])
    assert texts(page, "h3") == ["Parcel 0712"]
    assert terms(page, "sections") == {
        "Sheet": "a",
        "Area": "76,000 m²",
        "unbuilt": "60,000 m²",
        "building": "16,000 m²",
        "Confidence": "97%, sure",
        "Register": "The areas agree",
        "Area in the register": "75,500 m²",
        "Owner": ODD_MESSAGE,
    }
    find(page, "712B\n")
    assert texts(page, "h3") == ["Parcel 712 bis"]
    assert terms(page, "sections").items() >= {"Confidence": "89%, not sure", "Commune": "<i>Gy"}.items()
    assert pixels_of(picture(page), palette.CHOSEN_COLOUR).mean(axis=0) == pytest.approx(CENTRE, abs=2)
    find(page, "217BIS")
    click(page, "#found button")
    assert texts(page, "h3") == ["217 bis", "Parcel 0712"]


def test_shortcuts_work_after_enter_and_enter_goes_on_through_the_matches(visit, series):
    find(page := visit(series), "00712")
    assert texts(page, "#found b") == ["0712", "712 bis"]
    for key, heading in [("Enter", "Parcel 0712"), ("Enter", "Parcel 712 bis"), ("n", "two numbers")]:
        page.keyboard.press(key)
        assert texts(page, "h3") == [heading]
    assert page.evaluate("() => document.getElementById('search').value") == "00712"
    find(page, "n(9\n")
    assert texts(page, "#found-more") == ["No number starts so."]
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    assert texts(page, "h3") == ["gap"]


def test_marks_are_thinned_by_screen_space_and_return_on_zooming_in(visit, crowded):
    (page := visit(crowded)).keyboard.press("-")
    shown = picture(page)
    assert not len(pixels_of(shown, NUMBER)) and len(pixels_of(shown, PAPER, 6)) > 0.6 * 300 * 200
    assert texts(page, "#status") == ["Hidden at this zoom: 600 numbers, 450 points, 576 review items"]
    click(page, "[name=review]")
    for _ in range(3):
        page.keyboard.press("+")
    assert len(pixels_of(picture(page), NUMBER)) > 35 * 10 and not texts(page, "#status")


def test_rings_follow_the_filter(visit, crowded):
    choose(page := visit(crowded), "reason", "rare (1)")
    away = np.hypot(*(pixels_of(picture(page), RING) - (310, 210)).T)
    assert len(away) and away.max() < 24


def test_no_ring_or_number_covers_the_handwriting_of_an_item(visit, tmp_path):
    parcel = make_layer("parcels", on_map(shapely.box(100, 50, 500, 350)), 2056, sheet="a", number="8")
    layers = {"parcels": parcel, "review": items([(300, 200), (350, 200)])}
    page = visit(write_report(layers, [make_sheet(tmp_path, "a")], tmp_path / "r.html"))
    for key, scale in [("0", 1), ("n", 1.5), ("+", 3)]:
        page.keyboard.press(key)
        shown, (x, y) = picture(page), (int(35 * scale), int(15 * scale))
        assert np.abs(shown[200 - y : 200 + y, 300 - x : 300 + x] - PAPER).max() <= 3
        assert len(pixels_of(shown, RING)) and len(pixels_of(shown, NUMBER, 60))


def test_a_number_steps_aside_from_the_handwritten_one(visit, tmp_path):
    layers = {
        "parcels": make_layer(
            "parcels", on_map(shapely.box(250, 150, 350, 250)), 2056, sheet="a", number="8"
        ),
        "labels": make_layer("labels", on_map(shapely.Point(302, 203)), 2056, sheet="a", text="8"),
    }
    shown = picture(visit(write_report(layers, [make_sheet(tmp_path, "a")], tmp_path / "r.html")))
    assert np.abs(shown[190:216, 275:330] - PAPER).max() <= 3 and len(pixels_of(shown, NUMBER, 60))


def test_the_next_button_stays_under_the_pointer(visit, crowded):
    page = visit(crowded)
    box = box_of(page, "#next")
    page.keyboard.press("p")
    assert "1599" in texts(page, "[aria-current]")[0]
    for _ in range(6):
        page.mouse.click(box["x"] + 15, box["y"] + 15)
    assert texts(page, "#position") == ["6 of 600"]
    assert box_of(page, "#next") == box
    row, rows = (box_of(page, each) for each in ("[aria-current]", "#review"))
    assert rows["y"] - 1 <= row["y"] <= rows["y"] + rows["height"] - row["height"] + 1


def test_two_items_at_one_place_each_show_their_own_message(visit, tmp_path):
    review = items([(300, 200)] * 2, reason=["gap", "loose_line"], message=["First", "Second"])
    page = visit(write_report({"review": review}, [make_sheet(tmp_path, "a")], tmp_path / "r.html"))
    page.keyboard.type("nn")
    picture(page)
    page.mouse.move(320, 180)
    assert texts(page, "#tip p") == ["gap: First", "loose line: Second"]
    assert texts(page, "#sections p") == ["Second"]
    page.mouse.click(320, 180)
    assert texts(page, "#sections p") == ["First"]
    assert texts(page, "[aria-current]") == ["gapFirst"]


def test_sheets_in_their_own_pixels_lie_side_by_side(visit, make_result, tmp_path):
    layers = concat_layers([make_result(sheet=name) for name in "ab"])
    sheets = [make_sheet(tmp_path, name, Georeference()) for name in "ab"]
    page = visit(write_report(layers, sheets, tmp_path / "r.html"))
    columns = np.unique(pixels_of(picture(page)[225:226], washed("building").expected, 4)[:, 0])
    assert (np.diff(columns) > 100).sum() == 1 and terms(page, "quality")["Parcels"] == "2"
    choose(page, "sheet", "b")
    assert building_span(page) == (150, 250)


def test_after_an_update_the_sheets_without_a_scan_keep_their_vectors(
    visit, make_result, tmp_path, monkeypatch
):
    layers = make_result(2056, origin=ORIGIN)
    layers["sheets"] = layers["sheets"].assign(georeference="affine", width_px=600, height_px=400, zoom=1.0)
    added = make_sheet(tmp_path, "new", placed((ORIGIN[0] - 600, ORIGIN[1])))
    page = visit(write_report(layers, [added], tmp_path / "r.html"))
    choose(page, "sheet", "Genève 1 (1 to review)")
    assert picture(page)[130, 200] == washed("building", (224, 224, 224))
    assert terms(page, "facts")["Scan"] == "not in this report"
    monkeypatch.setattr(page_module, "MOST_OTHER_SHEETS", 0)
    page = visit(write_report(layers, [added], tmp_path / "part.html"))
    assert terms(page, "counts")["faces"] == "0"
    assert texts(page, "#omitted") == ["The result has 1 more sheet, which this page leaves out."]


def test_a_curved_scan_meets_its_vectors(visit, tmp_path):
    corners = scan_lattice((600, 400), 2)
    target = np.array([(0, 0), (60, -400), (600, 0), (500, -330)]) + ORIGIN
    sheet = make_sheet(tmp_path, "a", replace(placed(), mapping=Projective.fitted(corners, target)))
    stamp = shapely.transform(shapely.box(500, 10, 540, 30), sheet.to_map)
    layers = {"parcels": make_layer("parcels", [stamp], 2056, sheet="a", number="1")}
    find(page := visit(write_report(layers, [sheet], tmp_path / "r.html")), "1\n")
    outline = pixels_of(picture(page), palette.CHOSEN_COLOUR)
    page.keyboard.press("v")
    shown = picture(page)
    ink = pixels_of(shown, STAMP, 100)
    assert [*ink.min(axis=0), *ink.max(axis=0)] == pytest.approx([*outline.min(0), *outline.max(0)], abs=3)
    assert np.abs(shown[260:, :300] - PAPER).max() <= 4  # no crack between the pieces


def test_a_shrunk_scan_and_a_reprojected_result_still_meet(visit, make_result, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "PAGE_BUDGET_PX", 600 * 400 / 4)
    layers = {name: layer.to_crs(4326) for name, layer in make_result(2056, origin=ORIGIN).items()}
    page = visit(write_report(layers, [make_sheet(tmp_path, "Genève 1")], tmp_path / "r.html"))
    assert building_span(page) == (150, 250)
    assert np.flatnonzero(picture(page)[20, 400:, 0] < 128)[[0, -1]] + 400 == pytest.approx([500, 539], abs=1)
    assert terms(page, "facts")["Shown at"] == "1/2 of its resolution"
    assert not texts(page, "#failed")


def test_a_report_of_nothing_but_failures_says_so(visit, tmp_path):
    page = visit(write_report({}, [], tmp_path / "r.html", failures={"a.tif": "It is empty."}))
    page.keyboard.press("+")
    assert "It is empty." in texts(page, "#failures")[0]
    assert texts(page, "#status") == ["There is no sheet to show."]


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
    sheet = make_sheet(tmp_path, "a")
    sheet.source.unlink()
    with pytest.raises(ScanError, match=r"0\.png"):
        write_report({}, [sheet], tmp_path / "r.html")
    assert list(tmp_path.iterdir()) == []
