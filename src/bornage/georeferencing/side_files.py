"""The text files that lie beside a scan: QGIS control points, world files and `.prj`."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from bornage.arrays import Floats
from bornage.errors import MAX_COORDINATE, GeoreferenceError
from bornage.georeferencing.control_points import ControlPoints

COLUMNS = ("sourcex", "sourcey", "mapx", "mapy")
SYNONYMS = {"pixelx": "sourcex", "pixely": "sourcey", "enabled": "enable"}
"""The names that older versions of QGIS write."""
SWITCHES = {"1": True, "true": True, "0": False, "false": False}


@dataclass(frozen=True)
class PointsFile:
    points: ControlPoints
    """The enabled points, with source coordinates as written."""
    crs_text: str | None


def names_beside(scan: PurePath, *suffixes: str) -> list[str]:
    """The scan's name plus a suffix, with or without the scan's own, in either case."""
    return [
        base + spelling
        for suffix in suffixes
        for base in (scan.name, scan.stem)
        for spelling in (suffix.lower(), suffix.upper())
    ]


def find_beside(scan: Path, *suffixes: str) -> Path | None:
    names = names_beside(scan, *suffixes)
    return next((path for name in names if (path := scan.with_name(name)).is_file()), None)


def world_suffixes(scan: PurePath) -> tuple[str, ...]:
    kind = scan.suffix[1:]
    return f".{kind[:1]}{kind[-1:]}w", f".{kind}w", ".wld"


def find_world_file(scan: Path) -> Path | None:
    return find_beside(scan, *world_suffixes(scan))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise GeoreferenceError(f"{path}: cannot read the file: {error.strerror}") from error


def read_world_file(path: Path) -> Floats:
    """The affine matrix from column, row and 1 to the map."""
    lines = [(n, line) for n, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    values = [_number(line, f"{path}, line {n}") for n, line in lines]
    if len(values) != 6:
        raise GeoreferenceError(f"{path}: a world file holds 6 numbers, one a line, not {len(values)}")
    matrix = np.array(values).reshape(3, 2).T
    # A world file places the centre of the first pixel.
    matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    return matrix


def read_points_file(path: Path) -> PointsFile:
    """The file that the QGIS georeferencer saves."""
    crs_text = None
    header: list[str] = []
    delimiter = ","
    rows: dict[str, list[float]] = {}
    for n, line in enumerate(read_text(path).splitlines(), 1):
        where = f"{path}, line {n}"
        if match := re.match(r".*?#\s*CRS\s*:(.*)", line, re.IGNORECASE):
            crs_text = match[1].strip(" ,;\t") or None
        elif line.lstrip().startswith("#") or not line.strip(' ,;\t"'):
            continue
        elif not header:
            delimiter = max(",;\t", key=line.count)
            names = [re.sub(r"[\s_]", "", cell).lower() for cell in _cells(line, delimiter, where)]
            names = [SYNONYMS.get(name, name) for name in names]
            header = names if set(COLUMNS) <= set(names) else []
        elif row := _point(header, _cells(line, delimiter, where), where):
            rows[f"on line {n}"] = row
    if not header:
        raise GeoreferenceError(
            f"{path}: not a QGIS .points file in UTF-8: no line names mapX, mapY, sourceX and sourceY"
        )
    table = np.array(list(rows.values())).reshape(-1, 4)
    return PointsFile(ControlPoints(table[:, :2], table[:, 2:], tuple(rows), str(path)), crs_text)


def _cells(line: str, delimiter: str, where: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise GeoreferenceError(f"{where}: {error}") from error


def _point(header: list[str], cells: list[str], where: str) -> list[float] | None:
    """The four coordinates of a row, or None if it is disabled."""
    if any(cells[len(header) :]):
        raise GeoreferenceError(f"{where}: more values than columns; write decimals with a point")
    row = dict(zip(header, cells + [""] * len(header), strict=False))
    switch = row.get("enable", "1").lower().removesuffix(".0")
    if switch not in SWITCHES:
        raise GeoreferenceError(f"{where}: enable must be 1 or 0, not {switch[:30]!r}")
    return [_number(row[name], where) for name in COLUMNS] if SWITCHES[switch] else None


def _number(text: str, where: str) -> float:
    text = text.strip()
    if re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", text):
        raise GeoreferenceError(f"{where}: the comma in {text!r} may mark decimals or thousands; use a point")
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) < MAX_COORDINATE:
        raise GeoreferenceError(f"{where}: {text[:30]!r} is not a coordinate; write it like -1234.5")
    return value
