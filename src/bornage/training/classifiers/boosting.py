"""Fits gradient-boosted trees to tables of features, and writes them as a model folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier

from bornage.arrays import Floats, Ints
from bornage.errors import OutputError, SettingsError
from bornage.models.card import NETWORK_FILE, Card, version_of
from bornage.models.classifier import CLASSIFIER, ENDS, Features, as_matrix
from bornage.training.border_points.onnx_graphs import write_boosting

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    """The rows of one plan: their features, the index of each one's class, and how much each counts."""

    features: Features
    targets: Ints
    weights: Floats


def fit_classifier(
    task: str,
    classes: Sequence[str],
    examples: Sequence[Examples],
    folder: Path,
    *,
    command: str,
    monotone: Mapping[str, int] | None = None,
    rounds: int = 150,
    leaves: int = 24,
) -> Card:
    """Fits a classifier to all the features of the examples, and writes it into `folder`.

    With two classes, `monotone` gives 1 or -1 for the features that may only raise or only lower the odds of
    the second. That keeps the model sensible on real sheets, where it meets values that it never saw.
    """
    names = list(examples[0].features)
    rows = np.concatenate([as_matrix(each.features, names) for each in examples])
    targets = np.concatenate([each.targets for each in examples])
    weights = np.concatenate([each.weights for each in examples])
    if len(np.unique(targets)) < len(classes):
        raise SettingsError(f"these plans do not show every class of {task}: give more --plans")
    boosting = LGBMClassifier(
        n_estimators=rounds,
        learning_rate=min(15 / rounds, 0.5),
        num_leaves=leaves,
        min_child_samples=40,
        reg_lambda=5,
        feature_fraction_bynode=0.4,
        monotone_constraints=[monotone.get(name, 0) for name in names] if monotone else None,
        verbose=-1,
        n_jobs=1,
        random_state=0,
    ).fit(rows, targets, weights / weights.mean())
    log.info("fitted the %s classifier to %d examples", task, len(rows))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_boosting(boosting, ENDS, folder / NETWORK_FILE)
        card = Card(
            task=task,
            version=version_of(folder / NETWORK_FILE),
            classes=list(classes),
            working_resolution="That of the line network",
            training_data="Plans from bornage's generator only, as the networks read them",
            licence="Apache-2.0",
            command=command,
            method=CLASSIFIER,
            options={"features": names},
        )
        card.write(folder)
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error.strerror}") from error
    return card
