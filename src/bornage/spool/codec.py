"""The bytes that stand for what passes between stages: dataclasses of arrays, shapes and plain values.

They are `MAGIC`, the SHA-256 of the rest, one line of JSON, and the arrays and WKB that it points into.
In the JSON, whatever is no plain value is an object with one key, which names its kind.
"""

import hashlib
import json
import sys
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from bornage.errors import SpoolError

FORMAT = b"bornage spool "
MAGIC = FORMAT + b"1\n"
_DIGEST_BYTES = 32
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, frozenset, set)}


def encode(value: object) -> bytes:
    """`decode` gives the value back bit for bit."""
    blob = bytearray()
    body = json.dumps(_packed(value, blob), separators=(",", ":")).encode() + b"\n" + blob
    return MAGIC + hashlib.sha256(body).digest() + body


def decode(data: bytes) -> Any:
    """It builds only dataclasses, named tuples and enums of this package, with the fields they have now."""
    start = len(MAGIC) + _DIGEST_BYTES
    body = data[start:]
    if data[:start] != MAGIC + hashlib.sha256(body).digest():
        raise SpoolError("it is damaged, or in another format")
    text, _, blob = body.partition(b"\n")
    try:
        return json.loads(text, object_hook=lambda tagged: _unpacked(tagged, blob))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SpoolError(f"it was written by another version ({error})") from error


def _packed(value: Any, blob: bytearray) -> Any:
    kind: Any = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [_packed(each, blob) for each in value]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: _packed(list(value), blob)}
    if kind is dict:
        return {"dict": _packed(list(value.items()), blob)}
    if isinstance(value, Enum):
        return {_name(kind): value.value}
    if (names := _field_names(kind)) is not None:
        return {_name(kind): [names, [_packed(getattr(value, name), blob) for name in names]]}
    return _packed_foreign(value, blob)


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
    raise TypeError(f"a {type(value).__name__} cannot be spooled")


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
    build = _BUILDERS.get(tag)
    return build(content) if build else _built(_class(tag), content)


def _built(kind: Any, content: Any) -> Any:
    if issubclass(kind, Enum):
        return kind(content)
    names, values = content
    if names != _field_names(kind):
        raise ValueError(f"{kind.__name__} has other fields")
    return kind(**dict(zip(names, values, strict=True)))


@cache
def _field_names(kind: Any) -> list[str] | None:
    if is_dataclass(kind):
        return [field.name for field in fields(kind) if field.init]
    return list(kind._fields) if issubclass(kind, tuple) and hasattr(kind, "_fields") else None


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


@cache
def _class(name: str) -> Any:
    module, _, short = name.partition(":")
    kind = getattr(sys.modules[module], short)
    if not (isinstance(kind, type) and kind.__module__.startswith("bornage.")):
        raise ValueError(f"{name} is no class of bornage")
    return kind


_BUILDERS: dict[str, Any] = {**_COLLECTIONS, "dict": dict, "path": Path, "crs": lru_cache(CRS)}
