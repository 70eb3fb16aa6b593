"""Fits the classifier that tells boundaries from false edges, on the faces that it merges itself."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Mask
from bornage.generator.canvas import trace
from bornage.generator.sampling import Rng
from bornage.models.card import Card
from bornage.models.classifier import Classifier
from bornage.training.classifiers.boosting import Examples, fit_classifier
from bornage.training.classifiers.map_errors import spoiled
from bornage.training.classifiers.samples import SEED, PlanSample
from bornage.vectorization.boundaries import TASK, select_boundaries, traced_strokes
from bornage.vectorization.candidates import Candidates
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.edge_features import Boundaries
from bornage.vectorization.labels import sure_numbers

ON_LINE_PX = 3.5
"""An edge follows a true line where it keeps this near."""
FALSE_ODDS = 2.5
"""On a real sheet a line is this much likelier to be false, unless it parts two numbers."""
FOLD_ODDS = 3
"""They are also larger, so that a line that spans one is this much likelier to be a fold."""
MONOTONE = {
    **dict.fromkeys(("probability", "sure", "sure_px", "inked", "pen", "against_sheet", "against_rest"), 1),
    **dict.fromkeys(("small_area", "small_width", "small_area_against_sheet"), 1),
    **dict.fromkeys(("wash_change", "hue_change", "cover_change", "house_or_water_change"), 1),
    **dict.fromkeys(("rival_numbers", "fainter_number", "small_number"), 1),
    **dict.fromkeys(
        (
            "gap",
            "gap_px",
            "faint",
            "written",
            "arrow",
            "line_beside",
            "pen_beside",
            "bends",
            "crossing_aslant",
        ),
        -1,
    ),
    **{f"ruled_{name}": -1 for name in ("span", "share", "faces", "unused", "crossed_aslant")},
}
"""Whatever the plans say, these features may only raise (1) or only lower (-1) the odds of a boundary."""


def fit_edges(samples: Sequence[PlanSample], folder: Path, command: str) -> Card:
    """Fits twice. The first time the line probability guides the merging, and the second time the first fit.

    So the classifier meets the regions that its own mistakes make.
    """
    examples: list[Examples] = []
    guide = None
    for turn in range(2):
        for number, sample in enumerate(samples if guide else samples[::3]):
            rng = Rng((SEED, number, 2 + turn))
            examples += _examples(rng, spoiled(rng, sample), guide)
        card = fit_classifier(
            TASK, ("false", "boundary"), examples, folder, command=command, monotone=MONOTONE
        )
        guide = Classifier(folder)
    return card


def _examples(rng: Rng, sample: PlanSample, guide: Classifier | None) -> list[Examples]:
    examples, truths = [], dict[int, tuple[Candidates, Floats, Floats]]()
    faces = shapely.STRtree(sample.in_working_px(sample.plan.faces))
    near = np.zeros((sample.sheet.height_px, sample.sheet.width_px), np.uint8)
    trace(near, sample.lines, 1, round(2 * ON_LINE_PX))

    def scorer(candidates: Candidates, boundaries: Boundaries, chosen: Mask) -> Floats:
        if id(candidates) not in truths:
            true_face = np.full(len(candidates.coverage.faces), NOTHING)
            own, true = faces.query(shapely.point_on_surface(candidates.coverage.faces), "within")
            true_face[own] = true
            truths[id(candidates)] = candidates, true_face, _share_on(near, candidates)
        _, true_face, share = truths[id(candidates)]
        features = {name: column[chosen] for name, column in boundaries.features.items()}
        on_line = np.bincount(boundaries.of_edge + 1, share * candidates.lengths_px)[1:][chosen]
        on_line /= features["length"]
        small, large = true_face[boundaries.regions[chosen]].T
        # Both sides of a sliver lie on the true line, but one of them is too many.
        needed = np.where(
            small != large, 0.4, np.where(features["small_width"] > ON_LINE_PX + 1, 0.7, np.inf)
        )
        weights = features["small_area"].clip(30, 20_000) ** 0.4
        guess = guide(features)[:, 1] if guide else features["probability"] * (features["small_area"] > 30)
        targets = on_line > needed
        odds_of_false = FALSE_ODDS ** (1 - features["rival_numbers"])
        odds_of_false *= np.where(features["ruled_span"] > 0.6, FOLD_ODDS, 1)
        weights *= np.where(targets, 1, odds_of_false)
        # Of the plain cases a sample is enough, if it counts for all.
        odds = np.where(np.abs(guess - targets) < 0.1, 0.15, 0.7)
        kept = rng.random(len(odds)) < odds
        kept &= np.maximum(small, large) != NOTHING  # what is drawn in the margin is neither true nor false
        rows = {name: column[kept] for name, column in features.items()}
        examples.append(Examples(rows, targets[kept].astype(int), (weights / odds)[kept]))
        return guess

    outline, numbers = sample.sheet.outline, sure_numbers(sample.labels)
    strokes, _ = traced_strokes(sample.maps, numbers, outline, lambda: sample.symbols)
    select_boundaries(strokes, sample.maps, sample.labels, outline, scorer)
    return examples


def _share_on(near: Bytes, candidates: Candidates) -> Floats:
    xy, edge = shapely.get_coordinates(shapely.segmentize(candidates.coverage.edges, 2), return_index=True)
    columns, rows = xy.astype(int).clip(0, np.array(near.shape[::-1]) - 1).T
    return np.bincount(edge, near[rows, columns]) / np.bincount(edge)
