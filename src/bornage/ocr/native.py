"""bornage's own engine: a finder proposes frames, and a reader straightens, judges and reads them.

The reader looks at a frame only until it is plainly a number or plainly none, which is mostly once.
"""

from itertools import compress, islice
from typing import NamedTuple

from bornage.arrays import Bytes
from bornage.ingestion import Tile
from bornage.legend import Ink
from bornage.models.balance import balance
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.ocr.finder import Peak, find, holds
from bornage.ocr.framing import first_glances, pose
from bornage.ocr.labels import WEAKEST_SCORE, Label, Reading, label_at, without_repeats
from bornage.ocr.overlaps import covered, distinct
from bornage.ocr.reader import CropReading, numbers_in, read_crops
from bornage.ocr.weighing import is_hopeless, is_plain, score_of
from bornage.tiling import Box

READINGS = 8
SEAM_PX = 32
"""Frames this far beyond the core are read too: they may move into it, or outdo a repeat that lies in it."""
VIEWS = ((0, 0, 0, 0, 0), (0.08, 0.03, 0.08, -0.1, 0.04), (-0.08, -0.03, -0.08, 0.1, -0.04))
"""Moves of a frame. The mean of what is read in them is right more often, and doubts where it should."""
UNLIKELY_FLIP = 0.005
"""A direction less likely than this is not read."""
SETTLED = 0.9
"""A label that is this sure of its text spares the reader the other frames on it."""
CROWD, TRIAL, FEWEST_SETTLED = 2000, 500, 8
"""A crowd is four times the frames on a tile of a dense town. If a trial of the strongest settles so few
labels, the tile is noise or a pattern, and the others, which may be tens of thousands, are not read."""


class _Writing(NamedTuple):
    frame: Frame
    ink: Ink
    readings: tuple[Reading, ...]
    score: float


class NativeEngine:
    def __init__(self, finder: Network, reader: Network) -> None:
        self._finder, self._reader = finder, reader
        self.version = f"{finder.card.version}+{reader.card.version}"

    def read(self, tile: Tile, paper_rgb: tuple[int, int, int]) -> list[Label]:
        rgb, seen = balance(tile.rgb, paper_rgb), tile.box.grown(tile.halo_px)
        core = Box(0, 0, seen.width, seen.height).grown(-tile.halo_px)
        peaks = sorted(find(rgb, core.grown(SEAM_PX), self._finder), key=lambda peak: -peak.strength)
        leads = distinct([peak.frame for peak in peaks])
        leaders = list(compress(peaks, leads))
        found = self._read(rgb, leaders[:TRIAL])
        if len(leaders) <= CROWD or len(_settled(found)) >= FEWEST_SETTLED:
            found += self._read(rgb, leaders[TRIAL:])
            done = leads | covered([peak.frame for peak in peaks], _settled(found))
            found += self._read(rgb, list(compress(peaks, ~done)))
        labels = without_repeats([label_at(each.frame, seen, *each[1:]) for each in found])
        return [label for label in labels if holds(tile.box, label.x, label.y)]

    def _read(self, rgb: Bytes, peaks: list[Peak]) -> list[_Writing]:
        found, unsure, hard = [], [], []
        for (_, strength), first in zip(peaks, first_glances(rgb, peaks, self._reader), strict=True):
            if is_plain(strength, first):
                found.append(_writing(strength, first.verdict, first.better, [first]))
            elif not is_hopeless(strength, first):
                unsure.append((strength, first))
        seconds = read_crops(rgb, [first.better for _, first in unsure], self._reader)
        for (strength, first), second in zip(unsure, seconds, strict=True):
            if is_plain(strength, first, second):
                found.append(_writing(strength, second.verdict, second.better, [first, second]))
            elif not is_hopeless(strength, second):
                hard.append((strength, second))
        return [each for each in (*found, *self._study(rgb, hard)) if each]

    def _study(self, rgb: Bytes, hard: list[tuple[float, CropReading]]) -> list[_Writing | None]:
        """Looks both ways up, and then in several views."""
        poses = pose(rgb, [seen for _, seen in hard], self._reader)
        likely = [
            (strength, each)
            for (strength, _), each in zip(hard, poses, strict=True)
            if score_of(strength, each.verdict) >= WEAKEST_SCORE
        ]
        moved = [each.ahead.better.moved(*view) for _, each in likely for view in VIEWS]
        views = iter(read_crops(rgb, moved, self._reader))
        return [
            _writing(
                strength,
                each.verdict,
                each.ahead.better,
                [*islice(views, len(VIEWS))],
                each.behind,
                each.flip,
            )
            for strength, each in likely
        ]


def _settled(found: list[_Writing]) -> list[Frame]:
    return [each.frame for each in found if each.score * each.readings[0].score > SETTLED]


def _writing(
    strength: float,
    verdict: float,
    frame: Frame,
    views: list[CropReading],
    behind: CropReading | None = None,
    flip: float = 0,
) -> _Writing | None:
    readings = _readings(views, frame, 1 - flip)
    if behind and flip > UNLIKELY_FLIP:
        readings += _readings([behind], frame.flipped(), flip)
    readings = sorted(readings, key=lambda reading: -reading.score)[:READINGS]
    score = score_of(strength, verdict, (readings[0].text, readings[0].score)) if readings else 0
    if score < WEAKEST_SCORE:
        return None
    if readings[0].angle_deg != frame.angle_deg:
        frame = frame.flipped()
    ink = max(Ink, key=lambda each: sum(view.inks[each] for view in views))
    return _Writing(frame, ink, tuple(readings), score)


def _readings(views: list[CropReading], frame: Frame, share: float) -> list[Reading]:
    angle_deg = frame.angle_deg
    return [Reading(text, chance * share, angle_deg) for text, chance in numbers_in(views).items()]
