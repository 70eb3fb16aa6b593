import pytest
import shapely
from geopandas import GeoDataFrame

from bornage.errors import TableError
from bornage.evaluation import read_truth


def write(path, shapes, **fields):
    GeoDataFrame(fields, geometry=shapes, crs=2056).to_file(path)


def test_fribourgs_files_load_as_they_are(shared):
    truth = read_truth(shared / "fribourg-survey")
    assert truth.points["category"].value_counts().to_dict() == {
        "1n": 182,
        "1b": 307,
        "1r": 48,
        "2b": 158,
        "3n": 3,
        "3b": 68,
        "3r": 159,
        "5n": 242,
        "undetermined": 323,
    }
    assert (len(truth.symbols), (truth.symbols["category"] == "0s").sum()) == (1204 + 194, 194)
    assert set(truth.symbols["scale"]) == {500, 1000, 2000, 4000}
    assert set(truth.symbols["plan"]) <= set(truth.boxes["plan"])
    assert (len(truth.boxes), len(truth.outlined_boxes)) == (40, 35)


def test_the_box_overrules_a_mistyped_feature(tmp_path):
    write(tmp_path / "a.shp", [shapely.box(0, 0, 9, 9)], Num_plan=[17.0], Echelle=["1:2 000"])
    write(
        tmp_path / "b.gpkg",
        shapely.points([(1, 1), (20, 1)]),
        CODE_TYPE_=[1.0, None],
        couleur=["B ", None],
        Echelle=[13, 500],
    )
    points = read_truth(tmp_path).points
    assert points[["category", "scale"]].values.tolist() == [["1b", 2000], ["undetermined", 500]]
    assert points["plan"][0] == "17"


def test_a_missing_scale_comes_from_the_table_of_plans(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (("Echelle", "Num_plan"), (500, 21210183003), (4000, "Middes 17")):
        book.active.append(row)
    book.save(tmp_path / "plan_scales.xlsx")
    plans = ["Middes 17", "21210183003"]
    write(tmp_path / "p.shp", shapely.points([(1, 1), (5, 1)]), Code_type_=[5, 5], Num_plan=plans)
    assert read_truth(tmp_path).points["scale"].tolist() == [4000, 500]


def test_valid_outlines_stand_in_for_missing_points(tmp_path):
    rings = shapely.buffer(shapely.points([(1, 1), (5, 1)]), 1)
    write(tmp_path / "o.gpkg", rings, Code_type_=[0, 3], Couleur=["s", "r"])
    (point,) = read_truth(tmp_path / "o.gpkg").points.itertuples()
    assert (point.category, point.geometry.x) == ("3r", pytest.approx(5))


@pytest.mark.parametrize(
    ("files", "fields", "cause"),
    [
        ("a", {"Code_type_": [7], "Couleur": ["n"]}, "class '7n'"),
        ("a", {"Code_type_": [1]}, "Couleur is n, b or r"),
        ("a", {"kind": [1]}, "holds no points or polygons"),
        ("ab", {"Code_type_": [5]}, "both a.shp .* and b.shp"),
        ("", {}, "holds no points"),
    ],
)
def test_a_faulty_truth_is_refused(tmp_path, files, fields, cause):
    for name in files:
        write(tmp_path / f"{name}.shp", [shapely.Point(0, 0)], **fields)
    with pytest.raises(TableError, match=cause):
        read_truth(tmp_path)
