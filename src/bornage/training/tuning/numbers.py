"""Teaches the reader and the finder the handwriting of a user's plans."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Geometries
from bornage.evaluation.numbers import number_figures, number_verdicts, plain
from bornage.evaluation.shapes import share
from bornage.generator.sampling import Rng
from bornage.generator.texts import CaptionKind
from bornage.legend import Ink
from bornage.models.engine import Network
from bornage.ocr.alphabet import BLANK, encode_text
from bornage.ocr.crops import Frame
from bornage.ocr.labels import FOUND_SCORE, Label, without_repeats
from bornage.ocr.native import SEAM_PX, NativeEngine
from bornage.tiling import Box
from bornage.training.outcome import Scores
from bornage.training.plans.finder import FinderSpec
from bornage.training.plans.reader import MOST_SIGNS, ReaderSpec
from bornage.training.plans.spec import ModelSpec, Scene
from bornage.training.tuning.drift import Drift
from bornage.training.tuning.framing import Lettering, reach_px
from bornage.training.tuning.samples import MARGIN_PX, PAPER, Sample
from bornage.training.tuning.spots import aimed_boxes, known_around, rows_in
from bornage.training.tuning.task import FineTuningTask

SCENE_PX = 320
STRAY_SHARE = 0.5
"""Beside each true number, the reader is shown at most so many strays."""
SLANT = 0.15
"""A few dozen numbers are soon learnt by heart, unless each is leant another way every time."""


def numbered(ground: Sample) -> Geometries:
    """What the truth has to teach."""
    numbers = ground.truth.numbers
    return np.asarray(numbers.geometry.to_numpy()[numbers["legible"].to_numpy(bool)])


class _TunedNumbers(FineTuningTask):
    """One network learns, and is judged together with its `partner`."""

    least_gain = 0.01

    def __init__(
        self,
        subject: ModelSpec,
        lettering: Sequence[Lettering],
        fonts: tuple[Path, ...],
        start: Path,
        partner: Network,
    ) -> None:
        self.lettering, self._partner = lettering, partner
        super().__init__(subject, [each.ground for each in lettering], fonts, start)

    def _of(self, ground: Sample) -> Lettering:
        return next(each for each in self.lettering if each.ground is ground)

    def score(self, model: Network) -> Scores:
        """With no help from the rest of the sheet. Its F1 counts each number by how sure its reading is."""
        networks = {each.card.task: each for each in (model, self._partner)}
        engine = NativeEngine(networks["finder"], networks["reader"])
        tables, right, claimed = [], 0.0, 0.0
        for lettering in (each for each in self.lettering if each.ground.held):
            tiles = (lettering.ground.tile(box.grown(SEAM_PX)) for box in lettering.ground.held)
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


class TunedReader(_TunedNumbers):
    own_share = 0.3
    rate = 5e-4

    def __init__(
        self, lettering: Sequence[Lettering], fonts: tuple[Path, ...], start: Path, finder: Network
    ) -> None:
        super().__init__(ReaderSpec(start), lettering, fonts, start, finder)

    def own_scenes(self, ground: Sample) -> Iterator[tuple[Scene, float]]:
        own = self._of(ground)
        for frame, text, ink in own.numbers:
            yield _reading(ground, frame, encode_text(text), CaptionKind.NUMBER, ink), 1
        weight = min(STRAY_SHARE * len(own.numbers) / max(len(own.strays), 1), 1)
        yield from (
            (_reading(ground, frame, [], CaptionKind.WORD, Ink.BLACK), weight) for frame in own.strays
        )

    def varied(self, rng: Rng, scene: Scene) -> Scene:
        rgb, frames, *truth = scene
        frame = Frame(*frames[0].tolist())
        side_px = math.ceil(2 * frame.view_px)
        along = np.array([math.cos(frame.angle_rad), math.sin(frame.angle_rad)])
        lean = np.eye(2) + rng.about(SLANT) * np.outer(along, (-along[1], along[0]))
        source = np.column_stack([lean, np.subtract(frame[:2], 0.5) - lean.sum(axis=1) * (side_px - 1) / 2])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        leant = cv2.warpAffine(rgb, source, (side_px, side_px), flags=flags, borderValue=PAPER)
        return leant, np.array([frame._replace(x=side_px / 2, y=side_px / 2)]), *truth


class TunedFinder(_TunedNumbers):
    rate = 5e-4
    drifts = (Drift(0, slice(1), 600),)

    def __init__(
        self, lettering: Sequence[Lettering], fonts: tuple[Path, ...], start: Path, reader: Network
    ) -> None:
        super().__init__(FinderSpec(), lettering, fonts, start, reader)

    def own_scenes(self, ground: Sample) -> Iterator[tuple[Scene, float]]:
        own = self._of(ground)
        frames, strays = (
            np.reshape(each, (-1, len(Frame._fields)))
            for each in ([number.frame for number in own.numbers], own.strays)
        )
        discs = shapely.buffer(shapely.points(frames[:, :2]), frames[:, 3:].max(axis=1) / 2)
        known = known_around(ground, own.area, discs, own.unsure)
        for box, weight in aimed_boxes(known, np.vstack([frames, strays])[:, :2], SCENE_PX):
            here = box.within(ground.box)
            yield (ground.rgb[here], rows_in(frames, box), known[here]), weight


def _verdicts(lettering: Lettering, labels: list[Label]) -> GeoDataFrame:
    """A true number that is not held back only excuses its label."""
    ground, texts = lettering.ground, [label.readings[0].text for label in labels]
    true, held = ground.truth.numbers, ground.held_area
    true = true.assign(legible=true["legible"] & true.intersects(held))
    found = GeoDataFrame({"text": texts}, geometry=[shapely.Point(label.x, label.y) for label in labels])
    return number_verdicts(true, found, lettering.area & held, reach_px(ground))


def _reading(ground: Sample, frame: Frame, spelling: list[int], kind: CaptionKind, ink: Ink) -> Scene:
    x, y = round(frame.x), round(frame.y)
    box = Box(x, y, x, y).grown(MARGIN_PX // 2)
    signs = np.full((1, MOST_SIGNS), BLANK, np.uint8)
    signs[0, : len(spelling)] = spelling
    return (
        ground.rgb[box.within(ground.box)],
        rows_in(np.array([frame]), box),
        signs,
        np.array([(kind, ink)], np.uint8),
    )
