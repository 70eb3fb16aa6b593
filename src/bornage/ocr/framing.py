"""Lets the reader straighten the finder's frames, and tell which way up they read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bornage.arrays import Bytes
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.ocr.reader import Glance, Sight, glance

UPRIGHT_BIAS = 0.8
"""Most sheets are scanned the right way up. At this value, 66 is 9 times as likely as 99 upside down."""
SQUARISH = 1.8
"""A frame that is no longer than this many heights may have been laid across its number."""


@dataclass(frozen=True)
class Pose:
    """A frame seen both ways up."""

    ahead: Glance
    """In the likelier direction."""
    behind: Glance
    flip: float
    """The probability that the other direction is the right one."""

    @property
    def verdict(self) -> float:
        """The probability that this is a number, by the reader alone."""
        return 1 - math.sqrt(self.ahead.sights[Sight.OTHER] * self.behind.sights[Sight.OTHER])


def pose(rgb: Bytes, frames: Sequence[Frame], network: Network) -> list[Pose]:
    glances = glance(rgb, [way for frame in frames for way in (frame, frame.flipped())], network)
    poses = []
    for one, other in zip(glances[::2], glances[1::2], strict=True):
        share = _odds(one, other) / (_odds(one, other) + _odds(other, one))
        poses.append(Pose(one, other, 1 - share) if share >= 0.5 else Pose(other, one, share))
    return poses


def first_poses(rgb: Bytes, frames: Sequence[Frame], network: Network) -> list[Pose]:
    """The pose of each of the finder's frames, or of the one across it if only that shows a number."""
    poses = pose(rgb, frames, network)
    turned = {
        index: Frame(frame.x, frame.y, frame.angle_rad + math.pi / 2, frame.length_px, frame.height_px)
        for index, frame in enumerate(frames)
        if poses[index].verdict <= 0.5 and frame.length_px <= SQUARISH * frame.height_px
    }
    for index, across in zip(turned, pose(rgb, list(turned.values()), network), strict=True):
        if across.verdict > 0.9:
            poses[index] = across
    return poses


def _odds(ahead: Glance, behind: Glance) -> float:
    agreement = float(ahead.sights[Sight.NUMBER]) * float(behind.sights[Sight.UPSIDE_DOWN])
    return math.sqrt(agreement + 1e-12) * (1 + UPRIGHT_BIAS * math.cos(ahead.better.angle_rad))
