"""Teaches the segmentation network the boundaries and classes of a user's plans."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
import shapely

from bornage.arrays import Bytes, Geometries
from bornage.detection import Symbols
from bornage.evaluation.drawing import UNKNOWN, Drawing
from bornage.evaluation.pixels import LineCounts, burnt, compare_lines, shared_pixels, windows
from bornage.evaluation.shapes import Panoptic, class_figures, class_pixels, line_figures
from bornage.generator.canvas import trace
from bornage.legend import Cover
from bornage.models.engine import Network
from bornage.segmentation import SheetMaps, segment
from bornage.tiling import Box
from bornage.training.lines import CROP_PX, SCENE_PX, line_target
from bornage.training.outcome import Scores
from bornage.training.subject import Scene
from bornage.training.tuning.ground import PAPER, Ground, spilled
from bornage.training.tuning.tuned import TunedTask, scene_boxes
from bornage.vectorization import build_graph

RIM_PX = 3
"""So much of the truth's edge is not taught: a line there may only say where the truth ends."""
BARE_WORTH = 0.01
"""Of a known pixel, beside one on a line, when a scene is chosen."""


def lined(ground: Ground) -> Geometries:
    """What the truth has to teach."""
    truth = ground.truth
    return truth.lines if len(truth.lines) else truth.faces[truth.covers != UNKNOWN]


class TunedLines(TunedTask):
    own_share = 5 / 8
    least_gain = 0.01

    def own_scenes(self, ground: Ground) -> Iterator[tuple[Scene, float]]:
        area = _traced_area(ground.truth)
        known = ground.taught(area.buffer(-RIM_PX, join_style="bevel"))
        line, cover, ink = pictures = spilled((3, *known.shape))
        pictures[1:] = UNKNOWN
        for box in windows(area, 1024):
            here = box.within(ground.box)
            line[here], cover[here], ink[here] = _painted(ground.truth, box, known[here])
        nowhere = np.zeros((SCENE_PX, SCENE_PX), np.uint8)
        no_hooks = nowhere + UNKNOWN
        for box in scene_boxes(known, SCENE_PX, CROP_PX):
            here, core = (each.within(ground.box) for each in (box, box.grown(-CROP_PX // 2)))
            worth = np.count_nonzero(line[core]) + BARE_WORTH * np.count_nonzero(known[core])
            sure = known[here] if len(ground.truth.lines) else nowhere
            yield (ground.rgb[here], line[here], cover[here], ink[here], no_hooks, sure), worth

    @cached_property
    def _cells(self) -> list[tuple[Ground, Box, Drawing]]:
        return [
            (ground, box, ground.truth.within(shapely.box(*box) & _traced_area(ground.truth)))
            for ground in self.grounds
            for box in ground.held
        ]

    def score(self, model: Network) -> Scores:
        """Of the faces that vectorization makes, since one gap in a line may lose two."""
        lines, shapes, classes = LineCounts(), Panoptic(), np.zeros((len(Cover), len(Cover)), int)
        for ground, box, truth in self._cells:
            found = _vectorized(ground, box, model).within(truth.area)
            shared = shared_pixels(truth, found.faces)
            classes += class_pixels(shared, truth, found)
            if len(ground.truth.lines):
                shapes += Panoptic.of(shared, found)
                inner = Drawing(truth.area.buffer(-RIM_PX, join_style="bevel"), truth.lines)
                lines += compare_lines(inner, found.lines)
        scores = {"panoptic quality": shapes.quality, "F1 of the lines": line_figures(lines)["f1"] or 0.0}
        scores = scores if lines.true else {}
        if classes.any():
            scores["IoU of the classes"] = class_figures(classes)["mean"]["iou"] or 0.0
        return {"overall": fmean(scores.values() or [0]), **scores}


def _traced_area(truth: Drawing) -> shapely.Geometry:
    """Beyond its outermost lines, a mask may be black only because nobody has traced there."""
    if not len(truth.lines):
        return truth.area
    return truth.area & shapely.multilinestrings(truth.lines).convex_hull.buffer(2 * RIM_PX)


def _painted(truth: Drawing, box: Box, known: Bytes) -> tuple[Bytes, Bytes, Bytes]:
    """The line, cover and ink of a window."""
    near = shapely.STRtree(truth.lines).query(shapely.box(*box.grown(RIM_PX)))
    paths = [shapely.get_coordinates(line) - box[:2] for line in truth.lines[near]]
    ink, classed = np.full_like(known, UNKNOWN), truth.covers != UNKNOWN
    for path, colour in zip(paths, truth.inks[near].tolist(), strict=True):
        trace(ink, [path], colour, 3)
    cover = np.append(truth.covers[classed], UNKNOWN).astype(np.uint8)[burnt(truth.faces[classed], box)]
    cover[known == 0], ink[known == 0] = UNKNOWN, UNKNOWN
    return line_target(paths, known.shape) * known, cover, ink


def _vectorized(ground: Ground, box: Box, model: Network) -> Drawing:
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        maps = SheetMaps(Path(scratch))
        maps.add(segment(ground.tile(box), PAPER, model))
        graph = build_graph(maps, (), Symbols(), shapely.box(*box) & ground.outline)
    return Drawing(lines=graph.edges, inks=graph.inks, faces=graph.faces, covers=graph.covers)
