"""An edited result, inside a transaction."""

import sqlite3
from collections.abc import Iterator
from functools import cache

from bornage.arrays import Geometries
from bornage.editing.atlas import Atlas
from bornage.editing.cadastre import UNUSED, Cadastre
from bornage.editing.columns import mend_columns, restore_columns
from bornage.editing.edits import Layer, Store, compared, read_features
from bornage.editing.features import Feature, shapes_of
from bornage.editing.fields import MARKED
from bornage.errors import CheckpointError
from bornage.layers import SCHEMAS
from bornage.output.update import Changes
from bornage.output.update.baseline import baseline, rebuilt
from bornage.output.update.table import Row, Table

NEEDED = {"faces": ("class",), "boundaries": (), "labels": ("text", "role")}


class Result:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.atlas = db, Atlas(db)
        tables = {name: table for name in SCHEMAS if (table := Table.of_layer(db, name))}
        for name, table in tables.items():
            mend_columns(table, name)
        for name, fields in NEEDED.items():
            if name not in tables:
                raise CheckpointError(f"its layer {name} was deleted or renamed")
            for field in fields:
                if field not in tables[name].fields:
                    raise CheckpointError(f"the field {field} of its layer {name} was deleted or renamed")
        self.notices: list[str] = []
        self.stores = {name: Store(name, table) for name, table in tables.items()}
        self.layers = {name: self._compared(name) for name in SCHEMAS}
        for name in MARKED:
            self.atlas.name_sheets(self.layers[name].features, self.layers["faces"].earlier)
        self.traced = cache(self._traced)
        self._deleted_items = self._items_but(self.layers["review"].features)
        """They count as dismissed, and are kept only in the hidden copy."""
        self.layers["review"].features += self._deleted_items

    @property
    def own_layers(self) -> dict[str, Table]:
        """Those that a person has added."""
        listed = self.db.execute("SELECT table_name, column_name FROM gpkg_geometry_columns ORDER BY 1")
        return {name: Table(self.db, name, column) for name, column in listed if name not in SCHEMAS}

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
        hidden = set(self._deleted_items)
        for name, store in self.stores.items():
            store.save([each for each in self.layers[name].features if each not in hidden], changes)

    def remember(self) -> None:
        """From now on, only what differs from the layers as they are is an edit."""
        ids = {item["id"] for item in self._deleted_items}
        items = [item for item in self._items_but([]) if item["id"] in ids]  # they may have moved since
        for name in (*MARKED, "review"):
            if table := Table.of_layer(self.db, name):
                rebuilt(self.db, name).copy_of(table)
        copy = rebuilt(self.db, "review")
        for item in items:
            copy.insert(Row(item.shape, item.values))

    def _last(self, name: str) -> Table:
        copy = rebuilt(self.db, name)
        return copy if copy.fields else baseline(self.db, name)

    def _items_but(self, present: list[Feature]) -> list[Feature]:
        """The other review items that bornage last left, as dismissed."""
        ids = {None, *(item["id"] for item in present)}
        listed = read_features(self._last("review"), "review") if "review" in self.stores else []
        return [
            Feature(item.shape, item.values | {"status": "dismissed"})
            for item in listed
            if item["id"] not in ids
        ]

    def _compared(self, name: str) -> Layer:
        """A layer that was deleted stays so. Faces that were all deleted are asked for anew."""
        present = self.stores[name].features if name in self.stores else []
        if name not in MARKED or name not in self.stores:
            return Layer(name, features=list(present))
        before = read_features(last := self._last(name), name)
        if lost := restore_columns(self.stores[name].table, last, name, before, present):
            self.notices.append(f"The layer {name} lacked {', '.join(lost)}: the earlier values are back.")
        if not present and name in ("faces", "parcels", "buildings"):
            present = [Feature(each.shape, dict(each.values)) for each in before]
        return compared(name, before, present)

    def _traced(self) -> Geometries:
        return shapes_of(read_features(baseline(self.db, "boundaries"), "boundaries"))
