"""Makes boundaries run through the centres of the symbols on them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries
from bornage.detection import SURE, Symbols
from bornage.legend import SymbolKind
from bornage.vectorization.coverage import Coverage
from bornage.vectorization.polylines import runs_of, strokes_near
from bornage.vectorization.strokes import StrokeGraph, end_of, start_of, strength_of

NEAREST_MISS_PX = 2.5
MISS_SHARE = 0.25
"""A line that passes a centre within this share of the diameter, or the distance above, was drawn to it."""
BLUR_PX = 1.5
"""A symbol bends the traced lines this far beyond its ink."""
SHORT_PX = 4.0
"""A line may stop this far short of its symbol."""
HEADING_POINTS = 14


def snap_strokes(strokes: StrokeGraph, symbols: Symbols) -> None:
    """Clears the inside of rings and crosses, and draws the lines that aim at them straight on."""
    symbols = symbols[(symbols.scores >= SURE) & (symbols.signs != SymbolKind.DOT)]
    if not len(symbols):
        return
    centres, misses = symbols.xy.astype(np.float32), _misses_px(symbols)
    tree = KDTree(centres)
    radii = np.minimum(symbols.diameters_px / 2 + BLUR_PX, tree.query(centres, [2])[0][:, 0] * 0.6)
    keys = list(strokes.strokes)
    near = defaultdict(list)
    for symbol, line in strokes_near(centres, radii + SHORT_PX, list(strokes.strokes.values())).tolist():
        near[keys[line]].append(symbol)

    touched = []
    for key, own in near.items():
        pieces = [stroke := strokes.strokes[key]]
        loose = {node for node in (start_of(stroke), end_of(stroke)) if strokes.is_loose(node)}
        for symbol in own:
            disc = centres[symbol], radii[symbol], misses[symbol]
            pieces = [part for piece in pieces for part in _tied(piece, loose, *disc)]
        for changed in (strokes.remove(key), *pieces):
            touched += [start_of(changed), end_of(changed)]
        for piece in pieces:
            strokes.add(piece)
    strokes.join(touched)


def _tied(
    stroke: Floats, loose: set[tuple[float, float]], centre: Floats, radius_px: float, miss_px: float
) -> list[Floats]:
    """The parts of a stroke outside a symbol, drawn on to its centre. One that only grazes it stays whole."""
    distances = np.hypot(*(stroke[:, :2] - centre).T)
    inside = distances < radius_px
    for end, node in ((0, start_of(stroke)), (-1, end_of(stroke))):
        inside[end] |= node in loose and distances[end] < radius_px + SHORT_PX
    if not inside.any():
        return [stroke]
    hub = np.append(centre, strength_of(stroke)).astype(stroke.dtype)

    def from_centre(line: Floats) -> Floats:
        spoke = np.linspace(hub, line[0], int(radius_px) + 1, endpoint=False, dtype=line.dtype)
        return np.vstack([spoke, line])

    parts = []
    for first, stop in runs_of(~inside):
        part = stroke[first:stop]
        for cut in (first > 0, stop < len(stroke)):
            if cut and not _aims(part, centre, miss_px):
                # What it met inside the symbol is gone, so its ends there go on to the centre.
                for distance in distances[[0, -1]]:
                    stroke = (from_centre(stroke) if 0 < distance < radius_px else stroke)[::-1]
                return [stroke]
            if cut:
                part = from_centre(part)
            part = part[::-1]
        parts.append(part)
    return parts


def _aims(part: Floats, centre: Floats, miss_px: float) -> bool:
    """Whether the start of a line points at a centre. A stub has no direction to speak against it."""
    if len(part) < HEADING_POINTS // 2:
        return True
    near, far = (half.mean(axis=0) for half in np.array_split(part[:HEADING_POINTS, :2], 2))
    (x, y), (to_x, to_y) = near - far, centre - near
    return bool(abs(x * to_y - y * to_x) <= miss_px * np.hypot(x, y))


def snap_vertices(coverage: Coverage, symbols: Symbols) -> Coverage:
    """Makes a vertex of each sure symbol that lies on an edge, unless that would fold a face."""
    sure = symbols[symbols.scores >= SURE]
    if not len(sure) or not len(coverage.edges):
        return coverage
    tree = shapely.STRtree(coverage.faces)
    symbol, face = tree.query(shapely.points(sure.xy), "dwithin", 2 * _misses_px(sure))
    beside, kept = np.unique(face), np.isin(np.arange(len(sure)), symbol)
    while True:
        moves, inserts = _changes(coverage.edges, sure[kept])
        faces = _changed(coverage.faces, moves, inserts)
        bad = beside[~shapely.is_empty(shapely.coverage_invalid_edges(faces[beside]))]
        bad = np.union1d(bad, beside[~shapely.is_valid(faces[beside])])
        if not kept[culprits := symbol[np.isin(face, bad)]].any():
            return replace(coverage, faces=faces, edges=_changed(coverage.edges, moves, inserts))
        kept[culprits] = False


def _misses_px(symbols: Symbols) -> Floats:
    return (MISS_SHARE * symbols.diameters_px).clip(NEAREST_MISS_PX)


_Moves = dict[complex, complex]
_Inserts = dict[frozenset[complex], list[complex]]


def _changes(edges: Geometries, symbols: Symbols) -> tuple[_Moves, _Inserts]:
    """The vertices that move onto a centre, and the centres that come between two vertices."""
    points, edge = shapely.get_coordinates(edges, return_index=True)
    starts = np.flatnonzero(edge[:-1] == edge[1:])
    places, uses = np.unique(points @ (1, 1j), return_counts=True)
    vertices = KDTree(np.column_stack([places.real, places.imag]))
    segments = shapely.STRtree(shapely.linestrings(np.stack([points[starts], points[starts + 1]], axis=1)))
    moves: _Moves = {}
    inserts: _Inserts = defaultdict(list)
    ranked = symbols[np.argsort(-symbols.scores, kind="stable")]
    for (x, y), miss_px in zip(ranked.xy.tolist(), _misses_px(ranked).tolist(), strict=True):
        centre = complex(x, y)
        # Where two sides meet at a flat angle their crossing is unsure, so a vertex is sought farther off.
        free = [
            each
            for each in vertices.query_ball_point((x, y), max(1.5 * miss_px, 2 * NEAREST_MISS_PX))
            if places[each] not in moves
        ]
        if not len(on := segments.query_nearest(shapely.Point(x, y), miss_px)):
            continue
        if free:  # a junction before a bend
            moves[places[min(free, key=lambda each: (uses[each] < 3, abs(places[each] - centre)))]] = centre
        else:
            inserts[frozenset((points[starts[on[0]] + np.arange(2)] @ (1, 1j)).tolist())].append(centre)
    return moves, inserts


def _changed(shapes: Geometries, moves: _Moves, inserts: _Inserts) -> Geometries:
    kind, points, (starts, *groups) = shapely.to_ragged_array(shapes)
    places = points @ (1, 1j)
    ends = np.isin(places, [end for pair in inserts for end in pair])
    stops = np.setdiff1d(np.flatnonzero(ends[:-1] & ends[1:]) + 1, starts)
    added = [
        (stop, centre)
        for stop in stops.tolist()
        for centre in sorted(
            inserts.get(frozenset(places[stop - 1 : stop + 1].tolist()), ()),
            key=lambda centre: abs(centre - places[stop - 1]),
        )
    ]
    moved = np.isin(places, list(moves))
    places[moved] = [moves[place] for place in places[moved].tolist()]
    before = np.array([stop for stop, _ in added], int)
    places = np.insert(places, before, [centre for _, centre in added])
    offsets = (starts + np.searchsorted(before, starts), *groups)
    changed: Geometries = shapely.from_ragged_array(
        kind, np.column_stack([places.real, places.imag]), offsets
    )
    return changed
