"""Draws one sheet of a series: its part of the territory, a little of its neighbours', and its limit."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from shapely.ops import substring

from bornage.arrays import Bytes, Floats
from bornage.detection import Symbols
from bornage.generator.boundaries import draw_boundaries
from bornage.generator.canvas import Canvas, Colour, Pen, Strokes, coarsened, overlay, thinned
from bornage.generator.furniture import draw_frame
from bornage.generator.handwriting import choose_hand
from bornage.generator.layout import polygons_of
from bornage.generator.lettering import write
from bornage.generator.sampling import Rng, direction
from bornage.generator.scan_artifacts import age
from bornage.generator.styles import Style, choose_style
from bornage.generator.symbols import choose_symbol_style, draw_symbols
from bornage.generator.territory import Territory
from bornage.generator.topology import OUTSIDE, Topology
from bornage.generator.washes import paint_faces
from bornage.legend import Ink, SymbolKind

DPI = 150
MARGIN_PX = 75
"""Between a sheet's valid area and the edge of its scan."""
ENDINGS = ("edge", "frame", "loose")
"""Past the limit, lines run to the scan's edge or to a frame, or the pen just stops."""
YELLOW_BANDS: tuple[Colour, ...] = ((240, 228, 60), (250, 215, 70), (235, 230, 95))
RED_BANDS: tuple[Colour, ...] = ((240, 85, 85), (250, 115, 125), (230, 75, 60))
SYMBOLS = {
    "1n": (SymbolKind.RING, Ink.BLACK, 1.85),
    "1b": (SymbolKind.RING, Ink.BLUE, 1.85),
    "1r": (SymbolKind.RING, Ink.RED, 1.95),
    "3n": (SymbolKind.CROSS, Ink.BLACK, 2.4),
    "5n": (SymbolKind.DOT, Ink.BLACK, 0.75),
}
"""With their diameters on paper, in millimetres."""
SMALLEST_DIGIT_PX = 9


@dataclass(frozen=True)
class Page:
    """A page is the turned and scaled rectangle that one sheet covers in the territory."""

    turn: Floats
    origin: Floats
    width_px: int
    height_px: int

    @classmethod
    def around(cls, area: shapely.Polygon, zoom: float, angle: float) -> "Page":
        """Return the page that holds an area and its margins."""
        turn = np.array([direction(angle), direction(angle + np.pi / 2)]) * zoom
        corners = shapely.get_coordinates(area) @ turn
        width_px, height_px = (np.ptp(corners, axis=0) + 2 * MARGIN_PX).astype(int).tolist()
        return cls(turn, corners.min(axis=0) - MARGIN_PX, width_px, height_px)

    def to_page(self, xy: Floats) -> Floats:
        """Return points of the territory in the page's pixels."""
        return xy @ self.turn - self.origin

    def to_territory(self, xy: Floats) -> Floats:
        """Return pixels of the page as points of the territory."""
        return np.asarray((xy + self.origin) @ np.linalg.inv(self.turn))


def draw_sheet(rng: Rng, territory: Territory, area: shapely.Polygon, page: Page, ending: str) -> Bytes:
    """Return the scan of the sheet whose valid area is `area`. `ending` is one of `ENDINGS`."""
    style, canvas = _legible(rng, choose_style(rng, 36)), Canvas(page.width_px, page.height_px)
    valid, window = shapely.transform(area, page.to_page), shapely.box(0, 0, page.width_px, page.height_px)
    if ending == "frame":
        window = window.buffer(-32, join_style="mitre")
        draw_frame(rng, canvas, style, window)
    elif ending == "loose":
        window = valid.buffer(rng.between(30, 50))
    topology = _seen(territory.topology, page, window)
    paint_faces(rng, canvas, style, topology, ribbons=False)
    draw_limit(rng, canvas, valid)
    draw_boundaries(rng, canvas, style, topology)
    draw_symbols(rng, canvas, style, _symbols(rng, territory, page, window), choose_symbol_style(rng))
    _write_numbers(rng, canvas, style, territory, topology, valid)
    while True:
        rgb, _ = age(rng, canvas, rng.between(0.25, 0.55))
        if np.ptp(rgb[::8, ::8], axis=2).any():  # a grey scan would not show its limit
            return rgb


