"""The areas with outlined symbols that Mask R-CNN learns from and is scored on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from bornage.arrays import Bytes, Floats, Geometries
from bornage.detection import Symbols
from bornage.detection.categories import INKS, SIGNS
from bornage.detection.maskrcnn import as_seen
from bornage.evaluation import Confusion
from bornage.evaluation.confusion import BACKGROUND
from bornage.evaluation.points import pair_nearest
from bornage.generator.canvas import fill
from bornage.generator.sampling import Rng
from bornage.models.balance import PAPER_LEVEL
from bornage.tiling import Box
from bornage.training.border_points.canton import Canton, TrueSheet
from bornage.training.plans.heatmaps import turned_crop
from bornage.training.plans.spec import retouch


@dataclass(frozen=True)
class Area:
    """A box as the network sees it, with bare paper outside."""

    plan: str
    rgb: Bytes
    outlines: Geometries
    categories: NDArray[np.str_]

    def crop(self, dice: Rng, size_px: int) -> tuple[Bytes, list[Floats], NDArray[np.str_]]:
        """Turned and retouched but never zoomed, since size tells marker from plug."""
        middle = dice.rng.random(2) * self.rgb.shape[1::-1]
        centres = shapely.get_coordinates(shapely.centroid(self.outlines))
        if dice.odds(0.7):
            middle = centres[dice.count(0, len(centres) - 1)] + dice.rng.uniform(-0.4, 0.4, 2) * size_px
        close = np.hypot(*(centres - middle).T) < size_px
        corners, owners = shapely.get_coordinates(self.outlines[close], return_index=True)
        rgb, corners = turned_crop(self.rgb, corners, middle, size_px, dice.between(0, math.tau), 1)
        outlines = [corners[owners == index] for index in range(close.sum())]
        shown = np.array(
            [np.abs(each.mean(axis=0) - size_px / 2).max() < size_px / 2 for each in outlines], bool
        )
        return (
            retouch(dice, rgb),
            [outlines[each] for each in np.flatnonzero(shown)],
            self.categories[close][shown],
        )

    def compared(self, found: Symbols, classes: list[str]) -> Confusion:
        """A detection is that of the outline that holds its centre. Both may lack a partner."""
        names = {(SIGNS[name[0]], INKS[name[1]]): name for name in classes}
        given = np.array([names[pair] for pair in zip(found.signs, found.inks, strict=True)], str)
        radii = np.sqrt(shapely.area(self.outlines) / np.pi)
        true, met = pair_nearest(shapely.centroid(self.outlines), shapely.points(found.xy), radii)
        missed, extra = np.delete(self.categories, true).tolist(), np.delete(given, met).tolist()
        return Confusion.of(
            self.categories[true].tolist() + missed + [BACKGROUND] * len(extra),
            given[met].tolist() + [BACKGROUND] * len(missed) + extra,
        )


def areas_of(canton: Canton) -> list[Area]:
    return [area for sheet in canton.sheets() for area in _areas(sheet)]


def _areas(true: TrueSheet) -> Iterator[Area]:
    """Where the truth has no boxes, the whole sheet is taken to be outlined."""
    symbols, boxes = true.truth.symbols, true.truth.outlined_boxes.geometry
    for box in boxes if len(true.truth.boxes) else [true.sheet.outline]:
        box, own = box & true.sheet.outline.envelope, symbols[symbols.intersects(box)]
        if own.empty:
            continue
        left, top, right, bottom = np.floor(box.bounds).astype(int).tolist()
        rgb, zoom = as_seen(true.reader.tile(Box(left, top, right + 1, bottom + 1), 0).rgb, true.sheet)
        placing = [zoom[0], 0, 0, zoom[1], -left * zoom[0], -top * zoom[1]]
        inside = np.zeros(rgb.shape[:2], np.uint8)
        fill(inside, shapely.affinity.affine_transform(box, placing), 1)
        rgb[inside == 0] = PAPER_LEVEL
        outlines = own.convex_hull.simplify(0.1).affine_transform(placing).to_numpy()
        yield Area(true.plan, rgb, outlines, own["category"].to_numpy(str))
