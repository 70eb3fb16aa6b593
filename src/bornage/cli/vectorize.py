"""`bornage vectorize`."""

import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from bornage.cli.options import OUTPUT, Overwrite, Report, Update, conclude, with_settings
from bornage.cli.progress import progress_bar
from bornage.settings import Settings

if TYPE_CHECKING:
    from bornage.spool import Spool


@with_settings
def vectorize(
    settings: Settings,
    scans: Annotated[list[Path], Argument(help="Scans, or folders of scans.", metavar="SCAN...")],
    output: Annotated[Path, OUTPUT],
    report: Report = None,
    overwrite: Overwrite = False,
    update: Update = False,
) -> None:
    """Trace the parcels and buildings of scanned plans, and read their numbers."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large

    gc.disable()

    from bornage.delivery import Destination, deliver
    from bornage.pipeline import start
    from bornage.spool import Archive, Spool

    gc.freeze()  # or each collection, and the exit, would walk through all that was just imported
    gc.enable()
    destination = Destination(output, report, overwrite, update)
    destination.check()
    spool = Spool(output.parent, output.name)
    with progress_bar() as progress, _resumable(spool), tempfile.TemporaryFile(dir=output.parent) as scratch:
        archive = Archive(scratch, settings, output if update else None)
        job = start(
            scans, settings, spool, progress, lambda gap: typer.echo(gap, file=sys.stderr), archive=archive
        )
        summary = deliver(job, destination, archive, progress, spool.folder)
    conclude(summary.warnings, summary.lines, summary.written, job.failures.values())


@contextmanager
def _resumable(spool: "Spool") -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if spool.folder.exists():
            folder = typer.format_filename(spool.folder)
            typer.echo(f"Stopped. The same command goes on from the sheets in {folder}", file=sys.stderr)
        raise
    spool.clear()
