"""Generates one plan, from its seed to its scan and truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.detection import Symbols
from bornage.generator.additions import draw_additions, engrave, write_names
from bornage.generator.annotations import write_annotations
from bornage.generator.arrows import Arrow, draw_arrows
from bornage.generator.boundaries import draw_boundaries
from bornage.generator.canvas import Canvas, Colour
from bornage.generator.captions import write_captions
from bornage.generator.clutter import DISTRACTORS, draw_clutter
from bornage.generator.conventions import Capture, Variation
from bornage.generator.furniture import draw_frame, draw_furniture
from bornage.generator.layout import SETTLEMENTS, Layout, irregular_outline, lay_out, polygons_of
from bornage.generator.paper_damage import damage_paper
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import (
    add_creases_and_grain,
    age,
    capture_sheet,
    paper_colour,
    put_on_paper,
)
from bornage.generator.styles import Style, choose_style
from bornage.generator.symbols import (
    SymbolStyle,
    choose_symbol_style,
    draw_decoys,
    draw_symbols,
    place_symbols,
)
from bornage.generator.terrain import lay_out_terrain, vertex_spacing, warp
from bornage.generator.texts import Caption
from bornage.generator.topology import OUTSIDE, Topology, build_topology
from bornage.generator.townscape import add_town_features
from bornage.generator.variation import apply_variation, choose_variation
from bornage.generator.vegetation import draw_vegetation
from bornage.generator.washes import choose_land_uses, paint_faces, paint_land_uses
from bornage.legend import Ink


@dataclass(frozen=True)
class Plan:
    """A plan is a scan and its truth, in pixels from the scan's top left corner, rows downwards."""

    rgb: Bytes
    paper_rgb: Colour
    faces: Geometries
    covers: Ints
    parcels: Geometries
    lines: tuple[tuple[Floats, Ink], ...]
    hooks: Floats
    """Where ownership hooks cross the lines."""
    labels: tuple[Caption, ...]
    """What is written on the mapped area, where its centre lies on the page."""
    symbols: Symbols
    arrows: tuple[Arrow, ...] = ()
    """The dotted ownership arrows of a varied plan. Their crossings are among the `hooks`."""
    folds: tuple[Floats, ...] = ()
    """The course of each dark fold, gutter, paper join, cut and tear. It may run past the page."""
    other_numbers: tuple[int, ...] = ()
    """The indices of the `labels` that are numbers of houses, policies or fixed points, and of no parcel."""
    pen_px: float = 0
    """The width of an ordinary boundary."""
    digit_px: float = 0
    """The usual height of a parcel number."""


def generate_plan(
    seed: int | Sequence[int],
    width_px: int = 768,
    height_px: int = 768,
    *,
    whole_sheet: bool = False,
    wear: float = 1.0,
    varied: bool | Variation = False,
    fonts: tuple[Path, ...] = (),
    restyle: Callable[[Style], Style] = lambda style: style,
) -> Plan:
    """Draw a part of a sheet, or a whole one with its frame and furniture.

    The same arguments give the same plan. Without `fonts`, all writing is made of pen strokes.
    A `varied` plan is drawn in any of the `TRADITIONS`, at many sizes, and may be folded or photographed.
    A `Variation` in its place gives those choices.
    """
    rng = Rng(seed)
    extra_rng = rng.apart()
    variation = choose_variation(extra_rng) if varied is True else varied or Variation()
    page = shapely.box(0, 0, width_px, height_px)
    area, frame = _whole_sheet(rng, page) if whole_sheet else _part_of_sheet(rng, page)
    unit_px = rng.size(28, 100)
    style = restyle(apply_variation(extra_rng, variation, choose_style(rng, unit_px)))
    try:
        layout, topology = _lay_out(rng, extra_rng, variation, area, unit_px, framed=frame is not None)
    except shapely.errors.GEOSException:  # random cuts may, very rarely, defeat the overlay: cut anew
        layout, topology = _lay_out(rng, extra_rng, variation, area, unit_px, framed=frame is not None)

    canvas, uses = Canvas(width_px, height_px), choose_land_uses(extra_rng, variation, topology)
    if variation.colouring.fields is None:
        paint_faces(rng, canvas, style, topology)
    else:
        paint_land_uses(rng, canvas, style, variation, topology, uses)
    if not variation.linework.pen_px or extra_rng.odds(0.2 if variation.linework.printed else 0.5):
        draw_clutter(rng, canvas, style, layout, topology)
    for name in variation.distractors:
        DISTRACTORS[name](extra_rng, canvas, style, layout, topology)
    lines, hooks = draw_boundaries(rng, canvas, style, topology, variation.linework if varied else None)
    arrows = draw_arrows(extra_rng, canvas, style, topology, variation.linework.arrows)
    engrave(extra_rng, canvas, style, variation, layout, topology)
    draw_additions(extra_rng, canvas, style, variation, layout, topology)
    symbols = place_symbols(rng, style, topology, lines, printed=variation.linework.printed)
    draw_symbols(rng, canvas, style, symbols, _symbol_style(rng, variation))
    draw_decoys(rng, canvas, style, topology)
    writer = write_captions(
        rng, canvas, style, layout, topology, fonts, variation.labelling if varied else None
    )
    if varied:
        write_annotations(writer, style, variation.labelling, topology, fonts)
    captions = *writer.captions, *write_names(extra_rng, canvas, style, variation.names, topology, fonts)
    draw_vegetation(extra_rng, canvas, style, variation.planting, topology, uses)
    margin = page - layout.area
    if frame:
        lines.append((draw_frame(rng, canvas, style, frame), Ink.BLACK))
        margin -= frame.boundary.buffer(25)
    if whole_sheet or not varied or extra_rng.odds(0.4):  # most of a real margin is blank
        draw_furniture(rng, canvas, style, margin, fonts)
    rgb, paper_rgb, folds = _picture(rng, canvas, style, variation.capture, wear)
    rgb = add_creases_and_grain(extra_rng, rgb, variation)

    faces, source = shapely.get_parts(shapely.intersection(topology.faces, page), return_index=True)
    seen = shapely.area(faces) > 0
    faces, covers, owners = faces[seen], topology.covers[source[seen]], topology.parcels[source[seen]]
    parcels = [shapely.union_all(faces[owners == owner]) for owner in np.unique(owners[owners != OUTSIDE])]
    labels = tuple(each for each in captions if shapely.contains_xy(page, *each.extent.centre))
    other_numbers = {id(each) for each in writer.other_numbers}
    return Plan(
        rgb,
        paper_rgb,
        faces,
        covers,
        np.array(parcels, object),
        tuple(lines),
        np.vstack([hooks, *(arrow.crossing for arrow in arrows)]),
        labels,
        symbols[shapely.contains_xy(page, symbols.xy)],
        arrows=_on_page(arrows, faces),
        folds=tuple(folds),
        other_numbers=tuple(index for index, each in enumerate(labels) if id(each) in other_numbers),
        pen_px=style.pen.width_px,
        digit_px=style.digit_px,
    )


