"""What the commands that call a cluster have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bornage.cli.options import conclude
from bornage.cli.progress import progress_bar
from bornage.errors import BornageError, MissingExtraError

if TYPE_CHECKING:
    from bornage_services.client import Client
    from bornage_services.v1.jobs_pb2 import Job

Server = Annotated[
    str | None,
    Option(help="HOST:PORT of ingestion, or tls://HOST:PORT.", show_default="BORNAGE_SERVER, or `make up`'s"),
]


@contextmanager
def services_extra() -> Iterator[None]:
    """Turn a failed import in the block into a message that names the extra."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its core would write past our messages and logs
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"the cluster needs {error.name}: install bornage with its extra [services]"
        ) from error


@contextmanager
def connected(server: str | None) -> Iterator["Client"]:
    """Open a client with a progress bar for the block."""
    with services_extra():
        from bornage_services.client import Client
    with progress_bar() as progress, Client(server, progress=progress) as client:
        yield client


def wait_for_job(client: "Client", job_id: str) -> "Job":
    """Return a job once it has ended. If the user interrupts, say that it goes on."""
    try:
        return client.wait(job_id)
    except (KeyboardInterrupt, SystemExit):
        typer.echo(f"Job {job_id} goes on: see `bornage jobs` to watch, download or cancel it", err=True)
        raise


def wait_until_done(client: "Client", job_id: str) -> "Job":
    """Return a job once it has ended, and raise unless it is done."""
    from bornage_services.client.jobs import state_of

    job = wait_for_job(client, job_id)
    if (state := state_of(job)) != "done":
        how = "failed" if state == "failed" else "was cancelled"
        raise BornageError(printable(f"job {job_id} {how}{': ' if job.cause else ''}{job.cause}"))
    return job


def print_result(job: "Job", written: list[Path]) -> None:
    """Print a job's summary, and exit as the local command would."""
    result = job.result
    causes = [each.cause for each in result.failed_sheets]
    again = [f"`bornage jobs retry {job.job_id}` tries the failed sheets again"] if causes else []
    conclude(
        map(printable, result.warnings),
        map(printable, [*result.summary, *again]),
        written,
        map(printable, causes),
    )


def printable(text: str) -> str:
    """Return a text with its control characters escaped, since another client may have chosen it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
