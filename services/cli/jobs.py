"""`bornage jobs`."""

import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from bornage.cli.options import OUTPUT, Overwrite, Report
from bornage_services.cli.session import (
    Server,
    connected,
    print_result,
    printable,
    wait_for_job,
    wait_until_done,
)

if TYPE_CHECKING:
    from bornage_services.v1.jobs_pb2 import Job

jobs = typer.Typer(help="See and steer the jobs of a cluster. With no command, list them.")
JobId = Annotated[str, Argument(metavar="JOB")]
JobIds = Annotated[list[str], Argument(metavar="JOB...")]
Json = Annotated[bool, Option("--json", help="Print one line of JSON for each job.")]
State = Literal["queued", "running", "done", "failed", "cancelled"]
Wanted = Annotated[State | None, Option(help="Only jobs in this state.")]
Limit = Annotated[int, Option(min=0, help="The most jobs to show, or 0 for all.")]


@jobs.callback(invoke_without_command=True)
def _jobs(
    context: typer.Context,
    state: Wanted = None,
    limit: Limit = 50,
    as_json: Json = False,
    server: Server = None,
) -> None:
    if context.invoked_subcommand:
        given = {"as_json": as_json, "server": server, "state": state, "limit": limit}
        context.default_map = {context.invoked_subcommand: given}
    else:
        list_jobs(state, limit, as_json, server)


@jobs.command("list")
def list_jobs(
    state: Wanted = None,
    limit: Limit = 50,
    as_json: Json = False,
    server: Server = None,
) -> None:
    """List jobs, the newest first."""
    with connected(server) as client:
        found = list(islice(client.jobs(state), limit or None))
    for job in found:
        typer.echo(_json(job) if as_json else _line(job))
    for notice in client.inbox_notices:
        typer.echo(printable(notice), err=True)


@jobs.command()
def get(job_id: JobId, as_json: Json = False, server: Server = None) -> None:
    """Show a job, with its summary and the causes of its failures."""
    with connected(server) as client:
        job = client.get(job_id)
    details = [job.cause, *job.result.warnings, *job.result.summary]
    details += [f"Failed: {each.cause}" for each in job.failed_sheets]
    typer.echo(_json(job) if as_json else "\n".join([_line(job), *map(printable, filter(None, details))]))


@jobs.command()
def watch(job_id: JobId, server: Server = None) -> None:
    """Follow a job to its end."""
    with connected(server) as client:
        job = wait_until_done(client, job_id)
    print_result(job, [])


@jobs.command()
def download(
    job_id: JobId,
    output: Annotated[Path, OUTPUT],
    report: Report = None,
    overwrite: Overwrite = False,
    scans: Annotated[Path | None, Option(help="The folder for an export's placed scans.")] = None,
    points: Annotated[Path | None, Option(help="The folder for an export's control points.")] = None,
    superseded: Annotated[bool, Option("--superseded", help="Even if a later job took its place.")] = False,
    server: Server = None,
) -> None:
    """Wait for a job, and write its result."""
    from bornage.output.atomic import check_free

    for path in filter(None, (output, report)):
        check_free(path, [path], overwrite=overwrite)
    with connected(server) as client:
        job = wait_for_job(client, job_id)
        written = client.download(
            job_id,
            output,
            report=report,
            overwrite=overwrite,
            superseded=superseded,
            scans=scans,
            points=points,
        )
    print_result(job, written)


@jobs.command()
def cancel(job_ids: JobIds, server: Server = None) -> None:
    """End jobs. A retry goes on from the sheets that were traced."""
    for job_id in job_ids:
        with connected(server) as client:
            job = client.cancel(job_id)
        typer.echo(_line(job))


@jobs.command()
def retry(job_ids: JobIds, server: Server = None) -> None:
    """Run again the sheets that failed or were not reached, and join them to the others."""
    for job_id in job_ids:
        with connected(server) as client:
            job = client.retry(job_id)
        typer.echo(_line(job))


@jobs.command()
def delete(job_ids: JobIds, server: Server = None) -> None:
    """Remove jobs with their uploads and results."""
    for job_id in job_ids:
        with connected(server) as client:
            client.delete(job_id)
        typer.echo(f"Deleted {job_id}")


def _line(job: "Job") -> str:
    from bornage_services.client.jobs import state_of

    progress, made = job.progress, job.create_time.ToDatetime()
    notes = [f"{progress.failed_count} failed"] if progress.failed_count else []
    notes += [f"superseded by {job.superseded_by}"] if job.superseded_by else []
    notes += [f"of {printable(job.owner)}"] if job.owner else []
    if (state := state_of(job)) in ("queued", "running"):
        since = progress.advance_time if progress.HasField("advance_time") else job.create_time
        notes.insert(0, f"{progress.stage or state}, idle for {_duration(time.time() - since.seconds)}")
    sheets = f"{progress.traced_count}/{progress.sheet_count}" if progress.sheet_count else "-"
    title = printable(job.title) + "".join(f" ({note})" for note in notes)
    return f"{job.job_id}  {state:9}  {made:%Y-%m-%d %H:%M}Z  {sheets:>9}  {title}"


def _duration(seconds: float) -> str:
    unit_s, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{max(seconds, 0) // unit_s:.0f} {unit}"


def _json(job: "Job") -> str:
    from google.protobuf.json_format import MessageToJson

    return MessageToJson(job, preserving_proto_field_name=True, indent=None)
