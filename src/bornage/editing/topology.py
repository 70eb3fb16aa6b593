"""Makes the faces and boundaries that follow from added and deleted lines. All others stay as they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.correspondence import MOST, mostly_covered, overlaps
from bornage.editing import linework
from bornage.editing.linework import OVERSHOOT_PX, either_way, merged, sides_of, steps_of
from bornage.editing.window import EFFECT, KEPT, UNUSED, Window
from bornage.matching.mosaic import segments as seg
from bornage.storage.features import (
    DRAWN,
    MARK_FIELD,
    NEW,
    REBUILT,
    SHAPE,
    Feature,
    is_congruent,
    shape_keys,
    shapes_of,
    valid_shapes,
)
from bornage.storage.operations import Operation
from bornage.vectorization import NOTHING
from bornage.vectorization.coverage import SLIVER_WIDTH_PX, SPECK_AREA_PX

ALIKE = 0.8
"""A polygon that keeps this intersection over union was only reshaped."""
IN_OUTLINE = 0.45
"""A face is a house if this much of it lies within a building's line. Two walls in a corner span half."""
DECISIVE = frozenset({"class", "kind", "number", "parcel_number", "second_number", "building_number"})
"""The fields of a new feature that bornage would fill in, had the person not."""


@dataclass(frozen=True)
class Topology:
    """A topology holds the faces and boundaries of a window once its lines are edited."""

    faces: list[Feature]
    boundaries: list[Feature]
    drawn_by: dict[Feature, int]
    """The id of the operation that added each boundary which was drawn."""


def edit_topology(window: Window) -> Topology:
    """Return a window's faces and boundaries with its deleted lines taken out and its drawn ones tied in."""
    traced, added = window.matched["boundaries"], window.edits("boundaries", "add", "move")
    removals = window.edits("boundaries", "delete", "move")
    if not (added or removals or window.edits("faces", "add", "delete")):
        return Topology(window.matched["faces"], traced, {})
    lines = [*traced, *map(_drawn_line, added)]
    whole = steps_of(shapes_of(lines), window.pixels(lines))
    whole["fresh"] = whole["face"] >= len(traced)
    given, is_cut = _without_deleted(window, whole, removals, added)

    enclosure = _Enclosure(window)
    rings = seg.around(enclosure.old)
    outside = rings[either_way(rings, whole) == NOTHING]  # the far sides of faces at the window's rim
    rim = steps_of(seg.as_lines(outside), np.full(len(outside), window.pixel))
    rim["face"] = len(lines)
    closed, polygons = enclosure.close(np.concatenate([given, linework.once_each(rim)]))
    closed = closed[closed["face"] < len(lines)]
    deleted = _deleted_faces(window, polygons, closed, added)
    faces = _faces(window, polygons[~deleted], closed, lines, added)

    sides = sides_of(closed, seg.around(shapes_of(faces)))
    gone = (sides_of(closed, seg.around(polygons[deleted])) != NOTHING).any(axis=1)
    is_cut[closed["face"][gone]] = True
    _flag_open_faces(window, faces, polygons)
    boundaries: list[Feature] = []
    drawn_by: dict[Feature, int] = {}
    for index, pieces in _boundaries(window, lines, whole, given, closed, sides, is_cut):
        boundaries += pieces
        drawn_by |= dict.fromkeys(pieces, added[index - len(traced)].id) if index >= len(traced) else {}
    return Topology(faces, boundaries, drawn_by)


def _drawn_line(operation: Operation) -> Feature:
    line = operation.original.having({"sheet": operation.sheet, **operation.values}, operation.shape)
    if operation.action == "add":
        return line.marked({NEW, *DECISIVE & operation.values.keys()})
    return line.marked({SHAPE, *line.marks, *{"kind", "colour"} & operation.values.keys()})


def _without_deleted(
    window: Window, steps: seg.Segments, removals: list[Operation], added: list[Operation]
) -> tuple[seg.Segments, Mask]:
    """Return the steps that are left, and for each line whether it has lost some."""
    count = len(window.matched["boundaries"])
    born = np.array([*[0] * count, *(each.step for each in added)])
    step = np.array([each.step for each in removals])
    of_drawn = np.array([bool(each.original.marks & DRAWN) for each in removals])
    # Where no line was drawn, a boundary is the edge of a scan, which a neighbour takes away.
    bare = np.array([not each["colour"] for each in window.matched["boundaries"]] + [False] * len(added))
    of_bare = np.array([not each.original["colour"] for each in removals]) if removals else of_drawn

    def may_follow(path: Ints, line: Ints) -> Mask:
        traced = (line < count) & (bare[line] | ~of_bare[path])
        return np.asarray(np.where(of_drawn[path], (line >= count) & (born[line] < step[path]), traced))

    stretches = linework.followed(np.array([each.geometry for each in removals], object), steps, may_follow)
    for index in np.setdiff1d(np.arange(len(removals)), stretches["path"]).tolist():
        if not (of_drawn[index] or of_bare[index]):
            window.tell(KEPT, removals[index], "A boundary was deleted here, and the sheets now show none.")
    is_cut = np.isin(np.arange(len(born)), steps["face"][stretches["step"]])
    return linework.without(steps, stretches), is_cut


