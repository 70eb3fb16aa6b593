"""Reads points from a CSV file or a workbook."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import MAX_COORDINATE, TableError
from bornage.inputs.tables import TITLE_ROWS, WORKBOOKS, Row, cell_at, find_column, headed, read_rows

_AXIS = r"(coord(inate|onnee)?|koord(inate)?|point|pos)?(%s)(coord(inate)?|koord(inate)?)?((lv|mn)(95|03))?m?"
EAST, NORTH = (
    _AXIS % "e|east(ing)?|est|ost(wert)?|rechts(wert)?",
    _AXIS % "n|north(ing)?|nord(wert)?|hoch(wert)?",
)
X, Y = _AXIS % "x", _AXIS % "y"
LONGITUDE, LATITUDE = "(selectedentity)?(lon|lng|long|longitude)", "(selectedentity)?(lat|latitude)"
"""With the headings of StopsGB."""
TOTAL = "total|sum|somme|summe"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GAP = re.compile(r"#?(n/?a|nan|null)?", re.IGNORECASE)
_SPELLING = str.maketrans("−", "-", " '’`")  # noqa: RUF001


def read_coordinates(path: Path, *, gaps: bool = False) -> tuple[Floats, CRS | None, pd.DataFrame, bool]:
    """The points, their CRS, the other columns as text, and whether east and north may be swapped.

    With `gaps`, a missing coordinate is NaN.
    """
    rows = read_rows(path)
    start, axes = _header(path, rows)
    (_, headings), body = rows[start], rows[start + 1 :]
    # "N°" is no northing: it reads as one only once its sign is dropped.
    header = (rows[start][0], _axis_names(headings))
    columns = [find_column(path, header, [axis]) for axis in axes]
    if body and _is_total(path, body, columns):
        body.pop()
    xy = np.array([[_number(path, row, column, gaps) for column in columns] for row in body]).reshape(-1, 2)
    width = max(len(cells) for _, cells in rows[start:])
    others = [
        (cell_at(headings, column), [cell_at(cells, column) or None for _, cells in body])
        for column in range(width)
        if column not in columns
    ]
    others = [(name, cells) for name, cells in others if name or any(cells)]
    table = pd.DataFrame(dict(enumerate(cells for _, cells in others)), range(len(body)), dtype="string")
    crs = CRS.from_epsg(4326) if axes == (LONGITUDE, LATITUDE) else None
    return xy, crs, table.set_axis([name for name, _ in others], axis=1), axes == (X, Y)


def _is_total(path: Path, body: list[Row], columns: list[int | None]) -> bool:
    """Whether the last row is a spreadsheet's sums, and no point on the Somme."""
    if not headed(body[-1][1], TOTAL):
        return False
    if not all(cell_at(body[-1][1], column) for column in columns):
        return True
    *others, last = (_number(path, row, columns[0]) for row in body)
    return math.isclose(last, sum(others), rel_tol=1e-4)


def _axis_names(cells: list[str]) -> list[str]:
    return [re.sub("[°º]", "o", cell) if len(cell) == 2 else cell for cell in cells]


def _header(path: Path, rows: list[Row]) -> tuple[int, tuple[str, str]]:
    for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        for axes in ((EAST, NORTH), (X, Y), (LONGITUDE, LATITUDE)):
            if all(headed(_axis_names(cells), axis) for axis in axes):
                return index, axes
    where = " on its first worksheet" if path.suffix.lower() in WORKBOOKS else ""
    raise TableError(f"{path} has no columns headed E and N, X and Y, or Longitude and Latitude{where}")


def _number(path: Path, row: Row, column: int | None, gaps: bool = False) -> float:
    """Takes 2'570'918.74, 2 570 918,74, 2.570.918,74 and 2,570,918.74 alike."""
    cell = cell_at(row[1], column)
    if gaps and _GAP.fullmatch(cell):
        return math.nan
    text = cell.translate(_SPELLING)
    if "," in text or text.count(".") > 1:
        last = max(",.", key=text.rfind)
        text = re.sub(r"[,.](?=\d{3}[,.])", "", text) if text.count(last) == 1 else text
        text = re.sub(r"[,.](?=\d{3}\b)", "", text) if text.count(last) > 1 else text.replace(",", ".")
    if not (_NUMBER.fullmatch(text) and abs(float(text)) < MAX_COORDINATE):
        raise TableError(
            f"{path}, row {row[0]}: "
            + (f"{cell[:40]!r} is no coordinate" if cell else "a coordinate is missing")
        )
    return float(text)
