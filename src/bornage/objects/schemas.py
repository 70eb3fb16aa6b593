"""The fields of a result of `objects detect`, and how QGIS shows it."""

from collections.abc import Sequence
from itertools import cycle

from bornage.layers import SCHEMAS, Field, Schema
from bornage.layers.schema import REAL, TEXT
from bornage.output import palette
from bornage.output.styles import STYLES, Style, dot, outline, wash

CLASS_COLOURS = ("#ff1f4b", "#00d5ff", "#ffe100", "#c04bff", "#ff8a00", "#2bff88")
"""Brighter than anything on the ground."""
VERDICT_COLOURS = {"present": "#ff8a00", "absent": palette.SHEET_COLOUR}
ACTIVATION_STEPS = (0.0, 0.25, 0.5, 0.75)


def declared(*, points: bool) -> dict[str, Schema]:
    named = {"sheet": TEXT, "class": TEXT}
    return {
        "objects": Schema("Point" if points else "Polygon", {**named, "score": REAL, "model": TEXT}),
        "tiles": Schema(
            "Polygon",
            {**named, "verdict": Field("string", tuple(VERDICT_COLOURS)), "score": REAL, "model": TEXT},
        ),
        "activation": Schema("Polygon", {**named, "activation": REAL}),
        "review": SCHEMAS["review"],
    }


def styles(classes: Sequence[str], *, points: bool) -> dict[str, Style]:
    steps = " ".join(f"WHEN activation >= {step} THEN 'from {step}'" for step in reversed(ACTIVATION_STEPS))
    heat = dict(
        zip((f"from {step}" for step in ACTIVATION_STEPS), palette.HEAT_COLOURS.values(), strict=True)
    )
    return {
        "objects": Style(
            dot(diameter_mm=2.4) if points else outline(width_mm=0.5),
            coloured_by="class",
            colours=dict(zip(classes, cycle(CLASS_COLOURS))),
            named_by="class",
        ),
        "tiles": Style(outline(width_mm=0.3, dashes="dash"), coloured_by="verdict", colours=VERDICT_COLOURS),
        "activation": Style(wash, coloured_by=f"CASE {steps} END", colours=heat, named_by="activation"),
        "review": STYLES["review"],
    }
