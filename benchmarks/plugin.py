"""Corrects Blajan through the QGIS plugin until no review item is left.

A script stands in for the person. It knows the sheet's true numbers and buildings, acts only on what an item
brings into view, and draws no line of its own. So it counts actions, and says nothing of a person's time.
"""

import shutil
import time
from collections import Counter
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

import bornage
from benchmarks.real import judged, scan_of
from bornage.output.database import copy_database, opened
from bornage.storage.tables import LayerTable
from tests.qgis.desktop import missing_programs, running

LABEL_PX, VIEW_PX, SAME_IOU = 25, 110, 0.7


class Truth:
    """Tells what is wrong around a place of a result."""

    def __init__(self, sheet: Path) -> None:
        numbers = pd.read_csv(sheet / "numbers.csv", dtype={"text": str})
        self.written = shapely.points(numbers["x"], -numbers["y"])
        self.numbers = [
            (place, text)
            for place, text, legible in zip(self.written, numbers["text"], numbers["legible"], strict=True)
            if legible
        ]
        houses = geopandas.read_file(sheet / "buildings.geojson").set_crs(None, allow_override=True)
        shapes = houses.make_valid().scale(1, -1, origin=(0, 0))
        self.houses = shapes.explode().to_numpy()
        inside = shapes.representative_point()[houses["number"].notna()]
        self.owners = list(zip(inside, houses["number"].dropna().astype(str), strict=True))

    def faults(self, file: Path, place: shapely.Point) -> list[tuple[str, shapely.Point, str]]:
        """Return each fault in view as its kind, its place and the right text, the nearest first."""
        view = place.buffer(VIEW_PX, cap_style="square")
        with opened(file, failure="cannot read") as db:
            faces, labels = (LayerTable.of(db, name).features() for name in ("faces", "labels"))
        labels = [each for each in labels if each["role"] in ("parcel", "building")]
        found = [
            ("false number", each.shape, "")
            for each in labels
            if each.shape.within(view) and not shapely.dwithin(self.written, each.shape, LABEL_PX).any()
        ]
        for at, text in (each for each in self.numbers if each[0].within(view)):
            near = [each for each in labels if each.shape.dwithin(at, LABEL_PX)]
            if not any(each["text"] == text for each in near):
                nearest = min((each.shape for each in near), key=at.distance, default=at)
                found.append(("wrong number", nearest, text))
        for at, text in (each for each in (*self.numbers, *self.owners) if each[0].within(view)):
            if not any(each["parcel_number"] == text and each.shape.contains(at) for each in faces):
                found.append(("wrong parcel", at, text))
        built = np.array([each.shape for each in faces if each["class"] == "building"], object)
        for own, other in ((self.houses, built), (built, self.houses)):
            for house in own[shapely.intersects(own, view)]:
                met = other[shapely.intersects(other, house)]
                if not (shapely.area(met & house) >= SAME_IOU * shapely.area(met | house)).any():
                    found.append(("wrong building", house.point_on_surface(), ""))
        return sorted(found, key=lambda each: each[1].distance(place))

    def best_fix(self, file: Path, trial: bornage.Result, item: dict, faults: list) -> int | None:
        """Return the first of an item's fixes that leaves fewer faults, as a trial on a copy shows."""
        place = shapely.Point(item["place"])
        with opened(file, failure="cannot read") as db:
            own = [each.shape for each in LayerTable.of(db, "faces").features() if each.shape.contains(place)]
        ground = shapely.union_all([*own, place.buffer(LABEL_PX)])
        kinds = {kind for kind, at, _ in faults if at.within(ground)}
        for index, fix in enumerate(item["fixes"]):
            reshapes = any(each["action"] != "set" or each["layer"] == "faces" for each in fix["edits"])
            if kinds - {"wrong building"} or (kinds and reshapes):
                copy_database(file, trial.path, failure="cannot copy")
                trial.apply(bornage.Edit("set", "review", values={"accept": index + 1}, fid=item["fid"]))
                if len(self.faults(trial.path, place)) < len(faults):
                    return index
        return None


def correct(qgis, file: Path, truth: Truth) -> None:
    """Work through the items, and print the actions that it took and how long the steps took."""
    actions, keys, times, tried = Counter(), 0, [], set()
    copy_database(file, file.with_name("trial.gpkg"), failure="cannot copy")
    trial = bornage.Result(file.with_name("trial.gpkg"))
    while item := (shown := qgis.state())["item"]:
        place, view = shapely.Point(item["place"]), shapely.box(*shown["view"])
        faults = truth.faults(file, place)
        typed = [
            each for each in faults if "number" in each[0] and each not in tried and each[1].within(view)
        ]
        if (fix := truth.best_fix(file, trial, item, faults)) is not None:
            action, last = "fixes taken", "ABC"[fix]
        elif typed:
            tried.add(typed[0])
            _, at, text = typed[0]
            if not at.dwithin(place, 1):
                qgis.click(at.coords[0])
                actions["clicks"] += 1
            qgis.type(text)
            keys += len(text)
            action, last = ("numbers typed", "Return") if text else ("numbers deleted", "Delete")
        else:
            action, last = "items dismissed", "X"
        began = time.perf_counter()
        qgis.key(last)
        times.append(time.perf_counter() - began)
        actions[action] += 1
    print(f"{actions.total()} actions, {keys + len(times)} keys: {dict(actions)}")
    print(f"From key to list: median {np.median(times):.2f} s, longest {max(times):.2f} s")


def main(shared: Path, scratch: Path) -> None:
    if missing := missing_programs():
        print(f"Skipped: {', '.join(missing)} not installed")
        return
    sheet, file = shared / "plans" / "blajan", scratch / "blajan.gpkg"
    bornage.vectorize_to(shutil.copy(scan_of(sheet), scratch), file)
    print("Before:", judged(sheet.parent, sheet, file), flush=True)
    (home := scratch / "home").mkdir()
    with running(home) as qgis:
        print(f"QGIS {qgis.version}. {qgis.open(file)['count']}", flush=True)
        qgis.screenshot(scratch / "first.png")
        correct(qgis, file, Truth(sheet))
    print("After:", judged(sheet.parent, sheet, file))
