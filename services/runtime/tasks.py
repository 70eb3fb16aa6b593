"""Takes one task to its end: done, dropped as no longer needed, or failed with a cause."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bornage.errors import BornageError
from bornage_services.jobs.store import JobStore
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime, Service
from bornage_services.runtime.retries import OutageError, pause, retry_outages
from bornage_services.runtime.store import Entry
from bornage_services.runtime.telemetry import TASK_SECONDS, TASKS, log_context
from bornage_services.v1.events_pb2 import STEP_VECTORIZATION, DeadLetter, Task

log = logging.getLogger(__name__)

MOST_TRIES = 5
FIRST_ISOLATED_TRY = 3
"""From this try on, nothing else can be blamed: no other task of its worker runs beside it."""
ISOLATION_SLOT_S = 3
"""Nor does another suspect of any worker begin within the same so many seconds."""
HEARTBEAT_S, SILENCE_S = 2, 7
"""A try's object is written anew while it runs. One that has been silent for longer died with its worker."""
LONGEST_SILENCE_S = 60
"""Silence proves less while the object store fails or throttles requests."""
EXPRESS_LEASE_S, EXPRESS_CHECK_S = 5, 0.1
"""A coordinator that dies holds the other jobs up for no longer than the first."""
JOB_LIMITS = 24
"""Planning and matching have all sheets of a job at once, so their time limit is this many times longer."""


class TaskRunner:
    """Runs tasks, and records each try as an object.

    An empty object is that of a try that runs, or that killed its worker. Others hold errors.
    """

    def __init__(self, runtime: Runtime, service: Service, name: str) -> None:
        self._runtime, self._service, self._name = runtime, service, name
        self._store, self._jobs = runtime.store, JobStore(runtime.store, runtime.bus)
        self._running: set[str] = set()
        self._turns, self._alone, self._sharing = threading.Condition(), False, 0
        self._express_checked = 0.0

    def perform(self, task: Task, *, express: bool) -> None:
        """Take a task to its end. Unless it is `express` itself, it first gives way to a job that is."""
        while not express and self._must_give_way():
            pause(EXPRESS_CHECK_S, self._runtime.stopping)
        stage, began, cpu_before = keys.step_name(task.step), time.monotonic(), time.thread_time()
        with log_context(
            job_id=task.job_id, attempt=task.attempt, stage=stage, sheet=task.sheet, tile=task.tile
        ):
            while not (result := self._advance(task)):
                pause(0.5, self._runtime.stopping)
            TASKS.labels(stage, result).inc()
            spent = {
                "seconds": time.monotonic() - began,
                "thread_cpu_seconds": time.thread_time() - cpu_before,
            }
            level = logging.DEBUG if task.step in keys.TILE_STEPS else logging.INFO
            log.log(level, "task %s", result, extra={name: round(each, 3) for name, each in spent.items()})

    def withdraw(self) -> None:
        """Remove the records of the running tries: those that a planned stop cuts short do not count."""
        running, self._running = self._running, set()
        with suppress(OutageError):
            self._runtime.fail_fast_store.remove(*running)

    def _must_give_way(self) -> bool:
        if time.monotonic() - self._express_checked < EXPRESS_CHECK_S:
            return False
        if (lease := self._store.stat(keys.EXPRESS)) and lease.age_s < EXPRESS_LEASE_S:
            return True
        self._express_checked = time.monotonic()
        return False

    def _advance(self, task: Task) -> str | None:
        if not self._store.exists(keys.active(task)):
            return "dropped"
        if task.step in keys.SHEET_STEPS and self._store.exists(keys.end(task)):
            self._runtime.bus.report(keys.at(task, STEP_VECTORIZATION))
            return "dropped"
        self._await_servers(task)
        if result := self._try(task, 1):
            return result
        if self._store.exists(keys.output(task)):
            self._runtime.bus.report(task)
            return "repeated"
        earlier = sorted(self._store.entries(keys.tries(task)), key=_number)
        silence_s = SILENCE_S if self._store.since_outage_s > SILENCE_S else LONGEST_SILENCE_S
        if not earlier or (not earlier[-1].size and earlier[-1].age_s < silence_s):
            return None
        if len(earlier) < MOST_TRIES:
            return self._try(task, _number(earlier[-1]) + 1)
        last = self._store.get(earlier[-1].key).decode() or "it killed its worker, perhaps for want of memory"
        return self._give_up(task, f"failed {len(earlier)} times, the last time with: {last}")

    def _try(self, task: Task, number: int) -> str | None:
        """None if that try is another's, or has failed and may be followed by more."""
        key = f"{keys.tries(task)}{number}"
        with self._turn(task, alone=number >= FIRST_ISOLATED_TRY):
            if not self._store.create(key):
                return None
            try:
                with self._heartbeat(task, key), TASK_SECONDS.labels(keys.step_name(task.step)).time():
                    self._service.handlers[task.step](task)
            except BornageError as error:
                log.warning("refused: %s", error)
                self._jobs.fail(task, str(error))
                return "failed"
            except Exception as error:
                if self._store.exists(keys.active(task)):
                    log.exception("try %d failed", number)
                self._store.put(key, f"{type(error).__name__}: {error}"[:1000].encode(errors="replace"))
                return None
        self._runtime.bus.report(task)
        return "done"

    def _give_up(self, task: Task, why: str) -> str:
        cause = f"{keys.step_name(task.step)} {why}"
        self._runtime.bus.dead_letter(DeadLetter(task=task, cause=cause), self._name)
        self._jobs.fail(task, cause)
        return "dead"

    def _await_servers(self, task: Task) -> None:
        if task.step in self._service.needs_triton:
            retry_outages(self._runtime.triton.check_ready, self._runtime.stopping)

    @contextmanager
    def _turn(self, task: Task, *, alone: bool) -> Iterator[None]:
        with self._turns:
            self._turns.wait_for(lambda: not self._alone)
            self._alone = alone
            self._turns.wait_for(lambda: not (alone and self._sharing))
            self._sharing += 1
        try:
            while alone and not self._is_its_turn(task):
                pause(0.5, self._runtime.stopping)
            yield
        finally:
            with self._turns:
                self._sharing -= 1
                self._alone &= not alone
                self._turns.notify_all()

    def _is_its_turn(self, task: Task) -> bool:
        self._await_servers(task)
        return self._store.create(f"{keys.WORK}turns/{int(time.time() / ISOLATION_SLOT_S)}")

    @contextmanager
    def _heartbeat(self, task: Task, key: str) -> Iterator[None]:
        limit_s = self._runtime.settings.task_limit_s * (1 if task.step in keys.SHEET_STEPS else JOB_LIMITS)
        over = threading.Event()

        def beat() -> None:
            spent_s = 0
            while spent_s < limit_s:
                if over.wait(HEARTBEAT_S) or key not in self._running:
                    return
                with suppress(Exception):  # the task waits for the store too, which does not count
                    self._runtime.fail_fast_store.put(key)
                    spent_s += HEARTBEAT_S
            self._give_up(task, f"took longer than {limit_s:g} s")
            os._exit(1)  # nothing else ends a thread that hangs

        thread = threading.Thread(target=beat, daemon=True)
        self._running.add(key)
        thread.start()
        try:
            yield
        except Exception:
            self._running.discard(key)
            raise
        else:
            self._running.discard(key)
        finally:
            over.set()
            thread.join()


def _number(entry: Entry) -> int:
    """Withdrawn tries leave gaps."""
    return int(entry.key.rpartition(".")[2])
