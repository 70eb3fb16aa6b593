import logging

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("torch", reason="the extra `train` is not installed")

from bornage import train, vectorize
from bornage.errors import OutputError, SettingsError, TableError
from bornage.generator.handwriting import choose_hand
from bornage.generator.lettering import write
from bornage.generator.sampling import Rng, direction
from bornage.inputs.numerals import Numeral
from bornage.models.card import SHIPPED, read_card
from bornage.training import task as tasks
from bornage.training.tuning import self_training
from bornage.training.tuning import task as fine_tuning
from bornage.training.tuning.self_training import confirmed_truth

CELL_PX = 90
SCATTERED = [3527, 742, 1853, 465, 2374, 538, 4235, 257, 823, 5472, 354, 2743]


def draw(path, numbers, columns=4):
    """A block of square parcels with the given numbers."""
    rows, rng = len(numbers) // columns, Rng(0)
    rgb = np.full(((rows + 1) * CELL_PX, (columns + 1) * CELL_PX, 3), 235, np.uint8)
    block = rgb[CELL_PX // 2 : -CELL_PX // 2 + 2, CELL_PX // 2 : -CELL_PX // 2 + 2]
    block[::CELL_PX] = block[1::CELL_PX] = block[:, ::CELL_PX] = block[:, 1::CELL_PX] = 40
    hand = choose_hand(Rng(2), (), 0)
    for index, number in enumerate(numbers):
        centre = np.array([index % columns + 1.0, index // columns + 1.0]) * CELL_PX
        write(rgb, rng, hand, str(number), centre, direction(0), 15, (20, 20, 20))
    Image.fromarray(rgb).save(path)
    return path


def legible(truth):
    return sorted(map(int, truth["labels"].query("legible")["text"]))


def test_only_numbers_in_sequence_or_in_the_register_are_confirmed(tmp_path):
    layers = vectorize(draw(tmp_path / "plan.png", [*range(320, 328), *SCATTERED[:4]]))
    assert legible(confirmed_truth(layers, frozenset())) == list(range(320, 328))
    truth = confirmed_truth(layers, frozenset({Numeral(742, "")}))
    assert legible(truth) == [*range(320, 328), 742]
    unconfirmed = truth["labels"].query("not legible")
    assert len(unconfirmed) == 3
    assert not unconfirmed.intersects(truth["checked"].union_all()).any()


def test_two_rounds_on_a_folder_give_models_that_read_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tasks, "CALIBRATION_BATCHES", 2)
    monkeypatch.setattr(fine_tuning, "KEPT_SCENES", 1)
    monkeypatch.setattr(self_training, "ROUND_MINUTES", 0.004)
    (scans := tmp_path / "scans").mkdir()
    scan, models = draw(scans / "plan.png", range(320, 336)), tmp_path / "models"
    with caplog.at_level(logging.INFO, "bornage.training"):
        outcomes = train("numbers", models, scan=scans, minutes=0.01)
    assert caplog.text.count("16 of 16 numbers on 1 of 1 scans are confirmed") == 2
    assert [each.card for each in outcomes] == [read_card(models / name) for name in ("reader", "finder")]
    assert outcomes[0].card.version != read_card(SHIPPED / "reader").version
    assert sorted(map(int, vectorize(scan, models=models)["labels"]["text"])) == list(range(320, 336))
    with pytest.raises(OutputError, match="another folder"):
        train("numbers", models, scan=scans, minutes=0.01)


def test_sheets_that_confirm_nothing_teach_nothing(tmp_path):
    with pytest.raises(TableError, match="too few to learn from"):
        train("numbers", tmp_path / "models", scan=draw(tmp_path / "plan.png", SCATTERED), minutes=1)
    assert not (tmp_path / "models").exists()


def test_a_register_goes_only_with_learning_without_truth(tmp_path):
    with pytest.raises(SettingsError, match="--register"):
        train("lines", tmp_path, register=tmp_path / "register.csv")
