"""An edited result, inside a transaction."""

import sqlite3
from collections.abc import Iterator
from functools import cache

from bornage.arrays import Geometries
from bornage.correction.atlas import Atlas
from bornage.correction.cadastre import UNUSED, Cadastre
from bornage.correction.edits import Layer, Store, compared, read_features
from bornage.correction.features import Feature, shapes_of
from bornage.correction.fields import MARKED
from bornage.errors import SpoolError
from bornage.layers import SCHEMAS
from bornage.output.update import Changes
from bornage.output.update.baseline import baseline, rebuilt
from bornage.output.update.table import Table

NEEDED = {"faces": ("sheet", "class"), "boundaries": ("sheet",), "labels": ("sheet", "text", "role")}


class Result:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.atlas = db, Atlas(db)
        tables = {name: table for name in SCHEMAS if (table := Table.of_layer(db, name))}
        for name, fields in NEEDED.items():
            for field in fields:
                if name not in tables or field not in tables[name].fields:
                    what = f"the field {field} of its" if name in tables else "its"
                    raise SpoolError(f"{what} layer {name} was deleted or renamed")
        self.stores = {name: Store(name, table) for name, table in tables.items()}
        self.layers = {name: self._compared(name) for name in SCHEMAS}
        for name in MARKED:
            self.atlas.name_sheets(self.layers[name].features, self.layers["faces"].earlier)
        self.traced = cache(self._traced)

    def cadastres(self) -> Iterator[Cadastre]:
        """What the caller does to each is part of the result once the next one is asked for."""
        sheets = list(self.atlas.sheets.values())
        if self.atlas.placed or len(sheets) == 1:
            yield Cadastre(self.atlas, sheets, self.layers)
            return
        own = {name: layer.by_sheet() for name, layer in self.layers.items()}
        for sheet in sheets:
            layers = {name: own[name].setdefault(sheet.name, Layer(name)) for name in own}
            cadastre = Cadastre(self.atlas, [sheet], layers)
            for name in MARKED if sheet is sheets[0] else ():
                for stray in (
                    each
                    for key in own[name].keys() - self.atlas.sheets.keys()
                    for each in own[name][key].features
                ):
                    message = f"This feature of {name} was not used: name its scan in the field sheet."
                    cadastre.tell(UNUSED, stray, message)
            yield cadastre
        for name, layer in self.layers.items():
            layer.features = [feature for part in own[name].values() for feature in part.features]

    def save(self, changes: Changes) -> None:
        for name, store in self.stores.items():
            store.save(self.layers[name].features, changes)

    def remember(self) -> None:
        """From now on, only what differs from the layers as they are is an edit."""
        for name in MARKED:
            if table := Table.of_layer(self.db, name):
                rebuilt(self.db, name).copy_of(table)

    def _compared(self, name: str) -> Layer:
        """A layer that was deleted stays so. Faces that were all deleted are asked for anew."""
        present = self.stores[name].features if name in self.stores else []
        if name not in MARKED or name not in self.stores:
            return Layer(name, features=list(present))
        last = rebuilt(self.db, name)
        before = read_features(last if last.fields else baseline(self.db, name), name)
        if not present and name in ("faces", "parcels", "buildings"):
            present = [Feature(each.shape, dict(each.values)) for each in before]
        return compared(name, before, present)

    def _traced(self) -> Geometries:
        return shapes_of(read_features(baseline(self.db, "boundaries"), "boundaries"))
