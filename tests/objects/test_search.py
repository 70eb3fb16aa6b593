import geopandas
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bornage.errors import OutputError, ScanError, SettingsError
from bornage.objects.options import Options
from bornage.objects.result import merge_findings
from bornage.objects.search import search_image
from bornage.storage.codec import decode, encode

OLD, MIXED = "Historical", "Historical-Modern"


def found(paths, network, **options):
    return merge_findings(decode(encode(search_image(path, Options(**options), network))) for path in paths)


def assert_same(objects, truth, within=0.1):
    assert len(objects) == len(truth)
    for name, shape in zip(truth["class"], truth.geometry, strict=True):
        assert objects[objects["class"] == name].hausdorff_distance(shape).min() <= within


def test_objects_on_the_seams_of_tiles_come_once_and_whole(field, roofs, tmp_path):
    ground = field(900, 850, [(OLD, 748, 748, 788, 788), (MIXED, 730, 40, 810, 90), (OLD, 0, 0, 15, 12)])
    objects = found([ground.save(tmp_path / "a.tif")], roofs()).layers["objects"]
    assert_same(objects, ground.truth)
    assert objects.crs == 2056
    assert objects["score"].tolist() == [0.9] * 3


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(60, 260), st.integers(60, 200), st.sampled_from([0, 5, 40]))
def test_however_the_ground_is_cut_into_frames(field, roofs, tmp_path_factory, seed, x, y, overlap):
    ground, folder = field.scattered(seed), tmp_path_factory.mktemp("frames")
    windows = [
        (x0, y0, x1, y1) for x0, x1 in ((0, x + overlap), (x, 320)) for y0, y1 in ((0, y + overlap), (y, 256))
    ]
    paths = [ground.save(folder / f"{index}.tif", window) for index, window in enumerate(windows)]
    assert_same(found(paths, roofs()).layers["objects"], ground.truth, within=3)


def test_neighbours_along_a_seam_stay_apart(field, roofs, tmp_path):
    ground = field(
        200,
        100,
        [(OLD, 85, 10, 115, 30), (OLD, 85, 33, 115, 53), (OLD, 60, 70, 90, 90), (OLD, 101, 70, 130, 90)],
    )
    paths = [ground.save(tmp_path / f"{x}.tif", (x, 0, x + 100, 100)) for x in (0, 100)]
    assert_same(found(paths, roofs()).layers["objects"], ground.truth)


def test_frames_of_other_resolutions_and_systems_make_one_result(field, roofs, tmp_path):
    ground = field.scattered(1)
    fine = ground.save(tmp_path / "a.tif", (0, 0, 200, 256), zoom=3)
    other = ground.save(tmp_path / "b.tif", (150, 0, 320, 256))
    with rasterio.open(other, "r+") as file:
        file.crs = rasterio.CRS.from_dict({**file.crs.to_dict(), "x_0": 2_600_100})
        file.transform = file.transform.translation(100, 0) @ file.transform
    assert_same(found([fine, other], roofs()).layers["objects"], ground.truth, within=1.5)


def test_points_are_given_once_where_frames_overlap(field, roofs, tmp_path):
    ground = field(200, 60, [(OLD, x, 20, x + 8, 28) for x in (82, 96, 110)])
    paths = [ground.save(tmp_path / f"{x}.tif", (x, 0, x + 130, 60)) for x in (0, 70)]
    objects = found(paths, roofs(points=True)).layers["objects"]
    assert_same(objects, ground.truth.set_geometry(ground.truth.centroid))


def test_pictures_with_no_georeference_are_not_merged(field, roofs, tmp_path):
    for name in "ab":
        Image.fromarray(field(99, 99, [(OLD, 10, 20, 40, 60)]).rgb).save(tmp_path / f"{name}.png")
    result = found(sorted(tmp_path.iterdir()), roofs())
    assert result.layers["objects"]["sheet"].tolist() == ["a", "b"]
    assert result.layers["objects"].total_bounds == pytest.approx([10, -60, 40, -20], abs=0.01)
    assert result.layers["review"]["reason"].tolist() == ["resolution"] * 2
    with pytest.raises(ScanError, match="no CRS"):
        found([tmp_path / "a.png"], roofs(), resolution_m=2)


def test_a_tile_is_present_above_a_fifth_and_near_misses_are_reviewed(field, roofs, tmp_path):
    rgb = (ground := field(640, 128, [])).rgb
    for index, red in enumerate((230, 185, 165)):
        rgb[50:80, 128 * index + 50 :][:, :30] = (red, 30, 30)
    rgb[:, 512:] = 0
    path = ground.save(tmp_path / "a.tif", rgb=rgb)
    layers = found([path], roofs()).layers
    assert layers["tiles"]["verdict"].tolist() == ["present", "present", "present", "absent"]
    assert layers["objects"]["score"].tolist() == [0.9]
    assert layers["review"]["reason"].tolist() == ["possible_object"]
    layers = found([path], roofs(), verdict=0.3, threshold=0.1).layers
    assert layers["tiles"]["verdict"].tolist() == ["present", "present", "absent", "absent"]
    assert len(layers["objects"]) == 3


def test_the_papers_frame_gets_its_nine_tiles(field, roofs, tmp_path):
    path = field(1000, 800, []).save(tmp_path / "a.tif")
    tiles = found([path], roofs(pixel_m=1.19, tile_px=256)).layers["tiles"]
    assert tiles.area.tolist() == pytest.approx([1000 * 800 / 9] * 9)


def test_classes_are_merged_and_filtered(field, roofs, tmp_path):
    ground = field(256, 128, [(OLD, 10, 10, 40, 40), (MIXED, 150, 10, 180, 40)])
    paths = [ground.save(tmp_path / "a.tif")]
    for merge in ("village", f"village={OLD}, {MIXED.lower()}"):
        assert found(paths, roofs(), merge=merge).layers["objects"]["class"].tolist() == ["village"] * 2
    layers = found(paths, roofs(), classes=[MIXED]).layers
    assert layers["objects"]["class"].tolist() == [MIXED]
    assert layers["tiles"]["verdict"].tolist() == ["absent", "present"]
    with pytest.raises(SettingsError, match=f"the classes are {OLD}, {MIXED}"):
        found(paths, roofs(), classes="Modern")


@pytest.mark.parametrize("points", [False, True])
def test_an_empty_result_has_every_layer_and_replaces_nothing(field, roofs, tmp_path, points):
    result = found([field(40, 30, []).save(tmp_path / "a.tif")], roofs(points=points))
    (path,) = result.write(tmp_path / "out.gpkg")
    layers = dict(pyogrio.list_layers(path))
    assert layers.keys() == {"objects", "tiles", "activation", "review", "layer_styles"}
    assert layers["objects"] == ("Point" if points else "Polygon")
    assert {"class", "score"} < set(geopandas.read_file(path, layer="objects"))
    assert shapely.area(geopandas.read_file(path, layer="tiles").geometry).tolist() == [1200]
    with pytest.raises(OutputError, match="--overwrite"):
        result.write(path)


@pytest.mark.parametrize("option", [{"threshold": 0}, {"verdict": 20}, {"resolution_m": np.nan}])
def test_impossible_options_are_refused(option):
    with pytest.raises(SettingsError):
        Options(**option)
