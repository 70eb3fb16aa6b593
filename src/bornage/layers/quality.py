"""Sums up the quality of each sheet from its parcels and review items, and puts those items in order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from bornage.arrays import Ints
from bornage.layers.frames import SCHEMAS, Layers, concat_layers

SURE = 0.9
"""The confidence from which a parcel counts as sure."""
QUALITY_FIELDS = ("parcels", "sure_share", "agreeing_share", "open_items")


def sheet_quality(parcels: Iterable[tuple[Any, Any]], statuses: Iterable[Any]) -> dict[str, Any]:
    """Return the `QUALITY_FIELDS`, given each parcel's confidence and register check, and each item's status.

    >>> sheet_quality([(0.95, "agrees"), (0.4, "listed")], ["open", "fixed"])
    {'parcels': 2, 'sure_share': 0.5, 'agreeing_share': 1.0, 'open_items': 1}
    """
    parcels = list(parcels)
    sure = [confidence >= SURE for confidence, _ in parcels if isinstance(confidence, float)]
    checks = Counter(check for _, check in parcels)
    compared = checks["agrees"] + checks["differs"]
    return {
        "parcels": len(parcels),
        "sure_share": round(sum(sure) / len(parcels), 3) if sure else None,
        "agreeing_share": round(checks["agrees"] / compared, 3) if compared else None,
        "open_items": sum(status == "open" for status in statuses),
    }


def gathered(parts: Iterable[Layers]) -> Layers:
    """Return the whole layers, with the quality of each sheet and with the review items in their order."""
    layers = _with_quality(concat_layers(list(parts)))
    return {**layers, "review": layers["review"].take(by_doubt(layers["review"])).reset_index(drop=True)}


def by_doubt(review: GeoDataFrame) -> Ints:
    """Return the order of review items from the most doubtful down."""
    return np.argsort(-review["doubt"].to_numpy(float), kind="stable")


def _with_quality(layers: Layers) -> Layers:
    """Return whole layers in which `sheets` tells each sheet's quality."""

    def by_sheet(layer: str, *fields: str) -> Mapping[str, list[Any]]:
        rows = defaultdict(list)
        for sheet, *values in layers[layer][["sheet", *fields]].to_numpy(object, na_value=None).tolist():
            rows[sheet].append(values)
        return rows

    parcels, items = by_sheet("parcels", "confidence", "register_check"), by_sheet("review", "status")
    found = [
        sheet_quality(parcels[name], (status for (status,) in items[name]))
        for name in layers["sheets"]["sheet"]
    ]
    columns = {
        name: pd.array([each[name] for each in found], SCHEMAS["sheets"].fields[name].dtype)
        for name in QUALITY_FIELDS
    }
    return {**layers, "sheets": layers["sheets"].assign(**columns)}
