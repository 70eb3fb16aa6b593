"""Turn scans of old cadastral plans into GIS data."""

from typing import TYPE_CHECKING

import lazy_loader

from bornage.errors import BornageError, EditWarning, SkippedScanWarning, UnlistedScanWarning

if TYPE_CHECKING:
    from bornage.editing import rebuild
    from bornage.evaluation.scoring import evaluate
    from bornage.pipeline.delivery import vectorize_to
    from bornage.pipeline.run import vectorize
    from bornage.training.plans.api import train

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
        "editing": ["rebuild"],
        "pipeline.delivery": ["vectorize_to"],
        "evaluation.scoring": ["evaluate"],
        "pipeline.run": ["vectorize"],
        "training.plans.api": ["train"],
    },
)[0]
