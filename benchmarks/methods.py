"""The three methods for border points side by side. It trains two of them, which takes half an hour."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.canton import Drawn, write_truth
from benchmarks.symbols import fribourg_sheets, score
from bornage.detection import load_detector
from bornage.ingestion import open_sheet
from bornage.tiling import Grid

MINUTES = 14
TRIALS = 6
BACKBONE_VARIABLE = "BORNAGE_RESNET18"
"""Names the safetensors file of an ImageNet ResNet-18. Without it, Mask R-CNN starts from nothing."""


def split(sheets: list[Drawn]) -> tuple[list[Drawn], list[Drawn]]:
    """The sheets to learn from, and those of every third plan of each scale, to score."""
    plans = sorted({(sheet.scale, sheet.plan) for sheet in sheets})[::3]
    scored = [sheet for sheet in sheets if (sheet.scale, sheet.plan) in plans]
    return [sheet for sheet in sheets if (sheet.scale, sheet.plan) not in plans], scored


def seconds_a_megapixel(sheets: list[Drawn], models: Path | None) -> float:
    """The CPU time of detection alone."""
    detector, grid, seconds = load_detector(models, surveyed=True), Grid(), 0.0
    for drawn in sheets:
        with open_sheet(drawn.scan) as reader:
            sheet = replace(reader.sheet, scale=drawn.scale)
            survey_px = sheet.from_map(drawn.truth.points.get_coordinates().to_numpy())
            for tile in (reader.tile(box, grid.halo_px) for box in reader.boxes(grid)):
                began = time.process_time()
                detector.detect(tile, sheet, survey_px)
                seconds += time.process_time() - began
    return seconds / sum(drawn.megapixels for drawn in sheets)


def train(sheets: list[Drawn], truth: Path, models: Path, options: list[str]) -> float:
    """Runs the command, and gives its CPU minutes."""
    command = [sys.executable, "-m", "bornage", "train", "symbols", "-o", models, "--truth", truth, *options]
    before = os.times()
    subprocess.run([*command, "--scan", *(sheet.scan for sheet in sheets)], check=True, stdout=sys.stderr)
    after = os.times()
    return (after.children_user + after.children_system - before.children_user - before.children_system) / 60


def main(shared: Path, scratch: Path) -> None:
    learnt, scored = split(fribourg_sheets(shared, scratch))
    truth = write_truth(learnt, scratch / "truth.gpkg")
    start = ["--start", os.environ[BACKBONE_VARIABLE]] if BACKBONE_VARIABLE in os.environ else []
    methods = {
        "network": [],
        "hog-single": ["--method", "hog", "--single", "--trials", str(TRIALS)],
        "hog-double": ["--method", "hog", "--double", "--trials", str(TRIALS)],
        "maskrcnn": ["--method", "maskrcnn", "--backbone", "resnet18", "--minutes", str(MINUTES), *start],
    }
    for what, sheets in (("learnt from", learnt), ("scored on", scored)):
        points = sum(len(sheet.truth.points) for sheet in sheets)
        print(f"{what} {len({sheet.plan for sheet in sheets})} generated plans with {points} points")
    print("method      macro F1  precision  recall  recall of 5n  training, CPU min  CPU s a megapixel")
    for name, options in methods.items():
        models = scratch / name if options else None
        training = f"{train(learnt, truth, models, options):.1f}" if models else "shipped"
        confusion = score(scored, models=models).overall.without("3n")
        print(f"{name}\n{confusion}\n", file=sys.stderr)
        macro = confusion.macro
        print(
            f"{name:10}  {macro.f1:8.3f}  {macro.precision:9.3f}  {macro.recall:6.3f}  "
            f"{confusion.classes['5n'].recall:12.3f}  {training:>17}  "
            f"{seconds_a_megapixel(scored[::3], models):17.3f}",
            flush=True,
        )
