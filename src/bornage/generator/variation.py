"""Chooses how a varied plan differs from an ordinary one, and applies that to its style."""

from collections.abc import Mapping
from dataclasses import replace

from bornage.generator.canvas import WHITE, Colour, Pen
from bornage.generator.conventions import (
    Capture,
    Variation,
)
from bornage.generator.sampling import Rng
from bornage.generator.styles import Style
from bornage.generator.traditions import TRADITIONS
from bornage.legend import Ink

OLD_PAPERS: tuple[Colour, ...] = (
    (200, 180, 165), (185, 185, 160), (215, 190, 150), (170, 150, 115), (210, 225, 195), (190, 195, 200),
    (225, 195, 140), (240, 238, 232),
)  # fmt: skip
DAMAGE_ODDS = {"fold": 0.28, "gutter": 0.04, "join": 0.08, "tape": 0.05, "cards": 0.04, "tear": 0.05}
DISTRACTOR_ODDS = {
    "hachures": 0.07, "contours": 0.03, "footpaths": 0.07, "district": 0.07, "notes": 0.2, "stubs": 0.4,
    "road lines": 0.08, "grid": 0.04,
}  # fmt: skip
MEDIA = {"scan": 0.6, "photo": 0.15, "enlarged": 0.1, "blocky": 0.07, "microfilm": 0.05, "bitonal": 0.03}
BORROWING = 0.14
"""The odds that a group of conventions comes from another tradition, so that none implies another."""
WIDEST_PEN_PX = 7
LARGEST_LOT_PX = 300
"""A plan is not enlarged so far that its usual lot is wider: it would show too few lines to learn from."""


def choose_variation(rng: Rng, tradition: str | None = None) -> Variation:
    """Choose the conventions, size, clutter and capture of a varied plan, in the named tradition or any."""
    variation = _draw(rng, tradition)
    own = variation.colouring.fields is not None
    if own and not tradition:
        for group in ("terrain", "linework", "colouring", "planting", "labelling"):
            if rng.odds(BORROWING):
                variation = replace(variation, **{group: getattr(_draw(rng), group)})
    rarer = 1 if own else 0.5
    medium = rng.weighted(MEDIA) if rng.odds(rarer) else "scan"
    capture = replace(
        variation.capture or Capture(medium, paper=rng.pick(OLD_PAPERS) if rng.odds(0.3) else None),
        damage=_some(rng, DAMAGE_ODDS, rarer),
        watermark=rng.odds(0.07),
        wear=rng.between(0.2, 0.7) if rng.odds(0.3) else 1,
    )
    zoom = variation.zoom * (rng.size(1.1, 2.6) if rng.odds(0.22 * rarer) else 1)
    return replace(
        variation,
        zoom=min(zoom, max(LARGEST_LOT_PX / variation.terrain.lot_px, 1)),
        terrain=replace(variation.terrain, keystone=rng.between(0, 0.08) * (capture.medium == "photo")),
        capture=capture,
        labelling=replace(
            variation.labelling, overflowing=rng.rate(0.45 * (0 < variation.labelling.digit_px < 13), 0.3, 1)
        ),
        distractors=variation.distractors + _some(rng, DISTRACTOR_ODDS, rarer),
        creased=variation.creased or (own and rng.odds(0.07)),
    )


def _draw(rng: Rng, tradition: str | None = None) -> Variation:
    shares = {name: share for name, (share, _) in TRADITIONS.items()}
    return TRADITIONS[tradition or rng.weighted(shares)][1](rng)


def _some(rng: Rng, odds: Mapping[str, float], factor: float) -> tuple[str, ...]:
    return tuple(name for name, each in odds.items() if rng.odds(each * factor))


def apply_variation(rng: Rng, variation: Variation, style: Style) -> Style:
    """Return the style with the variation's pens, washes and sizes."""
    style, linework, colouring = variation.restyle(rng, style), variation.linework, variation.colouring
    if linework.pen_px:
        black = Pen(linework.colour or style.pen.colour, linework.pen_px, linework.strength)
        style = replace(
            style,
            pens={ink: replace(black, colour=pen.colour) for ink, pen in style.pens.items()}
            | {Ink.BLACK: black},
            faintness=max(style.faintness, 0.85),
            unevenness=style.unevenness * (0.3 if linework.printed else 0.7),
            pen_spread=1.08 if linework.printed else style.pen_spread,
            building_ink=style.building_ink if not linework.printed and rng.odds(0.3) else Ink.BLACK,
            shadow=black.times(rng.between(1.6, 2.5)) if rng.odds(0.2) else None,
            hedges=style.hedges * (not linework.printed) / 3,
            coloured_lines=style.coloured_lines * (not linework.printed) / 4,
            twins=style.twins / 3,
            measures=style.measures / 2,
            longest_dash_px=12,
        )
    if colouring.fields is not None:
        style = replace(
            style,
            roof="washed",
            water=rng.pick(("flat", "flat", "fading")) if colouring.water else "lined",
            water_colour=colouring.water or WHITE,
        )
    if variation.capture and (
        variation.capture.medium in ("bitonal", "blocky", "microfilm") or colouring.fields
    ):
        # A faint hairline would vanish in such a picture or under a wash, and leave its truth unseen.
        firm = 0.85 if variation.capture.medium == "bitonal" else 0.6
        pens = {
            ink: Pen(pen.colour, max(pen.width_px, firm + 0.2), max(pen.strength, firm))
            for ink, pen in style.pens.items()
        }
        style = replace(style, pens=pens, faintness=max(style.faintness, firm + 0.15))
    zoom = min(variation.zoom, WIDEST_PEN_PX / style.pen.width_px)
    return replace(
        style,
        pens={ink: pen.times(zoom) for ink, pen in style.pens.items()},
        shadow=style.shadow and style.shadow.times(zoom),
        digit_px=(variation.labelling.digit_px or style.digit_px) * variation.zoom,
        symbols=style.symbols if linework.symbols is None else linework.symbols,
        hooks=0 if linework.arrows else style.hooks if linework.hooks is None else linework.hooks,
    )
