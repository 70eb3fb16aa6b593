import time
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch", reason="the extra `train` is not installed")

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from bornage.errors import ModelError
from bornage.models.card import SHIPPED, STATE_FILE, read_card
from bornage.models.engine import OnnxNetwork
from bornage.training import trainer
from bornage.training.optimiser import Muon
from bornage.training.task import Task
from bornage.training.trainer import train

PICTURE = np.ones((1, 2, 2, 3), np.uint8)


class Constant(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Conv2d(3, 16, 1)
        self.mix = nn.Conv2d(16, 16, 3, padding=1)

    def forward(self, rgb):
        return (self.mix(self.level(rgb.permute(0, 3, 1, 2).float())),)


class Climbing(Task):
    """Teaches its output to be 5, and is judged by how near that is to `aim`."""

    card = replace(read_card(SHIPPED / "lines"), task="level")
    outputs = ("level",)
    quantised, warm_up_steps, rate = False, 1, 0.02

    def __init__(self, aim=5.0, baseline=None, breaks_at=None):
        self.aim, self.baseline, self.breaks_at, self.batches = aim, baseline, breaks_at, 0

    def network(self):
        return Constant()

    def batch(self, rng):
        self.batches += 1
        if self.batches == self.breaks_at:
            raise KeyboardInterrupt
        return (torch.from_numpy(PICTURE),)

    def loss(self, outputs, truth):
        return (outputs[0] - 5).square().mean()

    def validate(self, model):
        return {"nearness": -abs(model(PICTURE)["level"].mean() - self.aim)}


@pytest.fixture
def every_step(monkeypatch):
    """Has the trainer save and validate after each step."""
    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(trainer, "VALIDATING_SHARE", 1e9)


def test_a_model_is_measured_against_the_old_one(tmp_path):
    train(Climbing(), old := tmp_path / "old", minutes=9, steps=2)
    good = train(Climbing(baseline=old), tmp_path / "good", minutes=9, steps=60)
    assert good.better and good.after["nearness"] > -0.5 > good.before["nearness"]
    assert "no better" not in str(good)
    poor = train(Climbing(baseline=tmp_path / "good"), tmp_path / "poor", minutes=9, steps=2)
    assert poor.before == good.after
    assert poor.better is False and "no better" in str(poor)


def test_the_best_weights_are_kept_through_an_interruption(tmp_path, every_step):
    with pytest.raises(KeyboardInterrupt):
        train(Climbing(aim=1, breaks_at=30), tmp_path, minutes=9, steps=40)
    outcome = train(task := Climbing(aim=1), tmp_path, minutes=9, steps=40)
    assert task.batches < 15
    assert [moment.step for moment in outcome.history] == list(range(1, 41))
    assert outcome.kept_step < 29 and outcome.history[-1].scores["nearness"] < -2
    assert OnnxNetwork("level", task.outputs, tmp_path)(PICTURE)["level"].mean() == pytest.approx(1, abs=0.3)


def test_the_minutes_take_in_what_came_before_and_a_finished_run_is_not_lengthened(tmp_path):
    outcome = train(Climbing(), tmp_path, minutes=0.005, began=time.monotonic() - 100)
    assert outcome.history[0].seconds > 100
    assert train(Climbing(), tmp_path, minutes=0.005).history == outcome.history


def test_a_run_of_the_first_release_is_resumed_and_a_damaged_one_is_named(tmp_path):
    train(Climbing(), tmp_path, minutes=9, steps=2)
    save_file(
        {name: each for name, each in load_file(tmp_path / STATE_FILE).items() if "best:" not in name},
        tmp_path / "bare",
    )
    (tmp_path / "bare").replace(tmp_path / STATE_FILE)
    assert train(Climbing(), tmp_path, minutes=9, steps=3).history[-1].step == 3
    (tmp_path / STATE_FILE).write_bytes(b"cut short")
    with pytest.raises(ModelError, match="damaged"):
        train(Climbing(), tmp_path, minutes=9)


def test_our_muon_takes_the_steps_of_torch():
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.ones(24, 40)) for _ in range(2))
    optimisers = (
        Muon([{"params": [ours], "lr": 0.01}], 0.05),
        torch.optim.Muon([theirs], 0.01, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    )
    for slope in torch.randn(3, 24, 40):
        ours.grad, theirs.grad = slope, slope.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - 1).norm()


def test_the_command_trains_on_generated_plans_and_leaves_a_model_that_works(bornage, tmp_path):
    bornage("train", "lines", "-o", tmp_path, "--minutes", 0.01, "--start", SHIPPED / "lines")
    assert "--minutes 0.01 --start lines" in read_card(tmp_path).command
    page = np.full((1, 128, 128, 3), 230, np.uint8)
    page[0, 63:65] = 60
    line = OnnxNetwork("lines", ("line",), tmp_path)(page)["line"][0, 0]
    assert line[:, 64].argmax() in (63, 64)


def test_a_finished_model_is_not_trained_over(bornage, tmp_path):
    read_card(SHIPPED / "lines").write(tmp_path)
    assert "holds a finished model" in bornage("train", "lines", "-o", tmp_path, status=1).stderr
