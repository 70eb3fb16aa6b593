"""Fine-tuning on real sheets: what it gains, and what it forgets. It takes about half an hour."""

import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import shapely
from geopandas import GeoDataFrame
from PIL import Image

import bornage
from benchmarks.generated import SEEDS, SIZE_PX
from benchmarks.real import scan_of, score
from bornage.evaluation import match_faces
from bornage.evaluation.numbers import RIGHT, number_verdicts
from bornage.evaluation.pixel_grid import pixel_grids
from bornage.evaluation.result_layers import sheet_features
from bornage.evaluation.sources import read_truth_table
from bornage.generator import generate_plan
from bornage.layers import Layers

PARIS_MINUTES, BLAJAN_MINUTES = 10, 5
PARIS_TARGET = 0.55


def tune(task: str, scan: Path, truth: Path, models: Path, minutes: float) -> None:
    command = ["train", task, "--scan", scan, "--truth", truth, "-o", models, "--minutes", str(minutes)]
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "bornage", *command], check=True, stdout=sys.stderr)
    print(f"{task} on {truth.name}: asked for {minutes} minutes, took {(time.monotonic() - began) / 60:.1f}")


def compare(sheet: Path, models: Path, scratch: Path, *names: str) -> None:
    """Prints some of the judge's figures, with the shipped models and then with the tuned ones."""
    before, after = (
        score(sheet, bornage.vectorize(scan_of(sheet), models=each), scratch) for each in (None, models)
    )
    for name in names:
        print(f"{sheet.name:12} {name:18} {before[name]:7} {after[name]:7}", flush=True)


def compare_generated(models: Path, scratch: Path, seeds: range = SEEDS) -> None:
    """Prints the share of true faces that are met at IoU 0.7, before and after."""
    counts = []
    for seed in seeds:
        plan = generate_plan(seed, *SIZE_PX, whole_sheet=True)
        Image.fromarray(plan.rgb).save(scratch / "plan.png", compress_level=1)
        true = shapely.transform(plan.faces, lambda xy: xy * (1, -1))
        found = (bornage.vectorize(scratch / "plan.png", models=each)["faces"] for each in (None, models))
        counts.append([len(true), *(len(match_faces(true, each.geometry.to_numpy()).true) for each in found)])
    total, before, after = map(sum, zip(*counts, strict=True))
    print(f"{'generated':12} {f'of {total} faces':18} {before / total:7.3f} {after / total:7.3f}")


def number_errors(layers: Layers, truth: Path, half: shapely.Polygon) -> int:
    """The true numbers that are missed or misread in a part of the sheet, and the false ones there."""
    (page,) = pixel_grids(layers["sheets"])
    true, found = (sheet_features(each, page).numbers for each in (read_truth_table(truth), layers))
    verdicts: GeoDataFrame = number_verdicts(true, found[found["legible"]], page.box)
    return int((verdicts.intersects(half) & (verdicts["verdict"] != RIGHT)).sum())


def halves(sheet: Path, scratch: Path) -> dict[str, tuple[Path, shapely.Polygon]]:
    """For each half of the numbers their table, and the rest of the sheet."""
    table = pd.read_csv(sheet / "numbers.csv", dtype={"text": str})
    middle = table["x"].median()
    parts = {"west": (table["x"] < middle, (middle, 10**5)), "east": (table["x"] >= middle, (0, middle))}
    for name, (rows, _) in parts.items():
        table[rows].to_csv(scratch / f"{name}.csv", index=False)
    return {
        name: (scratch / f"{name}.csv", shapely.box(left, 0, right, 10**5))
        for name, (_, (left, right)) in parts.items()
    }


def main(shared: Path, scratch: Path) -> None:
    plans, models = shared / "plans", scratch / "paris"
    tune("lines", scan_of(plans / "paris-train"), plans / "paris-train" / "lines.png", models, PARIS_MINUTES)
    print(f"sheet        figure              before   after   (target for shapes_pq: {PARIS_TARGET})")
    compare(plans / "paris-test", models, scratch, "shapes_pq", "lines_f1")
    compare(plans / "venice", models, scratch, "faces_found", "faces_iou", "face_count")
    compare(plans / "blajan", models, scratch, "buildings_found", "numbers_alone", "face_count")
    compare_generated(models, scratch)

    blajan = plans / "blajan"
    for name, (table, rest) in halves(blajan, scratch).items():
        tune("numbers", scan_of(blajan), table, models := scratch / name, BLAJAN_MINUTES)
        for context in (True, False):
            before, after = (
                number_errors(
                    bornage.vectorize(scan_of(blajan), models=each, context=context),
                    blajan / "numbers.csv",
                    rest,
                )
                for each in (None, models)
            )
            print(f"other half, context {context}: {before} errors, then {after} (target: a third fewer)")
        compare(plans / "venice", models, scratch, "numbers_read", "numbers_right")
