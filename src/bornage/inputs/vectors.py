"""Reads vector files of any format, and transforms their shapes into another CRS."""

import json
import os
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas
import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer
from pyproj.datadir import get_data_dir
from pyproj.transformer import AreaOfInterest, TransformerGroup

from bornage.arrays import Floats, Geometries
from bornage.errors import GeoreferenceError, SettingsError, TableError
from bornage.inputs.coordinates import on_earth, read_table_features
from bornage.inputs.tables import is_table

LAYER_MARK = "|layername="
"""QGIS's way to name one layer of a file."""
NULLABLE = {"bool": "boolean", "int16": "Int64", "int32": "Int64", "int64": "Int64"}
SELF_CONTAINED = ("GPKG", "ESRI Shapefile", "GeoJSON", "GeoJSONSeq", "FlatGeobuf", "DXF")
"""The drivers whose files cannot name others."""
FIRST_CURVE = 8
"""The types of WKB from this one on may hold circular arcs."""
ZIPPED_SUFFIXES = (".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".dxf", ".tab", ".mif", ".gdb")
"""The members of a ZIP archive that are opened, in whichever of its folders they lie."""
ZIP_ENCRYPTED = 0x1
"""The flag of a member that needs a password."""
INTERLIS_SUFFIXES = (".itf", ".xtf", ".ili")
GEOJSON_GEOMETRY = re.compile("(multi)?(point|linestring|polygon)|geometrycollection", re.IGNORECASE)
_URI_MARKS = re.compile(r"[!;?\t\r\n]|^//")
"""pyogrio reads each path as a URI, in which these have a meaning: for "a!b.gpkg" it opens "b.gpkg"."""


@dataclass(frozen=True)
class _Layer:
    name: str
    """As the user names it. In an archive, it has its member's path in front where that is needed."""
    dataset: str
    """What pyogrio opens."""
    own_name: str
    content: Callable[[], bytes]
    """Gives the bytes of the dataset."""


@contextmanager
def gdal_path(path: str | Path) -> Iterator[str]:
    """Yield a name under which pyogrio reads or writes exactly this local file.

    A path that pyogrio would misread is reached through links in a temporary folder. Files that are
    made there, such as the parts of a Shapefile, are moved beside the path at the end.
    """
    whole = Path(path).absolute()
    if not _URI_MARKS.search(str(whole)) or (whole.drive.endswith(":") and whole.suffix != ".zip"):
        yield str(whole)
        return
    stem = _URI_MARKS.sub("_", whole.stem)
    with tempfile.TemporaryDirectory(prefix="bornage-") as links:
        for sibling in whole.parent.iterdir():
            if sibling == whole or sibling.name.startswith(f"{whole.stem}."):
                Path(links, stem + sibling.name.removeprefix(whole.stem)).symlink_to(sibling)
        yield str(Path(links, stem + whole.suffix))
        for made in [each for each in Path(links).iterdir() if not each.is_symlink()]:
            shutil.move(made, whole.with_name(whole.stem + made.name.removeprefix(stem)))


def confine() -> None:
    """Keep vector files from making this process open another file or an address, from now on."""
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


def read_features(path: Path, layer: str | None = None, *, allow_missing: bool = False) -> GeoDataFrame:
    """Read one layer of a vector file, a ZIP archive or a table with coordinates, or raise a `TableError`.

    The layer is `layer`, or is named after `LAYER_MARK` in the path, or else is the only one with features.
    A CRS that is no place on Earth becomes None. With `allow_missing`, a row of a table may lack its
    coordinates.
    """
    if is_table(path):
        return read_table_features(path, allow_missing=allow_missing)
    with _vector_errors(path):
        if _is_parquet(path):
            features = geopandas.read_parquet(path)
        else:
            with _open_layer(path, layer) as chosen:
                features = _read_layer(path, chosen)
    _check_coordinates(path, features)
    if features.crs and (features.crs.is_engineering or features.crs.name.startswith("Undefined")):
        features = features.set_crs(None, allow_override=True)
    return features.reset_index(drop=True)


def layer_names(path: Path) -> list[str]:
    """Return the names of a file's layers that have geometry. A table and GeoParquet have no names."""
    if is_table(path) or _is_parquet(path):
        return []
    with _vector_errors(path), _open_layers(path) as layers:
        return [layer.name for layer in layers]


def read_cad_layers(path: Path) -> tuple[GeoDataFrame, GeoDataFrame] | None:
    """Return a DXF file's entities and the definitions of its blocks, or None for any other format.

    An inserted block is a point here, where `read_features` gives the lines that draw it.
    """
    if is_table(path) or _is_parquet(path):
        return None
    with _vector_errors(path), _open_layer(path) as layer:
        if layer.own_name != "entities" or not layer.dataset.lower().endswith(".dxf"):
            return None
        read = partial(pyogrio.read_dataframe, layer.dataset, INLINE_BLOCKS="FALSE")
        with np.errstate(invalid="ignore"):
            entities, blocks = read(layer="entities"), read(layer="blocks")
    for features in (entities, blocks):
        _check_coordinates(path, features)
    return entities, blocks


def read_curves(path: Path) -> dict[int, bytes]:
    """Return the WKB of the features that may have arcs, by row. `read_features` cuts arcs into sides."""
    if is_table(path) or _is_parquet(path):
        return {}
    with _vector_errors(path), _open_layer(path) as layer:
        shapes = pyogrio.read_arrow(layer.dataset, layer.own_name, columns=[])[1].columns[-1].to_pylist()
    kinds = (int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") % 1000 if wkb else 0 for wkb in shapes)
    return {row: shapes[row] for row, kind in enumerate(kinds) if kind >= FIRST_CURVE}


def plain_cause(error: Exception) -> str:
    """Return what GDAL or Arrow says of a file, without the SQL that failed or advice for programmers."""
    text = " ".join(str(error).split())
    if "not recognized as" in text:
        return "it is empty, damaged or in no known format"
    return (text.rpartition(" failed: ")[2] if "sqlite3" in text else text)[:300]


@contextmanager
def _vector_errors(path: Path) -> Iterator[None]:
    faults = (DataSourceError, DataLayerError, shapely.errors.GEOSException, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except (*faults, EOFError, OSError, ValueError, RecursionError, NotImplementedError) as error:
        raise TableError(f"cannot read {path}: {plain_cause(error)}") from error


def _check_coordinates(path: Path, features: GeoDataFrame) -> None:
    if not on_earth(features.geometry.to_numpy()):
        raise TableError(f"{path} has coordinates that are not numbers, or far too large")


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".geoparquet")


@contextmanager
def _open_layers(file: Path) -> Iterator[list[_Layer]]:
    if file.suffix.lower() == ".zip":
        yield _zipped_layers(file)
        return
    _refuse_unreadable(file, file.suffix)
    with gdal_path(file) as dataset:
        yield [_Layer(name, dataset, name, file.read_bytes) for name in _spatial_layers(dataset)]


def _spatial_layers(dataset: str) -> list[str]:
    return [name for name, geometry_type in pyogrio.list_layers(dataset) if geometry_type]


def _zipped_layers(file: Path) -> list[_Layer]:
    with zipfile.ZipFile(file) as archive:
        _check_archive(file, archive)
        names = [PurePosixPath(name.replace("\\", "/")) for name in archive.namelist()]
    # macOS adds a hidden twin of each file, and a file geodatabase is a folder.
    members = {
        each.parent if each.parent.suffix == ".gdb" else each for each in names if each.name[:1] != "."
    }
    layers = []
    for member in sorted(each for each in members if each.suffix.lower() in ZIPPED_SUFFIXES):
        dataset, content = f"/vsizip/{file.absolute()}/{member}", zipfile.Path(file, str(member)).read_bytes
        layers += [(member, name, dataset, content) for name in _spatial_layers(dataset)]
    if not layers:
        for member in members:
            _refuse_unreadable(file, member.suffix)
        raise TableError(f"{file} holds no vector file, such as a Shapefile or a GeoPackage: unpack it")
    own_names = [name for _, name, _, _ in layers]
    return [
        _Layer(name if own_names.count(name) == 1 else f"{member}/{name}", dataset, name, content)
        for member, name, dataset, content in layers
    ]


def _check_archive(file: Path, archive: zipfile.ZipFile) -> None:
    """Raise if an archive is locked or damaged. GDAL ignores its checksums, and would read wrong numbers."""
    if any(each.flag_bits & ZIP_ENCRYPTED for each in archive.infolist()):
        raise TableError(f"{file} needs a password: unpack it")
    with suppress(NotImplementedError):  # only GDAL can unpack Deflate64
        if damaged := archive.testzip():
            raise TableError(f"{file} is damaged: the checksum of {damaged!r} is wrong")


def _refuse_unreadable(file: Path, suffix: str) -> None:
    if suffix.lower() == ".dwg":
        raise TableError(f"{file} is a DWG drawing, which cannot be read: save it as DXF")
    if suffix.lower() in INTERLIS_SUFFIXES:
        raise TableError(
            f"{file} is INTERLIS, which cannot be read without its data model: convert it to a GeoPackage "
            f'with ili2gpkg or the QGIS plugin Model Baker, and name a layer, as "FILE{LAYER_MARK}grenzpunkt"'
        )


@contextmanager
def _open_layer(path: Path, name: str | None = None) -> Iterator[_Layer]:
    file, _, marked = str(path).partition(LAYER_MARK)
    with _open_layers(Path(file)) as layers:
        if not layers:
            raise TableError(f"{file} holds no geometry")
        if name := name or marked:
            chosen = [layer for layer in layers if Path(layer.name) == Path(name)]  # Windows turns slashes
        elif len(chosen := layers) > 1:
            info = partial(pyogrio.read_info, force_feature_count=True)
            chosen = [each for each in layers if info(each.dataset, each.own_name)["features"]] or layers[:1]
        if len(chosen) != 1:
            names = [layer.name for layer in layers]
            raise TableError(
                f'{file} has the layers {", ".join(names)}: name one, as "{file}{LAYER_MARK}{names[0]}"'
            )
        yield chosen[0]


def _read_layer(path: Path, layer: _Layer) -> GeoDataFrame:
    info = pyogrio.read_info(layer.dataset, layer.own_name)
    if info["driver"] in ("GeoJSON", "GeoJSONSeq"):
        _check_geojson(path, layer.content(), is_sequence=info["driver"] == "GeoJSONSeq")
    with np.errstate(invalid="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Could not parse column")  # as JSON; text serves as well
        features = pyogrio.read_dataframe(layer.dataset, layer.own_name, fid_as_index=True)
    declared, key = zip(info["fields"], info["dtypes"], strict=True), info["fid_column"]
    # With a null among them, these are read as reals.
    features = features.astype({name: NULLABLE[kind] for name, kind in declared if kind in NULLABLE})
    if key.lower() not in ("", "fid", "ogc_fid") and key not in features:  # a key that its owner has named
        features[key] = features.index
    return features


def _check_geojson(path: Path, content: bytes, *, is_sequence: bool) -> None:
    """GDAL passes over a feature or a geometry whose type is misspelt, and says nothing."""
    # Coordinates are not needed here, and would take ten times the file's size in memory.
    parse = partial(json.loads, strict=False, object_hook=lambda node: node | {"coordinates": None})
    lines = content.replace(b"\x1e", b"\n").splitlines() if is_sequence else [content]
    nodes: list[Any] = [parse(line) for line in lines if line.strip()]
    if is_collection := isinstance(nodes[0], dict) and isinstance(nodes[0].get("features"), list):
        nodes = nodes[0]["features"]
    for number, node in enumerate(nodes, 1):
        kind = node.get("type") if isinstance(node, dict) else None
        if kind != "Feature" and (is_collection or not GEOJSON_GEOMETRY.fullmatch(str(kind))):
            raise TableError(f"{path}: feature {number} has the type {str(kind)[:40]!r}, not 'Feature'")
        shapes = [node.get("geometry")]
        for shape in shapes:
            if isinstance(shape, dict):
                if not GEOJSON_GEOMETRY.fullmatch(kind := str(shape.get("type"))):
                    raise TableError(f"{path}: feature {number} has the unknown geometry type {kind[:40]!r}")
                shapes += parts if isinstance(parts := shape.get("geometries"), list) else []


def transformed(shapes: Geometries, source: CRS | None, target: CRS | None, what: str) -> Geometries:
    """Return shapes in the target CRS, or raise if PROJ knows only a rough way there.

    Shapes that name no CRS are taken to be in the target's. `what` names them in a message.
    """
    if source is None or target is None or source.equals(target, ignore_axis_order=True):
        return shapes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of the missing grid, which the error names
        ways = TransformerGroup(
            source,
            target,
            always_xy=True,
            allow_ballpark=False,
            area_of_interest=_area_of_interest(shapes, source),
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


def transformed_xy(xy: Floats, source: CRS | None, target: CRS | None, what: str) -> Floats:
    """Return coordinates in the target CRS, as `transformed` does shapes."""
    return np.asarray(shapely.get_coordinates(transformed(shapely.points(xy), source, target, what)))


def _area_of_interest(shapes: Geometries, crs: CRS) -> AreaOfInterest | None:
    """Return where shapes lie on the globe, since each region has its own best transformation."""
    xy = shapely.get_coordinates(shapes)
    if not len(xy) or crs.geodetic_crs is None:
        return None
    lon, lat = Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(*np.median(xy, axis=0))
    # Older versions of PROJ find no transformation for an area without extent.
    return AreaOfInterest(lon, lat, lon + 1e-4, lat + 1e-4) if abs(lon) < 180 and abs(lat) < 90 else None
