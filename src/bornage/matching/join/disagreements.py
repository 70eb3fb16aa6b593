"""Where sheets differ by more than their accuracy."""

from collections.abc import Iterator

import numpy as np

from bornage.arrays import Ints
from bornage.matching.join import segments as seg
from bornage.matching.join.origin import Origin
from bornage.matching.join.overlap import Overlap
from bornage.matching.join.pieces import Piece
from bornage.vectorization import NOTHING, Doubt


def in_overlap(overlap: Overlap, kin: Ints, owners: Ints) -> Iterator[tuple[Origin, Doubt]]:
    """One doubt for each piece that has lost more than a sliver to another face."""
    cells = overlap.cells
    contested = overlap.twice & (kin[overlap.old] != kin[overlap.new])
    wide = np.flatnonzero(contested & ~cells.thin(np.arange(len(owners)), overlap.reaches, contested))
    losers = overlap.old + overlap.new - owners
    for cell in wide[seg.firsts(losers[wide], cells.areas[wide])]:
        winner, loser = (overlap.pieces[index[cell]].origin for index in (owners, losers))
        message = (
            f"{winner.sheet.name} and {loser.sheet.name} differ here by more than their accuracy. "
            f"The boundaries of {winner.sheet.name} were taken."
        )
        yield winner, Doubt(cells.middles[cell], "sheets_disagree", message, 0.7, loser.sheet.name)


def open_contacts(
    pieces: list[Piece], rings: seg.Segments, kin: Ints, new: Origin, reach: float
) -> Iterator[tuple[Origin, Doubt]]:
    """One doubt for each pair of faces that only the seam divides."""
    bare = rings[(rings["ink"] == NOTHING) & (seg.lengths(rings) > reach)]
    across = seg.faces_at(seg.find(seg.turned(bare), bare), bare)
    between = (across > bare["face"]) & (kin[across] != kin[bare["face"]])
    bare, across = bare[between], across[between]
    for index in seg.firsts(bare["face"] * len(pieces) + across, seg.lengths(bare)):
        one, other = pieces[bare["face"][index]], pieces[across[index]]
        if (new in one.origins or new in other.origins) and not (one.public and other.public):
            place = seg.as_lines(bare[[index]])[0].centroid
            message = (
                "No line is drawn here, but the faces on both sides of the seam do not continue each other."
            )
            yield one.origin, Doubt(place, "open_seam", message, 0.7)
