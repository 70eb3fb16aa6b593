"""Chooses a draughtsman's pens, washes and habits, the common ones and the rare."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bornage.generator.canvas import Colour, Pen, thinned
from bornage.generator.sampling import Rng
from bornage.legend import Ink

BLACKS: tuple[Colour, ...] = (
    (10, 10, 10),
    (25, 22, 18),
    (55, 38, 22),
    (35, 35, 45),
    (40, 42, 25),
    (70, 45, 40),
)
REDS: tuple[Colour, ...] = ((205, 30, 45), (150, 15, 30), (225, 60, 60), (200, 55, 95), (215, 75, 45))
BLUES: tuple[Colour, ...] = ((30, 65, 150), (45, 95, 150), (20, 35, 95), (55, 105, 135), (70, 85, 215))
PINKS: tuple[Colour, ...] = (
    (250, 170, 190),
    (245, 175, 230),
    (250, 170, 165),
    (255, 150, 175),
    (252, 185, 215),
    (235, 175, 250),
)
OTHER_ROOFS: tuple[Colour, ...] = (
    (252, 215, 70),
    (250, 200, 40),
    (150, 150, 150),
    (110, 145, 185),
    (150, 175, 195),
    (215, 160, 115),
)
WATERS: tuple[Colour, ...] = (
    (130, 185, 210),
    (110, 170, 240),
    (130, 195, 235),
    (140, 200, 215),
    (150, 185, 235),
)
CROPS: tuple[Colour, ...] = (
    (190, 230, 170),
    (240, 235, 160),
    (235, 215, 180),
    (205, 225, 195),
    (225, 225, 215),
)
EARTHS: tuple[Colour, ...] = ((245, 220, 160), (235, 205, 165), (250, 240, 170), (255, 238, 205))
BANDS: tuple[Colour, ...] = (
    (235, 230, 70),
    (250, 120, 130),
    (160, 175, 195),
    (150, 210, 140),
    (250, 190, 90),
)


@dataclass(frozen=True)
class Style:
    """Fields named in the plural are the share of edges or faces that get that thing."""

    pens: dict[Ink, Pen]
    building_ink: Ink
    faintness: float
    """The strength of ruled lines against that of lettering and symbols."""
    unevenness: float
    shadow: Pen | None
    roof: str
    roof_colour: Colour
    water: str
    water_colour: Colour
    road_colour: Colour | None
    digit_px: float
    crops: float
    dashes: float
    twins: float
    hedges: float
    woods: float
    hooks: float
    measures: float
    symbols: float
    coloured_lines: float
    gaps: float
    pen_spread: float = 1.25
    """How many times wider or finer than its pen a line may be."""
    longest_dash_px: float = 9
    widest_hatching_px: float = 6
    hatching_width: float = 0.6
    """Against that of the outline."""
    deepest_crop: float = 1

    @property
    def pen(self) -> Pen:
        return self.pens[Ink.BLACK]


def choose_style(rng: Rng, unit_px: float) -> Style:
    def mixed(colours: tuple[Colour, ...]) -> Colour:
        red, green, blue = (min(max(part + rng.about(7), 0), 255) for part in rng.pick(colours))
        return red, green, blue

    width_px = rng.size(0.6, min(unit_px / 16, 3))
    strength = rng.between(0.38 if width_px > 0.9 else 0.5, 1)
    black = Pen(mixed(BLACKS), width_px, strength)
    red = Pen(mixed(REDS), width_px * rng.between(0.7, 1.1), strength * rng.between(0.6, 1))
    shadow = Pen(
        rng.pick((black.colour, black.colour, (130, 5, 20), red.colour)), width_px + rng.between(1, 3.5)
    )
    return Style(
        pens={Ink.BLACK: black, Ink.RED: red, Ink.BLUE: Pen(mixed(BLUES), width_px, strength)},
        building_ink=Ink.RED if rng.odds(0.35) else Ink.BLACK,
        faintness=rng.between(min(0.26 / (strength * min(width_px, 1.3)), 1), 1) if rng.odds(0.55) else 1,
        unevenness=rng.between(0.05, 0.45),
        shadow=shadow if rng.odds(0.45) else None,
        roof=rng.weighted({"pink": 0.78, "grey": 0.08, "hatched": 0.1, "outlined": 0.04}),
        roof_colour=thinned(mixed(PINKS), rng.size(0.2, 1.1)),
        water=rng.weighted({"fading": 0.5, "flat": 0.33, "lined": 0.17}),
        water_colour=thinned(mixed(WATERS), rng.size(0.13, 1.1)),
        road_colour=thinned(mixed(EARTHS), rng.between(0.3, 1)) if rng.odds(0.25) else None,
        digit_px=max(unit_px * rng.between(0.18, 0.45), 7),
        crops=rng.rate(0.25, 0.1, 0.9),
        dashes=rng.rate(0.55, 0.02, 0.15),
        twins=rng.rate(0.3, 0.05, 0.3),
        hedges=rng.rate(0.5, 0.1, 0.6),
        woods=rng.rate(0.3, 0.05, 0.3),
        hooks=rng.between(0.5, 1),
        measures=rng.rate(0.3, 0.03, 0.3),
        symbols=rng.rate(0.55, 0.1, 0.9),
        coloured_lines=rng.rate(0.5, 0.05, 0.3),
        gaps=rng.rate(0.6, 0.02, 0.2),
    )


@dataclass(frozen=True)
class Manner:
    """Fields named in the plural are the share of lots, faces, roads or edges that get that thing."""

    restyle: Callable[[Rng, Style], Style] = lambda _, style: style
    city_unit_px: float = 0
    """If given, the ground is a city whose houses are so many pixels across."""
    pavement_px: float = 0
    monuments: float = 0
    ponds: float = 0
    gardens: float = 0
    sketched_gardens: float = 0
    textures: float = 0
    new_houses: float = 0
    hedgerows: float = 0
    tramways: float = 0
    names: float = 0
    pencilled: bool = False
    shaded: bool = False
    overprinted: bool = False
    gridded: bool = False
    creased: bool = False
    yellowed: bool = False
    grainy: bool = False


def choose_manner(rng: Rng) -> Manner:
    any_sheet = Manner(
        monuments=rng.rate(0.35, 0.15, 0.5),
        ponds=rng.rate(0.15, 0.1, 0.3),
        sketched_gardens=rng.rate(0.06, 0.2, 0.5),
        hedgerows=rng.rate(0.08, 0.2, 0.6),
        names=rng.rate(0.2, 0.03, 0.15),
        shaded=rng.odds(0.08),
        overprinted=rng.odds(0.1),
        gridded=rng.odds(0.07),
        creased=rng.odds(0.15),
        yellowed=rng.odds(0.3),
        grainy=rng.odds(0.06),
    )
    printed_atlas = replace(
        any_sheet,
        restyle=_engraved,
        city_unit_px=rng.between(26, 46),
        pavement_px=rng.rate(0.65, 6, 15),
        monuments=rng.between(0.2, 0.6),
        ponds=any_sheet.ponds / 3,
        gardens=rng.rate(0.7, 0.2, 0.6),
        sketched_gardens=0,
        hedgerows=0,
        textures=rng.rate(0.5, 0.05, 0.2),
        tramways=rng.rate(0.7, 0.4, 0.9),
        names=rng.between(0.08, 0.3),
        overprinted=rng.odds(0.3),
    )
    revised_plan = replace(
        any_sheet, restyle=_revised, new_houses=rng.between(0.3, 0.8), shaded=rng.odds(0.3)
    )
    field_sheet = replace(any_sheet, restyle=_inked_in, pencilled=True, grainy=rng.odds(0.7))
    coloured_plan = replace(any_sheet, restyle=_coloured, textures=rng.rate(0.5, 0.05, 0.3))
    faded_plan = replace(
        any_sheet, restyle=_faded, hedgerows=rng.rate(0.7, 0.3, 0.7), sketched_gardens=0, grainy=False
    )
    shares = {
        printed_atlas: 0.18,
        faded_plan: 0.16,
        revised_plan: 0.1,
        field_sheet: 0.06,
        coloured_plan: 0.05,
    }
    return rng.weighted({any_sheet: 1 - sum(shares.values()), **shares})


def _engraved(rng: Rng, style: Style) -> Style:
    black = replace(style.pen, width_px=rng.between(1.1, 2.3), strength=rng.between(0.65, 1))
    return replace(
        style,
        pens={**style.pens, Ink.BLACK: black},
        building_ink=Ink.BLACK,
        faintness=1,
        unevenness=rng.between(0.05, 0.25),
        pen_spread=1.5,
        shadow=black.times(rng.between(1.3, 2)) if rng.odds(0.3) else None,
        roof=rng.weighted({"hatched": 0.8, "grey": 0.1, "pink": 0.1}),
        widest_hatching_px=2.8,
        hatching_width=rng.between(0.6, 1.1),
        water=rng.weighted({"lined": 0.8, "flat": 0.2}),
        digit_px=rng.between(11, 19),
        crops=style.crops / 4,
        dashes=0,
        twins=style.twins / 4,
        hedges=0,
        hooks=0,
        measures=0,
        symbols=0,
        coloured_lines=0,
        gaps=style.gaps / 2,
    )


def _revised(rng: Rng, style: Style) -> Style:
    """Kept up to date for a century, with whatever pen was at hand."""
    later = {
        ink: replace(style.pens[ink], width_px=rng.size(0.8, widest_px), strength=rng.between(0.5, 1))
        for ink, widest_px in ((Ink.RED, 2.2), (Ink.BLUE, 4))
    }
    return replace(
        style,
        pens={**style.pens, **later},
        building_ink=Ink.RED,
        pen_spread=1.4,
        dashes=rng.between(0.05, 0.35),
        longest_dash_px=20,
        symbols=rng.between(0.4, 0.95),
        coloured_lines=rng.between(0.2, 0.5),
    )


def _inked_in(rng: Rng, style: Style) -> Style:
    """Firm enough to stand out from the pencil under it."""
    pens = {
        ink: replace(pen, width_px=max(pen.width_px, 1.1), strength=rng.between(0.75, 1))
        for ink, pen in style.pens.items()
    }
    return replace(style, pens=pens, faintness=1, unevenness=style.unevenness / 2, longest_dash_px=14)


def _faded(rng: Rng, style: Style) -> Style:
    """Hairlines that are paler than the writing and the hedges beside them."""
    pens = {
        ink: replace(pen, width_px=rng.between(0.8, 1.4), strength=rng.between(0.5, 0.8))
        for ink, pen in style.pens.items()
    }
    return replace(
        style,
        pens=pens,
        faintness=rng.between(0.4, 0.7),
        unevenness=style.unevenness / 2,
        shadow=Pen(style.pen.colour, rng.between(2.2, 4)) if rng.odds(0.5) else None,
        roof="pink",
        coloured_lines=rng.between(0.05, 0.25),
    )


def _coloured(rng: Rng, style: Style) -> Style:
    """Every field has the wash of its crop, as in the Austrian cadastre."""
    return replace(
        style,
        faintness=max(style.faintness, 0.8),
        roof="pink",
        roof_colour=thinned(rng.pick(PINKS), rng.between(0.9, 1.6)),
        road_colour=thinned(rng.pick(EARTHS), rng.between(0.8, 2)),
        crops=rng.between(0.7, 1),
        deepest_crop=rng.between(1.2, 2.2),
        woods=rng.between(0.1, 0.4),
    )
