"""Finds the frame of each true number. The truth gives only its text, and roughly its place."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
import shapely
import torch
from geopandas import GeoDataFrame
from torch.nn import functional

from bornage.arrays import Bytes, Floats, Geometries
from bornage.evaluation.numbers import REACH_PX, listed_area
from bornage.evaluation.points import pair_nearest
from bornage.legend import Ink
from bornage.models.engine import Network
from bornage.ocr.alphabet import NUMBER, encode_text
from bornage.ocr.crops import Frame
from bornage.ocr.labels import FOUND_SCORE
from bornage.ocr.native import NativeEngine
from bornage.ocr.reader import CropKind, read_crops
from bornage.training.tuning.samples import PAPER, Sample
from bornage.training.tuning.spots import complete_area, is_held

USUAL_HEIGHTS_PX = (9.0, 15.0, 25.0)
DIGIT_WIDTH = 0.7
"""In heights."""
DIRECTIONS = 12
CLEAR, FAINTEST = 0.3, 0.03
"""A frame's fit is the mean probability of a sign of the true text. Below the first, others are tried."""
CERTAIN = 0.95
"""A table that lacks so clear a number may have overlooked it."""


class TrueNumber(NamedTuple):
    """A number of the truth, in the frame that shows it best."""

    frame: Frame
    text: str
    ink: Ink
    fit: float
    """How well the old reader reads it, from 0 to 1."""


@dataclass(frozen=True)
class Lettering:
    """What a sample can teach of numbers. Nothing in it is held back."""

    sample: Sample
    area: shapely.Geometry
    """Where the truth lists every number."""
    numbers: list[TrueNumber]
    strays: list[Frame]
    """What the old models take for a number, and is none."""
    unsure: Geometries
    """Discs on writing that is taught neither as a number nor as none."""


def reach_px(sample: Sample) -> float:
    """Return how far a true number's place may lie from its writing, in working pixels."""
    return REACH_PX * sample.sheet.zoom


def lettering_of(sample: Sample, finder: Network, reader: Network) -> Lettering:
    """Frame the true numbers of a sample, and find what the old models wrongly take for numbers."""
    true, reach, engine = sample.truth.numbers, reach_px(sample), NativeEngine(finder, reader)
    tiles = sample.tiles(listed_area(sample.truth, true, reach))
    labels = [label for tile in tiles for label in engine.read(tile, PAPER)]
    places = shapely.points(np.reshape([(label.x, label.y) for label in labels], (-1, 2)))
    rows, near = shapely.STRtree(places).query(true.geometry, "dwithin", reach)
    unlisted = np.setdiff1d(np.arange(len(labels)), near)
    scores = np.array([labels[each].score for each in unlisted])
    area = complete_area(sample, true, places[unlisted[scores > FOUND_SCORE]], reach)
    overlooked = (scores > CERTAIN) & sample.truth.area.is_empty
    strays = unlisted[~overlooked & shapely.intersects(area - sample.held_area, places[unlisted])]

    heights = [labels[each].height_px for each in near if labels[each].score > FOUND_SCORE]
    usual = [median(heights)] if heights else USUAL_HEIGHTS_PX
    fitted = {}
    for row in np.flatnonzero(true["legible"].to_numpy(bool) & ~is_held(sample, true.geometry.to_numpy())):
        starts = [labels[each].frame for each in near[rows == row]]
        if fit := _fitted(sample, true.iloc[row], starts, usual, reader):
            fitted[row] = fit
    # Beside a true number, a second find may be a piece of it or a neighbour that the truth lacks.
    seconds = np.setdiff1d(near, pair_nearest(true.geometry.to_numpy(), places, reach)[1])
    doubted = [labels[each] for each in (*unlisted[overlooked], *seconds)]
    unsure = [
        *shapely.buffer(np.delete(true.geometry.to_numpy(), list(fitted)), 1.5 * reach),
        *(shapely.Point(each.x, each.y).buffer((each.length_px + each.height_px) / 2) for each in doubted),
    ]
    stray_frames = [labels[each].frame for each in strays]
    return Lettering(sample, area, list(fitted.values()), stray_frames, np.array(unsure, object))


def _fitted(
    sample: Sample, true: GeoDataFrame, starts: list[Frame], heights_px: Sequence[float], reader: Network
) -> TrueNumber | None:
    """Return the frame that best shows the text, of those that the reader comes to from several starts."""
    text = re.sub(r"(?<=\d)\s*(?=[a-z])", " ", " ".join(true["text"].casefold().replace("½", " 1/2").split()))
    text = re.sub(r"^([a-z]+) ?", lambda prefix: prefix[1].upper(), text.rstrip("."))
    if not (NUMBER.fullmatch(text) and text.isascii() and max(encode_text(text)) < len(reader.card.classes)):
        return None
    x, y = true.geometry.x, true.geometry.y
    around = [
        Frame(x, y, turn * math.tau / DIRECTIONS, height_px, height_px * DIGIT_WIDTH * len(encode_text(text)))
        for turn in range(DIRECTIONS)
        for height_px in heights_px
    ]
    fits: list[tuple[float, Frame, Floats]] = []
    for frames, rounds in (([*starts, *(each.flipped() for each in starts)], 1), (around, 3)):
        tried = _tried(sample.rgb, frames, rounds, encode_text(text), reader)
        fits += [each for each in tried if math.dist(each[1][:2], (x, y)) <= reach_px(sample)]
        if any(fit > CLEAR for fit, _, _ in fits):
            break
    if not (fits := [each for each in fits if each[0] > FAINTEST]):
        return None
    fit, frame, inks = max(fits, key=lambda each: each[0])
    return TrueNumber(frame, text, Ink.__members__.get(true["colour"].upper(), Ink(int(inks.argmax()))), fit)


def _tried(
    rgb: Bytes, frames: list[Frame], rounds: int, signs: list[int], reader: Network
) -> list[tuple[float, Frame, Floats]]:
    """Return each frame after some rounds of straightening, between its fit and the odds of its ink."""
    for _ in range(rounds):
        frames = [each.better for each in read_crops(rgb, frames, reader)]
    tried, spelling, length = [], torch.tensor(signs), torch.tensor(len(signs))
    for frame, seen in zip(frames, read_crops(rgb, frames, reader), strict=True):
        odds = torch.from_numpy(seen.signs).clamp(min=1e-30).log()
        cost = functional.ctc_loss(odds, spelling, torch.tensor(len(odds)), length, reduction="sum")
        upright = 1 - 0.9 * seen.kinds[CropKind.UPSIDE_DOWN]
        tried.append((math.exp(-cost.item() / len(signs)) * float(upright), frame, seen.inks))
    return tried
