"""Opens ground truth of any kind (layers, masks, tables or STDL's files) for training and scoring."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.errors import TableError
from bornage.evaluation import masks
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.evaluation.result_layers import FIELDS, is_stale, sheet_features, sheets_named
from bornage.evaluation.stdl import FIELDS as STDL_FIELDS
from bornage.evaluation.stdl import PointTruth, read_truth
from bornage.inputs.tables import NUMBER_WORD, find_column, is_table
from bornage.inputs.vectors import LAYER_MARK, layer_names, read_features
from bornage.layers import FACE_CLASSES, LABEL_ROLES, UNDETERMINED, Layers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    """Ground truth from one file: either STDL's border points, or layers, or a mask."""

    points: PointTruth | None = None
    """STDL's border points."""
    layers: Layers | None = None
    mask: Path | None = None

    @property
    def sheets(self) -> set[str]:
        """The names of the sheets that its features belong to."""
        return sheets_named(self.layers or {})

    def as_drawn(self) -> "Truth":
        """Return the truth without faces joined from several sheets, as no scan shows one whole."""
        faces = (self.layers or {}).get("faces")
        if faces is None or not {"sheet", "sheets"} <= set(faces.columns):
            return self
        joined = faces["sheets"].notna() & faces["sheet"].notna() & faces["sheets"].ne(faces["sheet"])
        return replace(self, layers={**(self.layers or {}), "faces": faces[~joined]})

    def on(self, grid: PixelGrid) -> SheetFeatures:
        """Return the true features that lie on a sheet, in its pixels."""
        return masks.read_mask(self.mask, grid) if self.mask else sheet_features(self.layers or {}, grid)


def open_truth(path: Path) -> Truth:
    """Open a file or folder of truth, and tell its kind from its name and its layers."""
    file = Path(str(path).partition(LAYER_MARK)[0])
    if not file.exists():
        raise TableError(f"cannot read the truth: there is no {file}")
    if path.is_dir():
        return Truth(read_truth(path))
    if path.suffix.lower() in masks.SUFFIXES:
        return Truth(mask=path)
    if is_table(path):
        return Truth(layers=read_truth_table(path))
    names = layer_names(file) if file == path else []
    if own := {name.lower(): name for name in names if name.lower() in FIELDS}:
        layers = {name: read_features(path, given) for name, given in own.items()}
    else:
        layers = {name: read_features(path, name) for name in names}
        layers = layers or {"": read_features(path)}
    if any(field.lower() in STDL_FIELDS for table in layers.values() for field in table.columns) and not (
        own.keys() - {"border_points"}
    ):
        return Truth(read_truth(file))
    layers = {name: _in_lower_case(table) for name, table in layers.items()}
    if is_stale(layers):
        log.warning(
            "the boundaries of %s differ from its faces: after editing them, run `bornage rebuild`", path
        )
    layers = layers if own else _as_faces(path, layers)
    classes = layers["faces"].get("class") if "faces" in layers else None
    given = set() if classes is None else {str(name).strip().lower() for name in classes.dropna()}
    if unknown := given - {"", *FACE_CLASSES}:
        log.warning(
            "%s has classes that are not scored, such as %r: ours are %s",
            path,
            min(unknown),
            ", ".join(FACE_CLASSES),
        )
    return Truth(layers=layers)


def _in_lower_case(table: GeoDataFrame) -> GeoDataFrame:
    """A Shapefile's fields are often in capitals."""
    return table.rename(columns={name: name.lower() for name in table.columns if name.lower() not in table})


def _as_faces(path: Path, layers: Layers) -> Layers:
    """Take a lone layer of polygons for faces, whatever its name."""
    (table, *more) = layers.values()
    if more or shapely.get_dimensions(table.geometry.to_numpy()).max(initial=0) < 2:
        raise TableError(
            f"{path} holds no truth: neither the layers of a result, nor one layer of polygons, "
            "nor points with the fields Code_type_ and Couleur"
        )
    return {"faces": table}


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


def read_truth_table(path: Path) -> Layers:
    """Read a table of true numbers or border points as the layer `labels` or `border_points`."""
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
