"""Scores an object model on the areas that were held back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from bornage.arrays import Floats, Mask
from bornage.models.engine import Network
from bornage.objects import scoring
from bornage.objects.boxes import Boxes
from bornage.objects.inference import find_objects
from bornage.objects.model import POINT_PX, ModelOptions
from bornage.objects.tiles import CLASSIFIER_VERDICT, DETECTOR_VERDICT, classify_tiles, cut_tiles, score_tiles
from bornage.training.objects.samples import Sample
from bornage.training.outcome import Scores

POOR_F1 = 0.25
FEWEST_OBJECTS = 5
"""A score on fewer held-back objects than this would be chance."""


@dataclass(frozen=True)
class ValidationArea:
    """The part of a sample that is held back for validation."""

    sample: Sample
    area: shapely.Geometry

    def holds(self, xy: Floats) -> Mask:
        """Return which points lie in the area."""
        return np.asarray(shapely.intersects_xy(self.area, xy))

    def truth(self, model_options: ModelOptions) -> Boxes:
        """Return the true boxes of the whole sample."""
        sample = self.sample
        bounds = shapely.bounds(shapely.intersection(sample.shapes, sample.sheet.outline))
        bounds += np.repeat([-1, 1], 2) * POINT_PX / 2 * model_options.points
        return Boxes(bounds, sample.classes, np.ones(len(bounds)))

    def tiles(self, model_options: ModelOptions) -> Floats:
        """Return the bounds of the tiles whose centres lie in the area."""
        tiles = cut_tiles(self.sample.sheet, model_options.tile_px)
        return np.asarray(tiles[self.holds((tiles[:, :2] + tiles[:, 2:]) / 2)])


def validate_detector(
    validation_areas: Sequence[ValidationArea], model: Network
) -> tuple[Scores, ModelOptions | None]:
    """Return a detector's scores, with its calibration and threshold unless those would be chance.

    An object counts where its true centre is held back, and a false alarm where its own is.
    """
    model_options = ModelOptions.of(model.card)
    parts, rights, verdicts, shown, count = [], list[bool](), [], list[bool](), 0
    for held_area in validation_areas:
        true, sample = held_area.truth(model_options), held_area.sample
        found = find_objects(sample.read, sample.sheet.outline, model, held_area.area.buffer(POINT_PX))
        partners = scoring.match_boxes(found, true, POINT_PX / 2 if model_options.points else None)
        held, tiles = held_area.holds(true.centres), held_area.tiles(model_options)
        counted = np.where(partners >= 0, np.append(held, False)[partners], held_area.holds(found.centres))
        parts.append(found[counted])
        rights += list(partners[counted] >= 0)
        count += int(held.sum())
        verdicts.append(score_tiles(tiles, found))
        shown += list(score_tiles(tiles, true).scores > 0)
    if count < FEWEST_OBJECTS:
        return {}, None
    found, right = Boxes.joined(parts), np.array(rights, bool)
    line = scoring.fit_calibration(found.scores, right)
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
    return scores, replace(
        model_options, calibration=line, threshold=threshold
    ) if figures.f1 >= POOR_F1 else None


def validate_classifier(validation_areas: Sequence[ValidationArea], model: Network) -> Scores:
    """Return a tile classifier's scores, including how often its hottest cell is on an object."""
    model_options, every_class = ModelOptions.of(model.card), list(range(len(model.card.classes)))
    said, shown, on_object = [], [], []
    for held_area in validation_areas:
        true, tiles = held_area.truth(model_options), held_area.tiles(model_options)
        verdicts, maps = classify_tiles(held_area.sample.read, tiles, model, every_class)
        present, objects = score_tiles(tiles, true).scores > 0, shapely.STRtree(true.shapes)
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
