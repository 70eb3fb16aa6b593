"""What a worker needs of an attempt for each of its sheets, read once."""

from functools import lru_cache

from bornage_services.jobs.book import Book
from bornage_services.jobs.inputs import Inputs
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.v1.events_pb2 import STEP_PLANNING, Task
from bornage_services.v1.records_pb2 import Plan


class Attempts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, cached = runtime, lru_cache(runtime.settings.sheets_in_flight)
        self.record = cached(Book(runtime.store, runtime.bus).record)
        self.inputs, self._plan = cached(self._inputs), cached(runtime.store.read)

    def plan(self, task: Task) -> Plan:
        plan: Plan = self._plan(keys.output(keys.at(task, STEP_PLANNING)), Plan)
        return plan

    def _inputs(self, job_id: str) -> Inputs:
        return Inputs(self._runtime.store, self._runtime.settings, job_id, self.record(job_id).delivery)
