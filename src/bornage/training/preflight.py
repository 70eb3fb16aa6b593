"""The checks and settings that every training command needs before torch is loaded."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bornage.errors import MissingExtraError, OutputError
from bornage.models.card import CARD_FILE, STATE_FILE, read_card


@contextmanager
def extras() -> Iterator[None]:
    """Turn a failed import of a training library into an error that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("detectron2"):
            raise MissingExtraError(
                "this method needs detectron2, which is not on PyPI: run `make env`, "
                "or `conda install -c conda-forge detectron2`"
            ) from error
        raise MissingExtraError(
            f"training needs {error.name}: install bornage with its extra [train]"
        ) from error


def check_folder(folder: Path, method: str = "network") -> None:
    """Raises unless the folder is free, or holds a run that can go on."""
    if folder.is_file():
        raise OutputError(f"{folder} is a file: a model is a folder")
    if (folder / CARD_FILE).exists() and not (
        (folder / STATE_FILE).exists() and read_card(folder).method == method
    ):
        raise OutputError(f"{folder} holds a finished model: train into another folder")


def command_line(words: Sequence[str], options: Mapping[str, object]) -> str:
    """Format a command for a model's card, with file names but no folders. A flag's value is True."""
    line = ["bornage", *words]
    for name, value in options.items():
        if value is not None and value is not False:
            values = value if isinstance(value, list | tuple) else [] if value is True else [value]
            line.append(f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}")
            line += [getattr(each, "name", str(each).removesuffix(".0")) for each in values]
    return shlex.join(line)


def show_progress() -> None:
    """Print the log messages of training."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bornage.training").setLevel(logging.INFO)
