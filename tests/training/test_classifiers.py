import numpy as np
import pytest

from bornage.errors import ModelError, SettingsError
from bornage.generator.sampling import Rng
from bornage.models.classifier import load_classifier, own_classifiers
from bornage.training.classifiers.boosting import Examples, fit_classifier
from bornage.training.classifiers.reading_errors import Hand, parcel_numbers
from bornage.training.classifiers.tasks import train_classifier


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_written_classifier_gives_the_probabilities_that_it_was_taught(tmp_path, classes):
    rng = np.random.default_rng(0)
    features = {"noise": rng.random(4000), "kind": rng.integers(0, len(classes), 4000)}
    targets = np.where(rng.random(4000) < 0.8, features["kind"], (features["kind"] + 1) % len(classes))
    examples = [Examples(features, targets, np.ones(4000))]
    card = fit_classifier("edges", classes, examples, tmp_path, command="", rounds=10, leaves=3)
    classifier = load_classifier("edges", tmp_path)
    tables = (
        {"kind": np.arange(len(classes)), "noise": np.full(len(classes), noise)} for noise in rng.random(50)
    )
    found = np.mean([classifier(table) for table in tables], axis=0)
    assert found.diagonal() == pytest.approx(0.8, abs=0.05)
    assert classifier({"kind": np.empty(0), "noise": np.empty(0)}).shape == (0, len(classes))
    assert own_classifiers(tmp_path) == f", edges {card.version}"
    with pytest.raises(ModelError, match="train it anew"):
        classifier({"kind": np.zeros(1)})


def test_examples_that_lack_a_class_are_refused(tmp_path):
    examples = [Examples({"kind": np.zeros(50)}, np.zeros(50, int), np.ones(50))]
    with pytest.raises(SettingsError, match="more --plans"):
        fit_classifier("edges", "ab", examples, tmp_path, command="")


def test_a_simulated_hand_is_sure_as_often_as_it_is_right():
    rng, found = Rng(0), []
    for _ in range(40):
        hand = Hand.draw(rng)
        labels = ((str(value), hand.read(rng, str(value), 0)) for value in parcel_numbers(rng, 25))
        found += [(seen.readings[0].score, seen.readings[0].text == text) for text, seen in labels if seen]
    scores, right = np.array(found).T
    assert 0.7 < right.mean() < 0.97 and right[scores > 0.9].mean() > 0.95 > right[scores < 0.6].mean() + 0.2


def test_train_parcels_writes_three_classifiers_with_the_shipped_features(tmp_path):
    card = train_classifier("parcels", tmp_path / "models", plans=2)
    assert card.task == "parcels"
    for task in ("parcels", "outlines", "fixes"):
        own, shipped = load_classifier(task, tmp_path / "models"), load_classifier(task)
        assert own is not shipped and own.card.options == shipped.card.options
