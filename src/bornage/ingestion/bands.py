"""Turns a raster's bands, however they are laid out, into 8-bit RGB."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from bornage.arrays import Bytes, Ints, Mask
from bornage.errors import ScanError
from bornage.ingestion.rasters import Dataset

Rgb: TypeAlias = tuple[int, int, int]

MIN_OPACITY = 0.25
"""Above the ringing of a JPEG-compressed alpha band, below the opacity of a see-through overlay."""
NEUTRAL_SPREAD = 8
"""A nodata colour whose channels are this close is black, grey or white, as ink and paper can be."""
DEPTH_STRIPS, DEPTH_STRIP_ROWS = 32, 8
"""The sample that tells how many of 16 bits are in use. Paper, the lightest thing, is in nearly any strip."""
STRAY_SHARE = 1e-4
"""This share of samples may be hot pixels, lighter than the true white."""


@dataclass(frozen=True)
class BandLayout:
    """Gives the meaning of a raster's bands, which count from 0."""

    colours: tuple[int, ...]
    """One grey or palette band; red, green and blue; or cyan, magenta, yellow and black."""
    levels: Bytes | None
    """The 8-bit value of each stored value, or its RGBA in a palette. None where they are the same."""
    alpha: int | None
    min_alpha: float
    nodata: int | None

    def rgb(self, bands: Ints) -> Bytes:
        """Return the colours of bands as they were read."""
        if self.levels is not None and self.levels.ndim == 2:
            return np.asarray(cv2.cvtColor(self.levels.take(bands[0], axis=0), cv2.COLOR_RGBA2RGB))
        planes = [bands[i] if self.levels is None else self.levels.take(bands[i]) for i in self.colours]
        if len(planes) == 4:
            planes = [cv2.multiply(255 - ink, 255 - planes[3], scale=1 / 255) for ink in planes[:3]]
        return np.asarray(cv2.merge(planes * 3 if len(planes) == 1 else planes))

    def valid(self, bands: Ints) -> Mask:
        """Return which pixels are neither transparent nor of a nodata value that no ink or paper has."""
        valid = np.ones(bands.shape[1:], bool)
        if self.alpha is not None:
            valid &= bands[self.alpha] >= self.min_alpha
        if self.levels is not None and self.levels.ndim == 2 and not self.levels[:, 3].all():
            valid &= self.levels[:, 3].take(bands[0]) > 0
        if self.nodata is not None and self.neutral_nodata_rgb is None:
            valid &= bands[0] != self.nodata
        return valid

    @property
    def neutral_nodata_rgb(self) -> Rgb | None:
        """The colour of nodata, if ink or paper could have it too."""
        if self.nodata is None:
            return None
        pixel = np.full((max(self.colours) + 1, 1, 1), self.nodata, np.uint8 if self.levels is None else int)
        red, green, blue = (int(value) for value in self.rgb(pixel)[0, 0])
        return (red, green, blue) if max(red, green, blue) - min(red, green, blue) <= NEUTRAL_SPREAD else None


def find_band_layout(
    dataset: Dataset, nodata: float | None, path: Path, *, photograph: bool = False
) -> BandLayout:
    """Return a raster's layout. A photograph of over 8 bits is stretched, as it has no paper to go by.

    GDAL takes its fourth band for opacity, but that is often infrared, so only 0 is no picture.
    """
    dtype = dataset.dtypes[0]
    if dtype not in ("uint8", "uint16"):
        raise ScanError(
            f"{path}: holds {dtype} measurements, such as elevations, and no picture; "
            "a scan has unsigned samples of 1 to 16 bits"
        )
    values = np.iinfo(dtype).max + 1
    key = int(nodata) if nodata is not None and 0 <= nodata < values and nodata % 1 == 0 else None
    roles = [role.name for role in dataset.colorinterp]
    colours = _colour_bands(roles)
    alpha = roles.index("alpha") if "alpha" in roles else None
    white, opaque = _full_scales(dataset, colours, alpha, key, stretched=photograph)
    levels: Bytes | None = None
    if roles[0] == "palette":
        colours, levels = (0,), _palette(dataset, values, key)
    elif dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
        levels = 255 - _ramp(values, white)
    elif (values, white) != (256, 255):
        levels = _ramp(values, white)
    return BandLayout(colours, levels, alpha, 1 if photograph else MIN_OPACITY * opaque, key)


def _colour_bands(roles: list[str]) -> tuple[int, ...]:
    for model in (("red", "green", "blue"), ("cyan", "magenta", "yellow", "black")):
        if set(model) <= set(roles):
            return tuple(roles.index(role) for role in model)
    unnamed = tuple(band for band, role in enumerate(roles) if role != "alpha") or (0,)
    return unnamed[:3] if len(unnamed) >= 3 else unnamed[:1]


def _ramp(values: int, white: int) -> Bytes:
    return np.asarray(np.rint(np.minimum(np.arange(values) / white, 1) * 255), np.uint8)


def _palette(dataset: Dataset, values: int, nodata: int | None) -> Bytes:
    palette = np.full((values, 4), 255, np.uint8)
    for index, colour in dataset.colormap(1).items():
        palette[index] = colour
    if nodata is not None:
        # GDAL shows nodata as a transparent entry, even where it is the ink or the paper.
        palette[nodata, 3] = 255
    return palette


def _full_scales(
    dataset: Dataset, colours: tuple[int, ...], alpha: int | None, nodata: int | None, *, stretched: bool
) -> tuple[int, int]:
    """Return the stored values of white and of full opacity."""
    declared = 2 ** int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) - 1
    if (declared and not stretched) or dataset.dtypes[0] == "uint8":
        return declared or 255, declared or 255
    height, width = dataset.shape
    tops = range(0, height, max(DEPTH_STRIP_ROWS, height // DEPTH_STRIPS))
    windows = [((top, min(top + DEPTH_STRIP_ROWS, height)), (0, width)) for top in tops]
    step = max(1, width // 2048)
    sample = np.concatenate([dataset.read(window=window)[:, :, ::step].copy() for window in windows], axis=1)
    picture = sample[list(colours)]
    if alpha is not None:
        picture = picture[:, sample[alpha] > 0]
    white = _full_scale(picture[(picture != nodata) & (picture > 0)], stretched=stretched)
    if len(colours) == 4 or dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
        # These store ink, not light, so a pale sheet says nothing of their range.
        white = 65535
    return white, 255 if alpha is None else _full_scale(sample[alpha][sample[alpha] > 0])


def _full_scale(samples: Ints, *, stretched: bool = False) -> int:
    """Return the lightest of the samples, or else the most that its bits can hold."""
    if not samples.size:
        return 65535
    lightest = max(255, int(np.quantile(samples, 1 - STRAY_SHARE)))
    return lightest if stretched else (1 << lightest.bit_length()) - 1
