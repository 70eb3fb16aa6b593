"""The state of jobs. Every change is one write, and whatever follows it may be done again by anyone."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from grpc import StatusCode

from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Inputs
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from bornage_services.runtime.auth import may_see
from bornage_services.runtime.bus import Bus
from bornage_services.runtime.context import Runtime
from bornage_services.runtime.store import MissingError, Store
from bornage_services.v1.events_pb2 import STEP_PLANNING, STEP_VECTORIZATION, Task
from bornage_services.v1.jobs_pb2 import (
    JOB_STATE_CANCELLED,
    JOB_STATE_DONE,
    JOB_STATE_FAILED,
    JOB_STATE_QUEUED,
    JOB_STATE_RUNNING,
    Job,
    Progress,
)
from bornage_services.v1.records_pb2 import JobRecord, Outcome, Plan

FORMAT_VERSION = 1


class JobStore:
    """Reads and changes the records, outcomes and tracings of jobs in the bucket."""

    def __init__(self, store: Store, bus: Bus) -> None:
        self._store, self._bus = store, bus

    def record(self, job_id: str) -> JobRecord:
        """Return a job's record. To a caller who may not see the job, there is none."""
        record = self._store.find(keys.JOBS + job_id, JobRecord) if keys.JOB_ID.fullmatch(job_id) else None
        if not (record and may_see(record.owner)):
            raise ServiceError(f"there is no job {job_id[:40]!r}", StatusCode.NOT_FOUND)
        if record.format_version > FORMAT_VERSION:
            raise ServiceError(f"job {job_id} was made by a later release", StatusCode.FAILED_PRECONDITION)
        return record

    def claimed(self, request_id: str, owner: str = "") -> JobRecord | None:
        """Return the record of the job that an owner's request id has made, if it has made one."""
        return self._store.find(keys.request(request_id, owner), JobRecord) if request_id else None

    def open(self, record: JobRecord) -> JobRecord:
        """Make a job, unless its request id has made one. Return the record of the job that stands."""
        record.format_version = FORMAT_VERSION
        claim = keys.request(record.request_id, record.owner)
        if record.request_id and not self._store.create(claim, record):
            record = self._store.read(claim, JobRecord)
        if not self._store.exists(keys.JOBS + record.job_id):
            first = Task(job_id=record.job_id, attempt=1)
            self._store.put(keys.active(first))  # before the record, so that no job is ever seen unattended
            self._store.create(keys.JOBS + record.job_id, record)
            self._bus.notify(first)
        return record

    def job(self, job_id: str) -> Job:
        """Return a job as its clients see it."""
        return self.state(job_id)[0]

    def state(self, job_id: str) -> tuple[Job, str]:
        """Return a job, and the start of the keys of its result."""
        record = self.record(job_id)
        # The markers first: one is removed only after its outcome is written.
        markers = map(int, self._store.names(f"{keys.ACTIVE}{job_id}."))
        outcomes = self._outcomes(job_id)
        job = Job(job_id=job_id, title=record.title, create_time=record.create_time, owner=record.owner)
        job.attempt = max([1, *markers, *outcomes])
        if last := outcomes.get(job.attempt):
            job.MergeFrom(Job(**{name: getattr(last, name) for name in _SHOWN}))
        else:
            self.add_progress(job)
        if self._store.exists(keys.successor(job_id)):
            job.superseded_by = self._store.get(keys.successor(job_id)).decode()
        if best := _with_result(outcomes):
            job.result.CopyFrom(best.result)
        return job, best.result_prefix if best else ""

    def add_progress(self, job: Job) -> None:
        """Set the state and the progress of a job that has not ended."""
        if progress := self._store.find(keys.progress(latest(job)), Progress):
            job.progress.CopyFrom(progress)
        job.state = JOB_STATE_RUNNING if job.HasField("progress") else JOB_STATE_QUEUED

    def is_running(self, task: Task) -> bool:
        """Return whether a task's attempt has begun and has no outcome."""
        exists = self._store.exists
        return exists(keys.active(task)) and not exists(keys.outcome(task.job_id, task.attempt))

    def save_tracing(self, task: Task, key: str, tracing: bytes) -> None:
        """End a sheet with its tracing, which outlives the attempt for the sake of a retry."""
        if self.is_running(task):
            self._store.put(keys.traced(task.job_id, key), tracing)
            self.end_sheet(task)

    def reuse_tracing(self, task: Task, key: str, predecessor: str) -> bool:
        """End a sheet that an earlier attempt or the superseded job has traced. Return whether one has."""
        if self._store.exists(keys.traced(task.job_id, key)):
            self.end_sheet(task)
            return True
        with suppress(MissingError):
            if predecessor:
                self.save_tracing(task, key, self._store.get(keys.traced(predecessor, key)))
                return True
        return False

    def end_sheet(self, task: Task, cause: str = "") -> None:
        """Mark a sheet as traced, or with a cause as failed, and remove its tiles."""
        self._store.create(keys.end(task), cause.encode(errors="replace"))
        self._store.clear(keys.sheet(task))

    def fail(self, task: Task, cause: str) -> None:
        """Fail a task's sheet, or its attempt if the task has no sheet."""
        if task.step in keys.SHEET_STEPS:
            self.end_sheet(task, cause or "it failed")
            self._bus.report(keys.at(task, STEP_VECTORIZATION))
        else:
            self.end(task, Outcome(state=JOB_STATE_FAILED, cause=cause))

    def end(self, task: Task, outcome: Outcome) -> None:
        """Write the outcome of an attempt, unless it has one."""
        outcome.end_time.FromDatetime(datetime.now(UTC))
        if not outcome.HasField("progress"):
            outcome.progress.CopyFrom(self._store.find(keys.progress(task), Progress) or Progress())
            outcome.progress.ClearField("stage")
            outcome.progress.ClearField("advance_time")
        if self._store.exists(keys.active(task)):
            self._store.create(keys.outcome(task.job_id, task.attempt), outcome)
        self.close(task)

    def close(self, task: Task) -> None:
        """Remove what an ended attempt leaves, but for its work, which the cleaner takes."""
        job_id, outcomes = task.job_id, self._outcomes(task.job_id)
        best, prefix = _with_result(outcomes), keys.results(job_id)
        self._store.remove(
            *(
                each.key
                for each in self._store.entries(prefix)
                if int(each.key.removeprefix(prefix).partition(".")[0]) in outcomes
                and not (best and each.key.startswith(best.result_prefix))
            )
        )
        if best and not best.failed_sheets:
            self._store.clear(keys.traced(job_id))
            self._store.clear(keys.upload(job_id))
        self._store.remove(keys.active(task))
        self._bus.notify(Task(job_id=job_id, attempt=task.attempt))

    def cancel(self, job_id: str, cause: str = "") -> None:
        """End a job's attempt as cancelled, unless it has ended."""
        if not has_ended(job := self.job(job_id)):
            self.end(latest(job), Outcome(state=JOB_STATE_CANCELLED, cause=cause))

    def supersede(self, job_id: str, successor: str) -> None:
        """Cancel a job if it runs, and name the job that takes its place."""
        self.cancel(job_id, f"job {successor} took its place")
        self._store.put(keys.successor(job_id), successor.encode())

    def retry(self, job_id: str) -> None:
        """Begin another attempt of a job, or raise if there is nothing to retry."""
        job = self.job(job_id)
        for is_so, reason in (
            (not has_ended(job), "has not ended"),
            (job.state == JOB_STATE_DONE and not job.failed_sheets, "is done, and lacks no sheet"),
            (bool(job.superseded_by), f"was superseded by job {job.superseded_by}"),
        ):
            if is_so:
                raise ServiceError(f"job {job_id} {reason}", StatusCode.FAILED_PRECONDITION)
        again = Task(job_id=job_id, attempt=job.attempt + 1)
        self._store.put(keys.active(again))
        self._bus.notify(again)

    def delete(self, job_id: str) -> None:
        """Remove a job and all its objects."""
        record = self.record(job_id)
        claim = self.claimed(record.request_id, record.owner)
        if claim and claim.job_id == job_id:
            self._store.remove(keys.request(claim.request_id, claim.owner))
        self._store.remove(keys.JOBS + job_id)
        for marker in self._store.entries(f"{keys.ACTIVE}{job_id}."):
            self._store.remove(marker.key)
            self._bus.notify(keys.attempt_of(marker.key.removeprefix(keys.ACTIVE)))
        self._store.clear(keys.upload(job_id))
        self._store.clear(keys.data(job_id))

    def _outcomes(self, job_id: str) -> dict[int, Outcome]:
        attempts = sorted(map(int, self._store.names(keys.outcome(job_id))))
        found = {attempt: self._store.find(keys.outcome(job_id, attempt), Outcome) for attempt in attempts}
        return {attempt: outcome for attempt, outcome in found.items() if outcome}


_SHOWN = ("state", "end_time", "cause", "failed_sheets", "progress")


def latest(job: Job) -> Task:
    """Return the task that stands for a job's latest attempt."""
    return Task(job_id=job.job_id, attempt=job.attempt)


def _with_result(outcomes: dict[int, Outcome]) -> Outcome | None:
    return next((each for each in reversed(outcomes.values()) if each.state == JOB_STATE_DONE), None)


class AttemptCache:
    """Holds what a worker needs of an attempt for each of its sheets, so that it is read once."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, cached = runtime, lru_cache(runtime.settings.sheets_in_flight)
        self.record = cached(JobStore(runtime.store, runtime.bus).record)
        self.inputs, self._plan = cached(self._inputs), cached(runtime.store.read)

    def plan(self, task: Task) -> Plan:
        """Return the plan of a task's attempt."""
        plan: Plan = self._plan(keys.output(keys.at(task, STEP_PLANNING)), Plan)
        return plan

    def _inputs(self, job_id: str) -> Inputs:
        return Inputs(self._runtime.store, self._runtime.settings, job_id, self.record(job_id).delivery)
