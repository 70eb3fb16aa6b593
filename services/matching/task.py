"""An attempt's last task: makes the result, and writes the outcome."""

import secrets
from dataclasses import replace

from bornage.errors import BornageError
from bornage.ingestion import Sheet
from bornage.matching import References
from bornage.pipeline.job import Job, TracedScan
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.book import Book
from bornage_services.jobs.cache import Attempts
from bornage_services.jobs.checking import earlier_sheets
from bornage_services.jobs.inputs import Desk
from bornage_services.matching.writing import failed_sheets, read_tracing, write_result
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.searches import search_of
from bornage_services.v1.events_pb2 import STEP_VECTORIZATION, Task
from bornage_services.v1.files_pb2 import Result
from bornage_services.v1.jobs_pb2 import JOB_STATE_DONE, JOB_STATE_FAILED, Progress
from bornage_services.v1.records_pb2 import Outcome


class Joiner:
    """Works on the last task of each attempt."""

    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store
        self._attempts, self._book = Attempts(runtime), Book(runtime.store, runtime.bus)

    def handle(self, task: Task) -> None:
        """Make the result of a job, and write its outcome."""
        inputs = self._attempts.inputs(task.job_id)
        failed, count = self._failed(task), len(inputs.order.scans)
        outcome = Outcome(failed_sheets=failed_sheets(failed))
        try:
            if len(failed) == count:
                first = next(iter(failed.values()))
                raise ServiceError(
                    first if count == 1 else f"all {count} scans failed, the first with: {first}"
                )
            with inputs.opened() as desk:
                make = self._gather if inputs.order.HasField("search") else self._match
                result = make(task, desk, failed)
                # A folder of its own, as two workers may be at it.
                prefix = f"{keys.results(task.job_id)}{task.attempt}.{secrets.token_hex(4)}/"
                for file in result.files:
                    self._store.upload(prefix + file.name, desk.folder / file.name)
            outcome = Outcome(
                state=JOB_STATE_DONE, result=result, result_prefix=prefix, failed_sheets=result.failed_sheets
            )
        except BornageError as error:
            outcome.state, outcome.cause = JOB_STATE_FAILED, str(error)
        lacking = len(outcome.failed_sheets)
        outcome.progress.CopyFrom(
            Progress(sheet_count=count, traced_count=count - lacking, failed_count=lacking, share=1)
        )
        self._book.end(task, outcome)

    def _failed(self, task: Task) -> dict[str, str]:
        scans = self._attempts.inputs(task.job_id).order.scans
        sizes = {each.key: each.size for each in self._store.entries(keys.work(task, "ends/"))}
        ends = {scan: keys.end(keys.at(task, STEP_VECTORIZATION, index)) for index, scan in enumerate(scans)}
        causes = {scan: self._store.get(key).decode() for scan, key in ends.items() if sizes[key]}
        return {scan: cause if scan in cause else f"{scan}: {cause}" for scan, cause in causes.items()}

    def _kept(self, task: Task, key: str) -> bytes:
        if not self._store.exists(keys.active(task)):
            raise ServiceError("the attempt has ended")
        return self._store.get(keys.traced(task.job_id, key))

    def _gather(self, task: Task, desk: Desk, failed: dict[str, str]) -> Result:
        sheets = zip(desk.inputs.order.scans, self._attempts.plan(task).sheets, strict=True)
        found = (self._kept(task, each.key) for scan, each in sheets if scan not in failed)
        result = search_of(desk.inputs.order).write(found, desk.output)
        result.MergeFrom(Result(files=desk.results(), failed_sheets=failed_sheets(failed)))
        return result

    def _match(self, task: Task, desk: Desk, failed: dict[str, str]) -> Result:
        def fetch(key: str) -> tuple[Sheet, SheetGraph]:
            return read_tracing(self._kept(task, key), key)[:2]

        plan, settings = self._attempts.plan(task), desk.settings()
        scans = [
            TracedScan(
                replace(
                    fetch(each.key)[0],
                    name=each.name,
                    source=desk.inputs.path(scan),
                    commune=each.commune or None,
                    date=each.date or None,
                ),
                each.key,
            )
            for scan, each in zip(desk.inputs.order.scans, plan.sheets, strict=True)
            if scan not in failed
        ]
        with earlier_sheets(desk) as earlier:
            job = Job(
                settings, References.read(settings), earlier, scans, lambda key: fetch(key)[1], plan.versions
            )
            result = write_result(desk, job, failed)
        result.warnings[:0] = plan.warnings
        if self._attempts.record(task.job_id).request_id.startswith(keys.INBOX) and not settings.crs:
            unplaced = (sheet for sheet in job.sheets if not sheet.georeference.is_placed)
            result.warnings.extend(
                f"{sheet.name} has no georeference yet, and lies in pixels" for sheet in unplaced
            )
        return result
