import shutil

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.transform import Affine

import bornage
from bornage.errors import SettingsError
from bornage.evaluation import match_faces
from bornage.layers import SCHEMAS
from bornage.pipeline.run import run
from bornage.settings import Settings
from bornage.tiling import Grid


@pytest.fixture(scope="module")
def layers(sample):
    return bornage.vectorize(sample)


@pytest.fixture(scope="module")
def corner(sample, tmp_path_factory):
    """A small part of the sample's map."""
    path = tmp_path_factory.mktemp("corner") / "corner.png"
    Image.open(sample).crop((500, 400, 1000, 800)).save(path)
    return path


def test_the_layers_agree_with_each_other(layers):
    faces, parcels = layers["faces"], layers["parcels"]
    assert list(layers) == list(SCHEMAS)
    assert len(faces) > 50
    assert shapely.coverage_is_valid(faces.geometry.to_numpy())
    assert layers["buildings"].area.sum() == pytest.approx(faces[faces["class"] == "building"].area.sum())
    assert layers["boundaries"].union_all().equals(faces.boundary.union_all())
    assert layers["boundaries"].length.sum() == pytest.approx(faces.boundary.union_all().length)
    numbered = faces.dropna(subset="parcel_number").dissolve("parcel_number").area
    assert parcels.dissolve("number").area.to_dict() == pytest.approx(numbered.to_dict())
    assert layers["review"]["doubt"].is_monotonic_decreasing
    assert layers["review"]["id"].is_unique


def test_moving_the_tile_grid_changes_no_face(sample, layers):
    moved = run(sample, Settings(), grid=Grid(size_px=512, shift_px=160)).layers["faces"].geometry.to_numpy()
    faces = layers["faces"].geometry.to_numpy()
    matches = match_faces(faces, moved)
    assert len(matches.true) == len(faces) == len(moved)
    assert matches.hausdorff.max() < 0.1


def test_a_georeference_moves_the_vectors_and_gives_areas(corner, tmp_path):
    placing = Affine(0.16, 0.12, 2_570_000, 0.12, -0.16, 1_180_000)
    profile = {"width": 500, "height": 400, "count": 3, "dtype": "uint8", "crs": "EPSG:2056"}
    with rasterio.open(tmp_path / "placed.tif", "w", transform=placing, **profile) as file:
        file.write(np.moveaxis(np.asarray(Image.open(corner)), -1, 0))
    plain, placed = bornage.vectorize(corner)["faces"], bornage.vectorize(tmp_path / "placed.tif")["faces"]
    assert (plain.crs, placed.crs.to_epsg()) == (None, 2056)
    expected = plain.scale(1, -1, origin=(0, 0)).affine_transform(placing.to_shapely())
    assert shapely.hausdorff_distance(expected.to_numpy(), placed.geometry.to_numpy()).max() < 1e-6
    assert shapely.coverage_is_valid(placed.geometry.to_numpy())
    assert placed["area_m2"].to_numpy() == pytest.approx(plain.area * 0.04)

    Image.new("RGB", (300, 200), "white").save(blank := tmp_path / "blank.png")
    with pytest.warns(bornage.SkippedScanWarning, match="blank.png has no georeference"):
        sheets = bornage.vectorize([corner, tmp_path / "placed.tif", blank])["sheets"].set_index("sheet")
    assert sheets["georeference"].to_dict() == {
        corner.stem: "neighbour",
        "placed": "embedded",
        "blank": "none",
    }
    assert sheets.geometry[corner.stem].hausdorff_distance(sheets.geometry["placed"]) < 0.02


def test_scale_and_dpi_give_areas_without_a_georeference(corner):
    faces = bornage.vectorize(corner, scale=1000, dpi=254)["faces"]
    assert faces["area_m2"].to_numpy() == pytest.approx(faces.area * 0.01)


def test_scans_of_one_name_stay_apart(corner, tmp_path):
    shutil.copy(corner, tmp_path / "a.png")
    Image.open(corner).save(tmp_path / "a.tif")
    assert bornage.vectorize(tmp_path)["sheets"]["sheet"].tolist() == ["a.png", "a.tif"]


@pytest.mark.parametrize("picture", ["blank", "black", "noise"])
def test_what_is_no_plan_gives_no_faces(tmp_path, picture):
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    Image.fromarray({"blank": noise // 64 + 230, "black": noise * 0, "noise": noise}[picture]).save(
        tmp_path / "a.png"
    )
    layers = bornage.vectorize(tmp_path / "a.png")
    assert [len(layers[name]) for name in ("faces", "parcels", "labels", "sheets")] == [0, 0, 0, 1]
    assert layers["review"]["reason"].tolist() == ["no_plan"]


@pytest.mark.parametrize(
    "settings", [{"scale": 0}, {"scale": 1250.5}, {"dpi": float("nan")}, {"red_numbers": "green"}]
)
def test_impossible_settings_are_refused(corner, settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        bornage.vectorize(corner, **settings)


def test_scans_that_the_table_lacks_get_a_warning_and_no_commune(corner, tmp_path):
    (tmp_path / "sheets.csv").write_text("file,scale,commune\nother,500,Gy\n")
    with pytest.warns(bornage.UnlistedScanWarning, match="no row for: .*corner.png"):
        (sheet,) = run(corner, Settings(sheets=tmp_path / "sheets.csv")).sheets
    assert (sheet.scale, sheet.commune) == (None, None)


def test_a_register_of_other_communes_is_refused_first(corner, tmp_path):
    (tmp_path / "register.csv").write_text("commune,parcel\nGy,1\nOnex,1\n")
    with pytest.raises(bornage.BornageError, match="name their communes in --sheets"):
        run(corner, Settings(register=tmp_path / "register.csv"), lambda *_: pytest.fail("work began"))


def test_a_scan_in_another_crs_is_transformed(corner, tmp_path):
    for name, code, east, north in (("a", 2154, 700_000, 6_600_000), ("b", 3946, 1_700_000, 5_200_000)):
        shutil.copy(corner, tmp_path / f"{name}.png")
        (tmp_path / f"{name}.pgw").write_text(f"0.2\n0\n0\n-0.2\n{east}\n{north}\n")
        (tmp_path / f"{name}.prj").write_text(f"EPSG:{code}")
    faces, alone = bornage.vectorize(tmp_path)["faces"], bornage.vectorize(tmp_path / "b.png")["faces"]
    assert faces.crs.to_epsg() == 2154
    assert faces[faces["sheet"] == "b"].total_bounds == pytest.approx(
        alone.to_crs(2154).total_bounds, abs=0.01
    )


def test_a_gpu_that_is_not_there_is_refused_and_not_replaced_by_the_cpu(corner):
    with pytest.raises(SettingsError, match="onnxruntime-gpu"):
        bornage.vectorize(corner, device="cuda")


def test_a_sheet_of_a_batch_comes_out_as_it_does_alone(corner, sample, layers, tmp_path):
    (tmp_path / "broken.png").write_bytes(corner.read_bytes()[:9000])
    result = run([corner, tmp_path / "broken.png", sample, shutil.copy(corner, tmp_path)], Settings())
    faces = result.layers["faces"]
    assert list(result.failures) == [str(tmp_path / "broken.png")]
    assert len(result.sheets) == 3
    assert faces[faces["sheet"] == sample.stem].geometry.tolist() == layers["faces"].geometry.tolist()
