"""Rebuilding a sheet and a series of 200, and the report of a sheet of 100 megapixels in Chromium."""

import resource
import shutil
import time
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from playwright.sync_api import sync_playwright

import bornage
from benchmarks.mosaic import write_scan
from benchmarks.real import scan_of
from benchmarks.series import cut, many
from benchmarks.speed import command
from bornage.layers import SCHEMAS, concat_layers
from bornage.output import write_report
from bornage.output.database import opened
from bornage.output.update.table import Row, Table
from bornage.pipeline.preflight import header
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.tiling import Grid

TARGET_S = 5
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


def timed(edited: Path, output: Path) -> float:
    """Prints the time of the command, and gives that of the processor."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = command("rebuild", edited, "-o", output, "--overwrite")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{wall}, {seconds:.1f} s of CPU time", flush=True)
    return seconds


def contents(file: Path) -> list[object]:
    with opened(file, failure="cannot read") as db:
        return [db.execute(f"SELECT * FROM {name}").fetchall() for name in SCHEMAS]


def edit(file: Path) -> None:
    """Divides some faces, deletes as many boundaries, and retypes as many labels."""
    dice = np.random.default_rng(0)
    with opened(file, failure="cannot edit") as db:
        faces, lines, labels = (Table.of_layer(db, name) for name in ("faces", "boundaries", "labels"))
        some = (table.rows() for table in (faces, lines, labels))
        for face, line, label in zip(
            *(dice.choice(rows, EDITS, replace=False) for rows in some), strict=True
        ):
            ends = shapely.line_interpolate_point(face.shape.exterior, [0.1, 0.6], normalized=True)
            lines.insert(Row(shapely.LineString(ends), {}))
            lines.delete(line)
            labels.change(Row(None, {"text": f"{label.values['text']} bis"}, label.fid))


def both_ways(name: str, result: Path, scratch: Path) -> float:
    output = scratch / "rebuilt.gpkg"
    print(f"{name}, unedited: ", end="")
    seconds = timed(result, output)
    if contents(output) != contents(result):
        print("  MISSED no change")
    edit(output)
    print(f"{name}, {3 * EDITS} edits: ", end="")
    timed(output, scratch / "corrected.gpkg")
    return seconds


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
    many(traced, 5, 10, np.inf, scratch)
    both_ways("200 sheets", scratch / "many.gpkg", scratch)
    browse(large_page(venice, scratch))
