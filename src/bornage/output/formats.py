"""Choose a file format by the destination's suffix, and write a result in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from geopandas import GeoDataFrame

from bornage.errors import OutputError
from bornage.layers import SCHEMAS, Layers, Schema, concat_layers
from bornage.output import geojson, geopackage, shapefile
from bornage.output.atomic import check_closed, check_free, hidden_folder, staged
from bornage.output.database import Annex, opened
from bornage.output.parts import gathered
from bornage.output.styles import STYLES, Style, qgis_style
from bornage.output.update import Changes, Motion, apply_update, record_baseline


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
    """`write_layers` for other layers than a cadastre's. Each has a schema and a style."""
    path, chosen = _choose(Path(path))
    with staged(path, chosen.all_files(path, layers), overwrite=overwrite) as draft:
        for name, layer in layers.items():
            chosen.write(name, layer, chosen.file(draft, name), schemas[name].geometry_type)
        if chosen.one_file:
            geopackage.write_styles(draft, {name: qgis_style(styles[name], schemas[name]) for name in layers})
    return chosen.main_files(path, layers)


def write_parts(
    parts: Iterable[Layers],
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    drafts: Path | None = None,
    annex: Annex | None = None,
) -> list[Path]:
    """`write_layers` for a result that comes part by part. Only a GeoPackage is never whole in memory.

    One that is given an `annex` can be updated.
    """
    path, chosen = _choose(Path(path))
    if not chosen.one_file:
        return write_layers(gathered(parts), path, overwrite=overwrite)
    with staged(path, chosen.all_files(path), overwrite=overwrite, drafts=drafts) as draft:
        geopackage.write_parts(parts, draft)
        geopackage.write_styles(draft, {name: qgis_style(STYLES[name], SCHEMAS[name]) for name in SCHEMAS})
        if annex:
            with opened(draft, failure=f"cannot write {path}") as db:
                db.execute("BEGIN")
                annex(db)
                record_baseline(db)
    return [path]


def check_updatable(path: Path) -> None:
    if not _choose(path)[1].one_file:
        raise OutputError(f"cannot update {path}: only a .gpkg result can be updated")
    if not path.is_file():
        raise OutputError(f"cannot update {path}: there is no such file; leave out --update to make it")
    check_free(path, [path], overwrite=True)
    with opened(path, failure=f"cannot update {path}") as db:
        db.execute("BEGIN")
        db.execute("UPDATE gpkg_contents SET last_change = last_change")  # a trial, as in `check_free`
        db.rollback()


def update_parts(
    parts: Iterable[Layers],
    path: Path,
    annex: Annex,
    *,
    drafts: Path | None = None,
    motions: Mapping[str, Motion] | None = None,
) -> Changes:
    """Makes a GeoPackage the result of these parts, but for its user's edits. It is all or nothing."""
    with hidden_folder(path, drafts) as folder:
        geopackage.write_parts(parts, folder / path.name)
        return apply_update(folder / path.name, path, annex, motions or {})


def _choose(path: Path) -> tuple[Path, _Format]:
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise OutputError(f"cannot write {path}: its name must end in one of {', '.join(FORMATS)}")
    chosen = FORMATS[suffix]
    # GDAL gives the parts of a Shapefile lower-case suffixes, whatever it is asked for.
    return (path if chosen.one_file else path.with_suffix(suffix)), chosen
