"""Decides which scans of an update replace sheets of the result, and how their drawing has moved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats
from bornage.batch import free_name, to_common_crs
from bornage.ingestion import Sheet
from bornage.inputs.tables import commune_key
from bornage.pipeline.job import Job, TracedScan
from bornage.storage.operations import Transform
from bornage.storage.sheets import StoredSheet, path_digest
from bornage.vectorization import SheetGraph

SAME_GROUND = 0.5
"""Two scans of one sheet share more than this of the smaller one."""
SAME_DRAWING = 0.5
"""Two tracings of one sheet share more than this of the corners of the one that has fewer."""
FARTHEST_PX = 100
"""How far the drawing on another picture is searched for."""
FIT_PX = 3
"""Two tracings put most corners this close."""
FEWEST_CORNERS = 8
"""Fewer could fit by chance."""
VOTERS = 500
REFITS = 10


@dataclass(frozen=True)
class Registration:
    """A registration lays one tracing over another."""

    motion: Transform | None
    """From the old working pixels to the new ones, unless they are the same."""
    is_same_drawing: bool


def identify_sheets(job: Job) -> Job:
    """Give a scan that replaces a sheet its name and what was known of it, and any other a free name.

    It must have the sheet's path or stem, and show the same drawing or the same ground.
    """
    if not (earlier := job.earlier):
        return job
    free, scans = dict(earlier.stored), list(job.scans)
    for by_path in (True, False):
        for index, scan in enumerate(scans):
            digest, stem = path_digest(scan.sheet.source), scan.sheet.source.stem.casefold()
            for old in () if scan.replaces else list(free.values()):
                if old.scan == digest if by_path else old.sheet.source.stem.casefold() == stem:
                    graphs = earlier.tracing(old.sheet.name).graph, job.load_graph(scan.key)
                    if found := _as_replacement(scan, old, *graphs, by_path=by_path):
                        scans[index] = found
                        del free[old.sheet.name]
                        break
    taken = set(earlier.stored)
    for index, scan in enumerate(scans):
        if not scan.replaces:
            path = scan.sheet.source.absolute()
            name = free_name([scan.sheet.name, f"{path.parent.name}/{path.stem}".lstrip("/")], taken)
            scans[index] = replace(scan, sheet=replace(scan.sheet, name=name))
            taken.add(name)
    return replace(job, scans=scans)


def _as_replacement(
    scan: TracedScan, record: StoredSheet, old_graph: SheetGraph, graph: SheetGraph, *, by_path: bool
) -> TracedScan | None:
    """Return a scan as the new version of a sheet, if it is that. Each commune has its sheet 1."""
    old, new = record.sheet, scan.sheet
    (beside,) = to_common_crs([new], old)
    on_map = beside if isinstance(beside, Sheet) and old.georeference.is_placed else None
    found = register_sheets(old, old_graph, new, graph, on_map)
    is_same_commune = len({commune_key(each) for each in (old.commune, new.commune) if each}) < 2
    if on_map:
        pages = old.footprint, on_map.footprint
        is_same = (pages[0] & pages[1]).area > SAME_GROUND * shapely.area(pages).min()
    else:
        is_same = found.is_same_drawing
    if not ((is_same and is_same_commune) or (by_path and found.is_same_drawing)):
        return None
    known = {name: getattr(new, name) or getattr(old, name) for name in ("scale", "commune", "date")}
    sheet = replace(new, name=old.name, **known)
    if not new.georeference.is_placed and _size(old) == _size(new):  # it was placed by a rebuild, if at all
        sheet = replace(sheet, georeference=old.georeference)
    return replace(scan, sheet=sheet, replaces=True, motion=found.motion)


def register_sheets(
    old: Sheet, old_graph: SheetGraph, new: Sheet, new_graph: SheetGraph, on_map: Sheet | None
) -> Registration:
    """Return the motion that brings most corners of an old tracing onto a new one.

    `on_map` is the new sheet in the CRS of the old one, if both are placed.
    """
    before, after = (
        np.unique(shapely.get_coordinates(each.edges), axis=0) for each in (old_graph, new_graph)
    )
    if _size(old) == _size(new) and np.array_equal(before, after):
        return Registration(None, True)
    stretch = np.array([new.width_px / old.width_px, new.height_px / old.height_px])
    starts: list[Transform] = [partial(np.multiply, stretch), np.asarray]
    if on_map:
        starts.insert(_size(old) == _size(new), lambda xy: on_map.from_map(old.to_map(xy)))
    if not (len(before) and len(after)):
        return Registration(starts[0], False)
    tree = KDTree(after)

    def candidates() -> Iterator[Transform]:
        yield from starts
        for start in starts:
            if (matrix := _fitted(start(before), tree)) is not None:
                yield partial(_moved, start, matrix)

    def fitting(motion: Transform) -> int:
        return int(np.sum(np.maximum(FIT_PX - tree.query(motion(before))[0], 0)))

    motion = max(candidates(), key=fitting)
    shared = np.sum(tree.query(motion(before))[0] < FIT_PX)
    if shared >= max(FEWEST_CORNERS, SAME_DRAWING * min(len(before), len(after))):
        return Registration(motion, True)
    return Registration(starts[0] if not on_map else lambda xy: on_map.from_map(old.to_map(xy)), False)


def _size(sheet: Sheet) -> tuple[int, int]:
    return sheet.scan_width_px, sheet.scan_height_px


def _moved(start: Transform, matrix: Floats, xy: Floats) -> Floats:
    return np.asarray(start(xy) @ matrix[:2] + matrix[2])


def _fitted(before: Floats, after: KDTree) -> Floats | None:
    """Return the commonest step from a corner to one of the others, refined to an affine transformation."""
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
