"""The labelled windows that the HOG and colour classifier learns from."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bornage.arrays import Bytes, Mask
from bornage.detection.categories import OUTDATED, pixel_mm
from bornage.detection.features import WINDOW_MM, windows_at
from bornage.generator.sampling import Rng
from bornage.tiling import Box
from bornage.training.border_points.canton import Canton
from bornage.training.dataset import SEED


@dataclass(frozen=True)
class Windows:
    rgb: list[Bytes]
    categories: NDArray[np.str_]
    plans: NDArray[np.str_]
    copies: Mask
    """Those that augmentation made. They are learnt from, and never scored."""

    @classmethod
    def of(cls, canton: Canton) -> "Windows":
        rgb, categories, plans = [], [], []
        for each in canton.sheets():
            points = each.truth.points[each.truth.points["category"] != OUTDATED]
            reach_px = int(WINDOW_MM / pixel_mm(each.sheet)) + 1
            for xy in points.get_coordinates().to_numpy():
                x, y = xy.astype(int).tolist()
                around = each.reader.tile(Box(x, y, x, y), reach_px).rgb
                rgb += windows_at(around, xy[None] - (x, y) + reach_px, each.sheet)
            categories += points["category"].tolist()
            plans += [each.plan] * len(points)
        return cls(rgb, np.array(categories, str), np.array(plans, str), np.zeros(len(rgb), bool))

    def __getitem__(self, chosen: Mask) -> "Windows":
        rgb = [self.rgb[index] for index in np.flatnonzero(chosen)]
        return Windows(rgb, self.categories[chosen], self.plans[chosen], self.copies[chosen])

    def augmented(self) -> "Windows":
        """With a copy of each, recoloured and flipped."""
        dice = Rng(SEED)
        copies = [cv2.flip(_recoloured(dice, window), dice.count(0, 1)) for window in self.rgb]
        categories, plans = (np.tile(each, 2) for each in (self.categories, self.plans))
        return Windows(self.rgb + copies, categories, plans, np.repeat([False, True], len(copies)))


def _recoloured(dice: Rng, window: Bytes) -> Bytes:
    """Darker, lighter, redder, or with its contrast equalised in part."""
    way = dice.pick(("darker", "lighter", "redder", "equalised"))
    if way == "redder":
        return np.asarray(cv2.transform(window, np.diag((1, 0.92, 0.92))))
    if way != "equalised":  # it is the ink that differs between plans, since all paper was made white
        depth = dice.between(1.1, 1.5) if way == "darker" else dice.between(0.5, 0.85)
        return np.asarray(cv2.addWeighted(window, depth, window, 0, 255 * (1 - depth)))
    light, *chroma = cv2.split(cv2.cvtColor(window, cv2.COLOR_RGB2YCrCb))
    # In full, it would turn the grain of a bare window into ink.
    light = cv2.addWeighted(light, 0.85, cv2.equalizeHist(light), 0.15, 0)
    return np.asarray(cv2.cvtColor(cv2.merge([light, *chroma]), cv2.COLOR_YCrCb2RGB))
