"""Trains the Mask R-CNN of detectron2 on a canton's scans."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.structures import Boxes, Instances, PolygonMasks
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from bornage.detection import TASK
from bornage.detection.maskrcnn import OUTPUTS, PIXEL_MM, MaskDetector
from bornage.errors import ModelError, TableError
from bornage.evaluation import Confusion
from bornage.generator.sampling import Rng
from bornage.models.card import STATE_FILE, Card
from bornage.models.engine import OnnxNetwork
from bornage.tiling import Box
from bornage.training.border_points import rcnn
from bornage.training.border_points.canton import Canton, held_out, learnable, log, write_evaluation
from bornage.training.border_points.outlines import Area, areas_of
from bornage.training.dataset import Dataset
from bornage.training.export import read_weights
from bornage.training.optimiser import Optimiser
from bornage.training.task import Task
from bornage.training.trainer import train

RATE = 0.01
STEPS = 7000


class _Outlining(Task):
    outputs = OUTPUTS
    warm_up_steps = 200
    longest_gradient = 5.0
    bfloat16 = False

    def __init__(self, areas: list[Area], backbone: str, start: Path | None, *, resumed: bool) -> None:
        """`start` holds the weights to begin with, or the run that is `resumed`."""
        self._backbone, self._start, self._resumed = backbone, start, resumed
        self._design = rcnn.DESIGNS[backbone]
        self._dataset = Dataset([area.rgb for area in areas], areas, [len(area.outlines) for area in areas])
        classes = learnable(name for area in areas for name in area.categories.tolist())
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
        """Heads that were made for other classes start afresh."""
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
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        return Optimiser(torch.optim.SGD(weights, RATE, momentum=0.9, weight_decay=1e-4, fused=True))

    def batch(self, dice: Rng) -> Sequence[Any]:
        areas = [self._dataset.targets[index] for index in self._dataset.draw(dice, self._design.crops)]
        return ([_example(dice, area, self._design.crop_px, self.card.classes) for area in areas],)

    def forward(self, network: nn.Module, inputs: Any) -> Any:
        # detectron2 calls meshgrid in a way that torch means to drop.
        with EventStorage(), warnings.catch_warnings(action="ignore", category=UserWarning):
            return network(inputs)

    def loss(self, outputs: dict[str, Tensor], truth: Sequence[Any]) -> Tensor:
        return torch.stack(list(outputs.values())).sum()

    def export(self, network: nn.Module, path: Path) -> None:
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
    tested, resumed = held_out(area.plan for area in areas), (folder / STATE_FILE).exists()
    learnt = [area for area in areas if area.plan not in tested]
    task = _Outlining(learnt, backbone, folder / STATE_FILE if resumed else start, resumed=resumed)
    outcome = train(task, folder, minutes=minutes, steps=steps, command=command, began=began)
    card = replace(outcome.card, options={**task.card.options, "steps": outcome.kept_step})
    card.write(folder)
    _evaluate(folder, [area for area in areas if area.plan in tested], card.classes)
    return card


def _example(dice: Rng, area: Area, size_px: int, classes: list[str]) -> dict[str, Any]:
    rgb, outlines, categories = area.crop(dice, size_px)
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
