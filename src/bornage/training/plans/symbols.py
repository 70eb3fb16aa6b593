"""The network, the targets and the loss of the symbol detector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from bornage.arrays import Bytes, Floats
from bornage.detection import TASK
from bornage.detection.network import KINDS, OUTPUTS, STRIDE, USUAL_PX
from bornage.generator import generate_plan
from bornage.generator.sampling import Rng
from bornage.legend import Ink
from bornage.models.balance import balance
from bornage.training.plans import overprints
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.heatmaps import PeakNet, finding_losses, known_cells, levelled, turned_crop
from bornage.training.plans.spec import Scene, retouch

SCENE_PX = 384
CROP_PX = 96
CELLS = CROP_PX // STRIDE
SLIMMEST_SPREAD_PX = 2.2
VARIED_SHARE = 0.4
"""Varied plans show trees, printed letters and the double rings of fixed points, which are no symbols."""
NO_SYMBOL = -1
"""The sign of a row that marks writing, a hook or a junction: crops are aimed at these too."""
OPPONENTS = ((1 / 3, 1 / 3, 1 / 3), (3, -3, 0), (1.5, 1.5, -3))
"""Darkness, and the two differences of colour magnified."""


class _Opponents(nn.Module):
    """Lets the first kernels learn in opponent colours. In RGB, ink's faint hue drowns in its darkness."""

    def forward(self, kernels: Tensor) -> Tensor:
        """Return the kernels in RGB."""
        return (kernels.movedim(1, 3) @ kernels.new_tensor(OPPONENTS)).movedim(3, 1)


