"""A service's temporary folder. What a killed one left is removed by the next."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def own_scratch(name: str) -> Iterator[None]:
    """All temporary files of this process go into it. The lock tells that its owner lives."""
    prefix = f"bornage-serve-{name}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)
    draft = Path(tempfile.mkdtemp())
    with _locked(draft):
        tempfile.tempdir = str(draft.rename(draft.with_name(prefix + draft.name)))
        try:
            yield
        finally:
            shutil.rmtree(tempfile.tempdir, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
