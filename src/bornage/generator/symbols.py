"""Draws the symbols of border points in the forms of several cantons, and the signs that resemble them."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats
from bornage.detection import Symbols
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, thinned
from bornage.generator.paths import length_of, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink, SymbolKind

PRICKS: tuple[Colour, ...] = ((150, 105, 70), (120, 110, 95), (190, 120, 95), (70, 55, 45))
SQUARE_INKS = {Ink.RED: 3.0, Ink.BLACK: 1.0}
USUAL_SHARES = {
    SymbolKind.RING: 3.0,
    SymbolKind.CROSS: 1.6,
    SymbolKind.DOT: 1.0,
    SymbolKind.OUTDATED: 1.4,
    SymbolKind.MARKER: 0.35,
}


@dataclass(frozen=True)
class SymbolStyle:
    """How one draughtsman draws symbols. Lengths are shares of a symbol's diameter."""

    ring_width: float
    pricks: float
    """The share of symbols that show the needle's prick."""
    centre: str
    lines_through: float
    crosses: dict[Ink, str]
    strike: str
    unevenness: float


def choose_symbol_style(rng: Rng) -> SymbolStyle:
    """Choose how the symbols of one sheet are drawn."""
    crosses = {"maltese": 4, "rayed": 2, "strokes": 1.6, "plain": 0.4, "ringed": 1.3}
    return SymbolStyle(
        ring_width=rng.size(0.06, 0.2),
        pricks=rng.rate(0.7, 0.5, 1),
        centre=rng.weighted({"open": 0.88, "filled": 0.08, "double": 0.04}),
        lines_through=rng.rate(0.25, 0.1, 1),
        crosses={ink: rng.weighted(crosses) for ink in Ink},
        strike=rng.weighted({"cross": 2, "slash": 1, "double": 1}),
        unevenness=rng.between(0, 0.6),
    )


