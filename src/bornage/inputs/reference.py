"""Reads the parcels, buildings or points on which sheets are placed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from pyproj import CRS

from bornage.arrays import Geometries
from bornage.errors import TableError
from bornage.inputs.tables import commune_key
from bornage.inputs.vectors import LAYER_MARK, layer_names, read_features, transformed

RESULT_LAYERS = {"sheets", "faces", "boundaries"}
MOST_COMMUNES = 5000
"""A field with more different values is an identifier, and names no commune."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference holds shapes whose place is known."""

    name: str
    shapes: Geometries
    crs: CRS | None
    fields: pd.DataFrame
    """The fields that may name each shape's commune."""
    may_be_swapped: bool = False
    """The columns were X and Y, and to Swiss and German surveyors Y is east."""

    def projected_crs(self) -> CRS | None:
        """Return the CRS for sheets that are placed on it: its own, or its UTM zone if it is in degrees."""
        if self.crs is None or not self.crs.is_geographic:
            return self.crs
        return CRS(GeoSeries(self.shapes, crs=self.crs).estimate_utm_crs())

    def in_commune(self, commune: str) -> Geometries:
        """Return the shapes that have a commune's name or code in any field."""
        chosen = np.zeros(len(self.shapes), bool)
        for _, column in self.fields.items():
            names = [name for name in column.cat.categories if commune_key(name) == commune_key(commune)]
            chosen |= column.isin(names).to_numpy()
        return self.shapes[chosen]


def read_reference(path: Path) -> Reference:
    """Return the layer that the path names, the boundaries of a result, or else all layers of the file."""
    layers: list[str | None] = [] if LAYER_MARK in str(path) else list(layer_names(path))
    layers = ["boundaries"] if set(layers) >= RESULT_LAYERS else layers if len(layers) > 1 else [None]
    tables = [read_features(path, layer) for layer in layers]
    crs = next((table.crs for table in tables if table.crs), None)
    shapes = np.concatenate([transformed(t.geometry.to_numpy(), t.crs, crs, str(path)) for t in tables])
    fields = pd.concat([table.drop(columns=table.geometry.name) for table in tables], ignore_index=True)
    is_drawn = shapely.get_num_coordinates(shapes) > 0
    if not is_drawn.any():
        raise TableError(f"the reference {path} holds no parcels, lines or points")
    texts = (
        fields[is_drawn].select_dtypes(["object", "string", "integer"]).astype("string").astype("category")
    )
    texts = texts.loc[:, texts.nunique() <= MOST_COMMUNES]
    return Reference(str(path), shapes[is_drawn], crs, texts, bool(tables[0].attrs.get("may_be_swapped")))
