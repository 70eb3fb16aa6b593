"""Computes the Geneva study's metrics for lines, classes and polygons, and panoptic quality."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import shapely

from bornage.arrays import Floats, Geometries, Ints
from bornage.correspondence import overlaps
from bornage.evaluation.features import UNKNOWN, SheetFeatures
from bornage.evaluation.pixels import NONE, LineCounts
from bornage.legend import Cover

MATCH_IOU = 0.7
"""The rule of the Geneva study. Above one half, no polygon can have two matches."""


@dataclass(frozen=True)
class FaceMatches:
    """Holds one entry for each pair of a true and a found polygon. Distances are in their own units."""

    true: Ints
    found: Ints
    iou: Floats
    hausdorff: Floats


def match_faces(
    truth: Geometries, found: Geometries, least_iou: float = MATCH_IOU, *, smoothing: float = 0
) -> FaceMatches:
    """Pair true and found polygons by IoU. For the Hausdorff distance, `smoothing` simplifies the truth."""
    pairs = overlaps(truth, found, least_share=least_iou / 2)
    pairs = pairs[pairs.iou >= least_iou]
    outlines = shapely.simplify(truth[pairs.first], smoothing)
    distances = shapely.hausdorff_distance(outlines, found[pairs.second], densify=0.25)
    return FaceMatches(pairs.first, pairs.second, pairs.iou, distances)


NamedFigures: TypeAlias = dict[str, float | None]
"""Figures by name. A figure is None where there is nothing to measure."""
SMOOTHING_PX = 0.75
"""Takes the steps of pixels out of an outline, which would make its Hausdorff distance slow."""


def share(part: float, whole: float) -> float:
    """Return `part` divided by `whole`, or 0 if the whole is 0."""
    return float(part / whole) if whole else 0.0


def line_figures(counts: LineCounts) -> NamedFigures:
    """Return the precision, recall, F1 and IoU of the lines."""
    precision, recall = share(counts.found_met, counts.found), share(counts.true_met, counts.true)
    f1 = share(2 * precision * recall, precision + recall)
    return {"precision": precision, "recall": recall, "f1": f1, "iou": share(counts.both, counts.either)}


def class_pixels(shared: pd.DataFrame, truth: SheetFeatures, found: SheetFeatures) -> Ints:
    """Return the confusion matrix of pixels, with a row for each true `Cover`. No face counts as margin."""
    true, given = truth.covers[shared["true"]], np.append(found.covers, Cover.MARGIN)[shared["found"]]
    matrix, known = np.zeros((len(Cover), len(Cover)), np.int64), true != UNKNOWN
    given = np.where(given == UNKNOWN, Cover.MARGIN, given)
    np.add.at(matrix, (true[known], given[known]), shared["pixels"].to_numpy()[known])
    return matrix


def class_figures(matrix: Ints) -> dict[str, NamedFigures]:
    """Return the pixel accuracy and IoU of each true class, of their mean, and of all pixels."""
    right, true, found = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    accuracy, iou = right / true.clip(1), right / (true + found - right).clip(1)
    rows: dict[str, NamedFigures] = {
        cover.name.lower(): {"pixel_accuracy": float(accuracy[cover]), "iou": float(iou[cover])}
        for cover in Cover
        if true[cover]
    }
    rows["mean"] = {"pixel_accuracy": float(accuracy[true > 0].mean()), "iou": float(iou[true > 0].mean())}
    return {**rows, "all": {"pixel_accuracy": float(right.sum() / true.sum()), "iou": None}}


@dataclass(frozen=True)
class Panoptic:
    """Holds the sums behind panoptic quality. Shapes match above IoU 0.5, within the true faces."""

    true: int = 0
    found: int = 0
    matched: int = 0
    iou_sum: float = 0.0

    @classmethod
    def of(cls, shared: pd.DataFrame, found: SheetFeatures) -> "Panoptic":
        """Match the faces from their table of `shared_pixels`."""
        true_px = shared.groupby("true")["pixels"].sum()
        shared = shared[shared["found"] != NONE]
        found_px = shared.groupby("found")["pixels"].sum()
        common = shared["pixels"].to_numpy()
        iou = common / (true_px[shared["true"]].to_numpy() + found_px[shared["found"]].to_numpy() - common)
        # A shape that lies mostly where the truth is silent, and matches nothing, is not known to be false.
        judged = 2 * found_px >= shapely.area(found.faces[found_px.index])
        judged |= found_px.index.isin(shared["found"][iou > 0.5])
        return cls(len(true_px), int(judged.sum()), int((iou > 0.5).sum()), float(iou[iou > 0.5].sum()))

    def __add__(self, other: "Panoptic") -> "Panoptic":
        return Panoptic(*(value + getattr(other, name) for name, value in vars(self).items()))

    @property
    def quality(self) -> float:
        """The panoptic quality: segmentation quality times recognition quality."""
        return share(2 * self.iou_sum, self.true + self.found)

    def figures(self) -> NamedFigures:
        """Return the three qualities and the counts of shapes."""
        recognition = share(2 * self.matched, self.true + self.found)
        parts = {"pq": self.quality, "sq": share(self.iou_sum, self.matched), "rq": recognition}
        return {**parts, "true": self.true, "found": self.found, "matched": self.matched}


def polygon_matches(truth: SheetFeatures, found: SheetFeatures, pixel_m: float | None) -> pd.DataFrame:
    """Return a row for each true face, with the face that was `found` at IoU 0.7, or `NONE`."""
    matches = match_faces(truth.faces, found.faces, smoothing=SMOOTHING_PX)
    table = pd.DataFrame(
        {"found": matches.found, "iou": matches.iou, "hausdorff_px": matches.hausdorff}, matches.true
    )
    table = table[~table.index.duplicated()].reindex(range(len(truth.faces)))
    return table.assign(
        found=table["found"].fillna(NONE).astype(int), hausdorff_m=table["hausdorff_px"] * (pixel_m or np.nan)
    )


def polygon_figures(matches: pd.DataFrame) -> NamedFigures:
    """Return the share of true faces that were matched, with their IoU and Hausdorff distance."""
    met = matches[matches["found"] != NONE]
    middles = {"mean_iou": met["iou"].mean()}
    middles |= {f"median_{name}": met[name].dropna().median() for name in ("hausdorff_px", "hausdorff_m")}
    counts = {"true": len(matches), "matched": len(met), "share": share(len(met), len(matches))}
    return {**counts, **{name: None if pd.isna(value) else float(value) for name, value in middles.items()}}
