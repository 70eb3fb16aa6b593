"""bornage's own engine: a finder proposes frames, and a reader straightens, judges and reads them.

The reader looks at a frame only until it is plainly a number or plainly none, which is mostly once.
"""

from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import cv2

from bornage.arrays import Bytes
from bornage.ingestion import Tile
from bornage.legend import Ink
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.ocr.finder import Peak, find, holds
from bornage.ocr.labels import WEAKEST_SCORE, Label, Reading, label_at, without_repeats
from bornage.ocr.orientation import first_readings, pose
from bornage.ocr.overlaps import covered, distinct
from bornage.ocr.reader import CropKind, CropReading, numbers_in, read_crops
from bornage.ocr.scoring import agree, is_clear, is_hopeless, needs_more_views, score_of
from bornage.ocr.suffixes import with_suffixes
from bornage.tiling import Box

READINGS = 8
SEAM_PX = 32
"""Frames this far beyond the core are read too: they may move into it, or outdo a repeat that lies in it."""
MOVES = ((0.08, 0.03, 0.08, -0.1, 0.04), (-0.08, -0.03, -0.08, 0.1, -0.04))
"""Moves of a frame. The mean of what is read in them is right more often, and doubts where it should."""
UNLIKELY_FLIP = 0.005
"""A direction less likely than this is not read."""
FAINTEST_ALONE = 0.15
"""A fainter peak is hardly ever a number of its own, but may frame a stronger one's number better."""
SETTLED = 0.9
"""A label that is this sure of its text spares the reader the other frames on it."""
MOST_FRAMES, TRIAL_FRAMES, FEWEST_SETTLED = 2000, 500, 8
"""A crowd is four times the frames on a tile of a dense town. If a trial of the strongest settles so few
labels, the tile is noise or a pattern, and the others, which may be tens of thousands, are not read."""
MIRROR_TRIAL, FEWEST_MIRRORED = 32, 3
"""On a tile with few clear numbers, so many frames are tried in a mirror. If any is clear, the whole mirror
image is read, and is taken if it has so many clear numbers and twice as many as the tile itself."""
SYMMETRIC = frozenset("018")


class _Candidate(NamedTuple):
    frame: Frame
    ink: Ink
    readings: tuple[Reading, ...]
    score: float


