"""Makes a job of each scan and manifest in the inbox, and a new one whenever their files change.

Nothing in the inbox is ever changed. What it has given is remembered apart from the jobs, so that one that
is deleted stays so.
"""

import logging
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from grpc import StatusCode

from bornage.errors import BornageError
from bornage.ingestion.pages import file_of_page
from bornage_services.errors import ServiceError
from bornage_services.jobs import manifests
from bornage_services.jobs.book import Book
from bornage_services.jobs.inputs import classify_object
from bornage_services.jobs.intake import admitted, check_room, with_pages
from bornage_services.orders import SCHEME, beside, files_of
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.store import Entry, MissingError
from bornage_services.v1.files_pb2 import Delivery, Order
from bornage_services.v1.records_pb2 import JobRecord

log = logging.getLogger(__name__)
BATCHES = "batches/"
"""Scans in this folder wait for a manifest."""
LACKING_SETTLES = 30
"""A manifest waits this many times longer for a file that it names."""
_PAGE_FILE = re.compile(r"(.+)#\d+\.[^/]+")


@dataclass
class _Drop:
    name: str
    delivery: Delivery = field(default_factory=Delivery)
    fault: str = ""
    is_lacking: bool = False
    files: list[Entry] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """The time of its latest file, their count, and what stands for their content."""
        latest_ms = round(1000 * max(each.modified.timestamp() for each in self.files))
        content = keys.digest(*((each.key, each.etag) for each in self.files))[:16]
        return f"{latest_ms:014d}-{len(self.files):06d}-{content}"


