"""The features of a result as the engine holds them, and the hidden table in which it finds them by place.

The table holds each layer twice, and the two share most rows: as it was `matched` from the sheets with no
edit, and as it was last `written` for the user. A user's layer that differs from the second was edited.
"""

import base64
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import shapely

from bornage.arrays import Floats, Geometries, Mask
from bornage.errors import MAX_COORDINATE
from bornage.layers import SCHEMAS, Layers

MARK_FIELD = "edited"
NEW, SHAPE = "new", "shape"
"""The other marks of a person's edits are the names of fields."""
DRAWN = frozenset({NEW, SHAPE})
REBUILT = "rebuilt"
"""The mark of a feature that changed only because another was edited."""

ON_MAP = ""
"""The scope of all sheets that have a georeference. Any other sheet is a scope by itself, under its name."""
NUMBER_CHECKS, UNUSABLE = "/numbers", "/unusable"
"""The scopes of the review items about a whole commune, and of features that lie nowhere with theirs."""
HIDDEN = -1
"""The `fid` of a feature that was written for a layer which the user has deleted."""
BATCH_ROWS = 5000
MOST_BOXES = 100
"""A region of more boxes has its neighbouring ones merged, or each feature would be found many times."""

Values: TypeAlias = dict[str, Any]
Version: TypeAlias = Literal["matched", "written"]
_CONDITIONS = {"matched": "matched", "written": "+fid IS NOT NULL"}
"""The plus keeps SQLite from walking the index of ids, which holds nearly every row."""


@dataclass(eq=False, slots=True)
class Feature:
    """A feature is never changed in place, so that one which no edit reaches stays the stored row."""

    shape: Any
    """It is flat, and None if there is none that could be used."""
    values: Values
    """A field that is null is absent."""
    scope: str = ON_MAP
    fid: int = 0
    row: int = 0
    """Its row in the hidden table, if it is just what that holds."""

    def __getitem__(self, name: str) -> Any:
        """Return a field's value. One that holds only spaces is null."""
        value = self.values.get(name)
        return (value.strip() or None) if isinstance(value, str) else value

    @property
    def marks(self) -> set[str]:
        """What a person has edited in it: `NEW`, `SHAPE` and the names of fields."""
        text = self.values.get(MARK_FIELD)
        return set(str(text).replace(",", " ").split()) - {REBUILT} if text else set()

    def having(self, values: Values, shape: shapely.Geometry | None = None) -> "Feature":
        """Return the feature with these values and this shape, or itself if nothing differs."""
        if shape is None and all(self.values.get(name) == value for name, value in values.items()):
            return self
        merged = without_nulls(self.values | values)
        return Feature(self.shape if shape is None else shape, merged, self.scope)

    def marked(self, marks: Iterable[str]) -> "Feature":
        """Return the feature with these marks in place of its own."""
        ranked = sorted(set(marks), key=lambda each: (each not in DRAWN, each))
        return self.having({MARK_FIELD: ", ".join(ranked) or None}) if {*ranked} != self.marks else self

    def rebuilt(self, values: Values, shape: shapely.Geometry | None = None) -> "Feature":
        """Return it with what follows from edits. A shape that only gains vertices is no change to mark."""
        changed = self.having(values, shape)
        if changed.values == self.values and (shape is None or is_congruent(shape, self.shape)):
            return changed
        return changed.having({MARK_FIELD: self[MARK_FIELD] or REBUILT})


def without_nulls(values: Values) -> Values:
    """Return the fields that have a value."""
    return {name: value for name, value in values.items() if value is not None}


def shapes_of(features: Iterable[Any]) -> Geometries:
    """Return the `shape` of each feature, in an array."""
    return np.array([feature.shape for feature in features], object)


def valid_shapes(features: Iterable[Any]) -> Geometries:
    """Return the polygons of some features, mended where a person has drawn them wrongly."""
    shapes = shapes_of(features)
    odd = ~shapely.is_valid(shapes)
    shapes[odd] = shapely.make_valid(shapes[odd], method="structure", keep_collapsed=False)
    return shapes


def shape_keys(shapes: Geometries) -> list[bytes | None]:
    """Return keys that are equal for one shape, however a GIS has saved it."""
    return list(shapely.to_wkb(shapely.normalize(unwrapped(shapes))))


