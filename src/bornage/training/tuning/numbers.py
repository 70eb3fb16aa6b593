"""Teaches the reader and the finder the handwriting of a user's plans."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
import torch
from geopandas import GeoDataFrame

from bornage.arrays import Bytes, Geometries
from bornage.evaluation.numbers import number_figures, number_verdicts, plain
from bornage.evaluation.pixels import windows
from bornage.evaluation.shapes import share
from bornage.generator.sampling import Rng
from bornage.generator.texts import CaptionKind
from bornage.legend import Ink
from bornage.models.balance import PAPER_LEVEL
from bornage.models.engine import Network
from bornage.ocr.alphabet import BLANK, encode_text
from bornage.ocr.crops import Frame
from bornage.ocr.labels import FOUND_SCORE, Label, without_repeats
from bornage.ocr.native import SEAM_PX, NativeEngine
from bornage.tiling import Box
from bornage.training.outcome import Scores
from bornage.training.plans.finder import FinderSpec, FinderTask
from bornage.training.plans.reader import MOST_SIGNS, ReaderSpec, ReaderTask
from bornage.training.plans.spec import ModelSpec, Scene
from bornage.training.tuning.drift import Drift
from bornage.training.tuning.framing import Lettering, reach_px
from bornage.training.tuning.samples import MARGIN_PX, PAPER, Sample
from bornage.training.tuning.spots import aimed_boxes, known_around, rows_in
from bornage.training.tuning.task import FineTuningTask

SCENE_PX = 320
STRAY_SHARE = 0.5
"""Beside each true number, the reader is shown at most so many strays."""
HARD_WEIGHT = 2
"""A number that the old reader cannot read is shown this much more often than one that it reads with ease."""
GPU_RATE, GPU_SHARE = 2e-3, 0.4
"""A GPU takes far more steps: it learns at a higher rate, and from this part of the usual share of truth."""
SMALL_PX = (7, 11)
"""Larger numbers are often reduced to such a height, so that they also teach how small ones look."""
PAPER_SHARE = 0.3
"""This share of the generated scenes is laid over a piece of the user's plans that holds no number."""
MOST_INK = 0.1
"""On such a piece, strokes cover no more than this share, or they would hide the generated numbers."""


def numbered(sample: Sample) -> Geometries:
    """Return the places of the legible numbers in a sample's truth."""
    numbers = sample.truth.numbers
    return np.asarray(numbers.geometry.to_numpy()[numbers["legible"].to_numpy(bool)])


class _TunedNumbers(FineTuningTask):
    """One network learns, and is judged together with its `partner`."""

    least_gain = 0.01

    def __init__(
        self,
        spec: ModelSpec,
        lettering: Sequence[Lettering],
        fonts: tuple[Path, ...],
        start: Path,
        partner: Network,
    ) -> None:
        self.lettering, self._partner = lettering, partner
        self._papers = [papers for each in lettering if (papers := _papers(each))]
        if torch.cuda.is_available():
            # Workers then draw enough scenes that nothing is forgotten, and the truth is seen more often.
            self.drifts, self.rate, self.own_share = (), GPU_RATE, GPU_SHARE * self.own_share
        super().__init__(spec, [each.sample for each in lettering], fonts, start)

    def scene(self, rng: Rng) -> Scene:
        rgb, *truth = super().scene(rng)
        if self._papers and rng.odds(PAPER_SHARE):
            paper = np.rot90(rng.pick(rng.pick(self._papers)), rng.count(0, 3))
            side_px = max(len(rgb), round(len(paper) * rng.size(0.7, 1.3)))
            paper = cv2.resize(paper, (side_px, side_px), interpolation=cv2.INTER_AREA)[
                : len(rgb), : len(rgb)
            ]
            rgb = cv2.multiply(rgb, paper, scale=1 / PAPER_LEVEL)
        return rgb, *truth

    def _of(self, sample: Sample) -> Lettering:
        return next(each for each in self.lettering if each.sample is sample)

    def score(self, model: Network) -> Scores:
        """Measure both networks with no context. The F1 counts each number by how sure its reading is."""
        networks = {each.card.task: each for each in (model, self._partner)}
        engine = NativeEngine(networks["finder"], networks["reader"])
        tables, right, claimed = [], 0.0, 0.0
        for lettering in (each for each in self.lettering if each.sample.held):
            tiles = (lettering.sample.tile(box.grown(SEAM_PX)) for box in lettering.sample.held)
            labels = without_repeats([label for tile in tiles for label in engine.read(tile, PAPER)])
            tables.append(_verdicts(lettering, [label for label in labels if label.score > FOUND_SCORE]))
            verdicts = _verdicts(lettering, labels)
            for row in verdicts[verdicts["found_row"] >= 0].itertuples():
                label = labels[row.found_row]
                chances = (each.score for each in label.readings if plain(each.text) == plain(row.true))
                right, claimed = right + label.score * sum(chances), claimed + label.score
        figures = number_figures(pd.concat(tables))
        return {
            "F1 by confidence": share(2 * right, (figures["true"] or 0) + claimed),
            "share of the numbers read": figures["accuracy"] or 0,
            "share of the readings right": figures["precision"] or 0,
        }


