"""Derives a result's layers from its sheets and its edits, with no need of a scan."""

from bornage.editing.export import export
from bornage.editing.rebuild import rebuild
from bornage.editing.result import Result
from bornage.layers import Edit

__all__ = ["Edit", "Result", "export", "rebuild"]
