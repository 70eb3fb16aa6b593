import numpy as np
import pytest
import shapely
from rasterio import Affine, features

from bornage.ingestion import open_sheet
from bornage.tiling import Box, Grid

WHOLE = Box(0, 0, 640, 480)
PICTURE = shapely.Polygon([(90, 20), (620, 70), (560, 460), (30, 400)])


def inside(polygon):
    return (
        features.rasterize(
            [shapely.affinity.translate(polygon, 1, 1)], (480, 640), transform=Affine.translation(1, 1)
        )
        > 0
    )


def load(path):
    with open_sheet(path, zoom=1) as reader:
        return reader.sheet, reader.tile(WHOLE, 0).rgb


@pytest.mark.parametrize("kind", ["black", "jpeg", "alpha", "white nodata", "palette nodata"])
def test_a_collar_is_cut_off_and_painted(write, plan, kind):
    rgb, shown = plan(), inside(PICTURE)[..., None]
    if kind == "alpha":
        path = write(np.dstack([rgb, shown * np.uint8(255)]), "a.png")
    elif kind == "white nodata":
        path = write(np.where(shown, rgb, 255), nodata=255)
    elif kind == "palette nodata":
        palette = {index: (index, index, index) for index in range(255)} | {255: (255, 0, 255)}
        path = write(
            np.where(shown, rgb[..., :1], 255), nodata=255, edit=lambda d: d.write_colormap(1, palette)
        )
    else:
        path = write(rgb * shown, "a.jpg" if kind == "jpeg" else "a.tif")
    sheet, tile = load(path)
    assert PICTURE.contains(sheet.outline) and sheet.outline.contains(PICTURE.buffer(-4.5))
    assert shapely.get_num_coordinates(sheet.outline) <= 16
    assert (tile[~shown[..., 0]] == sheet.paper_rgb).all()
    assert abs(sheet.paper_rgb[0] - 235) <= 2


def test_a_thin_rim_is_a_collar(write, plan):
    rgb = plan()
    rgb[:, -3:] = 0
    assert load(write(rgb))[0].outline.equals(shapely.box(0, 0, 635, 480))


@pytest.mark.parametrize("nodata", [None, 0, 255])
@pytest.mark.parametrize("stroke_px", [2, 12])
def test_black_ink_on_white_paper_is_all_picture(write, plan, nodata, stroke_px):
    grey = np.where(plan(stroke_px=stroke_px)[..., 0] > 150, 255, 0).astype(np.uint8)
    grey[200:260, 200:300] = 0
    sheet, tile = load(write(grey, nodata=nodata))
    assert sheet.outline.equals_exact(shapely.box(*WHOLE), 0)
    assert np.array_equal(tile[..., 0], grey) and sheet.paper_rgb == (255, 255, 255)


def test_one_line_on_white_nodata_is_all_picture(write):
    grey = np.full((480, 640), 255, np.uint8)
    grey[100:102] = 0
    assert load(write(grey, nodata=255))[0].outline.equals(shapely.box(*WHOLE))


def test_ink_on_a_transparent_ground_lies_on_white(write, plan):
    ink = plan()[..., 0] < 150
    sheet, tile = load(write(np.dstack([np.zeros((480, 640, 3), np.uint8), ink * np.uint8(255)]), "a.png"))
    assert sheet.outline.equals(shapely.box(*WHOLE))
    assert np.array_equal(tile[..., 0], ~ink * 255)


def test_an_all_black_scan_is_empty(write):
    with open_sheet(write(np.zeros((300, 500), np.uint8))) as reader:
        assert reader.sheet.outline.is_empty and reader.boxes(Grid()) == []


def test_a_light_line_along_the_edge_hides_no_collar(write, plan):
    rgb = plan() * inside(PICTURE.buffer(-30))[..., None]
    rgb[[0, -1]] = rgb[:, [0, -1]] = 255
    assert PICTURE.buffer(-30).contains(load(write(rgb))[0].outline)
