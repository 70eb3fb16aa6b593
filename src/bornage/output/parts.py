"""A result that comes part by part."""

from collections.abc import Iterable

import numpy as np
from geopandas import GeoDataFrame

from bornage.arrays import Ints
from bornage.layers import Layers, concat_layers
from bornage.layers.quality import with_quality


def gathered(parts: Iterable[Layers]) -> Layers:
    """Return the whole layers, with the quality of each sheet and with the review items in their order."""
    layers = with_quality(concat_layers(list(parts)))
    return {**layers, "review": layers["review"].take(by_doubt(layers["review"])).reset_index(drop=True)}


def by_doubt(review: GeoDataFrame) -> Ints:
    """Return the order of review items from the most doubtful down."""
    return np.argsort(-review["doubt"].to_numpy(float), kind="stable")
