"""Declares the layers of a result once, with their geometry types and their typed fields."""

from bornage.layers.cadastre import BOUNDARY_KINDS, FACE_CLASSES, LABEL_ROLES, REVIEW_STATUSES
from bornage.layers.edits import Edit, Fix, fixes_as_json, fixes_of
from bornage.layers.frames import SCHEMAS, Layers, concat_layers, make_layer, with_free_names
from bornage.layers.points import BORDER_POINT_CATEGORIES, UNDETERMINED
from bornage.layers.schema import INK_COLOURS, Field, Schema

FORMAT_VERSION = 3
"""Goes up when a layer, a field or a hidden table is removed or changes its meaning."""

__all__ = [
    "BORDER_POINT_CATEGORIES",
    "BOUNDARY_KINDS",
    "FACE_CLASSES",
    "FORMAT_VERSION",
    "INK_COLOURS",
    "LABEL_ROLES",
    "REVIEW_STATUSES",
    "SCHEMAS",
    "UNDETERMINED",
    "Edit",
    "Field",
    "Fix",
    "Layers",
    "Schema",
    "concat_layers",
    "fixes_as_json",
    "fixes_of",
    "make_layer",
    "with_free_names",
]
