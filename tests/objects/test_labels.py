import json

import numpy as np
import pytest
import shapely
from PIL import Image

from bornage.errors import SettingsError, TableError
from bornage.ingestion import describe_photo
from bornage.objects.options import Recipe
from bornage.training.objects.samples import choose_resolution, read_labelled_images


@pytest.fixture
def ground(field):
    return field.scattered(3)


@pytest.fixture
def image(ground, tmp_path):
    return ground.save(tmp_path / "Frame 1.tif", zoom=2)


def voc(ground, name="Frame 1.tif", zoom=2):
    objects = "".join(
        f"<object><name>{kind}</name><bndbox><xmin>{x0 * zoom}</xmin><ymin>{y0 * zoom}</ymin>"
        f"<xmax>{x1 * zoom}</xmax><ymax>{y1 * zoom}.0</ymax></bndbox></object>"
        for kind, x0, y0, x1, y1 in ground.roofs
    )
    size = f"<size><width>{ground.width * zoom}</width><height>{ground.height * zoom}</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{objects}</annotation>"


def coco(ground, *, outlines=False):
    annotations = [
        {
            "image_id": 7,
            "category_id": len(kind),
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "segmentation": [[x0, y0, x1, y0, x1, y1]] if outlines else [],
        }
        for kind, x0, y0, x1, y1 in ground.roofs
    ]
    return {
        "images": [
            {"id": 7, "file_name": r"C:\old\FRAME 1.jpg", "width": ground.width, "height": ground.height}
        ],
        "categories": [{"id": len(kind), "name": kind} for kind in {roof[0] for roof in ground.roofs}],
        "annotations": annotations,
    }


def study_of(images, labels, **recipe):
    return read_labelled_images(images, labels, Recipe(**{"resolution_m": 1, **recipe}))


