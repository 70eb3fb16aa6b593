"""Reads the vector files that users bring, and takes them into another CRS."""

import warnings
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS, Transformer
from pyproj.transformer import AreaOfInterest, TransformerGroup

from bornage.arrays import Geometries
from bornage.errors import GeoreferenceError, TableError


def read_features(path: Path) -> GeoDataFrame:
    """The one layer of a file in any format that GDAL reads."""
    try:
        layers = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
        if len(layers) != 1:
            raise TableError(f"{path} must hold one layer with geometry, but holds {len(layers)}")
        features = pyogrio.read_dataframe(path, layer=layers[0], fid_as_index=True)
        key = pyogrio.read_info(path, layer=layers[0])["fid_column"]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise TableError(f"cannot read {path}: {error}") from error
    if key.lower() not in ("", "fid", "ogc_fid") and key not in features:  # a key that its owner has named
        features[key] = features.index
    return features.reset_index(drop=True)


def transformed(shapes: Geometries, source: CRS | None, target: CRS | None, what: str) -> Geometries:
    """Shapes that name no CRS are taken to be in the target's. A rough transformation is refused."""
    if source is None or target is None or source.equals(target, ignore_axis_order=True):
        return shapes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of the missing grid, which the error names
        ways = TransformerGroup(
            source, target, always_xy=True, allow_ballpark=False, area_of_interest=_area(shapes, source)
        )
    if not (ways.transformers and ways.best_available):
        raise GeoreferenceError(
            f"{what} is in {source.name} and the sheets in {target.name}, "
            "and no exact transformation between them is installed"
        )
    moved: Geometries = shapely.transform(shapes, ways.transformers[0].transform, interleaved=False)
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise GeoreferenceError(f"{what} has coordinates that cannot be in {source.name}, as it says it is")
    return moved


def _area(shapes: Geometries, crs: CRS) -> AreaOfInterest | None:
    """Where shapes lie on the globe. Between two datums, each region has its own best transformation."""
    xy = shapely.get_coordinates(shapes)
    if not len(xy) or crs.geodetic_crs is None:
        return None
    lon, lat = Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(*np.median(xy, axis=0))
    return AreaOfInterest(lon, lat, lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 else None
