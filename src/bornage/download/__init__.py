"""Gets georeferenced sheets from XYZ, WMTS, WMS and IIIF servers."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from bornage.download.job import download

__all__ = ["download"]
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"job": ["download"]})[0]

RATE = 4.0
"""Requests a second. Most such servers belong to libraries, and are free to use."""
RETRIES = 5
MOST_TILES = 50_000
"""Some eighty one-inch sheets at zoom 14, and three and a half hours at the usual rate."""
