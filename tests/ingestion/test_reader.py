import tempfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import Affine

from bornage.errors import ScanError, SettingsError
from bornage.ingestion import open_sheet, paper_colour
from bornage.tiling import Box, Grid


def sheet_of(path, **options):
    with open_sheet(path, **options) as reader:
        return reader.sheet


@pytest.mark.parametrize("zoom", [0.25, 0.707, 1, 1.414])
def test_a_pixel_is_the_same_in_every_tile_and_thread(write, plan, zoom):
    rgb = plan(900, 700)
    with open_sheet(write(rgb, tiled=True), zoom=zoom) as reader, ThreadPoolExecutor(2) as pool:
        sheet = reader.sheet
        picture = Box(0, 0, sheet.width_px, sheet.height_px)
        everything = picture.grown(128)
        whole = reader.tile(everything, 0).rgb
        for tile in pool.map(lambda box: reader.tile(box, 64), reader.boxes(Grid(160, 64, 32))):
            assert np.array_equal(tile.rgb, whole[tile.box.grown(64).within(everything)])
    assert (whole[:128] == sheet.paper_rgb).all() and (whole[:, -128:] == sheet.paper_rgb).all()
    expected = cv2.resize(rgb, picture[2:], interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    assert cv2.absdiff(whole[picture.within(everything)], expected).mean() < 1.5
    assert sheet.outline.equals(shapely.box(*picture))
    assert sheet.to_map(np.array([picture[2:]]))[0] == pytest.approx([900, -700])


def test_oblong_pixels_become_square(write, plan):
    sheet = sheet_of(write(plan(), transform=Affine(0.1, 0, 50, 0, -0.4, 900)), zoom=1)
    assert (sheet.width_px, sheet.height_px) == (320, 960)
    assert sheet.to_map(np.array([[10, 10]]))[0] == pytest.approx([52, 898])


def test_degrees_of_longitude_shrink_with_latitude(write, plan):
    sheet = sheet_of(write(plan(), transform=Affine(2e-6, 0, 10, 0, -1e-6, 60), crs="EPSG:4326"), zoom=1)
    assert (sheet.width_px, sheet.height_px) == (640, 480)


@pytest.mark.parametrize(("stroke_px", "zoom"), [(1.5, 1), (2.5, 1), (4.2, 0.5), (6, 0.354), (9, 0.25)])
def test_the_zoom_follows_the_pen(write, plan, stroke_px, zoom):
    rgb = cv2.line(plan(stroke_px=stroke_px, grain=5), (0, 100), (640, 300), (50, 50, 50), 14)
    sheet = sheet_of(write(rgb, "a.jpg"))
    assert sheet.stroke_px == pytest.approx(stroke_px, rel=0.15)
    assert sheet.zoom == pytest.approx(zoom, abs=0.001)


def test_bare_paper_keeps_its_size_and_colour(write, paper):
    sheet = sheet_of(write(paper(grain=9)))
    assert (sheet.stroke_px, sheet.zoom) == (0, 1)
    assert sheet.paper_rgb == pytest.approx((235, 220, 190), abs=1)


def test_paper_is_neither_the_wash_nor_the_scanner_bed(plan):
    rgb = plan()
    rgb[80:] = rgb[80:] * (1, 0.85, 0.95)
    on_bed = np.pad(rgb, ((200, 200), (200, 200), (0, 0)), constant_values=250)
    assert paper_colour(on_bed) == pytest.approx((235, 220, 190), abs=2)


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize(("tag", "dpi"), [(300, 300), (72, None)])
def test_only_credible_dpi_tags_count(tmp_path, paper, suffix, tag, dpi):
    Image.fromarray(paper(40, 40)).save(path := tmp_path / f"a.{suffix}", dpi=(tag, tag))
    assert (sheet_of(path).dpi, sheet_of(path, dpi=400).dpi) == (dpi, 400)


@pytest.mark.parametrize("option", [{"dpi": 0}, {"zoom": 0}, {"zoom": float("nan")}])
def test_senseless_options_are_refused(write, paper, option):
    with pytest.raises(SettingsError, match="must"):
        sheet_of(write(paper(9, 9)), **option)


def test_an_unusable_temporary_folder_is_named(write, paper, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(ScanError, match="TMPDIR"):
        sheet_of(write(paper(9, 9)))


@pytest.mark.parametrize(
    ("name", "zoom"),
    [(name, 1) for name in ("venice", "geneva-urban", "fribourg")]
    + [(name, 2**0.5) for name in ("geneva-rural", "geneva-town", "carouge")],
)
def test_only_the_finest_real_sheets_are_enlarged(shared, name, zoom):
    assert sheet_of(min((shared / "plans" / name).glob("scan.*"))).zoom == zoom


def test_a_whole_real_sheet_is_mostly_blank_yellow_paper(shared):
    with open_sheet(shared / "plans/blajan/scan.jpg") as reader:
        assert reader.sheet.zoom == 1 and reader.drawing.mean() < 0.45
        assert reader.sheet.paper_rgb == pytest.approx((241, 211, 166), abs=4)


@pytest.mark.parametrize(("factor", "zoom"), [(1, 1), (2, 0.5), (0.7, 1)])
def test_a_washed_town_has_cream_paper_at_any_size(shared, write, factor, zoom):
    rgb = cv2.imread(str(shared / "plans/venice/scan.jpg"))[..., ::-1]
    sheet = sheet_of(write(cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)))
    assert sheet.zoom == zoom
    assert sheet.paper_rgb == pytest.approx((253, 248, 239), abs=4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 2), (33, 257)])
@pytest.mark.parametrize("zoom", [0.25, None, 2])
def test_noise_of_any_shape_is_read(write, shape, zoom):
    noise = np.random.default_rng(0).integers(40, 256, shape, np.uint8)
    with open_sheet(write(noise), zoom=zoom) as reader:
        assert reader.sheet.outline.area == pytest.approx(reader.sheet.width_px * reader.sheet.height_px)
        assert reader.tile(Box(0, 0, 32, 32), 32).rgb.shape == (96, 96, 3)
