"""Learns an archive's handwriting with no truth, from the readings that its own sheets confirm.

Each round reads the scans, keeps the numbers that continue a neighbour's sequence or that the register
lists, and fine-tunes on those. The next round reads with the new model, and so confirms more.
"""

import logging
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from bornage.arrays import Geometries, Mask
from bornage.errors import TableError
from bornage.evaluation.numbers import REACH_PX
from bornage.evaluation.result_layers import CHECKED
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.inputs.register import read_register
from bornage.layers import Layers
from bornage.models.card import STATE_FILE, model_folders, read_card
from bornage.pipeline.run import vectorize
from bornage.training.outcome import Outcome

log = logging.getLogger(__name__)

ROUND_MINUTES, MOST_ROUNDS = 2, 4
"""A round is no shorter than this. Later ones than the fourth would confirm little more."""
READING_SHARE = 0.3
"""Once the first round has spent this share of its time on reading scans, the others are left out."""
NEIGHBOURS = 6
LONGEST_STEP = 2
"""Neighbours differ by 1, or by 2 along one side of a street."""
LIKELY = 0.6
"""The least probability of a confirmed reading, given the rest of its sheet."""
FEWEST_CONFIRMED = 10


@dataclass(frozen=True)
class SelfTraining:
    """A run of several rounds."""

    fine_tune: Callable[..., list[Outcome]]
    """`bornage.train`, with the options that describe the scans."""
    settings: dict[str, Any]
    """The same options for `bornage.vectorize`."""
    register: Path | None

    def run(self, scans: Sequence[Path], folder: Path, start: Path | None, minutes: float) -> list[Outcome]:
        """Train the reader in every round and the finder in the last, and leave both in `folder`."""
        rounds = int(np.clip(minutes // ROUND_MINUTES, 1, MOST_ROUNDS))
        end, reader = time.monotonic() + 60 * minutes, start
        scans = [scans[each] for each in np.random.default_rng(0).permutation(len(scans))]
        with tempfile.TemporaryDirectory(prefix="bornage-") as name:
            for done in range(rounds):
                scratch = Path(name, str(done))
                allowed_s = np.inf if done else READING_SHARE * 60 * minutes / rounds
                truths = self._confirm(scans, reader, scratch, allowed_s)
                scans = list(truths)
                # The last round trains two networks, and so gets twice the time.
                last, left = done == rounds - 1, max(end - time.monotonic(), 1) / 60
                options = {"scan": scans, "truth": list(truths.values()), "start": reader}
                if last:
                    break
                models = scratch / "models"
                self.fine_tune("reader", models / "reader", minutes=left / (rounds - done + 1), **options)
                _copy_others(start, models)
                reader = models
            return self.fine_tune("numbers", folder, minutes=left, **options)

    def _confirm(
        self, scans: Sequence[Path], models: Path | None, scratch: Path, allowed_s: float
    ) -> dict[Path, Path]:
        """Write what each scan confirms as its truth, and return the files by their scans."""
        scratch.mkdir()
        tables = read_register(self.register).tables.values() if self.register else ()
        listed = frozenset[Numeral]().union(*(each.numbers for each in tables))
        end, truths, confirmed, found = time.monotonic() + allowed_s, {}, 0, 0
        for index, scan in enumerate(scans):
            layers = vectorize(scan, models=models, register=self.register, **self.settings)
            truth = confirmed_truth(layers, listed)
            if count := int(truth["labels"]["legible"].sum()):
                truths[scan] = scratch / f"{index}.gpkg"
                for layer, table in truth.items():
                    with warnings.catch_warnings(action="ignore"):  # a sheet that is not placed has no CRS
                        table.to_file(truths[scan], layer=layer)
            confirmed, found = confirmed + count, found + len(truth["labels"])
            if time.monotonic() > end and confirmed >= FEWEST_CONFIRMED:
                break
        log.info("%d of %d numbers on %d of %d scans are confirmed", confirmed, found, index + 1, len(scans))
        if confirmed < FEWEST_CONFIRMED:
            raise TableError(
                f"only {confirmed} numbers on the scans are in sequence with a neighbour or in a register, "
                "which is too few to learn from: give more scans, --register, or a corrected sheet as --truth"
            )
        return truths


def confirmed_truth(layers: Layers, register: frozenset[Numeral]) -> Layers:
    """Return a truth in which only the confirmed numbers of a sheet's result are legible.

    A face whose only number is confirmed counts as checked, so its other writing is learnt as no number.
    """
    labels = layers["labels"][layers["labels"]["role"] != "other"]
    places, faces = labels.geometry.to_numpy(), layers["faces"].geometry.to_numpy()
    numerals = [numeral_of(text) for text in labels["text"]]
    unique = ~labels["text"].duplicated(keep=False).to_numpy()
    listed = np.array([numeral in register for numeral in numerals], bool) & unique
    legible = (_in_sequence(places, numerals) | listed) & (labels["score"].to_numpy(float) >= LIKELY)

    face, label = shapely.STRtree(places).query(faces, "contains")
    alone = np.bincount(face)[face] == 1
    sheet = layers["sheets"].iloc[0]
    pixel = np.sqrt(sheet.geometry.area / sheet["width_px"] / sheet["height_px"])
    checked = [*faces[face[alone & legible[label]]], *shapely.buffer(places[legible], REACH_PX * pixel / 2)]
    return {
        "labels": labels[["text", "colour", "geometry"]].assign(legible=legible),
        CHECKED: GeoDataFrame(geometry=checked, crs=labels.crs),
    }


def _in_sequence(places: Geometries, numerals: Sequence[Numeral]) -> Mask:
    """Return which numbers are next in sequence to one of their nearest neighbours."""
    if len(places) < 2:
        return np.zeros(len(places), bool)
    xy, values = shapely.get_coordinates(places), np.array([numeral.value for numeral in numerals])
    nearest = KDTree(xy).query(xy, range(2, min(NEIGHBOURS + 1, len(xy)) + 1))[1]
    steps = np.abs(values[:, None] - values[nearest])
    return np.asarray(((steps > 0) & (steps <= LONGEST_STEP)).any(axis=1))


def _copy_others(start: Path | None, models: Path) -> None:
    """Copy the starting models other than the reader, so that each round reads with the user's own."""
    for folder in model_folders(start) if start else ():
        if (task := read_card(folder).task) != "reader":
            shutil.copytree(folder, models / task, ignore=shutil.ignore_patterns(STATE_FILE))
