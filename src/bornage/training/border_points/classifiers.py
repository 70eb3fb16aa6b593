"""The study's three classifiers, with their grid search and their permutation importance."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bornage.arrays import Floats, Ints
from bornage.training.dataset import SEED

Folds: TypeAlias = Sequence[tuple[Ints, Ints]]
GRIDS: dict[str, dict[str, Sequence[object]]] = {
    "svm": {"C": (0.5, 1, 2, 4, 7.5), "kernel": ("rbf", "linear", "sigmoid")},
    "forest": {"n_estimators": (120, 200), "max_features": ("sqrt", "log2")},
    "boosting": {
        "learning_rate": (0.1, 0.3),
        "num_leaves": (15, 31),
        "feature_fraction_bynode": (0.15, 0.33),
    },
}
SHUFFLES = 5


def pipeline(kind: str, least_variance: float) -> Pipeline:
    """Return an unfitted classifier after a cut on variance. Colours vary too much to be cut."""
    weighing: dict[str, Any] = {"class_weight": "balanced", "random_state": SEED}
    if kind == "boosting":
        from lightgbm import LGBMClassifier  # unlike scikit-learn's fast boosting, it makes its trees public

        classifier: Any = LGBMClassifier(n_estimators=75, min_child_samples=5, verbose=-1, **weighing)
    else:
        classifier = SVC(gamma="auto", **weighing) if kind == "svm" else RandomForestClassifier(**weighing)
    # Trees need no scaling, and its rounding in ONNX would move features across their thresholds.
    scaling = [("scale", StandardScaler())] if kind == "svm" else []
    return Pipeline([("cut", VarianceThreshold(least_variance)), *scaling, ("classify", classifier)])


def macro_recall(model: Any, features: Floats, labels: Ints) -> float:
    """Return a model's mean recall over the classes that the labels hold."""
    counts = np.bincount(labels)
    return float(
        (np.bincount(labels, model.predict(features) == labels)[counts > 0] / counts[counts > 0]).mean()
    )


def grid_search(kind: str, least_variance: float, features: Floats, labels: Ints, folds: Folds) -> Pipeline:
    """Return the classifier of a kind with the best cross-validated macro recall, fitted to all rows."""
    grid = {f"classify__{name}": values for name, values in GRIDS[kind].items()}
    search = GridSearchCV(
        pipeline(kind, least_variance), grid, scoring=macro_recall, cv=folds, error_score="raise"
    )
    return search.fit(features, labels).best_estimator_


def best_parameters(kind: str, model: Pipeline) -> dict[str, object]:
    """Return the values that the search chose from its grid."""
    return {name: model["classify"].get_params()[name] for name in GRIDS[kind]}


def importances(model: Pipeline, features: Floats, labels: Ints, names: list[str]) -> dict[str, list[float]]:
    """Return the mean and deviation of the recall that shuffling each feature loses, largest first.

    Features of one name are shuffled together. Alone, each would be made up for by its near copies.
    """
    rng, whole = np.random.default_rng(SEED), macro_recall(model, features, labels)
    orders, lost = [rng.permutation(len(labels)) for _ in range(SHUFFLES)], {}
    for name in dict.fromkeys(names):
        own = np.equal(names, name)
        losses = [whole - macro_recall(model, np.where(own, features[by], features), labels) for by in orders]
        lost[name] = [round(float(figure(losses)), 4) for figure in (np.mean, np.std)]
    return dict(sorted(lost.items(), key=lambda item: -item[1][0]))
