"""Reads real sheets with masks of their covers, for the layout network and the face classifier."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.errors import SettingsError
from bornage.generator import Plan
from bornage.generator.canvas import fill
from bornage.generator.overviews import BACKING, MARGIN, Overview, bits
from bornage.legend import Cover

LONGEST_PX = 2200
"""Sheets are kept this large, so that parts of them can be seen more closely."""


def read_mask(folder: Path, scan: Path) -> Bytes:
    """Return the mask of a scan: a PNG of its name and of any size, with the `bits` of the allowed covers."""
    path = folder / f"{scan.stem}.png"
    mask: Bytes | None = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.is_file() else None
    if mask is None or mask.ndim != 2 or not 0 < mask.min() <= mask.max() <= bits(*Cover) | BACKING:
        raise SettingsError(f"{path} must be a grey PNG with values from 1 to {bits(*Cover) | BACKING}")
    return mask


def mask_of(plan: Plan) -> Bytes:
    """Return the mask of a generated plan."""
    mask = np.full(plan.rgb.shape[:2], MARGIN, np.uint8)
    for face, cover in zip(plan.faces, plan.covers.tolist(), strict=True):
        fill(mask, face, bits(cover))
    return mask


def masked_sheets(masks: Mapping[Path, Bytes]) -> list[Overview]:
    """Return each scan, reduced, with its mask at the same size."""
    sheets = []
    for scan, mask in masks.items():
        if (rgb := cv2.imread(str(scan), cv2.IMREAD_COLOR_RGB)) is None:
            raise SettingsError(f"{scan} is no JPEG, PNG or plain TIFF")
        share = min(LONGEST_PX / max(rgb.shape), 1)
        rgb = cv2.resize(rgb, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
        sheets.append(
            Overview(rgb, cv2.resize(mask, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))
        )
    return sheets
