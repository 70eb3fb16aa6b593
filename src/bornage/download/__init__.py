"""Gets georeferenced sheets from XYZ, WMS and IIIF servers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bornage.download.job import download

__all__ = ["download"]

RATE = 4.0
"""Requests a second. Most such servers belong to libraries, and are free to use."""
RETRIES = 5
MOST_TILES = 50_000
"""Some eighty one-inch sheets at zoom 14, and three and a half hours at the usual rate."""


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command's help need not wait."""
    if name == "download":
        from bornage.download.job import download

        return download
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
