"""Border points on generated sheets, whose symbols have the places, classes and sizes of Fribourg's."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import bornage
from benchmarks.canton import SEED, Drawn, draw_sheets
from benchmarks.real import rings_and_crosses
from bornage.arrays import Floats
from bornage.evaluation import PointScores, read_truth, score_points
from bornage.generator.sampling import Rng

SHIFT_MM = 3 * 1.85
"""Three times the diameter of the usual marker."""
WAVE_MM = 600
"""The shift swells, fades and turns over this length of paper, which is a sheet's."""
UNSEEN_SEED = 1911
"""No threshold was chosen on its sheets, as some were on those of `SEED`."""


def fribourg_sheets(
    shared: Path, scratch: Path, boxes: list[str] | None = None, seed: int = SEED
) -> list[Drawn]:
    return draw_sheets(read_truth(shared / "fribourg-survey"), scratch, boxes, seed)


def score(sheets: list[Drawn], *, shifted: bool = False, models: Path | None = None) -> PointScores:
    """Vectorizes each sheet with its true points, bare of their classes, as the survey."""
    pairs = []
    for sheet in sheets:
        points = sheet.truth.points
        if shifted:
            moved = _shifted(Rng((SEED, int(points.index[0]), 1)), points.get_coordinates().to_numpy(), sheet)
            points = points.set_geometry(shapely.points(moved), crs=points.crs)
        survey = sheet.scan.with_suffix(".survey.gpkg")
        points[["geometry"]].to_file(survey)
        layers = bornage.vectorize(sheet.scan, survey=survey, scale=sheet.scale, models=models)
        scores = score_points(layers, replace(sheet.truth, points=points))
        assert not scores.off_sheets
        pairs.append(scores.pairs)
    return PointScores(pd.concat(pairs, ignore_index=True))


def struck_yet_delivered(sheets: list[Drawn], models: Path | None = None) -> tuple[int, int]:
    """How many struck-out symbols come out as a ring or cross when there is no survey, and of how many."""
    delivered, struck = 0, 0
    for sheet in sheets:
        symbols = sheet.truth.symbols
        if (outdated := symbols["category"].str.startswith("0")).any():
            points = rings_and_crosses(bornage.vectorize(sheet.scan, scale=sheet.scale, models=models))
            holder = symbols.centroid.sindex.nearest(points.geometry, max_distance=sheet.scale / 2000)[1]
            delivered += outdated.iloc[np.unique(holder)].sum()
            struck += outdated.sum()
    return int(delivered), int(struck)


def _shifted(rng: Rng, xy: Floats, sheet: Drawn) -> Floats:
    """Moves points smoothly, the farthest by `SHIFT_MM`."""
    mm_m = sheet.scale / 1000
    waves = [xy @ rng.heading() / (WAVE_MM * mm_m) * math.tau + rng.between(0, math.tau) for _ in "xy"]
    shift = rng.heading() + 0.5 * np.sin(np.column_stack(waves))
    return xy + shift * SHIFT_MM * mm_m / np.hypot(*shift.T).max()


def main(shared: Path, scratch: Path, models: Path | None = None) -> None:
    sheets = fribourg_sheets(shared, scratch, seed=UNSEEN_SEED)
    plain = score(sheets, models=models).overall
    print(f"{len(sheets)} generated sheets, {sum(sheet.megapixels for sheet in sheets):.0f} megapixels\n")
    print(f"{plain}\n")
    # The study leaves out the black crosses, of which there are three.
    print(f"macro F1 (target 0.95): {plain.without('3n').macro.f1:.3f}; with 3n {plain.macro.f1:.3f}")
    print(f"recall of 5n (target 0.90): {plain.classes['5n'].recall:.3f}", flush=True)
    print("struck out, yet delivered as valid: {} of {}".format(*struck_yet_delivered(sheets, models)))
    moved = score(sheets, shifted=True, models=models).overall
    print(
        f"macro F1 with the survey shifted by up to {SHIFT_MM:.1f} mm (target 0.92): "
        f"{moved.without('3n').macro.f1:.3f}; with 3n {moved.macro.f1:.3f}"
    )
