"""A canton's own scans, each with its part of the truth, for the methods that learn from them."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.detection.symbols import KIND_OF_CODE
from bornage.errors import SettingsError, TableError
from bornage.evaluation import PointTruth
from bornage.ingestion import Sheet, SheetReader, find_scans, open_sheet
from bornage.layers.points import UNDETERMINED
from bornage.training.dataset import validation_split

log = logging.getLogger(__name__)

EVALUATION_FILE = "evaluation.json"
TEST_SHARE = 0.2
FEWEST_PLANS = 3
"""One to test on, and two to choose settings between."""
FEWEST_CASES = 5
"""A rarer category cannot be learnt, and is left out, as the study's black crosses were."""


@dataclass(frozen=True)
class TrueSheet:
    """An open scan with its part of a canton's truth."""

    reader: SheetReader
    sheet: Sheet
    plan: str
    """Scans of one plan show the same hand, so they stay on one side of a split."""
    truth: PointTruth
    """The truth on this sheet, in working pixels."""


@dataclass(frozen=True)
class Canton:
    """A canton's scans and their true border points."""

    scans: Sequence[Path]
    truth: PointTruth
    scale: int | None = None
    """The scale of the plans whose truth gives none."""
    crs: str | None = None
    dpi: float | None = None

    def sheets(self) -> Iterator[TrueSheet]:
        """Yield each scan that has truth. It stays open until the next one is asked for."""
        for path in find_scans(self.scans):
            with open_sheet(path, crs=self.crs, dpi=self.dpi) as reader:
                truth = truth_on_sheet(reader.sheet, self.truth)
                known = pd.concat([truth.points, truth.symbols])
                if known.empty:
                    log.warning("%s has no truth on it, and is left out", path)
                    continue
                sheet = replace(reader.sheet, scale=scale_of(truth, self.scale))
                yield TrueSheet(reader, sheet, next(iter(known["plan"].dropna()), path.stem), truth)


def held_out_plans(plans: Iterable[str]) -> list[str]:
    """Choose the plans to test on, whatever the order of the scans. With too few plans, none is chosen."""
    names = sorted(set(plans))
    if len(names) < FEWEST_PLANS:
        return []
    return list(compress(names, validation_split(np.arange(len(names)), np.ones(len(names)), TEST_SHARE)))


def learnable_categories(categories: Iterable[str]) -> list[str]:
    """Return the categories with enough cases to learn from, and warn of the others."""
    counts = Counter(categories)
    kept = [
        name
        for name in sorted(counts)
        if counts[name] >= FEWEST_CASES and (name[0] in KIND_OF_CODE or name == UNDETERMINED)
    ]
    if dropped := sorted(counts.keys() - kept):
        log.warning("left out, as posts or as having under %d cases: %s", FEWEST_CASES, ", ".join(dropped))
    if not kept:
        raise TableError(f"the scans hold too little truth: a category needs {FEWEST_CASES} cases")
    return kept


def write_evaluation(folder: Path, report: dict[str, object]) -> None:
    """Write a report as `evaluation.json` in a model folder."""
    (folder / EVALUATION_FILE).write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")


def scale_of(truth: PointTruth, otherwise: int | None) -> int | None:
    """Return the commonest scale of the true features, or `otherwise` if they give none."""
    scale = next(iter(pd.concat([truth.points, truth.symbols])["scale"].mode()), otherwise)
    return round(scale) if scale else None


def truth_on_sheet(sheet: Sheet, truth: PointTruth) -> PointTruth:
    """Return the truth of a sheet's own plan, in working pixels.

    Plans overlap, and the truth of one is wrong for another. A scan's name may say which plan it shows.
    """
    plans = pd.concat([table["plan"] for table in truth.tables]).dropna().unique()
    if named := [plan for plan in plans if _words(plan) in _words(sheet.source.stem)]:
        own = _on(sheet, truth.only("plan", [max(named, key=len)]))
        if len(own.points) or len(own.symbols):
            return own
    own = _on(sheet, truth)
    under = sorted({*own.points["plan"].dropna(), *own.symbols["plan"].dropna()})
    if len(under) > 1:
        raise SettingsError(
            f"{sheet.source} covers the truth of the plans {', '.join(under)}: put its own in its file name, "
            "or leave it out if it is none of them"
        )
    return own


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {name.casefold()} ")


def _on(sheet: Sheet, truth: PointTruth) -> PointTruth:
    def in_px(table: GeoDataFrame) -> GeoDataFrame:
        table = table[table.intersects(sheet.footprint)]
        shapes = shapely.transform(table.geometry.to_numpy(), sheet.from_map)
        table = GeoDataFrame(table.drop(columns="geometry"), geometry=shapes)
        return table[table.intersects(sheet.outline)]

    return PointTruth(*map(in_px, truth.in_crs(sheet.georeference.crs).tables))
