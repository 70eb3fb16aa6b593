"""Fits the face classifier to sheets that went through the pipeline, with masks of their true covers."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image
from scipy.special import softmax

from bornage.arguments import no_progress
from bornage.arrays import Bytes, Floats
from bornage.detection import Symbols
from bornage.generator import generate_plan, installed_fonts
from bornage.generator.overviews import BACKING, INSET, MARGIN, bits, compose_overview
from bornage.generator.sampling import Rng
from bornage.ingestion import Sheet
from bornage.legend import Cover
from bornage.models.card import Card
from bornage.ocr import Label
from bornage.pipeline.tracer import Tracer
from bornage.segmentation import SheetMaps
from bornage.settings import Settings
from bornage.tiling import Grid
from bornage.training.classifiers.boosting import Examples, fit_classifier
from bornage.training.classifiers.samples import SEED, read_scan
from bornage.training.plans.masks import mask_of
from bornage.vectorization.boundaries import learned_scorer, select_boundaries, traced_strokes
from bornage.vectorization.classing import OPPONENTS, TASK, face_features
from bornage.vectorization.coverage import divide
from bornage.vectorization.evidence import FaceVotes, face_votes, grid_means
from bornage.vectorization.labels import sure_numbers
from bornage.vectorization.mapped import drawn_faces, map_edge

log = logging.getLogger(__name__)
ROUNDS, LEAVES = 100, 12
PURITY = 0.75
"""A face is an example if this share of it has one true cover."""
COPIES = 16
MOST_FACES = 60
"""Each sheet is learnt so many times, with other errors in its votes, and with so many of its faces."""
CLASS_WEIGHTS = (4.0, 1.0, 5.0, 2.5, 6.0, 9.0)
"""These roughly balance the covers. Most faces are unbuilt, and that class would else win every doubt."""
ERROR_LOGITS = 1.4
"""The networks are surer and more often right on sheets like those they learnt. This much error is added."""


class MaskedSample(NamedTuple):
    """Holds the mask of a sheet's true covers, and all that the networks found on the sheet."""

    mask: Bytes
    sheet: Sheet
    maps: SheetMaps
    labels: list[Label]
    symbols: Symbols


def masked_samples(
    numbers: Iterable[int], real: Mapping[Path, Bytes], scratch: Path, models: Path | None = None
) -> Iterator[MaskedSample]:
    """Yield a generated sheet for each number, every third an overview, and then the real ones."""
    tracer, fonts = Tracer(Settings(models=models), Grid(), no_progress, None), installed_fonts()
    for number in numbers:
        if number % 3:
            plan = generate_plan(
                (SEED, number), 1200, 900, whole_sheet=number % 6 == 1, varied=True, fonts=fonts
            )
            rgb, mask = plan.rgb, mask_of(plan)
        else:
            rgb, mask = compose_overview((SEED, number), fonts)
        Image.fromarray(rgb).save(scan := scratch / "plan.jpg", quality=90)
        log.info("reading plan %d", number + 1)
        yield MaskedSample(mask, *read_scan(tracer, scan, Path(tempfile.mkdtemp(dir=scratch))))
    for scan, mask in real.items():
        log.info("reading %s", scan)
        yield MaskedSample(mask, *read_scan(tracer, scan, Path(tempfile.mkdtemp(dir=scratch))))


def fit_faces(samples: Iterable[MaskedSample], folder: Path, command: str, real_sheets: int = 0) -> Card:
    """Fit the classifier, and write it as a model folder."""
    examples = [
        each for number, sample in enumerate(samples) for each in examples_of(sample, Rng((SEED, number)))
    ]
    classes = [cover.name.lower() for cover in Cover]
    card = fit_classifier(TASK, classes, examples, folder, command=command, rounds=ROUNDS, leaves=LEAVES)
    if real_sheets:
        data = f"Generated sheets and {real_sheets} real ones with masks, as the networks read them"
        (card := replace(card, training_data=data)).write(folder)
    return card


def examples_of(sample: MaskedSample, rng: Rng) -> Iterator[Examples]:
    """Yield the faces of a sheet whose true cover is known, several times over."""
    sheet, maps, numbers = sample.sheet, sample.maps, sure_numbers(sample.labels)
    strokes, _ = traced_strokes(maps, numbers, sheet.outline, lambda: sample.symbols)
    lines = select_boundaries(strokes, maps, sample.labels, sheet.outline, learned_scorer(None))
    coverage, *_ = drawn_faces(lines.strokes, lines.loose, maps.layout, sheet.outline)
    if len(closing := map_edge(coverage.faces, lines.loose, maps.layout)):
        coverage = divide(coverage, list(closing), sheet.outline)
    sets = np.where(sample.mask & ~np.uint8(MARGIN | BACKING | INSET), sample.mask, MARGIN)
    exactly = np.dstack([sets == bits(cover) for cover in Cover]).view(np.uint8)
    truth = grid_means(
        coverage.faces, exactly, np.divide((sheet.width_px, sheet.height_px), sets.shape[::-1])
    )
    if not len(known := np.flatnonzero(truth.max(axis=1) > PURITY)):
        return
    votes, area = face_votes(coverage.faces, maps), shapely.area(coverage.faces)
    # A large face matters more than a speck, and is all the more likely to be chosen.
    chances = area[known].clip(100, 200_000) ** 0.5
    for copy in range(COPIES):
        rows = rng.choice(known, min(MOST_FACES, 2 * len(known)), p=chances / chances.sum())
        seen = numbers if rng.odds(0.8) else [each for each in numbers if rng.odds(0.3)]
        features = face_features(coverage, _mistaken(rng, votes) if copy else votes, seen)
        chosen = {name: column[rows] for name, column in features.items()}
        yield Examples(chosen, covers := truth[rows].argmax(axis=1), np.take(CLASS_WEIGHTS, covers))


def _mistaken(rng: Rng, votes: FaceVotes) -> FaceVotes:
    """Return votes with the errors of a foreign style: on a whole sheet, on one colour, on single faces."""
    colours = votes.tint @ OPPONENTS.T

    def spoiled(shares: Floats, scales: Sequence[float]) -> Floats:
        # What a network does not know, it takes for unbuilt land.
        known = np.where(rng.random(len(Cover)) < 0.2, rng.uniform(0, 0.3, len(Cover)) ** 2, 1)
        known[Cover.MARGIN] = 1
        shares = shares * known + np.outer(shares @ (1 - known), np.eye(len(Cover))[Cover.UNBUILT])
        waves = np.sin(colours @ rng.normal(0, 12, (3, len(Cover))) + rng.uniform(0, 7, len(Cover)))
        error = 0.6 * rng.normal(size=len(Cover)) + waves + 0.5 * rng.normal(size=shares.shape)
        logits = np.log(shares + 0.002) * rng.between(0.5, 1) + error * scales * ERROR_LOGITS * rng.between(
            0.2, 1
        )
        return np.asarray(softmax(logits, axis=1))

    mixing = (np.eye(3) * rng.size(0.6, 1.4) + rng.normal(0, 0.12, (3, 3))) * rng.odds(0.8)  # or no wash
    walls_less = (1, 1, 1, 0.4, 1, 1)
    tint = (votes.tint - 0.9) @ (mixing) + rng.normal(0.9, 0.012, 3)
    return votes._replace(
        tint=tint, close=spoiled(votes.close, walls_less), far=spoiled(votes.far, (0.5, *walls_less[1:]))
    )
