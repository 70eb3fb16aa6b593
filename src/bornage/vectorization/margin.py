"""Tells the mapped area from the margin, the frame and the furniture."""

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.legend import Cover
from bornage.vectorization.coverage import Coverage, pieces
from bornage.vectorization.open_roads import MOUTH_PX

SURROUNDING = 0.5
"""A face that holds this share of the scan's edge, or of a frame, lies around the map and not in it."""
FLANKING = 0.08
"""The share held by a piece of margin where the map reaches the frame and so divides it."""
FLANK_AREAS = 20
"""Such a piece is also this many times as large as the median face."""
ISLAND_SHARE = 0.25
SURE_BUILDING = 0.7
"""An island may be an ornament if it is under that share of the map, and has no number and no sure house."""
LETTER_FACES = 3
ORNAMENT_VOTE = 0.35
"""It is one, even beside the map, if it has so few faces or so high a vote for margin."""
TOWN_BLOCKS = 8
BLOCK_VOTE = 0.02
"""So many islands, each with a lower vote, are the blocks of a town whose streets open into the margin."""
FARM_FACES = 12
FRAME_FILL = 0.95
FRAME_SHARE = 0.15
"""A frame fills its bounding rectangle, and holds at least this share of the scan."""
RULE_WIDTH_PX = 20.0
RULE_SHARE = 0.03
"""The strip between two rules of a frame is narrower than that, and runs along this share of it."""
LIKELY_VOTE = 0.15
"""Titles, limit bands and frames earn a margin at least this vote, though most of it looks like any field."""
SURE_VOTE = 0.6
"""The vote for margin that a piece needs where no frame shows that the scan holds a whole sheet."""


def find_margin(coverage: Coverage, votes: Floats, numbered: Mask) -> Mask:
    """Peels faces off from the outside, through frame after frame, until the map is reached."""
    area, perimeter = shapely.area(coverage.faces), shapely.length(coverage.faces)
    if not len(area):
        return np.zeros(0, bool)
    washed = votes[:, [Cover.BUILDING, Cover.WATER]].sum(axis=1) > 0.5
    sure, likely = votes[:, Cover.MARGIN] > SURE_VOTE, votes[:, Cover.MARGIN] > LIKELY_VOTE
    flank = likely & (area > FLANK_AREAS * np.median(area)) & (votes[:, Cover.MARGIN] > votes[:, Cover.ROAD])
    # A field that surrounds its farm has a number, and few faces beside it.
    aside = likely | ~numbered | (len(area) > FARM_FACES)
    encircles = aside & (shapely.get_num_interior_rings(coverage.faces) > 0)
    margin = np.zeros(len(area), bool)
    while not margin.all():
        body = _largest(pieces(coverage.sides, ~margin), area)
        contact = coverage.contact_px(np.append(margin, True)) * body
        share = contact / contact.sum()
        if not margin.any():  # at the scan's edge, which may as well cut through the map
            peeled = ((share > SURROUNDING) & aside) | ((share > FLANKING) & sure & ~numbered)
        elif _is_framed(coverage.faces[contact > 0], area[body].sum(), area.sum()):
            rule = (2 * area < RULE_WIDTH_PX * perimeter) & (contact > 0.4 * perimeter) & (share > RULE_SHARE)
            peeled = ((share > SURROUNDING) & (likely | encircles)) | ((share > FLANKING) & flank)
            peeled |= rule | (sure & (share > 0))
        else:
            peeled = sure & (share > 0)
        if not (peeled := peeled & ~washed).any():
            break
        margin |= peeled
    return margin


def find_furniture(coverage: Coverage, votes: Floats, mapped: Mask, numbered: Mask) -> Mask:
    """Islands in the margin that look like no part of a map: what is left of a cartouche, rose or title."""
    piece, area = pieces(coverage.sides, mapped) + 1, shapely.area(coverage.faces) * mapped

    def total(values: Floats | Mask) -> Floats:
        """The sum over its island, for each face."""
        return np.bincount(piece, values * mapped).astype(float)[piece]

    built = total(votes[:, Cover.BUILDING] > SURE_BUILDING) > 0
    bare = mapped & ~built & (total(numbered) == 0) & (total(area) < ISLAND_SHARE * area.sum())
    voted, few = total(votes[:, Cover.MARGIN] * area), bare & (total(mapped) <= LETTER_FACES)
    furniture: Mask = mapped & ~built & (voted > ORNAMENT_VOTE * total(area))
    blocks = few & (voted < BLOCK_VOTE * total(area))
    furniture |= few & ~blocks if len(np.unique(piece[blocks])) >= TOWN_BLOCKS else few

    # A bare island is a block of fields if only a road parts it from the map, or from another such block.
    remote = bare & ~furniture
    reached = mapped & ~furniture & ~remote
    while remote.any() and reached.any():
        near = shapely.STRtree(coverage.faces[reached]).query(coverage.faces[remote], "dwithin", MOUTH_PX)[0]
        reached = remote & np.isin(piece, piece[remote][near])
        remote &= ~reached
    return furniture | (remote if (mapped & ~furniture & ~remote).any() else False)


def _largest(piece: Ints, area: Floats) -> Mask:
    largest: Mask = piece == np.bincount(piece + 1, area)[1:].argmax()
    return largest


def _is_framed(rim: Geometries, area: float, scan_area: float) -> bool:
    return bool(
        area
        > max(
            FRAME_FILL * shapely.oriented_envelope(shapely.multipolygons(rim)).area, FRAME_SHARE * scan_area
        )
    )
