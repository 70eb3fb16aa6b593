"""Declares the layers of border points."""

from collections.abc import Mapping

from bornage.layers.schema import INK_COLOURS, INTEGER, REAL, TEXT, Field, Schema

UNDETERMINED = "undetermined"
BORDER_POINT_CATEGORIES = ("1n", "1b", "1r", "2n", "2b", "2r", "3n", "3b", "3r", "5n", UNDETERMINED)

SCHEMAS: Mapping[str, Schema] = {
    # The survey's own attributes follow these fields.
    "border_points": Schema(
        "Point",
        {
            "sheet": TEXT,
            "category": Field("string", BORDER_POINT_CATEGORIES),
            "nature": TEXT,
            "colour": Field("string", INK_COLOURS),
            "score": REAL,
            "method": TEXT,
            "reason": TEXT,
            "survey_id": TEXT,
            "Punktzeichen": TEXT,
            "Signe": TEXT,
            "size_mm": REAL,
            "shift_m": REAL,
            "miss_m": REAL,
            "edited": TEXT,
        },
    ),
    "heatmap": Schema(
        "Polygon", {"sheet": TEXT, "unmatched": INTEGER, "undetermined": INTEGER, "left_out": INTEGER}
    ),
    "shifts": Schema("LineString", {"sheet": TEXT, "shift_m": REAL, "shift_mm": REAL, "points": INTEGER}),
}
