"""Put a set of files in place all together or not at all."""

import hashlib
import os
import re
import secrets
import shutil
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from bornage.errors import OutputError

STAGING_PREFIX = ".bornage-"


def check_free(path: Path, files: Sequence[Path], *, overwrite: bool) -> None:
    """Raise unless `files`, which lie beside `path` and make up that output, can be written."""
    if re.search("[\ud800-\udfff]", str(path.absolute())):
        raise OutputError(f"cannot write {str(path.absolute())!a}: the name is not valid UTF-8")
    with _explained(path):
        if not path.parent.is_dir():
            raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
        for file in files:
            if file.is_dir():
                raise OutputError(f"cannot write {file}: it is a folder")
            if os.path.lexists(file) and not overwrite:
                raise _exists(file)
        # Permission bits say nothing of read-only mounts and network shares; a trial does.
        with hidden_folder(path) as folder:
            for file in files:
                Path(folder, file.name).touch()


@contextmanager
def staged(
    path: Path, files: Sequence[Path], *, overwrite: bool, drafts: Path | None = None
) -> Iterator[Path]:
    """Give a stand-in for `path` in a hidden folder, whose files move out when the block ends well.

    `files` is all that this output can consist of. With `overwrite`, those that the block did not write
    are removed, since they describe the old result. The hidden folder lies beside `path`, or in `drafts`
    on the same disk, where what a killed run leaves can be found.
    """
    check_free(path, files, overwrite=overwrite)
    with hidden_folder(path, drafts) as folder:
        new, old = Path(folder, "new"), Path(folder, "old")
        new.mkdir()
        old.mkdir()
        yield new / path.name
        written = [file for file in files if (new / file.name).exists()]
        for file in written:
            _flush(new / file.name)
        check_free(path, files, overwrite=overwrite)
        with ExitStack() as undo:
            for file in files:
                if overwrite and os.path.lexists(file):
                    undo.callback(_restore, old / file.name, file)
                    file.replace(old / file.name)
            for file in written:
                _claim(file)
                undo.callback(file.unlink)
                (new / file.name).replace(file)
            undo.pop_all()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other runs from writing `path` during the block. It raises at once if one is at it.

    The lock is SQLite's, which holds on every system and ends with its process.
    """
    check_free(path, [], overwrite=True)
    lock = work_folder(path.parent, path.name) / "lock"
    with ExitStack() as stack:
        try:
            lock.parent.mkdir(exist_ok=True)
            db = stack.enter_context(closing(sqlite3.connect(lock, timeout=0)))
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.OperationalError) as error:
            cause = "another run of bornage is writing it" if "locked" in str(error) else error
            raise OutputError(f"cannot write {path}: {cause}") from error
        try:
            yield
        finally:
            db.close()
            with suppress(OSError):  # as it should, if the folder holds checkpoints
                lock.unlink()
                lock.parent.rmdir()


def work_folder(parent: Path, job: str) -> Path:
    """Return the folder in which the runs of one job keep their lock and their checkpoints."""
    return parent / f"bornage-{hashlib.sha256(os.fsencode(job)).hexdigest()[:12]}.resume"


@contextmanager
def hidden_folder(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Give a place for the drafts of `path`, which is removed afterwards."""
    # On Windows, a file from a folder of `tempfile` stays closed to other users after it has moved out.
    folder = Path(drafts or path.parent, f"{STAGING_PREFIX}{secrets.token_hex(4)}").absolute()
    with _explained(path):
        sys.audit("tempfile.mkdtemp", str(folder))  # so that a stopped command removes it all the same
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # a virus scanner may still hold a draft


def check_closed(files: Sequence[Path]) -> None:
    """Raise if Windows would not let these files be replaced, as it does while a program has one open."""
    for file in filter(Path.is_file, files):
        try:
            file.rename(file)  # which does nothing on other systems
        except PermissionError as error:
            raise OutputError(f"cannot replace {file}: close it in the program that has it open") from error


def _claim(file: Path) -> None:
    """Take a name, unless another program has. Unlike a hard link, this works on FAT and on shares."""
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        raise _exists(file) from None


def _restore(kept: Path, file: Path) -> None:
    if os.path.lexists(kept):
        kept.replace(file)


def _flush(file: Path) -> None:
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def _exists(file: Path) -> OutputError:
    return OutputError(f"{file} exists already: choose another name, or pass --overwrite")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
