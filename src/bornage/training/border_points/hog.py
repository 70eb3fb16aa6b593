"""Trains the HOG and colour classifier on windows around a canton's true border points."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import optuna
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from bornage.arrays import Bytes, Floats, Ints, Mask
from bornage.detection import SURE, TASK
from bornage.detection.hog import (
    COLOUR_FEATURES,
    FILES,
    WINDOW_MM,
    Classifier,
    HogSettings,
    categories_from,
    colour_features,
    features_by_part,
    windows_at,
)
from bornage.detection.symbols import OUTDATED, required_pixel_mm
from bornage.errors import TableError
from bornage.evaluation import Confusion
from bornage.generator.sampling import Rng
from bornage.layers.points import UNDETERMINED
from bornage.models.card import Card, version_of
from bornage.tiling import Box
from bornage.training.border_points import classifiers
from bornage.training.border_points.canton import (
    FEWEST_PLANS,
    Canton,
    held_out_plans,
    learnable_categories,
    log,
    write_evaluation,
)
from bornage.training.border_points.onnx_graphs import write_graph
from bornage.training.dataset import SEED


@dataclass(frozen=True)
class Windows:
    """The pictures around true border points, with their categories and plans."""

    rgb: list[Bytes]
    categories: NDArray[np.str_]
    plans: NDArray[np.str_]
    copies: Mask
    """Which windows augmentation made. They are learnt from, and never scored."""

    @classmethod
    def of(cls, canton: Canton) -> "Windows":
        """Cut a window around each valid true point of a canton."""
        rgb, categories, plans = [], [], []
        for each in canton.sheets():
            points = each.truth.points[each.truth.points["category"] != OUTDATED]
            reach_px = int(WINDOW_MM / required_pixel_mm(each.sheet)) + 1
            for xy in points.get_coordinates().to_numpy():
                x, y = xy.astype(int).tolist()
                around = each.reader.tile(Box(x, y, x, y), reach_px).rgb
                rgb += windows_at(around, xy[None] - (x, y) + reach_px, each.sheet)
            categories += points["category"].tolist()
            plans += [each.plan] * len(points)
        return cls(rgb, np.array(categories, str), np.array(plans, str), np.zeros(len(rgb), bool))

    def __getitem__(self, chosen: Mask) -> "Windows":
        rgb = [self.rgb[index] for index in np.flatnonzero(chosen)]
        return Windows(rgb, self.categories[chosen], self.plans[chosen], self.copies[chosen])

    def augmented(self) -> "Windows":
        """Return the windows, followed by a recoloured and flipped copy of each."""
        rng = Rng(SEED)
        copies = [cv2.flip(_recoloured(rng, window), rng.count(0, 1)) for window in self.rgb]
        categories, plans = (np.tile(each, 2) for each in (self.categories, self.plans))
        return Windows(self.rgb + copies, categories, plans, np.repeat([False, True], len(copies)))


def _recoloured(rng: Rng, window: Bytes) -> Bytes:
    """Darker, lighter, redder, or with its contrast equalised in part."""
    way = rng.pick(("darker", "lighter", "redder", "equalised"))
    if way == "redder":
        return np.asarray(cv2.transform(window, np.diag((1, 0.92, 0.92))))
    if way != "equalised":  # it is the ink that differs between plans, since all paper was made white
        depth = rng.between(1.1, 1.5) if way == "darker" else rng.between(0.5, 0.85)
        return np.asarray(cv2.addWeighted(window, depth, window, 0, 255 * (1 - depth)))
    light, *chroma = cv2.split(cv2.cvtColor(window, cv2.COLOR_RGB2YCrCb))
    # In full, it would turn the grain of a bare window into ink.
    light = cv2.addWeighted(light, 0.85, cv2.equalizeHist(light), 0.15, 0)
    return np.asarray(cv2.cvtColor(cv2.merge([light, *chroma]), cv2.COLOR_YCrCb2RGB))


PUBLISHED_SETTINGS = {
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
        """Derive a part's labels from the windows' categories."""
        letters = {"category": slice(2), "shape": slice(1), "colour": slice(1, 2)}[name]
        own = [each if each == UNDETERMINED else each[letters] for each in categories.tolist()]
        # A dot is too small to show a colour.
        own = np.where((categories == "5n") & (name == "colour"), "", own).tolist()
        labels = labels or sorted(set(own) - {""})
        return cls(
            name, labels, np.array([labels.index(each) if each in labels else -1 for each in own], int)
        )

    def known(self, rows: Ints) -> Ints:
        """Return those of the rows that have a label for this part."""
        return rows[self.truth[rows] >= 0]


class _TrainingSet:
    """The training windows, in folds that keep each plan whole."""

    def __init__(self, windows: Windows, *, double: bool) -> None:
        self.windows, self.classes = windows, sorted(set(windows.categories.tolist()))
        self.parts = [
            _Part.of(name, windows.categories) for name in (("shape", "colour") if double else ("category",))
        ]
        self.colours, self.inked = colour_features(windows.rgb)
        splits = GroupKFold(min(len(set(windows.plans)), MOST_FOLDS)).split(
            windows.plans, groups=windows.plans
        )
        self.folds = [(learnt, scored[~windows.copies[scored]]) for learnt, scored in splits]
        for part in self.parts:
            if any(len(set(part.truth[part.known(learnt)])) < 2 for learnt, _ in self.folds):
                raise TableError(f"the truth must show more than one {part.name}, on several plans")

    def features(self, gradients: HogSettings) -> dict[str, Floats]:
        """Return the input features of each part."""
        return features_by_part(gradients.describe(self.windows.rgb), self.colours)

    def grid_search(self, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Return for each part the best classifier of the grid, fitted to all windows."""
        gradients, least_variance = _split(settings)
        features, models = self.features(gradients), {}
        for part in self.parts:
            known: Mask = part.truth >= 0
            place = np.cumsum(known) - 1
            folds = [(place[part.known(learnt)], place[part.known(scored)]) for learnt, scored in self.folds]
            folds = [fold for fold in folds if len(fold[1])]
            log.info("searching the best %s for the %s", kind, part.name)
            models[part.name] = classifiers.grid_search(
                kind, least_variance, features[part.name][known], part.truth[known], folds
            )
        return models

    def cross_validated(self, models: dict[str, Any], features: dict[str, Floats]) -> Confusion:
        """Return the confusion matrix of such models over the folds."""
        true, found = [], []
        for learnt, scored in self.folds:
            answers = {}
            for part in self.parts:
                own, rows = features[part.name], part.known(learnt)
                model = clone(models[part.name]).fit(own[rows], part.truth[rows])
                answers[part.name] = [part.labels[each] for each in model.predict(own[scored])]
            true += self.windows.categories[scored].tolist()
            found += categories_from(answers, self.inked[scored], self.classes)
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
    if not (tested := held_out_plans(windows.plans.tolist())):
        raise TableError(
            f"this method is split by sheet and needs true points on {FEWEST_PLANS} plans, "
            f"but the scans show {len(set(windows.plans))}"
        )
    is_test = np.isin(windows.plans, tested)
    usable = np.isin(windows.categories, learnable_categories(windows.categories[~is_test].tolist()))
    training_set, test = _TrainingSet(windows[usable & ~is_test].augmented(), double=double), windows[is_test]
    folder.mkdir(parents=True, exist_ok=True)
    models = training_set.grid_search(classifier, settings := PUBLISHED_SETTINGS[double])
    if trials and (tuned := _tuned(training_set, models, trials, settings)) != settings:
        models = training_set.grid_search(classifier, settings := tuned)
    gradients, _ = _split(settings)
    crossed = training_set.cross_validated(models, training_set.features(gradients))

    for name, model in models.items():
        write_graph(model, folder / FILES[name])
    options = {
        "gradients": asdict(gradients),
        "labels": {part.name: part.labels for part in training_set.parts},
        # Every verdict stands, as in the study, and is as sure as its category was right on other plans.
        "scores": {name: round(max(each.precision, SURE), 3) for name, each in crossed.classes.items()},
    }
    card = Card(
        task=TASK,
        version=version_of(*(folder / FILES[name] for name in models)),
        classes=training_set.classes,
        working_resolution=f"windows of {WINDOW_MM} mm on paper",
        training_data=f"The true points of the plans {', '.join(sorted(set(training_set.windows.plans)))}",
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
            **{name: classifiers.best_parameters(classifier, model) for name, model in models.items()},
        },
        "importance": _importances(training_set, models, gradients, test),
    }
    write_evaluation(folder, report)
    return card


