"""Reads a layer's grids and addresses from the capabilities of a WMTS server."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import parse_qsl, quote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pyproj import CRS
from pyproj.exceptions import CRSError

from bornage.download.addresses import host_of
from bornage.download.client import Client
from bornage.download.index import Outline
from bornage.download.mosaic import LARGEST_TILE_PX, Mosaic, SheetInfo
from bornage.download.services import (
    EQUATOR_M,
    TileMatrix,
    is_northing_first,
    parameters_of,
    with_parameters,
)
from bornage.errors import MAX_COORDINATE, DownloadError, SettingsError
from bornage.tiling import Box

STANDARD_PIXEL_M = 0.00028
"""The pixel of the screen on which WMTS states its scales."""
SAME_RESOLUTION = 1.001
"""A level is fine enough if its pixels are within this factor of those that were asked for."""
PROTOCOL = ("SERVICE", "REQUEST", "VERSION", "LAYER", "STYLE", "FORMAT", "TILEMATRIXSET", "TILEMATRIX")
_HREF = "{http://www.w3.org/1999/xlink}href"


@dataclass(frozen=True)
class WmtsLayer:
    """Describes one level of one layer of a WMTS server."""

    matrix: TileMatrix
    template: str
    """The address of its tiles, with {TileCol} and {TileRow}."""

    def mosaic(self, info: SheetInfo, outline: Outline) -> Mosaic:
        """Return the whole tiles under an outline, in the grid's own CRS."""

        def address(column: int, row: int) -> str:
            return _filled(self.template, {"TILECOL": str(column), "TILEROW": str(row)})

        return self.matrix.mosaic(info, outline, address)


def is_wmts(address: str) -> bool:
    """Return whether an address is that of a WMTS server or of its capabilities."""
    service = parameters_of(address).get("SERVICE")
    is_named = re.search(r"(?i)wmts/?$|capabilities\.xml$", urlsplit(address).path)
    return "{z}" not in address and (service.upper() == "WMTS" if service else bool(is_named))


def read_wmts_layer(
    address: str,
    client: Client,
    name: str | None,
    crs: CRS | None,
    zoom: int | None,
    resolution: float | None,
) -> WmtsLayer:
    """Fetch the capabilities, and choose a layer's grid by `crs` and its level by `zoom` or `resolution`.

    The address may name a `STYLE`, a `FORMAT`, a `TILEMATRIXSET` and dimensions such as `TIME`.
    """
    given, asked = parameters_of(address), address
    if not urlsplit(address).path.lower().endswith(".xml"):
        asked = with_parameters(
            address, {"SERVICE": "WMTS", "REQUEST": "GetCapabilities", "VERSION": "1.0.0"}
        )
    root = client.get(asked, _parse_capabilities)
    with _wmts_errors(address):
        layers = {_text(each, "Identifier"): each for each in root.iterfind("{*}Contents/{*}Layer")}
        name = _choose("layer", name or given.get("LAYER"), layers, is_needed=len(layers) > 1)
        layer = layers[name]
        grid, matrices = _choose_grid(root, layer, given.get("TILEMATRIXSET"), crs)
        level = _choose_level(matrices, zoom, resolution)
        styles = sorted(layer.iterfind("{*}Style"), key=lambda each: each.get("isDefault") != "true")
        style = given.get("STYLE") or next((_text(each, "Identifier") for each in styles), "default")
        values = {"Layer": name, "Style": style, "TileMatrixSet": grid, "TileMatrix": level}
        for dimension in layer.iterfind("{*}Dimension"):
            key = _text(dimension, "Identifier")
            values[key] = given.get(key.upper()) or _text(dimension, "Default") or _text(dimension, "Value")
        return WmtsLayer(matrices[level], _template(address, root, layer, values))


def _parse_capabilities(body: bytes) -> Element:
    try:
        root = ElementTree.fromstring(body)
    except (ElementTree.ParseError, LookupError):
        raise ValueError("no XML") from None
    if root.find("{*}Contents") is None:
        raise ValueError("no capabilities of WMTS")
    return root


@contextmanager
def _wmts_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, CRSError):
        raise DownloadError(f"the WMTS capabilities of {host_of(address)} are incomplete or faulty") from None


def _text(parent: Element, tag: str) -> str:
    return parent.findtext(f"{{*}}{tag}", "").strip()


def _choose(what: str, wanted: str | None, offered: Mapping[str, object], *, is_needed: bool = False) -> str:
    if wanted in offered or not (wanted or is_needed):
        return wanted or [*offered][0]  # noqa: RUF015 (an IndexError says that there is none)
    likely = get_close_matches(wanted or "", [name[:80] for name in offered], 5, 0)
    cause = f"has no {what} {wanted!r}" if wanted else f"needs --{what}"
    raise SettingsError(
        f"the WMTS server {cause}; of its {len(offered)}, some are {', '.join(map(repr, likely))}"
    )


def _choose_grid(
    root: Element, layer: Element, wanted: str | None, crs: CRS | None
) -> tuple[str, dict[str, TileMatrix]]:
    """Return the name of the layer's grid in that CRS, or of its first, and its levels with tiles."""
    grids = {_text(each, "Identifier"): each for each in root.iterfind("{*}Contents/{*}TileMatrixSet")}
    links = {_text(each, "TileMatrixSet"): each for each in layer.iterfind("{*}TileMatrixSetLink")}
    systems = {name: system for name in links if (system := _crs_of(grids[name]))}
    fitting = (name for name, own in systems.items() if crs and own.equals(crs, ignore_axis_order=True))
    name = _choose("grid", wanted or next(fitting, None), systems)
    limits = {
        _text(each, "TileMatrix"): _limits(each) for each in links[name].iterfind(".//{*}TileMatrixLimits")
    }
    levels = {_text(each, "Identifier"): each for each in grids[name].iterfind("{*}TileMatrix")}
    return name, {
        level: _matrix(each, systems[name], limits.get(level))
        for level, each in levels.items()
        if level in limits or not limits.keys() & levels.keys()
    }


