"""Keeps the log of a result's edits."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.storage.features import ON_MAP, Feature, Region, SpatialIndex, Values, from_json, to_json

Action = Literal["add", "delete", "move", "set", "reset"]
Transform = Callable[[Floats], Floats]
_COLUMNS = "action, layer, fields, feature, geometry, target, sheet, scope, step, id"


@dataclass(frozen=True, eq=False)
class Operation:
    """An operation is one edit of one feature, which it knows by its place and not by an id."""

    action: Action
    """`reset` hands the fields that `values` names back to bornage."""
    layer: str
    geometry: Any
    """The feature's shape on the map when it was edited."""
    values: Values = field(default_factory=dict)
    """The fields that a person set. None empties one."""
    feature: Values = field(default_factory=dict)
    """The feature's other fields at that time."""
    target: Any = None
    """The shape that `move` gives it."""
    sheet: str | None = None
    """The sheet in whose pixels it is anchored. An edit of a survey point has none, and stays on the map."""
    scope: str = ON_MAP
    step: int = 0
    """The operations of one rebuild, or one call, share a step and are undone together."""
    id: int = 0

    @property
    def shape(self) -> Any:
        """The feature's shape after the operation."""
        return self.geometry if self.target is None else self.target

    @property
    def original(self) -> Feature:
        """The feature as it was before the operation."""
        return Feature(self.geometry, self.feature, self.scope)


class OperationLog:
    """Holds each shape in its sheet's pixels, and a copy on the map that is exactly what was drawn."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._index = db, SpatialIndex(db, "bornage_operations")

    def create(self) -> None:
        """Make the empty log."""
        self._db.execute(
            "CREATE TABLE bornage_operations (id INTEGER PRIMARY KEY AUTOINCREMENT, step INTEGER, "
            "action TEXT, layer TEXT, sheet TEXT, scope TEXT, geometry BLOB, target BLOB, fields TEXT, "
            "feature TEXT, geometry_px BLOB, target_px BLOB)"
        )
        self._db.execute("CREATE INDEX bornage_operations_by_scope ON bornage_operations (scope)")
        self._index.create()

    def append(
        self,
        operations: Sequence[Operation],
        to_pixels: Callable[[str], Transform],
        *,
        is_new_step: bool = True,
    ) -> None:
        """Add operations to one step. `to_pixels` gives the transform from the map for a sheet's name."""
        step, stored = self._last_step() + is_new_step, []
        for each in operations:
            shapes = np.array([each.geometry, each.target], object)
            in_pixels = shapely.transform(shapes, to_pixels(each.sheet)) if each.sheet else [None, None]
            cursor = self._db.execute(
                "INSERT INTO bornage_operations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(step, each.action, each.layer, each.sheet, each.scope, *shapely.to_wkb(shapes)),
                    *(to_json(each.values), to_json(each.feature), *shapely.to_wkb(in_pixels)),
                ),
            )
            stored.append(replace(each, id=cursor.lastrowid or 0))
        self._enter(stored)

    def all(self) -> list[Operation]:
        """Return the whole log, oldest first."""
        return self._select("1", ())

    def last_step(self) -> list[Operation]:
        """Return the operations that were added last."""
        return self._select("step = ?", (self._last_step(),))

    def of_scope(self, scope: str) -> list[Operation]:
        """Return the operations of one scope."""
        return self._select("scope = ?", (scope,))

    def of_sheet(self, name: str | None) -> list[Operation]:
        """Return the operations that are anchored in a sheet, or with None those on the map."""
        return self._select("sheet IS ?", (name,))

    def in_region(self, region: Region) -> list[Operation]:
        """Return the operations whose boxes touch a region."""
        return self._select(f"id IN ({self._index.ids}) AND +scope = :scope", self._index.parameters(region))

    def remove(self, operations: Iterable[Operation]) -> None:
        """Take operations out of the log."""
        ids = [each.id for each in operations]
        self._db.executemany("DELETE FROM bornage_operations WHERE id = ?", ((each,) for each in ids))
        self._index.remove(ids)

    def in_pixels(self, operations: Sequence[Operation]) -> list[Any]:
        """Return the geometry and the target of each operation in its sheet's pixels."""
        rows = self._db.execute(
            "SELECT geometry_px, target_px FROM json_each(?) AS ids "
            "JOIN bornage_operations AS log ON log.id = ids.value ORDER BY ids.key",
            (json.dumps([each.id for each in operations]),),
        )
        return [shapely.from_wkb(np.array(row, object)) for row in rows]

    def rewrite(self, operations: Sequence[Operation], in_pixels: Sequence[Any]) -> None:
        """Give logged operations other anchors. Their order stays."""
        self._db.executemany(
            "UPDATE bornage_operations SET (sheet, scope, geometry, target, geometry_px, target_px) = "
            "(?, ?, ?, ?, ?, ?) WHERE id = ?",
            (
                (each.sheet, each.scope, *shapely.to_wkb([each.geometry, each.target, *pixels]), each.id)
                for each, pixels in zip(operations, in_pixels, strict=True)
            ),
        )
        self._enter(operations)

    def _enter(self, operations: Sequence[Operation]) -> None:
        both = [shapely.GeometryCollection([each.geometry, each.shape]) for each in operations]
        ids, scopes = [each.id for each in operations], [each.scope for each in operations]
        self._index.put(ids, np.array(both, object), scopes)

    def _last_step(self) -> int:
        last = self._db.execute("SELECT step FROM bornage_operations ORDER BY id DESC LIMIT 1").fetchone()
        return int(last[0]) if last else 0

    def _select(self, condition: str, values: Any) -> list[Operation]:
        query = f"SELECT {_COLUMNS} FROM bornage_operations WHERE {condition} ORDER BY id"
        rows = self._db.execute(query, values).fetchall()
        shapes = shapely.from_wkb(np.array([row[4:6] for row in rows], object))
        return [
            Operation(action, layer, geometry, from_json(values), from_json(feature), target, *rest)
            for (action, layer, values, feature, _, _, *rest), (geometry, target) in zip(
                rows, shapes, strict=True
            )
        ]
