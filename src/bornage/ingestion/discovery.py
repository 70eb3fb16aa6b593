"""Which files a user means by a list of files and folders."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from bornage.errors import ScanError

SCAN_SUFFIXES = frozenset({".tif", ".tiff", ".gtif", ".jpg", ".jpeg", ".png", ".jp2", ".j2k", ".jpf", ".jpx"})


def find_scans(paths: Iterable[Path]) -> list[Path]:
    """Files as given and the scans directly inside folders, each once.

    Files are not checked here, so that a bad one fails alone when it is opened.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        for scan in _scans_in(path) if path.is_dir() else [path]:
            found.setdefault(scan.resolve(), scan)
    return list(found.values())


def is_scan(name: str) -> bool:
    """By the last part of a file's name or an object's key."""
    last = posixpath.basename(name)
    return posixpath.splitext(last)[1].lower() in SCAN_SUFFIXES and not last.startswith(".")


def _scans_in(folder: Path) -> list[Path]:
    try:
        scans = sorted(path for path in folder.iterdir() if is_scan(path.name) and not path.is_dir())
    except OSError as error:
        raise ScanError(f"{folder}: cannot list the folder: {error.strerror}") from error
    if not scans:
        raise ScanError(f"{folder}: no TIFF, JPEG, PNG or JPEG 2000 file lies directly in this folder")
    return scans
