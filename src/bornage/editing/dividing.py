"""Makes each boundary one edge again, from junction to junction."""

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.editing.cadastre import Cadastre, own_values
from bornage.editing.features import DRAWN, Feature, shapes_of
from bornage.editing.linework import OVERSHOOT_PX, either_way, lie_on, merged, sides_of
from bornage.matching.mosaic import segments as seg
from bornage.vectorization import NOTHING


def divide(cadastre: Cadastre, lines: list[Feature], given: seg.Segments, closed: seg.Segments) -> None:
    """`given` and `closed` are the steps of the lines before and after they were tied together."""
    layer, rings = cadastre["boundaries"], seg.around(shapes_of(cadastre["faces"].usable))
    sides, listed, gone = sides_of(closed, rings), set(layer.features), []
    counts = [np.bincount(steps["face"], minlength=len(lines)) for steps in (given, closed)]
    kinds = np.unique(np.column_stack([closed["face"], sides]), axis=0)[:, 0]
    changed = (counts[0] != counts[1]) | (np.bincount(kinds, minlength=len(lines)) > 1)
    changed[closed["face"][~closed["settled"] | (either_way(closed, given) == NOTHING)]] = True
    changed |= np.array([bool(line.fresh & DRAWN) for line in lines], bool)
    for index in np.flatnonzero(changed).tolist():
        line, own, before = lines[index], closed["face"] == index, given[given["face"] == index]
        edges, loose = _chains(closed[own], sides[own])
        if not edges and not (line in listed and _was_cleared(before, closed, own)):
            continue  # it stays as it was drawn, and is reported
        long = (each for each in loose if each.length > OVERSHOOT_PX * before["pixel"][0])
        if not (pieces := [*sorted(edges, key=shapely.length, reverse=True), *long]):
            cadastre.tell_of_values("boundaries", line, own_values("boundaries", line))
            gone.append(line)
            continue
        line.derive(pieces[0])
        layer.features += [*([] if line in listed else [line]), *map(line.offshoot, pieces[1:])]
    layer.remove(gone)


def _chains(steps: seg.Segments, sides: Ints) -> tuple[list[shapely.LineString], Geometries]:
    """Those that part two faces, and the rest."""
    loose, pairs = sides[:, 0] == sides[:, 1], np.sort(sides) @ (1, 1j)
    edges = [merged(steps[pairs == pair]) for pair in np.unique(pairs[~loose])]
    return list(shapely.get_parts(np.array(edges, object))), shapely.get_parts(merged(steps[loose]))


def _was_cleared(before: seg.Segments, closed: seg.Segments, own: Mask) -> bool:
    """An edit of a face has taken some of the line away."""
    settled = before[before["settled"]]
    if seg.lengths(closed[own]).sum() >= 0.999 * seg.lengths(settled).sum():
        return False
    return bool(own.any() or not lie_on(settled, seg.as_lines(closed), seg.ON_LINE * settled["pixel"]).all())
