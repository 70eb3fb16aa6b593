"""`JobService`."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from grpc import StatusCode

from bornage_services.errors import ServiceError
from bornage_services.jobs.intake import check_capacity, discard_uploads, take_uploads, validated, with_pages
from bornage_services.jobs.store import JobStore, latest
from bornage_services.orders import has_ended, title_of
from bornage_services.runtime import keys
from bornage_services.runtime.auth import CALLER, may_see
from bornage_services.runtime.context import Runtime
from bornage_services.streams import first_of
from bornage_services.v1 import jobs_pb2 as pb
from bornage_services.v1.records_pb2 import JobRecord

log = logging.getLogger(__name__)
USUAL_PAGE, LARGEST_PAGE = 50, 200
LONGEST_REQUEST_ID = 200
FIRST_POLL_S, LONGEST_POLL_S = 0.1, 1.0
"""A watcher looks often at first, for the sake of small jobs."""


class JobServicer:
    """Answers the calls of `JobService`. A caller reaches only the jobs that it may see."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._limits, self._stopping = (
            runtime.fail_fast_store,
            runtime.settings,
            runtime.stopping,
        )
        self._jobs = JobStore(runtime.fail_fast_store, runtime.bus)

    def SubmitJob(self, stream: Iterator[pb.SubmitJobRequest], _: object) -> pb.SubmitJobResponse:
        """Store an order's uploads, and make its job unless its request id has one."""
        first = first_of(stream, "delivery")
        given, request_id, job_id = first.delivery, first.request_id, keys.new_job_id()
        owner = CALLER.get().name
        if len(request_id) > LONGEST_REQUEST_ID or request_id.startswith(keys.INBOX):
            raise ServiceError(
                f"a request id has up to {LONGEST_REQUEST_ID} characters, and no {keys.INBOX!r} in front"
            )
        delivery = validated(given, self._store, self._limits)
        if not (record := self._jobs.claimed(request_id, owner)):
            check_capacity(self._store, self._limits)
        try:
            digest = take_uploads(given, stream, None if record else self._store, job_id)
            if not record:
                delivery = with_pages(delivery, self._store, self._limits, job_id)
        except Exception:
            discard_uploads(self._store, job_id)
            raise
        if record and record != self._jobs.claimed(request_id, owner):
            raise ServiceError(
                f"job {record.job_id} was deleted meanwhile: send again", StatusCode.UNAVAILABLE
            )
        new = JobRecord(job_id=job_id, delivery=delivery, request_id=request_id, digest=digest)
        new.title, new.owner = title_of(given.order), owner
        new.create_time.FromDatetime(datetime.now(UTC))
        if (record := self._jobs.open(record or new)).job_id != job_id:
            discard_uploads(self._store, job_id)
        if record.digest != digest:
            raise ServiceError(
                f"the request id belongs to job {record.job_id}, which has other files or options",
                StatusCode.ALREADY_EXISTS,
            )
        log.info("submitted", extra={"job_id": record.job_id, "sheets": len(delivery.order.scans)})
        return pb.SubmitJobResponse(job=self._jobs.job(record.job_id))

    def GetJob(self, request: pb.GetJobRequest, _: object) -> pb.GetJobResponse:
        """Return a job as it is now."""
        return pb.GetJobResponse(job=self._jobs.job(request.job_id))

    def ListJobs(self, request: pb.ListJobsRequest, _: object) -> pb.ListJobsResponse:
        """Return a page of jobs, the newest first."""
        if request.page_size < 0 or (request.page_token and not keys.JOB_ID.fullmatch(request.page_token)):
            raise ServiceError("the page size is negative, or the page token is none of ours")
        size, page = min(request.page_size or USUAL_PAGE, LARGEST_PAGE), pb.ListJobsResponse()
        found = self._store.entries(keys.JOBS, after=keys.JOBS + request.page_token, most=size + 1)
        ids = [each.key.removeprefix(keys.JOBS) for each in found]
        for job_id in ids[:size]:
            with suppress(ServiceError):  # it is another's, or was deleted meanwhile
                if request.state in (pb.JOB_STATE_UNSPECIFIED, (job := self._jobs.job(job_id)).state):
                    page.jobs.append(_brief(job))
        page.next_page_token = ids[size - 1] if len(ids) > size else ""
        if not request.page_token and (notices := self._store.find(keys.NOTICES, pb.ListJobsResponse)):
            page.inbox_notices.extend(each for each in notices.inbox_notices if may_see(each.owner))
        return page

    def WatchJob(self, request: pb.WatchJobRequest, context: Any) -> Iterator[pb.WatchJobResponse]:
        """Yield a job now and whenever it changes, until it has ended."""
        job, shown, began = self._jobs.job(request.job_id), b"", time.monotonic()
        while context.is_active():
            if shown != (shown := job.SerializeToString()):
                yield pb.WatchJobResponse(job=job)
            if has_ended(job):
                return
            if self._stopping.wait(min(FIRST_POLL_S + (time.monotonic() - began) / 50, LONGEST_POLL_S)):
                raise ServiceError("the service is stopping: call again", StatusCode.UNAVAILABLE)
            if self._jobs.is_running(latest(job)):
                self._jobs.add_progress(job)
            else:
                job = self._jobs.job(request.job_id)

    def CancelJob(self, request: pb.CancelJobRequest, _: object) -> pb.CancelJobResponse:
        """End a job that has not ended."""
        self._jobs.cancel(request.job_id)
        log.info("cancelled")
        return pb.CancelJobResponse(job=self._jobs.job(request.job_id))

    def RetryJob(self, request: pb.RetryJobRequest, _: object) -> pb.RetryJobResponse:
        """Begin another attempt of an ended job."""
        check_capacity(self._store, self._limits)
        self._jobs.retry(request.job_id)
        log.info("retried")
        return pb.RetryJobResponse(job=self._jobs.job(request.job_id))

    def DeleteJob(self, request: pb.DeleteJobRequest, _: object) -> pb.DeleteJobResponse:
        """Remove a job with its uploads and its result."""
        self._jobs.delete(request.job_id)
        log.info("deleted")
        return pb.DeleteJobResponse()

    def DownloadResult(
        self, request: pb.DownloadResultRequest, _: object
    ) -> Iterator[pb.DownloadResultResponse]:
        """Yield what a job's result holds, and then the bytes of its files."""
        job, prefix = self._jobs.state(request.job_id)
        if job.superseded_by and not request.superseded:
            raise ServiceError(
                f"the files of job {job.job_id} have changed in the inbox: take job {job.superseded_by}",
                StatusCode.FAILED_PRECONDITION,
            )
        if not prefix:
            why = job.cause or ("it was cancelled" if has_ended(job) else "it has not ended")
            raise ServiceError(f"job {job.job_id} has no result: {why}", StatusCode.FAILED_PRECONDITION)
        yield pb.DownloadResultResponse(result=job.result)
        for chunk in self._store.chunks(prefix + file.name for file in job.result.files):
            yield pb.DownloadResultResponse(data=chunk)


def _brief(job: pb.Job) -> pb.Job:
    job.ClearField("failed_sheets")
    if job.HasField("result"):
        del job.result.summary[:], job.result.warnings[:], job.result.failed_sheets[:], job.result.scans[:]
    return job
