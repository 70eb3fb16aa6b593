"""Names each category in English and in the Swiss cadastre's model DM.01."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bornage.settings import Markers

_COLOURS = {"n": "black", "b": "blue", "r": "red"}
_MARKERS = {"stone": ("Stein", "borne"), "artificial": ("Kunststoffzeichen", "borne_artificielle")}
_OTHERS = {
    "2": ("plug", "Bolzen", "cheville"),
    "3": ("cross", "Kreuz", "croix"),
    "5": ("non_materialised", "unversichert", "non_materialise"),
}


def name_columns(categories: NDArray[np.str_], markers: Markers) -> dict[str, Any]:
    """Return the fields that follow from each category. They are null for an undetermined point."""
    natures = {"1": ("marker", *_MARKERS[markers]), **_OTHERS}
    distinct, index = np.unique(categories, return_inverse=True)
    names = [
        (*natures[each[0]], _COLOURS[each[1]]) if each[0] in natures else (None,) * 4 for each in distinct
    ]
    columns = np.array(names, object).reshape(-1, 4)[index].T
    return dict(zip(("nature", "Punktzeichen", "Signe", "colour"), columns, strict=True))
