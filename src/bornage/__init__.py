"""Turn scans of old cadastral plans into GIS data."""

from typing import TYPE_CHECKING

import lazy_loader

from bornage.errors import BornageError, EditWarning, SkippedScanWarning, UnlistedScanWarning

if TYPE_CHECKING:
    from bornage.editing import Result, export, rebuild
    from bornage.evaluation.scoring import evaluate
    from bornage.layers import Edit, fixes_of
    from bornage.pipeline.run import vectorize, vectorize_to
    from bornage.training.plans.api import train

__all__ = [
    "BornageError",
    "Edit",
    "EditWarning",
    "Result",
    "SkippedScanWarning",
    "UnlistedScanWarning",
    "evaluate",
    "export",
    "fixes_of",
    "rebuild",
    "train",
    "vectorize",
    "vectorize_to",
]
__getattr__ = lazy_loader.attach(  # so that the command's help need not wait for the work
    __name__,
    submod_attrs={
        "editing": ["Result", "export", "rebuild"],
        "evaluation.scoring": ["evaluate"],
        "layers": ["Edit", "fixes_of"],
        "pipeline.run": ["vectorize", "vectorize_to"],
        "training.plans.api": ["train"],
    },
)[0]
