"""The analyses that compare each patch with those around it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from bornage.arguments import File
from bornage.arrays import Floats, Mask
from bornage.errors import SettingsError, TableError
from bornage.patches.columns import DENSITY
from bornage.patches.lengths import Length
from bornage.patches.options import DENSITY_WITHIN, ISOLATED_WITHIN, listed
from bornage.patches.places import read_places
from bornage.patches.reading import read_patches
from bornage.patches.writing import Tally, check_patches_destination, write_patches

ROUNDING = 1e-6
"""A neighbour at just the given distance counts."""


def tree_of(xyz: Floats) -> KDTree:
    """Patches lie evenly, so splitting at medians would only take longer."""
    return KDTree(xyz, leafsize=32, balanced_tree=False, compact_nodes=False)


def isolated(xyz: Floats, reach: float) -> Mask:
    """Whether each point has no other within reach."""
    distances, _ = tree_of(xyz).query(xyz, k=[2], distance_upper_bound=reach + ROUNDING, workers=-1)
    return np.asarray(np.isinf(distances[:, 0]))


def shares_around(xyz: Floats, centres: Mask, counted: Mask, reach: float) -> Floats:
    """For each of the centres, the share of the other points within reach that are counted, or else 0."""
    hits, misses = (
        tree_of(xyz[kind]).query_ball_point(xyz[centres], reach + ROUNDING, return_length=True, workers=-1)
        - kind[centres]
        for kind in (counted, ~counted)
    )
    return np.asarray(hits / np.maximum(hits + misses, 1))


def drop_isolated(
    patches: File,
    output: File,
    labels: Sequence[str],
    *,
    within: str = ISOLATED_WITHIN,
    together: bool = False,
    overwrite: bool = False,
) -> tuple[Tally, dict[str, int]]:
    """Leaves out the patches of these labels that have no other of their label nearby, and counts them.

    With `together`, the labels count as one.
    """
    reach = Length.parse(within, "m")
    check_patches_destination(Path(output), overwrite=overwrite)
    places = read_places(Path(patches), reach.unit)
    kept, dropped = np.ones(len(places.xyz), bool), {}
    for group in [listed(labels)] if together else [[label] for label in listed(labels)]:
        rows = np.flatnonzero(places.labelled(group))
        alone = rows[isolated(places.xyz[rows], reach.value)]
        kept[alone], dropped[" or ".join(group)] = False, len(alone)
    return write_patches(_selected(places.source, kept), Path(output), overwrite=overwrite), dropped


def density(
    patches: File,
    output: File,
    *,
    of: Sequence[str],
    around: Sequence[str],
    within: str = DENSITY_WITHIN,
    at_least: float = 0.0,
    overwrite: bool = False,
) -> Tally:
    """Writes the patches labelled as in `around`, with the share of their neighbours that are as in `of`."""
    if not 0 <= at_least <= 1:
        raise SettingsError(f"--at-least is a share from 0 to 1, not {at_least:g}")
    reach = Length.parse(within, "m")
    check_patches_destination(Path(output), overwrite=overwrite)
    places = read_places(Path(patches), reach.unit)
    centres, counted = (places.labelled(listed(each)) for each in (around, of))
    shares = np.full(len(centres), -1.0)
    shares[centres] = shares_around(places.xyz, centres, counted, reach.value)
    tables = _selected(places.source, shares >= at_least, shares.round(5))
    return write_patches(tables, Path(output), overwrite=overwrite)


def _selected(path: Path, kept: Mask, shares: Floats | None = None) -> Iterator[pa.Table]:
    start = 0
    for table in read_patches(path):
        rows, start = slice(start, start + len(table)), start + len(table)
        if start > len(kept):
            break
        if shares is not None:
            others = [name for name in table.column_names if name != DENSITY]
            table = table.select(others).append_column(DENSITY, pa.array(shares[rows]))
        yield table.filter(kept[rows])
    if start != len(kept):
        raise TableError(f"{path} was changed while it was being read")
