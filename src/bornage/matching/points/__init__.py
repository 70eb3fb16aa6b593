"""Makes border points from symbols, corners and the survey."""

from bornage.matching.points.land_cover import LandCover, read_land_cover
from bornage.matching.points.matcher import PointMatcher
from bornage.matching.points.survey import Survey
from bornage.matching.points.survey_files import read_survey

__all__ = ["LandCover", "PointMatcher", "Survey", "read_land_cover", "read_survey"]
