"""The progress bar of the commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bornage.arguments import Progress, no_progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a progress callback, which draws a bar if standard error is a terminal."""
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
