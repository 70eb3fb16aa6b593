import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS
from rasterio import Affine
from rasterio.control import GroundControlPoint

from bornage.errors import GeoreferenceError
from bornage.georeferencing.side_files import read_points_file, read_world_file
from bornage.georeferencing.sources import place
from bornage.ingestion import open_scan

BLANK = np.full((800, 1000), 200, np.uint8)
SWISS = Affine(0.5, 0, 2600000, 0, -0.5, 1200000)
LATTICE = np.array([(x, y) for x in np.linspace(50, 950, 5) for y in np.linspace(50, 750, 5)])
THREE = LATTICE[[0, 4, 24]]
HEADER = "mapX,mapY,sourceX,sourceY,enable"


def swiss(xy):
    return xy * (0.5, -0.5) + (2600000, 1200000)


def placed(path, **options):
    with open_scan(path) as scan:
        return place(scan, **options)


def save_points(path, scan_xy, map_xy, crs=""):
    rows = [f"{x},{y},{column},{-row},1" for (column, row), (x, y) in zip(scan_xy, map_xy, strict=True)]
    path.write_text("\n".join([f"#CRS: {crs}", HEADER, *rows, "0,0,1,-1,0"]), encoding="utf-8")
    return path


def test_no_georeference_gives_column_and_minus_row(write):
    georeference = placed(write(BLANK))
    assert (georeference.crs, georeference.method, georeference.rmse_px) == (None, "none", None)
    assert georeference.to_map(np.array([[3, 4]])).tolist() == [[3, -4]]
    assert georeference.to_scan(np.empty((0, 2))).shape == (0, 2)


def test_every_source_gives_the_same_place(write, tmp_path):
    gcps = [GroundControlPoint(r, c, x, y) for (c, r), (x, y) in zip(LATTICE, swiss(LATTICE), strict=True)]
    (tmp_path / "b.pgw").write_text("\ufeff0,5\r\n0\r\n0\r\n-0,5\r\n2600000,25\r\n1199999,75\r\n", "utf-8")
    (tmp_path / "b.prj").write_text(CRS(2056).to_wkt("WKT1_ESRI"))
    save_points(tmp_path / "d.tif.points", LATTICE, swiss(LATTICE), CRS(2056).to_wkt())
    for path, method in [
        (write(BLANK, "a.tif", transform=SWISS, crs="EPSG:2056"), "embedded"),
        (write(BLANK, "b.png"), "world file"),
        (write(BLANK, "c.tif", gcps=gcps, crs="EPSG:2056"), "affine control points"),
        (write(BLANK, "d.tif"), "affine control points"),
    ]:
        georeference = placed(path, crs="EPSG:2056")
        assert (georeference.method, placed(path).crs.to_epsg()) == (method, 2056)
        assert georeference.to_map(LATTICE) == pytest.approx(swiss(LATTICE), abs=1e-6)
        assert placed(path, crs="none").method == "none"


def test_points_placed_on_a_georeferenced_scan_are_in_its_coordinates(write, tmp_path):
    gcps = save_points(tmp_path / "a.points", swiss(LATTICE) * (1, -1), swiss(LATTICE) + 7)
    georeference = placed(write(BLANK, transform=SWISS), gcps=gcps)
    assert georeference.to_map(LATTICE) == pytest.approx(swiss(LATTICE) + 7, abs=1e-6)


@pytest.mark.parametrize(
    ("crs", "step", "corner"),
    [
        ("EPSG:4326", (2e-6, -1e-6), (10, 60)),
        ("EPSG:32633", (1, -1), (1.1e6, 7.9e6)),
        ("EPSG:27572", (1, -1), (1.2e6, 1.7e6)),
    ],
)
def test_three_true_points_pass_in_degrees_or_beyond_a_zone(write, tmp_path, crs, step, corner):
    gcps = save_points(tmp_path / "a.points", THREE, THREE * step + corner, crs)
    assert placed(write(BLANK), gcps=gcps).to_map(np.zeros((1, 2)))[0] == pytest.approx(corner)


