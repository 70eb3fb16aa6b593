"""Removes what ended attempts, killed workers and expired jobs leave in the bucket."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from bornage_services.errors import ServiceError
from bornage_services.jobs.store import JobStore
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.retries import pause

log = logging.getLogger(__name__)
DAY_S = 86_400
SUBMIT_S = 600
"""No submit takes this long from its marker to its record."""
MOST_BUSY_SHARE = 0.05
"""However full the bucket, a routine takes no more of a core. The time that it waits does not count."""


def run_periodically(
    routine: Callable[[], None], every_s: float, runtime: Runtime, is_leader: Callable[[], bool]
) -> None:
    """Run a routine again and again while this replica is the leader, until the service stops."""
    while True:
        began = time.thread_time()
        if is_leader():
            routine()
        rest_s = min((time.thread_time() - began) / MOST_BUSY_SHARE, 30 * every_s)
        pause(max(every_s, rest_s), runtime.stopping)


class Cleaner:
    """Removes the objects that no job needs any more."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._jobs = runtime.store, JobStore(runtime.store, runtime.bus)
        self._expire_s = (runtime.settings.expire_days or float("inf")) * DAY_S

    def remove_ended_work(self) -> None:
        """Remove the work of attempts that have ended."""
        # Work is listed first, since it begins only after its marker.
        for name in set(self._store.names(keys.WORK)) - set(self._store.names(keys.ACTIVE)):
            self._store.clear(f"{keys.WORK}{name}/")

    def remove_stale_jobs(self) -> None:
        """Remove expired jobs, and what killed processes have left of submitted or deleted ones."""
        store = self._store
        data, uploads, markers = store.names(keys.DATA), store.names(keys.UPLOADS), store.entries(keys.ACTIVE)
        jobs = set(store.names(keys.JOBS))
        for marker in markers:
            task = keys.attempt_of(marker.key.removeprefix(keys.ACTIVE))
            if task.job_id not in jobs and marker.age_s > SUBMIT_S:
                store.remove(marker.key)
            elif store.exists(keys.outcome(task.job_id, task.attempt)):
                self._jobs.close(task)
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
                has_ended(job := self._jobs.job(job_id))
                and time.time() - job.end_time.ToMilliseconds() / 1000 > self._expire_s
            ):
                self._jobs.delete(job_id)
                log.info("expired", extra={"job_id": job_id})
