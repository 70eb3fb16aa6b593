"""Reads the vector files that users bring, and takes them into another CRS."""

import os
import re
import warnings
from functools import cache
from itertools import compress
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.datadir import get_data_dir
from pyproj.transformer import AreaOfInterest, TransformerGroup

from bornage.arrays import Geometries
from bornage.errors import MAX_COORDINATE, GeoreferenceError, SettingsError, TableError

LAYER_MARK = "|layername="
"""QGIS's way to name one layer of a file."""
NULLABLE = {"bool": "boolean", "int16": "Int64", "int32": "Int64", "int64": "Int64"}
SELF_CONTAINED = ("GPKG", "ESRI Shapefile", "GeoJSON", "GeoJSONSeq", "FlatGeobuf")
"""The drivers whose files cannot name others."""
FIRST_CURVE = 8
"""The types of WKB from this one on may hold circular arcs."""


@cache
def take_paths_literally() -> None:
    """pyogrio reads each path as an address, and so would open "b.gpkg" when it is given "a!b.gpkg"."""
    as_address = pyogrio.util.vsi_path

    def as_file(path: str | Path) -> str:
        is_plain = not re.search(r"(?i)\.zip(!|$)|^[\w+]+:/|^/vsi", str(path).replace("\\", "/"))
        return str(path if is_plain else as_address(path))

    pyogrio.util.vsi_path = pyogrio.raw.vsi_path = as_file


take_paths_literally()


def confine() -> None:
    """From now on, no vector file can make this process open another file or an address."""
    allowed = {*SELF_CONTAINED, "MEM", "Memory"}  # GDAL's other drivers need its memory's
    # A GeoJSON file may link to its CRS, and GDAL has no switch against that but a proxy that cannot be.
    proxies = dict.fromkeys(("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY"), "refused://")
    for exemption in ("no_proxy", "NO_PROXY"):
        os.environ.pop(exemption, None)
    if others := set(pyogrio.list_drivers()) - allowed:
        pyogrio.set_gdal_config_options({"GDAL_SKIP": ",".join([*others, ""])})
        pyogrio._ogr._register_drivers()
    # And a table of a GeoPackage may be a virtual one, which these extensions of SQLite fill from any file.
    extensions = dict.fromkeys(("SPATIALITE_LOAD", "OGR_SQLITE_STATIC_VIRTUAL_OGR"), "NO")
    pyogrio.set_gdal_config_options(proxies | extensions | {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none"})
    if left := set(pyogrio.list_drivers()) - allowed:
        raise SettingsError(f"this build of GDAL does not let go of its drivers {', '.join(sorted(left))}")


def read_features(path: Path) -> GeoDataFrame:
    """One layer of GeoParquet or of any format that GDAL reads. A CRS that is no place on earth is none."""
    try:
        features = geopandas.read_parquet(path) if _is_parquet(path) else _read_layer(*_layer(path))
    except (DataSourceError, DataLayerError, shapely.errors.GEOSException, OSError, ValueError) as error:
        raise TableError(f"cannot read {path}: {plain_cause(error)}") from error
    if not on_earth(features.geometry.to_numpy()):
        raise TableError(f"{path} has coordinates that are not numbers, or far too large")
    if features.crs and (features.crs.is_engineering or features.crs.name.startswith("Undefined")):
        features = features.set_crs(None, allow_override=True)
    return features.reset_index(drop=True)


def plain_cause(error: Exception) -> str:
    """What GDAL or Arrow says of a file, without the SQL that failed or advice for programmers."""
    text = " ".join(str(error).split())
    if "not recognized as" in text:
        return "it is empty, damaged or in no known format"
    return (text.rpartition(" failed: ")[2] if "sqlite3" in text else text)[:300]


def on_earth(shapes: shapely.Geometry | Geometries) -> bool:
    """Whether they could be, in any CRS."""
    return bool((np.abs(shapely.get_coordinates(shapes)) < MAX_COORDINATE).all())


def read_curves(path: Path) -> dict[int, bytes]:
    """By their row, the features that may have arcs, as WKB. `read_features` cuts arcs into short sides."""
    if _is_parquet(path):
        return {}
    file, layer = _layer(path)
    shapes = pyogrio.read_arrow(file, layer=layer, columns=[])[1].columns[-1].to_pylist()
    kinds = (int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") % 1000 if wkb else 0 for wkb in shapes)
    return {row: shapes[row] for row, kind in enumerate(kinds) if kind >= FIRST_CURVE}


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".geoparquet")


def _layer(path: Path) -> tuple[str, str]:
    """The file, and the layer that is named after it, or else the only one that holds anything."""
    file, _, named = str(path).partition(LAYER_MARK)
    layers = [name for name, geometry_type in pyogrio.list_layers(file) if geometry_type]
    if not layers:
        raise TableError(f"{file} holds no geometry")
    if named:
        chosen = [name for name in layers if name == named]
    else:
        counts = (
            pyogrio.read_info(file, layer=name, force_feature_count=True)["features"] for name in layers
        )
        chosen = list(compress(layers, counts)) or layers[:1]
    if len(chosen) != 1:
        raise TableError(
            f'{file} has the layers {", ".join(layers)}: name one, as "{file}{LAYER_MARK}{layers[0]}"'
        )
    return file, chosen[0]


def _read_layer(file: str, layer: str) -> GeoDataFrame:
    with np.errstate(invalid="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Could not parse column")  # as JSON; text serves as well
        features = pyogrio.read_dataframe(file, layer=layer, fid_as_index=True)
    info = pyogrio.read_info(file, layer=layer)
    declared, key = zip(info["fields"], info["dtypes"], strict=True), info["fid_column"]
    # With a null among them, these are read as reals.
    features = features.astype({name: NULLABLE[kind] for name, kind in declared if kind in NULLABLE})
    if key.lower() not in ("", "fid", "ogc_fid") and key not in features:  # a key that its owner has named
        features[key] = features.index
    return features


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
        grids = " and ".join(grid.short_name for way in ways.unavailable_operations[:1] for grid in way.grids)
        raise GeoreferenceError(
            f"{what} is in {source.name} and the sheets in {target.name}, "
            "and no exact transformation between them is installed"
            + (f": put PROJ's grid {grids} in {get_data_dir()}" if grids else "")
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
