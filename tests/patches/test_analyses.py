import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from scipy.spatial.distance import cdist

from bornage.errors import BornageError
from bornage.patches import density, distances, drop_isolated, predict, tables
from bornage.patches.neighbours import isolated, shares_around

PLAN = ["rr...r", "b.....", "......", "....bb", "r...br"]
"""Patches of 100 m: rail, building or neither."""
WEST, NORTH = 499_700, 6_200_000
DEGREES = Transformer.from_crs(32630, 4326, always_xy=True)


def table_of(sheet="a.png", year=1890, in_degrees=False):
    rows = []
    for row, line in enumerate(PLAN):
        for column, sign in enumerate(line):
            x, y = WEST + 100 * column, NORTH - 100 * row
            bounds = (
                (*DEGREES.transform(x, y - 100), *DEGREES.transform(x + 100, y))
                if in_degrees
                else (x, y - 100, x + 100, y)
            )
            rows.append(
                {
                    "image_id": f"{column},{row}",
                    "parent_id": sheet,
                    "pixel_bounds": str((column * 10, row * 10, column * 10 + 10, row * 10 + 10)),
                    "coordinates": str(bounds),
                    "crs": "EPSG:4326" if in_degrees else "EPSG:32630",
                    "published_date": year,
                    "predicted_label": {"r": "rail", "b": "building", ".": "no"}[sign],
                    "note": "007",
                }
            )
    return pd.DataFrame(rows)


@pytest.fixture
def result(tmp_path):
    table_of().to_csv(path := tmp_path / "result.csv", index=False)
    return path


def rails(path):
    return set(pd.read_csv(path).query("predicted_label == 'rail'").image_id)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.booleans(), st.booleans()), min_size=1))
def test_trees_agree_with_all_distances(points):
    table = np.array(points)
    xyz, centres, counted = table[:, :2].astype(float), table[:, 2] > 0, table[:, 3] > 0
    near = (cdist(xyz, xyz) <= 3) & ~np.eye(len(xyz), dtype=bool)
    assert (isolated(xyz, 3) == ~near.any(axis=1)).all()
    shares = (near & counted).sum(axis=1) / np.maximum(near.sum(axis=1), 1)
    assert shares_around(xyz, centres, counted, 3) == pytest.approx(shares[centres])


@pytest.mark.parametrize("in_degrees", [False, True])
def test_isolated_patches_go_and_all_else_stays(tmp_path, monkeypatch, in_degrees):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 1000)
    table_of(in_degrees=in_degrees).to_csv(path := tmp_path / "result.csv")
    tally, dropped = drop_isolated(path, out := tmp_path / "out.csv", ["Rail"])
    assert (dropped, tally.labels.total()) == ({"Rail": 3}, 27)
    assert rails(out) == {"0,0", "1,0"}
    assert set(pd.read_csv(out, dtype=str).note) == {"007"}


def test_labels_may_count_together(result, tmp_path):
    _, dropped = drop_isolated(result, tmp_path / "out.csv", ["rail", "building"], together=True)
    assert dropped == {"rail or building": 2}


def test_metres_cross_sheets_and_pixels_do_not(tmp_path):
    pd.concat([table_of(), table_of("b.png", in_degrees=True)]).to_csv(
        path := tmp_path / "result.csv", index=False
    )
    assert drop_isolated(path, tmp_path / "m.csv", ["rail"], within="50m")[1] == {"rail": 0}
    assert drop_isolated(path, tmp_path / "px.csv", ["rail"], within="10px")[1] == {"rail": 6}


def test_a_file_saved_by_a_spreadsheet_gives_the_same(result, tmp_path):
    text = table_of("Genève.png").rename(columns=str.upper).to_csv(sep=";", index=False)
    result.write_text(f"My patches\n\n{text};;;;;;;\n\n", "cp1252")
    drop_isolated(result, out := tmp_path / "out.csv", ["rail"])
    assert rails(out) == {"0,0", "1,0"}
    assert set(pd.read_csv(out).parent_id) == {"Genève.png"}


def test_density_is_the_share_of_neighbours(result, tmp_path):
    density(
        result, out := tmp_path / "out.gpkg", of=["rail"], around=["building"], within="150m", at_least=0.2
    )
    layer = geopandas.read_file(out, layer="patches")
    assert dict(zip(layer.image_id, layer.density, strict=True)) == {"0,1": 0.4, "5,3": 0.2, "4,4": 0.2}
    assert layer.geometry[0].bounds == (WEST, NORTH - 200, WEST + 100, NORTH - 100)


def test_a_geopackage_keeps_its_shapes(make_sheet, model, tmp_path):
    turned = make_sheet(tmp_path / "a.tif", transform=(0.8, 0.6, 2_600_000, 0.6, -0.8, 1_200_000))
    predict(turned, model, tmp_path / "all.gpkg")
    assert drop_isolated(tmp_path / "all.gpkg", tmp_path / "out.gpkg", ["red"])[1] == {"red": 1}
    assert geopandas.read_file(tmp_path / "out.gpkg", layer="patches").area[0] == pytest.approx(10_000)


