"""Time and peak memory: of the command as a whole, and of each stage through Python."""

import multiprocessing
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks.real import scan_of

BATCH = 8
RUNS = 3
"""Of a command whose median is given."""
METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""
"""A small process starts the command, since a child's peak memory starts at its parent's."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} CPU s, {self.peak_mb:.0f} MB)"


def command(*arguments: object, runs: int = 1) -> Cost:
    """What the whole process costs, from its start to its end."""
    return sorted(_once([sys.executable, "-m", "bornage", *map(str, arguments)]) for _ in range(runs))[
        runs // 2
    ]


def _once(words: list[str]) -> Cost:
    done = subprocess.run([sys.executable, "-c", METER, *words], stdout=subprocess.PIPE, check=True)
    return Cost(*map(float, done.stdout.split()))


def stages(scan: Path, scratch: Path) -> None:
    """Needs Linux, which can reset a process's peak memory."""
    from bornage.output import write_layers, write_report
    from bornage.pipeline.run import run
    from bornage.pipeline.tracer import TILE_STAGES
    from bornage.settings import Settings

    current, began, lines = "loading", time.perf_counter(), []

    def enter(_: str, stage: str, share: float = 0) -> None:
        nonlocal current, began
        stage = "tiles" if stage in TILE_STAGES else stage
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
    print("--help:", command("--help", runs=RUNS))
    scans = {name: scan_of(shared / "plans" / name) for name in ("venice", "blajan")}
    Image.open(scans["venice"]).crop((600, 400, 1600, 1400)).save(scratch / "megapixel.jpg", quality=90)
    output = ("-o", scratch / "result.gpkg", "--overwrite")
    for name, scan in {"a megapixel of venice": scratch / "megapixel.jpg", **scans}.items():
        print(f"{name}, the command:", command("vectorize", scan, *output, runs=RUNS), flush=True)
        apart(stages, scan, scratch)
    for name, scan in scans.items():
        copies = [shutil.copy(scan, scratch / f"{name}-{index}.jpg") for index in range(BATCH)]
        print(f"{name} {BATCH} times, the command:", command("vectorize", *copies, *output), flush=True)
