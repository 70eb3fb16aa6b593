import json

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

pytest.importorskip("torch", reason="the extra `train` is not installed")

import torch
from safetensors.torch import load_file

from bornage import vectorize
from bornage.errors import OutputError, SettingsError, TableError
from bornage.evaluation.features import UNKNOWN
from bornage.generator import generate_plan
from bornage.generator.canvas import trace
from bornage.generator.sampling import Rng
from bornage.generator.texts import CaptionKind
from bornage.ingestion import open_sheet
from bornage.layers import make_layer
from bornage.models.balance import balance
from bornage.models.card import CHECKPOINT_FILE, SHIPPED, STATE_FILE, read_card
from bornage.models.engine import OnnxNetwork
from bornage.output import write_layers
from bornage.segmentation.segment import FIRST_MARK
from bornage.tiling import Box
from bornage.training import task as tasks
from bornage.training.plans.api import Pairs, train
from bornage.training.plans.lines import LinesSpec
from bornage.training.plans.symbols import NO_SYMBOL
from bornage.training.plans.tasks import TaskFactory
from bornage.training.tuning import task as fine_tuning
from bornage.training.tuning.lines import TunedLines

SIDE_PX = 640


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(tasks, "CALIBRATION_BATCHES", 1)
    monkeypatch.setattr(fine_tuning, "KEPT_SCENES", 1)


@pytest.fixture(scope="module")
def plan():
    return generate_plan(3, SIDE_PX, SIDE_PX, wear=0.3)


@pytest.fixture(scope="module")
def scan(plan, tmp_path_factory):
    Image.fromarray(plan.rgb).save(path := tmp_path_factory.mktemp("scan") / "scan.png")
    return path


@pytest.fixture(scope="module")
def mask(plan, scan):
    """Of the left two thirds."""
    picture = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    trace(picture, [path for path, _ in plan.lines], 255, 3)
    picture[:, 420:] = 128
    Image.fromarray(picture).save(path := scan.with_name("mask.png"))
    return path


@pytest.fixture(scope="module")
def numbers(plan):
    labels = [label for label in plan.labels if label.kind == CaptionKind.NUMBER]
    return pd.DataFrame([(label.text, *label.extent.centre) for label in labels], columns=["text", "x", "y"])


def task_of(task, scan, truth, name=None, **options):
    samples = list(Pairs([(scan, truth)], **options).samples())
    made = TaskFactory(task, samples, {task: SHIPPED / task}, None).task(name or task, {})
    return made, made.samples[0]


def corner(sample):
    """Where the scan begins in the sample's picture."""
    return np.array(sample.outline.bounds[:2], int)


@pytest.mark.parametrize("zoom", [None, 1.5])
def test_the_scan_is_seen_as_vectorize_sees_it_and_the_truth_lies_on_its_ink(scan, mask, zoom):
    _, sample = task_of("lines", scan, mask, zoom=zoom)
    with open_sheet(scan, zoom=zoom) as reader:
        seen = balance(reader.tile(Box(0, 0, 320, 320), 0).rgb, reader.sheet.paper_rgb)
    left, top = corner(sample)
    assert (sample.rgb[top : top + 320, left : left + 320] == seen).all()
    xy = shapely.get_coordinates(sample.truth.lines).astype(int)
    on, beside = (sample.rgb[xy[:, 1] + step, xy[:, 0] + step].mean() for step in (0, 4))
    assert on < beside - 20


def test_neither_ignored_nor_held_back_ground_is_taught(scan, mask):
    task, sample = task_of("lines", scan, mask)
    assert sample.held
    # The pictures of a scene are windows on the sample's, so a mark in that shows where they lie.
    sample.rgb[:] = 0
    sample.rgb[:, corner(sample)[0] + round(420 * sample.sheet.zoom) :] = 1
    for box in sample.held:
        sample.rgb[box.within(sample.box)] = 1
    scenes = [scene for scene, _ in task.own_scenes(sample)]
    assert any(known.any() for *_, known in scenes)
    assert not any(known[rgb[..., 0] == 1].any() for rgb, *_, known in scenes)


