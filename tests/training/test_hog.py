import json
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("optuna", reason="the extra `train` is not installed")

from benchmarks.symbols import score
from bornage import vectorize
from bornage.cli.commands import app
from bornage.detection import SURE
from bornage.detection.hog import INPUT, OUTPUT, Classifier
from bornage.errors import BornageError, TableError
from bornage.models.card import read_card
from bornage.models.engine import open_session
from bornage.training.border_points import classifiers
from bornage.training.border_points.hog import Windows, train_hog
from bornage.training.border_points.onnx_graphs import write_graph


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *(("svm", {"kernel": kernel}) for kernel in classifiers.GRIDS["svm"]["kernel"]),
        ("forest", {"n_estimators": 16}),
        ("boosting", {"n_estimators": 8}),
    ],
)
def test_onnx_gives_the_answers_of_scikit_learn(tmp_path, kind, settings, classes):
    rng = np.random.default_rng(1)
    labels = rng.integers(0, classes, 700)
    features = (rng.normal(size=(700, 9)) + np.eye(9)[labels]) * [1, 3, 40, 1, 1, 0.01, 1, 1, 1]
    features = features.astype(np.float32)
    model = classifiers.pipeline(kind, 0.01)
    model[-1].set_params(**settings)
    write_graph(model.fit(features[:200], labels[:200] * 2), tmp_path / "model.onnx")
    (answers,) = open_session(tmp_path / "model.onnx", "symbols").run([OUTPUT], {INPUT: features})
    assert len(set(answers)) == classes
    assert answers.tolist() == model.predict(features).tolist()


def test_importance_goes_to_the_features_that_tell_even_if_they_are_twins():
    labels, noise = np.arange(80) % 2, np.random.default_rng(0).normal(size=80)
    features = np.column_stack([noise, labels, labels])
    model = classifiers.pipeline("svm", 0).fit(features, labels)
    lost = classifiers.importances(model, features, labels, ["noise", "twins", "twins"])
    assert list(lost) == ["twins", "noise"]
    assert [mean for mean, _ in lost.values()] == pytest.approx([0.5, 0], abs=0.1)


@pytest.mark.parametrize("options", ["--single --trials 2", "--double"])
def test_a_trained_model_classifies_the_survey_of_an_unseen_plan(archive, tmp_path, options):
    files = ["--scan", *archive.canton.scans, "--truth", archive.truth, "-o", tmp_path]
    app([*f"train symbols --method hog {options}".split(), *map(str, files)], standalone_mode=False)
    assert read_card(tmp_path).command.endswith(f"--truth truth.gpkg {options}")
    report = json.loads((tmp_path / "evaluation.json").read_bytes())
    (unseen,) = (sheet for sheet in archive.sheets if sheet.plan in report["sheets"])
    assert unseen.plan not in read_card(tmp_path).training_data.split("plans ")[1].split(", ")
    assert (report["macro"]["count"], report["cross_validation"]["macro"]["count"]) == (24, 72)
    assert any("blue median" in each for each in report["importance"].values())
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".onnx"}
    assert report["macro"]["recall"] > 0.5
    assert score([unseen], models=tmp_path).overall.macro.recall == pytest.approx(
        report["macro"]["recall"], abs=0.1
    )
    with pytest.raises(BornageError, match="--survey"):
        vectorize(unseen.scan, scale=1000, models=tmp_path)


def test_a_verdict_that_is_barely_sure_stands_against_the_corner_under_it(archive, tmp_path):
    card = train_hog(archive.canton, tmp_path, double=False)
    replace(card, options={**card.options, "scores": dict.fromkeys(card.classes, SURE)}).write(tmp_path)
    sheet = archive.sheets[0]
    verdicts = Classifier(tmp_path)(Windows.of(replace(archive.canton, scans=[sheet.scan])).rgb)
    found = score([sheet], models=tmp_path).pairs["found"]
    marked = [(given, out) for given, out in zip(verdicts, found, strict=True) if given != "undetermined"]
    assert len(marked) > 12
    assert all(given == out for given, out in marked)


def test_too_few_plans_are_refused(archive, tmp_path):
    with pytest.raises(TableError, match="on 3 plans, but the scans show 2"):
        train_hog(replace(archive.canton, scans=archive.canton.scans[:2]), tmp_path / "model")
    assert not (tmp_path / "model").exists()
