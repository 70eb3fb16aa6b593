"""Makes numbered parcels, border points, review items and the result's layers. It needs no pixels."""

from bornage.matching.job import match, match_sheets
from bornage.matching.references import References
from bornage.matching.tracing import PlacedSheet, Tracing

__all__ = ["PlacedSheet", "References", "Tracing", "match", "match_sheets"]
