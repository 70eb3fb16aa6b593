"""Chooses the form in which a washed plan survives: fair copy, field sheet, revision or print."""

from dataclasses import replace

from bornage.generator.canvas import Pen, thinned
from bornage.generator.conventions import Variation
from bornage.generator.sampling import Rng
from bornage.generator.styles import EARTHS, PINKS, Style
from bornage.legend import Ink


def choose_edition(rng: Rng) -> Variation:
    """Choose a plan of the French and Swiss cadastres: as drawn, faded, revised, or engraved for an atlas."""
    any_sheet = Variation(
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
    """Return the style of a plan that was kept up to date for a century, with any pen at hand."""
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
    """Return a style whose lines are firm enough to stand out from the pencil under them."""
    pens = {
        ink: replace(pen, width_px=max(pen.width_px, 1.1), strength=rng.between(0.75, 1))
        for ink, pen in style.pens.items()
    }
    return replace(style, pens=pens, faintness=1, unevenness=style.unevenness / 2, longest_dash_px=14)


def _faded(rng: Rng, style: Style) -> Style:
    """Return a style of hairlines that are paler than the writing and the hedges beside them."""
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
    """Return a style in which every field has the wash of its crop."""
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
