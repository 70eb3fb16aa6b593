"""Trains detectron2's Mask R-CNN on the outlined symbols of a canton's scans."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import torch
from detectron2.structures import Boxes, Instances, PolygonMasks
from numpy.typing import NDArray
from torch import nn

from bornage.arrays import Bytes, Floats, Geometries
from bornage.detection import TASK, Symbols
from bornage.detection.maskrcnn import OUTPUTS, PIXEL_MM, MaskDetector, network_input
from bornage.detection.symbols import INK_OF_CODE, KIND_OF_CODE
from bornage.errors import ModelError, TableError
from bornage.evaluation import Confusion
from bornage.evaluation.confusion import BACKGROUND
from bornage.evaluation.points import pair_nearest
from bornage.generator.canvas import fill
from bornage.generator.sampling import Rng
from bornage.models.balance import PAPER_LEVEL
from bornage.models.card import STATE_FILE, Card
from bornage.models.engine import OnnxNetwork
from bornage.tiling import Box
from bornage.training.border_points import rcnn
from bornage.training.border_points.canton import (
    Canton,
    TrueSheet,
    held_out_plans,
    learnable_categories,
    log,
    write_evaluation,
)
from bornage.training.dataset import Dataset
from bornage.training.export import read_weights
from bornage.training.optimiser import Optimiser
from bornage.training.plans.heatmaps import turned_crop
from bornage.training.plans.spec import retouch
from bornage.training.trainer import train


@dataclass(frozen=True)
class Area:
    """A box of outlined symbols at the network's resolution, with bare paper outside."""

    plan: str
    rgb: Bytes
    outlines: Geometries
    categories: NDArray[np.str_]

    def crop(self, rng: Rng, size_px: int) -> tuple[Bytes, list[Floats], NDArray[np.str_]]:
        """Return a rotated crop with its outlines and categories.

        It is never zoomed, as size tells plugs apart.
        """
        middle = rng.random(2) * self.rgb.shape[1::-1]
        centres = shapely.get_coordinates(shapely.centroid(self.outlines))
        if rng.odds(0.7):
            middle = centres[rng.count(0, len(centres) - 1)] + rng.uniform(-0.4, 0.4, 2) * size_px
        close = np.hypot(*(centres - middle).T) < size_px
        corners, owners = shapely.get_coordinates(self.outlines[close], return_index=True)
        rgb, corners = turned_crop(self.rgb, corners, middle, size_px, rng.between(0, math.tau), 1)
        outlines = [corners[owners == index] for index in range(close.sum())]
        shown = np.array(
            [np.abs(each.mean(axis=0) - size_px / 2).max() < size_px / 2 for each in outlines], bool
        )
        return (
            retouch(rng, rgb),
            [outlines[each] for each in np.flatnonzero(shown)],
            self.categories[close][shown],
        )

    def compared(self, found: Symbols, classes: list[str]) -> Confusion:
        """Return the confusion matrix of detections, each paired with the outline that holds its centre."""
        names = {(KIND_OF_CODE[name[0]], INK_OF_CODE[name[1]]): name for name in classes}
        given = np.array([names[pair] for pair in zip(found.signs, found.inks, strict=True)], str)
        radii = np.sqrt(shapely.area(self.outlines) / np.pi)
        true, met = pair_nearest(shapely.centroid(self.outlines), shapely.points(found.xy), radii)
        missed, extra = np.delete(self.categories, true).tolist(), np.delete(given, met).tolist()
        return Confusion.of(
            self.categories[true].tolist() + missed + [BACKGROUND] * len(extra),
            given[met].tolist() + [BACKGROUND] * len(missed) + extra,
        )


def areas_of(canton: Canton) -> list[Area]:
    """Return every area of a canton's scans in which symbols are outlined."""
    return [area for sheet in canton.sheets() for area in _areas(sheet)]


def _areas(true: TrueSheet) -> Iterator[Area]:
    """Where the truth has no boxes, the whole sheet is taken to be outlined."""
    symbols, boxes = true.truth.symbols, true.truth.outlined_boxes.geometry
    for box in boxes if len(true.truth.boxes) else [true.sheet.outline]:
        box, own = box & true.sheet.outline.envelope, symbols[symbols.intersects(box)]
        if own.empty:
            continue
        left, top, right, bottom = np.floor(box.bounds).astype(int).tolist()
        rgb, zoom = network_input(true.reader.tile(Box(left, top, right + 1, bottom + 1), 0).rgb, true.sheet)
        placing = [zoom[0], 0, 0, zoom[1], -left * zoom[0], -top * zoom[1]]
        inside = np.zeros(rgb.shape[:2], np.uint8)
        fill(inside, shapely.affinity.affine_transform(box, placing), 1)
        rgb[inside == 0] = PAPER_LEVEL
        outlines = own.convex_hull.simplify(0.1).affine_transform(placing).to_numpy()
        yield Area(true.plan, rgb, outlines, own["category"].to_numpy(str))


RATE = 0.01
STEPS = 7000


