"""Confidence, review and the register's areas, on the real sheets that have true numbers."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image

import bornage
from benchmarks.real import judged, misses, scan_of
from bornage.layers import Layers
from bornage.layers.quality import SURE

TARGETS = (
    *("sure_right >= 0.97", "wrong_flagged >= 0.95", "right_flagged <= 0.2"),
    *("items_to_a_parcel <= 0.5", "first_fix_right >= 0.5"),
)
LOST_REACH_PX = 25
"""A true number that lies in no parcel is flagged by an item this near."""
TRIALS = 3
NO_BETTER_IF_HIGHER = ("face_count", "median_vertices")


def plain(text: object) -> str:
    return "" if pd.isna(text) else "".join(str(text).casefold().split()).rstrip(".")


def true_numbers(sheet: Path) -> gpd.GeoDataFrame:
    truth = pd.read_csv(min(sheet.glob("*numbers.csv")), dtype={"text": str})
    truth = truth.query("legible == 1 and role == 'parcel'").reset_index(drop=True)
    return gpd.GeoDataFrame(
        {"text": truth["text"].map(plain)}, geometry=shapely.points(truth["x"], -truth["y"])
    )


def reviewed(truth: gpd.GeoDataFrame, layers: Layers) -> pd.DataFrame:
    """For each true number: whether its parcel has it and no other, its confidence, and its item."""
    parcels, items, rows = layers["parcels"], layers["review"], []
    items = items[items["status"] == "open"].sort_values("doubt", ascending=False, kind="stable")
    for text, point in zip(truth["text"], truth.geometry, strict=True):
        own = parcels.iloc[parcels.sindex.query(point, "within")[:1]]
        place = own.geometry.iloc[0] if len(own) else point.buffer(LOST_REACH_PX)
        alone = set(truth["text"][truth.within(place)]) == {text}
        found = items[items.intersects(place)]
        rows.append(
            {
                "text": text,
                "right": alone and text in set(own["number"].map(plain)),
                "confidence": own["confidence"].max(),
                "flagged": len(found) > 0,
                "item": next(iter(found["id"][found["fixes"].notna()]), None),
            }
        )
    return pd.DataFrame(rows)


def with_first_fixes(truth: gpd.GeoDataFrame, file: Path) -> pd.DataFrame:
    """What `reviewed` gives, and whether accepting its item's first fix makes a wrong parcel right."""
    result = bornage.Result(file)
    table, items = reviewed(truth, result.layers()), gpd.read_file(file, layer="review", fid_as_index=True)
    accepted = items.index[items["id"].isin(table["item"][~table["right"]])]
    result.apply(*(bornage.Edit("set", "review", values={"accept": 1}, fid=int(fid)) for fid in accepted))
    table["mended"] = reviewed(truth, result.layers())["right"]
    result.undo()
    return table


def figures_of(table: pd.DataFrame, items: int, parcels: int) -> dict[str, float]:
    wrong, sure = table[~table["right"]], table[table["confidence"] >= SURE]
    figures = {
        "numbers": len(table),
        "wrong": len(wrong),
        "sure": len(sure),
        "sure_right": sure["right"].mean(),
        "wrong_flagged": wrong["flagged"].mean(),
        "right_flagged": table["flagged"][table["right"]].mean(),
        "items_to_a_parcel": items / parcels,
        "first_fix_right": wrong["mended"].mean(),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


def register_of(sheet: Path) -> pd.DataFrame | None:
    """A sheet's own register, or else one with the areas of the true faces that hold its numbers."""
    if (sheet / "register.csv").exists():
        given = pd.read_csv(sheet / "register.csv", dtype={"No.": str})
        return pd.DataFrame({"parcel": given["No."], "acres": given["A"] + given["R"] / 4 + given["P"] / 160})
    if not ((sheet / "faces.png").exists() and (sheet / "numbers.csv").exists()):
        return None
    truth, faces = true_numbers(sheet), np.asarray(Image.open(sheet / "faces.png"))
    own = faces[(-truth.geometry.y).astype(int), truth.geometry.x.astype(int)]
    return pd.DataFrame(
        {"parcel": truth["text"], "area": np.where(own, np.bincount(faces.ravel())[own], np.nan)}
    )


def with_registers(sheet: Path, register: pd.DataFrame, file: Path) -> None:
    """Print the sheet's figures with the register, and those that wrong areas make worse than no areas do."""

    def scored(table: pd.DataFrame) -> dict[str, float]:
        table.to_csv(listed := file.with_name("register.csv"), index=False)
        bornage.rebuild(file, again := file.with_name("again.gpkg"), overwrite=True, register=listed)
        return judged(sheet.parent, sheet, again)

    bare, whole, rng = scored(register[["parcel"]]), scored(register), np.random.default_rng(0)
    print(
        f"{sheet.name}, parcels_numbered: {bare['parcels_numbered']} with a register's numbers alone,",
        end=" ",
    )
    print(
        whole["parcels_numbered"],
        "with its areas",
        *(f"\n  MISSED {each}" for each in misses(whole, ("parcels_numbered >= 0.95",))),
    )
    for _ in range(TRIALS):
        areas = register.iloc[:, 1].to_numpy(copy=True)
        wrong = rng.choice(np.flatnonzero(areas > 0), round(np.sum(areas > 0) / 10), replace=False)
        areas[wrong] *= np.exp(rng.choice((-1, 1), len(wrong)) * rng.uniform(0.2, 1, len(wrong)))
        found = scored(register.assign(**{register.columns[1]: areas}))
        worse = [name for name in found if found[name] < bare[name] and name not in NO_BETTER_IF_HIGHER]
        print(
            f"  a tenth of the areas wrong: {found['parcels_numbered']}",
            *(f"\n  MISSED {name}: {found[name]} < {bare[name]}" for name in worse),
        )


def main(shared: Path, scratch: Path, names: tuple[str, ...] = ()) -> None:
    sheets = sorted({each.parent for each in (shared / "plans").glob("*/*numbers.csv")})
    tables, items, parcels = [], 0, 0
    for sheet in (each for each in sheets if each.name in names or not names):
        bornage.vectorize_to(scan_of(sheet), file := scratch / f"{sheet.name}.gpkg", overwrite=True)
        quality = bornage.Result(file).layers()["sheets"].iloc[0]
        tables.append(with_first_fixes(true_numbers(sheet), file))
        items, parcels = items + quality["open_items"], parcels + quality["parcels"]
        print(
            sheet.name,
            json.dumps(figures_of(tables[-1], quality["open_items"], quality["parcels"])),
            flush=True,
        )
        if (register := register_of(sheet)) is not None:
            with_registers(sheet, register, file)
    figures = figures_of(table := pd.concat(tables), items, parcels)
    print("all", json.dumps(figures), *(f"\n  MISSED {each}" for each in misses(figures, TARGETS)))
    bands = table.groupby(pd.cut(table["confidence"], (0, 0.3, 0.6, SURE, 1.01), right=False), observed=True)
    print(
        bands.agg(
            parcels=("right", "size"), confidence=("confidence", "mean"), right=("right", "mean")
        ).round(2)
    )
