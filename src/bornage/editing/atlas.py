"""What a result remembers of its sheets."""

import sqlite3
from collections.abc import Sequence
from typing import cast

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.editing.features import Feature, shapes_of
from bornage.ingestion import Sheet
from bornage.matching import Prepared
from bornage.matching.mosaic.origin import Origin
from bornage.settings import Markers, Settings
from bornage.storage.archive import read_archive, read_prepared


class Atlas:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.kept, self.sources = read_archive(db)
        self.sheets = {each.sheet.name: each.sheet for each in self.kept}
        self.home = self.kept[0].sheet
        self.placed = self.home.georeference.is_placed
        self.settings = Settings(markers=cast(Markers, self.kept[0].options["markers"].split()[-1]))
        self.references = self.sources.alone(list(self.sheets.values()))
        self._pixels = {name: Origin.of(sheet).pixel for name, sheet in self.sheets.items()}
        self._pages = shapely.STRtree([sheet.footprint for sheet in self.sheets.values()])
        self._prepared: dict[str, Prepared] = {}

    def prepared(self, name: str) -> Prepared:
        if name not in self._prepared:
            self._prepared[name] = read_prepared(self._db, name)
        return self._prepared[name]

    def sheet_of(self, feature: Feature) -> Sheet:
        return self.sheets.get(feature["sheet"], self.home)

    def pixels(self, features: Sequence[Feature]) -> Floats:
        """The side of a working pixel of each one's sheet, in the map's units."""
        return np.array([self._pixels[self.sheet_of(feature).name] for feature in features], float)

    def pixel(self, sheets: Sequence[Sheet]) -> float:
        return float(np.median([self._pixels[sheet.name] for sheet in sheets]))

    def under(self, shapes: Geometries) -> list[Sheet]:
        sheets = list(self.sheets.values())
        return [sheets[index] for index in np.unique(self._pages.query(shapes, "intersects")[1])]

    def name_sheets(self, features: Sequence[Feature], faces: Sequence[Feature]) -> None:
        """Gives what was drawn the sheet that it lies on, unless the sheets all lie on top of each other."""
        drawn = [each for each in features if each.fresh and each.shape is not None and not each["sheet"]]
        if drawn and (self.placed or len(self.sheets) == 1):
            names = [face["sheet"] for face in faces] or list(self.sheets)
            tree = shapely.STRtree(shapes_of(faces)) if faces else self._pages
            for feature, index in zip(drawn, tree.nearest(shapely.centroid(shapes_of(drawn))), strict=True):
                feature.values["sheet"] = names[index]