def _lay_out(
    rng: Rng, extra_rng: Rng, variation: Variation, area: shapely.Polygon, unit_px: float, *, framed: bool
) -> tuple[Layout, Topology]:
    """Divide the area at a zoom of 1, and then enlarge and bend it. A frame keeps the lines straight."""
    terrain = replace(variation.terrain, bend_px=0, wobble_px=0, keystone=0) if framed else variation.terrain
    area = shapely.transform(area, lambda xy: xy / variation.zoom)
    if terrain.pattern:
        layout = lay_out_terrain(rng, area, terrain)
    else:
        settlement = "city" if variation.city_unit_px else rng.weighted(SETTLEMENTS)
        layout = lay_out(rng, area, settlement, variation.city_unit_px or unit_px)
    layout.repeats_numbers &= not variation.linework.arrows
    add_town_features(extra_rng, layout, variation)
    return warp(extra_rng, layout, build_topology(layout, vertex_spacing(terrain)), terrain, variation.zoom)


def _symbol_style(rng: Rng, variation: Variation) -> SymbolStyle:
    """Choose the form of the border points, which has no double ring where those are fixed points."""
    chosen = choose_symbol_style(rng)
    return (
        replace(chosen, centre="open", pricks=0, unevenness=0) if variation.labelling.fixed_points else chosen
    )


def _picture(
    rng: Rng, canvas: Canvas, style: Style, capture: Capture | None, wear: float
) -> tuple[Bytes, Colour, list[Floats]]:
    """Return the picture of the drawing, the colour of its paper, and the courses of its folds."""
    if capture is None:
        return *age(rng, canvas, wear), []
    wear *= capture.wear
    sheet, bare = put_on_paper(rng, canvas, wear, capture.paper)
    sheet, folds = damage_paper(rng, sheet, capture.damage, style.pen.width_px)
    rgb = capture_sheet(rng, sheet, capture, style, wear)
    return rgb, paper_colour(rgb, bare), folds


def _on_page(arrows: Sequence[Arrow], faces: Geometries) -> tuple[Arrow, ...]:
    """Return the arrows that have both ends on the page, with the indices of the page's faces."""
    tied = [
        [np.flatnonzero(shapely.contains_xy(faces, *end)) for end in arrow.path[[0, -1]]] for arrow in arrows
    ]
    return tuple(
        replace(arrow, faces=(int(tail[0]), int(head[0])))
        for arrow, (tail, head) in zip(arrows, tied, strict=True)
        if len(tail) and len(head)
    )


def _whole_sheet(rng: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon]:
    """Return the mapped area and the frame of a whole sheet."""
    frame = affinity.rotate(page.buffer(-rng.between(45, 70), join_style="mitre"), rng.about(0.3))
    left, top, right, bottom = frame.buffer(-30).bounds
    return irregular_outline(rng, (left, top, left + (right - left) * 0.85, bottom)), frame


def _part_of_sheet(rng: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon | None]:
    """Return the mapped area, which mostly runs past the page, and the frame if it is in sight."""
    area, frame = page.buffer(25, join_style="mitre"), None
    size = np.array(page.bounds[2:])
    if rng.odds(0.25):
        centre = size / 2 + rng.heading() * size * rng.between(0.3, 0.6)
        area = area & irregular_outline(rng, (*(centre - size * 0.75), *(centre + size * 0.75)))
    if rng.odds(0.1):
        frame = affinity.translate(
            page.buffer(200, join_style="mitre"), *(rng.heading() * (200 + size * rng.between(0.15, 0.35)))
        )
        frame = affinity.rotate(frame, rng.about(0.5 if rng.odds(0.8) else 30))
        area = area & frame
    return max(polygons_of(area), key=lambda part: part.area, default=page), frame
