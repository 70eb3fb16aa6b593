"""Search by patch: its accuracy on roads, its speed beside the paper's network, and the analyses at scale."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.speed import command
from bornage.patches import evaluate
from bornage.patches.tables import COLUMNS, GEOMETRY, write_patches

MINUTES = 10
SHEETS_A_SIDE, SHEET_COLUMNS, SHEET_ROWS = 50, 50, 40
"""Five million patches."""
PATCH_M = 170.123456
"""100 m on the ground in the north of England, in the coordinates of web maps."""
WEST, NORTH = -500_000, 7_400_000
LABELS = {"no": 56_372, "railspace": 1_041, "building": 3_634, "both": 973}
"""As common as in the paper's gold standard."""
STATIONS = 12_000


def accuracy(roads: Path, model: Path, scratch: Path) -> None:
    sheets = roads / "sheets"
    options = ("--sheets", sheets, "--labels", roads / "train.csv", "--minutes", MINUTES)
    print(f"Training: {command('patches', 'train', *options, '-o', model)}")
    command("patches", "predict", sheets, "--models", model, "-o", scratch / "roads.csv")
    for name, score in evaluate(scratch / "roads.csv", roads / "test.csv").items():
        print(f"  {name}: {score:.3f}")


def speed(roads: Path, model: Path, scratch: Path) -> None:
    """Ours is the whole command. Of the paper's network, only the arithmetic counts."""
    import timm
    import torch

    began = time.perf_counter()
    command("patches", "predict", roads / "sheets", "--models", model, "-o", scratch / "timed.csv")
    ours = len(pd.read_csv(scratch / "timed.csv")) / (time.perf_counter() - began)
    network = timm.create_model("resnest101e").eval().to(memory_format=torch.channels_last)
    batch, seconds = torch.randn(4, 3, 224, 224).to(memory_format=torch.channels_last), []
    with torch.inference_mode():
        for _ in range(5):
            began = time.perf_counter()
            network(batch)
            seconds.append(time.perf_counter() - began)
    theirs = len(batch) / min(seconds)
    print(f"Patches a second: {ours:.0f}, resnest101e at its best {theirs:.2f}: {ours / theirs:.0f} times")


def series() -> Iterator[pa.Table]:
    """Predictions with every column, for a row of sheets at a time."""
    rng = np.random.default_rng(0)
    across, row, column = np.indices((SHEETS_A_SIDE, SHEET_ROWS, SHEET_COLUMNS)).reshape(3, -1)
    pixels = [column * 100, row * 100, column * 100 + 100, row * 100 + 100]
    odds = np.array(list(LABELS.values())) / sum(LABELS.values())
    table = {name: rng.random(len(row)).round(5) for name in COLUMNS if name != GEOMETRY}
    table |= {name: np.full(len(row), 1896) for name in ("survey_date", "published_date")}
    table |= {"shape": ["(100, 100, 3)"] * len(row), "crs": ["EPSG:3857"] * len(row)}
    table["pixel_bounds"] = joined("", "(", joined(", ", *pixels), ")")
    for down in range(SHEETS_A_SIDE):
        x = WEST + (across * SHEET_COLUMNS + column) * PATCH_M
        y = NORTH - (down * SHEET_ROWS + row) * PATCH_M
        sheet = joined("", "map_", 74_480_000 + down * SHEETS_A_SIDE + across, ".tif")
        labels = rng.choice(len(odds), len(row), p=odds)
        own = {
            "image_id": joined("", "patch-", joined("-", *pixels), "-#", sheet, "#.png"),
            "parent_id": sheet,
            "coordinates": joined("", "(", joined(", ", *np.round([x, y - PATCH_M, x + PATCH_M, y], 4)), ")"),
            "center_x": (x + PATCH_M / 2).round(4),
            "center_y": (y - PATCH_M / 2).round(4),
            "predicted_label": pa.array(list(LABELS)).take(labels),
            "pred": labels,
        }
        yield pa.table(table | own)


def joined(separator: str, *parts: object) -> pa.Array:
    texts = (part if isinstance(part, str) else pc.cast(part, pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, separator)


def analyses(scratch: Path) -> None:
    patches, stations, out = scratch / "series.csv", scratch / "stations.csv", scratch / "out.csv"
    count = write_patches(series(), patches).labels.total()
    print(f"{count:,} patches, {patches.stat().st_size / 1e9:.2f} GB, from CSV to CSV:")
    rng = np.random.default_rng(0)
    ranges = {"lon": (-4.4, -0.8), "lat": (53.5, 55.1), "opened": (1830, 1930)}
    points = pd.DataFrame({name: rng.uniform(*ends, STATIONS) for name, ends in ranges.items()})
    points.astype({"opened": int}).to_csv(stations, index=False)
    for name, *options in (
        ("drop-isolated", "--label", "railspace", "--label", "building"),
        ("density", "--of", "railspace", "--around", "building"),
        ("distances", "--points", stations, "--label", "railspace", "--opened", "opened"),
    ):
        print(f"  {name}: {command('patches', name, patches, *options, '-o', out)}", flush=True)
        out.unlink()


def main(shared: Path, scratch: Path) -> None:
    roads, model = shared / "patches" / "roads", scratch / "model"
    accuracy(roads, model, scratch)
    speed(roads, model, scratch)
    analyses(scratch)
