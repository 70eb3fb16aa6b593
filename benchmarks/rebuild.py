"""Rebuilding, editing and updating a series, and the report of a sheet of 100 megapixels in Chromium."""

import resource
import shutil
import time
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import shapely
from playwright.sync_api import sync_playwright

import bornage
from benchmarks.mosaic import write_scan
from benchmarks.real import scan_of
from benchmarks.series import cut, mirrored, write_series
from benchmarks.speed import command
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS, concat_layers
from bornage.output import write_report
from bornage.output.database import opened
from bornage.pipeline.preflight import header
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.storage.features import Feature
from bornage.storage.tables import LayerTable
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph

TARGET_S = 5
EDIT_TARGET_S = 0.5
UPDATE_TARGET = 1.5
"""What updating one sheet of 100 may cost, against one of 10."""
EDITS = 10
PAGE_PX = 10_000
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FRAME = """() => {
  const began = performance.now();
  document.querySelector("#zoom-in").click();
  document.querySelector("#zoom-out").click();
  const painted = new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return painted.then(() => performance.now() - began);
}"""


def timed(*arguments: object) -> float:
    """Prints the time of the command, and gives that of the processor."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = command(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{wall}, {seconds:.1f} s of CPU time", flush=True)
    return seconds


def contents(file: Path) -> list[object]:
    with opened(file, failure="cannot read") as db:
        return [db.execute(f"SELECT * FROM {name}").fetchall() for name in SCHEMAS]


def edit(file: Path) -> None:
    """Divides some faces, deletes as many boundaries, and retypes as many labels."""
    rng = np.random.default_rng(0)
    with opened(file, failure="cannot edit") as db:
        faces, lines, labels = (LayerTable.of(db, name) for name in ("faces", "boundaries", "labels"))
        some = (table.features() for table in (faces, lines, labels))
        for face, line, label in zip(*(rng.choice(rows, EDITS, replace=False) for rows in some), strict=True):
            ends = shapely.line_interpolate_point(face.shape.exterior, [0.1, 0.6], normalized=True)
            lines.insert([Feature(shapely.LineString(ends), {})])
            lines.delete([line])
            labels.update(
                [Feature(label.shape, label.values | {"text": f"{label['text']} bis"}, fid=label.fid)]
            )


def both_ways(name: str, result: Path, scratch: Path) -> float:
    output = scratch / "rebuilt.gpkg"
    print(f"{name}, unedited: ", end="")
    seconds = timed("rebuild", result, "-o", output, "--overwrite")
    if contents(output) != contents(result):
        print("  MISSED no change")
    edit(output)
    print(f"{name}, {3 * EDITS} edits: ", end="")
    timed("rebuild", output, "-o", scratch / "corrected.gpkg", "--overwrite")
    return seconds


def single_edits(file: Path) -> None:
    """Time edits of each kind from Python, each with a `Result` that is opened for it."""
    layers, rng = bornage.Result(file).layers(), np.random.default_rng(0)
    faces, lines, labels = (layers[name].geometry.to_numpy() for name in ("faces", "boundaries", "labels"))

    def across(face: shapely.Polygon) -> shapely.LineString:
        return shapely.LineString(shapely.line_interpolate_point(face.exterior, [0.1, 0.6], normalized=True))

    kinds = {
        "a line drawn": lambda: bornage.Edit("add", "boundaries", across(rng.choice(faces))),
        "a line deleted": lambda: bornage.Edit("delete", "boundaries", rng.choice(lines)),
        "a label retyped": lambda: bornage.Edit("set", "labels", rng.choice(labels), {"text": "7 bis"}),
        "a class set": lambda: bornage.Edit("set", "faces", rng.choice(faces), {"class": "wall"}),
    }
    del layers
    for kind, make in kinds.items():
        seconds = []
        for each in (make() for _ in range(EDITS)):
            began = time.process_time()
            bornage.Result(file).apply(each)
            seconds.append(time.process_time() - began)
        print(
            f"200 sheets, {kind}: median {np.median(seconds):.2f} s of CPU time, at most {max(seconds):.2f} s"
        )
        if max(seconds) >= EDIT_TARGET_S:
            print(f"  MISSED {EDIT_TARGET_S} s")


def updates(traced: list[tuple[Sheet, SheetGraph]], scratch: Path) -> None:
    """Time the command that adds a real scan to 9 other sheets, and to 99 that surround it."""
    seconds = []
    for rows, columns, count, at in ((1, 3, 10, 3), (5, 5, 100, 51)):
        copies = mirrored(traced, rows, columns)[:count]
        (sheet, _), scan = copies.pop(at), scratch / "update.tif"  # it is of a copy that is not mirrored
        shift = np.subtract(sheet.footprint.bounds[:2], traced[3][0].footprint.bounds[:2])
        shutil.copy(traced[3][0].source, scan)
        with rasterio.open(scan, "r+") as file:
            file.transform = rasterio.Affine.translation(*shift) * file.transform
        write_series(copies, result := scratch / "updated.gpkg")
        print(f"updating 1 sheet of {count}: ", end="")
        seconds.append(timed("vectorize", scan, "-o", result, "--update"))
    print(f"  {seconds[1] / seconds[0]:.2f} times as much")
    if seconds[1] > UPDATE_TARGET * seconds[0]:
        print(f"  MISSED {UPDATE_TARGET} times")


def large_page(scan: Path, scratch: Path) -> Path:
    """The scan and its result, repeated again and again."""
    layers, (sheet, _) = bornage.vectorize(scan), header(scan, None, Settings())
    size, copies = np.array([sheet.width_px, -sheet.height_px]), []
    for place in product(*(range(PAGE_PX // side + 1) for side in abs(size))):
        copies.append({name: own.set_geometry(own.translate(*place * size)) for name, own in layers.items()})
    large = header(write_scan(scan.parent, scratch / "large", PAGE_PX, PAGE_PX), None, Settings())[0]
    began, whole = time.process_time(), concat_layers(copies)
    page = write_report(whole, [large], scratch / "large.html", overwrite=True)
    print(
        f"report of 100 megapixels, {len(whole['faces'])} faces and {len(whole['review'])} items: "
        f"{time.process_time() - began:.1f} s of CPU time, {page.stat().st_size / 1e6:.0f} MB"
    )
    return page


def browse(file: Path) -> None:
    """Leaves a screenshot of each step beside the page."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(300_000)
        steps = {
            "opening": lambda: page.goto(file.as_uri()),
            "next item": lambda: page.keyboard.press("n"),
            "search": lambda: (page.fill("#search", "2700"), page.keyboard.press("Enter")),
        }
        for name, step in steps.items():
            began = time.perf_counter()
            step()
            page.wait_for_selector("#map[aria-busy=false]")
            print(
                f"  {name}: {time.perf_counter() - began:.2f} s, then a frame {page.evaluate(FRAME):.0f} ms"
            )
            page.screenshot(path=file.with_name(f"{name}.png"))


def main(shared: Path, scratch: Path) -> None:
    blajan, venice = (scan_of(shared / "plans" / name) for name in ("blajan", "venice"))
    command("vectorize", blajan, "-o", scratch / "blajan.gpkg")
    if both_ways("Blajan", scratch / "blajan.gpkg", scratch) >= TARGET_S:
        print(f"  MISSED {TARGET_S} s")
    tracer = Tracer(Settings(), Grid(), lambda *_: None, None)
    traced = [tracer.trace(path, path.stem, None) for path in cut(venice, scratch / "venice", 2, 2)]
    write_series(mirrored(traced, 5, 10), scratch / "many.gpkg")
    both_ways("200 sheets", scratch / "many.gpkg", scratch)
    single_edits(scratch / "many.gpkg")
    updates(traced, scratch)
    browse(large_page(venice, scratch))
