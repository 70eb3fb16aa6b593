"""The pages for surveyors."""

import shutil

import pandas as pd
import pyogrio
import pytest
from geopandas import read_file, read_parquet
from PIL import Image

from tests.manual.following import follow
from tests.manual.inputs import RETYPED, retype
from tests.manual.pages import CHECKOUT

needs_gdal = pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="ogr2ogr comes with Debian's QGIS")


def column(path, layer, name):
    return set(read_file(path, layer=layer)[name].dropna())


def test_the_readme_and_its_picture(tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.webp"))
    shutil.copytree(CHECKOUT / "examples/series", tmp_path, dirs_exist_ok=True)
    follow("README.md", tmp_path)
    entries = len(pd.read_csv(tmp_path / "register.csv"))
    for name in ("out/demo.gpkg", "delivery.gpkg"):
        parcels = read_file(tmp_path / name, layer="parcels")
        assert parcels.total_bounds == pytest.approx(read_file(tmp_path / "today.gpkg").total_bounds, abs=5)
        assert (parcels["register_check"] == "agrees").sum() > 0.9 * entries
        assert column(tmp_path / name, "border_points", "category") >= {"1n", "1b", "1r", "3n", "5n"}
    assert len(list(tmp_path.glob("placed/*.tif"))) == 4

    follow("examples/README.md", tmp_path)
    assert len(list(tmp_path.glob("out/series/plans/*.jpg"))) == 4
    with (
        Image.open(tmp_path / "examples/result.webp") as new,
        Image.open(CHECKOUT / "examples/result.webp") as old,
    ):
        assert new.size == old.size


def test_the_demo_takes_a_scan_of_the_readers(desk):
    (page := desk / "page.md").write_text("```sh\nmake demo 'SCAN=my plan.tif'\n```\n")
    (desk / "plan.tif").rename(desk / "my plan.tif")
    follow(page, desk)
    assert column(desk / "out/demo.gpkg", "parcels", "sheet") == {"my plan"}
    assert column(desk / "out/demo.gpkg", "parcels", "number")


def test_workflow(desk):
    follow("docs/guide/workflow.md", desk, before={"4. Check and correct": lambda: retype("commune.gpkg")})
    delivery = desk / "delivery.gpkg"
    assert column(delivery, "sheets", "sheet") == {"007", "008", "009"}
    assert RETYPED in column(delivery, "parcels", "number") & column(
        desk / "delivery_parcels.shp", 0, "number"
    )
    assert column(delivery, "border_points", "survey_id") == column(desk / "points.shp", 0, "id")
    assert b"bornage_" in (desk / "corrected.gpkg").read_bytes()
    assert b"bornage_" not in delivery.read_bytes()


def test_usage(desk):
    assert "Sheets: 3" in follow("docs/reference/usage.md", desk).printed
    assert (desk / "commune_faces.parquet").exists()


def test_inputs(desk):
    follow("docs/reference/inputs.md", desk)
    sheets = read_file(desk / "result.gpkg", layer="sheets").sort_values("sheet")
    assert sheets[["scale", "commune", "date", "valid_area"]].to_numpy().tolist() == [
        [1000, "Middes", "1848", "areas"],
        [1000, "Middes", "vers 1850", "areas"],
    ]


@needs_gdal
def test_output(desk):
    follow("docs/reference/output.md", desk)
    assert read_file(desk / "web.geojson").total_bounds == pytest.approx([6.14, 46.22] * 2, abs=0.01)


def test_border_points(desk):
    follow("docs/guide/border-points.md", desk)
    points = read_file(desk / "result.gpkg", layer="border_points").dropna(subset="survey_id")
    assert sorted(points["survey_id"]) == sorted(column(desk / "points.shp", 0, "id"))
    assert set(points["category"]) > {"undetermined"}


def test_updates(desk):
    follow("docs/guide/updates.md", desk)
    assert column(desk / "cadastre.gpkg", "sheets", "sheet") == {"007", "008", "009"}


def test_corrections(later_desk):
    (later_desk / "corrected.gpkg").unlink()
    for name, geometry in pyogrio.list_layers(edited := later_desk / "edited.gpkg"):
        if geometry:
            read_file(edited, layer=name).to_file(
                later_desk / "copy.gpkg", layer=name, geometry_type=geometry
            )
    follow("docs/guide/corrections.md", later_desk)
    for name in ("corrected", "placed", "mended"):
        assert RETYPED in column(later_desk / f"{name}.gpkg", "parcels", "number")
    assert column(later_desk / "placed.gpkg", "border_points", "survey_id")


def test_evaluation(later_desk):
    assert "panoptic quality" in follow("docs/guide/evaluation.md", later_desk).printed
    assert column(later_desk / "errors.gpkg", "number_errors", "true") == {RETYPED}


def test_python(later_desk):
    followed = follow("docs/reference/python.md", later_desk)
    assert RETYPED in set(followed.names["corrected"]["parcels"]["number"].dropna())
    numbers = set(read_parquet(later_desk / "plan_parcels.parquet")["number"].dropna())
    assert numbers & {line.split()[-1] for line in followed.printed.splitlines() if " BLACK " in line}
    assert {"placed.gpkg", "errors.gpkg", "commune.html"} <= {path.name for path in later_desk.iterdir()}
