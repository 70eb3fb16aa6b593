"""Draws the boundaries, in all the ways that draughtsmen did, with their hedges and hooks."""

from dataclasses import replace

import numpy as np

from bornage.arrays import Floats
from bornage.generator.canvas import FINE, Canvas, Pen, Strokes, thinned
from bornage.generator.conventions import Linework
from bornage.generator.paths import curve, length_of, ribbon, ring, walk
from bornage.generator.sampling import Rng, across
from bornage.generator.styles import Style
from bornage.generator.topology import OUTSIDE, Edge, Topology
from bornage.legend import Cover, Ink

HEDGE_WASHES = ((150, 190, 130), (120, 160, 120), (185, 165, 120))
WIDEST_PEN_PX = 8
FAINTEST_INK = 0.2
"""A line of less strength times width is lost in the scan, and would teach a network to invent lines."""
DARK_WASH = 150
"""A wash that passes less green light than this hides red and faint lines."""
CLEAR_STEP = 40
"""Two washes that differ by so many levels show their boundary without a line."""


def draw_boundaries(
    rng: Rng, canvas: Canvas, style: Style, topology: Topology, linework: Linework | None = None
) -> tuple[list[tuple[Floats, Ink]], Floats]:
    """Draw every edge but the open ends of roads, and return those lines and where hooks cross them."""
    open_mouths, light = rng.odds(0.6), rng.heading()
    # A plan with linework of its own gets its dotted arrows from `draw_arrows`, which records them.
    hedge, hook = rng.pick((0, 0, 1, 1, 2)), rng.count(0, 1 if linework else 2)
    mouth_px = np.inf if linework and linework.open_roads else 60 * open_mouths
    inker = _Inker(rng, canvas, style, linework, topology) if linework else None
    dash_px = rng.size(2.5, style.longest_dash_px) * max(style.pen.width_px, 1) ** 0.5
    washed_edges = rng.rate(0.25, 0.3, 0.9)  # the wash shows such an edge better than its line does
    quay_px = rng.rate(0.1 if linework and linework.pen_px else 0.35, 2, 7)
    drawn, shadows, hooks = [], [], []
    for edge in topology.edges:
        length = length_of(edge.path)
        if edge.covers == (Cover.ROAD, Cover.MARGIN) and length < mouth_px:
            continue
        built = edge.covers.count(Cover.BUILDING)
        dark = inker is not None and inker.on_dark_wash(edge)
        party_wall = built == 2 and not dark and linework and rng.odds(linework.faint_party_walls)
        ink = Ink.BLACK if dark else Ink.RED if party_wall else _ink(rng, style, edge)
        drawn.append((edge.path, ink))
        width = rng.size(1 / style.pen_spread, style.pen_spread)
        pen = style.pens[ink].times(width, 1 - style.unevenness * rng.between(0, 1))
        pen = pen.times(1, style.faintness * (rng.between(0.6, 1) if ink == Ink.RED else 1))
        if built == 1 and style.roof == "pink" and rng.odds(washed_edges):
            pen = pen.times(1, rng.between(0.1, 0.5))
        if not built and length > 25 and rng.odds(style.hedges):
            _hedge(rng, canvas, style, edge.path, hedge)
            pen = pen.times(1, rng.between(0.1, 0.6) if hedge == 1 and rng.odds(0.5) else 1)
        pen = inker.pen_for(edge, pen, dark) if inker else pen
        if party_wall:
            pen = Pen(
                pen.colour, style.pen.width_px * 0.9, rng.between(0.2, 0.45) / min(style.pen.width_px, 1.2)
            )
        if not (inker and inker.draw(edge, pen, dash_px)):
            _line(rng, canvas, style, edge.path, pen, dash_px)
        if built == 1 or Cover.WATER in edge.covers:
            shadows += _shaded_sides(edge, light)
        if quay_px and Cover.WATER in edge.covers:
            _quay(canvas, style, edge, light, quay_px)
        one, other = edge.faces
        tied = other != OUTSIDE and topology.parcels[one] == topology.parcels[other] != OUTSIDE
        if tied and length > 12 and not topology.numbered[[one, other]].all() and rng.odds(style.hooks):
            hooks.append(_hook(rng, canvas, style, edge.path, hook))
    if style.shadow:
        for side, out in shadows:
            # A shadow line thickens the outline outwards: the boundary stays on its inner edge.
            pen = style.shadow.times(rng.between(0.8, 1.1))
            canvas.lines.draw([side + out * max(pen.width_px - style.pen.width_px, 0) / 2], pen)
    return drawn, np.reshape(hooks, (-1, 2))


