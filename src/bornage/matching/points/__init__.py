"""Makes border points from symbols, corners and the survey."""

from pathlib import Path

import shapely

from bornage.arrays import Floats, Ints
from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.settings import Settings
from bornage.vectorization import SheetGraph


class Survey:
    def on(self, sheet: Sheet) -> Floats:
        """The points that lie on a sheet, in its working pixels."""
        raise NotImplementedError


class LandCover:
    pass


def read_survey(path: Path) -> Survey:
    raise NotImplementedError


def read_land_cover(path: Path) -> LandCover:
    raise NotImplementedError


class PointMatcher:
    def __init__(self, settings: Settings, survey: Survey | None, land_cover: LandCover | None) -> None:
        pass

    def add(self, sheet: Sheet, graph: SheetGraph, parcel_of_face: Ints, valid: shapely.Geometry) -> None:
        """Takes in one sheet. Its graph and its valid area are in map coordinates."""

    def layers(self) -> Layers:
        """The border points of all sheets, with their review items."""
        return {}