def test_what_is_unknown_gives_no_gradient():
    logits, classes = (
        torch.randn(1, 1, 16, 16, requires_grad=True),
        torch.randn(1, 10, 4, 4, requires_grad=True),
    )
    known, nothing = (
        torch.zeros(1, 16, 16, dtype=torch.uint8),
        torch.full((1, 4, 4), UNKNOWN, dtype=torch.uint8),
    )
    known[:, :8] = 1
    LinesSpec().loss((logits, classes), (known * 255, nothing, nothing, nothing, known)).backward()
    assert logits.grad[..., :8, :].all()
    assert not logits.grad[..., 8:, :].any() and not classes.grad.any()


def test_drift_costs_nothing_at_the_start_and_only_generated_crops_count(scan, mask):
    task, _ = task_of("lines", scan, mask)
    rgb, network = task.batch(Rng(0))[0].float().requires_grad_(), task.network().eval()
    assert task.forward(network, rgb)[1].item() == pytest.approx(0, abs=1e-5)
    network.line.bias.data += 1
    drift = task.forward(network, rgb)[1]
    drift.backward()
    assert drift.item() > 0.01
    assert rgb.grad[task.own_crops :].any() and not rgb.grad[: task.own_crops].any()


def test_lines_are_tuned_validated_and_used(scan, mask, tmp_path):
    (outcome,) = train("lines", tmp_path, scan=[scan], truth=[mask], minutes=0.01)
    assert outcome.before["F1 of the lines"] > 0.8 < outcome.after["F1 of the lines"]
    assert "scan.png" in outcome.card.training_data
    assert json.loads((tmp_path / "validation.json").read_bytes())["after"] == outcome.after
    assert outcome.card.version in vectorize(scan, models=tmp_path)["sheets"]["models"][0]
    first, kept = (load_file(each / CHECKPOINT_FILE)["line.bias"] for each in (SHIPPED / "lines", tmp_path))
    learnt = load_file(tmp_path / STATE_FILE)["network:line.bias"]
    assert (learnt != first).any()
    torch.testing.assert_close(kept, first.lerp(learnt, TunedLines.kept_share), rtol=0, atol=1e-6)
    with pytest.raises(OutputError, match="differs in its scans or truth"):
        train("lines", tmp_path, scan=scan, truth=mask, zoom=1.5)


def test_numbers_are_framed_from_a_table_and_tune_two_models(scan, numbers, tmp_path):
    numbers.assign(x=numbers["x"] + 4).to_csv(table := tmp_path / "numbers.csv", index=False)
    task, sample = task_of("numbers", scan, table, "finder")
    (lettering,) = task.lettering
    held = sample.truth.numbers.intersects(sample.held_area)
    assert held.any() and len(lettering.numbers) >= 0.8 * (~held).sum()
    true, misses_px = numbers[~held.to_numpy()].groupby("text"), []
    for frame, text, *_ in lettering.numbers:
        place = (frame[:2] - corner(sample)) / sample.sheet.zoom
        misses_px.append(np.hypot(*(true.get_group(text)[["x", "y"]].to_numpy() - place).T).min())
    assert np.median(misses_px) < 1.5

    outcomes = train("numbers", tmp_path / "models", scan=scan, truth=table, minutes=0.01)
    assert [read_card(tmp_path / "models" / each.card.task) for each in outcomes] == [
        each.card for each in outcomes
    ]
    assert [each.card.task for each in outcomes] == ["reader", "finder"]
    assert outcomes[1].before["F1 by confidence"] == pytest.approx(outcomes[0].after["F1 by confidence"])