def unwrapped(shapes: Geometries) -> Geometries:
    """Return the shapes with each collection of one part replaced by that part."""
    lone = shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON
    lone &= shapely.get_num_geometries(shapes) == 1
    shapes = shapes.copy()
    shapes[lone] = shapely.get_geometry(shapes[lone], 0)
    return shapes


def is_congruent(one: shapely.Geometry, other: shapely.Geometry) -> bool:
    """Return whether two shapes differ at most in vertices that lie on their straight sides."""
    first, second = ([each.length, each.area / (one.length or 1), *each.bounds] for each in (one, other))
    return bool(np.abs(np.subtract(first, second)).max() <= 1e-8 * one.length)


def as_features(parts: Iterable[Layers], scope: str = ON_MAP) -> dict[str, list[Feature]]:
    """Return the rows of GeoDataFrames as features, with values as a GeoPackage holds them."""
    layers: dict[str, list[Feature]] = {name: [] for name in SCHEMAS}
    for part in parts:
        for name, layer in part.items():
            if not len(layer):
                continue
            table = pd.DataFrame(layer, copy=False)  # geopandas is slow to give a column
            columns = {str(field): _cells(column) for field, column in table.items() if field != "geometry"}
            rows = zip(table["geometry"].to_numpy(), zip(*columns.values(), strict=True), strict=True)
            layers[name] += [
                Feature(
                    shape,
                    {key: cell for key, cell in zip(columns, cells, strict=True) if cell is not None},
                    scope,
                )
                for shape, cells in rows
            ]
    return layers


def _cells(column: pd.Series) -> list[Any]:
    cells: list[Any] = column.to_numpy(object, na_value=None).tolist()
    if column.dtype.kind == "M":
        return [cell and cell.isoformat(timespec="milliseconds") for cell in cells]
    if column.dtype == object:
        return [cell if isinstance(cell, str | int | float | bytes | None) else str(cell) for cell in cells]
    return cells


def to_json(values: Values) -> str:
    """Return fields as the hidden tables hold them."""
    return _ENCODER.encode(values)


def from_json(text: str) -> Values:
    """Return the fields that `to_json` wrote."""
    values: Values = json.loads(text)
    if '{"base64"' not in text:
        return values
    return {
        name: base64.b64decode(value["base64"]) if isinstance(value, dict) else value
        for name, value in values.items()
    }


_ENCODER = json.JSONEncoder(
    separators=(",", ":"), default=lambda blob: {"base64": base64.b64encode(blob).decode()}
)


@dataclass(frozen=True)
class Region:
    """A region is some ground of one scope, as boxes that may overlap."""

    scope: str
    boxes: Floats

    def plus(self, shapes: Geometries, margin: float) -> "Region":
        """Return the region with the boxes around some more shapes."""
        boxes = _boxes(shapes, margin)
        boxes = np.unique(np.vstack([self.boxes, boxes[~self._holds(boxes)]]), axis=0)
        return replace(self, boxes=_coarsened(boxes) if len(boxes) > MOST_BOXES else boxes)

    @classmethod
    def around(cls, scope: str, shapes: Geometries, margin: float) -> "Region":
        """Return the region of the boxes around some shapes."""
        return cls(scope, np.empty((0, 4))).plus(shapes, margin)

    @classmethod
    def everywhere(cls, scope: str) -> "Region":
        """Return the region of all the ground in a scope."""
        return cls(scope, MAX_COORDINATE * np.array([[-1.0, -1, 1, 1]]))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.box(*self.boxes.T))

    def meets(self, shapes: Geometries) -> Mask:
        """Return which shapes touch the region."""
        return np.isin(np.arange(len(shapes)), self._tree.query(shapes, "intersects")[0])

    def within(self, features: Sequence[Feature]) -> list[Feature]:
        """Return the features that touch the region."""
        return [features[index] for index in np.flatnonzero(self.meets(shapes_of(features))).tolist()]

    def lacks(self, shapes: Geometries, margin: float) -> Mask:
        """Return which shapes, with a margin, lie in no one box of the region."""
        return ~self._holds(_boxes(shapes, margin))

    def _holds(self, boxes: Floats) -> Mask:
        one, other = self._tree.query(shapely.box(*boxes.T))
        inside = ((self.boxes[other] - boxes[one]) * (-1, -1, 1, 1) >= 0).all(axis=1)
        return np.isin(np.arange(len(boxes)), one[inside])


