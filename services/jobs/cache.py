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
        self._runtime, self._book = runtime, Book(runtime.store, runtime.bus)
        self.inputs, self._plan = lru_cache(8)(self._inputs), lru_cache(8)(runtime.store.read)

    def plan(self, task: Task) -> Plan:
        plan: Plan = self._plan(keys.output(keys.at(task, STEP_PLANNING)), Plan)
        return plan

    def _inputs(self, job_id: str) -> Inputs:
        return Inputs(self._runtime.store, self._runtime.settings, job_id, self._book.record(job_id).delivery)