def place_symbols(
    rng: Rng, style: Style, topology: Topology, lines: list[tuple[Floats, Ink]], *, printed: bool = False
) -> Symbols:
    """Return symbols for some corners and junctions, and for a few points along the boundaries."""
    if not style.symbols or not lines:
        return Symbols()
    ring_px = max(style.digit_px * rng.between(0.4, 1.1), 4.5 * style.pen.width_px, rng.between(6, 9))
    shares = {sign: share * rng.size(0.1, 2) for sign, share in USUAL_SHARES.items()}
    if printed:  # nothing is struck out or added in colour
        shares = {SymbolKind.RING: 3, SymbolKind.DOT: shares[SymbolKind.DOT], SymbolKind.CROSS: 0.1}
    houses = {
        edge.path.tobytes() for edge in topology.edges if Cover.BUILDING in edge.covers and rng.odds(0.7)
    }
    spots = []
    for path, ink in lines:
        if path.tobytes() not in houses:
            along = walk(path, np.array([length_of(path) * rng.between(0.2, 0.8)]))[0]
            corners = [*path[:: len(path) // 7 + 1], path[-1], *along[: rng.odds(0.15)]]
            spots += [(spot, ink) for spot in corners]
    rows, own_ink = [], 1 if printed else rng.between(0.3, 0.9)
    for spot, ink in {spot.tobytes(): (spot, ink) for spot, ink in spots}.values():
        if rng.odds(style.symbols):
            sign = rng.weighted(shares)
            ink = ink if rng.odds(own_ink) else rng.pick(list(Ink))
            ink = rng.weighted(SQUARE_INKS) if sign == SymbolKind.MARKER else ink
            rows.append((*spot, sign, ink, _diameter_px(rng, style, sign, ring_px)))
    x, y, signs, inks, diameters = np.reshape(rows, (-1, 5)).T
    symbols = Symbols(
        np.column_stack([x, y]), signs.astype(int), inks.astype(int), diameters, np.ones_like(x)
    )
    # Two rings may overlap a little, as they do where stones stand close.
    one, other = KDTree(symbols.xy).query_pairs(3 * ring_px, output_type="ndarray").T
    apart = np.hypot(*(symbols.xy[one] - symbols.xy[other]).T)
    crowded = other[apart < np.maximum((diameters[one] + diameters[other]) * 0.4, 7)]
    return symbols[~np.isin(np.arange(len(symbols)), crowded)]


def _diameter_px(rng: Rng, style: Style, sign: SymbolKind, ring_px: float) -> float:
    if sign == SymbolKind.DOT:
        return max(ring_px * rng.between(0.28, 0.5), 2.6 * style.pen.width_px)
    low, high = {
        SymbolKind.CROSS: (1.1, 2.1),
        SymbolKind.OUTDATED: (1.1, 1.7),
        SymbolKind.MARKER: (0.8, 1.1),
    }.get(sign, (0.8, 1.2))
    return ring_px * rng.size(low, high)


def draw_symbols(rng: Rng, canvas: Canvas, style: Style, symbols: Symbols, custom: SymbolStyle) -> None:
    """Draw symbols over the finished boundaries. `MARKER` is a square, and `PLUG` a ring."""
    # A symbol is drawn with a fuller pen than the lines.
    pens = {ink: replace(pen, strength=max(pen.strength, 0.6)) for ink, pen in style.pens.items()}
    rows = zip(symbols.xy, symbols.signs, symbols.inks, symbols.diameters_px.tolist(), strict=True)
    for spot, sign, ink, diameter in rows:
        pen = pens[ink].times(1, rng.between(0.75, 1.4))
        if sign == SymbolKind.DOT:
            _dot(rng, canvas, spot, diameter / 2, pen, pricked=ink == Ink.BLACK and rng.odds(custom.pricks))
            continue
        if sign == SymbolKind.MARKER:
            _square(rng, canvas, spot, diameter / 2, pen)
            continue
        struck = sign == SymbolKind.OUTDATED
        radius = diameter / 2 / (rng.between(1.2, 1.5) if struck else 1)
        if sign == SymbolKind.CROSS:
            _cross(rng, canvas, spot, radius, pen, custom.crosses[ink], pens[Ink.BLACK])
        elif struck and ink != Ink.RED and rng.odds(0.3):
            _cross(rng, canvas, spot, radius * 1.2, pen, "maltese", pen)
        else:
            _ring(rng, canvas, spot, radius, pen, custom)
        if rng.odds(custom.pricks):
            prick = thinned(rng.pick(PRICKS), rng.between(0.4, 1))
            off = rng.normal(0, radius * 0.03, 2)
            canvas.marks.fill(ring(spot + off, max(radius * rng.between(0.07, 0.22), 0.4)), prick)
        if struck:
            _strike(rng, canvas, spot, diameter / 2, pens[Ink.RED].times(1, 1.3), custom.strike)


def _ring(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen, custom: SymbolStyle) -> None:
    width = min(max(2 * radius * custom.ring_width * rng.size(0.8, 1.25), 0.7), radius * 0.45)
    oval = 1 + rng.about(0.025) * np.array([1, -1])
    outline = ring(spot, (radius - width / 2) * oval, 24)
    if not rng.odds(custom.lines_through):
        canvas.lines.fill(outline, WHITE)
    # The ink runs thick on one side of the compass's turn, and thin on the other.
    flow = np.sin(np.arange(8) * np.pi / 4 + rng.between(0, 7)) + rng.normal(0, 0.3, 8)
    for start, full in enumerate(np.clip(flow * 0.4 * custom.unevenness + 1, 0.3, 1.3).tolist()):
        canvas.marks.draw(
            [outline[3 * start : 3 * start + 4]], Pen(pen.colour, width, pen.strength).times(1, full**2)
        )
    if custom.centre == "filled":
        canvas.marks.fill(ring(spot, (radius - width) * 0.5), thinned(pen.colour, pen.strength))
    elif custom.centre == "double" and radius > 5:
        canvas.marks.draw([ring(spot, radius * 0.45)], replace(pen, width_px=width * 0.7))


def _cross(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen, form: str, black: Pen) -> None:
    turn, colour = rng.between(0, np.pi), thinned(pen.colour, min(pen.strength * 1.2, 1))
    arms = [direction(turn + quarter * np.pi / 2 + rng.about(0.07)) for quarter in range(4)]
    pen = replace(pen, width_px=max(radius * rng.between(0.1, 0.24), 0.9))
    inner = radius * {"maltese": rng.between(0, 0.3), "plain": 0}.get(form, rng.between(0.33, 0.52))
    if form != "plain" and rng.odds(0.85):
        canvas.lines.fill(
            ring(spot, inner if form in ("rayed", "ringed") else radius * rng.between(0.3, 0.8)), WHITE
        )
    spread, notch = rng.between(0.2, 0.42), rng.between(0.8, 1.08)
    for arm in arms:
        tip = radius * rng.between(0.88, 1.03)
        if form in ("maltese", "ringed"):
            side = across(arm) * tip * spread * rng.size(0.75, 1.25)
            root = inner * (0.6 if form == "ringed" else 1)
            wedge = [arm * root - side * 0.15, arm * tip * 0.95 - side, arm * tip * notch]
            wedge += [arm * tip * 0.95 + side, arm * root + side * 0.15]
            canvas.marks.fill(spot + np.array(wedge), thinned(colour, rng.between(0.8, 1)))
        else:
            canvas.marks.draw([spot + np.outer((inner, tip), arm)], pen.times(rng.size(0.8, 1.2)))
    if form in ("rayed", "ringed"):
        canvas.marks.fill(ring(spot, inner * 0.9), WHITE)
        hub = black if form == "ringed" and rng.odds(0.5) else pen.times(1, rng.between(0.5, 1))
        canvas.marks.draw([ring(spot, inner * 0.9)], replace(hub, width_px=pen.width_px * 0.8))


def _dot(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen, *, pricked: bool) -> None:
    if pricked or rng.odds(0.3):  # the lines stop short of it
        canvas.lines.fill(ring(spot, radius * rng.between(1.3, 2.2) + 0.7), WHITE)
    colour = thinned(rng.pick(PRICKS), rng.between(0.75, 1)) if pricked else thinned(pen.colour, pen.strength)
    canvas.marks.fill(ring(spot, max(radius * (rng.between(0.5, 1) if pricked else 1) - 0.2, 0.8)), colour)


def _square(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    along = rng.heading() * radius
    outline = spot + np.array([along, across(along), -along, -across(along), along])
    canvas.lines.fill(outline, WHITE)
    if rng.odds(0.6):
        canvas.marks.fill(outline, thinned(pen.colour, pen.strength * rng.between(0.6, 1)))
    canvas.marks.draw([outline], replace(pen, width_px=min(pen.width_px, radius / 3)))


def _strike(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen, form: str) -> None:
    along, spot = rng.heading() * radius * rng.size(0.95, 1.6), spot + rng.normal(0, radius * 0.06, 2)
    other, gap = across(along) + along * rng.about(0.25), rng.between(0.12, 0.32)
    strokes = {
        "cross": [(-along, along), (-other, other)],
        "slash": [(-along * 1.1, along * 1.1)],
        "double": [(other * side - along, other * side + along) for side in (-gap, gap)],
    }[form]
    canvas.marks.draw(
        spot + np.array(strokes), replace(pen, width_px=max(radius * rng.size(0.06, 0.22), 0.8))
    )


GREEN = (60, 110, 70)


def draw_decoys(rng: Rng, canvas: Canvas, style: Style, topology: Topology) -> None:
    """Draw trees, wells, grid crosses and control points, clear of the boundaries."""
    lines = shapely.multilinestrings([shapely.LineString(edge.path) for edge in topology.edges])
    for draw in (_tree, _well, _grid_cross, _control_point):
        radius = max(style.digit_px * rng.size(0.25, 0.7), 3)
        pen = style.pens[rng.weighted({Ink.BLACK: 3, Ink.RED: 1, Ink.BLUE: 1})]
        spots = canvas.size * rng.random((int(rng.rate(0.2, 0.5, 3) * canvas.size.prod() / 1e5), 2))
        for spot in spots[~shapely.dwithin(lines, shapely.points(spots), radius * 1.3 + 2)]:
            draw(rng, canvas, spot, radius, pen)


def _tree(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    pen = Pen(rng.pick((pen.colour, GREEN)), min(pen.width_px, 1.5), pen.strength)
    lobes = 1 + rng.between(0.08, 0.3) * np.abs(np.sin(np.linspace(0, np.pi * rng.count(4, 9), 41)))
    crown = ring(spot, radius * lobes[:, None], 40)
    if rng.odds(0.4):
        canvas.marks.fill(crown, thinned(GREEN, rng.between(0.2, 0.7)))
    canvas.marks.draw([crown[: rng.count(28, 41)]], pen)
    if rng.odds(0.6):  # its trunk and shadow
        canvas.marks.draw([spot + np.array([(0, 1), (0, 1.8), (1, 1.8)]) * radius], pen)


def _well(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    outline = ring(spot, radius * np.array([1, rng.between(0.6, 0.85)]) * rng.between(1, 1.3))
    if rng.odds(0.5):
        canvas.marks.fill(outline, thinned(pen.colour, rng.between(0.2, 0.9)))
    canvas.marks.draw([outline], pen)


def _grid_cross(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    arm = direction(rng.about(0.05)) * radius * rng.between(2, 5)
    canvas.marks.draw([spot + np.array([-way, way]) for way in (arm, across(arm))], pen.times(0.8))
    if rng.odds(0.3):
        canvas.marks.draw([ring(spot, radius * 0.6)], pen.times(0.8))


def _control_point(rng: Rng, canvas: Canvas, spot: Floats, radius: float, pen: Pen) -> None:
    turn = rng.between(0, np.pi)
    triangle = [direction(turn + third * np.pi * 2 / 3) for third in range(4)]
    canvas.marks.draw(
        [spot + np.array(triangle) * radius * 2, ring(spot, radius * rng.between(0.2, 0.7))], pen
    )
