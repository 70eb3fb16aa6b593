"""Generated ground, and sheets of it as if they were traced."""

from functools import cache
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from bornage.generator.layout import lay_out
from bornage.generator.sampling import Rng
from bornage.generator.topology import build_topology
from bornage.georeferencing.control_points import ControlPoints, fit_control_points
from bornage.georeferencing.features import as_places, as_xy
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion import Sheet
from bornage.legend import Cover, Ink
from bornage.vectorization import NOTHING, SheetGraph

LV95, ORIGIN, PIXEL_M = CRS(2056), 2_560_000 + 1_180_000j, 0.25


@cache
def ground(seed=0, size=1400, kind="village"):
    """Return the lines of a square of ground, in pixels."""
    page = shapely.box(0, 0, size, size)
    faces = build_topology(lay_out(Rng(seed), page.buffer(25, join_style="mitre"), kind, 70)).faces
    return shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(faces)) & page))


def on_map(shapes):
    return shapely.transform(shapes, lambda xy: as_xy(as_places(xy).conj() * PIXEL_M + ORIGIN))


def jittered(lines, sigma, rng):
    places, copies = np.unique(shapely.get_coordinates(lines).round(4), axis=0, return_inverse=True)
    return shapely.set_coordinates(lines.copy(), (places + rng.normal(0, sigma, places.shape))[copies])


def changed(lines, seed=0, kept=0.3, size=1400):
    """Return today's lines on the map: most of the old ones are gone, and others have come."""
    rng = np.random.default_rng(seed)
    others = ground(seed + 100, size, "fields")
    return on_map(np.concatenate([jittered(lines[rng.random(len(lines)) < kept], 0.7, rng), others[::2]]))


class Traced:
    """A sheet that shows an area of the ground, turned, enlarged and perhaps photographed at a slant."""

    def __init__(self, name, lines, area, turn=0.0, zoom=1.0, tilt=0j):
        centre, factor = as_places(np.array(area.centroid.coords[0])), zoom * np.exp(1j * turn)

        def seen(xy):
            z = (as_places(xy) - centre) * factor
            return as_xy(z / (1 + (z * np.conj(tilt)).real))

        corners = seen(shapely.get_coordinates(area))
        self.to_scan = lambda xy: seen(xy) - corners.min(axis=0) + 20
        self.corners = shapely.get_coordinates(area.convex_hull)[:-1]
        noded = shapely.union_all([*shapely.intersection(lines, area), area.boundary], grid_size=1e-3)
        edges = shapely.get_parts(shapely.line_merge(noded))
        is_cut = shapely.covers(area.boundary.buffer(0.01), edges)
        edges = shapely.transform(edges, self.to_scan)
        faces = shapely.get_parts(shapely.polygonize(edges))
        edges = jittered(edges, 0.3, np.random.default_rng(len(edges)))
        inks, ones = np.where(is_cut, NOTHING, Ink.BLACK), np.ones(len(edges))
        covers, sides = np.full(len(faces), Cover.UNBUILT), np.full((len(edges), 2), NOTHING)
        self.graph = SheetGraph(faces, covers, np.ones(len(faces)), edges, sides, inks, ones, 0 * ones, ())
        self.size = tuple(int(side) + 40 for side in np.ptp(corners, axis=0))
        self.name = name

    def sheet(self, georeference=None, **about):
        page, size, path = shapely.box(0, 0, *self.size), self.size, Path(f"{self.name}.png")
        georeference = georeference or Georeference()
        return Sheet(
            self.name,
            path,
            *size,
            *size,
            1.0,
            about.pop("dpi", None),
            2,
            (255,) * 3,
            georeference,
            page,
            **about,
        )

    def by_hand(self, error_px=0.0, count=8, seed=0):
        """Return the sheet with control points that are each off by about so much."""
        rng = np.random.default_rng(seed)
        xy = np.vstack([self.corners, rng.dirichlet(np.ones(len(self.corners)) / 2, count) @ self.corners])[
            :count
        ]
        map_xy = shapely.get_coordinates(
            on_map(shapely.points(xy + rng.normal(0, error_px / 2**0.5, xy.shape)))
        )
        points = ControlPoints(self.to_scan(xy), map_xy, ("",) * count, self.name, LV95)
        return self.sheet(fit_control_points(points, *self.size, transform="affine"))

    def placed_at(self, sheet, xy):
        """Return where a georeference puts points of the ground, in the ground's pixels."""
        return as_xy(((as_places(sheet.georeference.to_map(self.to_scan(xy))) - ORIGIN) / PIXEL_M).conj())

    def error_px(self, sheet):
        assert sheet.georeference.is_placed, sheet.georeference.note
        return np.hypot(*(self.placed_at(sheet, self.corners) - self.corners).T).max()
