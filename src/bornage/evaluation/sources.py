"""Opens a truth of any kind, for training and for scoring alike."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from geopandas import GeoDataFrame

from bornage.errors import TableError
from bornage.evaluation import masks
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.evaluation.result_layers import FIELDS, is_stale, sheet_features, sheets_named
from bornage.evaluation.truth import FIELDS as STDL_FIELDS
from bornage.evaluation.truth import PointTruth, read_truth
from bornage.evaluation.truth_tables import read_listed
from bornage.inputs.tables import is_table
from bornage.inputs.vectors import LAYER_MARK, layer_names, read_features
from bornage.layers import FACE_CLASSES, Layers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Truth:
    """One of the three is given."""

    points: PointTruth | None = None
    """STDL's border points."""
    layers: Layers | None = None
    mask: Path | None = None

    @property
    def sheets(self) -> set[str]:
        """Those that its features name."""
        return sheets_named(self.layers or {})

    def as_drawn(self) -> "Truth":
        """Without the faces that are joined from several sheets, since no scan shows all of one."""
        faces = (self.layers or {}).get("faces")
        if faces is None or not {"sheet", "sheets"} <= set(faces.columns):
            return self
        joined = faces["sheets"].notna() & faces["sheet"].notna() & faces["sheets"].ne(faces["sheet"])
        return replace(self, layers={**(self.layers or {}), "faces": faces[~joined]})

    def on(self, page: PixelGrid) -> SheetFeatures:
        return masks.read_mask(self.mask, page) if self.mask else sheet_features(self.layers or {}, page)


def open_truth(path: Path) -> Truth:
    file = Path(str(path).partition(LAYER_MARK)[0])
    if not file.exists():
        raise TableError(f"cannot read the truth: there is no {file}")
    if path.is_dir():
        return Truth(read_truth(path))
    if path.suffix.lower() in masks.SUFFIXES:
        return Truth(mask=path)
    if is_table(path):
        return Truth(layers=read_listed(path))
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
    """A lone layer of polygons, whatever its name."""
    (table, *more) = layers.values()
    if more or shapely.get_dimensions(table.geometry.to_numpy()).max(initial=0) < 2:
        raise TableError(
            f"{path} holds no truth: neither the layers of a result, nor one layer of polygons, "
            "nor points with the fields Code_type_ and Couleur"
        )
    return {"faces": table}
