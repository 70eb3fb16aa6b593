"""The last tasks of an attempt: they place and join its sheets, make the result and write the outcome."""

import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from bornage.errors import BornageError
from bornage.ingestion import Sheet
from bornage.matching import References
from bornage.pipeline.blocks import BlockJoiner
from bornage.pipeline.job import Job, TracedScan, place_sheets
from bornage.pipeline.sheet_replacement import identify_sheets
from bornage.storage import decode, encode
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Workspace
from bornage_services.jobs.preflight import earlier_sheets
from bornage_services.jobs.store import AttemptCache, JobStore
from bornage_services.matching.blocks import decode_block, encode_block, encode_placement, with_placement
from bornage_services.matching.results import failed_sheets, read_tracing, run_operation, write_result
from bornage_services.orders import FILE_OPTIONS
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.searches import search_of
from bornage_services.v1.events_pb2 import STEP_GEOREFERENCING, STEP_JOINING, STEP_VECTORIZATION, Task
from bornage_services.v1.files_pb2 import Result
from bornage_services.v1.jobs_pb2 import JOB_STATE_DONE, JOB_STATE_FAILED, Progress
from bornage_services.v1.records_pb2 import Outcome, Placement, PlannedSheet

CHECK_EVERY_S = 0.5
READERS = 4
"""So many tracings are fetched at a time for their sheets, since each request mostly waits for the store."""


