from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from pyproj import CRS

from bornage.detection import Symbols
from bornage.georeferencing.georeference import Georeference, Polynomial
from bornage.ingestion import Sheet
from bornage.inputs.land_cover import read_land_cover
from bornage.inputs.survey_files import read_survey
from bornage.layers.quality import gathered
from bornage.legend import Cover, Ink, SymbolKind
from bornage.matching.border_points import PointMatcher
from bornage.settings import Settings
from bornage.vectorization import SheetGraph
from bornage.vectorization.coverage import enclose

ORIGIN = np.array([2_570_000.0, 1_150_000.0])
PIXEL_MM = 0.1


class Plot:
    """A sheet of 200 m a side, and what is drawn on it. Places are metres from `ORIGIN`."""

    def __init__(self, name="A", scale=1000, *, left=0, off=(0, 0), placed=True):
        pixel_m, self.off = PIXEL_MM * (scale or 1000) / 1000, np.array(off)
        side = round(200 / pixel_m)
        x, y = ORIGIN + np.array([left, 200])
        mapping = Polynomial(((x, y), (pixel_m, 0), (0, -pixel_m)))
        georeference = Georeference(CRS.from_epsg(2056), "affine", mapping)
        page = shapely.box(0, 0, side, side)
        self._true = Sheet(
            name,
            Path(f"{name}.tif"),
            side,
            side,
            side,
            side,
            1,
            None,
            2,
            (250,) * 3,
            georeference,
            page,
            scale,
        )
        self.sheet = self._true if placed else replace(self._true, georeference=Georeference())
        self.symbols, self.faces, self.owners, self.valid = [], [], [], self.sheet.footprint
        self.loose = []

    def _on_map(self, xy):
        return self.sheet.to_map(self._true.from_map(xy + ORIGIN + self.off))

    def symbol(self, x, y, sign=SymbolKind.RING, ink=Ink.BLACK, mm=2.0, score=0.9, **flags):
        one = (np.array([each]) for each in ((x, y), sign, ink, mm / PIXEL_MM, score))
        self.symbols.append(
            Symbols(*one, **{name: np.array([each]) for name, each in flags.items()}).placed(self._on_map)
        )
        return self

    def parcel(self, shape, *houses):
        shapes = shapely.transform([shape.difference(shapely.union_all(houses)), *houses], self._on_map)
        for index, face in enumerate(shapely.intersection(shapes, self.sheet.footprint)):
            self.faces.append((face, Cover.BUILDING if index else Cover.UNBUILT))
        self.owners += [len(self.owners)] * len(shapes)
        return self

    def valid_in(self, *bounds):
        self.valid = shapely.transform(shapely.box(*bounds), lambda xy: xy + ORIGIN)
        return self

    def given(self):
        """The arguments of `PointMatcher.add`."""
        graph, order = SheetGraph.empty(None), np.empty(0, int)
        if self.faces:
            shapes, covers = map(np.array, zip(*self.faces, strict=True))
            in_px = shapely.transform(shapes, lambda xy: self.sheet.from_map(xy).round(3))
            coverage = enclose(shapely.boundary(in_px), self.sheet.outline)
            holds = shapely.contains(in_px, shapely.point_on_surface(coverage.faces)[:, None])
            coverage, order = coverage.only(holds.any(axis=1)), holds.argmax(axis=1)[holds.any(axis=1)]
            inks = -shapely.covers(self.sheet.outline.boundary, coverage.edges).astype(int)
            faces, edges = (
                shapely.transform(each, self.sheet.to_map) for each in (coverage.faces, coverage.edges)
            )
            graph = replace(
                graph, faces=faces, covers=covers[order], edges=edges, sides=coverage.sides, inks=inks
            )
        loose = shapely.transform(np.array(self.loose, object), self._on_map)
        graph = replace(graph, symbols=Symbols.joined(self.symbols), loose=loose)
        return self.sheet, graph, np.array(self.owners, int)[order], self.valid


@pytest.fixture(scope="session")
def plot():
    return Plot


@pytest.fixture
def features(tmp_path):
    """Writes places or shapes, in metres from `ORIGIN`, to a file."""

    def write(shapes, name="survey.gpkg", crs=2056, **columns):
        shapes = [shapely.Point(each) if isinstance(each, tuple) else each for each in shapes]
        placed = shapely.transform(shapes, lambda xy: xy + ORIGIN)
        layer = geopandas.GeoDataFrame(columns, geometry=placed, crs=2056).to_crs(crs)
        (tmp_path / name).unlink(missing_ok=True)
        layer.to_file(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def matched(features):
    """The layers of some plots. A survey is a file, or places by their ids."""

    def match(*plots, survey=None, land_cover=None, **settings):
        if isinstance(survey, dict):
            survey = features(survey.values(), id=list(survey))
        matcher = PointMatcher(
            Settings(**settings), survey and read_survey(survey), land_cover and read_land_cover(land_cover)
        )
        for each in plots:
            matcher.add(*each.given())
        return gathered(matcher.parts())

    return match


@pytest.fixture(scope="session")
def places():
    """A field of each feature, by its place in metres from `ORIGIN`."""

    def of(layer, field="category"):
        keys = [tuple(each) for each in (shapely.get_coordinates(layer.geometry) - ORIGIN).round(2).tolist()]
        assert len(set(keys)) == len(keys)
        return dict(zip(keys, layer[field].astype(object).where(layer[field].notna(), None), strict=True))

    return of