def test_points_count_on_the_sheets_of_their_time(tmp_path, bornage):
    pd.concat([table_of(), table_of("later.png", 1920)]).to_csv(
        result := tmp_path / "result.csv", index=False
    )
    stations = [
        ("=near", 50, 50, "1 May 1850", "still open"),
        ("far", 250, 250, "1910-03-01", ""),
        ("gone", 50, 50, "1840", "1880"),
        ("between", 50, 50, "1895", "1915"),
        ("away", 5000, 50, "", ""),
    ]
    rows = [(name, *DEGREES.transform(WEST + x, NORTH - y), *dates) for name, x, y, *dates in stations]
    columns = ["name", "selected_entity_longitude", "selected_entity_latitude", "Opening", "Closing"]
    points = pd.DataFrame([*rows, ("nowhere", None, None, "", "")], columns=columns)
    points.to_csv(tmp_path / "points.csv", sep=";", decimal=",", index=False)
    options = [
        "--points",
        tmp_path / "points.csv",
        "--label",
        "rail",
        "--opened",
        "opening",
        "--closed",
        "closing",
    ]
    done = bornage("patches", "distances", result, *options, "-o", tmp_path / "out.csv")
    linked = pd.read_csv(tmp_path / "out.csv")
    assert list(linked.link) == ["counted"] * 2 + ["other_date"] * 2 + ["off_sheets"] * 2
    assert list(linked.distance_m[:2]) == pytest.approx([0, np.hypot(100, 200)], abs=0.2)
    assert (linked.name[0], linked.parent_id[1], linked.sheet_year[1]) == ("'=near", "later.png", 1920)
    assert "Within 150m: 50.0%" in done.stdout


def test_a_point_is_measured_only_to_the_editions_of_its_time(tmp_path):
    later = table_of("later.png", 1920)
    later.loc[later.image_id == "2,2", "predicted_label"] = "rail"
    earliest = table_of("earliest.png", 1850).assign(predicted_label="no")
    pd.concat([earliest, table_of(), later]).to_csv(result := tmp_path / "result.csv", index=False)
    rows = [f"{WEST + 250},{NORTH - 250},{closed}" for closed in (1860, 1900, "")]
    (points := tmp_path / "points.csv").write_text("\n".join(["x,y,closed", *rows]))
    linked = distances(result, points, "rail", closed="closed", crs="EPSG:32630")
    assert list(linked.link) == ["counted"] * 3
    assert list(linked.distance_m) == pytest.approx([np.nan, np.hypot(100, 200), 0], abs=0.2, nan_ok=True)


def test_the_points_own_columns_are_kept_whatever_their_names(result, tmp_path):
    (points := tmp_path / "points.csv").write_text(
        "fid;Name;name;Link;Ost;Nord\nS1;a;b;http://x;499'750,0;6'199'920\nS2;c;d;;n/a;\n"
    )
    distances(result, points, "rail", tmp_path / "out.gpkg", crs="EPSG:32630")
    first, second = geopandas.read_file(tmp_path / "out.gpkg", layer="points").to_dict("records")
    assert [first[name] for name in ("point_fid", "Name", "name_2", "point_Link")] == [
        "S1",
        "a",
        "b",
        "http://x",
    ]
    assert (first["link"], first["distance_m"], second["link"]) == ("counted", 30, "off_sheets")


def test_points_of_a_vector_file(result, tmp_path):
    points = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([WEST + 50], [NORTH - 80]), crs=32630)
    points.to_crs(3857).to_file(tmp_path / "points.gpkg")
    distances(result, tmp_path / "points.gpkg", ["rail"], tmp_path / "out.gpkg")
    assert list(geopandas.read_file(tmp_path / "out.gpkg", layer="points").distance_m) == [30]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="predicted_label"), "needs a column"),
        (lambda table: table.drop(columns="coordinates"), "like 250px"),
        (lambda table: table.assign(coordinates="(1, 2, 3)"), "not four numbers"),
        (lambda table: table.assign(crs="EPSG:4326"), "cannot be in the CRS"),
        (lambda table: table.assign(predicted_label="no"), "no patch labelled 'rail', only no"),
        (lambda table: table.assign(published_date=None), "no date for a.png"),
        (lambda table: table[:0], "holds no patches"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    change(table_of()).to_csv(tmp_path / "result.csv", index=False)
    (tmp_path / "points.csv").write_text("lon,lat,from\n-3,56,1850")
    with pytest.raises(BornageError, match=message):
        distances(tmp_path / "result.csv", tmp_path / "points.csv", ["rail"], opened="from")
