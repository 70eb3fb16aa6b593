"""Keeps files of many pages on a worker's disk, so that each is downloaded once and not for every page."""

import tempfile
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock, Timer
from typing import IO

from bornage_services.runtime.store import Store

IDLE_S = 300
"""A copy goes when no page of it was asked for in so long, so that it does not outlast its job by much."""


@dataclass
class _Copy:
    size: int
    expiry: Timer
    lock: Lock = field(default_factory=Lock)
    file: IO[bytes] = field(default_factory=tempfile.NamedTemporaryFile)
    """It is removed with the last reference to it."""
    is_whole: bool = False


class AtlasCache:
    """Holds copies of the objects that were asked for last, as many as fit a size."""

    def __init__(self, idle_s: float = IDLE_S) -> None:
        self._copies, self._lock, self._idle_s = OrderedDict[tuple[str, ...], _Copy](), Lock(), idle_s

    def link(self, store: Store, key: str, etag: str, size: int, path: Path, *, most_bytes: float) -> None:
        """Make a path a hard link to a copy of an object, which is downloaded unless it is here."""
        expiry = Timer(self._idle_s, self._expire, [identity := (store.bucket, key, etag)])
        expiry.daemon = True
        with self._lock:
            if copy := self._copies.pop(identity, None):
                copy.expiry.cancel()
                copy.expiry = expiry
            while self._copies and size + sum(each.size for each in self._copies.values()) > most_bytes:
                self._copies.popitem(last=False)[1].expiry.cancel()
            self._copies[identity] = copy = copy or _Copy(size, expiry)
            expiry.start()
        with copy.lock:
            if not copy.is_whole:
                store.download(key, Path(copy.file.name))
                copy.is_whole = True
        path.hardlink_to(copy.file.name)

    def _expire(self, identity: tuple[str, ...]) -> None:
        with self._lock:
            self._copies.pop(identity, None)
