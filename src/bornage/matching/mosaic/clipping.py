"""Cuts a sheet to its valid area."""

from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.matching.mosaic.cells import Cells, holders
from bornage.matching.mosaic.outlines import inked_rings, outline_regions
from bornage.matching.mosaic.pieces import Piece, PieceLabel, Shown, by_face, segments_of, shapes_of
from bornage.vectorization import NOTHING

LIMIT_TOLERANCE = 1.5
"""A limit that keeps within this many times the sheet's accuracy of a boundary follows that boundary."""


def clip(pieces: list[Piece], valid: shapely.Geometry, accuracy: float, grid: float) -> list[Piece]:
    """Return the pieces of a sheet cut to its valid area, with no sliver along the cut."""
    shapes, limit = shapes_of(pieces), valid.boundary
    shapely.prepare([valid, limit])
    crossed = shapely.dwithin(limit, shapes, 2 * grid)  # rounding may make them meet
    kept = [pieces[index] for index in np.flatnonzero(~crossed & shapely.intersects(valid, shapes))]
    if not crossed.any():
        return kept
    pieces, shapes, reach = (
        [pieces[index] for index in np.flatnonzero(crossed)],
        shapes[crossed],
        LIMIT_TOLERANCE * accuracy,
    )
    cells = Cells.between(np.append(shapely.boundary(shapes), limit), grid)
    owners, inside = holders(cells.middles, shapes), shapely.intersects(valid, cells.middles)
    owned = owners != NOTHING
    mostly_inside = (np.bincount(owners + 1, cells.areas * (2 * inside - 1)) > 0)[owners + 1]
    stray = cells.regions(np.where(owned & (inside != mostly_inside), owners, NOTHING))
    owners = np.where(inside != cells.thin(stray, reach, owned), owners, NOTHING)
    regions = cells.regions(owners)
    sizes = np.bincount(regions + 1, cells.areas)[regions + 1]
    minor = sizes < np.append(shapely.area(shapes), 0)[owners] / 2
    regions = cells.regions(np.where(cells.thin(regions, reach, minor), NOTHING, owners))
    if (regions == NOTHING).all():
        return kept

    sources, groups = segments_of(pieces), np.empty(regions.max() + 1, int)
    groups[regions[regions != NOTHING]] = owners[regions != NOTHING]
    faces = outline_regions(cells, regions, sources, 2 * grid, grid)
    rings = inked_rings(faces, groups, sources, reach, reach)
    for face, segments, group in zip(faces, by_face(rings, len(faces)), groups.tolist(), strict=True):
        piece = pieces[group]
        shown = Shown.PART if (segments["ink"] == NOTHING).any() else piece.shown
        labels = _labels(piece.labels, face, faces[groups == group])
        kept.append(replace(piece, shape=face, segments=segments, shown=shown, labels=labels))
    return kept


def _labels(labels: list[PieceLabel], face: shapely.Polygon, parts: Geometries) -> list[PieceLabel]:
    """A number beyond the limit still names its face, unless one inside does."""
    firm = {label.series for label in labels if label.firm}
    return [
        label
        for label in labels
        if parts[shapely.distance(parts, label.choice.label.place).argmin()] is face
        and (label.firm or face.intersects(label.choice.label.place) or label.series not in {*firm, None})
    ]
