"""Several files as one stream of bytes, as `File` in files.proto describes it."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from bornage_services.errors import ServiceError
from bornage_services.v1.files_pb2 import File

CHUNK_BYTES = 2**20
"""A quarter of the largest message that gRPC's clients take by default."""
M = TypeVar("M")


def chunks_of(paths: Iterable[Path]) -> Iterator[bytes]:
    """Yield the bytes of some files, one after another."""
    for path in paths:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def sha256_of(path: Path) -> str:
    """Return the digest by which a client and a service tell that they mean one state of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def first_of(stream: Iterator[M], field: str) -> M:
    """Return the first message of a stream, or raise unless it holds this field."""
    first = next(stream, None)
    if first is None or first.WhichOneof("part") != field:  # type: ignore[attr-defined]
        raise ServiceError(f"the stream must begin with its {field}")
    return first


def received(files: Iterable[File], paths: Iterable[Path], chunks: Iterator[bytes]) -> Iterator[Path]:
    """Write each file of a stream to its path, and yield that. It raises unless the stream ends there."""
    rest = b""
    for file, path in zip(files, paths, strict=False):
        with path.open("wb") as copy:
            while lacking := file.size_bytes - copy.tell():
                if not (rest := rest or next(filter(None, chunks), b"")):
                    raise ServiceError(f"{file.name} arrived cut short")
                rest = rest[copy.write(rest[:lacking]) :]
        yield path
    if rest or any(chunks):
        raise ServiceError("more bytes arrived than the files were said to have")
