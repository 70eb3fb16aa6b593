"""Edits of a result's layers, and the fixes that review items propose, which are made of edits."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import shapely

from bornage.errors import SettingsError


@dataclass(frozen=True)
class Edit:
    """An edit is what a person could do to one feature in a GIS. Its shapes are in map coordinates.

    >>> edit = Edit("set", "labels", shapely.Point(3, 4), {"text": "712"})
    >>> Edit.from_json(edit.to_json()) == edit
    True
    """

    action: Literal["add", "delete", "move", "set"]
    layer: str
    geometry: shapely.Geometry | None = None
    """The shape to add, or any shape whose middle lies on the feature that is meant."""
    values: dict[str, Any] = field(default_factory=dict)
    """The fields to set. Where several scans have no georeference, `sheet` says which one is meant."""
    target: shapely.Geometry | None = None
    """The shape that `move` gives the feature."""
    fid: int | None = None
    """It names the feature in place of a geometry."""

    def to_json(self) -> str:
        """Return the edit as a JSON object, with its shapes as WKT."""
        shapes = {name: getattr(self, name) for name in ("geometry", "target")}
        texts = {name: shapely.to_wkt(each, rounding_precision=-1) for name, each in shapes.items()}
        return json.dumps({name: value for name, value in (vars(self) | texts).items() if value})

    @classmethod
    def from_json(cls, text: str) -> "Edit":
        """Return the edit that `to_json` wrote."""
        try:
            given = json.loads(text)
            return cls(**given | {name: shapely.from_wkt(given.get(name)) for name in ("geometry", "target")})
        except (ValueError, TypeError, AttributeError, shapely.errors.GEOSException) as error:
            raise SettingsError(f"{text[:60]!r} is no edit: {error}") from error


class Fix(NamedTuple):
    """A fix is one way to mend what a review item is about, in plain words and as edits."""

    text: str
    edits: tuple[Edit, ...]


def fixes_as_json(fixes: Iterable[Fix]) -> str | None:
    """Return the value of the field `fixes`, which is null if there are none."""
    listed = [
        {"text": fix.text, "edits": [json.loads(each.to_json()) for each in fix.edits]} for fix in fixes
    ]
    return json.dumps(listed, ensure_ascii=False) if listed else None


def fixes_of(value: object) -> list[Fix]:
    """Return the fixes in a review item's field `fixes`, the likeliest first. A null value holds none.

    >>> fix = Fix("Read it as 742", (Edit("set", "labels", shapely.Point(3, 4), {"text": "742"}),))
    >>> fixes_of(fixes_as_json([fix])) == [fix]
    True
    """
    if not isinstance(value, str) or not value.strip():
        return []
    try:
        return [
            Fix(str(fix["text"]), tuple(Edit.from_json(json.dumps(each)) for each in fix["edits"]))
            for fix in json.loads(value)
        ]
    except (ValueError, TypeError, KeyError) as error:
        raise SettingsError(f"{value[:60]!r} is no list of fixes") from error
