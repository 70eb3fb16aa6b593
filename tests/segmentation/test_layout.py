import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

import bornage
from bornage.generator import generate_plan
from bornage.ingestion import open_sheet
from bornage.legend import Cover
from bornage.models.card import SHIPPED, read_card
from bornage.models.engine import OnnxNetwork
from bornage.pipeline.tracer import PreviewNetworks, ingest
from bornage.segmentation import layout
from bornage.settings import Settings
from bornage.tiling import Box, Grid

WIDTH, HEIGHT = 1100, 800


@pytest.fixture(scope="module")
def whole():
    return generate_plan(29, WIDTH, HEIGHT, whole_sheet=True, wear=0.3)


@pytest.fixture(scope="module")
def crop():
    plans = (generate_plan(seed, 640, 640, wear=0.3) for seed in range(20))
    return next(
        plan for plan in plans if shapely.area(plan.faces).sum() > 640**2 - 1 and len(plan.faces) > 30
    )


def faces_of(rgb, folder, shift=(0, 0)):
    Image.fromarray(rgb).save(folder / "plan.png")
    faces = bornage.vectorize(folder / "plan.png", zoom=1)["faces"].geometry.to_numpy()
    return shapely.transform(faces, lambda xy: xy * (1, -1) - shift)


def overlap(faces, plan):
    found, true = shapely.union_all(faces), shapely.union_all(plan.faces)
    return (found & true).area / (found | true).area


def test_a_crop_that_is_all_map_stays_all_map(crop, tmp_path):
    assert overlap(faces_of(crop.rgb, tmp_path), crop) > 0.995


def test_the_margin_beside_a_gutter_is_no_parcel(whole, tmp_path):
    shade = 1 - 0.75 * np.exp(-np.abs(np.arange(WIDTH) - WIDTH / 2) / 9)
    assert overlap(faces_of((whole.rgb * shade[:, None]).astype(np.uint8), tmp_path), whole) > 0.96