WRITERS = {
    "a.gpkg": lambda ground, path: ground.truth.to_file(path),
    "a.json": lambda ground, path: ground.truth.to_crs(4326).to_file(path, driver="GeoJSON"),
    "a.shp": lambda ground, path: ground.truth.to_crs(3857).rename(columns={"class": "LABEL"}).to_file(path),
    "multi.gpkg": lambda ground, path: ground.truth.dissolve("class").to_file(path),
    "wkt.csv": lambda ground, path: ground.truth.to_file(path, GEOMETRY="AS_WKT"),
    "renamed.xml": lambda ground, path: path.write_text(voc(ground)),
    "frame 1.XML": lambda ground, path: path.write_text(voc(ground, "stale.jpg", zoom=1), "utf-16"),
    "coco.json": lambda ground, path: path.write_text(json.dumps(coco(ground)), "utf-8-sig"),
    "outlines.json": lambda ground, path: path.write_text(json.dumps(coco(ground, outlines=True))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_labels(ground, image, tmp_path, name):
    WRITERS[name](ground, tmp_path / name)
    study = study_of([image], [tmp_path / name])
    (own,) = study.samples
    read = zip(own.classes, np.rint(shapely.bounds(own.shapes)).tolist(), strict=True)
    assert sorted((study.classes[kind], *bounds) for kind, bounds in read) == sorted(ground.roofs)
    assert own.rgb.shape == (256, 320, 3)


def test_the_resolution_follows_the_objects(ground, tmp_path):
    ground.truth.to_file(labels := tmp_path / "a.gpkg")
    study = study_of([ground.save(tmp_path / "a.tif", zoom=4)], [labels], resolution_m=None)
    assert 20 < np.median(study.sizes_px) < 36
    ground.truth.centroid.to_file(labels := tmp_path / "b.gpkg")
    study = study_of([tmp_path / "a.tif"], [labels], resolution_m=None)
    assert (study.points, study.pixel_m, study.classes) == (True, 0.25, ["object"])


def test_points_from_a_table(ground, image, tmp_path):
    places = ground.truth.centroid.to_crs(4326)
    rows = [f"{name};{place.y};{place.x}" for name, place in zip(ground.truth["class"], places, strict=True)]
    (labels := tmp_path / "a.csv").write_text("\n".join(["Survey of May", "Class;Lat;Lon", *rows]))
    study = study_of([image], [labels])
    assert (study.points, len(study.classes)) == (True, 2)
    centres = np.array([roof[1:] for roof in ground.roofs]).reshape(-1, 2, 2).mean(axis=1)
    assert shapely.get_coordinates(study.samples[0].shapes) == pytest.approx(centres, abs=0.01)


def test_slips_of_spelling_make_no_class(ground, image, tmp_path, caplog):
    names = ["Tree"] * 17 + ["tree", "Tree\\", "Bush"]
    ground.truth.assign(kind=names).to_file(labels := tmp_path / "a.gpkg")
    assert study_of([image], [labels], class_field="KIND").classes == ["Bush", "Tree"]
    assert "unless you --merge them: Bush" in caplog.text
    study = study_of([image], [labels], class_field="kind", classes="tree")
    assert (study.classes, len(study.sizes_px)) == (["Tree"], 19)


def test_only_labelled_ground_is_learnt_from(ground, image, tmp_path, caplog):
    content = coco(ground)
    content["annotations"].append({**content["annotations"][0], "bbox": [0, 0, 64, 256], "iscrowd": 1})
    (labels := tmp_path / "a.json").write_text(json.dumps(content))
    west, south, _, north = ground.truth.total_bounds
    area = ground.truth.iloc[:1].set_geometry(
        [shapely.box(west - 99, south - 99, 2_600_256, north + 99)], crs=2056
    )
    area.to_file(tmp_path / "area.gpkg")
    (own,) = study_of(
        [image, ground.save(tmp_path / "other.tif")], [labels], area=tmp_path / "area.gpkg"
    ).samples
    assert own.area.bounds == pytest.approx((64, 0, 256, 256))
    assert len(own.shapes) == 12
    assert "other.tif is not among the labelled images" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda truth: truth.set_geometry(truth.boundary), "holds 20 lines"),
        (lambda truth: truth.set_geometry(truth.translate(9999)), "0 labels lie on the images"),
        (lambda truth: truth.set_geometry([*truth.centroid[:9], *truth.geometry[9:]], crs=2056), "mix 11"),
        (lambda truth: truth.assign(**{"class": ["a", None] * 10}), "10 features have no class"),
    ],
)
def test_unusable_features_are_explained(ground, image, tmp_path, change, cause):
    change(ground.truth).to_file(tmp_path / "a.gpkg")
    with pytest.raises(TableError, match=cause):
        study_of([image], [tmp_path / "a.gpkg"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<annotation><object>", "as Pascal VOC: no element found"),
        ("a.xml", "<annotation><object/></annotation>", "lacks 'xmin'"),
        (
            "Frame 1.xml",
            "<annotation><size><width>9</width><height>99</height></size></annotation>",
            "9 × 99",
        ),
        ("a.json", '{"annotations": [], "images": []}', "lacks 'categories'"),
        ("a.json", '{"annotations": 3, "images": [], "categories": []}', "as COCO"),
        ("a.json", "[1]", "cannot read"),
    ],
)
def test_damaged_annotations_are_explained(image, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(TableError, match=cause):
        study_of([image], [tmp_path / name])


def test_plain_pictures_need_labels_that_name_them(ground, tmp_path):
    for name in "ab":
        Image.fromarray(ground.rgb).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.xml").write_text(voc(ground, "a.png", zoom=1))
    study = study_of([tmp_path], [tmp_path], resolution_m=None)
    assert (study.pixel_m, len(study.sizes_px)) == (None, 40)
    with pytest.raises(SettingsError, match="needs images with a CRS"):
        study_of([tmp_path], [tmp_path])
    ground.truth.to_file(tmp_path / "a.gpkg")
    with pytest.raises(TableError, match="have no georeference"):
        study_of([tmp_path], [tmp_path / "a.gpkg"])


def test_labels_go_to_no_image_but_their_own(field, tmp_path):
    for seed, name in enumerate("ab"):
        field.scattered(seed).save(tmp_path / f"{name}.tif")
        (tmp_path / f"{name}.xml").write_text(voc(field.scattered(seed), "a.tif", zoom=1))
    for seed, own in enumerate(study_of([tmp_path], [tmp_path]).samples):
        assert shapely.bounds(own.shapes).tolist() == [list(roof[1:]) for roof in field.scattered(seed).roofs]
    (tmp_path / "more").mkdir()
    with pytest.raises(TableError, match="could be for"):
        study_of([tmp_path, field.scattered(5).save(tmp_path / "more" / "a.tif")], [tmp_path])


@pytest.mark.parametrize("other", ["b", "a - Copy"])
def test_a_stale_name_inside_never_beats_a_files_own(field, tmp_path, caplog, other):
    for seed, name in enumerate(("a", other)):
        (tmp_path / f"{name}.xml").write_text(voc(field.scattered(seed), "a.tif", zoom=1))
    images = [field.scattered(seed).save(tmp_path / f"{name}.tif") for seed, name in enumerate("ab")]
    (own,) = study_of(images[:1], [tmp_path]).samples
    assert shapely.bounds(own.shapes).tolist() == [list(roof[1:]) for roof in field.scattered(0).roofs]
    assert ("Copy.xml is not used" in caplog.text) == (other != "b")
    if other == "b":
        with pytest.raises(TableError, match="0 labels lie"):
            study_of(images[:1], [tmp_path / "b.xml"])


@pytest.mark.filterwarnings("ignore:Ignoring invalid WKT")
def test_labels_that_are_not_learnt_are_named(ground, image, tmp_path, caplog):
    ground.truth.set_geometry(ground.truth.translate(9999)).to_file(tmp_path / "astray.gpkg")
    ground.truth.to_file(table := tmp_path / "a.csv", GEOMETRY="AS_WKT")
    table.write_text(table.read_text() + "POLYGON ((,Historical\n")
    assert len(study_of([image], [table, tmp_path / "astray.gpkg"]).sizes_px) == 20
    assert "astray.gpkg lies on the images" in caplog.text
    assert "a.csv with no readable geometry, left out: 1" in caplog.text
    table.write_text("Survey of May\n" + table.read_text())
    assert len(study_of([image], [table]).sizes_px) == 20
    with pytest.raises(TableError, match="holds no Pascal VOC file"):
        study_of([image], [tmp_path])


def test_villages_on_fine_images_get_a_resolution_that_can_be_read(image):
    sheet = describe_photo(image)
    pixel_m, _ = choose_resolution([(sheet, np.array([shapely.box(0, 0, 3000, 3000)]))], None, points=False)
    assert describe_photo(image, pixel_m=pixel_m).zoom == pytest.approx(1 / 63, rel=0.01)


def test_real_voc_files(shared):
    folder = shared / "aerial" / "trees-voc"
    study = study_of([folder], [folder], resolution_m=None)
    assert (study.classes, len(study.sizes_px)) == (["Tree"], 74)
