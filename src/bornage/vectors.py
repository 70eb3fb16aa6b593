"""Reads the vector files that users bring, and takes them into another CRS."""

import warnings
from pathlib import Path

import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS
from pyproj.transformer import TransformerGroup

from bornage.arrays import Geometries
from bornage.errors import GeoreferenceError, TableError


def read_features(path: Path) -> GeoDataFrame:
    """The one layer of a file in any format that GDAL reads."""
    try:
        layers = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
        if len(layers) != 1:
            raise TableError(f"{path} must hold one layer with geometry, but holds {len(layers)}")
        return pyogrio.read_dataframe(path, layer=layers[0])
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise TableError(f"cannot read {path}: {error}") from error


def transformed(shapes: Geometries, source: CRS | None, target: CRS | None, what: str) -> Geometries:
    """Shapes that name no CRS are taken to be in the target's. A rough transformation is refused."""
    if source is None or target is None or source.equals(target, ignore_axis_order=True):
        return shapes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of the missing grid, which the error names
        ways = TransformerGroup(source, target, always_xy=True, allow_ballpark=False)
    if not (ways.transformers and ways.best_available):
        raise GeoreferenceError(
            f"{what} is in {source.name} and the sheets in {target.name}, "
            "and no exact transformation between them is installed"
        )
    moved: Geometries = shapely.transform(shapes, ways.transformers[0].transform, interleaved=False)
    return moved
