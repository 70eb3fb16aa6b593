import numpy as np
import pytest
import shapely

from bornage.legend import Cover, Ink
from bornage.ocr import Reading
from bornage.vectorization import PlacedLabel, SheetGraph
from bornage.vectorization.coverage import enclose


class Village:
    """Faces that share their edges, with what is written in them."""

    def __init__(self, shapes):
        coverage = enclose(shapely.boundary(shapes), shapely.union_all(shapes))
        order = [int(shapely.equals(coverage.faces, shape).argmax()) for shape in shapes]
        self.faces, self.edges = coverage.faces[order], coverage.edges
        self.sides = np.append(np.argsort(order), -1)[coverage.sides]
        self.covers = np.full(len(shapes), Cover.UNBUILT)
        self.hooks, self.labels = np.zeros(len(self.edges)), []

    def write(self, face, readings, score=0.99, ink=Ink.BLACK, height_px=12):
        readings = {readings: 0.99} if isinstance(readings, str) else readings
        place = shapely.affinity.translate(self.faces[face].point_on_surface(), len(self.labels) / 1000)
        choices = tuple(Reading(*each) for each in readings.items())
        self.labels.append(PlacedLabel(place, face, height_px, ink, choices, score))

    def hook(self, one, other):
        self.hooks[(np.sort(self.sides) == sorted((one, other))).all(axis=1)] = 0.9

    @property
    def graph(self):
        sure, inks = np.ones(len(self.edges)), np.zeros(len(self.edges), int)
        scores = np.ones(len(self.faces))
        return SheetGraph(
            self.faces,
            self.covers,
            scores,
            self.edges,
            self.sides,
            inks,
            sure,
            self.hooks,
            tuple(self.labels),
        )


@pytest.fixture(scope="session")
def village():
    return Village


@pytest.fixture(scope="session")
def street():
    """Makes a row of parcels, with the given readings in those that have any."""

    def new(readings):
        row = Village([shapely.box(30 * index, 0, 30 * index + 30, 60) for index in range(len(readings))])
        for face, each in enumerate(readings):
            if each:
                row.write(face, each)
        return row

    return new
