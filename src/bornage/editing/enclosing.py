"""Closes the lines around some edits, and tells which of the polygons are faces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.editing.heirs import MOST, covered, overlaps
from bornage.editing.linework import SNAP_PX, lie_on, noded, reached, sides_of, snapped
from bornage.matching.mosaic import segments as seg
from bornage.vectorization import NOTHING
from bornage.vectorization.slivers import SLIVER_WIDTH_PX, SPECK_AREA_PX

SAME_HOLE = 0.8
"""A hole in the map that keeps this intersection over union was only reshaped."""


@dataclass(frozen=True)
class Enclosure:
    old: Geometries
    affected: Mask
    """Those of the old faces that an edit may change."""
    present: Geometries
    """The same as the person left them."""
    drawn: Geometries
    """Those that the person drew or reshaped. No old line crosses them."""
    shifted: Geometries
    """Where the reshaped ones were."""
    labels: Geometries
    """New ones that lay in no face."""
    pixel: float

    def close(self, steps: seg.Segments) -> tuple[seg.Segments, Geometries]:
        """The steps as they are tied together, and the faces that replace the affected ones."""
        closed, faces = self._closed(steps)
        used = closed["face"][(sides_of(closed, seg.around(faces)) != NOTHING).any(axis=1)]
        idle = ~np.isin(steps["face"], np.append(used, steps["face"][steps["settled"]]))
        # A line that closes nothing must not leave its crossings in the others.
        return self._closed(steps[~idle]) if idle.any() else (closed, faces)

    def _closed(self, steps: seg.Segments) -> tuple[seg.Segments, Geometries]:
        steps = noded(snapped(steps))
        steps = steps[
            ~(steps["settled"] & lie_on(steps, shapely.buffer(self.drawn, -SNAP_PX * self.pixel), 0))
        ]
        steps = noded(reached(steps))
        while True:
            polygons = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(seg.as_lines(steps))))
            standing = shapely.STRtree(self.old[~self.affected]).query(
                shapely.point_on_surface(polygons), "intersects"
            )
            polygons = np.delete(polygons, standing[0])
            sides = sides_of(steps, seg.around(polygons))
            false = _longest_contacts(steps, sides, _in_slivers(steps, sides, polygons))
            if not false.any():
                # What a reshaped face gave up goes to its neighbour.
                is_face = self._are_faces(polygons)
                left = np.append(~is_face & covered(polygons, self.shifted), False)[sides]
                beside = np.append(is_face, False)[sides[:, ::-1]] & steps["settled"][:, None]
                false = _longest_contacts(steps, sides, left & beside)
                if not false.any():
                    return steps, polygons[is_face]
            steps = steps[~false]

    def _are_faces(self, polygons: Geometries) -> Mask:
        """All but the holes that the map had, and those that a person has made."""
        areas, index = shapely.area(polygons), np.arange(len(polygons))
        polygon, hole, common = overlaps(polygons, self._holes)
        same = common > SAME_HOLE * (areas[polygon] + shapely.area(self._holes)[hole] - common)
        bare = np.isin(index, polygon[same]) | covered(polygons, self.old[self.affected])
        polygon, face, common = overlaps(polygons, self.present)
        holding = polygon[common > MOST * shapely.area(self.present)[face]]
        named = shapely.STRtree(polygons).query(self.labels, "intersects")[1]
        faces: Mask = ~bare | (np.bincount(polygon, common, len(areas)) > MOST * areas)
        return faces | np.isin(index, np.append(holding, named))

    @cached_property
    def _holes(self) -> Geometries:
        rings = seg.around(self.old)
        rim = seg.as_lines(rings[seg.find(seg.turned(rings), rings) == NOTHING])
        polygons = shapely.get_parts(shapely.polygonize(rim))
        mapped = shapely.STRtree(self.old).query(shapely.point_on_surface(polygons), "intersects")[0]
        return np.delete(polygons, mapped)


def _in_slivers(steps: seg.Segments, sides: Ints, polygons: Geometries) -> Mask:
    """For both sides of each step, whether it was drawn in the ink of another line."""
    areas, pixels = np.append(shapely.area(polygons), np.inf), steps["pixel"][:, None]
    widths = 2 * areas / np.append(shapely.length(polygons), 1)
    thin = (areas[sides] < SPECK_AREA_PX * pixels**2) | (widths[sides] < SLIVER_WIDTH_PX * pixels)
    return np.asarray(thin & (~steps["settled"] & (sides[:, 0] != sides[:, 1]))[:, None])


def _longest_contacts(steps: seg.Segments, sides: Ints, candidates: Mask) -> Mask:
    """For each polygon with candidates on its side, those that part it from the neighbour it touches most."""
    step, side = np.nonzero(candidates)
    pairs, pair = np.unique([sides[step, side], sides[step, 1 - side]], axis=1, return_inverse=True)
    longest = seg.firsts(pairs[0], np.bincount(pair, seg.lengths(steps[step])).astype(float))
    return np.isin(np.arange(len(steps)), step[np.isin(pair, longest)])
