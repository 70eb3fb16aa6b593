import json
import subprocess
import sys

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.features import rasterize

from bornage import vectorize
from bornage.errors import SettingsError, TableError
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.masks import STDL_COLOURS
from bornage.evaluation.pixel_grid import pixel_grids
from bornage.evaluation.pixels import shared_pixels
from bornage.evaluation.scoring import evaluate
from bornage.evaluation.shapes import Panoptic
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.layers import concat_layers, make_layer
from bornage.output import write_layers

WIDTH, HEIGHT = 300, 200
PLAIN, SWISS = Affine.scale(1, -1), Affine(0.1, 0, 2_570_000, 0, -0.1, 1_160_000)
TRUE_CUTS, FOUND_CUTS = (0, 100, 200, 300), (0, 102, 300)
"""Three strips, of which the result moves one side by 2 px and misses the other."""
CLASSES = ("building", "unbuilt", "unbuilt")


def layers(cuts, classes, labels=(), points=(), *, placing=PLAIN, crs=None, sheet="A"):
    def placed(shapes):
        return [shapely.affinity.affine_transform(each, placing.to_shapely()) for each in shapes]

    faces = placed(shapely.box(cuts[:-1], 0, cuts[1:], HEIGHT))
    page = shapely.orient_polygons(placed([shapely.box(0, 0, WIDTH, HEIGHT)]))
    edges = shapely.get_parts(shapely.union_all(shapely.boundary(faces)))
    about = {"width_px": WIDTH, "height_px": HEIGHT, "georeference": "affine" if crs else "none"}
    texts, categories = ([each[0] for each in spots] for spots in (labels, points))
    labels, points = (placed([shapely.Point(each[1:]) for each in spots]) for spots in (labels, points))
    result = {
        "sheets": make_layer("sheets", page, crs, sheet=sheet, **about),
        "faces": make_layer("faces", faces, crs, sheet=sheet, **{"class": classes}),
        "boundaries": make_layer("boundaries", edges, crs, sheet=sheet),
        "labels": make_layer("labels", labels, crs, sheet=sheet, text=texts, role="parcel"),
        "border_points": make_layer("border_points", points, crs, sheet=sheet, category=categories),
    }
    return concat_layers([result])


def found(**where):
    labels = [("12", 50, 50), ("18", 150, 50), ("7", 150, 120)]
    return layers(FOUND_CUTS, CLASSES[:2], labels, [("1n", 102, 10), ("2b", 50, 150)], **where)


def corrected(**where):
    labels = [("12", 52, 50), ("13", 150, 52), ("14 bis", 250, 150)]
    return layers(TRUE_CUTS, CLASSES, labels, [("1n", 100, 10), ("1n", 200, 10)], **where)


def saved(path, picture):
    Image.fromarray(picture).save(path)
    return path


def line_mask():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[:, 99:102] = mask[:, 199:202] = 255
    return mask


@pytest.mark.parametrize(
    "where", [{}, {"placing": SWISS @ Affine.rotation(30), "crs": 2056}], ids=["pixels", "map"]
)
def test_a_corrected_result_gives_every_figure(tmp_path, where):
    write_layers(corrected(**where), tmp_path / "truth.gpkg")
    evaluation = evaluate(found(**where), tmp_path / "truth.gpkg")
    figures = evaluation.as_dict()
    assert figures["classes"]["building"] == {"pixel_accuracy": 1, "iou": round(100 / 102, 4)}
    assert figures["classes"]["all"]["pixel_accuracy"] == round(298 / 300, 4)
    assert (figures["polygons"]["matched"], figures["polygons"]["median_hausdorff_px"]) == (1, 2)
    assert figures["polygons"]["median_hausdorff_m"] == (pytest.approx(0.2, abs=0.001) if where else None)
    assert figures["panoptic"]["pq"] == pytest.approx((100 / 102 + 100 / 198) / 2.5, abs=1e-4)
    assert figures["lines"]["precision"] == 1 > figures["lines"]["recall"] > 0.7
    assert figures["numbers"] == {
        "accuracy": 0.3333,
        "precision": 0.3333,
        "true": 3,
        "misread": 1,
        "missed": 1,
        "false": 1,
    }
    assert figures["border_points"]["confusion"] == {
        "1n": {"1n": 1, "undetermined": 1},
        "background": {"2b": 1},
    }

    errors = evaluation.errors
    assert errors["face_errors"]["error"].tolist() == ["missed", "missed"]
    assert sorted(errors["number_errors"]["error"]) == ["false", "misread", "missed"]
    (missed,) = errors["line_errors"].geometry
    assert missed.distance(shapely.Point(where.get("placing", PLAIN) @ (200, 100))) < 0.01


