"""Accuracy on the real sheets, by their own judge, against the targets."""

import json
import operator
import subprocess
import sys
from pathlib import Path

import pandas as pd
import shapely
from PIL import Image

import bornage
from bornage.layers import Layers
from bornage.output import write_layers

EVERY_SHEET = ("valid_coverage >= 1", "median_vertices <= 12")
TARGETS = {
    "venice": (
        *("faces_found >= 0.98", "faces_iou >= 0.94", "face_count <= 420"),
        *("numbers_read >= 0.96", "numbers_right >= 0.96", "parcels_numbered >= 0.94", "roles_right >= 0.95"),
    ),
    "blajan": (
        *(
            "numbers_alone >= 0.97",
            "buildings_found >= 0.88",
            "buildings_area_iou >= 0.85",
            "face_count <= 380",
        ),
        *("numbers_read >= 0.85", "numbers_right >= 0.90", "parcels_numbered >= 0.80", "roles_right >= 0.95"),
    ),
    "geneva-urban": (
        "numbers_read >= 0.92",
        "numbers_right >= 0.92",
        "parcels_numbered >= 0.90",
        "roles_right >= 0.95",
    ),
    "geneva-town": (
        "numbers_read >= 0.75",
        "numbers_right >= 0.85",
        "parcels_numbered >= 0.70",
        "roles_right >= 0.95",
    ),
    "geneva-rural": ("lines_f1 >= 0.96",),
    "carouge": ("classes_miou >= 0.75",),
    "fribourg": ("symbols_found >= 0.87", "symbols_classified >= 0.87", "symbols_right >= 0.85"),
    "paris-test": (),
}
BLAJAN_MAP = shapely.box(1850, -3500, 4400, -900)
"""Around the village. The frame, rose, scale bar and cartouche lie outside it."""


def scan_of(sheet: Path) -> Path:
    return min(sheet.glob("scan.*"))


def score(sheet: Path, layers: Layers, scratch: Path) -> dict[str, float]:
    write_layers(layers, scratch / "result.gpkg", overwrite=True)
    return judged(sheet.parent, sheet, scratch / "result.gpkg")


def judged(plans: Path, sheet: Path, result: Path) -> dict[str, float]:
    command = [sys.executable, "-B", plans / "score.py", sheet, result]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def misses(figures: dict[str, float], targets: tuple[str, ...]) -> list[str]:
    compare = {">=": operator.ge, "<=": operator.le}
    parts = [(target, *target.split()) for target in targets]
    return [target for target, name, sign, bound in parts if not compare[sign](figures[name], float(bound))]


def resized(sheet: Path, factor: float, scratch: Path) -> Layers:
    """The result for the scan at another size, brought back to the truth's pixels."""
    with Image.open(scan_of(sheet)) as scan:
        size = [round(side * factor) for side in scan.size]
        scan.resize(size, Image.Resampling.LANCZOS).save(scratch / "resized.png", compress_level=1)
        back = scan.width / size[0], scan.height / size[1]
    layers = bornage.vectorize(scratch / "resized.png")
    return {name: layer.set_geometry(layer.scale(*back, origin=(0, 0))) for name, layer in layers.items()}


def rings_and_crosses(layers: Layers) -> pd.DataFrame:
    points = layers["border_points"]
    return points[~points["category"].isin(["5n", "undetermined"])]


def named_crops(shared: Path) -> dict[str, bool]:
    """For each picture of one ring or cross: is that all that is found, with the right shape and colour?"""

    def look(category: str) -> str:
        return category[:2].replace("2", "1")  # with no scale, a plug is a ring like any other

    return {
        crop.stem: [*map(look, rings_and_crosses(bornage.vectorize(crop))["category"])] == [look(crop.stem)]
        for crop in sorted((shared / "looks" / "fribourg-symbols").glob("[123]*"))
    }


def main(shared: Path, scratch: Path) -> None:
    def show(name: str, figures: dict[str, float], targets: tuple[str, ...]) -> None:
        print(
            name,
            json.dumps(figures),
            *(f"\n  MISSED {miss}" for miss in misses(figures, targets)),
            flush=True,
        )

    results = {}
    for name, targets in TARGETS.items():
        results[name] = bornage.vectorize(scan_of(shared / "plans" / name))
        show(name, score(shared / "plans" / name, results[name], scratch), (*EVERY_SHEET, *targets))
    venice = shared / "plans" / "venice"
    for factor in (2, 0.7):
        show(
            f"venice ×{factor}",
            score(venice, resized(venice, factor, scratch), scratch),
            ("faces_found >= 0.95",),
        )
    print("blajan, faces from its furniture:", (~results["blajan"]["faces"].within(BLAJAN_MAP)).sum())
    print(
        "geneva-urban, features of parcel 80:", (results["geneva-urban"]["parcels"]["number"] == "80").sum()
    )

    for name in ("venice", "blajan"):
        print(f"{name}, rings and crosses:", len(rings_and_crosses(results[name])))
    print("single symbols:", named_crops(shared))
