"""Chooses a draughtsman's pens, washes and habits."""

from dataclasses import dataclass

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
    """A style is one draughtsman's habits. Plural fields are the share of edges or faces with that thing."""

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
        """Return the pen of ordinary boundaries."""
        return self.pens[Ink.BLACK]


def choose_style(rng: Rng, unit_px: float) -> Style:
    """Choose a style that suits houses of `unit_px` across."""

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
