"""A map server on loopback. Its map's colour tells the place, so a misplaced pixel shows."""

import io
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from PIL import Image

from bornage.download import client

EQUATOR_M = 40075016.68557849
SCAN_SIZE = (700, 500)


def colours(x, y, step):
    """Red counts steps to the east, and green steps to the north."""
    red, green = np.broadcast_arrays(np.floor(x / step) % 200, np.floor(y / step) % 200)
    return np.stack([red, green, np.full(red.shape, 99)], axis=-1).astype(np.uint8)


def encoded(rgb, kind="PNG"):
    Image.fromarray(rgb).save(file := io.BytesIO(), kind, quality=95, compress_level=1)
    return file.getvalue()


def view(west, south, east, north, width, height, step):
    x = west + (np.arange(width) + 0.5) / width * (east - west)
    y = north - (np.arange(height) + 0.5) / height * (north - south)
    return colours(x[None], y[:, None], step)


GRIDS = {
    "WGS84": ("EPSG::4326", "90 -180", (-180, 90), {"WGS84:9": 180 / 2**9 / 256}, EQUATOR_M / 360, 0.001),
    "LV95": ("EPSG:2056", "2420000.0 1350000.0", (2420000, 1350000), {"20": 10, "21": 5}, 1, 100),
}
"""CRS, the corner as written and as x and y, the levels' pixel sizes, their unit and the colours' step."""


def capabilities(url):
    def tags(**values):
        return "".join(f"<{name}>{value}</{name}>" for name, value in values.items()).replace("ows_", "ows:")

    grids = "".join(
        tags(
            TileMatrixSet=tags(ows_Identifier=name, ows_SupportedCRS=f"urn:ogc:def:crs:{crs}")
            + "".join(
                tags(
                    TileMatrix=tags(ows_Identifier=level, ScaleDenominator=size * unit_m / 0.00028)
                    + tags(
                        TopLeftCorner=corner, TileWidth=256, TileHeight=256, MatrixWidth=999, MatrixHeight=500
                    )
                )
                for level, size in levels.items()
            )
        )
        for name, (crs, corner, _, levels, unit_m, _) in GRIDS.items()
    )
    limits = tags(TileMatrix="WGS84:9", MinTileRow=100, MaxTileRow=130, MinTileCol=500, MaxTileCol=529)
    template = url + "/tiles/{Style}/{Time}/{TileMatrixSet}/{TileMatrix}/{TileCol}/{TileRow}.png"
    dufour = (
        tags(ows_Identifier="dufour", Dimension=tags(ows_Identifier="Time", Default="current"))
        + "".join(tags(TileMatrixSetLink=tags(TileMatrixSet=name)) for name in GRIDS)
        + f'<ResourceURL format="image/png" resourceType="tile" template="{template}"/>'
    )
    cassini = (
        tags(ows_Identifier="cassini", Format="image/png", Style=tags(ows_Identifier="pale"))
        + f'<Style isDefault="true">{tags(ows_Identifier="normal")}</Style>'
        + tags(
            TileMatrixSetLink=tags(TileMatrixSet="WGS84", TileMatrixSetLimits=tags(TileMatrixLimits=limits))
        )
    )
    spaces = 'xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1"'
    contents = tags(Contents=tags(Layer=dufour) + tags(Layer=cassini) + grids)
    return f"<Capabilities {spaces}>{contents}</Capabilities>"


def wmts_tile(grid, level, column, row):
    _, _, (left, top), levels, _, step = GRIDS[grid]
    side = 256 * levels[level]
    west, north = left + int(column) * side, top - int(row) * side
    return encoded(view(west, north - side, west + side, north, 256, 256, step))


class MapServer(ThreadingHTTPServer):
    colours, encoded = staticmethod(colours), staticmethod(encoded)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.xyz = self.url + "/xyz/{z}/{x}/{y}.png"
        self.asked, self.times, self.logins = [], [], []
        self.documents = {}
        self.fault = lambda path, body: None
        """May give a status, headers and a body in place of the true answer."""

    def answer(self, address):
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        if path in self.documents:
            return json.dumps(self.documents[path]).encode()
        if match := re.search(r"/xyz/(\d+)/(\d+)/(\d+)\.png", path):
            zoom, x, y = map(int, match.groups())
            side = EQUATOR_M / 2**zoom
            west, north = x * side - EQUATOR_M / 2, EQUATOR_M / 2 - y * side
            return encoded(view(west, north - side, west + side, north, 256, 256, 100))
        if path.endswith("WMTSCapabilities.xml") or query.get("REQUEST") == "GetCapabilities":
            return capabilities(self.url).encode()
        if query.get("REQUEST") == "GetTile":
            return wmts_tile(*(query[f"TILE{name}"] for name in ("MATRIXSET", "MATRIX", "COL", "ROW")))
        if match := re.fullmatch(r"/tiles/\w+/\w+/(\w+)/(\d+)/(\d+)/(\d+)\.png", path):
            return wmts_tile(*match.groups())
        if path == "/wms":
            ends, step = list(map(float, query["BBOX"].split(","))), 100
            if "EPSG:4326" in (query.get("CRS"), query.get("SRS")):
                ends, step = [ends[n] for n in ((1, 0, 3, 2) if "CRS" in query else range(4))], 0.001
            return encoded(view(*ends, int(query["WIDTH"]), int(query["HEIGHT"]), step))
        if match := re.fullmatch(r"/iiif([23])/.+/info\.json", path):
            about = {"@context": f"http://iiif.io/api/image/{match[1]}/context.json", "protocol": "iiif"}
            tiles = [{"width": 300, "scaleFactors": [1, 2]}]
            return json.dumps(
                {**about, "width": SCAN_SIZE[0], "height": SCAN_SIZE[1], "tiles": tiles}
            ).encode()
        if match := re.fullmatch(r"/iiif([23])/.+/(\d+),(\d+),(\d+),(\d+)/\4,(\5?)/0/default\.jpg", path):
            left, top, width, height = map(int, match.groups()[1:5])
            if bool(match[6]) == (match[1] == "3"):
                return encoded(view(left, top + height, left + width, top, width, height, 4), "JPEG")
        return None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        server.times.append(time.monotonic())
        server.logins.append(self.headers["Authorization"])
        body = server.answer(self.path)
        status, headers, body = server.fault(self.path, body) or (200 if body else 404, {}, body or b"")
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_S", 0.005)
    servers = []

    def start():
        servers.append(MapServer())
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(start_server):
    return start_server()
