"""Search a map series by patch, after MapReader. `bornage.training.patches` trains the model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bornage.patches.annotation import annotating
    from bornage.patches.linking import distances
    from bornage.patches.neighbours import density, drop_isolated
    from bornage.patches.plot import write_plot
    from bornage.patches.search import evaluate, predict

__all__ = ["annotating", "density", "distances", "drop_isolated", "evaluate", "predict", "write_plot"]
_MODULES = ("annotation", "neighbours", "linking", "neighbours", "search", "search", "plot")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command's help need not wait."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES[__all__.index(name)]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