class MatchingTasks:
    """Does the tasks of the matching service. Only a large job has the first two."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._checked = runtime.store, 0.0
        self._attempts, self._jobs = AttemptCache(runtime), JobStore(runtime.store, runtime.bus)
        self._joiner = lru_cache(runtime.settings.concurrency)(self._new_joiner)
        self._sheets_in_a_block = runtime.settings.sheets_in_a_block

    def place(self, task: Task) -> None:
        """Give all sheets their georeferences, and divide them into blocks."""
        failed = self._failed(task)
        with self._attempts.inputs(task.job_id).workspace() as workspace, self._job(task, workspace) as job:
            # With no sheet left, the last task tells the causes.
            job = self._placed(task, job, failed) if len(failed) < len(workspace.inputs.order.scans) else job
            placement = Placement(sheets=encode_placement(job))
            if any(sheet.georeference.is_placed for sheet in job.sheets):  # or else there are no seams
                for steps, after in BlockJoiner(job).order.blocks(self._sheets_in_a_block):
                    placement.blocks.add(start=steps.start, stop=steps.stop, after=after)
        self._store.create(keys.output(task), placement)

    def join(self, task: Task) -> None:
        """Join one block of sheets, and leave its front to the block that comes after it."""
        joiner, placement = self._joiner(task.job_id, task.attempt, threading.get_ident())
        own = placement.blocks[task.tile]
        fronts = (self._store.get(keys.output(keys.at(task, STEP_JOINING, tile=each))) for each in own.after)
        block, front = joiner.join(range(own.start, own.stop), map(decode, fronts))
        self._store.put(keys.block(task), encode_block(block))
        self._store.create(keys.output(task), encode(front))

    def finish(self, task: Task) -> None:
        """Make the result of a job, and write its outcome."""
        inputs = self._attempts.inputs(task.job_id)
        failed, count = self._failed(task), len(self._attempts.plan(task).sheets)
        outcome = Outcome(failed_sheets=failed_sheets(failed))
        try:
            if failed and len(failed) == count:
                first = next(iter(failed.values()))
                raise ServiceError(
                    first if count == 1 else f"all {count} scans failed, the first with: {first}"
                )
            with inputs.workspace() as workspace:
                make = self._merge_findings if inputs.order.HasField("search") else self._match
                is_operation = inputs.order.HasField("operation")
                result = run_operation(workspace) if is_operation else make(task, workspace, failed)
                # A folder of its own, as two workers may be at it.
                prefix = f"{keys.results(task.job_id)}{task.attempt}.{secrets.token_hex(4)}/"
                for file in result.files:
                    self._store.upload(prefix + file.name, workspace.folder / file.name)
            outcome = Outcome(
                state=JOB_STATE_DONE, result=result, result_prefix=prefix, failed_sheets=result.failed_sheets
            )
        except BornageError as error:
            outcome.state, outcome.cause = JOB_STATE_FAILED, str(error)
        lacking = len(outcome.failed_sheets)
        outcome.progress.CopyFrom(
            Progress(sheet_count=count, traced_count=count - lacking, failed_count=lacking, share=1)
        )
        self._jobs.end(task, outcome)

    def _failed(self, task: Task) -> dict[str, str]:
        scans = self._attempts.inputs(task.job_id).order.scans if self._attempts.plan(task).sheets else ()
        sizes = {each.key: each.size for each in self._store.entries(keys.work(task, "ends/"))}
        ends = {scan: keys.end(keys.at(task, STEP_VECTORIZATION, index)) for index, scan in enumerate(scans)}
        causes = {scan: self._store.get(key).decode() for scan, key in ends.items() if sizes[key]}
        return {scan: cause if scan in cause else f"{scan}: {cause}" for scan, cause in causes.items()}

    def _tracing(self, task: Task, key: str) -> bytes:
        if time.monotonic() - self._checked > CHECK_EVERY_S:  # so that a cancelled job frees its worker
            if not self._store.exists(keys.active(task)):
                raise ServiceError("the attempt has ended")
            self._checked = time.monotonic()
        return self._store.get(keys.traced(task.job_id, key))

    def _merge_findings(self, task: Task, workspace: Workspace, failed: dict[str, str]) -> Result:
        sheets = zip(workspace.inputs.order.scans, self._attempts.plan(task).sheets, strict=True)
        found = (self._tracing(task, each.key) for scan, each in sheets if scan not in failed)
        result = search_of(workspace.inputs.order).write(found, workspace.output)
        result.MergeFrom(Result(files=workspace.results(), failed_sheets=failed_sheets(failed)))
        return result

    def _match(self, task: Task, workspace: Workspace, failed: dict[str, str]) -> Result:
        plan = self._attempts.plan(task)
        with self._job(task, workspace) as job:
            job = self._joined(task, job) if plan.has_blocks else self._placed(task, job, failed)
            result = write_result(workspace, job, failed)
        result.warnings[:0] = plan.warnings
        if self._attempts.record(task.job_id).request_id.startswith(keys.INBOX) and not job.settings.crs:
            unplaced = (sheet for sheet in job.sheets if not sheet.georeference.is_placed)
            result.warnings.extend(
                f"{sheet.name} has no georeference yet, and lies in pixels" for sheet in unplaced
            )
        return result

    @contextmanager
    def _job(self, task: Task, workspace: Workspace) -> Iterator[Job]:
        """The attempt as the library's job, with no scans yet."""
        plan = self._attempts.plan(task)
        is_placed = plan.has_blocks and task.step != STEP_GEOREFERENCING  # so the reference is not needed
        settings = workspace.settings(
            *(name for name in FILE_OPTIONS if not (is_placed and name == "reference"))
        )
        models = plan.versions
        with earlier_sheets(workspace) as earlier:
            yield Job(
                settings, References.read(settings), earlier, [], lambda key: self._read(task, key)[1], models
            )

    def _read(self, task: Task, key: str) -> tuple[Sheet, SheetGraph]:
        return read_tracing(self._tracing(task, key), key)[:2]

    def _placed(self, task: Task, job: Job, failed: dict[str, str]) -> Job:
        inputs = self._attempts.inputs(task.job_id)

        def traced(scan: str, planned: PlannedSheet) -> TracedScan:
            sheet = replace(self._read(task, planned.key)[0], name=planned.name, source=inputs.path(scan))
            sheet = replace(sheet, commune=planned.commune or None, date=planned.date or None)
            return TracedScan(sheet, planned.key)

        planned = dict(zip(inputs.order.scans, self._attempts.plan(task).sheets, strict=True))
        kept = [scan for scan in planned if scan not in failed]
        with ThreadPoolExecutor(READERS) as pool:
            scans = list(pool.map(traced, kept, map(planned.get, kept)))
        return place_sheets(identify_sheets(replace(job, scans=scans)))

    def _placement(self, task: Task) -> Placement:
        return self._store.read(keys.output(keys.at(task, STEP_GEOREFERENCING)), Placement)

    def _new_joiner(self, job_id: str, attempt: int, _thread: int) -> tuple[BlockJoiner, Placement]:
        """Each thread has its own, since GEOS builds the indexes of prepared shapes with no lock."""
        placement = self._placement(task := Task(job_id=job_id, attempt=attempt, step=STEP_JOINING))
        with self._attempts.inputs(job_id).workspace() as workspace, self._job(task, workspace) as job:
            return BlockJoiner(with_placement(job, placement.sheets)), placement

    def _joined(self, task: Task, job: Job) -> Job:
        self._joiner.cache_clear()
        job = with_placement(job, (placement := self._placement(task)).sheets)
        sheets = {sheet.name: sheet for sheet in job.sheets}
        own = [keys.block(keys.at(task, STEP_JOINING, tile=index)) for index in range(len(placement.blocks))]
        return replace(
            job, blocks=(decode_block(self._store.get(key), sheets) for key in own) if own else None
        )
