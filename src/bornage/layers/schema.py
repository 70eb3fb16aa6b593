"""Defines the terms in which a layer and its fields are declared."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

INK_COLOURS = ("black", "red", "blue")


@dataclass(frozen=True)
class Field:
    """A field is a column that may be null. Text with `choices` takes no other value."""

    dtype: Literal["string", "float64", "Int64"]
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """A schema gives the type of geometry and the fields of one layer."""

    geometry_type: Literal["Point", "LineString", "Polygon", "MultiPolygon"]
    fields: Mapping[str, Field]


TEXT, REAL, INTEGER = Field("string"), Field("float64"), Field("Int64")
