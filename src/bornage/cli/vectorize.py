"""`bornage vectorize`."""

import gc
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from bornage.cli.options import OUTPUT, OnDevice, Overwrite, Report, Update, conclude, with_settings
from bornage.cli.process import loading, was_stopped
from bornage.cli.progress import progress_bar
from bornage.settings import Settings

YOUNG_OBJECTS = 200_000
"""Between two collections. A sheet's shapes form no cycles, so looking for any sooner only costs time."""


@with_settings
def vectorize(
    settings: Settings,
    scans: Annotated[list[Path], Argument(help="Scans, or folders of scans.", metavar="SCAN...")],
    output: Annotated[Path, OUTPUT],
    report: Report = None,
    overwrite: Overwrite = False,
    update: Update = False,
    device: OnDevice = "cpu",
) -> None:
    """Trace the parcels and buildings of scanned plans, and read their numbers."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large

    with loading():
        from bornage.pipeline.delivery import Destination
        from bornage.pipeline.run import checkpoints_for, run_to

    gc.set_threshold(YOUNG_OBJECTS, 20, 20)
    settings = replace(settings, device=device)
    to = Destination(output, report, overwrite, update)
    try:
        with progress_bar() as progress:
            summary = run_to(scans, settings, to, progress, lambda gap: typer.echo(gap, file=sys.stderr))
    except BaseException:
        if was_stopped() and (folder := checkpoints_for(output).folder).exists():
            where = typer.format_filename(folder)
            typer.echo(f"Stopped. The same command goes on from the sheets in {where}", err=True)
        raise
    conclude(summary.warnings, summary.lines, summary.written, summary.failures.values())
