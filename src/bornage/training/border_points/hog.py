"""Trains the HOG and colour classifier on a canton's scans."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from bornage.arrays import Floats, Ints, Mask
from bornage.detection import SURE, TASK
from bornage.detection.features import COLOUR_FEATURES, WINDOW_MM, Gradients, colours_of
from bornage.detection.hog import FILES, Classifier, concluded, features_by_part
from bornage.errors import TableError
from bornage.evaluation import Confusion
from bornage.layers.points import UNDETERMINED
from bornage.models.card import Card, version_of
from bornage.training.border_points import classifiers
from bornage.training.border_points.canton import (
    FEWEST_PLANS,
    Canton,
    held_out,
    learnable,
    log,
    write_evaluation,
)
from bornage.training.border_points.onnx_graphs import write_graph
from bornage.training.border_points.windows import Windows
from bornage.training.dataset import SEED

STUDY = {
    False: {"image_px": 98, "cell_px": 17, "block_cells": 3, "orientations": 4, "least_variance": 0.01},
    True: {"image_px": 110, "cell_px": 15, "block_cells": 3, "orientations": 5, "least_variance": 0.005},
}
"""The settings that the study found for its single and for its double model."""
MOST_FOLDS = 5


@dataclass(frozen=True)
class _Part:
    """What one classifier learns: the category, or else the shape or the colour."""

    name: str
    labels: list[str]
    truth: Ints
    """The index of each window's label, or -1 for a window that says nothing of this part."""

    @classmethod
    def of(cls, name: str, categories: NDArray[np.str_], labels: list[str] | None = None) -> "_Part":
        letters = {"category": slice(2), "shape": slice(1), "colour": slice(1, 2)}[name]
        own = [each if each == UNDETERMINED else each[letters] for each in categories.tolist()]
        # A dot is too small to show a colour.
        own = np.where((categories == "5n") & (name == "colour"), "", own).tolist()
        labels = labels or sorted(set(own) - {""})
        return cls(
            name, labels, np.array([labels.index(each) if each in labels else -1 for each in own], int)
        )

    def known(self, rows: Ints) -> Ints:
        return rows[self.truth[rows] >= 0]


