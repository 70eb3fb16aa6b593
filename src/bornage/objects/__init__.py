"""Finds a user's own objects in orthophotos and maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bornage.objects.job import detect

__all__ = ["detect"]


def __getattr__(name: str) -> Any:
    """Imports the work on first use, so that the command's help need not wait for it."""
    if name == "detect":
        return import_module("bornage.objects.job").detect
    raise AttributeError(f"module 'bornage.objects' has no attribute {name!r}")
