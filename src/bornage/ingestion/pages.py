"""Gives each page of a PDF or a TIFF a path of its own: "atlas#3.pdf" is the third page of "atlas.pdf".

So a page has a name, a folder and side files like any other scan. Only reading it needs the real file.
"""

import hashlib
import re
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TypeVar

from bornage.errors import ScanError

MOST_PAGES = 10_000
"""A file that claims more is damaged, and to list them would take minutes."""
_PAGE = re.compile(r"^(.*[^/])#([1-9]\d{0,5})(\.[^./]+|)\Z", re.DOTALL)
AnyPath = TypeVar("AnyPath", bound=PurePath)


def page_paths(file: AnyPath, count: int) -> list[AnyPath]:
    """Return the path of each of a file's pages. A file of one page stands for itself."""
    if count == 1:
        return [file]
    return [file.with_name(f"{file.stem}#{page}{file.suffix}") for page in range(1, count + 1)]


def file_of_page(name: str) -> str:
    """Return the name of the file that a path or an object's key would be a page of, or else that name."""
    return _PAGE.sub(r"\1\3", name)


def split_page(scan: Path) -> tuple[Path, int | None]:
    """Return the file that holds a scan, and its page. A file that really has a page's name is no page."""
    if (match := _PAGE.match(scan.name)) and not scan.exists():
        file = scan.with_name(match[1] + match[3])
        return (file, int(match[2])) if file.exists() else (scan, None)
    return scan, None


def scan_file(scan: Path) -> Path:
    """Return the file on disk that holds a scan, which may be one of its pages."""
    return split_page(scan)[0]


def page_index(scan: Path, count: int) -> int:
    """Return a scan's index among the `count` pages of its file, or raise if it names none of them."""
    file, page = split_page(scan)
    if page is None and count > 1:
        raise ScanError(f"{file}: holds {count} pages; name one, as {page_paths(file, 2)[0].name}")
    if (page or 1) > count:
        raise ScanError(f"{file}: has no page {page or 1}, as it holds {count}")
    return (page or 1) - 1


def check_page_count(file: PurePath, count: int) -> int:
    """Return `count`, or raise if it is over the limit."""
    if count > MOST_PAGES:
        raise ScanError(f"{file}: has more than the limit of {MOST_PAGES:,} pages")
    return count


def scan_digest(scan: Path) -> str:
    """Return the SHA-256 of a scan's file, or for a page one that also depends on its number."""
    file, page = split_page(scan)
    try:
        if page is None:
            return _file_digest(file)
        digest = _cached_digest(file, _file_version(file))
    except OSError as error:
        raise ScanError(f"{scan}: cannot read the file: {error.strerror}") from error
    return hashlib.sha256(f"{digest}#{page}".encode()).hexdigest()


def _file_version(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@lru_cache(maxsize=4)
def _cached_digest(file: Path, _version: tuple[int, ...]) -> str:
    """An atlas is read once, and not for each of its pages."""
    return _file_digest(file)
