"""Everything that can be done with jobs."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from bornage.arguments import File, Files, Progress, no_progress
from bornage_services.client.connection import Connection
from bornage_services.client.ordering import delivery_of, named, options_of, order_of, scans_of_result
from bornage_services.errors import ServiceError
from bornage_services.orders import REPORT, has_ended
from bornage_services.streams import chunks_of, first_of
from bornage_services.v1 import jobs_pb2 as pb
from bornage_services.v1.files_pb2 import Export, ObjectSearch, Order, PatchSearch, Rebuild
from bornage_services.v1.jobs_pb2_grpc import JobServiceStub

Models: TypeAlias = File | Mapping[str, str] | None
ANSWER_S = 120


class Client:
    """A client runs jobs on a cluster.

    The keywords are those of `Connection`. A refusal is a `ServiceError`, with gRPC's code.
    """

    def __init__(
        self, server: str | None = None, *, progress: Progress = no_progress, **connection: Any
    ) -> None:
        self._connection, self._progress = Connection(server, **connection), progress
        self._stub: Any = JobServiceStub(self._connection.channel)
        self.inbox_notices: list[str] = []
        """What lay in the inbox and was part of no job, when `jobs` was last read."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.channel.close()

    def submit(
        self,
        scans: Files,
        *,
        format: str = "gpkg",
        report: bool = False,
        update: File | None = None,
        models: Models = None,
        request_id: str | None = None,
        **settings: Any,
    ) -> pb.Job:
        """Submit scans to be vectorized, and return the job.

        Files are paths or s3://BUCKET/KEY. The other keywords are those of `bornage.vectorize`.
        """
        fields = {"format": format, "report": report, "update": update and named(update)}
        return self.submit_order(
            order_of(scans, models, options=options_of(**settings), **fields), request_id
        )

    def submit_patches(
        self,
        sheets: Files,
        models: Models = None,
        *,
        format: str = "csv",
        size: str | None = None,
        metadata: File | None = None,
        crs: str | None = None,
        request_id: str | None = None,
    ) -> pb.Job:
        """Submit a job that classifies the patches of some sheets."""
        search = PatchSearch(size=size, metadata=named(metadata) if metadata else None)
        return self.submit_order(
            order_of(sheets, models, patches=search, format=format, options={"crs": crs}), request_id
        )

    def submit_objects(
        self,
        images: Files,
        models: Models = None,
        *,
        format: str = "gpkg",
        crs: str | None = None,
        request_id: str | None = None,
        **options: Any,
    ) -> pb.Job:
        """Submit images to be searched for objects, and return the job.

        The other keywords are those of `ObjectSearch`.
        """
        fields = {"objects": ObjectSearch(**options), "format": format, "options": {"crs": crs}}
        return self.submit_order(order_of(images, models, **fields), request_id)

    def submit_rebuild(
        self,
        edited: File,
        *,
        original: File | None = None,
        remove_sheet: str | Sequence[str] = (),
        request_id: str | None = None,
        **options: Any,
    ) -> pb.Job:
        """Have a result rebuilt, and return the job. The other keywords are those of `bornage.rebuild`."""
        rebuild = Rebuild(
            edited=named(edited),
            original=named(original) if original else "",
            remove_sheet=[remove_sheet] if isinstance(remove_sheet, str) else remove_sheet,
            readjust=bool(options.get("adjust")),
        )
        given = options_of(**{name: value for name, value in options.items() if value is not None})
        return self.submit_order(order_of([], None, rebuild=rebuild, options=given), request_id)

    def submit_export(
        self,
        result: File,
        *,
        format: str = "gpkg",
        report: bool = False,
        scans: bool = False,
        points: bool = False,
        scan_folder: File | None = None,
        request_id: str | None = None,
    ) -> pb.Job:
        """Have a result exported, and return the job. `report` and `scans` send its scans too."""
        export = Export(result=named(result), scans=scans, points=points)
        order = order_of([], None, export=export, format=format, report=report)
        order.scans.extend(scans_of_result(result, scan_folder) if report or scans else ())
        return self.submit_order(order, request_id)

    def submit_order(self, order: Order, request_id: str | None = None) -> pb.Job:
        """Upload an order's files, and return its job."""
        if not (request_id or "").isprintable():
            raise ServiceError("a request id is printable text")
        first = pb.SubmitJobRequest(delivery=delivery_of(order), request_id=request_id or uuid.uuid4().hex)
        uploads, unreadable = first.delivery.uploads, list[OSError]()
        total = sum(file.size_bytes for file in uploads)

        def stream() -> Iterator[pb.SubmitJobRequest]:
            yield first
            sent = 0
            try:
                for chunk in chunks_of(Path(file.name) for file in uploads):
                    self._progress(
                        f"{total / 1e6:,.0f} MB", "uploading", (sent := sent + len(chunk)) / max(total, 1)
                    )
                    yield pb.SubmitJobRequest(data=chunk)
            except OSError as error:  # gRPC's thread would swallow it
                unreadable.append(error)

        try:
            job: pb.Job = self._call(lambda **how: self._stub.SubmitJob(stream(), **how)).job
        except ServiceError as error:
            raise (unreadable[0] if unreadable else error) from None
        return job

    def get(self, job_id: str) -> pb.Job:
        """Return a job as it stands."""
        return self._job("GetJob", pb.GetJobRequest(job_id=job_id))

    def cancel(self, job_id: str) -> pb.Job:
        """End a job, and return it."""
        return self._job("CancelJob", pb.CancelJobRequest(job_id=job_id))

    def retry(self, job_id: str) -> pb.Job:
        """Run again the sheets of a job that failed or were not reached, and return it."""
        return self._job("RetryJob", pb.RetryJobRequest(job_id=job_id))

    def delete(self, job_id: str) -> None:
        """Remove a job with all its files."""
        self._call(self._stub.DeleteJob, pb.DeleteJobRequest(job_id=job_id))

    def jobs(self, state: str | None = None, *, page_size: int = 50) -> Iterator[pb.Job]:
        """Yield the caller's jobs, the newest first.

        `state` is queued, running, done, failed or cancelled.
        """
        wanted = pb.JobState.Value(f"JOB_STATE_{(state or 'unspecified').upper()}")
        request = pb.ListJobsRequest(page_size=page_size, state=wanted)
        while True:
            page = self._call(self._stub.ListJobs, request, timeout=ANSWER_S)
            if not request.page_token:
                self.inbox_notices = [each.message for each in page.inbox_notices]
            yield from page.jobs
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def wait(self, job_id: str) -> pb.Job:
        """Return a job once it has ended in any way, and report its progress meanwhile."""

        def watch(**how: Any) -> pb.Job:
            for news in self._stub.WatchJob(pb.WatchJobRequest(job_id=job_id), **how):
                self._connection.note_answer()
                self._progress(f"job {job_id}", stage_of(job := news.job), job.progress.share)
            return job  # type: ignore[no-any-return]

        while not has_ended(job := self._call(watch)):
            pass
        return job  # type: ignore[no-any-return]

    def download(
        self,
        job_id: str,
        output: File,
        *,
        report: File | None = None,
        overwrite: bool = False,
        superseded: bool = False,
        scans: File | None = None,
        points: File | None = None,
    ) -> list[Path]:
        """Write a job's result, and return the files to open. `scans` and `points` are an export's folders.

        The result of an update or a rebuild never replaces a file that was edited since it was sent.
        """
        from bornage_services.client.saving import save  # GDAL and pandas take most of a second to load

        given = {REPORT: report, "scans": scans, "points": points}
        extras = {name: Path(path) for name, path in given.items() if path}

        def fetch(**how: Any) -> list[Path]:
            self._progress(Path(output).name, "downloading", 0)
            stream = self._stub.DownloadResult(
                pb.DownloadResultRequest(job_id=job_id, superseded=superseded), **how
            )
            result, chunks = first_of(stream, "result").result, (each.data for each in stream)
            return save(result, chunks, Path(output), extras, overwrite)

        return self._call(fetch)  # type: ignore[no-any-return]

    def _job(self, method: str, request: object) -> pb.Job:
        job: pb.Job = self._call(getattr(self._stub, method), request, timeout=ANSWER_S).job
        return job

    def _call(self, method: Callable[..., Any], *request: object, **how: Any) -> Any:
        return self._connection.call(lambda: method(*request, metadata=self._connection.metadata, **how))


def state_of(job: pb.Job) -> str:
    """Return a job's state as a word in lower case."""
    return pb.JobState.Name(job.state).removeprefix("JOB_STATE_").lower()


def stage_of(job: pb.Job) -> str:
    """Return how far a job is, in a few words."""
    progress = job.progress
    if job.state != pb.JOB_STATE_RUNNING:
        return state_of(job)
    if progress.share == 1 or not progress.sheet_count:
        return progress.stage or "matching"
    return f"{progress.traced_count} of {progress.sheet_count} sheets"
