"""Truth in a table: a row for each number, or for each border point, with its x and y."""

import re
from pathlib import Path

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.errors import TableError
from bornage.inputs.tables import NUMBER_WORD, find_column
from bornage.inputs.vectors import read_features
from bornage.layers import LABEL_ROLES, UNDETERMINED, Layers

HEADINGS = {
    "text": ("texte?", NUMBER_WORD),
    "category": ("category|categorie",),
    "role": ("role",),
    "colour": ("colou?r",),
    "legible": ("legible|lisible",),
}
YES = ("", "1", "true", "yes", "vrai", "oui", "wahr", "ja")
NO = ("0", "false", "no", "faux", "non", "falsch", "nein")
CATEGORY = rf"([1-4][nbr]|5n|0s|{UNDETERMINED})"
ALLOWED = {
    "category": rf"{CATEGORY}(\|{CATEGORY})*",
    "role": "|".join(("", *LABEL_ROLES)),
    "legible": "|".join(YES + NO),
}
CORNER_PX, CORNER_SHARE = 20, 0.1
"""No true places crowd so near the edge of a scan. Their "1,452" was meant for 1452."""


def read_listed(path: Path) -> Layers:
    """As the layer `labels` or `border_points` of a result."""
    others = read_features(path)
    xy, crs = shapely.get_coordinates(shapely.centroid(others.geometry.to_numpy())), others.crs
    table = {name: cells for name in HEADINGS if (cells := _column(path, others, name)) is not None}
    if not table.keys() & {"text", "category"}:
        raise TableError(f"{path} needs a column text, for numbers, or category, for border points")
    cornered = xy[(xy > 1) & (xy < CORNER_PX) & (xy % 1 > 0)]
    if not crs and len(cornered) > max(CORNER_SHARE * xy.size, 2):
        raise TableError(
            f"{path} has many coordinates such as {cornered[0]:.3f}: take out the mark of thousands, "
            "or head degrees Longitude and Latitude"
        )
    features = GeoDataFrame(table, geometry=shapely.points(xy), crs=crs)
    if "legible" in table:
        features["legible"] = features["legible"].isin(YES)
    return {"border_points" if "category" in table else "labels": features}


def _column(path: Path, table: pd.DataFrame, name: str) -> list[str] | None:
    if (column := find_column(list(table.columns), HEADINGS[name], path)) is None:
        return None
    cells = [cell.casefold().removesuffix(".0") for cell in table.iloc[:, column].fillna("")]
    for cell in cells:
        if not re.fullmatch(ALLOWED.get(name, ".*"), cell):
            raise TableError(f"{path}: {cell[:40]!r} is no value for {name}")
    return cells
