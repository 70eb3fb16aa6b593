import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import shapely

from bornage.editing import Result
from bornage.editing.engine import Engine, create_result
from bornage.editing.linework import either_way
from bornage.editing.rebuild import rebuild_file
from bornage.layers import SCHEMAS
from bornage.legend import Cover
from bornage.matching import References, Tracing
from bornage.matching.mosaic import segments as seg
from bornage.output.database import opened
from bornage.settings import Settings
from bornage.storage.features import Feature
from bornage.storage.sheets import StoredSheet, graph_in_pixels
from bornage.storage.tables import LayerTable
from tests.matching.mosaic.conftest import Land


def put(engine, sheet, graph, transform=None):
    tracing = Tracing.of(sheet, graph_in_pixels(sheet, graph), Settings(), References(), "")
    engine.put_sheet(StoredSheet(sheet, "", ""), tracing, transform)


class File:
    """A result that is edited as a GIS would. Places are in the land's pixels."""

    def __init__(self, path, to_map=lambda shape: shape):
        self.path, self.to_map = path, to_map

    @classmethod
    def of(cls, path, *traced):
        placed = traced[0][0].georeference.method != "none"
        create_result(path, traced[0][0].georeference.crs)
        with opened(path, failure="cannot write") as db:
            db.execute("BEGIN")
            engine = Engine(db, is_new=True)
            for each in traced:
                put(engine, *each)
            engine.finish()
        return cls(path, Land.on_map if placed else lambda shape: shapely.affinity.translate(shape, 9, -209))

    def update(self, *traced):
        with Result(self.path).changing() as engine:
            for each in traced:
                put(engine, *each)
            return engine.finish()

    def copy(self, folder, name="edited.gpkg"):
        return File(shutil.copy(self.path, folder / name), self.to_map)

    @contextmanager
    def table(self, layer):
        with opened(self.path, failure="cannot edit") as db:
            db.execute("PRAGMA synchronous = OFF")
            yield LayerTable.of(db, layer)

    def __getitem__(self, layer):
        with self.table(layer) as table:
            rows = table.features() if table else []
            for row in rows:
                row.values = dict.fromkeys(table.fields) | row.values
            return rows

    def at(self, layer, x, y):
        place = self.to_map(shapely.Point(x, y))
        return min((row for row in self[layer] if row.shape), key=lambda row: row.shape.distance(place))

    def add(self, layer, shape, **values):
        with self.table(layer) as table:
            table.insert([Feature(shape and self.to_map(shape), values)])

    def draw(self, *points, **values):
        self.add("boundaries", shapely.LineString(points), **values)

    def change(self, layer, x, y, shape=None, **values):
        row = self.at(layer, x, y)
        with self.table(layer) as table:
            table.update(
                [Feature(self.to_map(shape) if shape else row.shape, row.values | values, fid=row.fid)]
            )

    def delete(self, layer, x, y):
        row = self.at(layer, x, y)
        with self.table(layer) as table:
            table.delete([row])

    def values(self, layer, field):
        return sorted((row.values.get(field) for row in self[layer]), key=str)

    def contents(self):
        return {name: {row.fid: (row.shape, row.values) for row in self[name]} for name in SCHEMAS}

    def rebuild(self, removed=(), **options):
        """In place. It checks what must hold after any edit, and gives the notices."""
        done = rebuild_file(self.path, self.path, Settings(**options), overwrite=True, removed=removed)
        self.check()
        once = self.contents()
        with Result(self.path).changing() as engine:
            engine.derive_all()
            again = engine.finish()
        assert not again.edits.total() and self.contents() == once, "all at once comes out as each place did"
        return done.notices

    def check(self):
        layers = {
            name: [row for row in self[name] if row.shape]
            for name in ("faces", "parcels", "buildings", "boundaries")
        }
        faces, parcels, buildings, lines = (
            np.array([row.shape for row in own], object) for own in layers.values()
        )
        assert shapely.is_valid(faces).all() and shapely.coverage_is_valid(faces)
        assert (either_way(seg.around(faces), seg.along(shapely.get_parts(lines))) >= 0).all()
        classes = np.array([row.values["class"] for row in layers["faces"]])
        assert set(shapely.normalize(buildings)) == set(shapely.normalize(faces[classes == "building"]))
        ids = [each for each in self.values("review", "id") if each]
        assert len(set(ids)) == len(ids)
        if not any(
            "parcel" in each
            for each in self.values("review", "message")
            if "deleted" in each or "shape" in each
        ):
            numbered = np.array([bool(row.values["parcel_number"]) for row in layers["faces"]], bool)
            private = faces[~np.isin(classes, ["road", "water"]) | numbered]
            assert shapely.area(parcels).sum() == pytest.approx(shapely.area(private).sum(), rel=1e-7)


@pytest.fixture(scope="session")
def hamlet():
    """Six fields of 100 px, by columns from the south-west. The first has a house, the last no number."""
    house, fields = shapely.box(10, 10, 40, 30), list(Land.fields(3, 2, wobble=0).parcels)
    land = Land([fields[0] - house, *fields[1:], house])
    land.numbers[5:], land.covers[6] = [None, None], Cover.BUILDING
    return land


@pytest.fixture(scope="session")
def results(hamlet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    west, east = hamlet.sheet("west", (-9, -9, 170, 209)), hamlet.sheet("east", (130, -9, 309, 209))
    return {
        "plain": File.of(folder / "plain.gpkg", hamlet.sheet("a", (-9, -9, 309, 209), placed=False)),
        "joined": File.of(folder / "joined.gpkg", west, east),
        "west": File.of(folder / "west.gpkg", west),
    }


@pytest.fixture(params=["plain", "joined"])
def file(request, results, tmp_path):
    return results[request.param].copy(tmp_path)


@pytest.fixture
def plain(results, tmp_path):
    return results["plain"].copy(tmp_path)
