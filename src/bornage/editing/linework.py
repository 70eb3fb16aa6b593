"""Ties lines that were drawn by hand into the others. It moves no vertex but theirs."""

from collections.abc import Callable, Iterator

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.matching.mosaic import segments as seg
from bornage.vectorization.polylines import as_xy

STEP = np.dtype([("a", complex), ("b", complex), ("face", int), ("pixel", float), ("fresh", bool)])
"""A step is a segment whose `face` is its line. It is `fresh` if it was drawn or added by hand."""
SNAP_PX = 2.0
"""A vertex this near to a line lies in its ink."""
SHORT_PX = 12.0
"""How far a line may stop short."""
OVERSHOOT_PX = 30.0
BACKWARDS = -0.3
"""The cosine of the sharpest turn that a line takes to reach another."""
FOLLOW_PX = 5.0
"""Two tracings put one line this far apart at most, once their scans are registered."""
SAMPLE_PX = 3.0
STUB_PX = 1.9
"""A junction this near to a corner would have been snapped to it."""
STRETCH = np.dtype([("path", int), ("step", int), ("start", float), ("end", float), ("length", float)])
"""A stretch is the part of a step that a path follows, from one share of its length to another."""


def segments_of(lines: Geometries) -> seg.Segments:
    """Return the segments of lines, with the index of their line for a `face`."""
    return seg.along(*shapely.get_parts(lines, return_index=True))


def merged(segments: seg.Segments) -> shapely.Geometry:
    """Return segments as the fewest lines."""
    return shapely.line_merge(shapely.MultiLineString(list(seg.as_lines(segments))))


def steps_of(lines: Geometries, pixels: Floats) -> seg.Segments:
    """Return the steps of lines, given the side of a pixel for each line."""
    segments = segments_of(lines)
    steps = np.zeros(len(segments), STEP)
    for name in ("a", "b", "face"):
        steps[name] = segments[name]
    steps["pixel"] = pixels[steps["face"]]
    return steps


def either_way(segments: seg.Segments, among: seg.Segments) -> Ints:
    """Return for each segment one that has the same ends, or `NOTHING`."""
    return seg.find(_ascending(segments), _ascending(among))


def once_each(steps: seg.Segments) -> seg.Segments:
    """Return, of steps that coincide, the one that was there first."""
    steps = steps[steps["a"] != steps["b"]]
    ranked = steps[np.lexsort((-steps["face"], ~steps["fresh"]))]
    return np.compress(either_way(ranked, ranked) == np.arange(len(ranked)), ranked)


def snapped(steps: seg.Segments) -> seg.Segments:
    """Return the steps with fresh ones through the corners that they pass, and onto the lines beside them."""
    fresh, old = _with_shared_corners(steps[steps["fresh"]]), steps[~steps["fresh"]]
    if not (len(fresh) and len(old)):
        return steps
    corners, reaches = np.unique([old["a"], old["b"]]), SNAP_PX * np.tile(fresh["pixel"], 2)
    points = np.append(fresh["a"], fresh["b"])
    apart, nearest = KDTree(as_xy(corners)).query(as_xy(points))
    points = np.where(apart <= reaches, corners[nearest], points)
    target = shapely.STRtree(seg.as_lines(old)).nearest(shapely.points(as_xy(points)))
    feet = seg.feet(points, old[target])
    beside = (apart > reaches) & (np.abs(feet - points) <= reaches)
    fresh["a"], fresh["b"] = np.split(np.where(beside, feet, points), 2)
    fresh, old = fresh[fresh["a"] != fresh["b"]], _split(old, target[beside], feet[beside])

    corners = np.unique([old["a"], old["b"]])
    tree = shapely.STRtree(shapely.points(as_xy(corners)))
    step, corner = tree.query(seg.as_lines(fresh), "dwithin", SNAP_PX * fresh["pixel"])
    passed = np.abs(_shares(corners[corner], fresh[step]) - 0.5) < 0.5
    return np.concatenate([old, _split(fresh, step[passed], corners[corner[passed]])])


def noded(steps: seg.Segments) -> seg.Segments:
    """Return each step once, divided wherever it meets another."""
    steps = once_each(steps)
    lines = seg.as_lines(steps)
    met = np.isin(np.arange(len(steps)), shapely.STRtree(lines).query(lines[steps["fresh"]])[1])
    if not met.any():
        return steps
    sources = steps[met]
    pieces = seg.along(shapely.get_parts(shapely.union_all(lines[met])))
    middles = shapely.points(as_xy(seg.middles(pieces)))
    piece, source = shapely.STRtree(lines[met]).query(middles, "dwithin", seg.ON_LINE * steps["pixel"].max())
    off = sum(np.abs(seg.feet(pieces[end][piece], sources[source]) - pieces[end][piece]) for end in "ab")
    merits = 1e-6 * ~sources["fresh"][source] - off / sources["pixel"][source]
    divided = sources[source[seg.firsts(piece, merits)]]
    forwards = _shares(pieces["b"], divided) >= _shares(pieces["a"], divided)
    divided["a"], divided["b"] = np.where(forwards, (pieces["a"], pieces["b"]), (pieces["b"], pieces["a"]))
    return np.concatenate([steps[~met], divided])


