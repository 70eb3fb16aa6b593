"""WMTS with grids like swisstopo's and the IGN's, and servers that forbid the tiles that they lack."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from bornage.download import download
from bornage.download.index import read_area
from bornage.download.mosaic import SheetInfo
from bornage.download.wmts import read_wmts_layer
from bornage.errors import DownloadError, SettingsError
from tests.download.conftest import capabilities
from tests.sturdiness.test_parsers import PLACES, TOKENS, check

SWISS = {"area": "2495100,1113100,2496900,1114900", "crs": "EPSG:2056", "layer": "dufour", "rate": 1000}


def is_in_place(path, server, step):
    with rasterio.open(path) as sheet:
        *rgb, alpha = sheet.read()
        x = sheet.bounds.left + (np.arange(sheet.width)[None] + 0.5) * sheet.res[0]
        y = sheet.bounds.top - (np.arange(sheet.height)[:, None] + 0.5) * sheet.res[1]
    return alpha.any() and np.array_equal(np.dstack(rgb)[alpha > 0], server.colours(x, y, step)[alpha > 0])


@pytest.mark.parametrize("level", [{"zoom": 21}, {"resolution": 5}, {"resolution": 7}])
def test_a_layers_own_template_grid_and_dimension(server, tmp_path, level):
    download(f"{server.url}/WMTSCapabilities.xml?key=k&time=1864", tmp_path, **SWISS, **level)
    with rasterio.open(tmp_path / "area.tif") as sheet:
        assert (sheet.crs.to_epsg(), sheet.res) == (2056, pytest.approx((5, 5)))
    assert is_in_place(tmp_path / "area.tif", server, 100)
    assert all(
        re.fullmatch(r"/tiles/default/1864/LV95/21/\d+/\d+\.png\?key=k", path) for path in server.asked[1:]
    )


def test_requests_by_parameters_on_a_grid_with_latitude_first(server, tmp_path):
    download(f"{server.url}/wmts", tmp_path, area="6.1,46.1,6.2,46.2", layer="cassini", zoom=9, rate=1000)
    assert is_in_place(tmp_path / "area.tif", server, 0.001)
    assert "STYLE=normal" in server.asked[-1]


def test_tiles_beyond_a_layers_limits_are_missing_and_not_asked_for(server, tmp_path):
    options = {"area": "6.1,46.1,6.5,46.2", "layer": "cassini", "zoom": 9, "rate": 1000}
    (sheet,) = download(f"{server.url}/wmts", tmp_path, **options, allow_missing=True).received
    assert (sheet.missing_tiles, len(server.asked)) == (1, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"layer": "dufur", "zoom": 21}, "no layer 'dufur'.*'dufour'"),
        ({"layer": None}, "needs --layer"),
        ({"resolution": 1}, r"finest are '20' \(10\), '21' \(5\)"),
        ({"area": "0,0,9,9", "zoom": 21}, "beyond the server's tiles"),
    ],
)
def test_what_the_server_does_not_offer_is_named(server, tmp_path, change, cause):
    with pytest.raises(SettingsError, match=cause):
        download(f"{server.url}/wmts", tmp_path, **SWISS | change)


@given(
    edits=st.lists(st.tuples(PLACES, TOKENS), min_size=1, max_size=3),
    layer=st.sampled_from(["dufour", "cassini"]),
)
def test_any_edit_of_the_capabilities(edits, layer):
    parts = re.split(r"(?<=>)([^<\n]+)(?=<)", capabilities("http://127.0.0.1"))
    for place, token in edits:
        parts[place % (len(parts) // 2) * 2 + 1] = token
    client = SimpleNamespace(get=lambda _, read: read("".join(parts).encode(errors="replace")))

    def first_tile():
        try:
            found = read_wmts_layer("http://127.0.0.1/wmts", client, layer, None, None, 5)
        except ValueError as error:  # which the real client reports
            assert str(error) == "no XML"
            return None
        mosaic = found.mosaic(SheetInfo("a"), read_area("6.1,46.1,6.2,46.2", None))
        return [*mosaic.georeference["transform"]], mosaic.most_tiles

    check(first_tile)


def forbidding(server, is_forbidden):
    server.fault = lambda path, _: (403, {}, b"") if "/tiles/" in path and is_forbidden(path) else None
    return f"{server.url}/WMTSCapabilities.xml"


def test_a_forbidden_tile_among_good_ones_is_missing(server, tmp_path):
    source = forbidding(server, lambda path: "/58/" in path)
    with pytest.raises(DownloadError, match=r"403.*--allow-missing"):
        download(source, tmp_path, **SWISS, zoom=21)
    (sheet,) = download(source, tmp_path, **SWISS, zoom=21, allow_missing=True).received
    assert sheet.missing_tiles == 3 and is_in_place(sheet.path, server, 100)


@pytest.mark.parametrize("good_requests", [0, 3])
def test_a_wrong_or_expired_key_leaves_no_holes(server, tmp_path, good_requests):
    source = forbidding(server, lambda _: len(server.asked) > good_requests)
    with pytest.raises(DownloadError, match="check the key"):
        download(
            source,
            tmp_path,
            **SWISS | {"area": "2490000,1110000,2510000,1130000"},
            zoom=21,
            allow_missing=True,
        )
    assert len(server.asked) < 40 and not list(tmp_path.glob("*.tif"))
