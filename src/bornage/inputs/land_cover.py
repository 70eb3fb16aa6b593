"""Reads today's buildings and still waters, in which a border point has nothing to mark it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Floats, Geometries, Mask
from bornage.errors import TableError
from bornage.inputs.tables import heading_key
from bornage.inputs.vectors import LAYER_MARK, read_features, transformed

if TYPE_CHECKING:
    from bornage.ingestion import Sheet

GROWN_M = 0.2
"""A point on a wall counts as in the building."""
CLASS_FIELD = "ch_descr_f"
WANTED = (
    r"(batiment|bati|building|(offenes)?geba(e)?ude|edifici(o)?|fabbricat[oi])s?"
    r"|(eaux?)*stagnantes?|(still|stagnant|standing)water|stehende[sr]?gewae?sser|gewae?sserstehendes"
    r"|(acque)?specchio(d|di)?acqua"
)
"""The classes, in lower case without accents or punctuation."""
BUILDING_FIELDS = "building|egid|regblegid|gwregid"
"""Only a layer of buildings has such a field filled for every polygon."""
ID_FIELDS = r"[a-z]{0,6}id|no|nr|num(ber|ero|mer)?"
ALL_THE_LAND = 0.9
FEW_POLYGONS = 5
"""More polygons that fill this share of their hull are all the land, not its buildings and ponds."""
LARGEST_BUILDING_M2 = 5_000
"""Most of the area of a layer of buildings lies in polygons that are smaller."""


@dataclass(frozen=True, eq=False)
class LandCover:
    """Holds the polygons of buildings and still water, with the name of their file."""

    name: str
    shapes: Geometries
    crs: CRS | None
    _trees: dict[str, shapely.STRtree] = field(default_factory=dict, repr=False)

    def holds(self, sheet: "Sheet", px: Floats) -> Mask:
        """Return which of a sheet's points lie in a building or in still water."""
        xy = sheet.to_map(px)
        reaches = np.hypot(*(sheet.to_map(px + np.array([0, GROWN_M / (sheet.pixel_m or np.inf)])) - xy).T)
        inside = self._tree(sheet).query(shapely.points(xy), "dwithin", reaches)[0]
        return np.isin(np.arange(len(px)), inside)

    def reaches(self, sheet: "Sheet") -> bool:
        """Return whether any of it lies on a sheet. It raises if it cannot be taken into the sheet's CRS."""
        return len(self._tree(sheet).query(sheet.footprint, "intersects")) > 0

    def _tree(self, sheet: "Sheet") -> shapely.STRtree:
        crs = sheet.georeference.crs
        if (key := crs.srs if crs else "") not in self._trees:
            shapes = transformed(self.shapes, self.crs, crs, f"the land cover {self.name}")
            self._trees[key] = shapely.STRtree(shapes)
        return self._trees[key]


def read_land_cover(path: Path) -> LandCover:
    """Read the polygons that a field names as buildings or still water.

    Where no field does, all polygons count only if nothing suggests that some are other land.
    """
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
    elif cause := _other_land(path, features):
        raise TableError(
            f"the land cover {path} {cause}, and no field says building or still water: add a text field "
            "that does, or keep only those polygons, in a file or layer named buildings"
        )
    return LandCover(str(path), shapes, features.crs)


def _other_land(path: Path, features: GeoDataFrame) -> str | None:
    """Why polygons without a known class cannot all be taken for buildings, if there is a reason."""
    file, _, layer = str(path).partition(LAYER_MARK)
    fields = features.drop(columns=features.geometry.name)
    if any(re.fullmatch(WANTED, heading_key(word)) for word in re.split(r"[\W_]", layer or Path(file).stem)):
        return None
    if any(
        re.fullmatch(BUILDING_FIELDS, heading_key(name)) and own.notna().all() for name, own in fields.items()
    ):
        return None
    if features.crs and features.crs.is_geographic:
        features = features.to_crs(features.estimate_utm_crs())
    areas = shapely.area(shapes := features.geometry.to_numpy())
    if (
        len(shapes) > FEW_POLYGONS
        and areas.sum() > ALL_THE_LAND * shapely.geometrycollections(shapes).convex_hull.area
    ):
        return "covers all the land"
    for name, values in fields.dropna(axis=1, how="all").items():
        is_id = re.fullmatch(ID_FIELDS, heading_key(name)) and values.is_unique
        if not (is_id or (pd.api.types.is_float_dtype(values) and (values % 1).any())):
            return f"may have classes in its field {name}, such as {str(values.dropna().iloc[0])[:40]!r}"
    return (
        "has polygons too large for buildings"
        if areas[areas > LARGEST_BUILDING_M2].sum() > areas.sum() / 2
        else None
    )


def _wanted(texts: pd.Series) -> Mask:
    plain = texts.astype("string").str.normalize("NFKD").str.lower().str.replace("[^a-z]", "", regex=True)
    wanted: Mask = plain.str.fullmatch(WANTED).to_numpy(bool, na_value=False)
    return wanted
