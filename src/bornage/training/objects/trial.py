"""Scores a model on the ground that was held back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from bornage.arrays import Floats, Mask
from bornage.models.engine import Network
from bornage.objects import scoring
from bornage.objects.boxes import Boxes
from bornage.objects.model import POINT_PX, Usage
from bornage.objects.sighting import find_objects
from bornage.objects.verdicts import CLASSIFIER_VERDICT, DETECTOR_VERDICT, classified, cut_tiles, judged
from bornage.training.objects.samples import Sample
from bornage.training.outcome import Scores

POOR_F1 = 0.25
FEWEST_OBJECTS = 5
"""With fewer, a figure would be chance."""


@dataclass(frozen=True)
class Trial:
    ground: Sample
    area: shapely.Geometry

    def holds(self, xy: Floats) -> Mask:
        return np.asarray(shapely.intersects_xy(self.area, xy))

    def truth(self, usage: Usage) -> Boxes:
        ground = self.ground
        bounds = shapely.bounds(shapely.intersection(ground.shapes, ground.sheet.outline))
        bounds += np.repeat([-1, 1], 2) * POINT_PX / 2 * usage.points
        return Boxes(bounds, ground.classes, np.ones(len(bounds)))

    def tiles(self, usage: Usage) -> Floats:
        tiles = cut_tiles(self.ground.sheet, usage.tile_px)
        return np.asarray(tiles[self.holds((tiles[:, :2] + tiles[:, 2:]) / 2)])


def try_detector(trials: Sequence[Trial], model: Network) -> tuple[Scores, Usage | None]:
    """The figures, and the calibration and threshold that gave them, unless those are chance.

    An object counts where its true centre is held back, and a false alarm where its own is.
    """
    usage = Usage.of(model.card)
    parts, rights, verdicts, shown, count = [], list[bool](), [], list[bool](), 0
    for trial in trials:
        true, ground = trial.truth(usage), trial.ground
        found = find_objects(ground.read, ground.sheet.outline, model, trial.area.buffer(POINT_PX))
        partners = scoring.matched(found, true, POINT_PX / 2 if usage.points else None)
        held, tiles = trial.holds(true.centres), trial.tiles(usage)
        counted = np.where(partners >= 0, np.append(held, False)[partners], trial.holds(found.centres))
        parts.append(found[counted])
        rights += list(partners[counted] >= 0)
        count += int(held.sum())
        verdicts.append(judged(tiles, found))
        shown += list(judged(tiles, true).scores > 0)
    if count < FEWEST_OBJECTS:
        return {}, None
    found, right = Boxes.joined(parts), np.array(rights, bool)
    line = scoring.calibration(found.scores, right)
    chances, tile_chances = (
        scoring.calibrated(each, line).scores for each in (found, Boxes.joined(verdicts))
    )
    threshold = scoring.best_threshold(chances, right, count)
    figures = scoring.figures(right[chances >= threshold], count)
    scores = {
        "average precision": scoring.average_precision(found.scores, right, count),
        "F1": figures.f1,
        "precision": figures.precision,
        "recall": figures.recall,
        "threshold": threshold,
    }
    if shown:
        scores["tile accuracy"] = float(np.mean((tile_chances > DETECTOR_VERDICT) == shown))
    return scores, replace(usage, calibration=line, threshold=threshold) if figures.f1 >= POOR_F1 else None


def try_classifier(trials: Sequence[Trial], model: Network) -> Scores:
    """The paper's classifier was right for the wrong reason, so it is also asked where it looked."""
    usage, every_class = Usage.of(model.card), list(range(len(model.card.classes)))
    said, shown, on_object = [], [], []
    for trial in trials:
        true, tiles = trial.truth(usage), trial.tiles(usage)
        verdicts, maps = classified(trial.ground.read, tiles, model, every_class)
        present, objects = judged(tiles, true).scores > 0, shapely.STRtree(true.shapes)
        said += list(verdicts.scores > CLASSIFIER_VERDICT)
        shown += list(present)
        hottest = [each.shapes[each.scores.argmax()] for each, own in zip(maps, present, strict=True) if own]
        on_object += [len(objects.query(cell)) > 0 for cell in hottest]
    if len(shown) < FEWEST_OBJECTS or not on_object:
        return {}
    figures = scoring.figures(np.array(shown)[np.array(said)], sum(shown))
    return {
        "tile accuracy": float(np.equal(said, shown).mean()),
        "precision": figures.precision,
        "recall": figures.recall,
        "hottest cell on an object": float(np.mean(on_object)),
    }
