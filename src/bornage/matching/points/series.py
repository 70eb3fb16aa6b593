"""The sheets of a job, as border points need them."""

from collections.abc import Sequence

import numpy as np

from bornage.arrays import Ints
from bornage.detection.categories import OUTDATED
from bornage.ingestion import Sheet
from bornage.matching.points.ground import Ground, accuracy_px
from bornage.matching.points.marks import Marks
from bornage.matching.points.merging import same_points, winners, with_lone_corners


class Series:
    """Each array has a value for each sheet."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets, self.crs = sheets, sheets[0].georeference.crs
        self.ground = Ground(self.crs)
        self.names = np.array([*(sheet.name for sheet in sheets), None], object)
        """The last is for the points on no sheet."""
        self.pixels = np.array([self.ground.pixel(sheet) for sheet in sheets])
        self.metres = self.pixels / np.array([sheet.pixel_m for sheet in sheets], float)
        """The length of a metre in the ground's plane."""
        scales = np.array([sheet.scale for sheet in sheets], float)
        self.fineness = -(self.pixels if np.isnan(scales).any() else scales)

    def best_marks(self, marks: Marks) -> Ints:
        """For each mark, the one that stands for its point: struck out, or drawn, or at a finer scale."""
        sheet = marks["sheet"]
        placed = np.array([each.georeference.method != "none" for each in self.sheets])[sheet]
        accuracies_px = np.array([accuracy_px(each) for each in self.sheets])
        reaches = np.maximum(accuracies_px[sheet], marks["radius_px"]) * self.pixels[sheet]
        groups = -1 - np.arange(len(marks))
        seen = self.ground.flat(marks["xy"][placed]), sheet[placed], reaches[placed]
        groups[placed] = with_lone_corners(same_points(*seen), *seen, marks["drawn"][placed])
        return winners(
            groups, marks["category"] == OUTDATED, marks["drawn"], self.fineness[sheet], marks["score"]
        )