def draw_limit(rng: Rng, canvas: Canvas, valid: shapely.Polygon) -> None:
    """Paint a yellow or red band on the limit or just outside it, with gaps where the brush ran dry."""
    pen = Pen(
        thinned(rng.pick(rng.pick((YELLOW_BANDS, RED_BANDS))), rng.between(0.55, 1)), rng.between(5, 11)
    )
    middle = valid.buffer(rng.pick((0, 0.5)) * pen.width_px, join_style="mitre", mitre_limit=2)
    band = Strokes(*canvas.wash.shape[1::-1])
    stroke_px, gap_px = rng.between(500, 1500), rng.between(12, 30)
    for outline in shapely.get_rings(shapely.get_parts(middle)):
        starts = np.arange(0, outline.length, stroke_px + gap_px)
        band.draw([shapely.get_coordinates(substring(outline, at, at + stroke_px)) for at in starts], pen)
    canvas.wash = overlay(canvas.wash, cv2.GaussianBlur(coarsened(band.fine), (0, 0), rng.between(0.5, 1.2)))


def _legible(rng: Rng, style: Style) -> Style:
    pens = {
        ink: replace(pen, width_px=rng.between(1.1, 1.7), strength=max(pen.strength, 0.7))
        for ink, pen in style.pens.items()
    }
    return replace(
        style,
        pens=pens,
        faintness=max(style.faintness, 0.85),
        unevenness=style.unevenness / 2,
        roof="pink",
        digit_px=rng.between(12, 16),
        hooks=1,
        twins=0,
        dashes=style.dashes / 3,
        hedges=style.hedges / 3,
        woods=style.woods / 4,
        gaps=style.gaps / 3,
    )


def _seen(topology: Topology, page: Page, window: shapely.Polygon) -> Topology:
    """Return the part of a topology inside a window, on the page. The window's own edge is no line."""
    faces = shapely.intersection(shapely.make_valid(shapely.transform(topology.faces, page.to_page)), window)
    seen = shapely.area(faces) > 0
    index = np.append(np.where(seen, np.cumsum(seen) - 1, OUTSIDE), OUTSIDE).tolist()
    lines = shapely.intersection([shapely.LineString(page.to_page(e.path)) for e in topology.edges], window)
    edges = tuple(
        replace(edge, path=shapely.get_coordinates(part), faces=(index[edge.faces[0]], index[edge.faces[1]]))
        for edge, line in zip(topology.edges, lines, strict=True)
        if line.length
        for part in shapely.get_parts(line)
        if part.length > 0.5
    )
    return Topology(
        faces[seen], topology.covers[seen], edges, topology.parcels[seen], topology.numbered[seen]
    )


def _symbols(rng: Rng, territory: Territory, page: Page, window: shapely.Polygon) -> Symbols:
    xy = page.to_page(territory.points)
    drawn = np.flatnonzero(shapely.contains_xy(window, xy) & np.array(territory.categories, bool))
    signs, inks, sizes_mm = np.array([SYMBOLS[territory.categories[row]] for row in drawn]).T
    diameters_px = sizes_mm * DPI / 25.4 * rng.uniform(0.95, 1.1, len(drawn))
    return Symbols(xy[drawn], signs.astype(int), inks.astype(int), diameters_px, np.ones(len(drawn)))


def _write_numbers(
    rng: Rng, canvas: Canvas, style: Style, territory: Territory, topology: Topology, valid: shapely.Polygon
) -> None:
    """Write each number inside the limit if it has room there, and else outside it."""
    hand, upright = choose_hand(rng, (), 0), rng.about(0.15)
    hand = replace(
        hand, spacing=max(hand.spacing, 2), haste=min(hand.haste, 0.8), downstroke=min(hand.downstroke, 0.13)
    )
    for face, parcel in zip(
        topology.faces[topology.numbered], topology.parcels[topology.numbered], strict=True
    ):
        text = str(territory.numbers[parcel])
        for part in (*polygons_of(face & valid), *polygons_of(face - valid)):
            centre, rim = shapely.get_coordinates(shapely.maximum_inscribed_circle(part, 1))
            size_px = min(
                style.digit_px, 1.6 * float(np.hypot(*(rim - centre))) / max(hand.length(text), 1.5)
            )
            if size_px >= SMALLEST_DIGIT_PX:
                along = direction(upright + rng.about(0.06))
                write(canvas.writing, rng, hand, text, centre, along, size_px, style.pen.colour)
                break