class Inbox:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._limits = runtime.store, runtime.settings
        self._inbox, self._book = runtime.store.of(runtime.settings.inbox), Book(runtime.store, runtime.bus)
        self._root = f"{SCHEME}{self._inbox.bucket}/"
        self._dealt_with: dict[str, Entry] | None = None
        self._is_scan: dict[tuple[str, str], bool] = {}
        """By an object's key and its tag, so that its first bytes are read once."""
        self._page_files: dict[str, list[str]] = {}
        """The side files of pages, by the name without suffix of the file that holds the pages."""
        self._marks: dict[str, tuple[str, str]] = {}
        """For the digest of a name, that of its files and the job that it gave."""

    def look(self) -> None:
        found = {self._root + each.key: each for each in self._inbox.entries("")}
        if found == self._dealt_with:
            return
        self._load_marks(found)
        self._page_files = {}
        for match in filter(None, map(_PAGE_FILE.fullmatch, found)):
            self._page_files.setdefault(match[1], []).append(match[0])
        batches = [self._drop(name, found) for name in found if name.lower().endswith(manifests.SUFFIX)]
        taken = {
            each
            for batch in batches
            for name in batch.delivery.order.scans
            for each in (name, file_of_page(name))
        }
        alone = self._lone_scans(found)
        drops = [*batches, *(self._drop(name, found) for name in alone if name not in taken)]
        new = [drop for drop in drops if self._is_news(drop)]
        settled = sorted(filter(self._has_settled, new), key=lambda drop: drop.files[0].modified)
        for drop in settled:
            try:
                check_room(self._store, self._limits)
            except ServiceError:
                return
            self._submit(drop, found)
        self._dealt_with = found if len(settled) == len(new) else None

    def _lone_scans(self, found: dict[str, Entry]) -> list[str]:
        """Those that wait for no manifest."""
        known = self._is_scan
        self._is_scan = {
            (name, entry.etag): known[name, entry.etag]
            if (name, entry.etag) in known
            else classify_object(self._inbox, entry)[0]
            for name, entry in found.items()
            if not (entry.key.startswith(BATCHES) or name.lower().endswith(manifests.SUFFIX))
        }
        return [name for (name, _), is_scan in self._is_scan.items() if is_scan]

    def _drop(self, name: str, found: dict[str, Entry]) -> _Drop:
        drop = _Drop(name)
        try:
            drop.delivery.order.CopyFrom(self._order(name, found[name]))
            drop.delivery = admitted(drop.delivery, self._store, self._limits)
        except (BornageError, MissingError) as error:
            drop.fault, drop.is_lacking = str(error), getattr(error, "code", None) == StatusCode.NOT_FOUND
        named = [file for file in files_of(drop.delivery.order) if file.startswith(self._root)]
        drop.is_lacking |= not drop.fault and not all(
            file in found or file_of_page(file) in found for file in named
        )
        files = dict.fromkeys(
            [name, *(each for file in named for each in (file, file_of_page(file), *beside(file)))]
        )
        files |= dict.fromkeys(
            each for file in named for each in self._page_files.get(posixpath.splitext(file)[0], ())
        )
        drop.files = [found[file] for file in files if file in found]
        return drop

    def _order(self, name: str, entry: Entry) -> Order:
        if not name.lower().endswith(manifests.SUFFIX):
            return Order(scans=[name])
        if entry.size > manifests.LARGEST_BYTES:
            raise ServiceError(f"{name} is no manifest: it has over {manifests.LARGEST_BYTES >> 20} MB")
        return manifests.read_manifest(name, self._inbox.get(entry.key))

    def _is_news(self, drop: _Drop) -> bool:
        """Neither the same bytes again are, nor a file that is taken away: the job that had it stands."""
        known, job_id = self._marks.get(keys.digest(drop.name), ("--", ""))
        (*arrival, content), (*known_arrival, known_content) = drop.digest.split("-"), known.split("-")
        if content == known_content:
            self._mark(drop, job_id, job_id)
        return content != known_content and arrival >= known_arrival

    def _has_settled(self, drop: _Drop) -> bool:
        quiet_s = self._limits.inbox_settle_s * (LACKING_SETTLES if drop.is_lacking else 1)
        return all(each.age_s >= quiet_s for each in drop.files)

    def _submit(self, drop: _Drop, found: dict[str, Entry]) -> None:
        record = JobRecord(
            job_id=keys.new_job_id(), title=drop.name, delivery=drop.delivery, fault=drop.fault
        )
        try:
            if not drop.fault:
                record.delivery.CopyFrom(with_pages(drop.delivery, self._store, self._limits, record.job_id))
        except (ServiceError, MissingError) as error:
            record.fault = str(error)
        record.request_id = keys.INBOX + drop.digest
        record.predecessor = self._marks.get(keys.digest(drop.name), ("", ""))[1]
        record.create_time.FromDatetime(datetime.now(UTC))
        job_id = self._book.open(record).job_id
        log.info("submitted from the inbox", extra={"job_id": job_id, "object": drop.name})
        for scan in () if drop.fault else drop.delivery.order.scans:
            if scan != drop.name and scan in found:  # it starts no job of its own if the manifest goes
                self._mark(self._drop(scan, found), "", job_id)
        self._mark(drop, job_id, job_id)

    def _mark(self, drop: _Drop, job_id: str, successor: str) -> None:
        name = keys.digest(drop.name)
        if (old := self._marks.get(name)) == (drop.digest, job_id):
            return
        if old and old[1] not in ("", successor):
            with suppress(ServiceError):  # it was deleted
                self._book.supersede(old[1], successor)
        self._store.put(keys.INBOX + ".".join((name, drop.digest, job_id)))
        self._store.remove(*([keys.INBOX + ".".join((name, *old))] if old else []))
        self._marks[name] = drop.digest, job_id

    def _load_marks(self, found: dict[str, Entry]) -> None:
        present, self._marks = set(map(keys.digest, found)), {}
        for mark in sorted(self._store.entries(keys.INBOX), key=lambda each: each.age_s):
            name, digest, job_id = mark.key.removeprefix(keys.INBOX).split(".")
            if name in present and name not in self._marks:
                self._marks[name] = digest, job_id
            else:
                self._store.remove(mark.key)
