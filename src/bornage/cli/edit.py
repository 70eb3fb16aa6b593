"""`bornage edit`."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from bornage.cli.process import loading


def edit(
    result: Annotated[Path, Argument(help="A result of vectorize or rebuild.", metavar="RESULT.gpkg")],
) -> None:
    """Correct a result for a program such as the QGIS plugin: a line of JSON in, and a line out."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large

    with loading():
        from bornage.editing.editor import Editor

    editor = Editor(result)
    for line in sys.stdin.buffer:
        sys.stdout.write(f"{json.dumps(editor.answer(line))}\n")
        sys.stdout.flush()
