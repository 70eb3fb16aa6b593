from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image

from bornage.generator.sampling import Rng
from bornage.models.card import SHIPPED
from bornage.training.augmentation import RandomCrop
from bornage.training.batches import replayed
from bornage.training.networks import LineNet
from bornage.training.plans.lines import LinesSpec
from bornage.training.plans.lines_task import LinesTask
from bornage.training.plans.unlabelled import Unlabelled


def test_real_crops_join_the_batch_with_the_teachers_lines(sample, tmp_path):
    Image.open(sample).crop((400, 300, 1000, 800)).save(tmp_path / "real.png")
    task = LinesTask(LinesSpec(), (), SHIPPED / "lines", Unlabelled.read([tmp_path]))
    task.first_scenes, network = 2, task.network().eval()
    torch.manual_seed(0)
    rgb, *truth = task.augmented(task.batch(Rng(0)), network)
    real = slice(LinesSpec.crops, None)
    assert len(rgb[real]) and "real.png" in task.card.training_data
    assert (truth[0][real] > 128).any() and 0.5 < truth[-1][real].mean() < 1
    with torch.no_grad():
        found = network(rgb)[0][:, 0].sigmoid()
    assert found[truth[0] > 200].mean() > 0.5 > 5 * found[truth[0] == 0].mean()


def test_a_crop_shows_the_same_ground_in_every_plane():
    torch.manual_seed(0)
    ramp = torch.arange(64.0).expand(16, 1, 64, 64)
    crop = RandomCrop(ramp, 24, (0.7, 1.4))
    assert (crop(ramp) - crop(ramp, "nearest")).abs().max() <= 0.501
    steps = torch.hypot(crop(ramp).diff(dim=2)[:, 0, 0, 0], crop(ramp).diff(dim=3)[:, 0, 0, 0])
    assert steps.numpy() == pytest.approx(1 / crop.zoom.numpy(), abs=1e-3)


class Counting:
    gpu_batch, replays = 4, 2.0

    def batch(self, rng):
        values = torch.from_numpy(rng.random(3))
        return values, -values


@pytest.mark.filterwarnings("ignore:.*fork")
def test_replayed_examples_keep_their_truth_and_are_renewed():
    steps = list(islice(replayed(Counting(), torch.device("cpu"), workers=1, capacity=16), 40))
    assert all(torch.equal(values, -truth) for values, truth in steps)
    assert not np.intersect1d(steps[0][0], steps[-1][0]).size


def test_weights_of_the_first_release_give_their_own_network():
    weights = LineNet((32, 48, 64, 96, 128), marks=1).state_dict()
    assert not LineNet.like(weights).load_state_dict(weights).missing_keys
