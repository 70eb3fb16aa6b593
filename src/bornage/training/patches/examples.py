"""The labelled patches of a set of sheets: cut out, split for validation, and augmented."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from bornage.arrays import Bytes, Ints, Mask
from bornage.cropping import crop_matrix, warp
from bornage.errors import TableError
from bornage.generator.sampling import Rng
from bornage.ingestion import Sheet
from bornage.patches.cutting import LARGEST_PX, Window, describe, open_pixels, scan_pixel_m, with_context
from bornage.patches.ids import by_name, find_sheet, with_stems
from bornage.patches.labels import LabelWarning, Patch
from bornage.patches.metadata import metadata_of
from bornage.patches.model import InputGeometry
from bornage.patches.options import Length
from bornage.tiling import ALIGNMENT_PX, Box
from bornage.training.dataset import disk_array, validation_split

PATCH_SIDES_PX = (96, 224)
"""A patch is seen at about its own resolution, within these."""
SLACK_PX = 8
"""What is cut beyond the context, for the augmentation to move into."""
FEWEST_SHEETS, STRIPS = 3, 6
"""With fewer sheets, each is cut into this many strips for the validation split."""
MOST_CLASSES = 100
SIZE_SPREAD = 1.25
"""Patches of one size in metres differ less than this."""


@dataclass(frozen=True)
class Example:
    """One labelled patch of a sheet."""

    sheet: Path
    box: Box
    """The patch at its full size, even where the sheet's edge cuts it."""
    label: str


def labels_by_sheet(labels: Mapping[Patch, str], sheets: Sequence[Path]) -> dict[Path, dict[Box, str]]:
    """Group labels by their sheet's file, and warn of those whose sheet is missing."""
    known = with_stems(by_name(sheets))
    files = {name: find_sheet(name, known) for name in {name for name, _ in labels}}
    matched: dict[Path, dict[Box, str]] = defaultdict(dict)
    for (name, box), label in sorted(labels.items()):
        if path := files[name]:
            matched[path][box] = label
    if missing := sorted(name for name, path in files.items() if not path):
        named = ", ".join(missing[:3]) + (f" and {len(missing) - 3} more" if len(missing) > 3 else "")
        if not matched:
            raise TableError(f"the labels are for sheets that are not among --sheets: {named}")
        lost = len(labels) - sum(map(len, matched.values()))
        warnings.warn(f"Left out, as their sheets are missing: {lost} labels of {named}", LabelWarning, 2)
    return matched


def gather_examples(
    labels: Mapping[Path, Mapping[Box, str]], size: Length | None, crs: str | None, metadata: Path | None
) -> tuple[list[Example], Length, float]:
    """Return the examples, the size at which `predict` is to cut, and their usual side in pixels."""
    sheets = {path: describe(path, metadata_of(path, metadata), crs) for path in labels}
    sides = {path: _full_sides(sheets[path], list(boxes)) for path, boxes in labels.items()}
    usual = Counter(filter(None, sides.values())).most_common(1)
    fallback = (
        usual[0][0] if usual else (max(max(b.width, b.height) for own in labels.values() for b in own),) * 2
    )
    examples = [
        Example(path, _completed(box, sheets[path], sides[path] or fallback), label)
        for path, own in labels.items()
        for box, label in own.items()
    ]
    if not 2 <= (classes := len({example.label for example in examples})) <= MOST_CLASSES:
        raise TableError(f"training needs 2 to {MOST_CLASSES} different labels, and these have {classes}")
    side_px = median(example.box.width for example in examples)
    return examples, size or _size(examples, sheets), side_px


def _full_sides(sheet: Sheet, boxes: Sequence[Box]) -> tuple[int, int] | None:
    """The commonest width and height of the patches that no edge cuts."""
    width, height = sheet.scan_width_px, sheet.scan_height_px
    for box in boxes:
        if box.left >= width or box.top >= height or max(box.width, box.height) > LARGEST_PX:
            raise TableError(
                f"the labelled patch {tuple(box)} does not fit the {width} × {height} px of {sheet.source}: "
                "give the sheet at the size at which it was labelled"
            )
    inner = Counter((box.width, box.height) for box in boxes if box.right != width and box.bottom != height)
    return inner.most_common(1)[0][0] if inner else None


def _completed(box: Box, sheet: Sheet, sides: tuple[int, int]) -> Box:
    right = max(box.right, box.left + sides[0]) if box.right == sheet.scan_width_px else box.right
    bottom = max(box.bottom, box.top + sides[1]) if box.bottom == sheet.scan_height_px else box.bottom
    return Box(box.left, box.top, right, bottom)


