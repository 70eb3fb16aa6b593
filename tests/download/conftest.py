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
