import numpy as np
import pytest

from bornage.errors import ModelError, SettingsError
from bornage.models.classifier import load_classifier, own_classifiers
from bornage.training.classifiers.boosting import Examples, fit_classifier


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
