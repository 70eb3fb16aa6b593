"""Reads a service's topic, and commits each event only once its task has ended."""

import logging
import time
from collections import defaultdict, deque
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError

from bornage_services.runtime.bus import EXPRESS, kafka_errors
from bornage_services.runtime.context import Runtime, Service
from bornage_services.runtime.retries import OutageError, pause
from bornage_services.runtime.tasks import TaskRunner
from bornage_services.v1.events_pb2 import DeadLetter

log = logging.getLogger(__name__)
COMMIT_EVERY_S = 1
IDLE_POLL_MS = 1000
"""A poll returns as soon as there is a task."""
GRACE_S = 20
"""With what follows it, less than the 30 s that Kubernetes waits by default."""


class Worker:
    """Runs the tasks of one topic, a few at a time."""

    def __init__(self, runtime: Runtime, service: Service, runner: TaskRunner, name: str) -> None:
        self._runtime, self._steps, self._runner, self._name = runtime, service.handlers.keys(), runner, name
        self._pool = ThreadPoolExecutor(runtime.settings.concurrency, "task")
        self._consumer: Any = None
        self._busy: dict[bytes | None, Future[None]] = {}
        self._open: defaultdict[Any, deque[tuple[int, Future[None]]]] = defaultdict(deque)
        """For each partition, the offsets that are not committed yet."""

    def run(self) -> None:
        """Work until the service is told to stop, and then let the running tasks end if they can."""
        with self._runtime.bus.consumer(self._name) as self._consumer:
            self._consume()
            wait(self._busy.values(), GRACE_S)
            with suppress(KafkaError):
                if offsets := self._ended():
                    self._consumer.commit(offsets, timeout_ms=1000)

    def _consume(self) -> None:
        committed = time.monotonic()
        while not self._runtime.stopping.is_set():
            try:
                with kafka_errors():
                    self._take()
                    if time.monotonic() - committed > COMMIT_EVERY_S:
                        committed = time.monotonic()
                        if offsets := self._ended():
                            self._consumer.commit_async(offsets)
            except OutageError as error:
                log.warning("waiting: %s", error)
                self._runtime.stopping.wait(1)

    def _take(self) -> None:
        most = self._runtime.settings.concurrency
        if len(self._busy) >= most:
            wait(self._busy.values(), 1, FIRST_COMPLETED)
        self._busy = {event: future for event, future in self._busy.items() if not future.done()}
        # A worker that is full goes on polling, or Kafka would take it for dead.
        if free := max(most - len(self._busy), 0):
            self._consumer.resume(*self._consumer.paused())
        else:
            self._consumer.pause(*self._consumer.assignment())
        polled = self._runtime.bus.poll(self._consumer, IDLE_POLL_MS if free else 1, max(free, 1))
        for partition, events in polled.items():
            for event in events:
                if event.value not in self._busy:
                    self._busy[event.value] = self._pool.submit(self._perform, event.value)
                self._open[partition].append((event.offset, self._busy[event.value]))

    def _perform(self, event: bytes | None) -> None:
        bus = self._runtime.bus
        if (task := bus.parse_task(event, self._name)) and task.step not in self._steps:
            return bus.dead_letter(DeadLetter(task=task, cause="the task is another service's"), self._name)
        while task:
            try:
                return self._runner.perform(task, express=self._name.endswith(EXPRESS))
            except Exception:  # such as a bucket that refuses us, which is no fault of the task
                log.exception("cannot record the task", extra={"job_id": task.job_id})
                pause(5, self._runtime.stopping)
        return None

    def _ended(self) -> dict[Any, Any]:
        offsets, ours = {}, self._consumer.assignment()
        for partition, events in self._open.items():
            while events and events[0][1].done() and not events[0][1].exception():
                offsets[partition] = OffsetAndMetadata(events.popleft()[0] + 1, "", -1)
        return {partition: offset for partition, offset in offsets.items() if partition in ours}
