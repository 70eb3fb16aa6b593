"""Today's buildings and still waters, in which a border point has nothing to mark it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from bornage.arrays import Floats, Geometries, Mask
from bornage.errors import TableError
from bornage.inputs.vectors import read_features, transformed

if TYPE_CHECKING:
    from bornage.ingestion import Sheet

GROWN_M = 0.2
"""A point on a wall counts as in the building."""
CLASS_FIELD = "ch_descr_f"
WANTED = (
    r"(batiment|building|(offenes)?geba(e)?ude|edificio)s?"
    r"|(eaux?)*stagnantes?|(still|stagnant|standing)water|stehende[sr]?gewae?sser|gewae?sserstehendes"
)
"""The classes, in lower case without accents or punctuation."""
ALL_THE_LAND = 0.9
FEW_POLYGONS = 5
"""More polygons that fill this share of their hull are all the land, not its buildings and ponds."""


@dataclass(frozen=True, eq=False)
class LandCover:
    name: str
    shapes: Geometries
    crs: CRS | None
    _trees: dict[str, shapely.STRtree] = field(default_factory=dict, repr=False)

    def holds(self, sheet: "Sheet", px: Floats) -> Mask:
        """Which of a sheet's points lie in a building or in still water."""
        xy = sheet.to_map(px)
        reaches = np.hypot(*(sheet.to_map(px + np.array([0, GROWN_M / (sheet.pixel_m or np.inf)])) - xy).T)
        inside = self._tree(sheet).query(shapely.points(xy), "dwithin", reaches)[0]
        return np.isin(np.arange(len(px)), inside)

    def reaches(self, sheet: "Sheet") -> bool:
        """Whether any of it lies on a sheet. Raises if it cannot be taken into the sheet's CRS."""
        return len(self._tree(sheet).query(sheet.footprint, "intersects")) > 0

    def _tree(self, sheet: "Sheet") -> shapely.STRtree:
        crs = sheet.georeference.crs
        if (key := crs.srs if crs else "") not in self._trees:
            shapes = transformed(self.shapes, self.crs, crs, f"the land cover {self.name}")
            self._trees[key] = shapely.STRtree(shapes)
        return self._trees[key]


def read_land_cover(path: Path) -> LandCover:
    """Where a field names buildings or still water, only those polygons count. Otherwise all do."""
    features = read_features(path)
    features = features[shapely.get_dimensions(features.geometry.to_numpy()) == 2]
    if features.empty:
        raise TableError(f"the land cover {path} holds no polygons")
    shapes = features.geometry.to_numpy()
    wanted = {
        str(name).lower(): _wanted(texts)
        for name, texts in features.select_dtypes(["string", "object"]).items()
    }
    chosen = wanted.get(CLASS_FIELD, max(wanted.values(), key=np.sum, default=np.zeros(0, bool)))
    if chosen.any() or CLASS_FIELD in wanted:
        shapes = shapes[chosen]
    elif len(shapes) > FEW_POLYGONS and (
        shapely.area(shapes).sum() > ALL_THE_LAND * shapely.geometrycollections(shapes).convex_hull.area
    ):
        raise TableError(
            f"the land cover {path} covers all the land, and no field says batiment or eau_stagnante: "
            "keep only buildings and still water in it"
        )
    return LandCover(str(path), shapes, features.crs)


def _wanted(texts: pd.Series) -> Mask:
    plain = texts.astype("string").str.normalize("NFKD").str.lower().str.replace("[^a-z]", "", regex=True)
    wanted: Mask = plain.str.fullmatch(WANTED).to_numpy(bool, na_value=False)
    return wanted
