"""Fine-tunes the symbol detector on a user's plans."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints
from bornage.detection import SURE, Symbols, symbols
from bornage.detection.network import KINDS, USUAL_PX, NetworkDetector
from bornage.detection.symbols import merge_tiles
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


def marked(sample: Sample) -> Geometries:
    """Return the places of the true points that have a symbol to learn."""
    points = sample.truth.points
    return np.asarray(points.geometry.to_numpy()[_kinds(sample)[0] != NO_SYMBOL])


class TunedSymbols(FineTuningTask):
    """The task of fine-tuning the symbol detector."""

    rate = 5e-4
    least_gain = 0.01

    def __init__(self, samples: Sequence[Sample], fonts: tuple[Path, ...], start: Path) -> None:
        self._old = OnnxNetwork(SymbolsSpec.name, SymbolsSpec.outputs, start)
        self._areas: dict[int, shapely.Geometry] = {}
        super().__init__(SymbolsSpec(), samples, fonts, start)

    def own_scenes(self, sample: Sample) -> Iterator[tuple[Scene, float]]:
        """Yield scenes around the true symbols and the old model's false finds, with their weights."""
        points, reach = sample.truth.points, _reaches_px(sample)
        places = points.geometry.to_numpy()
        searched = shapely.union_all([listed_area(sample.truth, points), *shapely.buffer(places, reach)])
        found = _detected(sample, sample.tiles(searched), self._old)
        table, met = _symbols(sample, found)
        taught = np.isfinite(table).all(axis=1) & ~is_held(sample, places)

        rest = found[np.setdiff1d(np.arange(len(found)), met)]
        spots = shapely.points(rest.xy)
        area = sample.truth.area  # a survey lacks the symbols of points that are no more
        if not points["surveyed"].all():
            area = complete_area(sample, points, spots[rest.scores > SURE], CENTRED_PX)
        self._areas[id(sample)] = area
        # Only outlines take in the symbols that are struck out.
        uncertain = (rest.signs == SymbolKind.OUTDATED) & ("diameter_px" not in points)
        uncertain |= (rest.scores > CERTAIN) & sample.truth.area.is_empty
        unsure = [
            *shapely.buffer(places[~taught], reach[~taught] + 4),
            *shapely.buffer(spots[uncertain], CENTRED_PX + 4),
        ]
        table = table[taught]
        discs = shapely.buffer(shapely.points(table[:, :2]), np.maximum(table[:, 2] / 2, CENTRED_PX))
        known = known_around(sample, area, discs, np.array(unsure, object))
        false = rest.xy[~uncertain & shapely.intersects(area - sample.held_area, spots)]
        table = np.vstack([table, *((x, y, USUAL_PX, NO_SYMBOL, 0) for x, y in false)])
        for box, weight in aimed_boxes(known, table[:, :2], SCENE_PX):
            here = box.within(sample.box)
            yield (sample.rgb[here], rows_in(table, box), known[here]), weight

    def score(self, model: Network) -> Scores:
        """Score the symbols in the held-back squares. Marker and plug count as one shape."""
        true = met = right = claimed = 0
        for sample in (sample for sample in self.samples if sample.held):
            places, (signs, inks) = sample.truth.points.geometry.to_numpy(), _kinds(sample)
            judged = is_held(sample, places) & (signs != NO_SYMBOL)
            found = _detected(sample, (sample.tile(box.grown(32)) for box in sample.held), model)
            found = found[found.scores > SURE]
            rows, given = pair_nearest(places, shapely.points(found.xy), _reaches_px(sample))
            rest = found[np.setdiff1d(np.arange(len(found)), given)]
            area = self._areas[id(sample)] & sample.held_area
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


def _kinds(sample: Sample) -> tuple[Ints, Ints]:
    """The sign and ink of each point. Posts and undetermined points have none to teach."""
    kinds = []
    for name in sample.truth.points["category"]:
        sign = symbols.KIND_OF_CODE.get(name[0], NO_SYMBOL)
        kinds.append(
            (
                SymbolKind.RING if sign in (SymbolKind.MARKER, SymbolKind.PLUG) else sign,
                symbols.INK_OF_CODE.get(name[1:2], 0),
            )
        )
    signs, inks = np.reshape(kinds, (-1, 2)).T
    return signs, inks


def _reaches_px(sample: Sample) -> Floats:
    pixel_mm = sample.sheet.pixel_mm
    beside_px = REACH_MM / pixel_mm if pixel_mm else REACH_PX
    return np.where(sample.truth.points["surveyed"].to_numpy(bool), beside_px, CENTRED_PX)


def _detected(sample: Sample, tiles: Iterator[Tile], network: Network) -> Symbols:
    detector, sheet = NetworkDetector(network), replace(sample.sheet, paper_rgb=PAPER)
    return merge_tiles(detector.detect(tile, sheet, np.empty((0, 2))) for tile in tiles)


def _symbols(sample: Sample, found: Symbols) -> tuple[Floats, Ints]:
    """A row for each point, with NaN if its symbol is not known, and the finds that are such symbols.

    An outline gives place and size. Without one they come from the old model, however faint its find.
    """
    points, (signs, inks) = sample.truth.points, _kinds(sample)
    places = points.geometry.to_numpy()
    xy = shapely.get_coordinates(places)
    sizes = np.array(points.get("diameter_px", [np.nan] * len(points)), float)
    rows, met = pair_nearest(places, shapely.points(found.xy), _reaches_px(sample))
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
    channels = np.array([KINDS.index(sign) if sign != NO_SYMBOL else np.nan for sign in signs])
    channels[squares] = KINDS.index(SymbolKind.MARKER)
    return np.column_stack([xy, sizes, channels, inks]), met