@dataclass(frozen=True)
class _Enclosure:
    """Closes the lines of a window, and tells which of the polygons are faces."""

    window: Window

    @cached_property
    def old(self) -> Geometries:
        return shapes_of(self.window.matched["faces"])

    def close(self, steps: seg.Segments) -> tuple[seg.Segments, Geometries]:
        """Return the steps as they are tied together, and the faces."""
        closed, faces = self._closed(steps)
        sides = sides_of(closed, seg.around(faces))
        idle = steps["fresh"] & ~np.isin(steps["face"], closed["face"][sides[:, 0] != sides[:, 1]])
        # A line that closes nothing must not leave its crossings in the others.
        return self._closed(steps[~idle]) if idle.any() else (closed, faces)

    def _closed(self, steps: seg.Segments) -> tuple[seg.Segments, Geometries]:
        if steps["fresh"].any():
            steps = linework.noded(linework.reached(linework.noded(linework.snapped(steps))))
        while True:
            polygons = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(seg.as_lines(steps))))
            sides = sides_of(steps, seg.around(polygons))
            false = _longest_contacts(steps, sides, _in_slivers(steps, sides, polygons))
            if not false.any():
                return steps, polygons[self._are_faces(polygons)]
            steps = steps[~false]

    def _are_faces(self, polygons: Geometries) -> Mask:
        """Return which polygons are no holes that the map had, or are holes that a person has claimed."""
        known = set(shape_keys(self.old))
        new = np.flatnonzero([key not in known for key in shape_keys(polygons)])
        holes = overlaps(polygons[new], self._holes, least_share=MOST)
        are_faces = np.ones(len(polygons), bool)
        are_faces[new[holes.first[holes.iou > ALIKE]]] = False
        are_faces[new[overlaps(polygons[new], self.old, least_share=MOST).first]] = True
        claims = shapely.point_on_surface(valid_shapes(self.window.edits("faces", "add")))
        are_faces[shapely.STRtree(polygons).query(claims, "intersects")[1]] = True
        return are_faces

    @cached_property
    def _holes(self) -> Geometries:
        rings = seg.around(self.old)
        rim = seg.as_lines(rings[seg.find(seg.turned(rings), rings) == NOTHING])
        polygons = shapely.get_parts(shapely.polygonize(rim))
        mapped = shapely.STRtree(self.old).query(shapely.point_on_surface(polygons), "intersects")[0]
        return np.delete(polygons, mapped)


def _in_slivers(steps: seg.Segments, sides: Ints, polygons: Geometries) -> Mask:
    """Return, for both sides of each step, whether it was drawn in the ink of another line."""
    areas, pixels = np.append(shapely.area(polygons), np.inf), steps["pixel"][:, None]
    widths = 2 * areas / np.append(shapely.length(polygons), 1)
    thin = (areas[sides] < SPECK_AREA_PX * pixels**2) | (widths[sides] < SLIVER_WIDTH_PX * pixels)
    return np.asarray(thin & (steps["fresh"] & (sides[:, 0] != sides[:, 1]))[:, None])


def _longest_contacts(steps: seg.Segments, sides: Ints, candidates: Mask) -> Mask:
    """Return, of each polygon's candidate steps, those that part it from the neighbour it touches most."""
    step, side = np.nonzero(candidates)
    pairs, pair = np.unique([sides[step, side], sides[step, 1 - side]], axis=1, return_inverse=True)
    longest = seg.firsts(pairs[0], np.bincount(pair, seg.lengths(steps[step])).astype(float))
    return np.isin(np.arange(len(steps)), step[np.isin(pair, longest)])


def _lines_around(polygon: shapely.Polygon, steps: seg.Segments) -> Ints:
    """Return the lines to which the fresh steps on a polygon's outline belong."""
    fresh = steps[steps["fresh"]]
    return np.unique(fresh["face"][either_way(fresh, seg.around(np.array([polygon]))) != NOTHING])


def _deleted_faces(window: Window, polygons: Geometries, steps: seg.Segments, added: list[Operation]) -> Mask:
    """Return which polygons a person has deleted, and has neither claimed nor bounded anew since."""
    deletions, claims = window.edits("faces", "delete"), window.edits("faces", "add")
    places, count = shapely.point_on_surface(valid_shapes(claims)), len(window.matched["boundaries"])
    deleted = np.zeros(len(polygons), bool)
    pairs = overlaps(polygons, valid_shapes(deletions), least_share=MOST)
    for polygon, deletion, iou in zip(pairs.first, pairs.second, pairs.iou, strict=True):
        shape, step = polygons[polygon], deletions[deletion].step
        later = [claims[index] for index in np.flatnonzero(shapely.intersects(shape, places))]
        if iou <= ALIKE:
            later += [added[line - count] for line in _lines_around(shape, steps) if line >= count]
        deleted[polygon] |= all(each.step < step for each in later)
    return deleted


