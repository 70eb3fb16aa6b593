"""A result that comes part by part."""

from collections.abc import Iterable, Iterator

import numpy as np
from geopandas import GeoDataFrame

from bornage.arrays import Ints
from bornage.layers import Layers, concat_layers


def gathered(parts: Iterable[Layers]) -> Layers:
    """The whole layers, with the most doubtful review items first."""
    layers = concat_layers(list(parts))
    return {**layers, "review": layers["review"].take(by_doubt(layers["review"])).reset_index(drop=True)}


def by_doubt(review: GeoDataFrame) -> Ints:
    return np.argsort(-review["doubt"].to_numpy(float), kind="stable")


def batches(parts: Iterable[Layers], features: int) -> Iterator[tuple[Layers, bool]]:
    """Parts gathered until they have that many features, each time with whether no more follow."""
    held: list[Layers] = []
    count = 0
    for part in parts:
        held.append(part)
        count += sum(map(len, part.values()))
        if count >= features:
            layers = gathered(held)
            held, count = [{"sheets": layers["sheets"].iloc[:0].copy()}], 0  # it hands on the CRS
            if len(layers["review"]) < features / 2:  # sorting them on disk is slow
                held[0]["review"] = layers.pop("review")
            yield layers, False
            del layers
    yield gathered(held), True
