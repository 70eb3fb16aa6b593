"""Trains the Mask R-CNN of detectron2 on a canton's scans."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.structures import Boxes, Instances, PolygonMasks
from detectron2.utils.events import EventStorage
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bornage.detection import TASK
from bornage.detection.maskrcnn import OUTPUTS, PIXEL_MM, MaskDetector
from bornage.errors import ModelError, OutputError, TableError
from bornage.evaluation import Confusion
from bornage.generator.chance import Dice
from bornage.models.card import CHECKPOINT_FILE, NETWORK_FILE, STATE_FILE, Card, version_of
from bornage.models.engine import OnnxNetwork
from bornage.tiling import Box
from bornage.training import rcnn
from bornage.training.canton import SEED, Canton, held_out, learnable, log, write_evaluation
from bornage.training.optimiser import Optimiser
from bornage.training.outlines import Area, areas_of
from bornage.training.trainer import COOLING_SHARE, Run

RUN_FILE = "training.json"
RATE = 0.01
STEPS = 7000
WARM_UP_STEPS = 200
LONGEST_GRADIENT = 5.0


class _Momentum(Optimiser):
    def __init__(self, network: nn.Module) -> None:
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._parts = (torch.optim.SGD(weights, momentum=0.9, weight_decay=1e-4, fused=True),)

    def step(self, share_of_peak: float) -> None:
        (part,) = self._parts
        part.param_groups[0]["lr"] = RATE * share_of_peak
        part.step()
        part.zero_grad()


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
    weights = _read(start) if start else {}
    if not (areas := areas_of(canton)):
        raise TableError("this method learns from outlined symbols, and the scans show none of the truth's")
    tested = held_out(area.plan for area in areas)
    learnt = [area for area in areas if area.plan not in tested]
    classes = learnable(name for area in learnt for name in area.categories.tolist())
    plans, design = sorted({area.plan for area in learnt}), rcnn.DESIGNS[backbone]
    torch.manual_seed(SEED)
    run = _begun(folder, {"backbone": backbone, "classes": classes, "plans": plans}, weights, start)
    shares = dict(enumerate(float(len(area.outlines)) for area in learnt))

    def learn(left: float) -> float:
        dice = Dice((SEED, run.step))
        batch = [
            _example(dice, learnt[dice.weighted(shares)], design.crop_px, classes)
            for _ in range(design.crops)
        ]
        # detectron2 calls meshgrid in a way that torch means to drop.
        with EventStorage(), warnings.catch_warnings(action="ignore", category=UserWarning):
            loss = torch.stack(list(run.network(batch).values())).sum()
        if not math.isfinite(loss.item()):
            raise FloatingPointError
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(run.network.parameters(), LONGEST_GRADIENT)
        run.optimiser.step(min((run.step + 1) / WARM_UP_STEPS, left / COOLING_SHARE, 1))
        return loss.item()

    try:
        run.proceed(learn, folder / STATE_FILE, minutes, steps)
    except FloatingPointError as error:
        raise ModelError(f"the training diverged at step {run.step}: start from other weights") from error
    rcnn.export(run.network, folder / NETWORK_FILE)
    save_file(
        {name: each.contiguous() for name, each in run.network.state_dict().items()}, folder / CHECKPOINT_FILE
    )
    card = Card(
        task=TASK,
        version=version_of(folder / NETWORK_FILE),
        classes=classes,
        working_resolution=f"{PIXEL_MM} mm of paper to a pixel",
        training_data=f"The outlined symbols of the plans {', '.join(plans)}",
        licence="That of the scans, the truth and any starting weights",
        command=command,
        method="maskrcnn",
        options={"backbone": backbone, "steps": run.step},
    )
    card.write(folder)
    _evaluate(folder, [area for area in areas if area.plan in tested], classes)
    return card


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return rcnn.as_detectron(load_file(path))
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} is no readable safetensors file: {error}") from error


def _begun(folder: Path, what: dict[str, Any], weights: dict[str, Tensor], start: Path | None) -> Run:
    """The run that the folder holds, or a new one. Heads that were made for other classes start afresh."""
    state, note = folder / STATE_FILE, folder / RUN_FILE
    written = json.dumps(what).encode()
    if resumed := state.exists():
        if not note.exists() or note.read_bytes() != written:
            raise OutputError(
                f"{folder} holds a run of another network, or on other plans: train into another folder"
            )
        weights = _read(state)
    pretrained = any(name.endswith("running_mean") for name in weights)
    network = rcnn.build(rcnn.DESIGNS[what["backbone"]], len(what["classes"]), pretrained=pretrained)
    run = Run(network, _Momentum(network))
    if resumed:
        run.restore(state)
    elif start:
        own = network.state_dict()
        fitting = {
            name: value for name, value in weights.items() if name in own and own[name].shape == value.shape
        }
        if any(name.startswith(rcnn.BACKBONE) for name in own.keys() - fitting):
            raise ModelError(f"{start} holds no {what['backbone']}: choose its own with --backbone")
        network.load_state_dict(fitting, strict=False)
    else:
        log.warning("with no --start the network begins from nothing, and needs far longer to learn")
    folder.mkdir(parents=True, exist_ok=True)
    note.write_bytes(written)
    return run


def _example(dice: Dice, area: Area, size_px: int, classes: list[str]) -> dict[str, Any]:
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
