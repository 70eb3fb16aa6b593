"""Encodes as bytes what passes between stages: dataclasses of arrays, shapes and plain values.

They are `MAGIC`, the SHA-256 of the rest, one line of JSON, and the arrays and WKB that it points into.
In the JSON, whatever is no plain value is an object with one key, which names its kind.
A long list of one kind is written column by column.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, lru_cache
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from bornage.errors import CheckpointError
from bornage.storage.records import FORMER_KINDS, current_fields, record_kinds

FORMAT = b"bornage spool "
MAGIC = FORMAT + b"3\n"
_READABLE = (FORMAT + b"1\n", FORMAT + b"2\n", MAGIC)
"""The first two differ only in their `FORMER_KINDS`."""
_DIGEST_BYTES = 32
_PLAIN = {type(None), bool, int, float, str}
_LONG_LIST = 8
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, frozenset, set)}


def encode(value: object) -> bytes:
    """Return the bytes from which `decode` gives the value back bit for bit."""
    blob = bytearray()
    body = json.dumps(_packed(value, blob), separators=(",", ":")).encode() + b"\n" + blob
    return MAGIC + hashlib.sha256(body).digest() + body


def decode(data: bytes) -> Any:
    """Return the value that any release encoded. It builds no classes but those of `record_kinds`."""
    start = len(MAGIC) + _DIGEST_BYTES
    body = data[start:]
    if not data.startswith(_READABLE) or data[len(MAGIC) : start] != hashlib.sha256(body).digest():
        raise CheckpointError("it is damaged, or in another format")
    text, _, blob = body.partition(b"\n")
    try:
        return json.loads(text, object_hook=lambda tagged: _unpacked(tagged, blob))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(f"it was written by another version ({error})") from error


def _packed(value: Any, blob: bytearray) -> Any:
    kind: Any = type(value)
    if kind in _PLAIN:
        return value
    if kind is list:
        columns = _packed_columns(value, blob) if len(value) >= _LONG_LIST else None
        return columns or [_packed(each, blob) for each in value]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: _packed(list(value), blob)}
    if kind is dict:
        return {"dict": _packed(list(value.items()), blob)}
    if isinstance(value, Enum):
        return {_name(kind): value.value}
    if (names := _field_names(kind)) is not None:
        return {_name(kind): [names, [_packed(getattr(value, name), blob) for name in names]]}
    return _packed_foreign(value, blob)


def _packed_columns(values: list[Any], blob: bytearray) -> Any:
    """None if the values are not of one kind."""
    kind: Any = type(values[0])
    if len(set(map(type, values))) > 1:
        return None
    if kind is float or issubclass(kind, shapely.Geometry):
        return {"list": _packed(np.fromiter(values, float if kind is float else object), blob)}
    if kind is tuple:
        return {"tuples": [list(map(len, values)), _packed(list(chain.from_iterable(values)), blob)]}
    if issubclass(kind, Enum):
        return {"members": [_name(kind), [each.value for each in values]]}
    if names := _field_names(kind):
        columns = [_packed(list(map(attrgetter(name), values)), blob) for name in names]
        return {"columns": [_name(kind), names, columns]}
    return values if kind in _PLAIN else None


def _packed_foreign(value: Any, blob: bytearray) -> dict[str, Any]:
    def span(data: bytes) -> list[int]:
        blob.extend(data)
        return [len(blob) - len(data), len(blob)]

    match value:
        case shapely.Geometry():
            return {"shape": span(shapely.to_wkb(value))}
        case np.generic():
            return {"scalar": [value.dtype.str, value.item()]}
        case np.ndarray() if not value.dtype.hasobject:
            return {"array": [value.dtype.str, value.shape, span(value.tobytes())]}
        case np.ndarray() if shapely.is_geometry(value).all():
            return {"shapes": [value.shape, [span(wkb) for wkb in shapely.to_wkb(value.ravel())]]}
        case np.ndarray():
            return {"objects": [value.shape, _packed(list(value.flat), blob)]}
        case Path():
            return {"path": str(value)}
        case CRS():
            return {"crs": value.srs}
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _unpacked(tagged: dict[str, Any], blob: bytes) -> Any:
    ((tag, content),) = tagged.items()
    match tag, content:
        case "shape", [start, end]:
            return shapely.from_wkb(blob[start:end])
        case "scalar", [dtype, item]:
            return np.dtype(dtype).type(item)
        case "array", [dtype, shape, [start, end]]:
            return np.frombuffer(blob[start:end], dtype).reshape(shape).copy()
        case "shapes", [shape, spans]:
            return shapely.from_wkb(np.array([blob[start:end] for start, end in spans], object)).reshape(
                shape
            )
        case "objects", [shape, items]:
            return np.fromiter(items, object).reshape(shape)
    if build := _BUILDERS.get(tag):
        return build(content)
    if issubclass(_class(tag), Enum):
        return _class(tag)(content)
    names, values = content
    return _rows(tag, names, [[value] for value in values])[0]


def _rows(name: str, names: list[str], columns: list[list[Any]]) -> list[Any]:
    kind = _class(name)
    current = FORMER_KINDS.get(name, name)
    rows = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    return [kind(**current_fields(current, row)) for row in rows]


def _members(name: str, values: list[Any]) -> list[Enum]:
    by_value = {member.value: member for member in _class(name)}
    return [by_value[value] for value in values]


def _tuples(lengths: list[int], items: list[Any]) -> list[tuple[Any, ...]]:
    rest = iter(items)
    return [tuple(islice(rest, length)) for length in lengths]


@cache
def _field_names(kind: Any) -> list[str] | None:
    if is_dataclass(kind):
        return [field.name for field in fields(kind) if field.init]
    return list(kind._fields) if issubclass(kind, tuple) and hasattr(kind, "_fields") else None


@cache
def _name(kind: type) -> str:
    for name, each in record_kinds().items():
        if each is kind:
            return name
    raise TypeError(f"a {kind.__name__} cannot be stored: add it to bornage.storage.records")


def _class(name: str) -> Any:
    return record_kinds()[FORMER_KINDS.get(name, name)]


_BUILDERS: dict[str, Any] = {
    **_COLLECTIONS,
    "dict": dict,
    "path": Path,
    "crs": lru_cache(CRS),
    "list": np.ndarray.tolist,
    "tuples": lambda content: _tuples(*content),
    "members": lambda content: _members(*content),
    "columns": lambda content: _rows(*content),
}
