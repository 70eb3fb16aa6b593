"""Defines the colours of a result, which the QGIS styles and the report share."""

from typing import NamedTuple


class PointLook(NamedTuple):
    """Describes how a category of border points is shown."""

    label: str
    shape: str
    """QGIS's word."""
    size_mm: float
    colour: str


FACE_COLOURS = {
    "unbuilt": "#8fd16a",
    "building": "#e4402f",
    "wall": "#8e44ad",
    "road": "#f5b921",
    "water": "#2f8fe4",
}
FACE_OPACITY = 0.4
"""Enough to tell the classes apart, and little enough to read the plan beneath."""

# No line is black or brown: it would pass for the plan's own ink.
BOUNDARY_COLOURS = {"parcel": "#0b3fd1", "building": "#b0123c", "other": "#00857a"}
INK_SWATCHES = {"black": "#222222", "red": "#d7191c", "blue": "#1f5fe0"}
STATUS_COLOURS = {"open": "#ff00c8", "fixed": "#1a9641", "dismissed": "#8c8c8c"}
SHEET_COLOUR = "#555555"
UNKNOWN_COLOUR = "#999999"
"""For a feature whose class, kind or status is null."""

HEAT_COLOURS = {"0": "#ffe98a", "1 to 2": "#fdae61", "3 to 9": "#e8552d", "10 or more": "#8b0a1e"}
"""By the number of symbols that found no survey point."""
SHIFT_COLOUR = "#7a1fa2"

_NATURES = {"1": ("marker", "circle", 2.4), "2": ("plug", "diamond", 2.2), "3": ("cross", "cross_fill", 3.2)}
POINT_LOOKS = {
    **{
        nature + letter: PointLook(f"{nature}{letter} {ink} {name}", shape, size_mm, INK_SWATCHES[ink])
        for nature, (name, shape, size_mm) in _NATURES.items()
        for letter, ink in (("n", "black"), ("b", "blue"), ("r", "red"))
    },
    "5n": PointLook("5n non-materialised", "circle", 1.3, INK_SWATCHES["black"]),
    "undetermined": PointLook("undetermined", "equilateral_triangle", 3.0, "#f07f00"),
}

HALO_COLOUR = "#ffffff"
CHOSEN_COLOUR = "#00e5ff"
"""Of what was searched for, or is under review."""
