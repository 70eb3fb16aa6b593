import csv
import json

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from bornage.download import download
from bornage.download.index import read_index, years_in
from bornage.download.mosaic import file_names
from bornage.download.table import HEADINGS
from bornage.errors import BornageError
from bornage.inputs.sheet_table import read_sheet_table
from bornage.patches.metadata import Metadata, metadata_of
from bornage.tiling import Box

AREA = "6.10,46.19,6.16,46.22"
TRIANGLE = shapely.Polygon([(6.0, 46.0), (6.15, 46.0), (6.0, 46.1)])


def write_index(path, *sheets):
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": fields}
        for shape, fields in sheets
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def check_place(path, server, step):
    """Every opaque pixel has the colour of its place. Gives longitudes, latitudes and the mask."""
    with rasterio.open(path) as sheet:
        bands, crs = sheet.read(), sheet.crs
        x, y = np.reshape(sheet.xy(*np.indices(sheet.shape).reshape(2, -1)), (2, *sheet.shape))
    shown = bands[3] == 255
    assert (bands[:3].transpose(1, 2, 0) == server.colours(x, y, step)).all(axis=2)[shown].mean() > 0.999
    assert not bands[:, ~shown].any()
    return *Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y), shown


@pytest.mark.parametrize(
    ("address", "options", "step"),
    [
        ("/xyz/{z}/{x}/{y}.png", {"zoom": 12}, 100),
        ("/wms?map=a", {"layer": "old", "resolution": 20, "tile_size": 200}, 100),
        ("/wms", {"layer": "old", "resolution": 0.0002, "crs": "EPSG:4326"}, 0.001),
        (
            "/wms?version=1.1.1&layers=old&request=GetCapabilities",
            {"resolution": 0.0002, "crs": "4326"},
            0.001,
        ),
    ],
)
def test_an_area_is_placed_to_the_pixel(server, tmp_path, address, options, step):
    download(server.url + address, tmp_path, area=AREA, rate=1000, **options)
    longitude, latitude, shown = check_place(tmp_path / "area.tif", server, step)
    inside = (longitude > 6.10) & (longitude < 6.16) & (latitude > 46.19) & (latitude < 46.22)
    assert (shown == inside).mean() > 0.999
    assert sorted(path.name for path in tmp_path.iterdir()) == ["area.tif", "sheets.csv"]
    assert not any("Capabilities" in each for each in server.asked)


def test_rows_may_count_from_the_south(server, tmp_path):
    download(server.xyz.replace("{y}", "{-y}"), tmp_path, area="1,1,2,2", zoom=2)
    assert server.asked == ["/xyz/2/2/2.png"]


