"""Reads a canton's true border points in the format of the Swiss Territorial Data Lab (STDL)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.detection.symbols import OUTDATED
from bornage.errors import TableError
from bornage.inputs.sheet_table import read_sheet_table
from bornage.inputs.vectors import layer_names, read_features, transformed
from bornage.layers.points import UNDETERMINED

FIELDS = {"code_type_": "code", "couleur": "colour", "echelle": "scale", "num_plan": "plan", "num_box": "box"}
SUFFIXES = (".shp", ".gpkg", ".geojson", ".fgb")
SCALES_FILE = "plan_scales.xlsx"
COLUMNS = ["category", "plan", "scale", "box", "geometry"]


@dataclass(frozen=True)
class PointTruth:
    """Holds a canton's true border points in three tables, with `category`, `plan`, `scale` and `box`."""

    points: GeoDataFrame
    """Survey points, which may lie a little beside their symbols."""
    symbols: GeoDataFrame
    """The outline of each symbol, outdated ones too."""
    boxes: GeoDataFrame
    """The areas that were digitised."""

    @property
    def outlined_boxes(self) -> GeoDataFrame:
        """The boxes in which every symbol is outlined. In the others, only points were classified."""
        return self.boxes[self.boxes["box"].isin(self.symbols["box"])]

    def only(self, column: str, values: list[str]) -> "PointTruth":
        """Return the rows whose `column` has one of the values, such as the truth of some plans."""
        return PointTruth(*(table[table[column].isin(values)] for table in self.tables))

    def in_crs(self, crs: CRS | None) -> "PointTruth":
        """Return the truth reprojected to a CRS."""
        return PointTruth(*(_in_crs(table, crs) for table in self.tables))

    @property
    def tables(self) -> tuple[GeoDataFrame, ...]:
        """The points, the symbols and the boxes."""
        return self.points, self.symbols, self.boxes


def read_truth(path: str | Path) -> PointTruth:
    """Read a file, or a folder of them. Each layer is known by what it holds, whatever its name.

    Without a layer of points, the centres of the valid symbols serve as such.
    """
    layers: dict[str, GeoDataFrame] = {}
    sources: dict[str, str] = {}
    for source, layer in _layers(Path(path)):
        if not (kind := _kind(layer)):
            continue
        if kind in layers:
            raise TableError(f"both {sources[kind]} and {source} hold true {kind}: keep one of them")
        layers[kind], sources[kind] = _normalise(layer, source, classed=kind != "boxes"), source
    if not layers.keys() & {"points", "symbols"}:
        raise TableError(f"{path} holds no points or polygons with the fields Code_type_ and Couleur")
    first = next(iter(layers.values()))
    crs = next((layer.crs for layer in layers.values() if layer.crs), None)
    points, symbols, boxes = (
        _in_crs(layers.get(kind, first[:0]), crs) for kind in ("points", "symbols", "boxes")
    )
    boxes["box"] = boxes["box"].fillna(pd.Series(boxes.index, boxes.index).map("unnamed {}".format))
    if points.empty:
        points = symbols[symbols["category"] != OUTDATED]
        points = points.set_geometry(shapely.centroid(points.geometry.to_numpy()), crs=crs)
    tables = _inherit_from_boxes(points, boxes), _inherit_from_boxes(symbols, boxes), boxes
    return PointTruth(*(_fill_scales(table, Path(path, SCALES_FILE)) for table in tables))


def _layers(path: Path) -> list[tuple[str, GeoDataFrame]]:
    files = [file for file in path.glob("[!.]*") if file.suffix.lower() in SUFFIXES]
    return [
        (f"{file.name} (layer {name})", read_features(file, name))
        for file in (sorted(files) if path.is_dir() else [path])
        for name in layer_names(file)
    ]


def _kind(layer: GeoDataFrame) -> str | None:
    given = {FIELDS.get(name.lower()): layer[name] for name in layer.columns}
    dimension = shapely.get_dimensions(layer.geometry.to_numpy()).max(initial=-1)
    if dimension == 0 and "code" in given:
        return "points"
    if dimension == 2 and "code" in given and not _text(given["code"]).fillna("0").eq("0").all():
        return "symbols"
    return "boxes" if dimension == 2 and given.keys() & {"plan", "box"} else None


def _text(values: pd.Series) -> pd.Series:
    """Numbers are stored now as text, now as integers and now as reals."""
    return values.astype("string").str.strip().str.removesuffix(".0").replace("", pd.NA)


def _normalise(layer: GeoDataFrame, source: str, *, classed: bool) -> GeoDataFrame:
    layer = layer[~(layer.geometry.isna() | layer.geometry.is_empty)]
    table = pd.DataFrame(layer).rename(columns=lambda name: FIELDS.get(name.lower(), f"_{name}"))
    table = table.reindex(columns=list(FIELDS.values())).apply(_text)
    scales = table["scale"].str.replace(r"^1\s*[:/]|[\s'’]", "", regex=True)  # noqa: RUF001
    table["scale"] = pd.to_numeric(scales, errors="coerce").astype(float).where(lambda scale: scale > 0)
    code, colour = table["code"], table["colour"].str.lower()
    names = code.map({"0": OUTDATED, "5": "5n"}).fillna(code + colour.fillna("")).fillna(UNDETERMINED)
    wrong = ~names.str.fullmatch(f"[1-4][nbr]|5n|{OUTDATED}|{UNDETERMINED}")
    if classed and wrong.any():
        raise TableError(
            f"{source}: feature {wrong.idxmax()} has the class {names[wrong.idxmax()]!r}, "
            "but Code_type_ runs from 0 to 5 and Couleur is n, b or r"
        )
    shapes = shapely.make_valid(shapely.force_2d(layer.geometry.to_numpy()))
    shapes = np.where(shapely.get_dimensions(shapes) == 0, shapely.centroid(shapes), shapes)
    table = GeoDataFrame(table.assign(category=names), geometry=shapes, crs=layer.crs)
    return table[COLUMNS].reset_index(drop=True)


def _in_crs(table: GeoDataFrame, crs: CRS | None) -> GeoDataFrame:
    shapes = transformed(table.geometry.to_numpy(), table.crs, crs, "the truth")
    return GeoDataFrame(table.drop(columns="geometry"), geometry=shapes, crs=crs or table.crs)


def _inherit_from_boxes(table: GeoDataFrame, boxes: GeoDataFrame) -> GeoDataFrame:
    """Take plan and scale from the enclosing box, since those of single features are often mistyped."""
    table = table.reset_index(drop=True)
    rows, around = boxes.sindex.query(shapely.centroid(table.geometry.to_numpy()), predicate="intersects")
    # Where boxes overlap, the one that the feature names.
    named = table["box"].fillna("").to_numpy()[rows] == boxes["box"].to_numpy()[around]
    order = np.lexsort((around, ~named))
    rows, first = np.unique(rows[order], return_index=True)
    given = boxes.iloc[around[order][first]].set_index(rows)
    return table.assign(
        **{name: given[name].reindex(table.index).fillna(table[name]) for name in COLUMNS[1:4]}
    )


def _fill_scales(table: GeoDataFrame, scales: Path) -> GeoDataFrame:
    """Fills in the scales that are still unknown from the table of plans."""
    plans = table["plan"][table["scale"].isna()].dropna().unique()
    if not len(plans) or not scales.is_file():
        return table
    entries = read_sheet_table(scales).describe([Path(f"{plan}.tif") for plan in plans])
    listed = table["plan"].map({plan: entry.scale for plan, entry in zip(plans, entries, strict=True)})
    return table.assign(scale=table["scale"].fillna(listed.astype(float)))
