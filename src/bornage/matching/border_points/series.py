"""The sheets of a job, as border points need them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bornage.arrays import Floats, Ints, Mask
from bornage.detection.categories import OUTDATED
from bornage.ingestion import Sheet
from bornage.matching.border_points.marks import Marks
from bornage.matching.border_points.merging import same_points, winners
from bornage.matching.border_points.plane import MetricPlane
from bornage.matching.precision import SheetPrecision, accuracy_px


class Series:
    """Each array has a value for each sheet."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets, self.crs = sheets, sheets[0].georeference.crs
        self.ground = MetricPlane(self.crs)
        self.names = np.array([*(sheet.name for sheet in sheets), None], object)
        """The last is for the points on no sheet."""
        self.pixels = np.array([self.ground.pixel(sheet) for sheet in sheets])
        self.metres = self.pixels / np.array([sheet.pixel_m for sheet in sheets], float)
        """The length of a metre in the ground's plane."""
        self._fineness = [SheetPrecision.of(sheet) for sheet in sheets]
        self._accuracies_px = np.array([accuracy_px(sheet) for sheet in sheets])
        self._placed = np.array([sheet.georeference.is_placed for sheet in sheets])

    def fineness(self, groups: Ints, sheets: Ints) -> Ints:
        """For each row, 0 less the rows of its group whose sheet has a finer scale."""
        rows = pd.DataFrame({"group": groups, "sheet": sheets}).reset_index()
        rows = rows[rows.duplicated("group", keep=False)]
        pairs = rows.merge(rows, on="group")
        keys = pairs["sheet_y"].to_numpy() * len(self.sheets) + pairs["sheet_x"].to_numpy()
        distinct, pair = np.unique(keys, return_inverse=True)
        meeting = zip(*divmod(distinct, len(self.sheets)), strict=True)
        finer = np.array([self._fineness[one].beats(self._fineness[other]) for one, other in meeting], bool)
        return -np.bincount(pairs["index_x"][finer[pair]], minlength=len(groups))

    def seen(self, marks: Marks) -> tuple[Mask, Floats, Floats]:
        """Which marks have a place on the ground, those places, and how far off each may be."""
        placed = self._placed[marks["sheet"]]
        sheet = marks["sheet"][placed]
        reaches = np.maximum(self._accuracies_px[sheet], marks["radius_px"][placed]) * self.pixels[sheet]
        return placed, self.ground.flat(marks["xy"][placed]), reaches

    def best_marks(self, marks: Marks) -> Ints:
        """For each mark, the one that stands for its point: struck out, or drawn, or at a finer scale."""
        placed, xy, reaches = self.seen(marks)
        groups = -1 - np.arange(len(marks))
        groups[placed] = same_points(xy, marks["sheet"][placed], reaches)
        fineness = self.fineness(groups, marks["sheet"])
        return winners(groups, marks["category"] == OUTDATED, marks["drawn"], fineness, marks["score"])
