"""Removes what ended attempts, killed workers and expired jobs leave in the bucket."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from bornage_services.errors import ServiceError
from bornage_services.jobs.book import Book
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.patience import pause

log = logging.getLogger(__name__)
DAY_S = 86_400
SUBMIT_S = 600
"""No submit takes this long from its mark to its record."""
BUSY_SHARE = 0.05
"""However full the bucket, a chore takes no more of the time."""


def regularly(chore: Callable[[], None], every_s: float, runtime: Runtime, leads: Callable[[], bool]) -> None:
    while True:
        began = time.monotonic()
        if leads():
            chore()
        rest_s = min((time.monotonic() - began) / BUSY_SHARE, 30 * every_s)
        pause(max(every_s, rest_s), runtime.stopping)


class Janitor:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._book = runtime.store, Book(runtime.store, runtime.bus)
        self._expire_s = (runtime.settings.expire_days or float("inf")) * DAY_S

    def sweep_work(self) -> None:
        # Work is listed first, since it begins only after its mark.
        for name in set(self._store.names(keys.WORK)) - set(self._store.names(keys.ACTIVE)):
            self._store.clear(f"{keys.WORK}{name}/")

    def sweep_jobs(self) -> None:
        store = self._store
        data, uploads, marks = store.names(keys.DATA), store.names(keys.UPLOADS), store.entries(keys.ACTIVE)
        jobs = set(store.names(keys.JOBS))
        for mark in marks:
            task = keys.attempt_of(mark.key.removeprefix(keys.ACTIVE))
            if task.job_id not in jobs and mark.age_s > SUBMIT_S:
                store.remove(mark.key)
            elif store.exists(keys.outcome(task.job_id, task.attempt)):
                self._book.close(task)
        for job_id in set(data) - jobs:
            store.clear(keys.data(job_id))
        for job_id in set(uploads) - jobs:
            if all(each.age_s > DAY_S for each in store.entries(keys.upload(job_id))):  # or still arriving
                store.clear(keys.upload(job_id))
        for job_id in jobs:
            if keys.age_s(job_id) > self._expire_s:
                self._expire(job_id)

    def _expire(self, job_id: str) -> None:
        with suppress(ServiceError):  # deleted meanwhile
            if (
                has_ended(job := self._book.job(job_id))
                and time.time() - job.end_time.ToMilliseconds() / 1000 > self._expire_s
            ):
                self._book.delete(job_id)
                log.info("expired", extra={"job_id": job_id})
