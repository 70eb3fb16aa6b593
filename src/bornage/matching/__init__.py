"""Makes numbered parcels, border points, review items and the result's layers. It needs no pixels."""

from bornage.matching.job import match
from bornage.matching.prepared import Prepared
from bornage.matching.references import References

__all__ = ["Prepared", "References", "match"]
