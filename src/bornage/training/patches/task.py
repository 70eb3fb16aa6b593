"""The classifying of patches, as a task for the trainer."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from bornage.arrays import Mask
from bornage.errors import TableError
from bornage.generator.sampling import Rng
from bornage.models.card import Card
from bornage.models.engine import INPUT, Network
from bornage.patches.labels import LabelWarning, classification_scores
from bornage.patches.model import BATCH, OUTPUTS, TASK, InputGeometry, classify
from bornage.training.dataset import Dataset
from bornage.training.export import write_onnx
from bornage.training.optimiser import Optimiser, muon
from bornage.training.outcome import Scores
from bornage.training.patches.examples import SLACK_PX, Example, augmented, cut_pictures
from bornage.training.patches.network import Backbone, PatchNet, Probabilities
from bornage.training.task import Task

SMOOTHING = 0.04
"""Some labels are wrong, so the network is never asked to be sure."""
ERROR_FLOOR = 0.2
"""Examples are drawn by their running error plus this, so that those already learnt still come up."""
QUICK_STATISTICS_BATCHES = 3
"""Batch statistics for a validation come from this many batches, which take about one step."""


@dataclass(frozen=True)
class Recipe:
    """The backbones, the learning rates and the augmentation of a run."""

    backbone: Backbone
    context_backbone: Backbone | None
    first_rate: float
    last_rate: float
    degrade: float


class PatchTask(Task):
    """The task of learning to classify patches."""

    outputs = OUTPUTS
    warm_up_steps = 30
    least_gain = 0.02
    """A few sheets are held back, and their F1 wavers by this much."""

    def __init__(
        self, examples: Sequence[Example], held: Mask, geometry: InputGeometry, recipe: Recipe
    ) -> None:
        classes = sorted({example.label for example in examples})
        labels = np.array([classes.index(example.label) for example in examples])
        self._geometry, self._recipe = geometry, recipe
        pictures, learnt = cut_pictures(examples, np.flatnonzero(~held), geometry, SLACK_PX)
        self._held_pictures, checked = cut_pictures(examples, np.flatnonzero(held), geometry)
        self._labels, self._held_labels = labels[learnt], labels[checked]
        if lost := [name for code, name in enumerate(classes) if code not in self._labels]:
            raise TableError(f"every patch of {lost[0]!r} to learn from lies where its sheet is masked")
        if masked := len(examples) - len(learnt) - len(checked):
            warnings.warn(f"Left out, as their patches are wholly masked: {masked} labels", LabelWarning, 2)
        self._errors = np.full(len(learnt), 0.5)
        self._dataset = Dataset[int](pictures, self._labels.tolist(), self._errors)
        backbones = [each.name for each in (recipe.backbone, recipe.context_backbone) if each]
        kept = {example.sheet.name for example, is_held in zip(examples, held, strict=True) if is_held}
        self.card = Card(
            task=TASK,
            version="",
            classes=classes,
            working_resolution=f"patches of {geometry.size}, seen with context at {geometry.view_px} px",
            training_data=f"{len(self._labels)} labelled patches of the user's sheets",
            licence="That of the sheets, the labels and any pretrained weights",
            command="",
            options={**geometry.options(), "backbones": backbones, "held_back": sorted(kept)},
        )
        listing = repr([(example.sheet.name, example.box, example.label) for example in examples])
        self.identity = {**self.card.options, "labels": hashlib.sha256(listing.encode()).hexdigest()}

    def network(self) -> nn.Module:
        """Return the classifier, with pretrained backbones if the recipe asks for them."""
        recipe = self._recipe
        return PatchNet(self._geometry, len(self.card.classes), recipe.backbone, recipe.context_backbone)

    def optimiser(self, network: nn.Module) -> Optimiser:
        """Return Muon with a rate that rises from the first layer to the last."""
        return muon(network, self._recipe.last_rate, first_rate=self._recipe.first_rate)

    def batch(self, rng: Rng) -> Sequence[Any]:
        """Draw each label equally often, and within it, favour the examples that the network gets wrong."""
        weights = self._errors + ERROR_FLOOR
        self._dataset.weights = weights / np.bincount(self._labels, weights)[self._labels]
        drawn = self._dataset.draw(rng, BATCH)
        views = [augmented(self._dataset.pictures[index], rng, self._recipe.degrade) for index in drawn]
        return torch.from_numpy(np.stack(views)), torch.from_numpy(self._labels[drawn]), drawn

    def loss(self, outputs: Tensor, truth: Sequence[Any]) -> Tensor:
        """Return the cross-entropy, and update each example's running error."""
        labels, drawn = truth
        logits = outputs.float()
        misses = functional.cross_entropy(logits.detach(), labels, reduction="none").clamp(max=1)
        self._errors[drawn] = (self._errors[drawn] + misses.cpu().numpy()) / 2
        return functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)

    def validate(self, model: Network) -> Scores:
        """Return the scores and the loss on the held-back patches."""
        if not (count := len(self._held_labels)):
            return {}
        batches = (np.array(self._held_pictures[start : start + BATCH]) for start in range(0, count, BATCH))
        odds = np.concatenate([classify(model, batch) for batch in batches])
        names = np.array(self.card.classes)
        scores = classification_scores(names[self._held_labels].tolist(), names[odds.argmax(axis=1)].tolist())
        return {**scores, "loss": -np.log(odds[np.arange(count), self._held_labels] + 1e-9).mean()}

    def deployed(self, network: nn.Module) -> nn.Module:
        """Return the classifier with probabilities as its output."""
        return self._with_fresh_statistics(network, QUICK_STATISTICS_BATCHES)

    def export(self, network: nn.Module, path: Path) -> None:
        """Write the ONNX file in floats, since many of timm's backbones lose accuracy in 8 bits."""
        example = torch.zeros(2, self._geometry.view_px, self._geometry.view_px, 3, dtype=torch.uint8)
        write_onnx(
            self._with_fresh_statistics(network, None),
            example,
            OUTPUTS,
            path,
            {name: {0: "batch"} for name in (INPUT, *OUTPUTS)},
        )

    def _with_fresh_statistics(self, network: nn.Module, batches: int | None) -> nn.Module:
        """Running statistics trail the weights, most of all in a short run, so they are measured afresh."""
        update_bn(islice(self.examples(), batches), network, next(network.parameters()).device)
        return Probabilities(network)
