"""The last tasks of an attempt: they place and join its sheets, make the result and write the outcome."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bornage.errors import BornageError
from bornage.ingestion import Sheet
from bornage.matching import References
from bornage.matching.steps import HALO_RINGS, BlockSeam, first_misfit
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
from bornage_services.v1.records_pb2 import Outcome

log = logging.getLogger(__name__)
CHECK_EVERY_S = 0.5


class MatchingTasks:
    """Does the tasks of the matching service. Only a large job has the first two."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._checked = runtime.store, 0.0
        self._attempts, self._jobs = AttemptCache(runtime), JobStore(runtime.store, runtime.bus)

    def place(self, task: Task) -> None:
        """Give all sheets their georeferences, once for all blocks."""
        failed = self._failed(task)
        with self._attempts.inputs(task.job_id).workspace() as workspace, self._job(task, workspace) as job:
            # With no sheet left, the last task tells the causes.
            job = self._placed(task, job, failed) if len(failed) < len(workspace.inputs.order.scans) else job
            self._store.create(keys.output(task), encode_placement(job))

    def join(self, task: Task) -> None:
        """Join one block of sheets. A series that has no georeference has no seams, and is left whole."""
        seam = None
        with self._attempts.inputs(task.job_id).workspace() as workspace, self._job(task, workspace) as job:
            job = with_placement(job, self._store.get(keys.output(keys.at(task, STEP_GEOREFERENCING))))
            if any(sheet.georeference.is_placed for sheet in job.sheets):
                found = self._join(task, job, HALO_RINGS)
                seam = found.taken, found.left
        self._store.create(keys.output(task), encode(seam))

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
            job = self._joined(task, job) if plan.block_count else self._placed(task, job, failed)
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
        is_placed = plan.block_count and task.step != STEP_GEOREFERENCING  # so the reference is not needed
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
        scans = [
            TracedScan(
                replace(
                    self._read(task, each.key)[0],
                    name=each.name,
                    source=inputs.path(scan),
                    commune=each.commune or None,
                    date=each.date or None,
                ),
                each.key,
            )
            for scan, each in zip(inputs.order.scans, self._attempts.plan(task).sheets, strict=True)
            if scan not in failed
        ]
        return place_sheets(identify_sheets(replace(job, scans=scans)))

    def _joined(self, task: Task, job: Job) -> Job:
        job = with_placement(job, self._store.get(keys.output(keys.at(task, STEP_GEOREFERENCING))))
        blocks = [
            keys.at(task, STEP_JOINING, tile=index) for index in range(self._attempts.plan(task).block_count)
        ]
        if not any(sheet.georeference.is_placed for sheet in job.sheets):
            return job
        seams, redone = (
            [BlockSeam(*decode(self._store.get(keys.output(each)))) for each in blocks],
            {len(blocks)},
        )
        while (index := first_misfit(seams)) is not None:
            if index in redone:
                log.warning("the blocks differ at a seam, so all sheets are joined again in one run")
                return job
            log.warning("block %d does not fit its neighbours, and is joined again with more of them", index)
            seams[index] = self._join(blocks[index], job, 3 * HALO_RINGS)
            redone.add(index)
        sheets = {sheet.name: sheet for sheet in job.sheets}
        return replace(
            job, blocks=(decode_block(self._store.get(keys.block(each)), sheets) for each in blocks)
        )

    def _join(self, task: Task, job: Job, rings: int) -> BlockSeam:
        block, seam = job.join_block(task.tile, self._attempts.plan(task).block_count, rings)
        self._store.put(keys.block(task), encode_block(block))
        return seam
