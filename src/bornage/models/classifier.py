"""Runs the small classifiers that judge edges and faces from tables of features."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bornage.arrays import Floats
from bornage.errors import ModelError
from bornage.models.card import NETWORK_FILE, SHIPPED, find_model, model_folders, read_card
from bornage.models.engine import open_session
from bornage.models.runtime import releasing_memory

CLASSIFIER = "trees"
"""The method that the card of such a model names: gradient-boosted trees."""
CLASSIFIERS = ("edges", "faces", "parcels")
"""The tasks that they do."""
ENDS = ("features", "probabilities")
Features: TypeAlias = Mapping[str, NDArray[Any]]
"""Named columns of one length, with a row for each thing to be judged."""


class Classifier:
    """Gives the probability of each class of its card, for each row of a table of features."""

    def __init__(self, folder: Path) -> None:
        self.card, self._folder = read_card(folder), folder
        self._session = open_session(folder / NETWORK_FILE, self.card.task, *ENDS)

    def __call__(self, features: Features, run_options: Any = None) -> Floats:
        """Return a row of probabilities for each row of features."""
        names = self.card.options.get("features", [])
        if not names or not features.keys() >= set(names):
            raise ModelError(f"{self._folder} asks for features that this release lacks: train it anew")
        (probabilities,) = self._session.run(ENDS[1:], {ENDS[0]: as_matrix(features, names)}, run_options)
        return np.asarray(probabilities, float)


def as_matrix(features: Features, names: list[str]) -> NDArray[np.float32]:
    """Returns the named columns side by side, with 0 for what is not a number."""
    return np.nan_to_num(np.stack([features[name] for name in names], axis=1, dtype=np.float32), copy=False)


def load_classifier(task: str, models: Path | None = None) -> Classifier:
    """Returns the classifier for a task: the one in `models` if there is one, else the shipped one."""
    folder = find_model(task, models)
    return _shipped(task) if folder == SHIPPED / task else Classifier(folder)


def own_classifiers(models: Path | None) -> str:
    """Returns the versions of the classifiers in a folder, to follow those of the networks."""
    cards = map(read_card, model_folders(models)) if models else ()
    return "".join(f", {card.task} {card.version}" for card in cards if card.method == CLASSIFIER)


def release_memory() -> None:
    """Free the memory that the networks' last tiles took. ONNX Runtime does that only at the end of a run."""
    classifier = _shipped(CLASSIFIERS[0])
    classifier(dict.fromkeys(classifier.card.options["features"], np.zeros(1)), releasing_memory())


@cache
def _shipped(task: str) -> Classifier:
    return Classifier(SHIPPED / task)
