"""Defines the errors that bornage raises on purpose. Each message is one line that names the cause."""

MAX_COORDINATE = 1e12
"""Beyond the Earth's girth in millimetres, and far from overflow: a larger one is refused."""
NO_MEMORY = (
    "bad_alloc",
    "allocate memory",
    "failed to allocate",
    "cannot allocate",
    "out of memory",
    "out-of-memory",
    "insufficient memory",
    "can't start new thread",
    "failed to map segment",
    "cannot map zero-fill",
)
"""How the libraries and the system say it, where they raise no `MemoryError`."""


class BornageError(Exception):
    """Base of every error that a user can mend."""


class ScanError(BornageError):
    """A scan cannot be read, or is no picture of a plan."""


class GeoreferenceError(BornageError):
    """A georeference is unreadable, contradictory or impossible."""


class TableError(BornageError):
    """A table, such as a register, is unreadable or ambiguous."""


class ModelError(BornageError):
    """A model folder is missing, damaged or made for another task."""


class OutputError(BornageError):
    """A result cannot be written where it was asked for."""


class DownloadError(BornageError):
    """A server cannot give a sheet, or gives something else."""


class CheckpointError(BornageError):
    """A traced sheet cannot be kept on disk, or read back."""


class MissingExtraError(BornageError):
    """A feature needs an optional group of dependencies."""


class SettingsError(BornageError):
    """An option has an impossible value, or contradicts another."""


class UnlistedScanWarning(UserWarning):
    """A table says nothing, or too little, of some scans. They are vectorized all the same."""


class SkippedScanWarning(UserWarning):
    """One of several scans failed, or a folder holds a picture that is not taken. The others are used."""


class EditWarning(UserWarning):
    """An edit of a result could not be honoured. It is listed in the review layer."""


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error, or any that caused it, says that memory has run out."""
    if isinstance(error, MemoryError):
        return True
    if not isinstance(error, BornageError) and any(words in str(error).lower() for words in NO_MEMORY):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)


def cause_of(error: BaseException) -> str:
    """Return one line for the user about any error."""
    if is_out_of_memory(error):
        return "there is not enough memory"
    text = str(error) if isinstance(error, BornageError | OSError) else f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


def check_between(option: str, value: float | None, low: float, high: float) -> None:
    """Raise a `SettingsError` if an option is given and lies outside these limits."""
    if value is not None and not low <= value <= high:
        raise SettingsError(f"--{option} must lie between {low:g} and {high:g}, not {value:g}")
