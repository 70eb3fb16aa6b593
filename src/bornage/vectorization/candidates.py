"""Over-segments a sheet by all lines that may be boundaries, and measures each of these candidate edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask, Places
from bornage.legend import Cover, Ink
from bornage.ocr import Label
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.tiling import Box
from bornage.vectorization.coverage import NOTHING, Coverage, pieces, polygonized, rounded
from bornage.vectorization.evidence import SAMPLE_PX, peaks_at
from bornage.vectorization.gap_closing import stroke_along
from bornage.vectorization.labels import axes_of, sure_numbers
from bornage.vectorization.line_fitting import CROSSING_PX, TOLERANCE_PX, links_to_outline
from bornage.vectorization.polylines import as_places, as_xy, in_threads, lines_of, spans, vertices_of
from bornage.vectorization.ruled_lines import RuledLines, find_ruled_lines
from bornage.vectorization.strokes import Node, StrokeGraph

BESIDE_PX = 6
"""Wash and cover are compared this far off to both sides of an edge."""


@dataclass(frozen=True)
class Candidates:
    """A coverage with too many edges. One that ends nowhere has `NOTHING` on both sides."""

    coverage: Coverage
    strokes: list[Floats | None]
    """The traced points of each edge, unless noding has cut it from a longer stroke."""
    lengths_px: Floats
    means: dict[str, Floats]
    """What the maps show along each edge."""
    moments: Floats
    """The integrals of 1, x, y, x², xy and y² along each edge."""
    face_moments: Floats
    """The same over each face."""
    junctions: Ints
    """The junction at each end of each edge. Nodes that lie close together are one."""
    headings: Places
    """The direction in which each edge leaves each of its ends, or 0 if it lies within one junction."""
    ruled: RuledLines
    on_rim: Mask
    """Whether each edge is part of the sheet's outline."""

    def nodes(self, chosen: Mask) -> list[Node]:
        """Returns the ends of some edges."""
        vertices, firsts, lasts = vertices_of(self.coverage.edges[chosen])
        return [(end.real, end.imag) for end in vertices[np.append(firsts, lasts)].tolist()]

    def traced(self, chosen: Mask) -> list[Floats]:
        """Returns edges as strokes, which meet exactly where the edges do."""
        vertices, firsts, lasts = vertices_of(self.coverage.edges)
        xy, strokes = as_xy(vertices), []
        for edge in np.flatnonzero(chosen).tolist():
            if (stroke := self.strokes[edge]) is None:
                stroke = stroke_along(xy[firsts[edge] : lasts[edge] + 1])
                stroke[:, 2] = self.means["probability"][edge]
            else:
                stroke[:, :2] = rounded(stroke[:, :2])
            strokes.append(stroke)
        return strokes


def over_segment(
    strokes: StrokeGraph, maps: SheetMaps, numbers: Sequence[Label], outline: shapely.Geometry
) -> Candidates:
    """Closes all strokes into faces as they were traced, which is quicker than to fit them."""
    traced = list(strokes.strokes.values())
    lines = shapely.simplify(lines_of(traced, 2), TOLERANCE_PX, preserve_topology=False)
    links = links_to_outline(shapely.points(np.reshape(sorted(strokes.anchors), (-1, 2))), outline)
    coverage = polygonized([*lines, *links], outline)
    sources = dict(zip(_fingerprints(lines), traced, strict=True))
    traces = [sources.get(each) for each in _fingerprints(coverage.edges)]
    vertices, firsts, lasts = vertices_of(coverage.edges)
    starts, offsets = spans(firsts, lasts - firsts)
    a, b, edge = vertices[starts], vertices[starts + 1], np.repeat(np.arange(len(firsts)), lasts - firsts)
    lengths_px = shapely.length(coverage.edges)

    ends = vertices[np.column_stack([firsts, lasts])]
    nodes = np.unique(ends, return_inverse=True)[1].reshape(-1, 2)
    short = lengths_px < CROSSING_PX
    junctions = pieces(nodes[short], np.ones(nodes.max(initial=0) + 1, bool))[nodes]
    inwards = shapely.line_interpolate_point(coverage.edges[:, None], np.array([2, -2]) * CROSSING_PX)
    headings = np.sign(as_places(shapely.get_coordinates(inwards)).reshape(-1, 2) - ends) * ~short[:, None]

    means = _sampled(a, b, edge, maps, numbers)
    means["bends"] = (lasts - firsts - 1) / lengths_px
    on_rim = (coverage.sides == NOTHING).sum(axis=1) == 1
    ruled = find_ruled_lines(coverage.edges, ~on_rim, outline)

    # By Green's theorem, with the triangle that each segment makes with the origin.
    fans = (_monomials(a) + _monomials(b) + _monomials(a + b)) / (3, 6, 6, 12, 12, 12)
    fans = np.add.reduceat(fans * (a.conj() * b).imag[:, None] / 2, offsets)
    face_moments = np.zeros((len(coverage.faces) + 1, 6))
    np.add.at(face_moments, coverage.sides, np.stack([fans, -fans], axis=1))
    simpson = (_monomials(a) + _monomials(b) + 4 * _monomials((a + b) / 2)) * np.abs(b - a)[:, None] / 6
    moments = np.add.reduceat(simpson, offsets)
    return Candidates(
        coverage, traces, lengths_px, means, moments, face_moments[:-1], junctions, headings, ruled, on_rim
    )


