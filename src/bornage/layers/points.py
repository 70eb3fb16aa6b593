"""The layers of border points."""

from collections.abc import Mapping

from bornage.layers.schema import INK_COLOURS, REAL, TEXT, Field, Schema

BORDER_POINT_CATEGORIES = ("1n", "1b", "1r", "2n", "2b", "2r", "3n", "3b", "3r", "5n", "undetermined")

SCHEMAS: Mapping[str, Schema] = {
    "border_points": Schema(
        "Point",
        {
            "sheet": TEXT,
            "category": Field("string", BORDER_POINT_CATEGORIES),
            "nature": TEXT,
            "colour": Field("string", INK_COLOURS),
            "score": REAL,
            "method": TEXT,
            "survey_id": TEXT,
        },
    ),
}