def test_a_result_is_perfect_against_itself(tmp_path):
    write_layers(corrected(), tmp_path / "truth.gpkg")
    evaluation = evaluate(corrected(), tmp_path / "truth.gpkg")
    figures = evaluation.as_dict()
    assert figures["panoptic"]["pq"] == figures["lines"]["f1"] == figures["border_points"]["macro"]["f1"] == 1
    assert all(layer.empty for layer in evaluation.errors.values())


@pytest.mark.filterwarnings("ignore:.crs. was not provided")
def test_only_the_checked_part_counts(tmp_path):
    write_layers(corrected(), truth := tmp_path / "truth.gpkg")
    pyogrio.write_dataframe(GeoDataFrame(geometry=[shapely.box(0, -100, 190, 0)]), truth, layer="Checked")
    figures = evaluate(found(), truth).as_dict()
    assert figures["polygons"]["share"] == figures["lines"]["recall"] == 1
    assert (figures["numbers"]["true"], figures["numbers"]["false"]) == (2, 0)


def test_edits_that_were_not_rebuilt_are_named(tmp_path, caplog):
    write_layers(found() | {"boundaries": corrected()["boundaries"]}, tmp_path / "truth.gpkg")
    evaluate(found(), tmp_path / "truth.gpkg")
    assert "bornage rebuild" in caplog.text


@pytest.mark.parametrize("save", ["L", "RGB", "P", "1", "jpg"])
def test_a_line_mask_is_read_however_it_was_saved(tmp_path, save):
    picture = Image.fromarray(line_mask()).convert("L" if save == "jpg" else save)
    picture.save(path := tmp_path / f"mask.{'jpg' if save == 'jpg' else 'png'}")
    figures = evaluate(found(), path).as_dict()
    assert (figures["polygons"]["true"], figures["polygons"]["matched"]) == (3, 1)
    assert figures["lines"]["recall"] == pytest.approx(0.5, abs=0.03)


def test_ignored_ground_neither_counts_nor_parts_a_face(tmp_path):
    mask = line_mask()
    mask[:, 190:] = mask[90:110] = mask[:3] = mask[-3:] = mask[:, :3] = 128
    figures = evaluate(found(), saved(tmp_path / "mask.png", mask)).as_dict()
    assert figures["polygons"]["share"] == figures["panoptic"]["rq"] == figures["lines"]["f1"] == 1


def test_a_colour_mask_may_be_a_georeferenced_part_of_the_sheet(tmp_path):
    colours = list(STDL_COLOURS)
    rgb = np.zeros((100, 150, 3), np.uint8)
    rgb[10:, :50], rgb[10:, 50:90], rgb[10:, 49:52] = colours[2], colours[5], colours[1]
    profile = {"width": 150, "height": 100, "count": 3, "dtype": "uint8", "crs": "EPSG:2056"}
    with rasterio.open(tmp_path / "mask.tif", "w", transform=SWISS @ Affine.scale(2), **profile) as file:
        file.write(np.moveaxis(rgb, 2, 0))
    evaluation = evaluate(found(placing=SWISS, crs=2056), tmp_path / "mask.tif")
    classes = evaluation.as_dict()["classes"]
    assert list(classes) == ["building", "road", "mean", "all"]
    assert classes["building"]["iou"] > 0.97 and classes["road"]["iou"] == 0
    assert evaluation.errors["face_errors"][["error", "true", "found"]].to_numpy().tolist() == [
        ["wrong class", "road", "unbuilt"]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "text,x,y\n12,52,50\n13,150,52\n14 bis,250,150\n",
        "A\n\nY;X;Numéro;Legible\n-50,0;52;12;1\n-52;150;13;TRUE\n\n-150;250;14 BIS;\n-120;150;;0\n",
    ],
)
def test_a_table_gives_numbers_with_rows_counted_either_way(tmp_path, text):
    (tmp_path / "numbers.csv").write_text(text, encoding="utf-8")
    numbers = evaluate(found(), tmp_path / "numbers.csv").as_dict()["numbers"]
    assert [numbers[name] for name in ("true", "misread", "missed", "false")] == [
        3,
        1,
        1,
        int("Y;" not in text),
    ]


