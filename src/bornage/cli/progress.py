"""Shows the progress of a command."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bornage.arguments import Progress, no_progress

SHEET_STAGES = ("segmentation", "ocr", "detection", "vectorization")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a progress callback, which draws a bar if standard error is a terminal."""
    if os.environ.get("BORNAGE_PROGRESS") == "json":
        yield _progress_lines()
        return
    if not sys.stderr.isatty():
        yield no_progress
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1.01)  # a full bar would stop the clock
        yield lambda name, stage, share: bar.update(task, description=f"{name}: {stage}", completed=share)


def _progress_lines() -> Progress:
    """Return a callback that tells a program, in lines of JSON, what share of all scans is traced."""
    start = end = done = 0.0

    def write(name: str, stage: str, share: float) -> None:
        nonlocal start, end, done
        if stage == "ingestion":  # its share is that of the scans up to this one
            start, end = end, share
        step = SHEET_STAGES.index(stage) + share if stage in SHEET_STAGES else 0
        done = max(done, start + (end - start) * step / len(SHEET_STAGES))
        sys.stderr.write(f"{json.dumps({'stage': f'{name}: {stage}', 'done': round(done, 4)})}\n")

    return write
