"""Lets the reader straighten the finder's frames, and tell which way up they read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bornage.arrays import Bytes
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.ocr.finder import Peak
from bornage.ocr.reader import CropKind, CropReading, read_crops
from bornage.ocr.scoring import is_upright

UPRIGHT_BIAS = 0.8
"""Most sheets are scanned the right way up. At this value, 66 is 9 times as likely as 99 upside down."""
SQUARISH = 1.8
"""A frame that is no longer than this many heights may have been laid across its number."""
WORTH_TURNING = 0.4
"""The strength of the faintest peak at which that is tried."""


@dataclass(frozen=True)
class Pose:
    """A pose tells which way up a frame reads."""

    ahead: CropReading
    """In the likelier direction."""
    behind: CropReading | None
    """In the other direction, unless the first view left no doubt."""
    flip: float
    """The probability that the other direction is the right one."""

    @property
    def verdict(self) -> float:
        """Return the probability that this is a number, by the reader alone."""
        other = self.behind or self.ahead
        return 1 - math.sqrt(self.ahead.kinds[CropKind.OTHER] * other.kinds[CropKind.OTHER])


def pose(rgb: Bytes, views: Sequence[CropReading], network: Network) -> list[Pose]:
    """Return the pose of each view. One that is not plainly upright is also read from the other side."""
    poses = [Pose(view, None, 0) for view in views]
    unsure = [index for index, view in enumerate(views) if not is_upright(view)]
    others = read_crops(rgb, [views[index].frame.flipped() for index in unsure], network)
    for index, other in zip(unsure, others, strict=True):
        one = views[index]
        share = _odds(one, other) / (_odds(one, other) + _odds(other, one))
        poses[index] = Pose(one, other, 1 - share) if share >= 0.5 else Pose(other, one, share)
    return poses


def first_readings(rgb: Bytes, peaks: Sequence[Peak], network: Network) -> list[CropReading]:
    """Read each of the finder's frames, or the one across it if only that shows a number."""
    views = read_crops(rgb, [peak.frame for peak in peaks], network)
    turned = {
        index: Frame(frame.x, frame.y, frame.angle_rad + math.pi / 2, frame.length_px, frame.height_px)
        for index, (frame, strength) in enumerate(peaks)
        if strength > WORTH_TURNING
        and views[index].verdict <= 0.5
        and frame.length_px <= SQUARISH * frame.height_px
    }
    for index, across in zip(turned, read_crops(rgb, list(turned.values()), network), strict=True):
        if across.verdict > 0.9:
            views[index] = across
    return views


def _odds(ahead: CropReading, behind: CropReading) -> float:
    agreement = float(ahead.kinds[CropKind.NUMBER]) * float(behind.kinds[CropKind.UPSIDE_DOWN])
    return math.sqrt(agreement + 1e-12) * (1 + UPRIGHT_BIAS * math.cos(ahead.better.angle_rad))
