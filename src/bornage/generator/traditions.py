"""Chooses the conventions of each surveying tradition in which varied plans are drawn."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bornage.generator.canvas import Colour, thinned
from bornage.generator.conventions import (
    Capture,
    Colouring,
    Labelling,
    LandUse,
    Linework,
    Planting,
    Terrain,
    Variation,
)
from bornage.generator.editions import choose_edition
from bornage.generator.sampling import Rng
from bornage.generator.styles import BLACKS, EARTHS, PINKS, REDS, WATERS
from bornage.generator.texts import a_prefix
from bornage.generator.vegetation import TREES
from bornage.legend import Ink

FIELD_WASHES: dict[LandUse, tuple[Colour, ...]] = {
    LandUse.ARABLE: (
        (232, 220, 185),
        (240, 222, 170),
        (225, 205, 170),
        (245, 228, 130),
        (238, 215, 95),
        (240, 215, 195),
    ),
    LandUse.MEADOW: ((150, 205, 170), (160, 210, 140), (130, 190, 160), (185, 215, 130), (150, 200, 185)),
    LandUse.PASTURE: ((205, 228, 195), (215, 225, 170), (190, 215, 195), (205, 205, 190)),
    LandUse.WOOD: ((125, 125, 125), (150, 145, 135), (105, 145, 105), (150, 130, 110), (135, 150, 135)),
    LandUse.GARDEN: ((110, 175, 130), (140, 195, 120), (170, 205, 160)),
    LandUse.VINEYARD: ((235, 200, 200), (215, 195, 215), (235, 205, 165)),
}
CARMINES: tuple[Colour, ...] = ((225, 110, 130), (205, 85, 105), (235, 130, 120), (190, 70, 70), *PINKS[:3])
YELLOWS: tuple[Colour, ...] = ((250, 225, 110), (250, 240, 160), (245, 205, 70), (250, 185, 110))
GREYS: tuple[Colour, ...] = ((190, 190, 190), (160, 160, 165), (210, 208, 205), (135, 130, 125))
ROADS: tuple[Colour, ...] = (
    *EARTHS,
    (205, 160, 110),
    (200, 185, 175),
    (190, 182, 185),
    (205, 190, 200),
    (215, 175, 95),
    (200, 115, 80),
)
SEPIAS: tuple[Colour, ...] = ((85, 55, 25), (100, 70, 45), (75, 70, 65))
PLOT_TINTS: tuple[Colour, ...] = ((250, 215, 190), (250, 225, 170), (245, 238, 170), (248, 215, 200))


def _wash(rng: Rng, colours: tuple[Colour, ...], low: float = 0.6, high: float = 1.2) -> Colour:
    red, green, blue = (min(part + rng.about(7), 255) for part in rng.pick(colours))
    return thinned((red, green, blue), rng.between(low, high))


def _field_washes(rng: Rng, depth: float, share: float = 1) -> dict[LandUse, Colour]:
    return {
        use: _wash(rng, colours, depth * 0.8, min(depth * 1.2, 1.25 if use == LandUse.WOOD else 2))
        for use, colours in FIELD_WASHES.items()
        if rng.odds(share)
    }


def _farmland(rng: Rng, patterns: Mapping[str, float], smallest_px: float, largest_px: float) -> Terrain:
    return Terrain(
        rng.weighted(patterns),
        lot_px=rng.size(smallest_px, largest_px),
        house_px=rng.size(11, 28),
        road_px=rng.size(7, 22),
        houses=rng.between(0, 0.15),
        hamlets=rng.rate(0.6, 0.05, 0.3),
        stream=rng.odds(0.45),
        bend_px=rng.rate(0.75, 6, 26),
        wobble_px=rng.rate(0.55, 0.5, 2.2),
    )


def _town(rng: Rng) -> Terrain:
    lot_px = rng.size(35, 130)
    return Terrain(
        rng.pick(("plots", "plots", "grid", "")),
        lot_px=lot_px,
        house_px=lot_px * rng.between(0.3, 0.55),
        road_px=rng.size(12, 45),
        houses=rng.between(0.3, 0.9),
        terraces=rng.between(0.4, 1),
        bend_px=rng.rate(0.5, 4, 16),
    )


def _planting(rng: Rng, woods: float, rows: float) -> Planting:
    return Planting(
        rng.pick(list(TREES)),
        woods=rng.rate(woods, 0.7, 1),
        others=rng.rate(woods * 0.7, 0.2, 0.8),
        tree_rows=rng.rate(rows, 0.1, 0.6),
        wooded=rng.size(0.08, 0.6),
    )


def _digit_px(rng: Rng, largest_px: float = 18) -> float:
    return rng.between(6, 10) if rng.odds(0.3) else rng.size(9, largest_px)


def _washed_plan(rng: Rng) -> Variation:
    """Imitate French, Swiss and Italian plans of towns and villages, with pink houses."""
    variation = choose_edition(rng)
    if variation.city_unit_px:
        return replace(variation, labelling=Labelling(house_numbers=rng.rate(0.3, 0.3, 0.9)))
    return replace(
        variation,
        terrain=Terrain(bend_px=rng.rate(0.2, 4, 14)),
        squares=rng.rate(0.35, 0.05, 0.25),
        linework=Linework(
            faint_party_walls=rng.rate(0.4, 0.3, 0.9),
            arrows=rng.rate(0.45, 0.7, 1),
            dotted_lines=rng.rate(0.15, 0.05, 0.3),
        ),
        planting=_planting(rng, 0.15, 0.08),
        labelling=Labelling(owners=rng.rate(0.08, 0.3, 0.9), place_names=rng.odds(0.1)),
        distractors=("hachures",) * rng.odds(0.08),
    )


def _estate_plan(rng: Rng) -> Variation:
    """Imitate English tithe, enclosure and estate maps: freehand fields with names and acreages."""
    roofs = (_wash(rng, CARMINES), _wash(rng, GREYS))
    return Variation(
        terrain=_farmland(rng, {"enclosures": 8, "cells": 1, "strips": 1}, 45, 260),
        linework=Linework(
            rng.size(0.8, 2.8),
            rng.between(0.3, 1),
            rng.pick(SEPIAS) if rng.odds(0.3) else None,
            freehand=rng.rate(0.6, 0.1, 0.35),
            limit_width=rng.size(1, 2),
            thick_lines=rng.rate(0.4, 0.03, 0.15),
            dotted_lines=rng.rate(0.4, 0.03, 0.15),
            unfenced_roads=rng.rate(0.3, 0.2, 0.8),
            ditches=rng.rate(0.2, 0.1, 0.6),
            symbols=0,
            hooks=rng.rate(0.4, 0.5, 1),
        ),
        colouring=Colouring(
            _field_washes(rng, rng.between(0.4, 1.1), rng.rate(0.5, 0.4, 1)),
            band_px=rng.rate(0.45, 3, 10),
            roofs=roofs if rng.odds(0.75) else (),
            roof_fill=rng.weighted({"wash": 5, "solid": 3, "hatched": 2}),
            road=_wash(rng, ROADS) if rng.odds(0.5) else None,
            water=_wash(rng, WATERS) if rng.odds(0.8) else None,
            furrows=rng.rate(0.15, 0.3, 0.9),
        ),
        planting=_planting(rng, 0.75, 0.4),
        labelling=Labelling(
            _digit_px(rng),
            upright=rng.odds(0.7),
            owners=rng.rate(0.5, 0.5, 1),
            acreages=rng.rate(0.5, 0.5, 1),
            place_names=rng.odds(0.35),
        ),
        ponds=rng.rate(0.3, 0.03, 0.12),
    )


def _stable_cadastre(rng: Rng) -> Variation:
    """Imitate Habsburg and Prussian cadastres: fields washed by their crops, and red numbers."""
    return Variation(
        terrain=_town(rng)
        if rng.odds(0.28)
        else _farmland(rng, {"strips": 5, "enclosures": 4, "cells": 1}, 45, 200),
        linework=Linework(
            rng.size(0.8, 1.7),
            rng.between(0.6, 1),
            wash_edges=rng.rate(0.5, 0.2, 0.8),
            symbols=rng.rate(0.15, 0.05, 0.3),
        ),
        colouring=Colouring(
            _field_washes(rng, rng.between(0.6, 1.4), 0.95),
            roofs=tuple(rng.permutation([_wash(rng, CARMINES, 0.65, 1), _wash(rng, YELLOWS, 0.9)]).tolist()),
            road=_wash(rng, ROADS, 0.8),
            water=_wash(rng, WATERS, 0.7, 1.4),
        ),
        planting=_planting(rng, 0.6, 0.12),
        labelling=Labelling(
            _digit_px(rng, 15),
            ink=(Ink.RED, _wash(rng, REDS, 0.75, 1.1)) if rng.odds(0.6) else None,
            ringed=rng.rate(0.1, 0.05, 0.3),
            owners=rng.rate(0.5, 0.5, 1),
            acreages=rng.rate(0.15, 0.2, 0.6),
            place_names=rng.odds(0.4),
        ),
        distractors=("notes",) * rng.odds(0.5),
    )


def _printed_survey(rng: Rng) -> Variation:
    """Imitate German lithographs and the Ordnance Survey: even lines, hatched houses and many trees."""
    coloured = rng.odds(0.3)
    return Variation(
        terrain=_town(rng) if rng.odds(0.35) else _farmland(rng, {"enclosures": 5, "strips": 3}, 40, 200),
        linework=Linework(
            rng.size(0.8, 2.2),
            rng.between(0.7, 1),
            printed=True,
            dotted_lines=rng.rate(0.5, 0.03, 0.2),
            unfenced_roads=rng.rate(0.4, 0.1, 0.6),
            symbols=rng.rate(0.2, 0.1, 0.5),
        ),
        colouring=Colouring(
            {},
            roofs=(_wash(rng, CARMINES), _wash(rng, GREYS)) if coloured else (),
            roof_fill="wash"
            if coloured
            else rng.weighted({"hatched": 5, "crosshatched": 1, "halftone": 2, "solid": 2}),
            road=_wash(rng, ROADS) if coloured else None,
            water=_wash(rng, WATERS) if coloured else None,
        ),
        planting=_planting(rng, 0.95, 0.5),
        labelling=Labelling(
            _digit_px(rng, 15),
            typeset=0.8,
            upright=rng.odds(0.8),
            acreages=rng.rate(0.5, 0.8, 1),
            place_names=rng.odds(0.4),
        ),
        ponds=rng.rate(0.3, 0.03, 0.12),
        textures=rng.rate(0.2, 0.05, 0.2),
        distractors=("footpaths",) * rng.odds(0.2) + ("grid",) * rng.odds(0.25),
    )


def _rural_section(rng: Rng) -> Variation:
    """Imitate Napoleonic, Dutch and Italian rural sheets: hairlines, strips and bands of colour."""
    return Variation(
        terrain=replace(_farmland(rng, {"strips": 5, "enclosures": 5}, 35, 170), wobble_px=0),
        linework=Linework(
            rng.size(0.7, 1.5),
            rng.between(0.4, 0.9),
            dotted_lines=rng.rate(0.35, 0.05, 0.3),
            unfenced_roads=rng.rate(0.25, 0.2, 0.7),
            symbols=rng.rate(0.15, 0.05, 0.3),
            ditches=rng.rate(0.25, 0.2, 0.9),
            arrows=rng.rate(0.5, 0.7, 1),
        ),
        colouring=Colouring(
            _field_washes(rng, rng.between(0.3, 0.9), rng.rate(0.4, 0.2, 0.8)),
            band_px=rng.rate(0.5, 2.5, 7),
            roofs=(_wash(rng, CARMINES, 0.4),),
            road=_wash(rng, ROADS, 0.4, 0.9) if rng.odds(0.4) else None,
            water=_wash(rng, WATERS, 0.4),
        ),
        planting=_planting(rng, 0.3, 0.2),
        labelling=Labelling(_digit_px(rng, 15), owners=rng.rate(0.15, 0.3, 0.9), place_names=rng.odds(0.4)),
        hedgerows=rng.rate(0.15, 0.2, 0.5),
        sketched_gardens=rng.rate(0.15, 0.05, 0.2),
        distractors=("hachures",) * rng.odds(0.25),
    )


def _land_register_plan(rng: Rng) -> Variation:
    """Imitate Swiss and German plans of the twentieth century: grey buildings and bold parcel lines."""
    terrain = Terrain(
        rng.pick(("plots", "enclosures", "grid", "")),
        lot_px=rng.size(70, 170),
        house_px=rng.size(30, 65),
        road_px=rng.size(18, 50),
        houses=rng.between(0.6, 1),
        terraces=rng.between(0, 0.4),
        bend_px=rng.rate(0.4, 5, 20),
    )
    return Variation(
        zoom=rng.size(1, 1.5),
        terrain=terrain,
        linework=Linework(
            rng.size(0.8, 1.7),
            rng.between(0.85, 1),
            BLACKS[0],
            printed=True,
            parcel_width=rng.between(1.4, 2.8),
            symbols=rng.between(0.6, 1),
            hooks=0,
        ),
        colouring=Colouring(
            {},
            roofs=(_wash(rng, GREYS, 0.45, 1),),
            roof_fill=rng.weighted({"wash": 5, "halftone": 3, "hatched": 1}),
            water=_wash(rng, (*WATERS, GREYS[2]), 0.4, 0.9),
        ),
        planting=_planting(rng, 0.25, 0.1),
        labelling=Labelling(
            rng.size(10, 18),
            ink=(Ink.BLACK, BLACKS[0]),
            typeset=0.9,
            upright=rng.odds(0.7),
            house_numbers=rng.rate(0.7, 0.3, 0.8),
            insurance_numbers=rng.rate(0.8, 0.6, 1),
            prefix=a_prefix(rng) if rng.odds(0.4) else "",
            fixed_points=True,
        ),
        pavement_px=rng.rate(0.3, 6, 10),
        capture=Capture(rng.weighted({"scan": 6, "bitonal": 1, "enlarged": 2}), paper=(252, 252, 250)),
    )


def _insurance_plan(rng: Rng) -> Variation:
    """Imitate fire insurance plans: yellow, pink and blue buildings on streets of bare paper."""
    roofs = [_wash(rng, YELLOWS, 0.3, 1.1), _wash(rng, PINKS, 0.35, 1.3)][:: rng.sign()]
    return Variation(
        zoom=rng.size(1, 1.8),
        terrain=Terrain(
            rng.pick(("grid", "grid", "plots")),
            lot_px=rng.size(50, 130),
            house_px=rng.size(22, 55),
            road_px=rng.size(25, 90),
            houses=rng.between(0.5, 1),
            terraces=rng.between(0, 0.6),
        ),
        linework=Linework(
            rng.size(1, 2.4), rng.between(0.6, 1), printed=True, open_roads=True, symbols=0, hooks=0
        ),
        colouring=Colouring(
            {},
            roofs=(
                *roofs,
                *roofs,
                _wash(rng, (*GREYS, (160, 195, 225), (185, 210, 160), (195, 215, 170)), 0.4),
            ),
            water=_wash(rng, WATERS),
            roof_marks=rng.between(0.3, 0.9),
        ),
        labelling=Labelling(
            _digit_px(rng, 15),
            typeset=0.5,
            numbers=rng.pick((0.1, 0.9)),
            restarts=True,
            owners=rng.rate(0.4, 0.1, 0.6),
            roof_words=rng.rate(0.7, 0.4, 1),
            house_numbers=rng.between(0.4, 1),
            place_names=rng.odds(0.4),
        ),
        names=rng.rate(0.3, 0.02, 0.08),
    )


def _town_plan(rng: Rng) -> Variation:
    """Imitate printed plans of whole towns: small tinted or bare plots with tiny numbers."""
    tint, washes = _wash(rng, PLOT_TINTS, 0.6, 1.3), _field_washes(rng, 0.8)
    fields = dict.fromkeys(LandUse, tint) | {LandUse.WOOD: washes[LandUse.MEADOW]}
    return Variation(
        terrain=Terrain(
            rng.pick(("plots", "plots", "grid")),
            lot_px=rng.size(34, 80),
            house_px=rng.size(12, 24),
            road_px=rng.size(10, 32),
            houses=rng.pick((0.03, 0.03, 0.5)),
            terraces=rng.rate(0.3, 0.3, 1),
            stream=rng.odds(0.15),
            bend_px=rng.rate(0.5, 5, 20),
        ),
        linework=Linework(
            rng.size(0.8, 1.7),
            rng.between(0.5, 1),
            printed=True,
            open_roads=rng.odds(0.6),
            symbols=0,
            hooks=0,
        ),
        colouring=Colouring(
            fields if rng.odds(0.6) else {},
            roofs=(_wash(rng, ((140, 75, 55), (240, 150, 80), *CARMINES[:4], GREYS[3]), 0.9),),
            roof_fill=rng.weighted({"wash": 6, "hatched": 2, "solid": 1}),
            water=_wash(rng, WATERS, 0.7, 1.5) if rng.odds(0.6) else None,
        ),
        planting=replace(_planting(rng, 0.4, 0.05), wooded=0.06),
        labelling=Labelling(
            rng.size(6, 12),
            typeset=0.5,
            restarts=rng.odds(0.5),
            house_numbers=rng.rate(0.25, 0.4, 0.9),
            place_names=rng.odds(0.4),
        ),
        squares=rng.rate(0.4, 0.03, 0.15),
        monuments=rng.rate(0.5, 0.03, 0.15),
    )


def _east_asian_survey(rng: Rng) -> Variation:
    """Imitate Japanese and Korean land surveys: bare lines, narrow lanes and Chinese numerals."""
    terrain = _farmland(rng, {"cells": 3, "enclosures": 4, "strips": 2}, 50, 220)
    return Variation(
        terrain=replace(terrain, houses=0, hamlets=0, wobble_px=0, road_px=rng.size(6, 14)),
        linework=Linework(rng.size(1, 2.2), rng.between(0.8, 1), printed=True, symbols=0),
        colouring=Colouring(
            {}, road=_wash(rng, ROADS) if rng.odds(0.2) else None, water=_wash(rng, WATERS, 0.3)
        ),
        labelling=Labelling(rng.size(9, 16), numbers=0, ideographs=0.95),
        distractors=("district",) * rng.odds(0.3),
        capture=Capture("bitonal") if rng.odds(0.5) else None,
    )


def _land_reform_map(rng: Rng) -> Variation:
    """Imitate Nordic maps of land reform: strong washes with darker rims, furrows and rocks."""
    variation = _estate_plan(rng)
    return replace(
        variation,
        terrain=_farmland(rng, {"cells": 4, "strips": 3, "enclosures": 3}, 40, 170),
        colouring=replace(
            variation.colouring,
            fields=_field_washes(rng, rng.between(0.7, 1.5), 0.8),
            furrows=rng.rate(0.4, 0.3, 0.9),
        ),
        linework=replace(variation.linework, wash_edges=rng.rate(0.5, 0.2, 0.8)),
        distractors=("hachures",) * rng.odds(0.35),
    )


def _township_plat(rng: Rng) -> Variation:
    """Imitate American plats and county atlases: square sections with their acreages and owners."""
    return Variation(
        zoom=rng.size(1, 1.4),
        terrain=Terrain("sections", lot_px=rng.size(55, 130), house_px=10, hamlets=0, stream=rng.odds(0.6)),
        linework=Linework(
            rng.size(1, 2.4), rng.between(0.7, 1), thick_lines=0.1, symbols=rng.rate(0.3, 0.05, 0.2)
        ),
        colouring=Colouring(
            _field_washes(rng, 0.6, rng.rate(0.3, 0.5, 1)), roof_fill="solid", water=_wash(rng, WATERS)
        ),
        planting=_planting(rng, 0.3, 0),
        labelling=Labelling(
            _digit_px(rng),
            upright=True,
            numbers=rng.between(0.3, 0.9),
            restarts=True,
            owners=rng.rate(0.6, 0.6, 1),
            acreages=0.8,
        ),
    )


TRADITIONS: dict[str, tuple[float, Callable[[Rng], Variation]]] = {
    "washed plan": (40, _washed_plan),
    "estate plan": (13, _estate_plan),
    "stable cadastre": (12, _stable_cadastre),
    "printed survey": (8, _printed_survey),
    "rural section": (9, _rural_section),
    "land register plan": (6, _land_register_plan),
    "insurance plan": (6, _insurance_plan),
    "town plan": (6, _town_plan),
    "east asian survey": (3, _east_asian_survey),
    "land reform map": (3, _land_reform_map),
    "township plat": (1.5, _township_plat),
}
"""Each tradition's share of the varied plans, and the function that draws its conventions."""