def _faces(
    window: Window, polygons: Geometries, steps: seg.Segments, lines: list[Feature], added: list[Operation]
) -> list[Feature]:
    """Return a feature for each polygon: the matched face itself, or one with the fields of its donor."""
    old = window.matched["faces"]
    known = dict(zip(shape_keys(shapes_of(old)), old, strict=True))
    faces = [known.pop(key, None) for key in shape_keys(polygons)]
    new, lost = np.flatnonzero([face is None for face in faces]), list(known.values())
    pairs = overlaps(polygons[new], shapes_of(lost))
    largest = pairs[seg.firsts(pairs.first, pairs.area)]
    is_donor = (largest.second_share > MOST) | mostly_covered(polygons[new], shapes_of(lost))[largest.first]
    donors = dict(zip(largest.first[is_donor].tolist(), largest.second[is_donor].tolist(), strict=True))
    successors = set(pairs.first[seg.firsts(pairs.second, pairs.area)].tolist())
    count = len(lines) - len(added)
    walls = {count + at for at, each in enumerate(added) if each.action == "add" and _is_wall(each)}
    for at, index in enumerate(new.tolist()):
        shape, donor = polygons[index], lost[donors[at]] if at in donors else None
        if donor and is_congruent(shape, donor.shape):
            faces[index] = donor.having({}, shape)
            continue
        sheet = window.sheet(donor and donor["sheet"], shape)
        values = donor.values if donor else {"sheet": sheet.name, "sheets": sheet.name, "class": "unbuilt"}
        if walls and (around := set(_lines_around(shape, steps).tolist())) & walls:
            hull = shapely.GeometryCollection([lines[line].shape for line in around & walls]).convex_hull
            inside = (shape & hull).area > IN_OUTLINE * shape.area
            if inside or (at not in successors and around <= walls and hull.area < shape.area):
                values = values | {"class": "building"}
        area = window.areas_m2(np.array([shape]), sheet).item()
        faces[index] = Feature(shape, values, window.scope).having(
            {"area_m2": None if np.isnan(area) else area, MARK_FIELD: REBUILT}
        )
    return [face for face in faces if face]


def _is_wall(operation: Operation) -> bool:
    return operation.values.get("kind") == "building"


def _flag_open_faces(window: Window, faces: list[Feature], polygons: Geometries) -> None:
    kept = set(faces)
    lost = [face for face in window.matched["faces"] if face not in kept]
    meant = valid_shapes(window.edits("faces", "delete"))
    for face, *closed in zip(
        lost, *(mostly_covered(shapes_of(lost), by) for by in (polygons, meant)), strict=True
    ):
        if not any(closed):
            window.tell(EFFECT, face, "The face that was here is gone, since its boundary is open.")


def _boundaries(
    window: Window,
    lines: list[Feature],
    whole: seg.Segments,
    given: seg.Segments,
    closed: seg.Segments,
    sides: Ints,
    is_cut: Mask,
) -> Iterator[tuple[int, list[Feature]]]:
    """Yield each line's index with its edges, each from junction to junction, and its long loose parts.

    `whole`, `given` and `closed` are the steps before the deletions, after them, and once tied together.
    """
    count, loose = len(window.matched["boundaries"]), sides[:, 0] == sides[:, 1]
    counts = [np.bincount(steps["face"], minlength=len(lines)) for steps in (whole, closed)]
    kinds = np.unique(np.column_stack([closed["face"], sides]), axis=0)[:, 0]
    changed = is_cut | (counts[0] != counts[1]) | (np.bincount(kinds, minlength=len(lines)) > 1)
    changed[closed["face"][loose | closed["fresh"] | (either_way(closed, whole) == NOTHING)]] = True
    rows_of = _grouped(closed["face"])
    for index, line in enumerate(lines):
        if not changed[index]:
            yield index, [line]
            continue
        rows = rows_of(index)
        own, pairs = closed[rows], np.sort(sides[rows]) @ (1, 1j)
        chains = [merged(own[pairs == pair]) for pair in np.unique(pairs[~loose[rows]])]
        edges = sorted(shapely.get_parts(np.array(chains, object)), key=shapely.length, reverse=True)
        rest = list(shapely.get_parts(merged(own[loose[rows]] if edges else given[given["face"] == index])))
        if is_cut[index] and index < count:
            rest = []  # a boundary that was deleted on one sheet goes on the next one too
        elif edges or is_cut[index]:
            rest = [each for each in rest if each.length > OVERSHOOT_PX * window.pixels([line])[0]]
        else:
            rest = [line.shape]
        pieces = [line if shape is line.shape else line.rebuilt({}, shape) for shape in (*edges, *rest)]
        for piece in pieces[len(edges) :]:
            window.tell(UNUSED, piece, "This boundary closes no face: it ends nowhere, or lies on another.")
        yield index, pieces


def _grouped(keys: Ints) -> Callable[[int], Ints]:
    """Return the function that gives the rows which have a key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return lambda key: order[slice(*np.searchsorted(ordered, [key, key + 1]))]
