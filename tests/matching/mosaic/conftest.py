from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from pyproj import CRS

from bornage.georeferencing.georeference import Georeference, Polynomial
from bornage.ingestion import Sheet
from bornage.layers.quality import gathered
from bornage.legend import Cover, Ink
from bornage.matching import References, match
from bornage.ocr import Reading
from bornage.settings import Settings
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph
from bornage.vectorization.coverage import enclose

CORNER = np.array([2_600_000.3, 1_200_000.7])
PIXEL_M = 0.2
LV95 = CRS(2056)


class Land:
    """Parcels numbered from 1, in pixels with y upwards, and flawless tracings of them."""

    def __init__(self, parcels):
        self.parcels = np.array(parcels, object)
        self.numbers = [str(number + 1) for number in range(len(parcels))]
        self.covers = np.full(len(parcels), Cover.UNBUILT)

    @classmethod
    def fields(cls, columns, rows, seed=0, wobble=25):
        """Four-sided ones, about 100 px wide, column by column."""
        knots = np.mgrid[: columns + 1, : rows + 1].transpose(1, 2, 0) * 100.0
        knots[1:-1, 1:-1] += np.random.default_rng(seed).uniform(-wobble, wobble, (columns - 1, rows - 1, 2))
        rings = np.stack([knots[:-1, :-1], knots[1:, :-1], knots[1:, 1:], knots[:-1, 1:]], axis=2)
        return cls(shapely.polygons(rings.reshape(-1, 4, 2)))

    def sheet(self, name, bounds, *, off=(0, 0), limit=None, placed=True, **said):
        """What lies within the bounds, with a georeference that is off by some pixels."""
        page = shapely.box(*bounds)
        shown = shapely.set_precision(page & shapely.union_all(self.parcels), 1 / 128)
        coverage = enclose(shapely.boundary(self.parcels), shown)
        face, parcel = shapely.STRtree(self.parcels).query(shapely.point_on_surface(coverage.faces), "within")
        owners = parcel[np.unique(face, return_index=True)[1]]
        rim = (coverage.sides == NOTHING).any(axis=1)
        steps = [shapely.get_coordinates(edge) for edge in coverage.edges[rim]]
        short = shapely.linestrings([each[at : at + 2] for each in steps for at in range(len(each) - 1)])
        edges = np.append(coverage.edges[~rim], short)
        sides = np.vstack([coverage.sides[~rim], coverage.sides[rim].repeat([len(s) - 1 for s in steps], 0)])
        middles = shapely.line_interpolate_point(edges, 0.5, normalized=True)
        drawn = shapely.dwithin(middles, shapely.union_all(shapely.boundary(self.parcels)), 0.02)
        drawn[: (~rim).sum()] = True  # An inner edge is a line, even where `enclose` has straightened it.
        labels = tuple(
            PlacedLabel(each.point_on_surface(), face, 8, Ink.BLACK, (Reading(self.numbers[owner], 0.99),), 1)
            for face, (each, owner) in enumerate(zip(coverage.faces, owners, strict=True))
            if self.numbers[owner] and each.area > 0.4 * self.parcels[owner].area
        )
        graph = SheetGraph(
            coverage.faces,
            self.covers[owners],
            np.ones(len(owners)),
            edges,
            sides,
            np.where(drawn, Ink.BLACK, NOTHING),
            np.ones(len(edges)),
            np.zeros(len(edges)),
            labels,
            limit=limit,
        )
        left, bottom, right, top = bounds
        x, y = self.on_map(shapely.Point(left + off[0], top + off[1])).coords[0]
        mapping = Polynomial.from_affine(np.array([[PIXEL_M, 0, x], [0, -PIXEL_M, y]]))
        placing, size = Georeference(LV95, "embedded", mapping), (round(right - left), round(top - bottom))
        sheet = Sheet(
            name,
            Path(f"{name}.tif"),
            *size,
            *size,
            1,
            None,
            2,
            (255, 255, 255),
            placing,
            shapely.box(0, 0, *size),
        )
        sheet = replace(sheet, georeference=placing if placed else Georeference(), **said)
        return sheet, graph.placed(lambda xy: sheet.to_map((xy - (left, top)) * (1, -1)))

    @staticmethod
    def on_map(shapes):
        return shapely.transform(shapes, lambda xy: xy * PIXEL_M + CORNER)


@pytest.fixture(scope="session")
def land():
    return Land


@pytest.fixture(scope="session")
def joined():
    """Matches sheets, and checks what must hold of any result."""

    def run(*traced, **references):
        sheets, graphs = zip(*traced, strict=True)
        layers = gathered(match(sheets, graphs, Settings(), References(**references), "models"))
        assert layers["review"]["id"].is_unique
        if layers["faces"].crs:
            faces, lines = layers["faces"].geometry.to_numpy(), layers["boundaries"]
            assert shapely.is_valid(faces).all() and shapely.coverage_is_valid(faces)
            assert lines.length.sum() == pytest.approx(shapely.union_all(shapely.boundary(faces)).length)
            private = layers["faces"][~layers["faces"]["class"].isin(["road", "water"])]
            assert layers["parcels"].area.sum() >= private.area.sum() - 1e-3
        return layers

    return run
