"""The task that makes the shipped line network: generated plans, and real scans that have no truth.

Real scans teach by consistency. A slowly moving mean of the network labels a clean crop, and the network
must give the answers of which that teacher is sure on a degraded copy, or under a generated plan.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes
from bornage.evaluation.features import UNKNOWN
from bornage.generator import generate_plan
from bornage.generator.canvas import FINE, trace
from bornage.generator.conventions import Variation
from bornage.generator.sampling import Rng
from bornage.generator.styles import Style
from bornage.generator.variation import choose_variation
from bornage.models.balance import PAPER_LEVEL
from bornage.segmentation import COVER_STRIDE
from bornage.training.augmentation import RandomCrop, degraded
from bornage.training.batches import TRAINING_SEED
from bornage.training.optimiser import has_bfloat16
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.lines import (
    CROP_PX,
    LINE_WIDTH_PX,
    SCENE_PX,
    LinesSpec,
    as_balanced,
    class_planes,
    cut_off,
)
from bornage.training.plans.spec import Scene
from bornage.training.plans.unlabelled import Unlabelled
from bornage.training.task import CALIBRATION_BATCHES

GPU_CROP_PX = 256
WASHED_SHARE = 0.45
"""This share of the plans has the hairlines and pale washes of the Swiss and French cadastres."""
HEDGED_SHARE, OVERPRINTED_SHARE, SHADOWED_SHARE = 0.3, 0.15, 0.2
ZOOMS = (0.62, 1.5)
KEPT_SHARE = 0.5
"""A network that trains on ends halfway back to its start, which reads real sheets better than either end."""
DISTANCE_STEPS = 32
"""The distance from a boundary is stored in so many steps to a pixel."""
TEACHER_MOMENTUM = 0.998
TEACHER_STEPS = 4000
"""A network that starts from nothing takes so many steps before it teaches itself."""
SURE_LINE, SURE_PAPER = 0.8, 0.1
MOST_LINES_UNDER = 0.03
"""A real crop serves as paper only if less than this share of it lies near a line."""
SHARPENING = 1.25
"""The teacher's logits are multiplied by this, so that the network does not learn its hesitation."""


