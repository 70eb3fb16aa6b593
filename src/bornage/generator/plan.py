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
    rng = Rng(seed)
    extra_rng = rng.apart()
    manner = choose_manner(extra_rng) if varied else Manner()
    page = shapely.box(0, 0, width_px, height_px)
    area, frame = _whole_sheet(rng, page) if whole_sheet else _part_of_sheet(rng, page)
    unit_px = rng.size(28, 100)
    style = restyle(manner.restyle(extra_rng, choose_style(rng, unit_px)))
    settlement = "city" if manner.city_unit_px else rng.weighted(SETTLEMENTS)
    layout = lay_out(rng, area, settlement, manner.city_unit_px or unit_px)
    embellish(extra_rng, layout, manner)
    topology = build_topology(layout)

    canvas = Canvas(width_px, height_px)
    paint_faces(rng, canvas, style, topology)
    draw_clutter(rng, canvas, style, layout, topology)
    lines, hooks = draw_boundaries(rng, canvas, style, topology)
    engrave(extra_rng, canvas, style, manner, layout, topology)
    draw_additions(extra_rng, canvas, style, manner, layout, topology)
    symbols = place_symbols(rng, style, topology, lines)
    draw_symbols(rng, canvas, style, symbols, choose_symbol_style(rng))
    draw_decoys(rng, canvas, style, topology)
    captions = write_captions(rng, canvas, style, layout, topology, fonts)
    captions += write_names(extra_rng, canvas, style, manner.names, topology, fonts)
    margin = page - area
    if frame:
        lines.append((draw_frame(rng, canvas, style, frame), Ink.BLACK))
        margin -= frame.boundary.buffer(25)
    draw_furniture(rng, canvas, style, margin, fonts)
    rgb, paper_rgb = age(rng, canvas, wear)
    rgb = handle(extra_rng, rgb, manner)

    faces, source = shapely.get_parts(shapely.intersection(topology.faces, page), return_index=True)
    seen = shapely.area(faces) > 0
    labels = tuple(each for each in captions if shapely.contains_xy(page, *each.extent.centre))
    faces, covers, owners = faces[seen], topology.covers[source[seen]], topology.parcels[source[seen]]
    parcels = [shapely.union_all(faces[owners == owner]) for owner in np.unique(owners[owners != OUTSIDE])]
    symbols = symbols[shapely.contains_xy(page, symbols.xy)]
    return Plan(
        rgb, paper_rgb, faces, covers, np.array(parcels, object), tuple(lines), hooks, labels, symbols
    )


def _whole_sheet(rng: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon]:
    """The mapped area and the frame."""
    frame = affinity.rotate(page.buffer(-rng.between(45, 70), join_style="mitre"), rng.about(0.3))
    left, top, right, bottom = frame.buffer(-30).bounds
    return island(rng, (left, top, left + (right - left) * 0.85, bottom)), frame


def _part_of_sheet(rng: Rng, page: shapely.Polygon) -> tuple[shapely.Polygon, shapely.Polygon | None]:
    """The mapped area, which mostly runs past the page on all sides, and the frame if it is in sight."""
    area, frame = page.buffer(25, join_style="mitre"), None
    size = np.array(page.bounds[2:])
    if rng.odds(0.25):
        centre = size / 2 + rng.heading() * size * rng.between(0.3, 0.6)
        area = area & island(rng, (*(centre - size * 0.75), *(centre + size * 0.75)))
    if rng.odds(0.1):
        frame = affinity.translate(
            page.buffer(200, join_style="mitre"), *(rng.heading() * (200 + size * rng.between(0.15, 0.35)))
        )
        frame = affinity.rotate(frame, rng.about(0.5 if rng.odds(0.8) else 30))
        area = area & frame
    return max(polygons_of(area), key=lambda part: part.area, default=page), frame