def reached(steps: seg.Segments) -> seg.Segments:
    """Return the steps with each free end taken on to the line that it stops short of, if either is fresh."""
    steps, tree = steps.copy(), shapely.STRtree(seg.as_lines(steps))
    bridges = [steps[:0]]
    targets: list[int] = []
    landings: list[complex] = []
    for end, junction, length in list(_free_ends(steps)):
        own = np.flatnonzero((steps["a"] == end) | (steps["b"] == end))[0]
        step, reach = steps[own], SHORT_PX * steps["pixel"][own]
        near = tree.query(shapely.Point(end.real, end.imag), "dwithin", reach)
        near = near[(near != own) & (step["fresh"] | steps["fresh"][near])]
        if junction is not None and length < OVERSHOOT_PX * step["pixel"]:  # it may rather be too long
            near = near[(steps["a"][near] != junction) & (steps["b"][near] != junction)]
            reach = min(reach, length)
        heading = 2 * end - step["a"] - step["b"]
        found = _landing(end, heading / abs(heading), steps[near], reach)
        if not found or any(
            each == own and abs(at - end) < reach for each, at in zip(targets, landings, strict=True)
        ):
            continue
        index, landing, straight = found
        targets.append(near[index])
        landings.append(landing)
        if straight and step["fresh"]:
            steps["a" if step["a"] == end else "b"][own] = landing
        else:
            ends = (landing, end) if step["a"] == end else (end, landing)
            bridges.append(np.array([(*ends, step["face"], step["pixel"], True)], STEP))
    return np.concatenate([_split(steps, np.array(targets, int), np.array(landings, complex)), *bridges])


def sides_of(segments: seg.Segments, rings: seg.Segments) -> Ints:
    """Return the faces on the left and on the right of each segment."""
    found = seg.find(np.concatenate([segments, seg.turned(segments)]), rings)
    return seg.faces_at(found, rings).reshape(2, -1).T


def followed(
    paths: Geometries, steps: seg.Segments, may_follow: Callable[[Ints, Ints], Mask]
) -> NDArray[np.void]:
    """Return the stretches of steps along which some paths run, even if the steps were traced anew since.

    `may_follow` tells, for pairs of a path and a line, whether the one may be meant for the other.
    """
    if not (len(paths) and len(steps)):
        return np.empty(0, STRETCH)
    parts = segments_of(shapely.segmentize(paths, SAMPLE_PX * steps["pixel"].min()))
    middles, lines = shapely.points(as_xy(seg.middles(parts))), seg.as_lines(steps)
    part, step = shapely.STRtree(lines).query(middles, "dwithin", FOLLOW_PX * steps["pixel"].max())
    turn = (parts["b"] - parts["a"])[part] / (steps["b"] - steps["a"])[step]
    apart_px = shapely.distance(middles[part], lines[step]) / steps["pixel"][step]
    fits = (np.abs(turn.real) > seg.PARALLEL * np.abs(turn)) & (apart_px <= FOLLOW_PX)
    fits &= may_follow(parts["face"][part], steps["face"][step])
    nearest = np.flatnonzero(fits)[seg.firsts(part[fits], -apart_px[fits])]
    parts, step, apart_px = parts[part[nearest]], step[nearest], apart_px[nearest]

    found = np.zeros(len(step), STRETCH)
    found["path"], found["step"] = parts["face"], step
    found["start"], found["end"] = np.sort(
        [_shares(parts[end], steps[step]).clip(0, 1) for end in "ab"], axis=0
    )
    found["length"] = (found["end"] - found["start"]) * seg.lengths(steps[step])
    # A path that has moved along itself runs a little way into the next line, which it does not mean.
    pair = np.unique(found["path"] + 1j * steps["face"][step], return_inverse=True)[1]
    common, whole = np.bincount(pair, found["length"])[pair], np.bincount(steps["face"], seg.lengths(steps))
    shorter = np.minimum(whole[steps["face"][step]], shapely.length(paths)[found["path"]])
    return np.compress(common > np.minimum(shorter / 2, 2 * FOLLOW_PX * steps["pixel"][step]), found)


