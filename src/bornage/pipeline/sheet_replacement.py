"""Decides which scans of an update replace sheets of the result, and how that moves their drawing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats
from bornage.batch import to_common_crs
from bornage.ingestion import Sheet
from bornage.inputs.sheet_table import SheetEntry
from bornage.inputs.tables import commune_key
from bornage.output.update import Motion
from bornage.pipeline.preflight import HeaderReader
from bornage.storage.archive import Kept, fingerprint
from bornage.vectorization import SheetGraph

SAME_GROUND = 0.5
"""Two scans of one sheet share more than this of the smaller one."""


def replace_sheets(
    paths: Sequence[Path],
    names: Sequence[str],
    entries: Sequence[SheetEntry],
    kept: Sequence[Kept],
    peek: HeaderReader,
) -> tuple[list[str], list[SheetEntry]]:
    """A scan that replaces a sheet takes its name, and what was known of it. Any other gets a free name."""
    by_scan = {each.scan: each.sheet for each in kept}
    replaced = [by_scan.pop(fingerprint(path), None) for path in paths]
    taken, new_names, new_entries = {each.sheet.name for each in kept}, [], []
    for path, name, entry, old in zip(paths, names, entries, replaced, strict=True):
        if not old:
            alike = (scan for scan, sheet in by_scan.items() if _is_same_sheet(path, entry, sheet, peek))
            old = by_scan.pop(next(alike, ""), None)
        if old:
            entry = SheetEntry(entry.scale or old.scale, entry.commune or old.commune, entry.date or old.date)
        whole = path.resolve()
        tries = (name, f"{whole.parent.name}/{path.stem}", str(whole))
        new_names.append(old.name if old else next((each for each in tries if each not in taken), tries[-1]))
        new_entries.append(entry)
        taken.add(new_names[-1])
    return new_names, new_entries


def _is_same_sheet(path: Path, entry: SheetEntry, old: Sheet, peek: HeaderReader) -> bool:
    """A name alone does not tell: each commune has its sheet 1. Only a georeference shows the ground."""
    if not old.georeference.is_placed:
        return False
    communes = {commune_key(each) for each in (entry.commune, old.commune) if each}
    if path.stem.casefold() == old.source.stem.casefold() and len(communes) < 2:
        with suppress(Exception):  # tracing meets the same fault, and names it
            (new,) = to_common_crs([peek(path, entry.scale)], old)
            if isinstance(new, Sheet):
                smaller = min(new.footprint.area, old.footprint.area)
                return bool((new.footprint & old.footprint).area > SAME_GROUND * smaller)
    return False


FARTHEST_PX = 100
"""How far the drawing on another picture is searched for."""
FIT_PX = 3
"""Two tracings put most corners this close."""
FEWEST_CORNERS = 8
"""Fewer could fit by chance."""
VOTERS = 500
REFITS = 10


def register_sheets(old: Sheet, old_graph: SheetGraph, new: Sheet, new_graph: SheetGraph) -> Motion:
    """Whichever brings most corners of the old tracing onto the new one. That may be no motion at all."""
    before, after = (new.from_map(_corners(graph)) for graph in (old_graph, new_graph))
    if not (len(before) and len(after)):
        return np.asarray
    tree = KDTree(after)

    def fitting(move: Motion) -> int:
        apart_px = tree.query(new.from_map(move(new.to_map(before))))[0]
        return int(np.sum(np.maximum(FIT_PX - apart_px, 0)))

    def candidates() -> Iterator[Motion]:
        yield np.asarray
        if (old.scan_width_px, old.scan_height_px) == (new.scan_width_px, new.scan_height_px):
            yield lambda xy: new.georeference.to_map(old.georeference.to_scan(xy))
        if (matrix := _fitted(before, tree)) is not None:
            yield partial(_moved, new, matrix)

    return max(candidates(), key=fitting)


def _corners(graph: SheetGraph) -> Floats:
    return np.unique(shapely.get_coordinates(graph.edges), axis=0)


def _moved(sheet: Sheet, matrix: Floats, xy: Floats) -> Floats:
    return sheet.to_map(sheet.from_map(xy) @ matrix[:2] + matrix[2])


def _fitted(before: Floats, after: KDTree) -> Floats | None:
    """The commonest step from a corner to one of the others, refined to an affine transformation."""
    voters = before[:: len(before) // VOTERS + 1]
    pairs = KDTree(voters).sparse_distance_matrix(after, FARTHEST_PX, output_type="ndarray")
    if not len(steps := after.data[pairs["j"]] - voters[pairs["i"]]):
        return None
    votes = KDTree(steps).query_ball_point(steps, FIT_PX, return_length=True)
    terms = np.column_stack([before, np.ones(len(before))])
    matrix: Floats = np.vstack([np.eye(2), steps[np.argmax(votes)]])
    for _ in range(REFITS):
        apart_px, nearest = after.query(terms @ matrix)
        if (close := apart_px < FIT_PX).sum() < FEWEST_CORNERS:
            return None
        matrix = np.linalg.lstsq(terms[close], after.data[nearest[close]])[0]
    return matrix
