import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint

from bornage.errors import GeoreferenceError
from bornage.georeferencing.point_files import points_text, read_point_file
from bornage.georeferencing.side_files import read_world_file
from bornage.georeferencing.sources import Frame, from_point_file, place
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
    points = read_point_file(tmp_path / "a.points")
    assert (points.map_xy.tolist(), points.source_xy.tolist()) == ([[1.5, 2]], [[3, -4]])


FIVE = LATTICE[[0, 4, 12, 20, 24]]
OLD = Affine(0.5, 0, 2599988, 0, -0.5, 1200009)
WORLD_FILE = "0.5\n0\n0\n-0.5\n{}\n{}\n"


def old(xy):
    return np.add(swiss(xy), (-12, 9))


def degrees(xy):
    return np.column_stack(Transformer.from_crs(2056, 4326, always_xy=True).transform(*swiss(xy).T))


def lines(pattern, *columns):
    return "".join(pattern.format(*row) + "\n" for row in np.column_stack(columns).tolist())


def adjustment(source_xy):
    source, target = (lines("<Double>{}</Double><Double>{}</Double>", xy) for xy in (source_xy, swiss(FIVE)))
    return (
        '<PAMDataset><Metadata domain="xml:ESRI" format="xml"><GeodataXform><SpatialReference>'
        f"<WKT>{CRS(2056).to_wkt('WKT1_ESRI')}</WKT></SpatialReference><SourceGCPs>{source}</SourceGCPs>"
        f"<TargetGCPs>{target}</TargetGCPs></GeodataXform></Metadata></PAMDataset>"
    )


def annotation(factor=1):
    features = [
        {"properties": {"resourceCoords": px}, "geometry": {"type": "Point", "coordinates": place}}
        for px, place in zip((FIVE * factor).tolist(), degrees(FIVE).tolist(), strict=True)
    ]
    target = {"source": {"width": 1000 * factor, "height": 800 * factor}}
    return json.dumps(
        {"type": "AnnotationPage", "items": [{"target": target, "body": {"features": features}}]}
    )


TAB = (
    '!table\n!version 300\n\nDefinition Table\n  File "scan.tif"\n  Type "RASTER"\n'
    + lines('  ({},{}) ({},{}) Label "Pt",', swiss(FIVE), FIVE)
    + '  CoordSys Earth Projection 25, 1003, "m", 7.4395833333, 46.9524055555, 2600000, 1200000\n'
)
OZI = (
    "OziExplorer Map Data File Version 2.2\nscan\nC:\\maps\\scan.tif\n1 ,Map Code,\n"
    "WGS 84,WGS 84,0,0,WGS 84\nReserved 1\nReserved 2\n"
    "Magnetic Variation,,,E\nMap Projection,Latitude/Longitude,PolyCal,No\n"
    + lines("Point01,xy,{:.0f},{:.0f},in,deg,46,{},N,7,{},E,grid,,,,N", FIVE, degrees(FIVE)[:, ::-1] % 1 * 60)
    + "Point06,xy,,,in,deg,,,N,,,E,grid,,,,N\nProjection Setup,,,,,,,,,,\n"
    + "IWH,Map Image Width/Height,1000,800\n"
)
FORMATS = {
    "a.csv": "x,y,lon,lat\n" + lines("{},{},{},{}", FIVE, degrees(FIVE)),
    "links.txt": lines("{}\t{}\t{}\t{}", (FIVE - 0.5) * (1, -1), swiss(FIVE)),
    "quoted links.txt": lines('"{}"\t"{}"\t"{}"\t"{}"', (FIVE - 0.5) * (1, -1), swiss(FIVE)),
    "numbered links.txt": lines("1 {} {} {} {}", (FIVE - 0.5) * (1, -1), swiss(FIVE)),
    "a.json": annotation(2),
    "a.tab": TAB,
    "a.map": OZI,
    "a.aux.xml": adjustment((FIVE - 0.5) * (1, -1)),
    "a.points": points_text(FIVE, swiss(FIVE), 0 * FIVE, CRS(2056).to_wkt()),
}


def in_place(georeference):
    xy = georeference.to_map(LATTICE)
    if georeference.crs and georeference.crs.is_geographic:
        xy = np.column_stack(Transformer.from_crs(georeference.crs, 2056, always_xy=True).transform(*xy.T))
    return np.abs(xy - swiss(LATTICE)).max() < 0.02


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_of_control_points_gives_the_same_place(write, tmp_path, name):
    (tmp_path / name).write_text(FORMATS[name].replace("\n", "\r\n"), "utf-8-sig", newline="")
    georeference = placed(write(BLANK), gcps=tmp_path / name)
    assert in_place(georeference) and len(georeference.points) == 5
    assert "links" in name or georeference.crs.to_epsg() in (2056, 4326)


def test_links_count_inches_from_the_foot_of_a_scan_that_has_a_resolution(write, tmp_path):
    scan = write(BLANK, edit=lambda d: d.update_tags(TIFFTAG_XRESOLUTION=200, TIFFTAG_YRESOLUTION=200))
    (tmp_path / "a.txt").write_text(lines("{}\t{}\t{}\t{}", (FIVE * (1, -1) + (0, 800)) / 200, swiss(FIVE)))
    assert in_place(placed(scan, gcps=tmp_path / "a.txt"))


