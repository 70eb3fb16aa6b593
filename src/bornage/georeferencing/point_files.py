"""Reads control points as QGIS, ArcGIS, Map Warper, Allmaps, MapInfo and OziExplorer save them."""

import json
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import MAX_COORDINATE, GeoreferenceError, TableError
from bornage.georeferencing.transforms import Polynomial
from bornage.inputs import tables

QGIS_COLUMNS = {
    "sourceX": ["(source|pixel|from|image)x|xsource|column|col"],
    "sourceY": ["(source|pixel|from|image)y|ysource|row|line"],
    "mapX": ["(map|to|dest|target)x|xmap|east(ing)?"],
    "mapY": ["(map|to|dest|target)y|ymap|north(ing)?"],
    "enable": ["enabled?"],
    "residual": ["residual"],
}
MAP_WARPER_COLUMNS = {
    "sourceX": ["x"],
    "sourceY": ["y"],
    "mapX": ["lon(gitude)?|lng"],
    "mapY": ["lat(itude)?"],
}
COORDINATES = ("sourceX", "sourceY", "mapX", "mapY")
SWITCHES = {"1": True, "true": True, "0": False, "false": False}
DEGREES = "EPSG:4326"
SAME_PARAMETERS = 60
"""PROJ has this confidence in a CRS that has the same projection and ellipsoid."""
_COMMENT = re.compile(r"#(?!(N/A|NV|N/B|[^\W\d][\w/]*[!?]|#{2,})$)")
"""A cell such as #DIV/0! is a spreadsheet's error, and begins no comment."""


class UnknownFormatError(GeoreferenceError):
    """A file holds no georeference of any known kind, so it may serve another purpose."""


@dataclass(frozen=True)
class PointFile:
    """A point file holds the enabled control points as they are written."""

    path: Path
    source_xy: Floats
    map_xy: Floats
    names: tuple[str, ...]
    """How a message points to each, such as "on line 4"."""
    origin: Literal["corner", "qgis", "arcgis"]
    """The source coordinates count pixels from the scan's corner, or as one of these programs does."""
    crs_text: str | None = None
    is_exact: bool = False
    """Whether the file says that its own fit passed through every point."""
    size_px: tuple[float, float] | None = None
    """The size of the picture on which the points were set, if the file tells it."""


def read_point_file(path: Path) -> PointFile:
    """Return the control points of a file in any known format, which is told by its content."""
    with _table_errors():
        text = (
            "" if path.suffix.lower() in tables.WORKBOOKS else tables.read_text(path).lstrip("\ufeff \t\r\n")
        )
        if text.startswith(("{", "[")):
            return _read_annotation(path, text)
        if text.startswith("<"):
            return _read_adjustment(path, text)
        if text.lower().startswith("!table"):
            return _read_tab(path, text)
        if text.startswith("OziExplorer"):
            return _read_ozi(path, text)
        return _read_table(path, text)


def read_text(path: Path) -> str:
    """Return the text of a side file, or raise a `GeoreferenceError`."""
    with _table_errors():
        return tables.read_text(path).lstrip("\ufeff")


def coordinate(text: str, where: str) -> float:
    """Return a number with a decimal point or comma, or raise an error that says where it stands."""
    text = text.strip()
    if re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", text):
        raise GeoreferenceError(f"{where}: the comma in {text!r} may mark decimals or thousands; use a point")
    if (value := tables.parse_number(text)) is None:
        raise GeoreferenceError(f"{where}: {text[:30]!r} is not a coordinate; write it like -1234.5")
    return value


@contextmanager
def _table_errors() -> Iterator[None]:
    try:
        yield
    except TableError as error:
        raise GeoreferenceError(str(error)) from error


def _points(rows: dict[str, Sequence[float]]) -> tuple[Floats, Floats, tuple[str, ...]]:
    table = np.array(list(rows.values()), float).reshape(-1, 4)
    return table[:, :2], table[:, 2:], tuple(rows)


def _numbered(table: Floats) -> dict[str, Sequence[float]]:
    return {f"numbered {n}": row for n, row in enumerate(table.tolist(), 1)}


def _read_table(path: Path, text: str) -> PointFile:
    """Read a QGIS `.points` file, Map Warper's CSV or an ArcGIS link table."""
    rows = [row for row in tables.read_rows(path) if not _COMMENT.match(row[1][0])]
    match = re.search(r"#\s*CRS\s*:([^\r\n]*)", text, re.IGNORECASE)
    crs_text = match[1].strip(' ,;\t\r"') if match else None
    table = tables.find_table(path, rows, QGIS_COLUMNS, COORDINATES)
    if not (is_qgis := table is not None):
        table = tables.find_table(path, rows, MAP_WARPER_COLUMNS, COORDINATES)
    if table is None:
        return _read_links(path, text)
    points: dict[str, Sequence[float]] = {}
    residuals = set()
    for record in table:
        where = f"{path}, line {record.number}"
        switch = record["enable"].lower().removesuffix(".0") if "enable" in table.columns else "1"
        if switch not in SWITCHES:
            raise GeoreferenceError(f"{where}: enable must be 1 or 0, not {switch[:30]!r}")
        if SWITCHES[switch]:
            points[f"on line {record.number}"] = [coordinate(record[key], where) for key in COORDINATES]
            residuals.add(tables.parse_number(record["residual"]))
    source_xy, map_xy, names = _points(points)
    if not is_qgis and (np.abs(map_xy) <= (180, 90)).all():
        crs_text = crs_text or DEGREES
    is_exact = all(each is not None and abs(each) < 1e-3 for each in residuals)
    return PointFile(
        path, source_xy, map_xy, names, "qgis" if is_qgis else "corner", crs_text or None, is_exact
    )


