"""Accuracy on generated sheets that no network has seen."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from bornage.evaluation import match_faces
from bornage.generator import generate_plan
from bornage.pipeline.run import run
from bornage.settings import Settings
from bornage.tiling import Grid
from bornage.training.classifiers.samples import plan_samples
from bornage.vectorization import NOTHING, build_graph

SEEDS = range(1000, 1020)
SIZE_PX = (1600, 1200)
MOVED = Grid(size_px=768, shift_px=352)


def main(_: Path, scratch: Path) -> None:
    """Prints how many faces and parcels are met, and whether the tile grid moves any."""
    faces, parcels, distances, changed = [], [], [], []
    for seed in SEEDS:
        plan = generate_plan(seed, *SIZE_PX, whole_sheet=True)
        Image.fromarray(plan.rgb).save(scratch / "plan.png", compress_level=1)
        layers, moved = (run(scratch / "plan.png", Settings(), grid=grid).layers for grid in (None, MOVED))
        found, owned, again = (
            shapely.transform(layer.geometry.to_numpy(), lambda xy: xy * (1, -1))
            for layer in (layers["faces"], layers["parcels"], moved["faces"])
        )
        matches = match_faces(plan.faces, found)
        faces.append((len(matches.true), len(plan.faces)))
        parcels.append((len(match_faces(plan.parcels, owned, 0.9).true), len(plan.parcels)))
        distances += list(matches.hausdorff)
        same = (match_faces(found, again).hausdorff < 0.1).sum()
        changed.append((max(len(found), len(again)) - same, len(found)))
    for what, counts in (
        ("faces met at IoU 0.7 (target 0.98)", faces),
        ("parcels met at IoU 0.9 (target 0.95)", parcels),
        ("faces that another tile grid moves by 0.1 px (target 0)", changed),
    ):
        part, whole = np.sum(counts, axis=0)
        median = np.median([each / max(every, 1) for each, every in counts])
        print(f"{what}: {part} of {whole}, {part / whole:.3f}; on the median sheet {median:.3f}")
    print(f"median Hausdorff distance (target 1.5 px): {np.median(distances):.2f} px")
    calibration(scratch)


def calibration(scratch: Path) -> None:
    """Prints, for varied plans, how many of the kept and rejected lines of each probability are true."""
    scores, truths = [], []
    for sample in plan_samples(SEEDS, scratch / "samples"):
        graph = build_graph(
            sample.maps, sample.labels, partial(replace, sample.symbols), sample.sheet.outline
        )
        inner = (graph.sides != NOTHING).all(axis=1)
        lines = shapely.segmentize(np.append(graph.edges[inner], graph.rejected), 3)
        xy, line = shapely.get_coordinates(lines, return_index=True)
        true = shapely.STRtree([shapely.LineString(path) for path in sample.lines])
        near = np.unique(true.query(shapely.points(xy), "dwithin", 3.5)[0])
        truths += list(np.bincount(line[near], minlength=len(lines)) > 0.6 * np.bincount(line))
        scores += [*graph.edge_scores[inner], *graph.rejected_scores]
    for low, high in pairwise((0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)):
        own = np.array(truths)[(np.array(scores) > low) & (np.array(scores) <= high)]
        print(f"lines of probability {low} to {high}: {own.mean():.2f} of {len(own)} are true")
