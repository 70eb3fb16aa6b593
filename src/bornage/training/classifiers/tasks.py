"""`bornage train`, for the classifiers of edges and of parcels."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bornage.models.card import Card
from bornage.models.classifier import CLASSIFIER
from bornage.training.classifiers.edges import fit_edges
from bornage.training.classifiers.parcels import fit_parcels
from bornage.training.classifiers.samples import PlanSample, plan_samples
from bornage.training.preflight import check_folder

FITTERS: dict[str, Callable[[Sequence[PlanSample], Path, str], Card]] = {
    "edges": fit_edges,
    "parcels": fit_parcels,
}
"""Each takes the samples, the model folder to write, and the command for its card."""
FIRST_PLANS = {"edges": 0, "parcels": 30_000}
"""Parcels are judged on plans that the classifiers before them have not learnt."""


def train_classifier(
    task: str, output: Path, *, plans: int = 150, start: Path | None = None, command: str = ""
) -> Card:
    """Fits a classifier to generated plans, as the networks in `start` or the shipped ones read them."""
    check_folder(output, CLASSIFIER)
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        numbers = range(FIRST_PLANS[task], FIRST_PLANS[task] + plans)
        return FITTERS[task](list(plan_samples(numbers, Path(scratch), start)), output, command)
