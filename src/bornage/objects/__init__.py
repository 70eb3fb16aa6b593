"""Finds a user's own objects in orthophotos and maps."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from bornage.objects.job import detect

__all__ = ["detect"]
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"job": ["detect"]})[0]