class TunedReader(_TunedNumbers, ReaderTask):
    """Fine-tunes the reader."""

    own_share = 0.3
    rate = 5e-4

    def __init__(
        self, lettering: Sequence[Lettering], fonts: tuple[Path, ...], start: Path, finder: Network
    ) -> None:
        super().__init__(ReaderSpec(start), lettering, fonts, start, finder)

    def own_scenes(self, sample: Sample) -> Iterator[tuple[Scene, float]]:
        own = self._of(sample)
        for frame, text, ink, fit in own.numbers:
            weight = 1 + (HARD_WEIGHT - 1) * (1 - fit)
            yield _reading(sample, frame, encode_text(text), CaptionKind.NUMBER, ink), weight
        numbers = np.mean([len(each.numbers) for each in self.lettering])
        weight = min(STRAY_SHARE * numbers / max(len(own.strays), 1), 1)
        yield from (
            (_reading(sample, frame, [], CaptionKind.WORD, Ink.BLACK), weight) for frame in own.strays
        )

    def varied(self, rng: Rng, scene: Scene) -> Scene:
        rgb, frames, *truth = scene
        frame = Frame(*frames[0].tolist())
        if (zoom := rng.size(*SMALL_PX) / frame.height_px) > 0.9 or rng.odds(0.6):
            return scene
        side_px = round(2 * frame.view_px)
        around = cv2.getRectSubPix(rgb, (side_px, side_px), (frame.x - 0.5, frame.y - 0.5))
        small = cv2.resize(around, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        placed = np.array([frame._replace(x=side_px / 2, y=side_px / 2)]) * (zoom, zoom, 1, zoom, zoom)
        return small, placed, *truth


class TunedFinder(_TunedNumbers, FinderTask):
    """Fine-tunes the finder."""

    rate = 5e-4
    drifts = (Drift(0, slice(1), 600),)

    def __init__(
        self, lettering: Sequence[Lettering], fonts: tuple[Path, ...], start: Path, reader: Network
    ) -> None:
        super().__init__(FinderSpec(), lettering, fonts, start, reader)

    def own_scenes(self, sample: Sample) -> Iterator[tuple[Scene, float]]:
        own = self._of(sample)
        frames, strays = (
            np.reshape(each, (-1, len(Frame._fields)))
            for each in ([number.frame for number in own.numbers], own.strays)
        )
        discs = shapely.buffer(shapely.points(frames[:, :2]), frames[:, 3:].max(axis=1) / 2)
        known = known_around(
            sample, own.area, discs, shapely.difference(own.unsure, shapely.union_all(discs))
        )
        for box, weight in aimed_boxes(known, np.vstack([frames, strays])[:, :2], SCENE_PX):
            here = box.within(sample.box)
            yield (sample.rgb[here], rows_in(frames, box), known[here]), weight


def _papers(lettering: Lettering) -> list[Bytes]:
    """Return squares of a sample that are known to hold no number, with some ink and not too much."""
    sample, papers = lettering.sample, []
    numbers = shapely.union_all(shapely.buffer(sample.truth.numbers.geometry.to_numpy(), reach_px(sample)))
    empty = (
        (lettering.area & sample.outline) - sample.held_area - shapely.union_all([numbers, *lettering.unsure])
    )
    for box in windows(empty, SCENE_PX):
        if box.width == box.height == SCENE_PX and empty.contains(shapely.box(*box)):
            paper = sample.rgb[box.within(sample.box)]
            strokes = cv2.morphologyEx(paper[..., 1], cv2.MORPH_BLACKHAT, np.ones((9, 9), np.uint8))
            if 0 < np.mean(strokes > 40) < MOST_INK and np.median(paper) > PAPER_LEVEL / 2:
                papers.append(paper)
    return papers


def _verdicts(lettering: Lettering, labels: list[Label]) -> GeoDataFrame:
    """A true number that is not held back only excuses its label."""
    sample, texts = lettering.sample, [label.readings[0].text for label in labels]
    true, held = sample.truth.numbers, sample.held_area
    true = true.assign(legible=true["legible"] & true.intersects(held))
    found = GeoDataFrame({"text": texts}, geometry=[shapely.Point(label.x, label.y) for label in labels])
    return number_verdicts(true, found, lettering.area & held, reach_px(sample))


def _reading(sample: Sample, frame: Frame, spelling: list[int], kind: CaptionKind, ink: Ink) -> Scene:
    x, y = round(frame.x), round(frame.y)
    box = Box(x, y, x, y).grown(MARGIN_PX // 2)
    signs = np.full((1, MOST_SIGNS), BLANK, np.uint8)
    signs[0, : len(spelling)] = spelling
    return (
        sample.rgb[box.within(sample.box)],
        rows_in(np.array([frame]), box),
        signs,
        np.array([(kind, ink)], np.uint8),
    )