class _MaskRcnnTask(rcnn.DetectronTask):
    outputs = OUTPUTS
    warm_up_steps = 200

    def __init__(self, areas: list[Area], backbone: str, start: Path | None, *, resumed: bool) -> None:
        """`start` holds the weights to begin with, or the run that is `resumed`."""
        self._backbone, self._start, self._resumed = backbone, start, resumed
        self._design = rcnn.ARCHITECTURES[backbone]
        self._dataset = Dataset([area.rgb for area in areas], areas, [len(area.outlines) for area in areas])
        classes = learnable_categories(name for area in areas for name in area.categories.tolist())
        plans = sorted({area.plan for area in areas})
        self.identity = {"backbone": backbone, "classes": classes, "plans": plans}
        self.card = Card(
            task=TASK,
            version="",
            classes=classes,
            working_resolution=f"{PIXEL_MM} mm of paper to a pixel",
            training_data=f"The outlined symbols of the plans {', '.join(plans)}",
            licence="That of the scans, the truth and any starting weights",
            command="",
            method="maskrcnn",
            options={"backbone": backbone},
        )

    def network(self) -> nn.Module:
        """Return the network with its starting weights. Heads made for other classes start afresh."""
        weights = rcnn.as_detectron(read_weights(self._start)) if self._start else {}
        pretrained = any(name.endswith("running_mean") for name in weights)
        network = rcnn.build(self._design, len(self.card.classes), pretrained=pretrained)
        if not self._start:
            log.warning("with no --start the network begins from nothing, and needs far longer to learn")
        elif not self._resumed:
            own = network.state_dict()
            fitting = {
                name: each for name, each in weights.items() if name in own and own[name].shape == each.shape
            }
            if any(name.startswith(rcnn.BACKBONE) for name in own.keys() - fitting):
                raise ModelError(f"{self._start} holds no {self._backbone}: choose its own with --backbone")
            network.load_state_dict(fitting, strict=False)
        return network

    def optimiser(self, network: nn.Module) -> Optimiser:
        """Return SGD with momentum, as in the study."""
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        return Optimiser(torch.optim.SGD(weights, RATE, momentum=0.9, weight_decay=1e-4, fused=True))

    def batch(self, rng: Rng) -> Sequence[Any]:
        """Return random crops in detectron2's format."""
        areas = [self._dataset.targets[index] for index in self._dataset.draw(rng, self._design.crops)]
        return ([_example(rng, area, self._design.crop_px, self.card.classes) for area in areas],)

    def export(self, network: nn.Module, path: Path) -> None:
        """Write the ONNX file for one window."""
        rcnn.export(network, path)


def train_maskrcnn(
    canton: Canton,
    folder: Path,
    *,
    backbone: str = "resnet50",
    minutes: float = 60,
    steps: int = STEPS,
    start: Path | None = None,
    command: str = "",
) -> Card:
    """Trains until the run in `folder` has lasted `minutes` or `steps`. `start` is a safetensors file."""
    began = time.monotonic()
    if not (areas := areas_of(canton)):
        raise TableError("this method learns from outlined symbols, and the scans show none of the truth's")
    tested, resumed = held_out_plans(area.plan for area in areas), (folder / STATE_FILE).exists()
    learnt = [area for area in areas if area.plan not in tested]
    task = _MaskRcnnTask(learnt, backbone, folder / STATE_FILE if resumed else start, resumed=resumed)
    outcome = train(task, folder, minutes=minutes, steps=steps, command=command, began=began)
    card = replace(outcome.card, options={**task.card.options, "steps": outcome.kept_step})
    card.write(folder)
    _evaluate(folder, [area for area in areas if area.plan in tested], card.classes)
    return card


def _example(rng: Rng, area: Area, size_px: int, classes: list[str]) -> dict[str, Any]:
    rgb, outlines, categories = area.crop(rng, size_px)
    known = [
        (outline, classes.index(name))
        for outline, name in zip(outlines, categories, strict=True)
        if name in classes
    ]
    bounds = np.reshape([(outline.min(axis=0), outline.max(axis=0)) for outline, _ in known], (-1, 4))
    instances = Instances(
        (size_px, size_px),
        gt_boxes=Boxes(torch.from_numpy(bounds.clip(0, size_px))),
        gt_masks=PolygonMasks([[outline.ravel()] for outline, _ in known]),
        gt_classes=torch.tensor([index for _, index in known], dtype=torch.int64),
    )
    return {"image": torch.from_numpy(rgb).permute(2, 0, 1), "instances": instances}


def _evaluate(folder: Path, areas: list[Area], classes: list[str]) -> None:
    """Scores the exported network's outlines, before any matching."""
    if not areas:
        log.warning("with so few plans none is held out, and the model is not evaluated")
        return
    detector = MaskDetector(OnnxNetwork(TASK, OUTPUTS, folder))
    sheets: dict[str, Confusion] = {}
    for area in areas:
        found = detector.search(area.rgb, Box(0, 0, *area.rgb.shape[1::-1]))
        sheets[area.plan] = sheets.get(area.plan, Confusion({})) + area.compared(found, classes)
    overall = sum(sheets.values(), Confusion({}))
    log.info("On the held-out plans %s:\n%s", ", ".join(sheets), overall)
    write_evaluation(
        folder, {**overall.as_dict(), "sheets": {name: each.as_dict() for name, each in sheets.items()}}
    )