def without(steps: seg.Segments, stretches: NDArray[np.void]) -> seg.Segments:
    """Return what is left of steps once some stretches are taken out. Mere stubs go with them."""
    left = [np.delete(steps, stretches["step"])]
    ordered = np.sort(stretches, order=["step", "start"])
    for own in np.split(ordered, np.flatnonzero(np.diff(ordered["step"])) + 1) if len(ordered) else ():
        starts, ends = np.append(0, np.maximum.accumulate(own["end"])), np.append(own["start"], 1)
        pieces = steps[own["step"][:1]].repeat(len(starts))
        first, last = pieces["a"][0], pieces["b"][0]
        pieces["a"] = first + starts * (last - first)
        pieces["b"] = np.where(ends == 1, last, first + ends * (last - first))
        left.append(pieces[(ends - starts) * abs(last - first) > STUB_PX * pieces["pixel"]])
    return np.concatenate(left)


def _with_shared_corners(fresh: seg.Segments) -> seg.Segments:
    """Return the steps with each corner that lies on one of an earlier line moved onto that."""
    points, lines = np.append(fresh["a"], fresh["b"]), np.tile(fresh["face"], 2)
    if len(points):
        pairs = KDTree(as_xy(points)).query_pairs(SNAP_PX * fresh["pixel"].min(), output_type="ndarray")
        pairs = np.where((lines[pairs[:, 0]] < lines[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1])
        pairs = pairs[lines[pairs[:, 0]] != lines[pairs[:, 1]]]
        pairs = pairs[seg.firsts(pairs[:, 1], -np.abs(np.diff(points[pairs]).ravel()))]
        for earlier, later in pairs[np.argsort(lines[pairs[:, 1]], kind="stable")].tolist():
            points[later] = points[earlier]
        fresh["a"], fresh["b"] = np.split(points, 2)
    return fresh


def _ascending(segments: seg.Segments) -> seg.Segments:
    ordered = segments.copy()
    ordered["a"], ordered["b"] = np.sort([segments["a"], segments["b"]], axis=0)
    return ordered


def _shares(points: seg.Points, steps: seg.Segments) -> Floats:
    return np.asarray(((points - steps["a"]) / (steps["b"] - steps["a"])).real)


def _split(steps: seg.Segments, index: Ints, points: seg.Points) -> seg.Segments:
    """Return the steps with each point as one more vertex of its step."""
    inner = (points != steps["a"][index]) & (points != steps["b"][index])
    index, points = index[inner], points[inner]
    owners = np.append(np.arange(len(steps)), index)
    order = np.lexsort((np.append(np.full(len(steps), -np.inf), _shares(points, steps[index])), owners))
    pieces = steps[owners[order]]
    pieces["a"] = np.append(steps["a"], points)[order]
    goes_on = np.flatnonzero(np.diff(owners[order]) == 0)
    pieces["b"][goes_on] = pieces["a"][goes_on + 1]
    return np.compress(pieces["a"] != pieces["b"], pieces)


def _free_ends(steps: seg.Segments) -> Iterator[tuple[complex, complex | None, float]]:
    """Return the free ends, each with the junction that its chain comes from and that chain's length."""
    points, arms = np.unique([steps["a"], steps["b"]], return_counts=True)
    if free := set(points[arms == 1].tolist()):
        for chain in shapely.get_parts(shapely.line_merge(shapely.multilinestrings(seg.as_lines(steps)))):
            ends = complex(*chain.coords[0]), complex(*chain.coords[-1])
            for end, other in (ends, ends[::-1]):
                if end in free:
                    yield end, None if other in free else other, chain.length


def _landing(
    end: complex, heading: complex, steps: seg.Segments, reach: float
) -> tuple[int, complex, bool] | None:
    """Return the step straight ahead or else the nearest, the place on it, and which of the two it is."""
    first, second = ((steps[name] - end) / heading for name in "ab")
    crossed = (first.imag * second.imag <= 0) & (first.imag != second.imag)
    ahead = (first + (second - first) * first.imag / np.where(crossed, (first - second).imag, 1)).real
    feet = (seg.feet(np.full(len(steps), end), steps) - end) / heading
    for straight, ways, fits in (
        (True, ahead, crossed & (ahead >= 0)),
        (False, feet, feet.real >= BACKWARDS * abs(feet)),
    ):
        apart = np.where(fits, np.abs(ways), np.inf)
        if apart.min(initial=np.inf) <= reach:
            step, landing = steps[index := int(apart.argmin())], end + heading * ways[apart.argmin()]
            corner = min(step["a"], step["b"], key=lambda each: abs(each - landing))
            return index, corner if abs(corner - landing) <= SNAP_PX * step["pixel"] else landing, straight
    return None
