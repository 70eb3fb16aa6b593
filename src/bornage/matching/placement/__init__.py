"""Places traced sheets on a reference, on the survey and on each other, and adjusts a series."""

from bornage.matching.placement.reporting import (
    NOT_FOUND,
    control_point_layer,
    georeference_items,
    unplaced_item,
)
from bornage.matching.placement.series import Graphs
from bornage.matching.placement.step import OWN_PIXELS, place_sheets

__all__ = [
    "NOT_FOUND",
    "OWN_PIXELS",
    "Graphs",
    "control_point_layer",
    "georeference_items",
    "place_sheets",
    "unplaced_item",
]
