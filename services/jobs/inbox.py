"""Makes a job of each scan and manifest in the inbox, and a new one whenever their files change.

Nothing in the inbox is ever changed. What it has given is remembered apart from the jobs, in markers, so that
a job that is deleted stays so.
"""

import logging
import posixpath
import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from grpc import StatusCode

from bornage.errors import BornageError
from bornage.ingestion.pages import file_of_page
from bornage_services.errors import ServiceError
from bornage_services.jobs import manifests
from bornage_services.jobs.inputs import OWNERS, classify_object, owner_of
from bornage_services.jobs.intake import check_capacity, validated, with_pages
from bornage_services.jobs.store import JobStore
from bornage_services.orders import SCHEME, beside, files_of
from bornage_services.runtime import keys
from bornage_services.runtime.auth import Caller, acting_as
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.store import Entry, MissingError
from bornage_services.v1.files_pb2 import Delivery, Order
from bornage_services.v1.jobs_pb2 import JOB_STATE_DONE, ListJobsResponse
from bornage_services.v1.records_pb2 import JobRecord

log = logging.getLogger(__name__)
BATCHES = re.compile(rf"({OWNERS}[^/]+/)?batches/")
"""Scans in these folders wait for a manifest."""
LACKING_SETTLES = 30
"""A manifest waits this many times longer for a file that it names."""
MOST_NOTICES = 200
_PAGE_FILE = re.compile(r"(.+)#\d+\.[^/]+")
_SYSTEM_FILE = re.compile(r"(.*/)?(|\.[^/]*|thumbs\.db|desktop\.ini)", re.IGNORECASE)


@dataclass
class _Candidate:
    """A scan or a manifest, with the order that it stands for and the inbox's files that this would use."""

    name: str
    owner: str
    delivery: Delivery = field(default_factory=Delivery)
    fault: str = ""
    is_lacking: bool = False
    files: list[Entry] = field(default_factory=list)
    has_lost_a_file: bool = False

    @property
    def digest(self) -> str:
        """The time of its latest file, their count, and what stands for their content."""
        latest_ms = round(1000 * max(each.modified.timestamp() for each in self.files))
        content = keys.digest(*((each.key, each.etag) for each in self.files))[:16]
        return f"{latest_ms:014d}-{len(self.files):06d}-{content}"

    @property
    def scan_files(self) -> set[str]:
        """Its scans, and the files that hold those which are pages."""
        return {each for scan in self.delivery.order.scans for each in (scan, file_of_page(scan))}


