"""Search a map series by patch, after MapReader. `bornage.training.patches` trains the model."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from bornage.patches.annotation import annotating
    from bornage.patches.linking import distances
    from bornage.patches.neighbours import density, drop_isolated
    from bornage.patches.plot import write_plot
    from bornage.patches.prediction import evaluate, predict

__all__ = ["annotating", "density", "distances", "drop_isolated", "evaluate", "predict", "write_plot"]
__getattr__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "annotation": ["annotating"],
        "linking": ["distances"],
        "neighbours": ["density", "drop_isolated"],
        "plot": ["write_plot"],
        "prediction": ["evaluate", "predict"],
    },
)[0]