class LinesTask(GeneratedTask):
    """Whole scenes go to the device, which crops and degrades them anew for each step."""

    gpu_batch, replays = 56, 150.0

    def __init__(
        self, spec: LinesSpec, fonts: tuple[Path, ...], start: Path | None, unlabelled: Unlabelled | None
    ) -> None:
        super().__init__(spec, fonts, start)
        self._unlabelled = unlabelled
        self._teacher: nn.Module | None = None
        self._idle_steps = 0 if start else TEACHER_STEPS
        self.kept_share = KEPT_SHARE if start else 1.0
        if unlabelled:
            self.identity = {"scans": unlabelled.names}
            data = f"Plans from bornage's generator, and without truth {', '.join(unlabelled.names)}."
            self.card = replace(self.card, training_data=f"{data} {self.typefaces}")

    def scene(self, rng: Rng) -> Scene:
        """Return planes of red, green, blue, distance from a boundary, cover, ink and marks."""
        plan = generate_plan(
            (TRAINING_SEED, rng.count(1, 2**40)),
            SCENE_PX,
            SCENE_PX,
            varied=_washed_plan(rng) if rng.odds(WASHED_SHARE) else True,
            fonts=self._fonts,
            restyle=partial(_with_shadows, rng),
        )
        away = np.full((SCENE_PX * FINE,) * 2, 255, np.uint8)
        trace(away, [path for path, _ in plan.lines], 0, 1, FINE)
        distance = cv2.distanceTransform(away, cv2.DIST_L2, 5)[FINE // 2 :: FINE, FINE // 2 :: FINE]
        steps = cv2.convertScaleAbs(distance, alpha=DISTANCE_STEPS / FINE)
        pictures = [as_balanced(rng, plan), steps, *class_planes(plan)]
        if rng.odds(0.15):
            pictures = cut_off(rng, *pictures, no_line=255)
        return (np.dstack(pictures).transpose(2, 0, 1),)

    def batch(self, rng: Rng) -> Sequence[Tensor]:
        """Return generated scenes, and as many windows of real scans if there are any."""
        in_worker = torch.utils.data.get_worker_info() is not None
        scenes = [self.scene(rng)] if in_worker else self.scenes(rng)
        parts: list[list[Bytes]] = [[rng.pick(scenes)[0] for _ in range(1 if in_worker else self.spec.crops)]]
        if self._unlabelled:
            parts.append([self._unlabelled.window(rng, SCENE_PX).transpose(2, 0, 1) for _ in parts[0]])
        return [torch.from_numpy(np.array(part)) for part in parts]

    def augmented(self, batch: Sequence[Tensor], network: nn.Module) -> Sequence[Tensor]:
        """Return degraded crops and their truth, for a share of which the teacher stands in."""
        size_px = GPU_CROP_PX if batch[0].is_cuda else CROP_PX
        rgb, *truth = _generated_crops(batch[0], size_px)
        self._idle_steps -= 1
        if len(batch) > 1 and self._idle_steps < 0:
            windows = batch[1][: 3 * len(rgb) // 8]
            real = RandomCrop(windows, size_px, (0.7, 1.3))(windows, "bicubic").clamp(0, 255)
            rgb, truth = _with_real_crops(rgb, truth, real, self._taught(real, network))
        return degraded(rgb, blur_px=1.2, least_contrast=0.55).permute(0, 2, 3, 1), *truth

    def examples(self) -> Iterator[Tensor]:
        """Yield degraded crops, generated and real, which set the range of the exported integers."""
        for index in range(CALIBRATION_BATCHES):
            scenes = (batch := self.batch(Rng(index)))[index % len(batch)][:, :3]
            crops = degraded(RandomCrop(scenes, CROP_PX, ZOOMS)(scenes))
            yield crops.permute(0, 2, 3, 1).byte().contiguous()

    @torch.no_grad()
    def _taught(self, real: Tensor, network: nn.Module) -> Tensor:
        """The teacher's logits of lines, as the mean of two views."""
        self._teacher = self._teacher or copy.deepcopy(network).eval().requires_grad_(False)
        own, new = (
            [each for each in model.state_dict().values() if each.is_floating_point()]
            for model in (self._teacher, network)
        )
        torch._foreach_lerp_(own, new, 1 - TEACHER_MOMENTUM)
        with torch.autocast(real.device.type, torch.bfloat16, enabled=has_bfloat16(real.device)):
            outputs = self._teacher(torch.cat([real, real.transpose(2, 3)]).permute(0, 2, 3, 1))
        line: Tensor = (outputs[0][: len(real)] + outputs[0][len(real) :].transpose(2, 3)).float() / 2
        return line


def _washed_plan(rng: Rng) -> Variation:
    """Return a washed plan's conventions, with more hedges and overprints, which pass for boundaries."""
    own = choose_variation(rng, "washed plan")
    return replace(
        own,
        hedgerows=own.hedgerows or rng.rate(HEDGED_SHARE, 0.3, 0.7),
        overprinted=own.overprinted or rng.odds(OVERPRINTED_SHARE),
    )


def _with_shadows(rng: Rng, style: Style) -> Style:
    """Return the style with more shadow lines, which pull a traced boundary off its place."""
    if rng.odds(SHADOWED_SHARE) and style.pen.width_px < 2.5:
        style = replace(style, shadow=style.pen.times(rng.between(2, 3.5), 2))
    return style


def _generated_crops(scenes: Tensor, size_px: int) -> list[Tensor]:
    """The pictures, and the truth that `LinesSpec.loss` takes."""
    crop = RandomCrop(scenes, size_px, ZOOMS)
    distance_px = crop(scenes[:, 3:4])[:, 0] * crop.zoom[:, None, None] / DISTANCE_STEPS
    line = (LINE_WIDTH_PX / 2 + 0.5 - distance_px).clamp(0, 1) * 255
    middles = slice(COVER_STRIDE // 2, None, COVER_STRIDE)
    classes = crop(scenes[:, 4:], "nearest")[:, :, middles, middles].byte()
    return [crop(scenes[:, :3], "bicubic"), line, *classes.unbind(1), torch.ones_like(line)]


def _with_real_crops(
    rgb: Tensor, truth: list[Tensor], real: Tensor, logits: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """The emptier real crops become paper and clutter under generated ones. The others join the batch."""
    order = logits.sigmoid().mean((1, 2, 3)).argsort()
    real, logits = real[order], logits[order]
    strongest, weakest = (functional.max_pool2d(sign * logits, 5, 1, 2)[:, 0] * sign for sign in (1, -1))
    # A line is a ridge. An even haze on blank paper is none, and would grow if it were left unjudged.
    strongest = strongest.sigmoid() * (strongest.sigmoid() - weakest.sigmoid() > SURE_PAPER)
    is_line = strongest > SURE_LINE
    known = (is_line | (strongest < SURE_PAPER)).float()
    line = (logits[:, 0] * SHARPENING).sigmoid() * is_line * 255
    # Classes are not taught so: a wash that the teacher mistakes would be mistaken ever more surely.
    unknown = torch.full_like(truth[1][: len(real)], UNKNOWN)

    under = len(real) // 3
    tone = real[:under].flatten(2)[:, :, ::37].median(2).values.clamp(min=PAPER_LEVEL / 2)
    # A second network of lines under the first would look like ink that shows through from the back.
    bare = (strongest[:under].mean((1, 2)) < MOST_LINES_UNDER)[:, None, None]
    rgb[:under] *= torch.where(bare[:, None], real[:under] / tone[:, :, None, None], 1)
    truth[-1][:under] = (~bare | (strongest[:under] < SURE_PAPER) | (truth[0][:under] > 0)).float()
    taught = (line, unknown, unknown, unknown, known)
    return torch.cat([rgb, real[under:]]), [
        torch.cat([own, other[under:]]) for own, other in zip(truth, taught, strict=True)
    ]