class _Inker:
    """Draws the kinds of boundary that a linework adds: streams, and bold, dotted and freehand lines."""

    def __init__(
        self, rng: Rng, canvas: Canvas, style: Style, linework: Linework, topology: Topology
    ) -> None:
        self.rng, self.canvas, self.style, self.linework = rng, canvas, style, linework
        self.parcels = np.append(topology.parcels, OUTSIDE)
        self.stream = rng.weighted({"thick": 3, "twin": 5, "blue": 2, "washed": 2})
        self.stream_px = min(style.pen.width_px * rng.between(1.5, 3), style.pen.width_px + 4)
        self.wash = style.water_colour if rng.odds(0.6) else rng.pick(HEDGE_WASHES)
        self.dot_gap = rng.between(1.8, 4)

    def pen_for(self, edge: Edge, pen: Pen, dark: bool) -> Pen:
        """Return the pen, wider for a limit or a parcel's boundary, and paler where washes show the edge."""
        one, other = self.parcels[list(edge.faces)]
        width = self.linework.parcel_width if one != other else 1
        if edge.covers[1] == Cover.MARGIN:
            width = max(width, self.linework.limit_width)
        elif Cover.BUILDING not in edge.covers and self.rng.odds(self.linework.thick_lines):
            width = max(width, self.rng.between(1.6, 3))
        if edge.covers.count(Cover.BUILDING) != 1:  # no wash shows this edge, so its line must
            pen = replace(
                pen,
                strength=max(
                    pen.strength, min(FAINTEST_INK * (2.5 if dark else 1) / min(pen.width_px, 1.4), 1)
                ),
            )
        hidden = self.rng.odds(self.linework.wash_edges) and self._wash_step(edge.path) > CLEAR_STEP
        strength = self.rng.between(0.05, 0.4) if hidden else 1
        return pen.times(min(width, max(WIDEST_PEN_PX / pen.width_px, 1)), strength)

    def on_dark_wash(self, edge: Edge) -> bool:
        """Return whether both sides of an edge are washed so deeply that only a black line shows."""
        x, y = np.clip(edge.path[len(edge.path) // 2 - 1 :][:2].mean(axis=0), 0, self.canvas.size - 1).astype(
            int
        )
        return bool(self.canvas.wash[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3, 1].max() < DARK_WASH)

    def _wash_step(self, path: Floats) -> int:
        """Return how much the washes on the two sides of a path differ, where they differ least."""
        spots, along = walk(path, length_of(path) * np.array([0.25, 0.5, 0.75]))
        sides = np.clip([spots + across(along) * 3, spots - across(along) * 3], 0, self.canvas.size - 1)
        one, other = self.canvas.wash[sides[..., 1].astype(int), sides[..., 0].astype(int)].astype(int)
        return int(np.abs(one - other).max(axis=1).min())

    def draw(self, edge: Edge, pen: Pen, dash_px: float) -> bool:
        """Draw an edge if it is of one of these kinds, and return whether it was."""
        rng, linework, length = self.rng, self.linework, length_of(edge.path)
        plain = Cover.BUILDING in edge.covers or length < 12 * pen.width_px
        if edge.stream or (not plain and rng.odds(linework.ditches)):
            self._stream(edge.path, pen)
        elif not plain and rng.odds(linework.dotted_lines):
            dots = Pen(pen.colour, max(pen.width_px * rng.between(1, 1.4), 1.2), min(pen.strength * 1.4, 1))
            dashed(self.canvas.lines, edge.path, dots, 0.3, dots.width_px * self.dot_gap)
        elif not plain and Cover.ROAD in edge.covers and rng.odds(linework.unfenced_roads):
            dashed(self.canvas.lines, edge.path, pen.times(1, 1.2), dash_px, dash_px / 2 + 1.5 * pen.width_px)
        elif linework.freehand and pen.width_px > 1.2 and length > 20 and not rng.odds(self.style.dashes):
            self._swelling(edge.path, pen, linework.freehand)
        else:
            return False
        return True

    def _swelling(self, path: Floats, pen: Pen, swell: float) -> None:
        length = length_of(path)
        corners = np.hypot(*np.diff(path, axis=0).T).cumsum()
        spots, _ = walk(path, np.union1d(np.arange(0, max(length - 1, 0.1), 5), corners))
        widths = pen.width_px * np.exp(swell * self.rng.cloud((len(spots), 1), self.rng.size(2, 10))[:, 0])
        self.canvas.lines.draw([path], pen.times(0.55))
        # A filled outline comes out one fine pixel wider than it is.
        self.canvas.lines.fill(ribbon(spots, widths - 1 / FINE), thinned(pen.colour, pen.strength))

    def _stream(self, path: Floats, pen: Pen) -> None:
        blue = self.style.pens[Ink.BLUE]
        if self.stream == "twin":
            gap_px = min(self.stream_px * self.rng.between(0.4, 1), 4)
            self.canvas.lines.draw(
                [path], Pen(pen.colour, gap_px + self.rng.between(1.4, 2) * pen.width_px, pen.strength)
            )
            self.canvas.lines.draw([path], Pen(thinned(self.style.water_colour, 0.6), gap_px))
        elif self.stream == "washed":
            self.canvas.marks.draw([path], Pen(self.wash, self.stream_px * 2))
            self.canvas.lines.draw([path], pen)
        else:
            colour = blue.colour if self.stream == "blue" else pen.colour
            self._swelling(path, Pen(colour, self.stream_px, pen.strength), 0.3)


def dashed(
    strokes: Strokes, path: Floats, pen: Pen, dash_px: float, gap_px: float, dotted: bool = False
) -> None:
    """Draw dashes along a path, with a dot between each two if `dotted`."""
    length, period = length_of(path), dash_px + gap_px * (1 + dotted)
    starts = np.arange(gap_px / 3, length, period)
    spans = np.column_stack([starts, starts + dash_px])
    if dotted:
        spans = np.vstack([spans, spans[:, 1:] + gap_px + (-0.3, 0.3)])
    strokes.draw(walk(path, np.minimum(spans, length).ravel())[0].reshape(-1, 2, 2), pen)


def _ink(rng: Rng, style: Style, edge: Edge) -> Ink:
    if rng.odds(style.coloured_lines):
        return rng.pick((Ink.RED, Ink.BLUE))
    if Cover.BUILDING in edge.covers or Cover.WALL in edge.covers:
        return style.building_ink if rng.odds(0.8 if Cover.UNBUILT in edge.covers else 0.35) else Ink.BLACK
    return Ink.BLACK


def _line(rng: Rng, canvas: Canvas, style: Style, path: Floats, pen: Pen, dash_px: float) -> None:
    length = length_of(path)
    if length > 3 * dash_px and rng.odds(style.dashes):
        gap_px = dash_px * rng.between(0.4, 0.9) + pen.width_px
        dashed(canvas.lines, path, pen.times(1.1, 1.2), dash_px, gap_px, rng.odds(0.2))
    elif length > 15 and rng.odds(style.twins):
        # A wall too thin to be a face of its own: its truth is one line, between the two.
        spots, along = walk(path, np.linspace(0, length, int(length / 3)))
        apart = across(along) * rng.between(0.7, 2.1)
        canvas.lines.draw(
            [spots + apart], style.pens[rng.pick((Ink.RED, Ink.BLACK))].times(0.8, style.faintness)
        )
        canvas.lines.draw([spots - apart], pen)
    else:
        canvas.lines.draw([path], pen)
    if length > 20 and rng.odds(style.gaps):
        # The pen skipped, or stopped short of the line that it was to meet.
        gap_px = min(rng.size(2, 14), length / 4)
        start = rng.pick((1.5, length - gap_px - 1.5, rng.between(0, length - gap_px)))
        gap = walk(path, np.array([start, start + gap_px]))[0]
        canvas.lines.draw(
            [gap], replace(pen, width_px=pen.width_px + 0.7, strength=pen.strength * rng.rate(0.5, 0, 0.3))
        )


def _shaded_sides(edge: Edge, light: Floats) -> list[tuple[Floats, Floats]]:
    """Return the sides of a house or bank that face away from the light, with their outward normals."""
    sides = np.stack([edge.path[:-1], edge.path[1:]], axis=1)
    runs = sides[:, 1] - sides[:, 0]
    raised = edge.covers[0] == Cover.BUILDING or edge.covers[1] == Cover.WATER
    outwards = across(runs) / np.hypot(*runs.T)[:, None] * (-1 if raised else 1)
    return [(side, out) for side, out in zip(sides, outwards, strict=True) if out @ light < 0]


def _quay(canvas: Canvas, style: Style, edge: Edge, light: Floats, width_px: float) -> None:
    """Draw the deep shadow that a bank throws on the water."""
    for side, out in _shaded_sides(edge, light):
        canvas.marks.draw(
            [side + out * width_px / 2], Pen(thinned(style.pens[Ink.BLUE].colour, 1.3), width_px)
        )


def _hedge(rng: Rng, canvas: Canvas, style: Style, path: Floats, kind: int) -> None:
    length, size = length_of(path), max(style.digit_px * rng.between(0.12, 0.32), 2)
    pen = Pen(
        rng.pick((style.pen.colour, (50, 90, 110), (60, 110, 70))),
        style.pen.width_px,
        style.pen.strength * style.faintness ** rng.between(0, 1),
    )
    distances = np.arange(0, length, 0.8)
    spots, along = walk(path, distances)
    side = across(along) * rng.sign()
    if kind == 0:  # a running scribble of loops
        phase = np.cumsum(rng.uniform(0, 2, len(spots))) / size * rng.between(0.6, 1.2)
        height = np.abs(np.sin(phase / 2)) * size * rng.between(0.35, 1.5) + rng.between(0, 4)
        scribble = (
            spots + side * height[:, None] + along * (np.sin(phase) * size * rng.between(0, 0.9))[:, None]
        )
        runs = np.array_split(scribble, max(int(length / 25), 1))
        canvas.marks.draw([run for run in runs if rng.odds(0.85)], pen.times(rng.between(0.8, 2)))
    elif kind == 1:  # a band of specks
        specks = spots + side * (rng.normal(rng.between(0, 0.7), 0.5, (len(spots), 1)) * size)
        specks = specks[rng.random(len(specks)) < rng.between(0.35, 1)]
        canvas.marks.draw(specks[:, None] + rng.normal(0, 0.7, (len(specks), 2, 2)), pen)
    else:  # bushes, or the hachures of a bank
        every, bushes = int(size * rng.between(2, 5)) + 2, rng.odds(0.6)
        pairs = zip(spots[::every], side[::every], strict=True)
        for spot, out in pairs:
            tick = spot + np.outer((0, 2), out) * size
            canvas.marks.draw([ring(spot + out * size * 1.2, size * 0.7, 8) if bushes else tick], pen)


def _hook(rng: Rng, canvas: Canvas, style: Style, path: Floats, kind: int) -> Floats:
    """Draw the sign that the faces on both sides have one owner, and return where it crosses the path."""
    (spot,), (along,) = walk(path, np.array([length_of(path) * rng.between(0.25, 0.75)]))
    size = style.digit_px * (rng.between(0.35, 0.8) if kind < 2 else rng.between(0.8, 2.5))
    bends = (
        (0.35, 0.15, -0.15, -0.35),
        (0.4, -0.1, 0.1, -0.4),
        rng.normal(0, 0.3, 4) * (1, 0.4, 0.4, 1),
    )[kind]
    hook = curve(spot + (np.outer((-1, -0.5, 0.5, 1), across(along)) + np.outer(bends, along)) * size)
    if kind < 2:
        canvas.marks.draw([hook], style.pen.times(rng.between(1, 1.6), 1.5))
        return np.array(spot)
    dashed(
        canvas.marks,
        hook,
        style.pen.times(1, rng.between(0.4, 1)),
        rng.between(0.5, 2),
        rng.between(2, 3.5),
    )
    for tip, tail in ((hook[0], hook[1]), (hook[-1], hook[-2])):
        back = (tail - tip) / np.hypot(*(tail - tip)) * style.digit_px * rng.between(0.18, 0.3)
        canvas.marks.draw([np.array([tip + back + across(back), tip, tip + back - across(back)])], style.pen)
    return np.array(spot)