def _fingerprints(lines: Geometries) -> list[complex]:
    """Returns a number for each line that noding does not change, unless it cuts the line."""
    vertices, firsts, _ = vertices_of(lines)
    return list(np.add.reduceat(as_places(rounded(as_xy(vertices))) ** 2, firsts).tolist())


def _monomials(places: Places) -> Floats:
    x, y = places.real, places.imag
    return np.column_stack([np.ones(len(x)), x, y, x * x, x * y, y * y])


def _sampled(
    a: Places, b: Places, edge: Ints, maps: SheetMaps, numbers: Sequence[Label]
) -> dict[str, Floats]:
    """Returns the means along each edge, whose segments run from `a` to `b`."""
    counts = (np.abs(b - a) / SAMPLE_PX).astype(int) + 1
    steps = np.repeat((b - a) / counts, counts)
    points = np.repeat(a, counts) + (spans(np.zeros_like(counts), counts)[0] + 0.5) * steps
    across = 1j * BESIDE_PX * np.sign(steps)
    on, beside = np.zeros((len(points), 7), np.uint8), np.zeros((2, len(points), len(Cover) + 3), np.uint8)
    axes, heights_px = axes_of(sure_numbers(numbers))
    tree, ends = shapely.STRtree(axes), shapely.get_coordinates(axes).reshape(-1, 2, 2)

    def sample(own: Ints) -> None:
        x, y = points[own].real, points[own].imag
        box = Box.around((x.min(), y.min(), x.max() + 1, y.max() + 1)).grown(2 * COVER_STRIDE)
        x, y, ink = x.astype(int) - box.left, y.astype(int) - box.top, maps.ink(box)
        written = np.zeros_like(ink)
        for number in tree.query(shapely.box(*box)).tolist():
            start, end = ((ends[number] - box[:2]) // COVER_STRIDE).astype(int).tolist()
            cv2.line(written, start, end, 255, max(1, round(heights_px[number] / COVER_STRIDE)))
        cells = y // COVER_STRIDE, x // COVER_STRIDE
        line, pen, middle = maps.line(box), maps.pen(box), points[own] - complex(box.left, box.top)
        sides = middle + np.outer((1, -1), across[own])
        pixel = sides.imag.astype(int) * box.width + sides.real.astype(int)
        on[own] = np.column_stack(
            [
                *(peaks_at(picture, x, y) for picture in (line, pen)),
                *(picture.take(pixel).sum(axis=0) // 2 for picture in (line, pen)),
                (ink[cells] != Ink.BLACK) * 255,
                written[cells],
                maps.arrows(box)[*cells, 0],
            ]
        )
        sides /= COVER_STRIDE
        cell = sides.imag.astype(int) * ink.shape[1] + sides.real.astype(int)
        for picture, columns in (
            (maps.cover(box), np.s_[: len(Cover)]),
            (maps.tint(box), np.s_[len(Cover) :]),
        ):
            beside[:, own, columns] = picture.reshape(ink.size, -1).take(cell, axis=0)

    in_threads(sample, maps.by_window(points.real.astype(int), points.imag.astype(int)))
    firsts = np.flatnonzero(np.diff(np.repeat(edge, counts), prepend=-1))
    totals = 255 * np.diff(firsts, append=len(points))[:, None]
    line, pen, line_beside, pen_beside, coloured, written, arrow = (
        np.add.reduceat(on, firsts, dtype=np.int32) / totals
    ).T
    one, other = np.add.reduceat(beside, firsts, axis=1, dtype=np.int32) / totals
    change, tint = np.abs(one - other), (one - other)[:, len(Cover) :]
    clear = line >= np.quantile(line, 0.5)
    usual_pen = np.average(pen[clear], weights=totals[clear, 0]) + 0.01
    levels = np.column_stack(
        [on[:, 0] < 25, on[:, 0] < 100, on[:, 0] > 215, on[:, 1] > 0.3 * 255 * usual_pen]
    )
    gap, faint, sure, inked = (255 * np.add.reduceat(levels, firsts, dtype=np.int32) / totals).T
    return {
        "probability": line,
        "gap": gap,
        "faint": faint,
        "sure": sure,
        "inked": inked,
        "pen": pen / usual_pen,
        "line_beside": line_beside,
        "pen_beside": pen_beside / usual_pen,
        "arrow": arrow,
        "coloured": coloured,
        "written": written,
        "wash_change": np.abs(tint.mean(axis=1)),
        "hue_change": np.ptp(tint, axis=1),
        "house_or_water_change": change[:, [Cover.BUILDING, Cover.WATER]].max(axis=1),
        "cover_change": change[:, : len(Cover)].sum(axis=1) / 2,
        "house": np.minimum(one, other)[:, Cover.BUILDING],
        "water": np.minimum(one, other)[:, Cover.WATER],
    }
