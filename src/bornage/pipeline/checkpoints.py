"""A folder with one file for each traced sheet."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.output.atomic import STAGING_PREFIX, work_folder
from bornage.storage.codec import FORMAT, decode, encode
from bornage.vectorization import SheetGraph

NAME_CHARACTERS = 16
"""Of a key, which the file holds whole. Windows may limit a path to 260 characters."""
_OURS = re.compile(r"[0-9a-f]{16,64}\.(sheet|\d+\.part)")


class Checkpoints:
    """Checkpoints hold the traced sheets of one job, each under its `tracing_key`."""

    def __init__(self, parent: Path, job: str) -> None:
        """`job` tells it from other jobs in the folder `parent`. Nothing is written until a sheet is."""
        self.folder = work_folder(parent, job)

    def put(self, key: str, sheet: Sheet, graph: SheetGraph) -> None:
        """Keep a traced sheet, whose graph is in working pixels."""
        draft = self.folder / f"{key[:NAME_CHARACTERS]}.{os.getpid()}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(encode((key, sheet, graph)))
            draft.replace(self._file(key))
        except OSError as error:
            raise CheckpointError(f"cannot write to {self.folder}: {error.strerror or error}") from error
        finally:
            with suppress(OSError):  # as it should, if the folder holds a sheet
                draft.unlink(missing_ok=True)
                self.folder.rmdir()

    def get(self, key: str) -> tuple[Sheet, SheetGraph]:
        """Return a traced sheet. It raises a `CheckpointError` if that is absent, damaged or another."""
        try:
            match decode(self._file(key).read_bytes()):
                case own, Sheet() as sheet, SheetGraph() as graph if own == key:
                    return sheet, graph
            raise CheckpointError("it holds another sheet")
        except (OSError, CheckpointError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CheckpointError(f"cannot read {self._file(key)}: {cause}; run the job again") from error

    def clear(self) -> None:
        """Remove our sheets and drafts, and the folder if nothing else is in it."""
        with suppress(OSError):  # the result is safe by now, so what cannot be removed is no failure
            for path in list(self.folder.iterdir()):
                if path.is_dir() and path.name.startswith(STAGING_PREFIX):
                    shutil.rmtree(path)
                elif _is_ours(path):
                    path.unlink()
            self.folder.rmdir()

    def _file(self, key: str) -> Path:
        return self.folder / f"{key[:NAME_CHARACTERS]}.sheet"


def _is_ours(path: Path) -> bool:
    """It has one of our names, and starts as our files do, however short a crash left it."""
    if not (_OURS.fullmatch(path.name) and path.is_file()):
        return False
    with path.open("rb") as file:
        return FORMAT.startswith(file.read(len(FORMAT)))