class NativeEngine:
    """Finds and reads numbers with bornage's own two networks."""

    def __init__(self, finder: Network, reader: Network) -> None:
        self._finder, self._reader = finder, reader
        self.version = f"{finder.card.version}+{reader.card.version}"

    def read(self, tile: Tile, paper_rgb: tuple[int, int, int]) -> list[Label]:
        """Return the labels whose centres lie in the tile's core."""
        rgb, seen = tile.balanced(paper_rgb), tile.box.grown(tile.halo_px)
        core = Box(0, 0, seen.width, seen.height).grown(-tile.halo_px)
        found, unread = self._search(rgb, core.grown(SEAM_PX))
        if self._may_be_mirrored(rgb, unread, settled := len(_settled(found))):
            mirrored, _ = self._search(cv2.flip(rgb, 1), core.grown(SEAM_PX))
            clear = {each.readings[0].text for each in mirrored if _settled([each])}
            if _count_asymmetric(clear) >= max(FEWEST_MIRRORED, 2 * settled):
                found = [_in_mirror(each, seen.width) for each in mirrored]
        labels = without_repeats([label_at(each.frame, seen, *each[1:]) for each in found])
        return [label for label in with_suffixes(labels) if holds(tile.box, label.x, label.y)]

    def _search(self, rgb: Bytes, within: Box) -> tuple[list[_Candidate], list[Frame]]:
        """Return what is read in a part of a picture, and the frames that gave no clear number."""
        peaks = sorted(find(rgb, within, self._finder), key=lambda peak: -peak.strength)
        leads = distinct([peak.frame for peak in peaks])
        leaders = [peak for peak in compress(peaks, leads) if peak.strength > FAINTEST_ALONE]
        found = self._read(rgb, leaders[:TRIAL_FRAMES])
        if leads.sum() <= MOST_FRAMES or len(_settled(found)) >= FEWEST_SETTLED:
            found += self._read(rgb, leaders[TRIAL_FRAMES:])
            done = leads | covered([peak.frame for peak in peaks], _settled(found))
            found += self._read(rgb, list(compress(peaks, ~done)))
        frames = [peak.frame for peak in leaders]
        return found, list(compress(frames, ~covered(frames, _settled(found))))

    def _may_be_mirrored(self, rgb: Bytes, unread: list[Frame], settled: int) -> bool:
        """Whether enough of the unread frames show a clear number in a mirror to search the mirror image."""
        if min(len(unread), MIRROR_TRIAL // 2) < max(FEWEST_MIRRORED, 2 * settled):
            return False
        frames = [frame.mirrored(rgb.shape[1]) for frame in unread[:MIRROR_TRIAL]]
        views = read_crops(cv2.flip(rgb, 1), [*frames, *(each.flipped() for each in frames)], self._reader)
        clear = {each.best[0] for each in views if each.kinds[CropKind.NUMBER] * each.best[1] > SETTLED}
        return _count_asymmetric(clear) > settled // 2

    def _read(self, rgb: Bytes, peaks: list[Peak]) -> list[_Candidate]:
        found, unsure, hard = [], [], []
        for (_, strength), first in zip(peaks, first_readings(rgb, peaks, self._reader), strict=True):
            if is_clear(strength, first):
                found.append(_candidate(strength, first.verdict, first.better, [first]))
            elif not is_hopeless(strength, first):
                unsure.append((strength, first))
        seconds = read_crops(rgb, [first.better for _, first in unsure], self._reader)
        for (strength, first), second in zip(unsure, seconds, strict=True):
            if is_clear(strength, first, second):
                found.append(_candidate(strength, second.verdict, second.better, [first, second]))
            elif not is_hopeless(strength, second):
                hard.append((strength, second))
        return [each for each in (*found, *self._read_hard(rgb, hard)) if each]

    def _read_hard(self, rgb: Bytes, hard: list[tuple[float, CropReading]]) -> list[_Candidate | None]:
        """Find which way up each frame reads, and then read it in as many views as it needs."""
        poses = pose(rgb, [seen for _, seen in hard], self._reader)
        likely = [
            (strength, each)
            for (strength, _), each in zip(hard, poses, strict=True)
            if score_of(strength, each.verdict) >= WEAKEST_SCORE
        ]
        unsure = [needs_more_views(strength, each.verdict, each.ahead) for strength, each in likely]
        views = iter(self._more_views(rgb, [each.ahead for _, each in compress(likely, unsure)]))
        return [
            _candidate(
                strength,
                each.verdict,
                each.ahead.better,
                next(views) if is_unsure else [each.ahead],
                each.behind,
                each.flip,
            )
            for (strength, each), is_unsure in zip(likely, unsure, strict=True)
        ]

    def _more_views(self, rgb: Bytes, earlier: list[CropReading]) -> list[list[CropReading]]:
        """Read each frame again where the reader wants it, and in moved frames if the two views differ."""
        pairs = list(
            zip(read_crops(rgb, [each.better for each in earlier], self._reader), earlier, strict=True)
        )
        moved = [new.frame.moved(*move) for new, old in pairs if not agree(new, old) for move in MOVES]
        views = iter(read_crops(rgb, moved, self._reader))
        return [[new, old] if agree(new, old) else [new, *islice(views, len(MOVES))] for new, old in pairs]


def _count_asymmetric(texts: set[str]) -> int:
    """Return how many of some numbers are too long and uneven to read as numbers in a mirror by chance."""
    return sum(len(text) > 1 and not SYMMETRIC.issuperset(text) for text in texts)


def _in_mirror(found: _Candidate, width_px: int) -> _Candidate:
    """Return a candidate of a flipped picture in the picture itself."""
    readings = tuple(replace(each, angle_deg=-each.angle_deg, mirrored=True) for each in found.readings)
    return found._replace(frame=found.frame.mirrored(width_px), readings=readings)


def _settled(found: list[_Candidate]) -> list[Frame]:
    return [each.frame for each in found if each.score * each.readings[0].score > SETTLED]


def _candidate(
    strength: float,
    verdict: float,
    frame: Frame,
    views: list[CropReading],
    behind: CropReading | None = None,
    flip: float = 0,
) -> _Candidate | None:
    readings = _readings(views, frame, 1 - flip)
    if behind and flip > UNLIKELY_FLIP:
        readings += _readings([behind], frame.flipped(), flip)
    readings = _merged(readings)[:READINGS]
    score = score_of(strength, verdict, (readings[0].text, readings[0].score)) if readings else 0
    if score < WEAKEST_SCORE:
        return None
    if readings[0].angle_deg != frame.angle_deg:
        frame = frame.flipped()
    ink = max(Ink, key=lambda each: sum(view.inks[each] for view in views))
    return _Candidate(frame, ink, tuple(readings), score)


def _merged(readings: list[Reading]) -> list[Reading]:
    """Return each text once, the best first. One that reads the same upside down has both probabilities."""
    best: dict[str, Reading] = {}
    for each in sorted(readings, key=lambda reading: -reading.score):
        twin = best.get(each.text)
        best[each.text] = replace(twin, score=twin.score + each.score) if twin else each
    return sorted(best.values(), key=lambda reading: -reading.score)


def _readings(views: list[CropReading], frame: Frame, share: float) -> list[Reading]:
    angle_deg = frame.angle_deg
    return [Reading(text, chance * share, angle_deg) for text, chance in numbers_in(views).items()]
