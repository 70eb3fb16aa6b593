"""Time and peak memory: of the command as a whole, and of each stage through Python."""

import multiprocessing
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window

from benchmarks.real import scan_of

HUGE_PX = 20_000


def mosaic(source: Path, path: Path, side_px: int) -> Path:
    """A sheet with ink all over it: the source, mirrored again and again so that its lines run on."""
    piece = np.asarray(Image.open(source))
    piece = np.pad(piece, [(0, piece.shape[0]), (0, side_px - piece.shape[1]), (0, 0)], mode="symmetric")
    profile = {
        "count": 3,
        "dtype": "uint8",
        "tiled": True,
        "compress": "jpeg",
        "photometric": "ycbcr",
        "jpeg_quality": 90,
    }
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", width=side_px, height=side_px, **profile) as file,
    ):
        for top in range(0, side_px, 1024):
            rows = np.arange(top, min(top + 1024, side_px)) % len(piece)
            file.write(np.moveaxis(piece[rows], -1, 0), window=Window(0, top, side_px, len(rows)))
    return path


def command(*arguments: object) -> str:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "bornage", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True
    )
    return f"{time.perf_counter() - began:.2f} s"


def stages(scan: Path, scratch: Path) -> None:
    """Needs Linux, which can reset a process's peak memory."""
    from bornage.output import write_layers, write_report
    from bornage.pipeline import run
    from bornage.settings import Settings

    current, began, lines = "loading", time.perf_counter(), []

    def enter(_: str, stage: str, share: float = 0) -> None:
        nonlocal current, began
        if stage != current:
            peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
            lines.append(f"{current} {time.perf_counter() - began:.2f} s, {peak_kb / 1024:.0f} MB")
            Path("/proc/self/clear_refs").write_text("5")
            current, began = stage, time.perf_counter()

    result = run(scan, Settings(), enter)
    enter("", "writing")
    write_layers(result.layers, scratch / "stages.gpkg", overwrite=True)
    enter("", "report")
    write_report(result.layers, result.sheets, scratch / "stages.html", overwrite=True)
    enter("", "end")
    print(f"  {len(result.layers['faces'])} faces;", "; ".join(lines), flush=True)


def apart(work: object, *arguments: object) -> None:
    """In a process of its own, whose memory no other measurement inherits."""
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()


def main(shared: Path, scratch: Path) -> None:
    print("--help:", command("--help"))
    scans = {name: scan_of(shared / "plans" / name) for name in ("geneva-urban", "venice", "blajan")}
    for name, scan in scans.items():
        print(f"{name}, the command:", command("vectorize", scan, "-o", scratch / f"{name}.gpkg"), flush=True)
        apart(stages, scan, scratch)
    print("400 megapixels of town:", flush=True)
    apart(stages, mosaic(scans["venice"], scratch / "huge.tif", HUGE_PX), scratch)
