"""`bornage submit`, and the searches under `bornage jobs`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from bornage.cli.objects import Classes, Merge, Resolution, Threshold, Verdict
from bornage.cli.options import OUTPUT, Crs, Overwrite, Report, Update, with_settings
from bornage.cli.patches import OUTPUT as PATCH_OUTPUT
from bornage.cli.patches import Metadata, Size
from bornage.errors import SettingsError
from bornage.settings import Settings
from bornage_services.cli.session import Server, connected, extra, followed, tell

if TYPE_CHECKING:
    from bornage_services.client import Client
    from bornage_services.client.saving import Snapshot
    from bornage_services.v1.jobs_pb2 import Job

Scans = Annotated[list[Path], Argument(help="Files, folders, or s3://BUCKET/KEY.", metavar="SCAN...")]
Output = Annotated[Path | None, OUTPUT]
Detach = Annotated[bool, Option("--detach", help="Print the job's id, and do not wait for it.")]
RequestId = Annotated[str | None, Option(help="The same id and files give the same job, not a second one.")]
Served = Annotated[Path | None, Option(help="A model folder that the cluster serves too.")]


@with_settings
def submit(
    settings: Settings,
    scans: Scans,
    output: Output = None,
    report: Report = None,
    overwrite: Overwrite = False,
    update: Update = False,
    detach: Detach = False,
    request_id: RequestId = None,
    server: Server = None,
) -> None:
    """Vectorize on a cluster, and download the result."""
    with extra():
        from bornage_services.client.saving import Snapshot
    from bornage.pipeline.delivery import Destination

    if update and not output:
        raise SettingsError("--update needs the result that is to be updated: give -o")
    if output and (update or not detach):
        Destination(output, None if detach else report, overwrite, update).check()
    earlier = Snapshot.of(output) if output and update else None

    def order(client: "Client", format: str) -> "Job":
        how: dict[str, Any] = {"format": format, "report": bool(report), "update": earlier and earlier.path}
        return client.submit(scans, request_id=request_id, **how | asdict(settings))

    _run(order, server, output, detach=detach, overwrite=overwrite, report=report, earlier=earlier)


def patches(
    sheets: Scans,
    models: Served = None,
    output: Annotated[Path | None, PATCH_OUTPUT] = None,
    size: Size = None,
    crs: Crs = None,
    metadata: Metadata = None,
    overwrite: Overwrite = False,
    detach: Detach = False,
    request_id: RequestId = None,
    server: Server = None,
) -> None:
    """Run `bornage patches predict` on the cluster."""
    from bornage.patches.tables import check_patches_destination

    if output and not detach:
        check_patches_destination(output, overwrite=overwrite)

    def order(client: "Client", format: str) -> "Job":
        return client.submit_patches(
            sheets, models, format=format, size=size, metadata=metadata, crs=crs, request_id=request_id
        )

    _run(order, server, output, detach=detach, overwrite=overwrite)


def objects(
    images: Scans,
    models: Served = None,
    output: Output = None,
    threshold: Threshold = None,
    verdict: Verdict = None,
    resolution: Resolution = None,
    merge: Merge = None,
    classes: Classes = None,
    crs: Crs = None,
    overwrite: Overwrite = False,
    detach: Detach = False,
    request_id: RequestId = None,
    server: Server = None,
) -> None:
    """Run `bornage objects detect` on the cluster."""
    from bornage.objects.result import check_output

    if output and not detach:
        check_output(output, overwrite=overwrite)

    def order(client: "Client", format: str) -> "Job":
        how = {"threshold": threshold, "verdict": verdict, "resolution_m": resolution}
        return client.submit_objects(
            images, models, format=format, crs=crs, request_id=request_id, merge=merge, classes=classes, **how
        )

    _run(order, server, output, detach=detach, overwrite=overwrite)


def _run(
    order: Callable[["Client", str], "Job"],
    server: str | None,
    output: Path | None,
    *,
    detach: bool,
    overwrite: bool,
    report: Path | None = None,
    earlier: "Snapshot | None" = None,
) -> None:
    if not (output or detach):
        raise SettingsError("give -o for the result, or --detach to fetch it later")
    with connected(server) as client:
        job = order(client, output.suffix.lower().lstrip(".") if output else "gpkg")
        if output and not detach:
            job = followed(client, job.job_id)
            written = client.download(job.job_id, output, report=report, overwrite=overwrite, updated=earlier)
    if detach:
        return typer.echo(job.job_id)
    return tell(job, written)
