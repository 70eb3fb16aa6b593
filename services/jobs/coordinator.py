"""Sends the tasks of the jobs whose progress it reads. The bucket is the truth, and events are hints."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kafka import ConsumerRebalanceListener
from kafka.errors import KafkaError

from bornage_services.jobs.attempt import Attempt
from bornage_services.jobs.store import JobStore
from bornage_services.runtime import keys
from bornage_services.runtime.bus import PROGRESS
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.store import MissingError
from bornage_services.runtime.telemetry import JOB_IDLE, JOBS
from bornage_services.v1.events_pb2 import (
    STEP_GEOREFERENCING,
    STEP_INGESTION,
    STEP_JOINING,
    STEP_PLANNING,
    Task,
)
from bornage_services.v1.jobs_pb2 import Progress
from bornage_services.v1.records_pb2 import JobRecord, Placement, Plan, Tiling

log = logging.getLogger(__name__)
RECONCILE_EVERY_S = 3
"""How often it looks for attempts whose events were lost."""
PROGRESS_EVERY_S = 0.5
MOST_BACKOFF = 4
"""Work that stays stalled is dispatched again less often, down to once in this many times `stall_s`."""
MOST_LAPS = 4
"""A sheet has stalled too if all the other slots have been filled so many times while it is under way."""
MOST_CREDIT_S, LEAST_CREDIT_S = 60, 2
"""Other jobs give way for at most the first at a stretch, and then run for at least the second."""


@dataclass
class _Tracked:
    """An attempt, with what the coordinator notes about it. Times are monotonic, but for `advance_time`."""

    attempt: Attempt
    owner: str
    has_one_sheet: bool
    is_express: bool = False
    last_activity: float = field(default_factory=time.monotonic)
    last_dispatch: float = field(default_factory=time.monotonic)
    backoff: int = 1
    advance_time: float = field(default_factory=time.time)
    published: Progress | None = None
    is_changed: bool = False


class Coordinator(ConsumerRebalanceListener):  # type: ignore[misc]
    """Shares the slots for sheets among owners and their jobs, and sends each task when it is due."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store, self._bus = runtime, runtime.store, runtime.bus
        self._jobs, self._lease = JobStore(runtime.store, runtime.bus), _ExpressLease(runtime)
        self._tracked: dict[str, _Tracked] = {}
        self._partitions: frozenset[int] = frozenset()
        self._others_count = 0
        """The unfinished jobs of other coordinators."""

    def is_leader(self) -> bool:
        """Return whether this is the one coordinator that watches the inbox and cleans the bucket."""
        return 0 in self._partitions

    def on_partitions_revoked(self, revoked: Any) -> None:
        """Give up all jobs, as Kafka is about to share them out anew."""
        self._partitions = frozenset()

    def on_partitions_assigned(self, assigned: Any) -> None:
        """Take on the jobs that report on these partitions."""
        self._partitions = frozenset([each.partition for each in assigned])

    def run(self) -> None:
        """Coordinate until the service is told to stop."""
        partitions, reconciled, published = None, 0.0, 0.0
        with self._bus.consumer(PROGRESS, self) as consumer:
            while not self._runtime.stopping.is_set():
                events = []
                with suppress(KafkaError):
                    batches = self._bus.poll(consumer, 250 if self._tracked else 1000).values()
                    events = [each.value for batch in batches for each in batch]
                if partitions is not self._partitions:  # another may have had the jobs meanwhile
                    partitions, reconciled, self._tracked = self._partitions, 0, {}
                for task in filter(None, (self._bus.parse_task(event, PROGRESS) for event in events)):
                    self._handle_report(task)
                if time.monotonic() - reconciled > RECONCILE_EVERY_S:
                    self._reconcile()
                    reconciled = time.monotonic()
                    with suppress(KafkaError):
                        consumer.commit_async()
                self._schedule()
                if time.monotonic() - published > PROGRESS_EVERY_S:
                    self._publish_progress()
                    published = time.monotonic()

    def _handle_report(self, task: Task) -> None:
        if not (job := self._tracked.get(keys.active(task))):
            return None if task.step else self._load(task)
        if task.step in keys.TILE_STEPS:
            self._dispatch(job, job.attempt.tile_done(task))
        elif task.step in keys.SHEET_STEPS:
            self._update_sheet(job, task)
        elif not self._jobs.is_running(task):
            del self._tracked[keys.active(task)]
        elif job.attempt.sheet_count is None and (plan := self._plan(task)):
            self._dispatch(job, job.attempt.planned(plan))
        elif task.step == STEP_GEOREFERENCING and (placement := self._placement(task)):
            self._dispatch(job, job.attempt.placed(placement))
        elif task.step == STEP_JOINING:
            self._dispatch(job, job.attempt.block_joined(task.tile))
        job.last_activity = job.last_dispatch = time.monotonic()
        job.backoff, job.is_changed = 1, job.attempt.is_busy or job.attempt.sheet_count is not None
        return None

    def _update_sheet(self, job: _Tracked, task: Task) -> None:
        if not job.attempt.is_open(task.sheet):
            return
        try:
            failed = bool(self._store.get(keys.end(task)))
            self._dispatch(job, job.attempt.sheet_ended(task.sheet, failed=failed))
        except MissingError:
            if tiling := self._store.find(keys.output(keys.at(task, STEP_INGESTION)), Tiling):
                self._dispatch(job, job.attempt.tiled(task.sheet, tiling.tile_count))

    def _load(self, task: Task, before: _Tracked | None = None) -> None:
        """Learns by one listing how far an attempt is, and dispatches all that is under way."""
        self._tracked.pop(keys.active(task), None)
        if self._bus.progress_partition(task.job_id) not in self._partitions or not self._jobs.is_running(
            task
        ):
            return
        if not (record := self._store.find(keys.JOBS + task.job_id, JobRecord)):
            return
        found = {each.key: each for each in self._store.entries(keys.work(task))}
        job = _Tracked(attempt := Attempt(task), record.owner, len(record.delivery.order.scans) <= 1)
        self._tracked[keys.active(task)] = job
        if found.pop(keys.progress(task), None) and (
            shown := self._store.find(keys.progress(task), Progress)
        ):
            job.advance_time = shown.advance_time.ToMilliseconds() / 1000 or job.advance_time
        if before:
            times = (time.monotonic() - each.age_s for each in found.values())
            job.last_activity = max([before.last_activity, *times])
            job.backoff = min(2 * before.backoff, MOST_BACKOFF)
        if found and (plan := self._plan(task)):
            self._dispatch(job, attempt.planned(plan))
            job.is_changed = True
            sheets = [keys.at(task, STEP_INGESTION, index) for index in range(len(plan.sheets))]
            due = []
            for sheet in sheets:
                if end := found.get(keys.end(sheet)):
                    due += attempt.sheet_ended(sheet.sheet, failed=bool(end.size))
            placement = self._placement(task) if due and plan.has_blocks else None
            self._dispatch(job, attempt.placed(placement, found) if placement else due)
            for sheet in sheets:
                if keys.output(sheet) in found and (tiling := self._store.find(keys.output(sheet), Tiling)):
                    self._dispatch(job, attempt.tiled(sheet.sheet, tiling.tile_count, found))

    def _reconcile(self) -> None:
        markers = {each.key for each in self._store.entries(keys.ACTIVE)} if self._partitions else set()
        self._tracked = {marker: job for marker, job in self._tracked.items() if marker in markers}
        for marker in markers:
            task, job = keys.attempt_of(marker.removeprefix(keys.ACTIVE)), self._tracked.get(marker)
            if not job:
                self._load(task)
            elif self._has_stalled(job):
                log.info("sending again what may have stalled", extra={"job_id": task.job_id})
                self._load(task, job)
        self._others_count = len(markers) - len(self._tracked)
        busy = [job for job in self._tracked.values() if job.attempt.is_busy]
        JOBS.labels("running").set(len(busy))
        JOBS.labels("queued").set(len(self._tracked) - len(busy))
        JOB_IDLE.set(max((time.monotonic() - job.last_activity for job in busy), default=0))

    def _has_stalled(self, job: _Tracked) -> bool:
        settings, attempt = self._runtime.settings, job.attempt
        is_silent = time.monotonic() - job.last_dispatch > job.backoff * settings.stall_s
        return attempt.is_busy and (is_silent or attempt.overtaken > MOST_LAPS * settings.sheets_in_flight)

    def _schedule(self) -> None:
        """A job of one sheet is express if it is its owner's only one: a heap of them is a batch."""
        jobs = self._tracked.values()
        singles = Counter(job.owner for job in jobs if job.has_one_sheet)
        for job in jobs:
            if job.has_one_sheet and singles[job.owner] == 1 and not job.attempt.is_busy:
                job.is_express = True
        express = [job for job in jobs if job.is_express]
        self._lease.update(bool(express) and len(jobs) + self._others_count > len(express))
        for job in express:
            if job.attempt.waits:
                self._begin_next(job)
        loads = Counter[str]()
        for job in jobs:
            loads[job.owner] += 0 if job.is_express else job.attempt.load
        # A free slot goes to the owner who has the fewest, to that owner's job with the fewest, the oldest.
        for _ in range(self._runtime.settings.sheets_in_flight - loads.total()):
            if not (waiting := [job for job in jobs if job.attempt.waits]):
                return
            job = max(
                waiting, key=lambda job: (-loads[job.owner], -job.attempt.load, job.attempt.task.job_id)
            )
            loads[job.owner] += 1
            self._begin_next(job)

    def _begin_next(self, job: _Tracked) -> None:
        if not job.attempt.is_busy and job.backoff == 1:
            job.last_activity = time.monotonic()  # to wait for a slot is not to stall
        job.last_dispatch, job.is_changed = time.monotonic(), True
        self._dispatch(job, [job.attempt.begin_next()])

    def _publish_progress(self) -> None:
        for job in self._tracked.values():
            if job.is_changed and (progress := job.attempt.progress()) != job.published:
                if job.published:  # after a restart or a stall, the first one is no advance
                    job.advance_time = time.time()
                job.published, shown = progress, Progress()
                shown.CopyFrom(progress)
                shown.advance_time.FromMilliseconds(round(1000 * job.advance_time))
                self._store.put(keys.progress(job.attempt.task), shown)
            job.is_changed = False

    def _plan(self, task: Task) -> Plan | None:
        return self._store.find(keys.output(keys.at(task, STEP_PLANNING)), Plan)

    def _placement(self, task: Task) -> Placement | None:
        return self._store.find(keys.output(keys.at(task, STEP_GEOREFERENCING)), Placement)

    def _dispatch(self, job: _Tracked, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._bus.dispatch(task, express=job.is_express)


class _ExpressLease:
    """The object that has workers begin only express tasks. It is held for at most half of the time."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._credit_s = runtime.store, float(MOST_CREDIT_S)
        self._updated, self._written = time.monotonic(), 0.0

    def update(self, is_wanted: bool) -> None:
        now, was_held = time.monotonic(), bool(self._written)
        self._credit_s = min(self._credit_s + (now - self._updated) * (-1 if was_held else 1), MOST_CREDIT_S)
        self._updated = now
        if is_wanted and self._credit_s > (0 if was_held else LEAST_CREDIT_S):
            if now - self._written > 1:
                self._store.put(keys.EXPRESS)
                self._written = now
        elif was_held:
            self._store.remove(keys.EXPRESS)
            self._written = 0
