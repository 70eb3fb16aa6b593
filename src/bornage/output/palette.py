"""The colours of a result, shared by the QGIS styles and the report."""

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

HALO_COLOUR = "#ffffff"
