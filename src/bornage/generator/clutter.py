"""Lines that are no boundaries: graticules, construction, measuring and struck-out lines, hachures."""

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas, Pen, stain
from bornage.generator.layout import Layout, extent
from bornage.generator.paths import curve, length_of, ring, rules, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink


def draw_clutter(rng: Rng, canvas: Canvas, style: Style, layout: Layout, topology: Topology) -> None:
    if rng.odds(0.2):
        _pale_graticule(rng, canvas, style)
    if rng.odds(0.3):
        _pencil(rng, canvas, style)
    if rng.odds(0.35):
        _traverse(rng, canvas, style, layout)
    if rng.odds(0.08):
        _hachures(rng, canvas, style)
    if rng.odds(0.12):
        _stamp(rng, canvas, style)
    struck = rng.rate(0.2, 0.03, 0.12)
    for face in topology.faces[topology.covers == Cover.UNBUILT]:
        if rng.odds(struck):
            _struck_out(rng, canvas, style, face)


def _pale_graticule(rng: Rng, canvas: Canvas, style: Style) -> None:
    along = direction(rng.about(0.01) if rng.odds(0.6) else rng.between(0, 3))
    spacing_px = rng.between(220, 600)
    ink = rng.weighted({Ink.RED: 5, Ink.BLUE: 1.5, Ink.BLACK: 2.5})
    pen = style.pens[ink].times(rng.between(0.6, 1), rng.between(0.2, 0.5) * style.faintness)
    graticule(rng, canvas, along, spacing_px, pen)


def graticule(rng: Rng, canvas: Canvas, along: Floats, spacing_px: float, pen: Pen) -> None:
    reach = float(np.hypot(*canvas.size))
    for way in (along, across(along)):
        canvas.marks.draw(rules(np.zeros(2), way, reach, spacing_px, rng.between(0, spacing_px)), pen)


def _pencil(rng: Rng, canvas: Canvas, style: Style) -> None:
    """The rays that the plane table left, from stations marked by a ring."""
    pen = Pen(
        (70, 70, 75),
        min(style.pen.width_px, 1.3),
        style.pen.strength * style.faintness * rng.between(0.12, 0.35),
    )
    for _ in range(int(rng.between(1, 5) * canvas.size.prod() / 6e5) + 1):
        station = canvas.size * rng.random(2)
        reaches = [(-rng.between(0, 300), rng.between(100, 700)) for _ in range(rng.count(1, 4))]
        canvas.marks.draw([station + np.outer(reach, rng.heading()) for reach in reaches], pen)
        canvas.marks.draw([ring(station, style.digit_px * 0.5)], pen.times(1, 2))


def _stamp(rng: Rng, canvas: Canvas, style: Style) -> None:
    """The worn ring of an archive's stamp, or a pencilled ring around a number."""
    outline = ring(canvas.size * rng.random(2), rng.size(25, 110) * np.array([1, rng.between(0.7, 1)]), 48)
    pen = Pen(
        rng.pick(((80, 60, 140), (70, 70, 75))),
        rng.between(1, 2.5),
        style.faintness * rng.between(0.15, 0.45),
    )
    canvas.marks.draw([arc for arc in np.array_split(outline, 8) if rng.odds(0.8)], pen)


def _traverse(rng: Rng, canvas: Canvas, style: Style, layout: Layout) -> None:
    """Dashed measuring lines, along the roads and across the land."""
    pen = style.pens[rng.weighted({Ink.RED: 3, Ink.BLUE: 1, Ink.BLACK: 1.5})].times(
        0.85, rng.between(0.4, 0.9) * style.faintness
    )
    dash_px = rng.size(2, 8)
    paths = [axis + rng.normal(0, width / 8, axis.shape) for axis, width in layout.axes if 1 < len(axis) < 12]
    paths += [
        canvas.size * rng.random(2) + np.outer((-1, 1), rng.heading()) * rng.between(100, 400)
        for _ in range(3)
    ]
    for path in paths:
        if rng.odds(0.5):
            dashed(
                canvas.marks,
                path,
                pen,
                dash_px,
                dash_px * rng.between(0.7, 1.3) + pen.width_px,
                rng.odds(0.2),
            )


def _struck_out(rng: Rng, canvas: Canvas, style: Style, face: shapely.Polygon) -> None:
    """A former boundary across a face, cancelled by small crosses or strokes."""
    along, length, _ = extent(face)
    former = shapely.LineString(face.centroid.coords[0] + np.outer((-1, 1), across(along)) * length) & face
    if former.geom_type != "LineString" or former.length < 3 * style.digit_px:
        return
    path, size = shapely.get_coordinates(former), style.digit_px * rng.between(0.25, 0.4)
    canvas.marks.draw([path], style.pen.times(1, style.faintness))
    spots, way = walk(path, np.arange(size * 2, length_of(path) - size, size * rng.between(2.5, 5)))
    pen = style.pens[Ink.RED if rng.odds(0.75) else Ink.BLACK].times(1.2, 1.4)
    for tilt in (1, -1)[: rng.count(1, 2)]:
        arm = (way * tilt * 0.8 + across(way)) * size
        canvas.marks.draw(np.stack([spots - arm, spots + arm], axis=1), pen)


def _hachures(rng: Rng, canvas: Canvas, style: Style) -> None:
    """The shading of a slope."""
    crest = curve(canvas.size * rng.random((4, 2)), 12)
    spots, along = walk(crest, np.arange(0, length_of(crest), rng.between(1.5, 4)))
    ends = rng.uniform((0, 25), (15, rng.between(40, 90)), (len(spots), 2))
    pen = Pen(style.pen.colour, min(style.pen.width_px, 1), style.pen.strength * rng.between(0.2, 0.6))
    canvas.marks.draw(spots[:, None] + across(along)[:, None] * ends[..., None], pen)
    stain(canvas.wash, np.clip(rng.cloud(canvas.wash.shape, 120) - 0.5, 0, 1), (200, 195, 180))