def _read_links(path: Path, text: str) -> PointFile:
    """Read lines of source x, source y, map x and map y with no header, which may be numbered."""
    lines = {n: line.split() for n, line in enumerate(text.splitlines(), 1) if line.strip()}
    if any(len(cells) < 4 or cells[0][0] == '"' for cells in lines.values()) or not lines:
        lines = dict(tables.read_rows(path))
    lines = {n: cells for n, cells in lines.items() if not _COMMENT.match(cells[0])}
    numeric = [cells for cells in lines.values() if None not in map(tables.parse_number, cells)]
    if not numeric or (width := len(numeric[0])) not in (4, 5):
        raise UnknownFormatError(
            f"{path} holds no control points that are understood: it needs the columns mapX, mapY, "
            "sourceX and sourceY, or must come from ArcGIS, Map Warper, Allmaps, MapInfo or OziExplorer"
        )
    points: dict[str, Sequence[float]] = {}
    for n, cells in lines.items():
        if len(cells) != width:
            raise GeoreferenceError(f"{path}, line {n}: it has {len(cells)} values, and other lines {width}")
        points[f"on line {n}"] = [coordinate(cell, f"{path}, line {n}") for cell in cells[-4:]]
    return PointFile(path, *_points(points), "arcgis")


def _read_annotation(path: Path, text: str) -> PointFile:
    """Read a IIIF georeference annotation, as Allmaps saves it alone or in a page."""
    try:
        document = json.loads(text)
        notes = document if isinstance(document, list) else document.get("items", [document])
        if len(notes) > 1:
            raise GeoreferenceError(f"{path} holds {len(notes)} maps; keep the annotation of this scan alone")
        body, source = notes[0]["body"], notes[0]["target"]
        table = annotated_points(notes[0])
        source = source.get("source", source) if isinstance(source, dict) else {}
        size = (
            (float(source["width"]), float(source["height"]))
            if isinstance(source, dict) and "width" in source
            else None
        )
        is_exact = (body.get("transformation") or {}).get("type") == "thinPlateSpline"
        if not all(0 < side < MAX_COORDINATE for side in size or ()):
            raise ValueError
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise GeoreferenceError(f"{path} is no readable georeference annotation of Allmaps") from error
    return PointFile(path, *_points(_numbered(table)), "corner", DEGREES, is_exact, size)


def annotated_points(annotation: Any) -> Floats:
    """Return the column, row, longitude and latitude of each point of a IIIF georeference annotation.

    A malformed one raises whichever built-in error its content leads to.
    """
    rows = []
    for feature in annotation["body"]["features"]:
        column, row = feature["properties"].get("resourceCoords") or feature["properties"]["pixelCoords"]
        longitude, latitude = feature["geometry"]["coordinates"][:2]
        rows.append([column, row, longitude, latitude])
    table = np.array(rows, float).reshape(len(rows), 4)
    if not (np.abs(table) < MAX_COORDINATE).all():
        raise ValueError
    return table


def _read_adjustment(path: Path, text: str) -> PointFile:
    """Read the control points that ArcGIS keeps in an `.aux.xml` file."""
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise GeoreferenceError(f"{path} is no readable XML: {error}") from error
    sources, targets = (
        [each.text or "" for each in root.iterfind(f".//{tag}/Double")]
        for tag in ("SourceGCPs", "TargetGCPs")
    )
    if (
        not sources
        or len(sources) != len(targets)
        or len(sources) % 2
        or len(root.findall(".//SourceGCPs")) > 1
    ):
        raise GeoreferenceError(f"{path}: its adjustment is not one list of pairs of control points")
    table = np.hstack(
        [np.reshape([coordinate(cell, str(path)) for cell in cells], (-1, 2)) for cells in (sources, targets)]
    )
    is_exact = any("SplineXform" in value for each in root.iter() for value in each.attrib.values())
    crs_text = root.findtext(".//GeodataXform/SpatialReference/WKT")
    return PointFile(path, *_points(_numbered(table)), "arcgis", crs_text, is_exact)