def test_nothing_off_the_paper_is_a_face(whole, tmp_path):
    photo = cv2.copyMakeBorder(whole.rgb, 40, 170, 40, 40, cv2.BORDER_CONSTANT, value=(45, 42, 48))
    photo[HEIGHT + 70 : HEIGHT + 100, 80:560] = 245
    photo[HEIGHT + 70 : HEIGHT + 85, 80:560:8] = 20
    for index, colour in enumerate(np.random.default_rng(0).integers(30, 255, (24, 3))):
        top, left = HEIGHT + 104 + 40 * (index // 12), 80 + 40 * (index % 12)
        photo[top : top + 37, left : left + 37] = colour
    faces = faces_of(photo, tmp_path, (40, 40))
    assert shapely.box(0, 0, WIDTH, HEIGHT).contains(faces).all()
    assert overlap(faces, whole) > 0.96


@pytest.mark.parametrize(
    ("colour", "angle"), [((255, 255, 255), 14), ((115, 115, 115), 0), ((60, 95, 70), 5)]
)
def test_a_backing_of_any_colour_closes_the_faces_at_the_papers_edge(crop, tmp_path, colour, angle):
    turn = cv2.getRotationMatrix2D((320, 320), angle, 1) + np.array([(0, 0, 90), (0, 0, 90)])
    faces = faces_of(cv2.warpAffine(crop.rgb, turn, (820, 820), borderValue=colour), tmp_path)
    paper = shapely.transform(shapely.box(0, 0, 640, 640), lambda xy: xy @ turn[:, :2].T + turn[:, 2])
    assert paper.buffer(3).contains(faces).all()
    assert shapely.area(faces).sum() > 0.96 * paper.area
    assert len(faces) == pytest.approx((shapely.area(crop.faces) > 150).sum(), rel=0.15)


def test_the_other_networks_skip_a_wide_margin_but_none_of_the_map(whole, tmp_path):
    sheet = np.full((1500, 2600, 3), whole.paper_rgb, np.uint8)
    sheet[350 : 350 + HEIGHT, 200 : 200 + WIDTH] = whole.rgb
    for row in range(12):
        cv2.putText(sheet, "Tableau des sections et lieux-dits", (1750, 300 + 70 * row), 7, 1.2, (40, 30, 20))
    Image.fromarray(sheet).save(path := tmp_path / "sheet.png")
    with ingest(path, "sheet", None, Settings(zoom=1), None, Grid(), PreviewNetworks(None)) as scan:
        boxes = shapely.union_all([shapely.box(*box) for box in scan.boxes])
    inside = shapely.get_coordinates(shapely.point_on_surface(whole.faces)) + np.array([200, 350])
    assert shapely.contains_xy(boxes, inside).all()
    assert scan.layout.at(inside)[:, Cover.MARGIN].mean() < 0.1
    assert not boxes.intersects(shapely.box(1750, 250, 2600, 1100))


@pytest.mark.parametrize("box", [Box(0, 0, 2500, 1300), Box(1030, 77, 2311, 1290)])
def test_an_overview_is_the_mean_of_the_pixels(tmp_path, box):
    rgb = cv2.resize(np.random.default_rng(0).integers(150, 255, (5, 9, 3), np.uint8), (2500, 1300))
    Image.fromarray(rgb).save(path := tmp_path / "sheet.tif")
    with open_sheet(path, zoom=1) as reader:
        overview = reader.overview(box, 168, 112)
    exact = cv2.resize(
        rgb[box.top : box.bottom, box.left : box.right], (168, 112), interpolation=cv2.INTER_AREA
    )
    assert cv2.absdiff(overview, exact).mean() < 1


def test_a_sheet_too_large_to_be_made_out_at_once_is_seen_in_parts(crop, tmp_path, monkeypatch):
    shipped = OnnxNetwork(layout.TASK, layout.OUTPUTS)
    monkeypatch.setattr(layout, "OVERVIEW_PX", 280)
    monkeypatch.setattr(layout, "FARTHEST", 0.4)
    Image.fromarray(np.tile(crop.rgb, (2, 2, 1))).save(path := tmp_path / "sheet.tif")
    with open_sheet(path, zoom=1) as reader:
        whole_view, looks = reader.overview, []

        def overview(box, *size):
            looks.append(box)
            return whole_view(box, *size) if len(looks) > 1 else np.full((*size, 3), 230, np.uint8)

        reader.overview = overview
        found, _ = layout.find_layout(reader, shipped)
    assert sum(box.width * box.height for box in looks[1:]) == 1280**2
    assert (found.cover[..., Cover.MARGIN] < 128).mean() > 0.97


def test_with_a_users_own_line_model_the_layout_tells_only_the_margin(whole, tmp_path):
    own = shutil.copytree(SHIPPED / "lines", tmp_path / "lines")
    replace(read_card(own), version="mine").write(own)
    Image.fromarray(whole.rgb).save(path := tmp_path / "plan.png")
    with ingest(path, "sheet", None, Settings(zoom=1), None, Grid(), PreviewNetworks(own)) as scan:
        assert scan.layout.cover.any(axis=(0, 1)).tolist() == [True] + [False] * 5
    faces = bornage.vectorize(path, zoom=1, models=own)["faces"]
    assert faces.area.sum() == pytest.approx(shapely.area(whole.faces).sum(), rel=0.04)
    built = shapely.transform(faces[faces["class"] == "building"].union_all(), lambda xy: xy * (1, -1))
    for cover, share in ((Cover.BUILDING, 1), (Cover.UNBUILT, 0)):
        middles = shapely.point_on_surface(whole.faces[whole.covers == cover])
        assert built.contains(middles).mean() == pytest.approx(share, abs=0.15)


def test_a_speck_of_doubt_in_the_margin_costs_no_tile():
    cover = np.zeros((100, 100, len(Cover)), np.uint8)
    cover[..., Cover.MARGIN] = 255
    cover[40:60, 40:60, Cover.MARGIN] = 0
    cover[10, 10, Cover.MARGIN] = cover[80:90, 80:90, Cover.MARGIN] = 230
    near = layout.Layout(cover, (3200, 3200)).near_map((100, 100))
    assert near[37:63, 37:63].all() and near[80:90, 80:90].all() and not near[:30].any()


@pytest.mark.parametrize("has_inset", [False, True])
def test_an_inset_gives_faces_or_one_review_item(whole, crop, tmp_path, has_inset):
    paper = np.median(whole.rgb, axis=(0, 1)).tolist()
    page, inset = cv2.copyMakeBorder(whole.rgb, 0, 0, 0, 330, cv2.BORDER_CONSTANT, value=paper), (1130, 260)
    if has_inset:
        page[260:520, 1130:1390] = cv2.resize(crop.rgb, (260, 260), interpolation=cv2.INTER_AREA)
        cv2.rectangle(page, inset, (1390, 520), (30, 30, 30), 3)
    Image.fromarray(page).save(tmp_path / "plan.png")
    layers, frame = bornage.vectorize(tmp_path / "plan.png", zoom=1), shapely.box(1130, -520, 1390, -260)
    items = layers["review"].query("reason == 'inset'")
    is_traced = layers["faces"].intersects(frame.centroid).any()
    assert items.within(frame).tolist() == [True] * (has_inset and not is_traced)
