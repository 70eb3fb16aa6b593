"""Makes border points from symbols, corners and the survey."""

from bornage.matching.border_points.matcher import PointMatcher

__all__ = ["PointMatcher"]
