"""Compares found border points with true ones."""

from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats, Geometries, Ints
from bornage.correspondence import greedy_pairs
from bornage.detection.symbols import OUTDATED
from bornage.errors import TableError
from bornage.evaluation.confusion import Confusion, figures_table
from bornage.evaluation.stdl import PointTruth
from bornage.layers import Layers
from bornage.layers.points import UNDETERMINED

REACH_MM = 2.0
"""A survey point may lie this far from its symbol's centre: about half the largest symbol on paper."""
REACH_PX = 20
"""The reach in pixels, where the scale or the unit of the map is unknown."""


@dataclass(frozen=True)
class PointScores:
    """Holds the true border points, each paired with the category that was found for it."""

    pairs: GeoDataFrame
    """Each true point on the sheets, with its `sheet`, its `category` and the one that was `found`."""
    off_sheets: int = 0
    """How many true points lie on no sheet of the result, and are left out."""

    @property
    def overall(self) -> Confusion:
        """The confusion matrix of all sheets together."""
        return Confusion.of(self.pairs["category"], self.pairs["found"])

    @property
    def sheets(self) -> dict[str, Confusion]:
        """The confusion matrix of each sheet."""
        return {name: PointScores(pairs).overall for name, pairs in self.pairs.groupby("sheet")}

    def as_dict(self) -> dict[str, object]:
        """Return the figures, overall and by sheet, in JSON's types."""
        sheets = {name: confusion.as_dict() for name, confusion in self.sheets.items()}
        return {**self.overall.as_dict(), "off_sheets": self.off_sheets, "sheets": sheets}

    def __str__(self) -> str:
        sheets = figures_table("sheet", {name: confusion.macro for name, confusion in self.sheets.items()})
        left_out = f"\n\nTrue points on no sheet, left out: {self.off_sheets}" if self.off_sheets else ""
        return f"{self.overall}\n\n{sheets}{left_out}"


def score_points(result: Layers, truth: PointTruth) -> PointScores:
    """Score a result's border points. A true point with no found one in reach is undetermined.

    As in the study, a found point with no true one is not counted, and where a survey was given only its
    points are.
    """
    found, sheets = result["border_points"], result["sheets"]
    if found["survey_id"].notna().any():
        found = found[found["survey_id"].notna()]
    points = truth.in_crs(sheets.crs).points
    points = points[points["category"] != OUTDATED]
    rows, under = sheets.sindex.query(points.geometry, predicate="intersects")
    rows, first = np.unique(rows, return_index=True)
    if not len(rows):
        raise TableError("no true point lies on a sheet of the result")
    pairs, under = points.iloc[rows].reset_index(drop=True), sheets.iloc[under[first]].reset_index(drop=True)
    true, given = _paired(pairs, found, under)
    pairs["found"], pairs["sheet"] = UNDETERMINED, under["sheet"]
    pairs.loc[true, "found"] = found["category"].to_numpy()[given]
    pairs.loc[true, "sheet"] = found["sheet"].to_numpy()[given]
    pairs["sheet"] = pairs["sheet"].fillna(under["sheet"])
    return PointScores(pairs, len(points) - len(pairs))


def pair_nearest(one: Geometries, other: Geometries, reach: Floats | float) -> tuple[Ints, Ints]:
    """Pair shapes one to one within a reach, the closest first, and return the indices of both sides."""
    near = shapely.STRtree(other).query(one, predicate="dwithin", distance=reach)
    return greedy_pairs(*near[:, np.argsort(shapely.distance(one[near[0]], other[near[1]]), kind="stable")])


def _paired(true: GeoDataFrame, found: GeoDataFrame, sheets: GeoDataFrame) -> tuple[Ints, Ints]:
    """`sheets` has the sheet under each true point."""
    if sheets.crs and sheets.crs.axis_info[0].unit_name != "metre":
        local = sheets.estimate_utm_crs()
        true, found, sheets = (table.to_crs(local) for table in (true, found, sheets))
    reach = REACH_PX * np.sqrt(sheets.area / sheets["width_px"] / sheets["height_px"])
    if sheets.crs:
        reach = (true["scale"].fillna(sheets["scale"].astype(float)) * REACH_MM / 1000).fillna(reach)
    return pair_nearest(true.geometry.to_numpy(), found.geometry.to_numpy(), reach.to_numpy(float))