class _Lesson:
    """The training windows, in folds that keep each plan whole."""

    def __init__(self, windows: Windows, *, double: bool) -> None:
        self.windows, self.classes = windows, sorted(set(windows.categories.tolist()))
        self.parts = [
            _Part.of(name, windows.categories) for name in (("shape", "colour") if double else ("category",))
        ]
        self.colours, self.inked = colours_of(windows.rgb)
        splits = GroupKFold(min(len(set(windows.plans)), MOST_FOLDS)).split(
            windows.plans, groups=windows.plans
        )
        self.folds = [(learnt, scored[~windows.copies[scored]]) for learnt, scored in splits]
        for part in self.parts:
            if any(len(set(part.truth[part.known(learnt)])) < 2 for learnt, _ in self.folds):
                raise TableError(f"the truth must show more than one {part.name}, on several plans")

    def features(self, gradients: Gradients) -> dict[str, Floats]:
        return features_by_part(gradients.describe(self.windows.rgb), self.colours)

    def searched(self, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
        """For each part, the best classifier of the grid, fitted to all windows."""
        gradients, least_variance = _split(settings)
        features, models = self.features(gradients), {}
        for part in self.parts:
            known: Mask = part.truth >= 0
            place = np.cumsum(known) - 1
            folds = [(place[part.known(learnt)], place[part.known(scored)]) for learnt, scored in self.folds]
            folds = [fold for fold in folds if len(fold[1])]
            log.info("searching the best %s for the %s", kind, part.name)
            models[part.name] = classifiers.searched(
                kind, least_variance, features[part.name][known], part.truth[known], folds
            )
        return models

    def cross_validated(self, models: dict[str, Any], features: dict[str, Floats]) -> Confusion:
        true, found = [], []
        for learnt, scored in self.folds:
            answers = {}
            for part in self.parts:
                own, rows = features[part.name], part.known(learnt)
                model = clone(models[part.name]).fit(own[rows], part.truth[rows])
                answers[part.name] = [part.labels[each] for each in model.predict(own[scored])]
            true += self.windows.categories[scored].tolist()
            found += concluded(answers, self.inked[scored], self.classes)
        return Confusion.of(true, found)


def train_hog(
    canton: Canton,
    folder: Path,
    *,
    classifier: str = "svm",
    double: bool = True,
    trials: int = 0,
    command: str = "",
) -> Card:
    """Writes a model, and its evaluation on plans that had no part in its making."""
    windows = Windows.of(canton)
    if not (tested := held_out(windows.plans.tolist())):
        raise TableError(
            f"this method is split by sheet and needs true points on {FEWEST_PLANS} plans, "
            f"but the scans show {len(set(windows.plans))}"
        )
    is_test = np.isin(windows.plans, tested)
    usable = np.isin(windows.categories, learnable(windows.categories[~is_test].tolist()))
    lesson, test = _Lesson(windows[usable & ~is_test].augmented(), double=double), windows[is_test]
    folder.mkdir(parents=True, exist_ok=True)
    models = lesson.searched(classifier, settings := STUDY[double])
    if trials and (tuned := _tuned(lesson, models, trials, settings)) != settings:
        models = lesson.searched(classifier, settings := tuned)
    gradients, _ = _split(settings)
    crossed = lesson.cross_validated(models, lesson.features(gradients))

    for name, model in models.items():
        write_graph(model, folder / FILES[name])
    options = {
        "gradients": asdict(gradients),
        "labels": {part.name: part.labels for part in lesson.parts},
        # Every verdict stands, as in the study, and is as sure as its category was right on other plans.
        "scores": {name: round(max(each.precision, SURE), 3) for name, each in crossed.classes.items()},
    }
    card = Card(
        task=TASK,
        version=version_of(*(folder / FILES[name] for name in models)),
        classes=lesson.classes,
        working_resolution=f"windows of {WINDOW_MM} mm on paper",
        training_data=f"The true points of the plans {', '.join(sorted(set(lesson.windows.plans)))}",
        licence="That of the scans and the truth",
        command=command,
        method="hog",
        options=options,
    )
    card.write(folder)
    found = np.array(Classifier(folder)(test.rgb))
    overall = Confusion.of(test.categories.tolist(), found.tolist())
    log.info("On the held-out plans %s:\n%s", ", ".join(tested), overall)
    report = {
        **overall.as_dict(),
        "sheets": {
            plan: Confusion.of(
                test.categories[test.plans == plan].tolist(), found[test.plans == plan].tolist()
            ).as_dict()
            for plan in tested
        },
        "cross_validation": crossed.as_dict(),
        "settings": {
            "classifier": classifier,
            **settings,
            **{name: classifiers.chosen(classifier, model) for name, model in models.items()},
        },
        "importance": _importances(lesson, models, gradients, test),
    }
    write_evaluation(folder, report)
    return card


def _split(settings: dict[str, Any]) -> tuple[Gradients, float]:
    rest = dict(settings)
    least_variance = rest.pop("least_variance")
    return Gradients(**rest), least_variance


def _tuned(lesson: _Lesson, models: dict[str, Any], trials: int, first: dict[str, Any]) -> dict[str, Any]:
    """The settings of the gradients with which such models get the best macro recall."""

    def recall(trial: optuna.Trial) -> float:
        # The smallest picture holds the largest block.
        for name, low, high in (
            ("image_px", 80, 128),
            ("cell_px", 12, 20),
            ("block_cells", 2, 4),
            ("orientations", 4, 9),
        ):
            trial.suggest_int(name, low, high)
        trial.suggest_float("least_variance", 0.001, 0.015, log=True)
        gradients, least_variance = _split(trial.params)
        features = lesson.features(gradients)
        if features["shape"].var(axis=0).max() < 1.2 * least_variance:  # a fold might keep no gradient
            return 0
        cut = {name: clone(model).set_params(cut__threshold=least_variance) for name, model in models.items()}
        score = lesson.cross_validated(cut, features).macro.recall
        log.info("trial %d of %d, macro recall %.3f", trial.number + 1, trials, score)
        return score

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=SEED))
    study.enqueue_trial(first)
    study.optimize(recall, trials)
    return study.best_params


def _importances(
    lesson: _Lesson, models: dict[str, Any], gradients: Gradients, test: Windows
) -> dict[str, object]:
    features = features_by_part(gradients.describe(test.rgb), colours_of(test.rgb)[0])
    shapes = gradients.names
    names = {"category": [*shapes, *COLOUR_FEATURES], "shape": shapes, "colour": list(COLOUR_FEATURES)}
    parts = [_Part.of(part.name, test.categories, part.labels) for part in lesson.parts]
    return {
        part.name: classifiers.importances(
            models[part.name], features[part.name][known], part.truth[known], names[part.name]
        )
        for part in parts
        if (known := part.truth >= 0).any()
    }
