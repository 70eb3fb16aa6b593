"""Composes whole sheets at low resolution, from which the layout network learns what is map.

A plan at the working resolution takes seconds to draw. An overview takes a twentieth of a second, because it
reuses terrains and lettering and only chooses anew what is mapped, its style, its margin and its capture.
"""

from bornage.generator.overviews.capture import Overview, captured, compose_overview
from bornage.generator.overviews.page import BACKING, INSET, MARGIN, bits

__all__ = ["BACKING", "INSET", "MARGIN", "Overview", "bits", "captured", "compose_overview"]