def _split(settings: dict[str, Any]) -> tuple[HogSettings, float]:
    rest = dict(settings)
    least_variance = rest.pop("least_variance")
    return HogSettings(**rest), least_variance


def _tuned(
    training_set: _TrainingSet, models: dict[str, Any], trials: int, first: dict[str, Any]
) -> dict[str, Any]:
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
        features = training_set.features(gradients)
        if features["shape"].var(axis=0).max() < 1.2 * least_variance:  # a fold might keep no gradient
            return 0
        cut = {name: clone(model).set_params(cut__threshold=least_variance) for name, model in models.items()}
        score = training_set.cross_validated(cut, features).macro.recall
        log.info("trial %d of %d, macro recall %.3f", trial.number + 1, trials, score)
        return score

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=SEED))
    study.enqueue_trial(first)
    study.optimize(recall, trials)
    return study.best_params


def _importances(
    training_set: _TrainingSet, models: dict[str, Any], gradients: HogSettings, test: Windows
) -> dict[str, object]:
    features = features_by_part(gradients.describe(test.rgb), colour_features(test.rgb)[0])
    shapes = gradients.names
    names = {"category": [*shapes, *COLOUR_FEATURES], "shape": shapes, "colour": list(COLOUR_FEATURES)}
    parts = [_Part.of(part.name, test.categories, part.labels) for part in training_set.parts]
    return {
        part.name: classifiers.importances(
            models[part.name], features[part.name][known], part.truth[known], names[part.name]
        )
        for part in parts
        if (known := part.truth >= 0).any()
    }
