"""Choose a file format by the destination's suffix, and write a result in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from geopandas import GeoDataFrame

from bornage.errors import OutputError
from bornage.layers import SCHEMAS, Layers, Schema, concat_layers
from bornage.output import geojson, geopackage, shapefile
from bornage.output.atomic import check_closed, check_free, staged
from bornage.output.styles import STYLES, Style, qgis_style


@dataclass(frozen=True)
class _Format:
    write: Callable[[str, GeoDataFrame, Path, str], None]
    """Writes one named layer to its file, given its type of geometry."""
    one_file: bool = False
    companions: Callable[[Path], list[Path]] = lambda file: []
    """The files that readers take to belong to a file of this format."""

    def file(self, path: Path, layer: str) -> Path:
        return path if self.one_file else path.with_stem(f"{path.stem}_{layer}")

    def main_files(self, path: Path, layers: Iterable[str]) -> list[Path]:
        return list(dict.fromkeys(self.file(path, layer) for layer in layers))

    def all_files(self, path: Path, layers: Iterable[str] = SCHEMAS) -> list[Path]:
        return [each for file in self.main_files(path, layers) for each in (file, *self.companions(file))]


FORMATS = {
    ".gpkg": _Format(geopackage.write, one_file=True, companions=geopackage.companions),
    ".geojson": _Format(geojson.write),
    ".shp": _Format(shapefile.write, companions=shapefile.companions),
    ".parquet": _Format(lambda name, layer, file, _: layer.to_parquet(file, index=False)),
}


def check_destination(path: str | PathLike[str], *, overwrite: bool, layers: Iterable[str] = SCHEMAS) -> None:
    """Raise now the `OutputError` that `write_layers` would raise after the long work."""
    path, chosen = _choose(Path(path))
    check_free(path, files := chosen.all_files(path, layers), overwrite=overwrite)
    check_closed(files)


def write_layers(layers: Layers, path: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write every layer, all or nothing, and return the files to open: one GeoPackage, or one a layer."""
    return write_custom(concat_layers([layers]), path, schemas=SCHEMAS, styles=STYLES, overwrite=overwrite)


def write_custom(
    layers: Layers,
    path: str | PathLike[str],
    *,
    schemas: Mapping[str, Schema],
    styles: Mapping[str, Style],
    overwrite: bool = False,
) -> list[Path]:
    """Do what `write_layers` does for other layers than a cadastre's. Each has a schema and a style."""
    path, chosen = _choose(Path(path))
    with staged(path, chosen.all_files(path, layers), overwrite=overwrite) as draft:
        if chosen.one_file:
            write_geopackage(layers, draft, schemas, styles)
        for name, layer in () if chosen.one_file else layers.items():
            chosen.write(name, layer, chosen.file(draft, name), schemas[name].geometry_type)
    return chosen.main_files(path, layers)


def write_geopackage(
    layers: Layers, file: Path, schemas: Mapping[str, Schema] = SCHEMAS, styles: Mapping[str, Style] = STYLES
) -> None:
    """Write layers and their styles to a new GeoPackage, which lies in a folder for drafts."""
    for name, layer in layers.items():
        geopackage.write(name, layer, file, schemas[name].geometry_type)
    geopackage.write_styles(file, {name: qgis_style(styles[name], schemas[name]) for name in layers})


def _choose(path: Path) -> tuple[Path, _Format]:
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise OutputError(f"cannot write {path}: its name must end in one of {', '.join(FORMATS)}")
    chosen = FORMATS[suffix]
    # GDAL gives the parts of a Shapefile lower-case suffixes, whatever it is asked for.
    return (path if chosen.one_file else path.with_suffix(suffix)), chosen
