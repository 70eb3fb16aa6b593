"""Teaches the segmentation network the boundaries and classes of a user's plans."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor
from torch.nn import functional

from bornage.arrays import Bytes, Geometries
from bornage.evaluation.features import UNKNOWN, SheetFeatures
from bornage.evaluation.pixels import LineCounts, compare_lines, rasterized, shared_pixels, windows
from bornage.evaluation.shapes import Panoptic, class_figures, class_pixels, line_figures
from bornage.generator.canvas import trace
from bornage.generator.sampling import Rng
from bornage.ingestion import Tile
from bornage.legend import Cover
from bornage.models.engine import Network
from bornage.segmentation import SheetMaps, segment
from bornage.segmentation.segment import FIRST_MARK
from bornage.tiling import Box
from bornage.training.dataset import disk_array
from bornage.training.outcome import Scores
from bornage.training.plans.heatmaps import turned_crop
from bornage.training.plans.lines import CROP_PX, SCENE_PX, line_target
from bornage.training.plans.spec import Scene
from bornage.training.tuning.drift import Drift
from bornage.training.tuning.samples import PAPER, Sample
from bornage.training.tuning.task import FineTuningTask, scene_boxes
from bornage.vectorization.boundaries import learned_scorer, select_boundaries, traced_strokes
from bornage.vectorization.coverage import enclose
from bornage.vectorization.evidence import face_votes
from bornage.vectorization.line_fitting import linework

RIM_PX = 3
"""So much is not taught of the edge of true faces: a result closes them where no line is drawn."""
BARE_WORTH = 0.03
"""Of a known pixel, beside one on a line, when a scene is chosen."""
MAPPED = UNKNOWN - 1
"""The cover of a closed face that has no class: anything but margin."""
CONTEXT_PX = 32
"""A square is vectorized with this much around it, since lines are not traced up to an edge."""
MIDDLE_LEVEL = 200
RIDGE_WEIGHT = 2.0
CAUTION = 0.8
"""In log-odds. On real sheets a doubtful line is mostly hatching or lettering, and makes false faces."""


def lined(sample: Sample) -> Geometries:
    """What the truth has to teach."""
    truth = sample.truth
    return truth.lines if len(truth.lines) else truth.faces[truth.covers != UNKNOWN]


class TunedLines(FineTuningTask):
    least_gain = 0.01
    kept_share = 0.7
    drifts = (
        Drift(0, slice(1), 10),
        Drift(1, slice(len(Cover)), 1),
        Drift(1, slice(len(Cover), FIRST_MARK), 0.1),
        Drift(1, slice(FIRST_MARK, FIRST_MARK + 1), 8),
    )

    def own_scenes(self, sample: Sample) -> Iterator[tuple[Scene, float]]:
        truth, area = sample.truth, _traced_area(sample.truth)
        known = sample.taught(area if truth.cut else area.buffer(-RIM_PX, join_style="bevel"))
        closed = (truth.covers == UNKNOWN) & shapely.contains_properly(truth.area, truth.faces)
        truth = replace(truth, covers=np.where(closed, MAPPED, truth.covers))
        line, cover, ink = pictures = disk_array((3, *known.shape))
        pictures[1:] = UNKNOWN
        for box in windows(area, 1024):
            here = box.within(sample.box)
            line[here], cover[here], ink[here] = _painted(truth, box, known[here])
        nowhere = np.zeros((SCENE_PX, SCENE_PX), np.uint8)
        no_hooks = nowhere + UNKNOWN
        for box in scene_boxes(known, SCENE_PX, CROP_PX):
            here, core = (each.within(sample.box) for each in (box, box.grown(-CROP_PX // 2)))
            worth = np.count_nonzero(line[core]) + BARE_WORTH * np.count_nonzero(known[core])
            sure = known[here] if len(sample.truth.lines) else nowhere
            yield (sample.rgb[here], line[here], cover[here], ink[here], no_hooks, sure), worth

    def varied(self, rng: Rng, scene: Scene) -> Scene:
        """A few sheets show each direction of line beside only a few kinds of lettering and hatching."""
        if rng.odds(0.5):
            return scene
        middle = rng.uniform(0.8 * CROP_PX, SCENE_PX - 0.8 * CROP_PX, 2)
        view = np.empty((0, 2)), middle, CROP_PX, rng.between(0, math.tau), rng.size(0.9, 1.15)
        ways = (cv2.INTER_CUBIC, cv2.INTER_LINEAR, *[cv2.INTER_NEAREST] * 4)
        return tuple(turned_crop(picture, *view, way)[0] for picture, way in zip(scene, ways, strict=True))

    def errors(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        line, cover, *rest, known = truth
        mapped, own = cover == MAPPED, slice(self.own_crops)
        logits = torch.cat([outputs[0][own] + CAUTION, outputs[0][own.stop :]]).float()
        usual = super().errors((logits, outputs[1]), (line, cover.masked_fill(mapped, UNKNOWN), *rest, known))
        classes = outputs[1][:, : len(Cover)].float()
        inside = classes[:, Cover.MARGIN + 1 :].logsumexp(1) - classes.logsumexp(1)
        ridges = _ridge_loss(logits[own, 0], line[own], known[own])
        return usual + RIDGE_WEIGHT * ridges - 0.3 * (inside * mapped).mean()

    @cached_property
    def _cells(self) -> list[tuple[Sample, Box, SheetFeatures]]:
        return [
            (sample, box, sample.truth.within(shapely.box(*box) & _traced_area(sample.truth)))
            for sample in self.samples
            for box in sample.held
        ]

    def score(self, model: Network) -> Scores:
        """Of the faces that vectorization makes, since one gap in a line may lose two."""
        lines, shapes, classes = LineCounts(), Panoptic(), np.zeros((len(Cover), len(Cover)), int)
        for sample, box, truth in self._cells:
            found = _vectorized(sample.tile(box.grown(CONTEXT_PX)), sample.outline, model).within(truth.area)
            shared = shared_pixels(truth, found.faces)
            classes += class_pixels(shared, truth, found)
            if len(sample.truth.lines):
                shapes += Panoptic.of(shared, found)
                inner = SheetFeatures(truth.area.buffer(-RIM_PX, join_style="bevel"), truth.lines)
                lines += compare_lines(inner, found.lines)
        scores = {"panoptic quality": shapes.quality, "F1 of the lines": line_figures(lines)["f1"] or 0.0}
        scores = scores if lines.true else {}
        if classes.any():
            scores["IoU of the classes"] = class_figures(classes)["mean"]["iou"] or 0.0
        return {"overall": fmean(scores.values() or [0]), **scores}


def _ridge_loss(logits: Tensor, line: Tensor, known: Tensor) -> Tensor:
    """1 less the F1 of the lines within a pixel.

    A hand traces up to a pixel beside the ink. Judged pixel by pixel alone, the network hedges with faint
    lines, and vectorization doubts those.
    """
    found, middles = logits.sigmoid() * known, (line > MIDDLE_LEVEL) * known.float()
    highest, near = (functional.max_pool2d(each, 3, 1, 1) for each in (found, middles))
    recall = ((highest * middles).sum() + 1) / (middles.sum() + 1)
    precision = ((found * near).sum() + 1) / (found.sum() + 1)
    return 1 - 2 * precision * recall / (precision + recall)


def _traced_area(truth: SheetFeatures) -> shapely.Geometry:
    """Beyond its outermost lines, a mask may be black only because nobody has traced there."""
    if not len(truth.lines):
        return truth.area
    return truth.area & shapely.multilinestrings(truth.lines).convex_hull.buffer(2 * RIM_PX)


def _painted(truth: SheetFeatures, box: Box, known: Bytes) -> tuple[Bytes, Bytes, Bytes]:
    """The line, cover and ink of a window."""
    near = shapely.STRtree(truth.lines).query(shapely.box(*box.grown(RIM_PX)))
    paths = [shapely.get_coordinates(line) - box[:2] for line in truth.lines[near]]
    ink = np.full_like(known, UNKNOWN)
    for path, colour in zip(paths, truth.inks[near].tolist(), strict=True):
        trace(ink, [path], colour, 3)
    cover = np.append(truth.covers, UNKNOWN).astype(np.uint8)[rasterized(truth.faces, box)]
    cover[known == 0], ink[known == 0] = UNKNOWN, UNKNOWN
    return line_target(paths, known.shape) * known, cover, ink


def _vectorized(tile: Tile, outline: shapely.Geometry, model: Network) -> SheetFeatures:
    """The steps of vectorization that need no whole sheet: a square has no margin and no graticule."""
    outline &= shapely.box(*tile.box)
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        maps = SheetMaps(Path(scratch))
        maps.add(segment(tile, PAPER, model))
        traced, _ = traced_strokes(maps, (), outline)
        strokes = select_boundaries(traced, maps, (), outline, learned_scorer()).strokes
        coverage = enclose(linework(strokes, outline), outline)
        votes = face_votes(coverage.faces, maps).close
    covers = votes[:, Cover.UNBUILT : len(Cover)].argmax(axis=1) + Cover.UNBUILT
    return SheetFeatures(
        lines=coverage.edges, inks=np.full(len(coverage.edges), UNKNOWN), faces=coverage.faces, covers=covers
    )
