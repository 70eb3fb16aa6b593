"""Teaches the detector the symbols of a user's plans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints
from bornage.detection import SURE, Symbols, categories
from bornage.detection.network import SIGNS, USUAL_PX, NetworkDetector
from bornage.detection.seams import gathered
from bornage.evaluation.numbers import listed_area
from bornage.evaluation.points import REACH_MM, REACH_PX, pair_nearest
from bornage.evaluation.shapes import share
from bornage.ingestion import Tile
from bornage.legend import SymbolKind
from bornage.models.engine import Network, OnnxNetwork
from bornage.training.outcome import Scores
from bornage.training.plans.spec import Scene
from bornage.training.plans.symbols import NO_SYMBOL, SCENE_PX, SymbolsSpec
from bornage.training.tuning.samples import PAPER, Sample
from bornage.training.tuning.spots import aimed_boxes, complete_area, is_held, known_around, rows_in
from bornage.training.tuning.task import FineTuningTask

CENTRED_PX = 6
"""A point that was set on its symbol lies no farther from its centre."""
CERTAIN = 0.9
"""A table that lacks so clear a symbol may have overlooked it."""


def marked(ground: Sample) -> Geometries:
    """What the truth has to teach."""
    points = ground.truth.points
    return np.asarray(points.geometry.to_numpy()[_kinds(ground)[0] != NO_SYMBOL])


class TunedSymbols(FineTuningTask):
    rate = 5e-4
    least_gain = 0.01

    def __init__(self, grounds: Sequence[Sample], fonts: tuple[Path, ...], start: Path) -> None:
        self._old = OnnxNetwork(SymbolsSpec.name, SymbolsSpec.outputs, start)
        self._areas: dict[int, shapely.Geometry] = {}
        super().__init__(SymbolsSpec(), grounds, fonts, start)

    def own_scenes(self, ground: Sample) -> Iterator[tuple[Scene, float]]:
        points, reach = ground.truth.points, _reaches_px(ground)
        places = points.geometry.to_numpy()
        searched = shapely.union_all([listed_area(ground.truth, points), *shapely.buffer(places, reach)])
        found = _detected(ground, ground.tiles(searched), self._old)
        table, met = _symbols(ground, found)
        taught = np.isfinite(table).all(axis=1) & ~is_held(ground, places)

        rest = found[np.setdiff1d(np.arange(len(found)), met)]
        spots = shapely.points(rest.xy)
        area = ground.truth.area  # a survey lacks the symbols of points that are no more
        if not points["surveyed"].all():
            area = complete_area(ground, points, spots[rest.scores > SURE], CENTRED_PX)
        self._areas[id(ground)] = area
        # Only outlines take in the symbols that are struck out.
        doubted = (rest.signs == SymbolKind.OUTDATED) & ("diameter_px" not in points)
        doubted |= (rest.scores > CERTAIN) & ground.truth.area.is_empty
        unsure = [
            *shapely.buffer(places[~taught], reach[~taught] + 4),
            *shapely.buffer(spots[doubted], CENTRED_PX + 4),
        ]
        table = table[taught]
        discs = shapely.buffer(shapely.points(table[:, :2]), np.maximum(table[:, 2] / 2, CENTRED_PX))
        known = known_around(ground, area, discs, np.array(unsure, object))
        false = rest.xy[~doubted & shapely.intersects(area - ground.held_area, spots)]
        table = np.vstack([table, *((x, y, USUAL_PX, NO_SYMBOL, 0) for x, y in false)])
        for box, weight in aimed_boxes(known, table[:, :2], SCENE_PX):
            here = box.within(ground.box)
            yield (ground.rgb[here], rows_in(table, box), known[here]), weight

    def score(self, model: Network) -> Scores:
        """Marker and plug count as one shape: their size tells them apart later."""
        true = met = right = claimed = 0
        for ground in (ground for ground in self.grounds if ground.held):
            places, (signs, inks) = ground.truth.points.geometry.to_numpy(), _kinds(ground)
            judged = is_held(ground, places) & (signs != NO_SYMBOL)
            found = _detected(ground, (ground.tile(box.grown(32)) for box in ground.held), model)
            found = found[found.scores > SURE]
            rows, given = pair_nearest(places, shapely.points(found.xy), _reaches_px(ground))
            rest = found[np.setdiff1d(np.arange(len(found)), given)]
            area = self._areas[id(ground)] & ground.held_area
            false = shapely.intersects_xy(area, rest.xy) & (rest.signs != SymbolKind.OUTDATED)
            rows, paired = rows[judged[rows]], found[given[judged[rows]]]
            shapes = np.where(paired.signs == SymbolKind.MARKER, SymbolKind.RING, paired.signs)
            coloured = (paired.inks == inks[rows]) | np.isin(shapes, (SymbolKind.DOT, SymbolKind.OUTDATED))
            true, met, claimed = true + judged.sum(), met + len(rows), claimed + len(rows) + false.sum()
            right += ((shapes == signs[rows]) & coloured).sum()
        return {
            "F1 of shape and colour": share(2 * right, true + claimed),
            "share of the symbols found": share(met, true),
            "share of the finds real": share(met, claimed),
        }


def _kinds(ground: Sample) -> tuple[Ints, Ints]:
    """The sign and ink of each point. Posts and undetermined points have none to teach."""
    kinds = []
    for name in ground.truth.points["category"]:
        sign = categories.SIGNS.get(name[0], NO_SYMBOL)
        kinds.append(
            (
                SymbolKind.RING if sign in (SymbolKind.MARKER, SymbolKind.PLUG) else sign,
                categories.INKS.get(name[1:2], 0),
            )
        )
    signs, inks = np.reshape(kinds, (-1, 2)).T
    return signs, inks


def _reaches_px(ground: Sample) -> Floats:
    pixel_mm = ground.sheet.pixel_mm
    beside_px = REACH_MM / pixel_mm if pixel_mm else REACH_PX
    return np.where(ground.truth.points["surveyed"].to_numpy(bool), beside_px, CENTRED_PX)


def _detected(ground: Sample, tiles: Iterator[Tile], network: Network) -> Symbols:
    detector, sheet = NetworkDetector(network), replace(ground.sheet, paper_rgb=PAPER)
    return gathered(detector.detect(tile, sheet, np.empty((0, 2))) for tile in tiles)


def _symbols(ground: Sample, found: Symbols) -> tuple[Floats, Ints]:
    """A row for each point, with NaN if its symbol is not known, and the finds that are such symbols.

    An outline gives place and size. Without one they come from the old model, however faint its find.
    """
    points, (signs, inks) = ground.truth.points, _kinds(ground)
    places = points.geometry.to_numpy()
    xy, sizes = (
        shapely.get_coordinates(places),
        np.array(points.get("diameter_px", [np.nan] * len(points)), float),
    )
    rows, met = pair_nearest(places, shapely.points(found.xy), _reaches_px(ground))
    bare = np.isnan(sizes[rows])
    xy[rows[bare]], sizes[rows[bare]] = found.xy[met[bare]], found.diameters_px[met[bare]]
    # A corner is non-materialised with no dot on it too, and a survey point may lie anywhere near.
    for sign in (SymbolKind.RING, SymbolKind.CROSS):
        alike = sizes[(signs == sign) & ~np.isnan(sizes)]
        unseen = (signs == sign) & np.isnan(sizes) & ~points["surveyed"].to_numpy(bool)
        sizes[unseen] = np.median(alike) if len(alike) else USUAL_PX
    squares = rows[
        (found.signs[met] == SymbolKind.MARKER) & points["category"].str.startswith("1").to_numpy(bool)[rows]
    ]
    channels = np.array([SIGNS.index(sign) if sign != NO_SYMBOL else np.nan for sign in signs])
    channels[squares] = SIGNS.index(SymbolKind.MARKER)
    return np.column_stack([xy, sizes, channels, inks]), met
