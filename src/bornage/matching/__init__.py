"""Makes numbered parcels, review items and the result's layers from graphs. It needs no pixels."""

from bornage.matching.job import match
from bornage.matching.register import read_register

__all__ = ["match", "read_register"]
