"""Brings a GeoPackage up to date, and leaves its user's edits as they are.

A result holds a hidden copy of its layers as they were written. What differs between that copy and a new
result is the update, and what differs between the copy and the layers is an edit.
"""

from bornage.output.update.baseline import record_baseline
from bornage.output.update.likeness import Motion
from bornage.output.update.transaction import Changes, apply_update

__all__ = ["Changes", "Motion", "apply_update", "record_baseline"]