def _read_tab(path: Path, text: str) -> PointFile:
    """Read MapInfo's registration of a raster."""
    if not re.search(r'(?i)type\s+"raster"', text):
        raise UnknownFormatError(f"{path} is a MapInfo table of no raster")
    points: dict[str, Sequence[float]] = {}
    for n, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("("):
            cells = re.match(r"\s*\(([^,]*),([^,]*?)\)\s*\(([^,]*),([^,]*?)\)", line)
            if not cells:
                raise GeoreferenceError(f"{path}, line {n}: a point is written like (1000.5,2000.5) (30,40)")
            x, y, column, row = (coordinate(cell, f"{path}, line {n}") for cell in cells.groups())
            points[f"on line {n}"] = [column, row, x, y]
    crs_text = None
    if system := re.search(r"(?im)^\s*CoordSys\s+Earth.*", text):
        corners = "".join(f'({x},{y}) ({x},{1 - y}) Label "",\n' for x, y in ((0, 0), (1, 0), (0, 1)))
        crs_text = _through_gdal(
            ".tab", f'!table\nDefinition Table\nType "RASTER"\n{corners}{system[0].strip()}\n'
        )[1]
    return PointFile(path, *_points(points), "corner", crs_text)


def _read_ozi(path: Path, text: str) -> PointFile:
    """Read OziExplorer's calibration. GDAL knows its datums, but reads any text as a number."""
    lines, pixels = text.splitlines(), {}
    for n, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split(",")] + [""] * 17
        if re.fullmatch(r"Point\d+", cells[0]) and (cells[2] or cells[3]) and cells[4] != "ex":
            used = (2, 3, 6, 7, 9, 10) if cells[6] or cells[9] else (2, 3, 14, 15)
            pixels[f"on line {n}"] = [coordinate(cells[k], f"{path}, line {n}") for k in used][:2]
        elif cells[0].startswith("Point"):
            lines[n - 1] = ""
    size = re.search(r"(?m)^IWH,[^,]*,\s*([1-9]\d{0,8})\s*,\s*([1-9]\d{0,8})", text)
    # The third line names the picture, and must not lead GDAL to any file but its stand-in.
    map_xy, crs_text = _through_gdal(
        ".map", "\n".join([lines[0], "scan", "scan.tif", *lines[3:]]) + "\n", list(pixels.values())
    )
    if len(map_xy) != len(pixels) or not crs_text or not (np.abs(map_xy) < MAX_COORDINATE).all():
        raise GeoreferenceError(f"{path}: its datum, its projection or its points are not understood")
    size_px = (float(size[1]), float(size[2])) if size else None
    return PointFile(
        path,
        np.reshape(list(pixels.values()), (-1, 2)),
        map_xy,
        tuple(pixels),
        "corner",
        crs_text,
        False,
        size_px,
    )


def _through_gdal(
    suffix: str, text: str, pixels: Sequence[Sequence[float]] = ()
) -> tuple[Floats, str | None]:
    """Return the places of some pixels and the CRS, as GDAL reads them beside a blank picture."""
    import rasterio
    from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

    with tempfile.TemporaryDirectory(prefix="bornage-") as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        picture, side_file = Path(folder, "scan.tif"), Path(folder, f"scan{suffix}")
        side_file.write_text(text, "ascii", "replace")
        opened = (side_file, "MAP") if suffix == ".map" else (picture, "GTiff")
        try:
            with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="NO", GDAL_GEOREF_SOURCES="TABFILE"):
                rasterio.open(picture, "w", "GTiff", 1, 1, 1, dtype="uint8").close()
                with rasterio.open(opened[0], driver=opened[1]) as dataset:
                    points, crs = dataset.gcps
                    affine = Polynomial.from_affine(np.reshape(tuple(dataset.transform)[:6], (2, 3)))
                    places = [(p.x, p.y) for p in points] or affine(np.array(pixels))
                    crs = crs or dataset.crs
        except (CRSError, RasterioError, UnicodeError):
            return np.empty((0, 2)), None
    if not crs:
        return np.empty((0, 2)), None
    # These programs describe a grid by its parameters, and GDAL does not know all their datums.
    wkt = crs.to_wkt(version="WKT2_2019")
    codes = CRS(wkt).list_authority("EPSG", SAME_PARAMETERS)
    return np.reshape(places, (-1, 2)), f"EPSG:{codes[0].code}" if len(codes) == 1 else wkt


def points_text(scan_xy: Floats, map_xy: Floats, residuals_px: Floats, crs_wkt: str) -> str:
    """Return the content of a QGIS `.points` file. `residuals_px` are steps on the scan."""
    rows = np.column_stack([map_xy, scan_xy * (1, -1), residuals_px * (1, -1), np.hypot(*residuals_px.T)])
    lines = ["{!r},{!r},{!r},{!r},1,{:.3f},{:.3f},{:.3f}".format(*row) for row in rows.tolist()]
    return "\n".join([f"#CRS: {crs_wkt}", "mapX,mapY,sourceX,sourceY,enable,dX,dY,residual", *lines, ""])