def test_an_index_gives_neatlines_and_dates(server, tmp_path):
    title = "=Genève (1), Surveyed: 1850 to 1852, Revised: 1895, Published: 1896"
    index = write_index(
        tmp_path / "index.json",
        (TRIANGLE, {"IMAGE": "17", "WFS_TITLE": title}),
        (shapely.box(6.15, 45.9, 6.2, 46.0), {"IMAGE": "18", "WFS_TITLE": "Published: 1896"}),
    )
    folder = tmp_path / "sheets"
    result = download(server.xyz, folder, index=index, area="5.9,46,6.2,46.2", zoom=12, rate=1000)
    (sheet,) = (each.path for each in result.received)
    longitude, latitude, shown = check_place(sheet, server, 100)
    assert (shown == shapely.contains_xy(TRIANGLE, longitude, latitude)).mean() > 0.999
    assert len(server.asked) < result.planned[0].most_tiles
    assert sheet.name == "map_17.tif"
    assert metadata_of(sheet, None) == metadata_of(sheet, folder / "sheets.csv") == Metadata(1895, 1896)
    assert read_sheet_table(folder / "sheets.csv").describe([sheet])[0].date == "1895"
    with (folder / "sheets.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["title"] == f"'{title}"


def test_a_misspelt_sheet_is_not_passed_over(server, tmp_path):
    index = write_index(tmp_path / "index.json", (TRIANGLE, {"name": "Bern"}), (TRIANGLE, {"name": "Thun"}))
    with pytest.raises(BornageError, match="no sheet is named 'Tuhn'"):
        download(server.xyz, tmp_path, index=index, sheets=["bern", "Tuhn"], zoom=6)
    assert not server.asked


def test_what_a_user_adds_to_the_table_is_kept(server, tmp_path):
    download(server.xyz, tmp_path, area=AREA, zoom=8, name="a")
    header, row = (tmp_path / "sheets.csv").read_text().splitlines()
    (tmp_path / "sheets.csv").write_text(f"{header.upper()},scale\n{row},25000\n")
    download(server.xyz, tmp_path, area=AREA, zoom=8, name="b")
    entries = read_sheet_table(tmp_path / "sheets.csv").describe([tmp_path / "a.tif", tmp_path / "b.tif"])
    assert [entry.scale for entry in entries] == [25000, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [("file,scale\na.tif,500\n", "lacks 'name'"), (f"{','.join(HEADINGS)},x,x\n", "a heading of its own")],
)
def test_another_table_of_that_name_is_left_alone(server, tmp_path, text, message):
    (tmp_path / "sheets.csv").write_text(text)
    with pytest.raises(BornageError, match=message):
        download(server.xyz, tmp_path, area=AREA, zoom=8)
    assert (tmp_path / "sheets.csv").read_text() == text


def test_the_national_library_of_scotland_is_cut_as_mapreader_cuts_it(shared, server, tmp_path):
    index = shared / "patches/mapreader-files/metadata/metadata_OS_One_Inch_GB_WFS_light.json"
    listings = [entry.info for entry in read_index(index)]
    assert len({listing.name for listing in listings}) == 480
    assert all(listing.published for listing in listings)
    assert sum(listing.surveyed is None for listing in listings) == 1
    chosen = {"index": index, "sheets": ["74488689"], "published": "1890-1899"}
    (mosaic,) = download(server.xyz, tmp_path, zoom=14, dry_run=True, **chosen).planned
    assert (mosaic.width_px, mosaic.height_px) == (29 * 256, 22 * 256)
    assert mosaic.address(Box(0, 0, 256, 256)).endswith("/14/7972/5097.png")
    assert mosaic.info.published == 1898
    assert not server.asked


def test_names_and_fields_of_an_index_stay_text(server, tmp_path):
    names = ["../../out", "/etc/x", "C:\\x", "CON", "a", "A", "..", "a?b#c/d"]
    index = write_index(tmp_path / "index.json", *((TRIANGLE, {"name": name}) for name in names))
    folder = tmp_path / "in" / "sheets"
    download(server.url + "/{name}/xyz/{z}/{x}/{y}.png", folder, index=index, zoom=6, rate=1000)
    assert {path.parent for path in tmp_path.rglob("*.tif")} == {folder}
    assert len(list(folder.glob("*.tif"))) == len(names)
    assert server.asked[-1].startswith("/a%3Fb%23c%2Fd/xyz/")


@given(st.lists(st.text(max_size=80) | st.sampled_from(["a", "A", "a_2", "nul", "..", "-a"])))
def test_file_names_are_distinct_and_plain(wishes):
    names = file_names(wishes)
    assert len({name.casefold() for name in names}) == len(wishes)
    assert not any(set(name) & set('/\\:*?"<>|\0') or name[0] in ".-" for name in names)


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("Sheet 1900, Revised: 1893 to 1894, Published: ca. 1896", (1894, 1896)),
        ("Revised: 0, Published: 1897", (None, 1897)),
        ("Surveyed: 1850<br>Revised: 1898<br>Published: 1900", (1898, 1900)),
        ("Sheet 1850", (None, None)),
    ],
)
def test_years_in_titles(text, years):
    assert years_in(text) == years


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"area": AREA}, "needs --zoom"),
        ({"zoom": 5}, "give an --area"),
        ({"area": "7,46,6,47", "zoom": 5}, "smaller numbers first"),
        ({"area": "2500000,1100000,2510000,1110000", "zoom": 5}, "not in degrees"),
        ({"area": "Geneva", "zoom": 5}, "is neither"),
        ({"area": "0,0,10,10", "zoom": 20}, "limit is 2,000 megapixels"),
        ({"area": AREA, "zoom": 15, "max_tiles": 10}, "limit of 10 tiles"),
        ({"area": AREA, "zoom": 5, "rate": 0}, "--rate"),
    ],
)
def test_impossible_wishes_are_refused_before_any_request(server, tmp_path, options, message):
    with pytest.raises(BornageError, match=message):
        download(server.xyz, tmp_path / "sheets", **options)
    assert not server.asked
    assert not (tmp_path / "sheets").exists()
