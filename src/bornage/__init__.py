"""Turn scans of old cadastral plans into GIS data."""

from typing import TYPE_CHECKING

import lazy_loader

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
__getattr__ = lazy_loader.attach(  # so that the command's help need not wait for the work
    __name__,
    submod_attrs={
        "correction": ["rebuild"],
        "delivery": ["vectorize_to"],
        "evaluation.scoring": ["evaluate"],
        "pipeline": ["vectorize"],
        "training.plans": ["train"],
    },
)[0]
