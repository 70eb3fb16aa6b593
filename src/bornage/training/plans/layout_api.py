"""`bornage train layout` and `bornage train faces`, which both learn from whole sheets and masks."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bornage.arrays import Bytes
from bornage.errors import SettingsError
from bornage.generator import installed_fonts
from bornage.ingestion import find_scans
from bornage.models.card import Card
from bornage.models.classifier import CLASSIFIER
from bornage.segmentation.layout import METHOD
from bornage.training.plans.masks import masked_sheets, read_mask
from bornage.training.preflight import check_folder, extras


def train_layout(
    output: Path,
    *,
    scan: Sequence[Path] = (),
    truth: Sequence[Path] = (),
    minutes: float = 60,
    command: str = "",
) -> Card:
    """Fine-tune DINOv2 on generated sheets, and on any scans with the folder of their masks."""
    began = time.monotonic()
    check_folder(output, METHOD)
    real = masked_sheets(_with_masks(scan, truth))
    with extras():
        from bornage.training import trainer
        from bornage.training.plans.layout import LayoutTask
    task = LayoutTask(real, installed_fonts())
    return trainer.train(task, output, minutes=minutes, command=command, began=began).card


def train_faces(
    output: Path,
    *,
    scan: Sequence[Path] = (),
    truth: Sequence[Path] = (),
    plans: int = 150,
    start: Path | None = None,
    command: str = "",
) -> Card:
    """Fit the face classifier to sheets as the networks in `start`, or the shipped ones, read them."""
    check_folder(output, CLASSIFIER)
    real = _with_masks(scan, truth)
    with extras():
        from bornage.training.classifiers.faces import fit_faces, masked_samples
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        return fit_faces(masked_samples(range(plans), real, Path(scratch), start), output, command, len(real))


def _with_masks(scans: Sequence[Path], truths: Sequence[Path]) -> dict[Path, Bytes]:
    if bool(scans) != bool(truths) or len(truths) > 1:
        raise SettingsError("give --scan with one --truth, the folder of the scans' masks")
    return {scan: read_mask(truths[0], scan) for scan in find_scans(scans)} if scans else {}
