"""Trains on some images and scores on others: mounds on maps, and buildings in orthophotos.

    python -m benchmarks.objects ../shared mounds buildings retinanet --minutes 10 --keep results/

The test images have no part in training, nor in choosing the threshold. Every label that touches one counts,
however little of it shows, as the box around that part.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, read_file

from bornage.evaluation.confusion import figures_table
from bornage.ingestion import describe_photo
from bornage.objects import detect, scoring
from bornage.objects.boxes import Boxes

MOUND_SHEET = "K-35-052-4_32635.tif"
MOUND_REACH_M = 40
RUNS = ("mounds", "buildings", "retinanet")


def score(objects: GeoDataFrame, images: list[Path], labels: list[Path], reach_m: float | None) -> str:
    truth = pd.concat([read_file(path).to_crs(objects.crs) for path in labels]).make_valid()
    rights, counts = {}, {}
    for path in images:
        true, own = truth.clip(describe_photo(path).footprint), objects[objects["sheet"] == path.stem]
        partners = scoring.match_boxes(
            _boxes(own.geometry, own["score"]), _boxes(true, np.ones(len(true))), reach_m
        )
        rights[path.stem], counts[path.stem] = partners >= 0, len(true)
    figures = {name: scoring.figures(right, counts[name]) for name, right in rights.items()}
    figures["all"] = scoring.figures(np.concatenate(list(rights.values())), sum(counts.values()))
    return figures_table("image", figures)


def _boxes(shapes, scores) -> Boxes:
    return Boxes(shapely.bounds(shapes.to_numpy()), np.zeros(len(shapes), int), np.asarray(scores, float))


def measure(run: str, shared: Path, folder: Path, minutes: float) -> None:
    from bornage.training.objects import train

    data = shared / ("patches/mounds" if run == "mounds" else "aerial/buildings")
    tested = sorted(data.glob(MOUND_SHEET if run == "mounds" else "*b.tif"))
    learnt, labels = sorted(set(data.glob("*.tif")) - set(tested)), sorted(data.glob("*.geojson"))
    began, method = time.monotonic(), "retinanet" if run == "retinanet" else "centres"
    outcome = train(learnt, labels, folder / run, minutes=minutes, method=method)
    trained = time.monotonic()
    objects = detect(tested, folder / run, folder / f"{run}.gpkg", overwrite=True)["objects"]
    print(
        f"### {run}\n\n{outcome.kept_step} steps in {(trained - began) / 60:.1f} minutes; "
        f"detection in {time.monotonic() - trained:.1f} s\n{outcome}\n"
    )
    print(score(objects, tested, labels, MOUND_REACH_M if run == "mounds" else None), "\n", flush=True)


def main(shared: Path, scratch: Path) -> None:
    for run in RUNS:
        measure(run, shared, scratch, 10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures the detection of mounds and buildings.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--keep", type=Path, help="a folder for the models and the results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.runs:
            measure(name, options.shared, options.keep or Path(scratch), options.minutes)
