"""Joins the sheets of a series into one coverage."""

from bornage.matching.join.front import Front
from bornage.matching.join.gaps import gaps
from bornage.matching.join.itinerary import Itinerary

__all__ = ["Front", "Itinerary", "gaps"]