def test_overlapping_sheets_share_a_truth_out(tmp_path):
    beside = SWISS @ Affine.translation(200, 0)
    one, other = (
        corrected(placing=SWISS, crs=2056),
        layers((100, 300), ["road"], placing=beside, crs=2056, sheet="B"),
    )
    result = concat_layers([one, other])
    result["faces"][["geometry"]].to_file(tmp_path / "parcels.shp")
    figures = evaluate(result, tmp_path / "parcels.shp").as_dict()
    assert (figures["polygons"]["true"], figures["panoptic"]["pq"]) == (4, 1)
    with pytest.raises(SettingsError, match="--sheet"):
        evaluate(result, saved(tmp_path / "mask.png", line_mask()))
    assert evaluate(result, tmp_path / "mask.png", sheet="A").as_dict()["polygons"]["share"] == 1


def series():
    """B shows the last 100 px of A too. There, a number and a point of B lie in a face of A."""
    where = {"placing": SWISS @ Affine.translation(200, 0), "crs": 2056, "sheet": "B"}
    other = layers((100, 300), ["road"], [("15", 70, 50)], [("1n", 100, 80)], **where)
    return concat_layers([corrected(placing=SWISS, crs=2056), other])


@pytest.mark.parametrize("names", ["kept", "partly emptied", "dropped"])
def test_a_series_is_perfect_against_itself(tmp_path, names):
    for name, layer in series().items():
        if names == "partly emptied":
            layer.loc[layer.index[-1:], "sheet"] = None
        layer.drop(columns=["sheet"] * (names == "dropped")).to_file(tmp_path / "truth.gpkg", layer=name)
    evaluation = evaluate(series(), tmp_path / "truth.gpkg")
    figures = evaluation.as_dict()
    assert (figures["numbers"]["true"], figures["numbers"]["precision"]) == (4, 1)
    assert figures["border_points"]["confusion"] == {"1n": {"1n": 3}}
    assert (figures["polygons"]["true"], figures["panoptic"]["pq"]) == (4, 1)
    assert all(layer.empty for layer in evaluation.errors.values())


def test_a_checked_part_may_span_sheets(tmp_path):
    faces = series()["faces"][["geometry"]]
    faces.to_file(tmp_path / "truth.gpkg", layer="faces")
    faces[1:].dissolve().to_file(tmp_path / "truth.gpkg", layer="checked")
    polygons = evaluate(series(), tmp_path / "truth.gpkg").as_dict()["polygons"]
    assert (polygons["true"], polygons["share"]) == (3, 1)


def test_true_faces_end_with_the_scan_and_their_fields_may_be_in_capitals(tmp_path, caplog):
    where = {"placing": SWISS, "crs": 2056}
    faces = layers((-100, 0, 100, 200, 700), ["road", *CLASSES], **where)["faces"]
    faces = GeoDataFrame({"CLASS": ["road", "Building", "unbuilt", "Wiese"]}, geometry=faces.geometry)
    faces.to_file(tmp_path / "faces.shp")
    figures = evaluate(corrected(**where), tmp_path / "faces.shp").as_dict()
    assert (figures["polygons"]["true"], figures["polygons"]["share"]) == (3, 1)
    assert list(figures["classes"]) == ["unbuilt", "building", "mean", "all"]
    assert "not scored, such as 'wiese'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("inverted.png", 255 - line_mask(), "white on black"),
        ("small.png", np.zeros((20, 30), np.uint8), "as large as its scan"),
        ("scan.png", np.full((HEIGHT, WIDTH, 3), (220, 200, 150), np.uint8), "is no mask"),
        ("grey.png", np.full((HEIGHT, WIDTH), 128, np.uint8), "nothing in"),
        ("black.png", np.zeros((HEIGHT, WIDTH), np.uint8), "nothing in"),
        ("far.csv", "text,x,y\n1,9000,9000\n", "nothing in"),
        ("empty.csv", "text,x,y\n", "nothing in"),
        ("bare.csv", "x,y\n1,2\n", "needs a column text"),
        ("typo.csv", "text,x,y\n1,2,3\n2,4O,3\n", "row 3: '4O' is no coordinate"),
        ("comma.csv", "text;x;y\n1;1,452;1,366\n2;1,408;974\n", "mark of thousands"),
        ("class.csv", "category,x,y\n7z,2,3\n", "'7z' is no value for category"),
        ("broken.gpkg", "not a database", "cannot read"),
    ],
)
def test_a_bad_truth_is_refused_with_its_cause(tmp_path, name, content, cause):
    path = tmp_path / name
    path.write_text(content) if isinstance(content, str) else saved(path, content)
    with pytest.raises(TableError, match=cause):
        evaluate(found(), path)


