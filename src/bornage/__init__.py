"""Turn scans of old cadastral plans into GIS data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bornage.errors import BornageError, EditWarning, SkippedScanWarning, UnlistedScanWarning

if TYPE_CHECKING:
    from bornage.correction import rebuild
    from bornage.delivery import vectorize_to
    from bornage.evaluation.scoring import evaluate
    from bornage.pipeline import vectorize
    from bornage.training.plans import train

__all__ = [
    "BornageError",
    "EditWarning",
    "SkippedScanWarning",
    "UnlistedScanWarning",
    "evaluate",
    "rebuild",
    "train",
    "vectorize",
    "vectorize_to",
]
_MODULES = {
    "evaluate": "evaluation.scoring",
    "rebuild": "correction",
    "train": "training.plans",
    "vectorize": "pipeline",
    "vectorize_to": "delivery",
}


def __getattr__(name: str) -> Any:
    """Imports the work on first use, so that the command's help need not wait for it."""
    if name in _MODULES:
        return getattr(import_module(f"bornage.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'bornage' has no attribute {name!r}")
