"""One generated plan, from its seed to its scan and truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.detection import Symbols
from bornage.generator.additions import draw_additions
from bornage.generator.boundaries import draw_boundaries
from bornage.generator.canvas import Canvas, Colour
from bornage.generator.captions import write_captions
from bornage.generator.clutter import draw_clutter
from bornage.generator.decoys import draw_decoys
from bornage.generator.engraving import engrave, write_names
from bornage.generator.furniture import draw_frame, draw_furniture
from bornage.generator.layout import SETTLEMENTS, island, lay_out, polygons_of
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import age, handle
from bornage.generator.styles import Manner, Style, choose_manner, choose_style
from bornage.generator.symbols import choose_symbol_style, draw_symbols, place_symbols
from bornage.generator.texts import Caption
from bornage.generator.topology import OUTSIDE, build_topology
from bornage.generator.townscape import embellish
from bornage.generator.washes import paint_faces
from bornage.legend import Ink


@dataclass(frozen=True)
class Plan:
    """A scan and its truth, in pixels from the outer corner of the first one, rows downwards."""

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


def generate_plan(
    seed: int | Sequence[int],
    width_px: int = 768,
    height_px: int = 768,
    *,
    whole_sheet: bool = False,
    wear: float = 1.0,
    varied: bool = False,
    fonts: tuple[Path, ...] = (),
    restyle: Callable[[Style], Style] = lambda style: style,
) -> Plan:
    """Draws a part of a sheet, or a whole one with its frame and furniture.

    The same arguments give the same plan. Without `fonts`, all writing is made of pen strokes.
    A `varied` plan may be in a rarer manner, such as that of a printed atlas, and bear later additions.
    """
    dice = Rng(seed)
    aside = dice.apart()
    manner = choose_manner(aside) if varied else Manner()
    page = shapely.box(0, 0, width_px, height_px)
    area, frame = _whole_sheet(dice, page) if whole_sheet else _part_of_sheet(dice, page)
    unit_px = dice.size(28, 100)
    style = restyle(manner.restyle(aside, choose_style(dice, unit_px)))
    settlement = "city" if manner.city_unit_px else dice.weighted(SETTLEMENTS)
    layout = lay_out(dice, area, settlement, manner.city_unit_px or unit_px)
    embellish(aside, layout, manner)
    ground = build_topology(layout)

    canvas = Canvas(width_px, height_px)
    paint_faces(dice, canvas, style, ground)
    draw_clutter(dice, canvas, style, layout, ground)
    lines, hooks = draw_boundaries(dice, canvas, style, ground)
    engrave(aside, canvas, style, manner, layout, ground)
    draw_additions(aside, canvas, style, manner, layout, ground)
    symbols = place_symbols(dice, style, ground, lines)
    draw_symbols(dice, canvas, style, symbols, choose_symbol_style(dice))
    draw_decoys(dice, canvas, style, ground)
    captions = write_captions(dice, canvas, style, layout, ground, fonts)
    captions += write_names(aside, canvas, style, manner.names, ground, fonts)
    margin = page - area
    if frame:
        lines.append((draw_frame(dice, canvas, style, frame), Ink.BLACK))
        margin -= frame.boundary.buffer(25)
    draw_furniture(dice, canvas, style, margin, fonts)
    rgb, paper_rgb = age(dice, canvas, wear)
    rgb = handle(aside, rgb, manner)

    faces, source = shapely.get_parts(shapely.intersection(ground.faces, page), return_index=True)
    seen = shapely.area(faces) > 0
    labels = tuple(each for each in captions if shapely.contains_xy(page, *each.extent.centre))
    faces, covers, owners = faces[seen], ground.covers[source[seen]], ground.parcels[source[seen]]
    parcels = [shapely.union_all(faces[owners == owner]) for owner in np.unique(owners[owners != OUTSIDE])]
    symbols = symbols[shapely.contains_xy(page, symbols.xy)]
    return Plan(
        rgb, paper_rgb, faces, covers, np.array(parcels, object), tuple(lines), hooks, labels, symbols
    )


def _whole_sheet(dice: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon]:
    """The mapped area and the frame."""
    frame = affinity.rotate(page.buffer(-dice.between(45, 70), join_style="mitre"), dice.about(0.3))
    left, top, right, bottom = frame.buffer(-30).bounds
    return island(dice, (left, top, left + (right - left) * 0.85, bottom)), frame


def _part_of_sheet(dice: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon | None]:
    """The mapped area, which mostly runs past the page on all sides, and the frame if it is in sight."""
    area, frame = page.buffer(25, join_style="mitre"), None
    size = np.array(page.bounds[2:])
    if dice.odds(0.25):
        centre = size / 2 + dice.heading() * size * dice.between(0.3, 0.6)
        area = area & island(dice, (*(centre - size * 0.75), *(centre + size * 0.75)))
    if dice.odds(0.1):
        frame = affinity.translate(
            page.buffer(200, join_style="mitre"), *(dice.heading() * (200 + size * dice.between(0.15, 0.35)))
        )
        frame = affinity.rotate(frame, dice.about(0.5 if dice.odds(0.8) else 30))
        area = area & frame
    return max(polygons_of(area), key=lambda part: part.area, default=page), frame
