"""A bucket, through plain S3 calls."""

import copy
import io
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO, Self, TypeVar

import urllib3
from google.protobuf.message import Message
from minio.deleteobjects import DeleteObject
from minio.error import InvalidResponseError, S3Error, ServerError

from bornage.errors import SettingsError
from bornage_services.runtime import s3
from bornage_services.runtime.retries import OutageError, ThrottledError, retry_outages
from bornage_services.settings import ServiceSettings
from bornage_services.streams import CHUNK_BYTES

T = TypeVar("T")
M = TypeVar("M", bound=Message)
PART_BYTES = 16 * 2**20
RANGE_BYTES = 2**14
THROTTLED_PAUSES_S = (0.1, 0.2, 0.4, 0.8, 1.5, 3)
"""Even a call waits these out, or one answer of 429 would have its client send all its uploads again."""
_CONFLICT, _EXISTS = 409, 412


class MissingError(Exception):
    """There is no such object."""


@dataclass(frozen=True)
class Entry:
    """An entry is what a listing tells of an object."""

    key: str
    size: int
    etag: str
    modified: datetime

    @property
    def age_s(self) -> float:
        """The time since the object was written."""
        return (datetime.now(UTC) - self.modified).total_seconds()


class Store:
    """Reads and writes one bucket. While the server is away it raises an `OutageError`, unless `retrying`."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._http = s3.Http(settings)
        self._connect = partial(s3.client_of, settings, s3.credentials_of(settings), self._http)
        self._s3 = self._connect()
        self.bucket = settings.bucket
        self._stopping: Event | None = None

    @property
    def since_outage_s(self) -> float:
        """The time since the server last failed or throttled a request of this process."""
        return time.monotonic() - self._http.last_outage

    def retrying(self, stopping: Event) -> Self:
        """Return the same bucket, with calls that wait out an outage until the service stops."""
        other = copy.copy(self)
        other._stopping = stopping
        return other

    def of(self, bucket: str) -> Self:
        """Return another bucket of the same server."""
        other = copy.copy(self)
        other.bucket = bucket
        return other

    def prepare(self, *others: str) -> None:
        """Make this bucket and some others, and refuse a server on which an attempt could end twice."""
        try:
            for bucket in (self.bucket, *others):
                self._call(self._make, bucket)
            trial = f"work/trial/{secrets.token_hex(8)}"
            overwrites = all(self.create(trial) for _ in range(3))  # the cleaner may take one away
            self.remove(trial)
        except S3Error as error:
            raise SettingsError(f"the object store refuses {self.bucket}: {error.message}") from error
        if overwrites:
            raise SettingsError("the object store ignores If-None-Match, so it cannot hold the state of jobs")

    def get(self, key: str) -> bytes:
        """Return an object's bytes, or raise a `MissingError`."""
        return self._call(lambda: b"".join(self._chunks(key, None)))

    def read(self, key: str, kind: type[M]) -> M:
        """Return the message in an object, or raise a `MissingError`."""
        return kind.FromString(self.get(key))

    def find(self, key: str, kind: type[M]) -> M | None:
        """Return the message in an object, or None if there is no such object."""
        try:
            return self.read(key, kind)
        except MissingError:
            return None

    def stat(self, key: str) -> Entry | None:
        """Return an object's size and time, or None if there is no such object."""
        try:
            found = self._call(self._s3.stat_object, self.bucket, key)
        except MissingError:
            return None
        return Entry(key, found.size or 0, found.etag or "", found.last_modified or datetime.now(UTC))

    def exists(self, key: str) -> bool:
        """Return whether there is an object with this key."""
        return bool(self.stat(key))

    def put(self, key: str, content: Message | bytes = b"") -> None:
        """Write an object, over any that has its key."""
        self._call(self._put, key, content, {})

    def create(self, key: str, content: Message | bytes = b"") -> bool:
        """Write an object unless its key is taken, and return whether it was free.

        A key may have been taken by this very call, if its first answer was lost.
        """
        return self._call(self._put, key, content, {"If-None-Match": "*"})

    def entries(self, prefix: str, *, after: str | None = None, most: int | None = None) -> list[Entry]:
        """Return the objects under a prefix, in the order of their keys."""

        def listing() -> list[Entry]:
            found = self._s3.list_objects(self.bucket, prefix, recursive=True, start_after=after)
            return [
                Entry(str(each.object_name), each.size or 0, each.etag or "", each.last_modified)
                for each in islice(found, most)
                if each.last_modified
            ]

        return self._call(listing)

    def names(self, prefix: str) -> list[str]:
        """Return the names of the objects and folders that lie directly under a prefix."""
        found = self._call(lambda: list(self._s3.list_objects(self.bucket, prefix)))
        return [str(each.object_name).removeprefix(prefix).rstrip("/") for each in found]

    def remove(self, *keys: str) -> None:
        """Remove some objects, whether they exist or not."""

        def removal() -> None:
            for fault in self._s3.remove_objects(self.bucket, map(DeleteObject, keys)):
                raise OutageError(f"the object store did not remove {fault.name}: {fault.message}")

        self._call(removal)

    def clear(self, prefix: str) -> None:
        """Remove all objects under a prefix."""
        self.remove(*(each.key for each in self.entries(prefix)))

    def upload(self, key: str, path: Path) -> None:
        """Write a file as an object, in parts if it is large."""
        self._call(lambda: self._s3.fput_object(self.bucket, key, str(path), part_size=PART_BYTES))

    def download(self, key: str, path: Path) -> None:
        """Write an object into a file."""

        def writing() -> None:
            with path.open("wb") as file:
                file.writelines(self._chunks(key, CHUNK_BYTES))

        self._call(writing)

    def open(self, key: str, size: int) -> BinaryIO:
        """Return an object of this size as a file, of which only the parts that are read are fetched."""

        def read(offset: int, length: int) -> bytes:
            with self._s3.get_object(self.bucket, key, offset=offset, length=length) as response:
                return response.read()

        return io.BufferedReader(_RangeReader(partial(self._call, read), size), RANGE_BYTES)

    def chunks(self, keys: Iterable[str]) -> Iterator[bytes]:
        """Yield the bytes of some objects. An outage in the midst of one cannot be waited out."""
        for key in keys:
            with self._call(self._s3.get_object, self.bucket, key) as response:
                while chunk := _translated(response.read, CHUNK_BYTES):
                    yield chunk

    def _chunks(self, key: str, size: int | None) -> Iterator[bytes]:
        with self._s3.get_object(self.bucket, key) as response:
            yield from response.stream(size)

    def _put(self, key: str, content: Message | bytes, headers: dict[str, str]) -> bool:
        # The client's own call would turn the condition into metadata, and overwrite in silence.
        body = content if isinstance(content, bytes) else content.SerializeToString()
        url = self._s3.presigned_put_object(self.bucket, key)
        response = self._http.request("PUT", url, body=body, headers=headers)
        if response.status == _CONFLICT:
            raise OutageError(f"the object store answers {response.status}")
        if response.status not in (200, _EXISTS):
            raise S3Error.fromxml(response)
        return response.status == 200

    def _make(self, bucket: str) -> None:
        try:
            if not self._s3.bucket_exists(bucket):
                s3.make_bucket(self._connect, bucket)
        except S3Error as error:
            if error.code != "BucketAlreadyOwnedByYou":  # another service was quicker
                raise

    def _call(self, call: Callable[..., T], *arguments: object) -> T:
        if self._stopping:
            return retry_outages(lambda: _translated(call, *arguments), self._stopping)
        for pause_s in THROTTLED_PAUSES_S:
            try:
                return _translated(call, *arguments)
            except ThrottledError:
                time.sleep(pause_s)
        return _translated(call, *arguments)


class _RangeReader(io.RawIOBase):
    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._position = read, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        length = min(len(buffer), self._size - self._position)
        data = self._read(self._position, length) if length > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _translated(call: Callable[..., T], *arguments: object) -> T:
    try:
        return call(*arguments)
    except S3Error as error:
        if error.code == "NoSuchKey":
            raise MissingError(f"the object {error.object_name} is gone") from error
        if error.code not in ("SlowDown", "RequestTimeout"):
            raise
        raise OutageError(f"the object store answers {error.code}") from error
    except (urllib3.exceptions.HTTPError, ServerError, InvalidResponseError) as error:
        cause = getattr(error, "reason", error)  # without the address, which is signed
        raise OutageError(f"the object store does not answer: {cause}") from None