class SymbolNet(PeakNet):
    """The symbol detector. It sees 64 px to each side, enough to tell a ring from a zero in a number."""

    def __init__(self) -> None:
        super().__init__((16, 32, 48, 64), (1, 2, 1))
        parametrize.register_parametrization(self.stem[0], "weight", _Opponents())
        self.kind = nn.Conv2d(32, len(KINDS) + len(Ink), 1)
        self.shape = nn.Conv2d(32, 3, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits of a centre, the logits of kind and ink, and the offset and log-diameter."""
        features = self.features(rgb)
        return self.centre(features), self.kind(features), self.shape(features)


class SymbolsSpec:
    """Tells the trainer how to build, feed and score the symbol detector."""

    name = TASK
    classes = [sign.name.lower() for sign in KINDS] + [f"{ink.name.lower()} ink" for ink in Ink]
    outputs: tuple[str, ...] = OUTPUTS
    working_resolution = "rings of 6 to 40 px"
    crops = 40
    steps_per_scene = 4.0
    frozen_share = 0.2

    def network(self) -> nn.Module:
        """Return an untrained network."""
        return SymbolNet()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """Generate a picture, a row of x, y, diameter, kind and ink for each symbol, and a weight mask."""
        rng = Rng((*seed, 1))
        share, wear = rng.rate(0.8, 0.1, 0.8), rng.between(0.4, 1)
        restyle = partial(replace, symbols=share)
        plan = generate_plan(
            seed, SCENE_PX, SCENE_PX, wear=wear, varied=rng.odds(VARIED_SHARE), fonts=fonts, restyle=restyle
        )
        symbols = plan.symbols
        inks = symbols.inks if np.ptp(plan.rgb[::7, ::7], axis=2).any() else np.full(len(symbols), Ink.BLACK)
        table = np.column_stack([symbols.xy, symbols.diameters_px, symbols.signs, inks])
        negatives = [*plan.hooks, *(caption.extent.centre for caption in plan.labels)]
        negatives += [
            path[0] for path, _ in plan.lines[::2] if path[0].min() > 0 and path[0].max() < SCENE_PX
        ]
        table = np.vstack([table, *((*spot, USUAL_PX, NO_SYMBOL, 0) for spot in negatives)])
        rgb = balance(plan.rgb, plan.paper_rgb)
        if rng.odds(0.3):
            overprints.limit_line(rng, rgb, [path for path, _ in plan.lines if rng.odds(0.35)])
        return rgb, table, np.ones(rgb.shape[:2], np.uint8)

    def example(self, rng: Rng, scene: Scene) -> tuple[Any, ...]:
        """Cut an augmented crop from a scene, and return it with its targets."""
        return _crop(rng, *scene)

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        """Return the loss of the heatmap, plus those of kind, ink and shape near true centres."""
        logits, kinds, shapes = (output.float() for output in outputs)
        heatmap, true_shapes, signs, inks, known = truth
        heatmap = heatmap * known
        losses = functional.cross_entropy(kinds[:, : len(KINDS)], signs, reduction="none")
        losses += 1.2 * functional.cross_entropy(kinds[:, len(KINDS) :], inks, reduction="none")
        shape_losses = functional.smooth_l1_loss(shapes, true_shapes, reduction="none", beta=0.03)
        # Marker and plug differ by a fifth of a diameter.
        losses += 0.7 * shape_losses[:, :2].sum(1) + 4 * shape_losses[:, 2]
        return (4 * finding_losses(logits[:, 0], heatmap) * known + losses * heatmap).sum() / (
            heatmap.sum() + 10
        )


class SymbolsTask(GeneratedTask):
    """Teaches the symbol detector from generated plans."""

    gpu_batch, replays = 256, 12.0


def _crop(rng: Rng, rgb: Bytes, table: Floats, known: Bytes) -> tuple[Floats | Bytes, ...]:
    middle, zoom = rng.uniform(0.4 * CROP_PX, SCENE_PX - 0.4 * CROP_PX, 2), rng.size(0.85, 1.25)
    negatives, table = table[table[:, 3] == NO_SYMBOL], table[table[:, 3] != NO_SYMBOL]
    candidates = table if len(table) and rng.odds(0.65) else negatives if rng.odds(0.85) else table[:0]
    if len(candidates):
        chosen = candidates[rng.count(0, len(candidates) - 1)]
        zoom = min(rng.size(1, 3), max(55 / chosen[2], 1)) if rng.odds(0.3) else zoom
        middle = chosen[:2] + rng.uniform(-0.25, 0.25, 2) * CROP_PX / zoom
    # A georeferenced scan was resampled, often to the nearest pixel.
    interpolation = rng.pick((cv2.INTER_CUBIC, cv2.INTER_LINEAR, cv2.INTER_NEAREST))
    view = middle, CROP_PX, rng.between(0, math.tau), zoom
    cut, centres = turned_crop(rgb, table[:, :2], *view, interpolation)
    placed = np.column_stack([centres, table[:, 2] * zoom, table[:, 3:]])
    placed = placed[np.abs(centres - CROP_PX / 2).max(axis=1) < CROP_PX / 2 + STRIDE]
    if rng.odds(0.1):
        overprints.stamp(rng, cut, placed)
    if rng.odds(0.08):
        overprints.rust(rng, cut)
    if rng.odds(0.2):
        placed = overprints.cover(rng, cut, placed)
    return retouch(rng, cut), *_targets(placed), known_cells(known, *view)


def _targets(table: Floats) -> tuple[Floats, ...]:
    """Return the heatmap, and for each cell the shape, kind and ink of the symbol that is highest there."""
    nowhere = (-1000, -1000, USUAL_PX, 0, 0)
    x, y, diameter, sign, ink = np.vstack([nowhere, table]).T.astype(np.float32)
    middles = (np.arange(CELLS, dtype=np.float32) + 0.5) * STRIDE
    squares = (x[:, None, None] - middles) ** 2 + (y[:, None, None] - middles[:, None]) ** 2
    spread = (0.12 * diameter).clip(SLIMMEST_SPREAD_PX)[:, None, None]
    heatmap = levelled(np.exp(-np.minimum(squares / spread**2, 40) / 2))
    nearest = heatmap.argmax(axis=0)
    offsets = (x[nearest] - middles) / STRIDE, (y[nearest] - middles[:, None]) / STRIDE
    shapes = np.array([*np.clip(offsets, -4, 4), np.log(diameter[nearest] / USUAL_PX)], np.float32)
    return heatmap.max(axis=0), shapes, sign[nearest].astype(np.int64), ink[nearest].astype(np.int64)