@pytest.mark.parametrize(
    ("crs", "corner"),
    [
        ("EPSG:8044", (106_000, 23_000)),  # counted from Ferro
        ("EPSG:31251", (27_000, 228_000)),
        ("EPSG:27391", (-13_000, 283_000)),  # from Oslo
        ("EPSG:32760", (830_000, 8_130_000)),  # just across the date line
    ],
)
def test_a_region_is_found_whatever_meridian_its_crs_counts_from(write, crs, corner):
    transform = Affine(0.5, 0, corner[0], 0, -0.5, corner[1])
    assert placed(write(BLANK, transform=transform), crs=crs).crs == CRS(crs)


@pytest.mark.parametrize(
    ("scan_xy", "map_xy", "cause"),
    [
        (LATTICE[:0], LATTICE[:0], "at least 2"),
        (LATTICE * 2, swiss(LATTICE), "another size"),
        (LATTICE / 2, swiss(LATTICE), "smaller size"),
        (LATTICE, swiss(LATTICE)[:, ::-1], "mirror"),
        (LATTICE, swiss(LATTICE) + np.eye(25, 2, -7) * (10, 0), "on line 10 is 20 px off"),
        (LATTICE, swiss(LATTICE) + np.eye(25, 2, -7) * (1e5, 0), "on line 10 is 200000 px off"),
        (LATTICE, swiss(np.random.default_rng(0).permutation(LATTICE)), "contradict"),
        (THREE, swiss(THREE) + np.eye(3, 2, -1) * (150, 0), "3 control points stretch"),
    ],
)
def test_bad_points_name_their_fault(write, tmp_path, scan_xy, map_xy, cause):
    with pytest.raises(GeoreferenceError, match=cause):
        placed(write(BLANK), gcps=save_points(tmp_path / "a.points", scan_xy, map_xy))


@pytest.mark.parametrize(
    ("profile", "crs", "cause"),
    [
        ({"crs": "EPSG:4326"}, None, "geographic CRS WGS 84 is set on pixel coordinates.*--crs none"),
        ({}, "EPSG:2056", "nothing places the scan.*--gcps"),
        ({"transform": SWISS}, "EPSG:4326", "not degrees"),
        ({"transform": Affine(1e-6, 0, 6, 0, -1e-6, 46)}, "EPSG:2056", "seem to be degrees"),
        ({"transform": Affine(0.5, 0, 600000, 0, -0.5, 200000)}, "EPSG:2056", "far outside the region"),
        ({"transform": SWISS, "crs": "EPSG:2056"}, "EPSG:21781", "but --crs says"),
        ({"transform": SWISS}, "Swiss please", "no known CRS"),
        ({"transform": Affine(1, 1, 5, 1, 1, 5)}, None, "flattens"),
    ],
)
def test_impossible_georeferences_name_their_fault(write, profile, crs, cause):
    with pytest.raises(GeoreferenceError, match=cause):
        placed(write(BLANK, **profile), crs=crs)


@pytest.mark.parametrize(
    "text",
    [
        "mapX,mapY,pixelX,pixelY,enable\n1.5,2,3,-4,1\n9,9,9,9,0",
        'Sheet 4\n\n"SourceX";"SourceY";"MapX";"MapY"\r\n3;-4;1,5;2\r\n;;;\r\n',
        "\ufeffmapX\tmapY\tsourceX\tsourceY\tenabled\n1.5\t2\t3\t−4\tTRUE",
    ],
)
def test_points_files_in_other_spellings(tmp_path, text):
    (tmp_path / "a.points").write_text(text, encoding="utf-8")
    points = read_points_file(tmp_path / "a.points").points
    assert (points.map_xy.tolist(), points.scan_xy.tolist()) == ([[1.5, 2]], [[3, -4]])


@given(st.sampled_from(["", HEADER + "\n"]), st.text('0123456789.,;-e"#\n\t nainf\0'))
def test_parsers_give_finite_numbers_or_one_line(tmp_path_factory, start, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.txt"
    path.write_text(start + text)
    for parse in (read_world_file, lambda path: read_points_file(path).points.map_xy):
        try:
            assert np.isfinite(parse(path)).all()
        except GeoreferenceError as error:
            assert "\n" not in str(error)
