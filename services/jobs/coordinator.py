"""Orders the work of the jobs whose progress it reads. The bucket is the truth, and events are only news."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kafka import ConsumerRebalanceListener
from kafka.errors import KafkaError

from bornage_services.jobs.attempt import Attempt
from bornage_services.jobs.book import Book
from bornage_services.runtime import keys
from bornage_services.runtime.bus import PROGRESS
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.store import MissingError
from bornage_services.runtime.telemetry import JOB_IDLE, JOBS
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_PLANNING, Task
from bornage_services.v1.records_pb2 import Plan, Tiling

log = logging.getLogger(__name__)
ROUND_S = 3
"""How often it looks for attempts whose news was lost."""
PROGRESS_EVERY_S = 0.5
MOST_PATIENCE = 4
"""Work that stays stalled is ordered again less often, down to once in this many times `stall_s`."""
MOST_LAPS = 4
"""A sheet has stalled too if all the other places have been filled so many times while it is under way."""


@dataclass
class _Charge:
    attempt: Attempt
    advanced: float = field(default_factory=time.monotonic)
    ordered: float = field(default_factory=time.monotonic)
    patience: int = 1
    is_changed: bool = False


class Coordinator(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store, self._bus = runtime, runtime.store, runtime.bus
        self._book = Book(runtime.store, runtime.bus)
        self._charges: dict[str, _Charge] = {}
        self._homes: frozenset[int] = frozenset()

    def leads(self) -> bool:
        """One coordinator of all does, and keeps house for them."""
        return 0 in self._homes

    def on_partitions_revoked(self, revoked: Any) -> None:
        self._homes = frozenset()

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._homes = frozenset([each.partition for each in assigned])

    def run(self) -> None:
        homes, rounded, shown = None, 0.0, 0.0
        with self._bus.consumer(PROGRESS, self) as consumer:
            while not self._runtime.stopping.is_set():
                events = []
                with suppress(KafkaError):
                    events = [
                        each.value for batch in self._bus.poll(consumer, 250).values() for each in batch
                    ]
                if homes is not self._homes:  # another may have had the jobs meanwhile
                    homes, rounded, self._charges = self._homes, 0, {}
                for task in filter(None, (self._bus.opened(event, PROGRESS) for event in events)):
                    self._hear(task)
                if time.monotonic() - rounded > ROUND_S:
                    self._round()
                    rounded = time.monotonic()
                    with suppress(KafkaError):
                        consumer.commit_async()
                self._fill()
                if time.monotonic() - shown > PROGRESS_EVERY_S:
                    self._show()
                    shown = time.monotonic()

    def _hear(self, task: Task) -> None:
        if not (charge := self._charges.get(keys.active(task))):
            return None if task.step else self._adopt(task)
        attempt = charge.attempt
        if task.step in keys.TILE_STEPS:
            self._order(attempt.tile_done(task))
        elif task.step in keys.SHEET_STEPS:
            self._look_at_sheet(attempt, task)
        elif not self._book.is_running(task):
            del self._charges[keys.active(task)]
        elif attempt.sheet_count is None and (plan := self._plan(task)):
            attempt.planned(plan)
        charge.advanced = charge.ordered = time.monotonic()
        charge.patience, charge.is_changed = 1, attempt.is_busy or attempt.sheet_count is not None
        return None

    def _look_at_sheet(self, attempt: Attempt, task: Task) -> None:
        if not attempt.is_open(task.sheet):
            return
        try:
            self._order(attempt.sheet_ended(task.sheet, failed=bool(self._store.get(keys.end(task)))))
        except MissingError:
            if tiling := self._store.find(keys.output(keys.at(task, STEP_INGESTION)), Tiling):
                self._order(attempt.tiled(task.sheet, tiling.tile_count))

    def _adopt(self, task: Task, before: _Charge | None = None) -> None:
        """Learns by one listing how far an attempt is, and orders all that is under way."""
        self._charges.pop(keys.active(task), None)
        if self._bus.home(task.job_id) not in self._homes or not self._book.is_running(task):
            return
        if not self._store.exists(keys.JOBS + task.job_id):
            return
        found = {each.key: each for each in self._store.entries(keys.work(task))}
        self._charges[keys.active(task)] = charge = _Charge(attempt := Attempt(task))
        if before:
            ages_s = (each.age_s for key, each in found.items() if key != keys.progress(task))
            charge.advanced = max([before.advanced, *(time.monotonic() - age_s for age_s in ages_s)])
            charge.patience = min(2 * before.patience, MOST_PATIENCE)
        if not (found and (plan := self._plan(task))):
            return
        attempt.planned(plan)
        charge.is_changed = True
        sheets = [keys.at(task, STEP_INGESTION, index) for index in range(len(plan.sheets))]
        for sheet in sheets:
            if end := found.get(keys.end(sheet)):
                self._order(attempt.sheet_ended(sheet.sheet, failed=bool(end.size)))
        for sheet in sheets:
            if keys.output(sheet) in found and (tiling := self._store.find(keys.output(sheet), Tiling)):
                self._order(attempt.tiled(sheet.sheet, tiling.tile_count, found))

    def _round(self) -> None:
        marks = {each.key for each in self._store.entries(keys.ACTIVE)} if self._homes else set()
        self._charges = {mark: charge for mark, charge in self._charges.items() if mark in marks}
        for mark in marks:
            task, charge = keys.attempt_of(mark.removeprefix(keys.ACTIVE)), self._charges.get(mark)
            if not charge:
                self._adopt(task)
            elif self._has_stalled(charge):
                log.info("ordering again what may have stalled", extra={"job_id": task.job_id})
                self._adopt(task, charge)
        busy = [charge for charge in self._charges.values() if charge.attempt.is_busy]
        JOBS.labels("running").set(len(busy))
        JOBS.labels("queued").set(len(self._charges) - len(busy))
        JOB_IDLE.set(max((time.monotonic() - charge.advanced for charge in busy), default=0))

    def _has_stalled(self, charge: _Charge) -> bool:
        settings, attempt = self._runtime.settings, charge.attempt
        is_silent = time.monotonic() - charge.ordered > charge.patience * settings.stall_s
        return attempt.is_busy and (is_silent or attempt.overtaken > MOST_LAPS * settings.sheets_in_flight)

    def _fill(self) -> None:
        """A free place goes to the job that has the fewest, and of those to the oldest."""
        charges = self._charges.values()
        for _ in range(self._runtime.settings.sheets_in_flight - sum(each.attempt.load for each in charges)):
            if not (waiting := [each for each in charges if each.attempt.waits]):
                return
            charge = max(waiting, key=lambda each: (-each.attempt.load, each.attempt.task.job_id))
            if not charge.attempt.is_busy and charge.patience == 1:
                charge.advanced = time.monotonic()  # to wait for a place is not to stall
            charge.ordered = time.monotonic()
            self._bus.order(charge.attempt.begin_next())

    def _show(self) -> None:
        for charge in self._charges.values():
            if charge.is_changed:
                self._store.put(keys.progress(charge.attempt.task), charge.attempt.progress())
                charge.is_changed = False

    def _plan(self, task: Task) -> Plan | None:
        return self._store.find(keys.output(keys.at(task, STEP_PLANNING)), Plan)

    def _order(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._bus.order(task)
