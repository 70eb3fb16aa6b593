"""Declares the options of training and detection, and checks them before anything heavy is loaded."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from bornage.errors import SettingsError, check_between
from bornage.objects.model import Method

LEAST_SCORE = 0.05
"""Weaker sightings are not kept at all."""


@dataclass(frozen=True)
class Recipe:
    """Holds the options of `bornage objects train`."""

    minutes: float = 10
    method: Method = "centres"
    resolution_m: float | None = None
    """The side of a working pixel on the ground. By default it follows from the size of the objects."""
    tile_m: float | None = None
    """The side of the tiles that get a verdict."""
    class_field: str | None = None
    merge: tuple[str, ...] = ()
    """Rules such as "village=Historical,Historical-Modern". A name alone merges all classes."""
    classes: tuple[str, ...] = ()
    """The classes to keep. If it is empty, all are kept."""
    area: Path | None = None
    """Polygons of the ground on which every object is labelled, if that is not all of the images."""
    crs: str | None = None
    hold_back: float = 0.15
    backbone: str | None = None
    pretrained: bool = True

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise SettingsError(f"--method is one of {', '.join(get_args(Method))}, not {self.method!r}")
        _check_positive({"minutes": self.minutes, "resolution": self.resolution_m, "tile-size": self.tile_m})
        check_between("hold-back", self.hold_back, 0, 0.5)
        _check_lists(self)


@dataclass(frozen=True)
class Options:
    """Holds the options of `bornage objects detect`. Those that are None come from the model's card."""

    threshold: float | None = None
    """The least score of an object."""
    verdict: float | None = None
    """The score above which a tile counts as showing one: 0.2 for a detector, 0.5 for the classifier."""
    resolution_m: float | None = None
    merge: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    crs: str | None = None

    def __post_init__(self) -> None:
        _check_positive({"resolution": self.resolution_m})
        check_between("threshold", self.threshold, LEAST_SCORE, 1)
        check_between("verdict", self.verdict, LEAST_SCORE, 1)
        _check_lists(self)


def _check_positive(values: dict[str, float | None]) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise SettingsError(f"--{name} must be a positive number, not {value:g}")


def _check_lists(options: Recipe | Options) -> None:
    """From Python they may come as one text, or as any sequence."""
    for name in ("merge", "classes"):
        given = getattr(options, name)
        object.__setattr__(options, name, (given,) if isinstance(given, str) else tuple(given or ()))