def test_the_command_prints_json_and_writes_the_map(bornage, tmp_path):
    write_layers(found(), result := tmp_path / "result.gpkg")
    write_layers(corrected(), truth := tmp_path / "truth.gpkg")
    command = ("evaluate", result, "--truth", truth, "--map")
    assert (
        json.loads(bornage(*command, tmp_path / "errors.gpkg", "--json").stdout)
        == evaluate(result, truth).as_dict()
    )
    assert len(pyogrio.read_dataframe(tmp_path / "errors.gpkg", layer="number_errors")) == 3
    assert "panoptic quality" in bornage(*command, tmp_path / "errors.png").stdout
    assert (
        (np.array(Image.open(tmp_path / "errors.png"))[500:-500, 1900:2200] == (213, 94, 0)).all(axis=2).any()
    )
    assert "cannot take the place" in bornage(*command, truth, "--overwrite", status=1).stderr


@given(st.floats(0, 360), st.sampled_from([0, 1e-5]))
def test_a_footprint_gives_the_georeference_back(turn_deg, bend):
    (a, b, _, d, e, _, *_) = Affine.rotation(turn_deg) @ Affine.scale(0.1, -0.12)
    mapping = Polynomial(((2_570_000, 1_160_000), (a, d), (b, e), (bend, 0), (0, bend), (0, 0)), 2)
    georeference = Georeference(None, "polynomial 2" if bend else "affine", mapping)
    sheet = Sheet("A", None, WIDTH, HEIGHT, 600, 480, 2, None, 0, (0, 0, 0), georeference, None)
    about = {"width_px": WIDTH, "height_px": HEIGHT, "georeference": georeference.method}
    (page,) = pixel_grids(make_layer("sheets", [sheet.footprint], None, sheet="A", **about))
    spots = np.array([(10.0, 20), (150, 100), (290, 170)])
    np.testing.assert_allclose(page.georeference.to_scan(mapping(spots)), spots, atol=0.01)


@pytest.mark.filterwarnings("ignore:invalid value encountered in divide")
@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(4, 15))
def test_panoptic_quality_is_that_of_icdar(seed, spread):
    """Its mean counts equal IoUs once, so every face is moved, and no two have an IoU of 1."""
    icdar = pytest.importorskip("icdar21_mapseg_eval", reason="`make env` installs icdar21-mapseg-eval")
    rng, page = np.random.default_rng(seed), shapely.box(0, 0, WIDTH, HEIGHT)
    seeds = rng.random((30, 2)) * (WIDTH, HEIGHT)
    moved = (seeds + rng.normal(0, spread, seeds.shape))[:24].clip(1, (WIDTH - 1, HEIGHT - 1))
    true, given = (
        shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(each), extend_to=page)) & page
        for each in (seeds, moved)
    )
    pictures = (
        rasterize([(face, index) for index, face in enumerate(each, 1)], (HEIGHT, WIDTH), dtype="uint16")
        for each in (true, given)
    )
    own = Panoptic.of(
        shared_pixels(SheetFeatures(page, faces=true), given), SheetFeatures(faces=given)
    ).figures()
    assert (own["pq"], own["sq"], own["rq"]) == pytest.approx(
        icdar.COCO(*pictures, mode="labelmap"), abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "truth", "own", "theirs"),
    [
        ("carouge", "classes.png", ("classes", "mean", "iou"), "classes_miou"),
        ("geneva-rural", "lines.png", ("lines", "f1"), "lines_f1"),
        ("geneva-town", "numbers.csv", ("numbers", "accuracy"), "numbers_read"),
        ("paris-train", "shapes.png", ("panoptic", "pq"), "shapes_pq"),
    ],
)
def test_the_figures_are_those_of_the_judge(shared, tmp_path, name, truth, own, theirs):
    sheet = shared / "plans" / name
    if name == "paris-train":
        for file in ("scan.jpg", truth):
            Image.open(sheet / file).crop((2500, 1000, 3300, 1800)).save(tmp_path / f"{file[:-4]}.png")
        sheet = tmp_path
    write_layers(vectorize(min(sheet.glob("scan.*"))), result := tmp_path / "result.gpkg")
    judge = subprocess.run(
        [sys.executable, "-B", shared / "plans" / "score.py", sheet, result], capture_output=True, check=True
    )
    figure = evaluate(result, sheet / truth).as_dict()
    for key in own:
        figure = figure[key]
    assert figure == pytest.approx(
        json.loads(judge.stdout)[theirs], abs=0.003 if theirs == "lines_f1" else 0.0006
    )