@pytest.mark.parametrize("kept", [np.s_[::4], np.s_[1:]], ids=["a selection", "one overlooked"])
def test_a_number_that_a_table_lacks_is_not_taught_as_none(scan, numbers, tmp_path, kept):
    numbers = numbers.iloc[np.argsort(np.hypot(numbers["x"] - SIDE_PX / 2, numbers["y"] - SIDE_PX / 2))]
    numbers[kept].to_csv(table := tmp_path / "numbers.csv", index=False)
    task, sample = task_of("numbers", scan, table, "finder")
    x, y = (
        (numbers.drop(numbers[kept].index)[["x", "y"]].to_numpy() * sample.sheet.zoom + corner(sample))
        .astype(int)
        .T
    )
    sample.rgb[:] = 0
    sample.rgb[y, x] = 1
    assert not any(known[rgb[..., 0] == 1].any() for (rgb, _, known), _ in task.own_scenes(sample))


def test_a_corrected_result_teaches_classes_and_inks(scan, tmp_path):
    write_layers(vectorize(scan), truth := tmp_path / "corrected.gpkg")
    task, _ = task_of("lines", scan, truth)
    _, line, cover, ink, *_ = (part[: task.own_crops] for part in task.batch(Rng(0)))
    assert line.any() and (cover != UNKNOWN).any() and (ink != UNKNOWN).any()
    scores = task.validate(OnnxNetwork("lines", task.outputs))
    assert scores["F1 of the lines"] > 0.9 and "IoU of the classes" in scores


def test_one_truth_serves_only_the_scans_that_it_can_tell_apart(scan, mask, tmp_path):
    faces = make_layer("faces", [shapely.box(10, -90, 90, -10)], None, sheet="scan")
    write_layers({"faces": faces}, truth := tmp_path / "corrected.gpkg")
    assert [sample.sheet.source for sample in Pairs([(mask, truth), (scan, truth)]).samples()] == [scan]
    with pytest.raises(SettingsError, match="cannot be the truth of several scans"):
        train("lines", tmp_path / "model", scan=[scan, mask], truth=mask)


def test_symbols_are_tuned_on_the_files_of_stdl(archive, tmp_path):
    scans = [sheet.scan for sheet in archive.sheets[:2]]
    task, sample = task_of("symbols", scans[0], archive.truth)
    rows = np.vstack([table for (_, table, _), _ in task.own_scenes(sample)])
    rows = rows[rows[:, 3] != NO_SYMBOL]
    assert {tuple(kind) for kind in rows[:, 3:].tolist()} == {(0, 0), (0, 2), (1, 1)}
    assert np.median(rows[rows[:, 4] == 2, 2]) * sample.sheet.pixel_m == pytest.approx(1.4, rel=0.05)
    (outcome,) = train("symbols", tmp_path, scan=scans, truth=archive.truth, minutes=0.01)
    assert outcome.before["share of the symbols found"] > 0.7
    assert outcome.after.keys() == outcome.before.keys()


def test_a_truth_of_the_wrong_kind_is_refused(scan, mask, tmp_path):
    with pytest.raises(TableError, match="no legible numbers"):
        train("numbers", tmp_path, scan=scan, truth=mask)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "encoder"), [("upernet", "tu-convnext_atto"), ("segformer", "mit_b0")])
def test_the_networks_of_the_geneva_study_run_at_any_size(name, encoder, tmp_path, monkeypatch):
    pytest.importorskip("segmentation_models_pytorch")
    from bornage.training.export import load_weights
    from bornage.training.plans.architectures import Architecture
    from bornage.training.plans.tasks import design_of

    monkeypatch.setattr(LinesSpec, "crops", 2)
    train("lines", tmp_path, architecture=name, encoder=encoder, minutes=0.001)
    assert design_of(None, None, tmp_path) == Architecture(name, encoder)
    rgb = np.random.default_rng(0).integers(0, 255, (1, 96, 288, 3), np.uint8)
    outputs, shipped = (OnnxNetwork("lines", LinesSpec.outputs, each)(rgb) for each in (tmp_path, None))
    with torch.no_grad():
        own = load_weights(Architecture(name, encoder)(), tmp_path / "weights.safetensors").eval()(
            torch.from_numpy(rgb)
        )
    for output, expected in zip(outputs, own, strict=True):
        assert outputs[output].shape == shipped[output][:, : FIRST_MARK + 1].shape  # hooks, but no arrows
        np.testing.assert_allclose(outputs[output], expected, atol=0.02)
