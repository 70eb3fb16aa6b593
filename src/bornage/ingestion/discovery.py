"""Finds the scans that a user means by a list of files and folders."""

import posixpath
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from bornage.errors import ScanError, SkippedScanWarning
from bornage.georeferencing.side_files import side_file_names
from bornage.ingestion.formats import FORMAT_NAMES, HEAD_BYTES, SIGNATURES, format_of
from bornage.ingestion.pages import page_paths
from bornage.ingestion.tiff import tiff_pages

SCAN_SUFFIXES = frozenset(
    ".tif .tiff .gtif .jpg .jpeg .jpe .jfif .png .jp2 .j2k .jpf .jpx .webp .avif .gif .bmp .pdf".split()  # noqa: SIM905
)
"""A file of such a name counts as a scan whatever it holds, so that a damaged one is reported."""
OVERVIEW_SUFFIXES = (".ovr", ".msk", ".aux", ".rrd")
"""A GIS keeps these beside a scan. They are pictures by their content, but no scans."""
COPY_SUFFIXES = (".bak", ".old", ".orig", ".tmp", ".part", ".partial", ".crdownload", "~")
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".pef", ".iiq", ".3fr")


def find_scans(paths: Iterable[Path], *, recursive: bool = False) -> list[Path]:
    """Return the files as given and the scans in the folders, each once, and each page as a scan.

    Each picture and sub-folder that is left out gives a `SkippedScanWarning`. Files are not checked here,
    so that a bad one fails alone when it is opened.
    """
    found: dict[Path, Path] = {}
    given = list(paths)
    visited = {path.resolve() for path in given}
    for path in given:
        for file in _folder_scans(path, recursive, visited) if path.is_dir() else [path]:
            for scan in _pages_of(file):
                found.setdefault(scan.resolve(), scan)
    return list(found.values())


def classify(name: str, read_head: Callable[[], bytes]) -> tuple[bool, str]:
    """Return whether a file of a folder is a scan, and if it is a picture that is left out, the reason.

    `name` is its path or its key in a bucket. `read_head` gives its first `HEAD_BYTES`, if they are needed.
    """
    name = posixpath.basename(name).lower()
    if name.endswith(OVERVIEW_SUFFIXES):
        return False, ""
    if name.endswith(RAW_SUFFIXES):
        return False, "it is a camera's raw file; export it as TIFF"
    if posixpath.splitext(name)[1] in SCAN_SUFFIXES and not name.startswith("."):
        return True, ""
    if (kind := format_of(read_head())) is None:
        return False, ""
    if kind not in SIGNATURES:
        return False, f"{kind} is not read; save it as TIFF"
    if name.startswith(".") or name.endswith(COPY_SUFFIXES):
        return False, "it is hidden, a backup or an unfinished copy"
    return True, ""


def is_ignored_folder(name: str) -> bool:
    """Return whether a sub-folder is hidden, or is one that bornage or macOS has made, and holds no scans."""
    return name.startswith(".") or name.endswith((".resume", "__MACOSX"))


def count_pages(stream: BinaryIO, name: Path) -> int:
    """Return how many scans a file holds. One that cannot be read counts as one, and fails when opened."""
    with suppress(ScanError):
        if (kind := format_of(stream.read(HEAD_BYTES))) == "TIFF":
            return len(tiff_pages(stream, name))
        if kind == "PDF":
            from bornage.ingestion.pdf import count_pdf_pages

            return count_pdf_pages(stream, name) or 1
    return 1


def _pages_of(file: Path) -> list[Path]:
    pages = [file]
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                pages = page_paths(file, count_pages(stream, file))
    if len(pages) > 1:
        for side_file in filter(Path.is_file, map(file.with_name, side_file_names(file))):
            message = f"Left out: {side_file}, as it names no page; a page's side files are named like"
            warnings.warn(f"{message} {pages[0].stem}{side_file.suffix}", SkippedScanWarning, stacklevel=3)
    return pages


def _folder_scans(folder: Path, recursive: bool, visited: set[Path]) -> list[Path]:
    left_out: list[str] = []
    scans = list(_walk(folder, recursive, visited, left_out))
    if not scans:
        others = f"; left out: {left_out[0]}" if left_out else ""
        raise ScanError(f"{folder}: no {FORMAT_NAMES} file lies in this folder{others}")
    for reason in left_out:
        warnings.warn(f"Left out: {reason}", SkippedScanWarning, stacklevel=3)
    return scans


def _walk(folder: Path, recursive: bool, visited: set[Path], left_out: list[str]) -> Iterator[Path]:
    """Yield the scans in order of name. What is `visited` was named by the user, or reached before."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise ScanError(f"{folder}: cannot list the folder: {error.strerror}") from error
    for path in entries:
        if not path.is_dir():
            is_scan, reason = classify(path.name, partial(_head, path))
            if is_scan:
                yield path
            elif reason and path.resolve() not in visited:
                left_out.append(f"{path}, as {reason}")
        elif is_ignored_folder(path.name) or path.resolve() in visited:
            continue
        elif recursive:
            visited.add(path.resolve())
            yield from _walk(path, recursive, visited, left_out)
        else:
            left_out.append(f"the sub-folder {path}, which --recursive would take")


def _head(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # opening a named pipe would wait for ever
            with path.open("rb") as file:
                return file.read(HEAD_BYTES)
    return b""
