"""Declares what the commands' Python functions take: names of files, and a callback for progress."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import TypeAlias

File: TypeAlias = str | PathLike[str]
Files: TypeAlias = File | Iterable[File]
Progress: TypeAlias = Callable[[str, str, float], None]
"""Is told what is being worked on, the stage that it is in, and the share of that stage that is done."""


def paths(files: Files) -> list[Path]:
    """Return one file or several as a list of paths."""
    return [Path(files)] if isinstance(files, str | PathLike) else list(map(Path, files))


def no_progress(_subject: str, _stage: str, _share: float) -> None:
    """Take a report of progress and do nothing with it."""