def _boxes(shapes: Geometries, margin: float) -> Floats:
    boxes = shapely.bounds(shapes).reshape(-1, 4) + margin * np.array([-1, -1, 1, 1])
    return np.asarray(boxes[np.isfinite(boxes).all(axis=1)])


def _coarsened(boxes: Floats) -> Floats:
    """Return one box around all that have their middle in one cell of a grid."""
    side = 2 * np.median(boxes[:, 2:] - boxes[:, :2]) or 1
    cells = np.unique((boxes[:, :2] + boxes[:, 2:]) / 2 // side, axis=0, return_inverse=True)[1]
    groups = pd.DataFrame(boxes).groupby(cells.ravel())
    return np.hstack([groups[[0, 1]].min(), groups[[2, 3]].max()])


class SpatialIndex:
    """The index is an R-tree beside a hidden table. Its third axis keeps scopes apart."""

    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        self._db, self._name = db, f"{table}_index"
        self.ids = (
            f"SELECT i.id FROM json_each(:boxes) b CROSS JOIN {self._name} i WHERE i.low <= :level "
            "AND i.high >= :level AND i.max_x >= json_extract(b.value, '$[0]') "
            "AND i.max_y >= json_extract(b.value, '$[1]') AND i.min_x <= json_extract(b.value, '$[2]') "
            "AND i.min_y <= json_extract(b.value, '$[3]')"
        )
        """The query for the rows whose boxes meet a region, given its `parameters`."""

    def create(self) -> None:
        """Make the empty index."""
        self._db.execute(
            f"CREATE VIRTUAL TABLE {self._name} USING rtree(id, min_x, max_x, min_y, max_y, low, high)"
        )

    def parameters(self, region: Region) -> Values:
        """Return what `ids` needs to know of a region."""
        boxes = json.dumps(region.boxes.tolist())
        return {"boxes": boxes, "scope": region.scope, "level": _level(region.scope)}

    def put(self, ids: Sequence[int], shapes: Geometries, scopes: Sequence[str]) -> None:
        """Enter the shapes of some rows."""
        bounds = shapely.bounds(shapes).reshape(-1, 4)[:, [0, 2, 1, 3]]
        rows = zip(ids, bounds.tolist(), map(_level, scopes), np.isfinite(bounds).all(axis=1), strict=True)
        self._db.executemany(
            f"INSERT OR REPLACE INTO {self._name} VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((row, *box, level, level + 0.5) for row, box, level, is_placed in rows if is_placed),
        )

    def remove(self, ids: Iterable[int]) -> None:
        """Take some rows out."""
        self._db.executemany(f"DELETE FROM {self._name} WHERE id = ?", ((row,) for row in ids))


def _level(scope: str) -> int:
    return zlib.crc32(scope.encode(errors="replace")) % 2**20


class FeatureStore:
    """Reads and writes the hidden table of features."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._index = db, SpatialIndex(db, "bornage_features")

    def create(self) -> None:
        """Make the empty table."""
        self._db.execute(
            "CREATE TABLE bornage_features (id INTEGER PRIMARY KEY, layer TEXT, scope TEXT, sheet TEXT, "
            "matched INTEGER, fid INTEGER, geometry BLOB, fields TEXT)"
        )
        for name, columns in (("fid", "layer, fid"), ("sheet", "layer, scope, sheet")):
            self._db.execute(f"CREATE INDEX bornage_features_by_{name} ON bornage_features ({columns})")
        self._index.create()

    def in_region(self, version: Version, region: Region, *layers: str) -> dict[str, list[Feature]]:
        """Return the features of some layers, or of all, that touch a region."""
        found: dict[str, list[Feature]] = {name: [] for name in layers or SCHEMAS}
        rows = self._db.execute(
            "SELECT id, scope, fid, geometry, fields, layer FROM bornage_features NOT INDEXED "
            f"WHERE id IN ({self._index.ids}) AND scope = :scope AND {_CONDITIONS[version]} "
            "AND layer IN (SELECT value FROM json_each(:layers)) ORDER BY id",
            self._index.parameters(region) | {"layers": json.dumps(list(found))},
        ).fetchall()
        shapes = shapely.from_wkb(np.array([row[3] for row in rows], object))
        for index in np.flatnonzero(region.meets(shapes)).tolist():
            row, scope, fid, _, fields, layer = rows[index]
            found[layer].append(Feature(shapes[index], from_json(fields), scope, fid or 0, row))
        return found

    def of_layer(
        self,
        version: Version,
        layer: str,
        *,
        scope: str | None = None,
        sheets: Iterable[str] | None = None,
        fids: Iterable[int] | None = None,
    ) -> list[Feature]:
        """Return a layer's features: all, or those of a scope, of some sheets or with some ids."""
        conditions, values = ["layer = ?", _CONDITIONS[version]], [layer]
        if scope is not None:
            conditions.append("scope = ?")
            values.append(scope)
        for column, wanted in (("sheet", sheets), ("fid", fids)):
            if wanted is not None:
                conditions.append(f"{column} IN (SELECT value FROM json_each(?))")
                values.append(json.dumps(list(wanted)))
        found = [each for batch in self._select(" AND ".join(conditions), values) for each in batch]
        return sorted(found, key=lambda each: each.row)

    def hidden(self, layer: str) -> Iterator[list[Feature]]:
        """Yield, in batches, the written features that are in no table of the user's, most doubtful first."""
        order = "ORDER BY json_extract(fields, '$.doubt') DESC, id"
        return self._select(f"layer = ? AND fid = {HIDDEN} {order}", [layer])

    def add(self, layer: str, features: Sequence[Feature], *, matched: bool) -> None:
        """Store features, which count as written if they have a `fid`. Each is told its row."""
        (last,) = self._db.execute("SELECT coalesce(max(id), 0) FROM bornage_features").fetchone()
        shapes = shapes_of(features)
        for row, feature in enumerate(features, last + 1):
            feature.row = row
        self._db.executemany(
            "INSERT INTO bornage_features VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    each.row,
                    layer,
                    each.scope,
                    each["sheet"],
                    matched,
                    each.fid or None,
                    wkb,
                    to_json(each.values),
                )
                for each, wkb in zip(features, shapely.to_wkb(shapes), strict=True)
            ),
        )
        self._index.put([each.row for each in features], shapes, [each.scope for each in features])

    def write(self, layer: str, features: Sequence[Feature]) -> None:
        """Note that these features stand in a layer, each under its `fid`."""
        stored = [(each.fid, each.row) for each in features if each.row]
        self._db.executemany("UPDATE bornage_features SET fid = ? WHERE id = ?", stored)
        self.add(layer, [each for each in features if not each.row], matched=False)

    def remove(self, version: Version, features: Iterable[Feature]) -> None:
        """Take stored features out of one version. A row that is in neither goes."""
        rows = json.dumps([feature.row for feature in features])
        chosen = "id IN (SELECT value FROM json_each(?))"
        change = "matched = 0" if version == "matched" else "fid = NULL"
        self._db.execute(f"UPDATE bornage_features SET {change} WHERE {chosen}", (rows,))
        unused = f"FROM bornage_features NOT INDEXED WHERE {chosen} AND NOT matched AND fid IS NULL"
        self._index.remove([row for (row,) in self._db.execute(f"SELECT id {unused}", (rows,))])
        self._db.execute(f"DELETE {unused}", (rows,))

    def _select(self, condition: str, values: Sequence[Any]) -> Iterator[list[Feature]]:
        query = f"SELECT id, scope, fid, geometry, fields FROM bornage_features WHERE {condition}"
        cursor = self._db.execute(query, values)
        while rows := cursor.fetchmany(BATCH_ROWS):
            shapes = shapely.from_wkb(np.array([row[3] for row in rows], object))
            yield [
                Feature(shape, from_json(fields), scope, fid or 0, row)
                for shape, (row, scope, fid, _, fields) in zip(shapes, rows, strict=True)
            ]
