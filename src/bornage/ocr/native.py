"""bornage's own engine: a finder proposes frames, and a reader straightens, judges and reads them."""

import math
from itertools import islice

from bornage.ingestion import Tile
from bornage.legend import Ink
from bornage.models.balance import balance
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.ocr.decoding import likeliest_numbers
from bornage.ocr.finder import find, holds
from bornage.ocr.framing import Pose, first_poses, pose
from bornage.ocr.labels import FOUND_SCORE, WEAKEST_SCORE, Label, Reading, label_at, without_repeats
from bornage.ocr.reader import Glance, glance, numbers_in
from bornage.tiling import Box

READINGS = 8
SEAM_PX = 32
"""Frames this far beyond the core are read too: they may move into it, or outdo a repeat that lies in it."""
VIEWS = ((0, 0, 0, 0, 0), (0.08, 0.03, 0.08, -0.1, 0.04), (-0.08, -0.03, -0.08, 0.1, -0.04))
"""Moves of a frame. The mean of what is read in them is right more often, and doubts where it should."""
UNLIKELY_FLIP = 0.005
"""A direction less likely than this is not read."""
FINDER_WEIGHT, READER_WEIGHT, CLARITY_WEIGHT = 1.3, 0.65, 0.4
"""Of each one's log-odds. Only the finder sees the surroundings, and only numbers read clearly."""
DOUBT = 0.6
"""In log-odds: real sheets hold more kinds of stray marks than generated ones."""
LONE_DOUBT = 0.7
"""And many a letter, dash or arrowhead passes for a single digit."""
HOPELESS = 0.02
"""The score at first sight below which a frame is dropped."""
SURE = 0.995
"""No verdict of one network counts for more, so that the other can still overrule it."""


class NativeEngine:
    def __init__(self, finder: Network, reader: Network) -> None:
        self._finder, self._reader = finder, reader
        self.version = f"{finder.card.version}+{reader.card.version}"

    def read(self, tile: Tile, paper_rgb: tuple[int, int, int]) -> list[Label]:
        rgb, seen = balance(tile.rgb, paper_rgb), tile.box.grown(tile.halo_px)
        core = Box(0, 0, seen.width, seen.height).grown(-tile.halo_px)
        found = find(rgb, core.grown(SEAM_PX), self._finder)
        rough = first_poses(rgb, [frame for frame, _ in found], self._reader)
        hopeful = [
            (strength, each.ahead.better)
            for (_, strength), each in zip(found, rough, strict=True)
            if not _hopeless(strength, each)
        ]
        fine = pose(rgb, [frame for _, frame in hopeful], self._reader)
        likely = [
            (strength, each)
            for (strength, _), each in zip(hopeful, fine, strict=True)
            if _score(strength, each.verdict) >= WEAKEST_SCORE
        ]
        moved = [each.ahead.better.moved(*view) for _, each in likely for view in VIEWS]
        views = iter(glance(rgb, moved, self._reader))
        read = (_label(seen, strength, each, list(islice(views, len(VIEWS)))) for strength, each in likely)
        labels = without_repeats([label for label in read if label])
        return [label for label in labels if holds(tile.box, label.x, label.y)]


def _label(seen: Box, strength: float, fine: Pose, views: list[Glance]) -> Label | None:
    frame = fine.ahead.better
    readings = _readings(views, frame, 1 - fine.flip)
    if fine.flip > UNLIKELY_FLIP:
        readings += _readings([fine.behind], frame.flipped(), fine.flip)
    readings = sorted(readings, key=lambda reading: -reading.score)[:READINGS]
    score = _score(strength, fine.verdict, readings[0]) if readings else 0
    if score < WEAKEST_SCORE:
        return None
    if readings[0].angle_deg != frame.angle_deg:
        frame = frame.flipped()
    ink = max(Ink, key=lambda each: sum(view.inks[each] for view in views))
    return label_at(frame, seen, ink, tuple(readings), score)


def _hopeless(strength: float, rough: Pose) -> bool:
    """Whether no better frame will make a label of it. Most of the finder's faint peaks end here."""
    if (promise := _score(strength, rough.verdict)) > FOUND_SCORE:
        return False
    if promise < WEAKEST_SCORE / 2:
        return True
    numbers = likeliest_numbers(rough.ahead.signs) | {"": 0.0}
    return (
        _score(strength, rough.verdict, Reading(*max(numbers.items(), key=lambda each: each[1]))) < HOPELESS
    )


def _readings(views: list[Glance], frame: Frame, share: float) -> list[Reading]:
    return [Reading(text, chance * share, frame.angle_deg) for text, chance in numbers_in(views).items()]


def _score(strength: float, verdict: float, best: Reading | None = None) -> float:
    """The probability of a number, by the finder, the reader and, once it is known, the best reading."""
    evidence = FINDER_WEIGHT * _log_odds(strength) + READER_WEIGHT * _log_odds(verdict)
    if best:
        evidence += CLARITY_WEIGHT * _log_odds(best.score) - DOUBT - LONE_DOUBT * (len(best.text) == 1)
    return 1 / (1 + math.exp(-evidence))


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1 - SURE), SURE)
    return math.log(chance / (1 - chance))