class Inbox:
    """Compares the inbox with the markers, and submits what is new."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._limits = runtime.store, runtime.settings
        self._inbox, self._jobs = (
            runtime.store.of(runtime.settings.inbox),
            JobStore(runtime.store, runtime.bus),
        )
        self._root = f"{SCHEME}{self._inbox.bucket}/"
        self._found: dict[str, Entry] = {}
        self._is_up_to_date = False
        self._kinds: dict[tuple[str, str], tuple[bool, str]] = {}
        """By an object's name and its tag, so that its first bytes are read once."""
        self._page_files: dict[str, list[str]] = {}
        """The side files of pages, by the name without suffix of the file that holds the pages."""
        self._markers: dict[str, tuple[str, str]] = {}
        """For the digest of a name, that of its files and the job that it gave."""
        self._first_seen: dict[str, float] = {}
        """When each candidate was first seen to have lost a file, since a removal has no date."""

    def poll(self) -> None:
        """Submit what has settled since it changed, and note what is not taken."""
        found = {self._root + each.key: each for each in self._inbox.entries("")}
        if self._is_up_to_date and found == self._found:
            return
        self._is_up_to_date, self._found, self._page_files = False, found, {}
        self._load_markers()
        for match in filter(None, map(_PAGE_FILE.fullmatch, found)):
            self._page_files.setdefault(match[1], []).append(match[0])
        batches = [self._candidate(name) for name in found if _is_manifest(name)]
        taken = {name for batch in batches for name in batch.scan_files}
        scans = [name for name in self._scans() if name not in taken]
        candidates = batches + [self._candidate(name) for name in scans if not BATCHES.match(found[name].key)]
        new = list(filter(self._has_changed, candidates))
        self._first_seen = {
            each.digest: self._first_seen.get(each.digest, time.monotonic())
            for each in new
            if each.has_lost_a_file
        }
        settled = sorted(filter(self._has_settled, new), key=lambda each: each.files[0].modified)
        is_all_noted = self._note_untaken(candidates, scans)
        for candidate in settled:
            try:
                check_capacity(self._store, self._limits)
            except ServiceError:
                return
            self._submit(candidate)
        self._is_up_to_date = is_all_noted and len(settled) == len(new)

    def _scans(self) -> list[str]:
        self._kinds = {
            (name, entry.etag): self._kinds.get((name, entry.etag)) or classify_object(self._inbox, entry)
            for name, entry in self._found.items()
            if not _is_manifest(name)
        }
        return [name for (name, _), (is_scan, _) in self._kinds.items() if is_scan]

    def _candidate(self, name: str) -> _Candidate:
        found = self._found
        made = _Candidate(name, owner_of(found[name].key))
        try:
            with acting_as(Caller(made.owner)):
                made.delivery = validated(Delivery(order=self._order(name)), self._store, self._limits)
        except (BornageError, MissingError) as error:
            made.fault, made.is_lacking = str(error), getattr(error, "code", None) == StatusCode.NOT_FOUND
        named = [file for file in files_of(made.delivery.order) if file.startswith(self._root)]
        made.is_lacking |= not all(file in found or file_of_page(file) in found for file in named)
        files = [name]
        for file in named:
            files += [file, file_of_page(file), *beside(file)]
        files += [each for file in named for each in self._page_files.get(posixpath.splitext(file)[0], ())]
        made.files = [found[file] for file in dict.fromkeys(files) if file in found]
        return made

    def _order(self, name: str) -> Order:
        if not _is_manifest(name):
            return Order(scans=[name])
        if self._found[name].size > manifests.LARGEST_BYTES:
            raise ServiceError(f"{name} is no manifest: it has over {manifests.LARGEST_BYTES >> 20} MB")
        return manifests.read_manifest(name, self._inbox.get(self._found[name].key))

    def _has_changed(self, candidate: _Candidate) -> bool:
        """The same bytes again are no change. Nor is the removal of a scan or a table."""
        known, job_id = self._markers.get(keys.digest(candidate.name), ("--", ""))
        (*arrival, content), (*known_arrival, known_content) = candidate.digest.split("-"), known.split("-")
        if content == known_content:
            self._mark(candidate, job_id)
            return False
        if arrival >= known_arrival:
            return True
        if not (candidate.fault or candidate.is_lacking) and (old := self._record(job_id)):
            candidate.has_lost_a_file = (
                set(map(file_of_page, old.delivery.order.scans)) <= candidate.scan_files
            )
        return candidate.has_lost_a_file

    def _has_settled(self, candidate: _Candidate) -> bool:
        quiet_s = self._limits.inbox_settle_s * (LACKING_SETTLES if candidate.is_lacking else 1)
        if candidate.has_lost_a_file:
            return time.monotonic() - self._first_seen[candidate.digest] >= quiet_s
        return all(each.age_s >= quiet_s for each in candidate.files)

    def _submit(self, candidate: _Candidate) -> None:
        earlier = self._markers.get(keys.digest(candidate.name), ("", ""))[1]
        record = JobRecord(
            job_id=keys.new_job_id(),
            title=candidate.name,
            owner=candidate.owner,
            delivery=candidate.delivery,
            fault=candidate.fault,
            request_id=keys.INBOX + candidate.digest + earlier,  # files may come back to an earlier state
            predecessor=earlier,
            scan_etags=sorted(self._found[name].etag for name in candidate.scan_files & self._found.keys()),
        )
        try:
            if not candidate.fault:
                record.delivery.CopyFrom(
                    with_pages(candidate.delivery, self._store, self._limits, record.job_id)
                )
        except (ServiceError, MissingError) as error:
            record.fault = str(error)
        if (old := self._record(earlier)) and self._is_unrelated(old, record):
            record.delivery.warnings.extend(
                f"{self._root}{each.key} dates from the scan that had this name before: check that it fits"
                for each in candidate.files[1:]
                if each.modified < old.create_time.ToDatetime(UTC) and not _is_manifest(candidate.name)
            )
        record.create_time.FromDatetime(datetime.now(UTC))
        record = self._jobs.open(record)
        log.info("submitted from the inbox", extra={"job_id": record.job_id, "object": candidate.name})
        for scan in candidate.scan_files & self._found.keys() - {candidate.name}:
            self._supersede(scan, record)
            self._mark(self._candidate(scan), "")  # it starts no job of its own if the manifest goes
        self._supersede(candidate.name, record)
        self._mark(candidate, record.job_id)

    def _record(self, job_id: str) -> JobRecord | None:
        return self._store.find(keys.JOBS + job_id, JobRecord) if job_id else None

    def _is_unrelated(self, old: JobRecord, new: JobRecord) -> bool:
        """A job that is done, and shares no scan's bytes with the new one, only had the same name."""
        with suppress(ServiceError):  # it was deleted
            is_done = self._jobs.job(old.job_id).state == JOB_STATE_DONE
            return is_done and bool(old.scan_etags) and set(old.scan_etags).isdisjoint(new.scan_etags)
        return False

    def _supersede(self, name: str, new: JobRecord) -> None:
        old = self._record(self._markers.get(keys.digest(name), ("", ""))[1])
        if old and old.job_id != new.job_id and not self._is_unrelated(old, new):
            with suppress(ServiceError):  # it was deleted
                self._jobs.supersede(old.job_id, new.job_id)

    def _mark(self, candidate: _Candidate, job_id: str) -> None:
        name = keys.digest(candidate.name)
        if (old := self._markers.get(name)) != (candidate.digest, job_id):
            self._store.put(keys.INBOX + ".".join((name, candidate.digest, job_id)))
            self._store.remove(*([keys.INBOX + ".".join((name, *old))] if old else []))
            self._markers[name] = candidate.digest, job_id

    def _load_markers(self) -> None:
        present, self._markers = set(map(keys.digest, self._found)), {}
        for marker in sorted(self._store.entries(keys.INBOX), key=lambda each: each.age_s):
            name, digest, job_id = marker.key.removeprefix(keys.INBOX).split(".")
            if name in present and name not in self._markers:
                self._markers[name] = digest, job_id
            else:
                self._store.remove(marker.key)

    def _note_untaken(self, candidates: list[_Candidate], scans: list[str]) -> bool:
        """Writes the notices, and returns whether no file is still too young for one."""
        used = {self._root + each.key for candidate in candidates for each in candidate.files}
        used |= {each for scan in scans for each in beside(scan)}
        used |= {scan for scan in scans if keys.digest(scan) in self._markers}
        groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        untaken = [name for name in self._found if name not in used and not _SYSTEM_FILE.fullmatch(name)]
        old = [name for name in untaken if self._found[name].age_s >= self._limits.inbox_settle_s]
        for name in old:
            is_scan, reason = self._kinds[name, (entry := self._found[name]).etag]
            usual = "no manifest names it" if is_scan else "it is no scan, and no scan or manifest uses it"
            groups[posixpath.dirname(name), reason or usual].append(entry)
        notices, known = ListJobsResponse(), self._store.find(keys.NOTICES, ListJobsResponse)
        for (_, reason), (first, *others) in list(groups.items())[:MOST_NOTICES]:
            more = f" The same holds for {len(others):,} more in its folder." if others else ""
            message = f"{self._root}{first.key} is not taken, as {reason}.{more}"
            notice = notices.inbox_notices.add(message=message, owner=owner_of(first.key))
            if not (known and notice in known.inbox_notices):
                log.warning("%s", message)
        if notices != (known or ListJobsResponse()):
            self._store.put(keys.NOTICES, notices)
        return len(old) == len(untaken)


def _is_manifest(name: str) -> bool:
    return name.lower().endswith(manifests.SUFFIX)
