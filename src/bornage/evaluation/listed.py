"""Truth in a table: a row for each number, or for each border point, with its x and y."""

import math
import re
from pathlib import Path

import shapely
from geopandas import GeoDataFrame

from bornage.errors import TableError
from bornage.layers import LABEL_ROLES, UNDETERMINED, Layers
from bornage.tables import NUMBER_WORD, Row, cell_at, find_column, find_heading, headed, read_rows

X, Y = ("x(px)?", "col(umn)?|e|east(ing)?"), ("y(px)?", "row|north(ing)?")
FIELDS = {
    "text": ("texte?", NUMBER_WORD),
    "category": ("category|categorie",),
    "role": ("role",),
    "colour": ("colou?r",),
    "legible": ("legible|lisible",),
}
YES, NO = (
    ("", "1", "true", "yes", "vrai", "oui", "wahr", "ja"),
    ("0", "false", "no", "faux", "non", "falsch", "nein"),
)
CATEGORY = rf"([1-4][nbr]|5n|0s|{UNDETERMINED})"
ALLOWED = {
    "category": rf"{CATEGORY}(\|{CATEGORY})*",
    "role": "|".join(("", *LABEL_ROLES)),
    "legible": "|".join(YES + NO),
}


def read_listed(path: Path) -> Layers:
    """As the layer `labels` or `border_points` of a result."""
    rows = read_rows(path)
    found = find_heading(rows, X, lambda cells: any(headed(cells, heading) for heading in Y))
    header = rows[found[0]] if found else (0, [])
    columns = {name: find_column(path, header, headings) for name, headings in FIELDS.items()}
    if not found or (columns["text"] is None and columns["category"] is None):
        raise TableError(
            f"{path} needs the columns x and y, and text for numbers or category for border points"
        )
    layer = "labels" if columns["category"] is None else "border_points"
    wanted = ("category",) if layer == "border_points" else ("text", "role", "colour", "legible")
    body = [row for row in rows[found[0] + 1 :] if row[1] != header[1]]
    axes = [find_column(path, header, headings) for headings in (X, Y)]
    places = [shapely.Point(*(_coordinate(path, row, column) for column in axes)) for row in body]
    table = {name: [_cell(path, row, name, columns[name]) for row in body] for name in wanted}
    if "legible" in table:
        return {
            layer: GeoDataFrame(
                {**table, "legible": [each in YES for each in table["legible"]]}, geometry=places
            )
        }
    return {layer: GeoDataFrame(table, geometry=places)}


def _coordinate(path: Path, row: Row, column: int | None) -> float:
    cell = cell_at(row[1], column)
    try:
        if math.isfinite(value := float(re.sub("[ ']", "", cell).replace(",", "."))):
            return value
    except ValueError:
        pass
    raise TableError(f"{path}, row {row[0]}: {cell!r} is no coordinate")


def _cell(path: Path, row: Row, name: str, column: int | None) -> str:
    cell = cell_at(row[1], column).casefold().removesuffix(".0")
    if not re.fullmatch(ALLOWED.get(name, ".*"), cell):
        raise TableError(f"{path}, row {row[0]}: {cell!r} is no value for {name}")
    return cell
