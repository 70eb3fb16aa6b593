"""An update keeps the edits of each layer by themselves. Where it met some, faces and lines may disagree."""

from collections.abc import Callable

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.editing.cadastre import Cadastre
from bornage.editing.features import MARK_FIELD, NEW, REBUILT, Feature, shapes_of
from bornage.editing.linework import either_way, lie_on, merged, segments_of
from bornage.matching.mosaic import segments as seg
from bornage.vectorization import NOTHING
from bornage.vectorization.polylines import as_xy

SEAM_PX = 8
"""Joining a sheet moves no line farther."""


def disputed(cadastre: Cadastre, faces: list[Feature]) -> list[Feature]:
    """The faces that an update kept for their edits, and those beside them."""
    tree = shapely.STRtree(shapes_of(faces))
    kept = tree.geometries[tree.query(clashes(cadastre), "intersects")[1]]
    return [faces[index] for index in np.unique(tree.query(kept, "dwithin", SEAM_PX * cadastre.pixel)[1])]


def clashes(cadastre: Cadastre) -> Geometries:
    return shapes_of(item for item in cadastre["review"].usable if item["reason"] == "edit_kept")


def mend_seams(
    cadastre: Cadastre, rings: seg.Segments, known: seg.Segments, traced: Callable[[], Geometries]
) -> list[Feature]:
    """Takes out the lines that the update made obsolete, and gives those that the faces' rings lack."""
    _drop_repeats(cadastre, rings)
    boundaries, reach = cadastre["boundaries"], SEAM_PX * cadastre.pixel
    met = len(clashes(cadastre))
    cuts = [line for line in boundaries.usable if met and line[MARK_FIELD] == REBUILT and not line["colour"]]
    lacking = rings[either_way(rings, known) == NOTHING]
    if not (cuts or len(lacking)):
        return []
    faces = cadastre["faces"].earlier
    outlines = shapely.STRtree(shapely.boundary(shapes_of(faces)))

    def needed(steps: seg.Segments) -> seg.Segments:
        """All but the former edges of a scan, which now run between two faces."""
        middles = shapely.points(as_xy(seg.middles(steps)))
        beside = outlines.query(middles, "dwithin", seg.ON_LINE * cadastre.pixel)[0]
        return np.compress(
            (np.bincount(beside, minlength=len(steps)) == 1) | lie_on(steps, traced(), reach), steps
        )

    steps = segments_of(shapes_of(cuts))
    standing = needed(steps)["face"]
    boundaries.remove([cuts[index] for index in np.setdiff1d(steps["face"], standing)])
    lacking = needed(lacking)
    return [
        Feature(
            merged(lacking[lacking["face"] == face]),
            {"sheet": faces[face]["sheet"], "colour": "black", MARK_FIELD: REBUILT},
            fresh={NEW},
        )
        for face in np.unique(lacking["face"]).tolist()
    ]


def _drop_repeats(cadastre: Cadastre, rings: seg.Segments) -> None:
    """An update may bring an edge back whole, of which a rebuild had made several."""
    layer = cadastre["boundaries"]
    lines = [line for line in layer.usable if not line[MARK_FIELD]]
    divided = shapes_of(line for line in layer.usable if line[MARK_FIELD] == REBUILT and not line.fresh)
    steps = segments_of(shapes_of(lines))
    repeated = (either_way(steps, rings) == NOTHING) | (either_way(steps, segments_of(divided)) != NOTHING)
    repeated[repeated] = lie_on(steps[repeated], divided, seg.ON_LINE * cadastre.pixel)
    for index in np.unique(steps["face"][repeated]).tolist():
        rest = shapely.get_parts(merged(steps[~repeated & (steps["face"] == index)]))
        layer.remove([lines[index]])
        layer.features += map(lines[index].offshoot, rest)
