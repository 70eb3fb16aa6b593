"""Joins the sheets of a series into one coverage."""

from bornage.matching.mosaic.front import Front
from bornage.matching.mosaic.gaps import gaps
from bornage.matching.mosaic.join_order import JoinOrder, JoinRules

__all__ = ["Front", "JoinOrder", "JoinRules", "gaps"]
