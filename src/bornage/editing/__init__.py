"""Makes a result consistent again after a person has edited it. It needs no scan and no network."""

from bornage.editing.job import rebuild, run

__all__ = ["rebuild", "run"]
