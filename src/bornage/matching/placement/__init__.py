"""Places traced sheets on a reference, on the survey and on each other, and adjusts a series."""

from bornage.matching.placement.step import place_sheets

__all__ = ["place_sheets"]