def _size(examples: Sequence[Example], sheets: Mapping[Path, Sheet]) -> Length:
    """In pixels if the patches all have the same, and otherwise in metres."""
    widths = sorted({example.box.width for example in examples})
    if len(widths) == 1:
        return Length(widths[0], "px")
    if all(sheet.pixel_m for sheet in sheets.values()):
        metres = [example.box.width * scan_pixel_m(sheets[example.sheet])[0] for example in examples]
        if max(metres) < SIZE_SPREAD * min(metres):
            return Length(float(f"{median(metres):.2g}"), "m")
    raise TableError(
        f"the labelled patches are {widths[0]} to {widths[-1]} px wide: say with --size how to cut sheets "
        "for this model, such as --size 100m"
    )


def choose_geometry(size: Length, side_px: float, context: float) -> InputGeometry:
    """Choose the network's input size, at about the patches' own resolution."""
    seen_px = float(np.clip(side_px, *PATCH_SIDES_PX)) * (1 + 2 * context)
    return InputGeometry(size, context, round(seen_px / ALIGNMENT_PX) * ALIGNMENT_PX)


def cut_pictures(
    examples: Sequence[Example], indices: Ints, geometry: InputGeometry, slack_px: int = 0
) -> tuple[Bytes, Ints]:
    """Cut out the examples that are not wholly masked, and return their pictures and indices."""
    view_px = geometry.view_px + 2 * slack_px
    context = geometry.context + slack_px / geometry.view_px * (1 + 2 * geometry.context)
    pictures, kept = disk_array((len(indices), view_px, view_px, 3)), list[int]()
    for path, own in groupby(indices, lambda index: examples[index].sheet):
        with open_pixels(path) as pixels:
            for index in own:
                window = Window.of(pixels, box := with_context(examples[index].box, context))
                if window.shown[examples[index].box.within(box)].any():
                    pictures[len(kept)] = window.view(box, view_px)
                    kept.append(index)
    return pictures[: len(kept)], np.array(kept, int)


def held_back(examples: Sequence[Example], share: float) -> Mask:
    """Choose the examples to validate on: whole sheets, or strips if there are too few sheets."""
    groups = np.unique([str(example.sheet) for example in examples], return_inverse=True)[1]
    if groups.max() + 1 < FEWEST_SHEETS:
        tops = np.array([example.box.top for example in examples])
        groups = groups * STRIPS + np.searchsorted(np.sort(tops), tops) * STRIPS // len(tops)
    labels = np.array([example.label for example in examples])
    return validation_split(groups, labels[:, None] == np.unique(labels), share, seed=0)


COARSE_SHARE = 0.5
"""MapReader reduces its patches of about 100 px to 50."""
SHIFT_PX = 3
"""A larger shift would often move a labelled thing out of its patch."""
STRETCH, TILT_RAD = 0.06, 0.12
LEVELS = np.arange(256)[:, None, None] / 255


def augmented(wide: Bytes, rng: Rng, degrade: float) -> Bytes:
    """Return a random view of a picture cut with `SLACK_PX`. `degrade` is the odds of blur and coarsening."""
    side = len(wide) - 2 * SLACK_PX
    centre = len(wide) / 2 + rng.integers(-SHIFT_PX, SHIFT_PX + 1, 2)
    angle_rad, steps_px = rng.count(0, 3) * math.pi / 2, np.array([rng.sign(), 1.0])
    if rng.odds(0.5):
        angle_rad += rng.between(-TILT_RAD, TILT_RAD)
        steps_px *= 1 + rng.uniform(-STRETCH, STRETCH, 2)
    view = warp(wide, crop_matrix(centre, (side, side), angle_rad, steps_px), (side, side), fill=None)
    if rng.odds(degrade):
        view = cv2.GaussianBlur(view, (0, 0), rng.between(0.3, 1))
    if rng.odds(degrade):
        coarse = cv2.resize(view, None, fx=COARSE_SHARE, fy=COARSE_SHARE, interpolation=cv2.INTER_AREA)
        view = cv2.resize(coarse, (side, side))
    tint = np.exp(rng.normal(0, 0.03, 3) + rng.about(0.05))
    curve = np.clip(255 * LEVELS ** np.exp(rng.about(0.2)) * tint, 0, 255).astype(np.uint8)
    toned: Bytes = cv2.LUT(view, curve)
    return toned