def _crs_of(grid: Element) -> CRS | None:
    """Servers write "urn:ogc:def:crs:EPSG:6.18:3:3857" with any number of colons."""
    text = re.sub(r"(?i)^urn:ogc:def:crs:(\w+):(?:.*:)?(\w+)$", r"\1:\2", _text(grid, "SupportedCRS"))
    try:
        crs = (
            CRS(text.replace("900913", "3857"))
            if re.fullmatch(r"\w+:\w+|http://www.opengis.net/\S+", text)
            else None
        )
    except CRSError:
        return None
    return crs if crs and (crs.is_projected or crs.is_geographic) else None


def _limits(node: Element) -> Box:
    left, top, right, bottom = (
        int(_text(node, f"{end}Tile{axis}")) for end in ("Min", "Max") for axis in ("Col", "Row")
    )
    if not max(map(abs, (left, top, right, bottom))) < MAX_COORDINATE:
        raise ValueError
    return Box(left, top, right + 1, bottom + 1)


def _matrix(node: Element, crs: CRS, limits: Box | None) -> TileMatrix:
    unit = crs.axis_info[0].unit_conversion_factor  # in metres, or in radians
    unit_m = unit * EQUATOR_M / math.tau if crs.is_geographic else unit
    pixel_size = float(_text(node, "ScaleDenominator")) * STANDARD_PIXEL_M / unit_m
    x, y = map(float, _text(node, "TopLeftCorner").split())
    # Some servers write the longitude first whatever the CRS says, which shows as a latitude of 180°.
    if is_northing_first(crs) and not (crs.is_geographic and abs(x) > 90):
        x, y = y, x
    across, down, columns, rows = (
        int(_text(node, f"{what}{side}")) for what in ("Tile", "Matrix") for side in ("Width", "Height")
    )
    is_tiled = min(across, down, columns, rows) > 0 and max(across, down) <= LARGEST_TILE_PX
    if not (
        is_tiled
        and all(abs(each) < MAX_COORDINATE for each in (x, y, pixel_size, 1 / pixel_size))
        and pixel_size > 0
    ):
        raise ValueError
    return TileMatrix(crs, pixel_size, (x, y), (across, down), (columns, rows), limits)


def _choose_level(matrices: Mapping[str, TileMatrix], zoom: int | None, resolution: float | None) -> str:
    """Return the level whose name ends in `zoom`, or the coarsest that is as fine as `resolution`."""
    levels = sorted(matrices, key=lambda level: -matrices[level].pixel_size)
    if zoom is not None:
        fitting = [level for level in levels if re.search(rf"(?<!\d)0*{zoom}$", level)]
    else:
        fitting = [
            level for level in levels if matrices[level].pixel_size <= (resolution or 0) * SAME_RESOLUTION
        ]
    if not fitting or (zoom is not None and resolution):
        finest = ", ".join(
            f"{level[:40]!r} ({matrices[level].pixel_size:.3g})" for level in [*levels[-6:-1], levels[-1]]
        )
        raise SettingsError(
            f"give the --zoom or the --resolution of a level of the layer; its finest are {finest}"
        )
    return fitting[0]


def _template(address: str, root: Element, layer: Element, values: dict[str, str]) -> str:
    """The layer's own template if it has one, and else the request GetTile with parameters."""
    given = parameters_of(address)
    resources = layer.iterfind("{*}ResourceURL[@resourceType='tile']")
    templates = {each.get("format", ""): each.get("template", "") for each in resources}
    formats = [*templates, *((each.text or "").strip() for each in layer.iterfind("{*}Format"))]
    pictures = dict.fromkeys(
        each for each in formats if re.match("image/(png|jpe?g|webp|tiff|gif|avif)", each)
    )
    kind = _choose("format", given.get("FORMAT"), pictures)
    if kind in templates:
        template = _filled(templates[kind], {name.upper(): value for name, value in values.items()})
    else:
        get = root.find(".//{*}Operation[@name='GetTile']//{*}Get")
        request = {"SERVICE": "WMTS", "REQUEST": "GetTile", "VERSION": "1.0.0", "FORMAT": kind}
        own: dict[str, object] = {**request, **{name.upper(): value for name, value in values.items()}}
        template = with_parameters(address if get is None else get.get(_HREF, address), own)
        template += "&TILEROW={TileRow}&TILECOL={TileCol}"
    if not re.search(r"(?i)\{TileRow\}", template) or not re.search(r"(?i)\{TileCol\}", template):
        raise ValueError
    host_of(template)
    return _with_key(template, address, {*PROTOCOL, *map(str.upper, values)})


def _with_key(template: str, address: str, protocol: set[str]) -> str:
    """A key or a password in the user's address goes with the tiles, if the same server gives them."""
    theirs, ours = urlsplit(template), urlsplit(address)
    if (theirs.scheme, theirs.hostname, theirs.port) != (ours.scheme, ours.hostname, ours.port):
        return template
    known = protocol | parameters_of(template).keys()
    own: dict[str, object] = {
        name: value for name, value in parse_qsl(ours.query) if name.upper() not in known
    }
    return with_parameters(theirs._replace(netloc=ours.netloc).geturl(), own)


def _filled(template: str, values: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return quote(values[name], safe=":") if (name := match[1].upper()) in values else match[0]

    return re.sub(r"\{(\w+)\}", value, template)
