"""Ranks the ways in which unsure parcels could be mended."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import shapely

from bornage.matching.confidence.features import ParcelTable
from bornage.matching.confidence.number_fixes import number_fixes
from bornage.matching.confidence.outline_fixes import outline_fixes
from bornage.matching.confidence.proposals import ParcelView, Proposal, proposal_features
from bornage.models.classifier import load_classifier

FIXES = "fixes"
"""The task of the classifier that ranks them."""
LIKELY_FIX = 0.02
MOST_FIXES = 3


def proposed_fixes(
    table: ParcelTable, parcels: Iterable[int], renamed: Callable[[shapely.Point], str | None] | None = None
) -> list[Proposal]:
    """Return the few likeliest fixes of each kind for some parcels. `renamed` tells the number at a place."""
    views = (ParcelView(table, parcel, renamed) for parcel in parcels)
    return [each for view in views for each in (*number_fixes(view), *outline_fixes(view))]


def likely_fixes(
    table: ParcelTable, parcels: Sequence[int], renamed: Callable[[shapely.Point], str | None] | None
) -> dict[int, list[Proposal]]:
    """Return the fixes of some parcels, the likeliest first."""
    fixes: dict[int, list[Proposal]] = {parcel: [] for parcel in parcels}
    if proposals := proposed_fixes(table, parcels, renamed):
        features = {name: each.round(4) for name, each in proposal_features(table, proposals).items()}
        chances = load_classifier(FIXES)(features)[:, 1].round(4)
        for index in np.argsort(-chances, kind="stable").tolist():
            own, proposal = fixes[proposals[index].parcel], proposals[index]
            is_new = all(each.text != proposal.text for each in own)
            if chances[index] >= LIKELY_FIX and len(own) < MOST_FIXES and is_new:
                own.append(proposal)
    return fixes
