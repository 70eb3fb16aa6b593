"""The names and options in an order, as both client and server understand them."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from bornage.settings import Settings
from bornage_services.v1.files_pb2 import Order
from bornage_services.v1.jobs_pb2 import JOB_STATE_QUEUED, JOB_STATE_RUNNING, Job

SCHEME = "s3://"
FILE_OPTIONS = ("gcps", "register", "survey", "land_cover", "sheets", "areas", "reference")
RESULT, REPORT = "result", "report.html"
EXPORT_FOLDERS = ("scans", "points")
SIDE_SUFFIXES = (".shx", ".dbf", ".cpg", "-wal")
"""And world files. Overviews and masks are left behind: they can point anywhere."""


def file_and_layer(name: str) -> tuple[str, str]:
    """Split a name into its file and the part that names a layer, which may be empty."""
    file, *layer = re.split(r"(\|layername=.*)", name, maxsplit=1)
    return file, "".join(layer)


def beside(name: str) -> list[str]:
    """Return the names that the side files of a file may have."""
    from bornage.georeferencing.side_files import names_beside, side_file_names

    path = PurePosixPath(name)
    names = [*side_file_names(path), *names_beside(path, *SIDE_SUFFIXES)]
    return [name.removesuffix(path.name) + each for each in dict.fromkeys(names) if each != path.name]


def files_of(order: Order) -> list[str]:
    """Return every file that an order names, without side files."""
    names = (getattr(holder, field) for holder, field in _file_fields(order))
    return [*order.scans, *(file_and_layer(name)[0] for name in names if name)]


def title_of(order: Order) -> str:
    """Return the name under which an order's job is listed."""
    return order.rebuild.edited or order.export.result or order.scans[0]


def _file_fields(order: Order) -> list[tuple[Any, str]]:
    return [
        *((order.options, option) for option in FILE_OPTIONS),
        *((order, "update"), (order.patches, "metadata"), (order.export, "result")),
        *((order.rebuild, "edited"), (order.rebuild, "original")),
    ]


def lacking_files(order: Order, exists: Callable[[str], bool]) -> list[str]:
    """Return the missing uploads that an order cannot go without. A scan among others fails alone."""
    missing = [name for name in files_of(order) if not (name.startswith(SCHEME) or exists(name))]
    scans = set(order.scans)
    return missing if scans <= set(missing) else [name for name in missing if name not in scans]


def rename(order: Order, new: Callable[[str], str]) -> None:
    """Give every file of an order a new name, in place."""
    order.scans[:] = [new(scan) for scan in order.scans]
    for holder, field in _file_fields(order):
        if name := getattr(holder, field):
            file, layer = file_and_layer(name)
            setattr(holder, field, new(file) + layer)


def whole_path(order: Order, name: str) -> Path:
    """Return where a file would lie on its owner's computer. Nothing is ever opened by this path."""
    start = "/" if name.startswith(SCHEME) else PurePosixPath("/", order.folder)
    return Path(posixpath.normpath(PurePosixPath(start, name.removeprefix(SCHEME))))


def settings_of(order: Order, **files: Any) -> Settings:
    """Return an order's options as settings.

    `files` take the place of the names that the order has for them.
    """
    given = {field.name: value for field, value in order.options.ListFields() if field.name != "models"}
    return Settings(**(given | files))


def has_ended(job: Job) -> bool:
    """Return whether a job is done, has failed or was cancelled."""
    return job.state not in (JOB_STATE_QUEUED, JOB_STATE_RUNNING)
