"""Turn scans of old cadastral plans into GIS data."""

from typing import TYPE_CHECKING, Any

from bornage.errors import BornageError, SkippedScanWarning, UnlistedScanWarning

if TYPE_CHECKING:
    from bornage.pipeline import vectorize

__all__ = ["BornageError", "SkippedScanWarning", "UnlistedScanWarning", "vectorize"]


def __getattr__(name: str) -> Any:
    """Imports the pipeline on first use, so that the command's help need not wait for it."""
    if name == "vectorize":
        from bornage.pipeline import vectorize

        return vectorize
    raise AttributeError(f"module 'bornage' has no attribute {name!r}")