CORRECTIONS = {
    "scan.tif.points": HEADER + "\n" + lines("{},{},{},{},1", swiss(FIVE), old(FIVE)),
    "scan.points": FORMATS["a.points"],
    "scan.tif.aux.xml": adjustment(old(FIVE)),
    "scan.tfwx": WORLD_FILE.format(2600000.25, 1199999.75),
    "scan.TAB": TAB,
    "scan.map": OZI,
}


@pytest.mark.parametrize("name", CORRECTIONS)
@pytest.mark.parametrize("passed_over", ["scan.tif", "scan.tfw"])
def test_a_correction_beside_a_scan_wins_and_names_what_it_passed_over(write, tmp_path, name, passed_over):
    scan = write(BLANK, crs="EPSG:2056", transform=OLD if passed_over == "scan.tif" else None)
    if passed_over == "scan.tfw":
        (tmp_path / passed_over).write_text(WORLD_FILE.format(2599988.25, 1200008.75))
    (tmp_path / name).write_text(CORRECTIONS[name])
    georeference = placed(scan)
    assert in_place(georeference) and georeference.crs
    assert f"placed by {name}. The georeference in {passed_over}, up to 15.0 m away" in georeference.note


def test_points_that_made_the_scans_own_georeference_change_nothing(write, tmp_path):
    scan = write(BLANK, crs="EPSG:2056", transform=SWISS)
    turned = FIVE / 2 @ [[0.8, 0.6], [-0.6, 0.8]] + (300, 0)  # as QGIS warps a smaller picture into this one
    for scan_xy, map_xy in ((FIVE, swiss(FIVE)), (FIVE / 2, swiss(turned)), (FIVE[:0], FIVE[:0])):
        save_points(tmp_path / "scan.tif.points", scan_xy, map_xy)
        assert (placed(scan).method, placed(scan).note) == ("embedded", "")


def test_a_side_file_that_is_not_understood_is_named(write, tmp_path):
    (tmp_path / "scan.map").write_text("MAP\n  NAME scan\nEND\n")
    assert "scan.map holds no control points" in placed(write(BLANK)).note
    save_points(tmp_path / "scan.points", LATTICE * 2, old(LATTICE))
    georeference = placed(write(BLANK, transform=SWISS))
    assert in_place(georeference) and "outside the 1000 × 800 px" in georeference.note


@pytest.mark.parametrize("name", ["a.csv", "links.txt", "a.tab", "a.map", "a.aux.xml", "a.points", "a.json"])
@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A"])
def test_a_cell_that_is_no_number_is_never_dropped(write, tmp_path, name, cell):
    number = {"a.csv": "500.0", "links.txt": "499.5", "a.map": "500", "a.json": "1000.0"}.get(
        name, "2600250.0"
    )
    (tmp_path / name).write_text(FORMATS[name].replace(number, cell, 1))
    with pytest.raises(GeoreferenceError, match=f"'{cell}' is not a coordinate|no readable georeference"):
        placed(write(BLANK), gcps=tmp_path / name)


def test_a_faulty_correction_stops_the_scan(write, tmp_path):
    (tmp_path / "scan.points").write_text(FORMATS["a.points"].replace("2600250.0", "#REF!"))
    with pytest.raises(GeoreferenceError, match="line 5"):
        placed(write(BLANK, transform=OLD))


@pytest.mark.parametrize("named", ["EPSG:4326", "EPSG:21781"])
def test_crs_overrules_one_that_the_coordinates_cannot_be_in(write, tmp_path, named):
    gcps = save_points(tmp_path / "a.points", FIVE, swiss(FIVE), named)
    for scan, options in (
        (write(BLANK), {"gcps": gcps}),
        (write(BLANK, "b.tif", transform=SWISS, crs=named), {}),
    ):
        georeference = placed(scan, crs="EPSG:2056", **options)
        assert in_place(georeference) and georeference.crs.to_epsg() == 2056


def test_a_crs_on_an_unplaced_scan_is_no_fault_before_a_search(write):
    assert not placed(write(BLANK), crs="EPSG:2056", will_search=True).is_placed


@settings(max_examples=150, deadline=None)
@given(st.sampled_from([*FORMATS.values(), WORLD_FILE.format(5, 5)]), st.data())
def test_damaged_files_give_a_finite_place_or_one_line(tmp_path_factory, text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        new = data.draw(st.text('0123456789.,;-e"#\n\t nainf\0[]{}()<>é', max_size=4))
        text = text[:start] + new + text[start + data.draw(st.sampled_from([0, 1, 5, 60, 9999])) :]
    path = tmp_path_factory.getbasetemp() / "fuzz.txt"
    path.write_text(text, "utf-8")
    frame = Frame(path, (1000, 800))
    for parse in (
        read_world_file,
        lambda path: from_point_file(read_point_file(path), frame).to_map(LATTICE),
    ):
        try:
            assert np.isfinite(parse(path)).all()
        except GeoreferenceError as error:
            assert "\n" not in str(error)
