"""`bornage submit`, and the other orders under `bornage jobs`."""

from collections.abc import Callable
from dataclasses import asdict
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from bornage.cli.export import export as local_export
from bornage.cli.objects import Classes, Merge, Resolution, Threshold, Verdict
from bornage.cli.options import OUTPUT, Crs, Overwrite, Report, Update, with_settings
from bornage.cli.patches import OUTPUT as PATCH_OUTPUT
from bornage.cli.patches import Metadata, Size
from bornage.cli.rebuild import rebuild as local_rebuild
from bornage.errors import SettingsError
from bornage.settings import Settings
from bornage_services.cli.session import Server, connected, print_result, services_extra, wait_until_done

if TYPE_CHECKING:
    from bornage_services.client import Client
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
    with services_extra():
        from bornage_services.client.saving import check_closed
    from bornage.pipeline.delivery import Destination

    if update and not output:
        raise SettingsError("--update needs the result that is to be updated: give -o")
    if output and (update or not detach):
        Destination(output, None if detach else report, overwrite, update).check()
    if output and update:
        check_closed(output)

    def order(client: "Client", format: str) -> "Job":
        how: dict[str, Any] = {"format": format, "report": bool(report), "update": output if update else None}
        return client.submit(scans, request_id=request_id, **how | asdict(settings))

    _run(order, server, output, detach=detach, overwrite=overwrite or update, report=report)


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


def _like(local: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the arguments of a local one, beside its own keyword-only ones."""

    def decorate(command: Any) -> Any:
        own = [each for each in signature(command).parameters.values() if each.kind == each.KEYWORD_ONLY]
        shared = [
            each.replace(annotation=Output, default=None) if each.name == "output" else each
            for each in signature(local).parameters.values()
        ]
        command.__signature__ = Signature([*shared, *own])
        command.__annotations__ = {each.name: each.annotation for each in (*shared, *own)}
        return command

    return decorate


@_like(local_rebuild)
def rebuild(
    edited: Path,
    output: Path | None,
    overwrite: bool,
    *,
    detach: Detach = False,
    request_id: RequestId = None,
    server: Server = None,
    **options: Any,
) -> None:
    """Run `bornage rebuild` on the cluster."""
    with services_extra():
        from bornage_services.client.saving import check_closed
    from bornage.output.atomic import check_free

    if output and not detach:
        check_free(output, [output], overwrite=overwrite)
        check_closed(output)
    options["remove_sheet"] = options["remove_sheet"] or ()

    def order(client: "Client", format: str) -> "Job":
        if format != "gpkg":
            raise SettingsError(f"cannot write {output}: a rebuilt result's name must end in .gpkg")
        return client.submit_rebuild(edited, request_id=request_id, **options)

    _run(order, server, output, detach=detach, overwrite=overwrite)


@_like(local_export)
def export(
    result: Path,
    output: Path | None,
    overwrite: bool,
    scan_folder: Path | None,
    *,
    detach: Detach = False,
    request_id: RequestId = None,
    server: Server = None,
    **extras: Path | None,
) -> None:
    """Run `bornage export` on the cluster."""
    from bornage.output.atomic import check_free

    if output and output.exists() and result.exists() and output.samefile(result):
        raise SettingsError(f"cannot write {output}: an export must not replace its result")
    for path in () if detach else filter(None, (output, extras["report"])):
        check_free(path, [path], overwrite=overwrite)

    def order(client: "Client", format: str) -> "Job":
        wanted = {name: bool(path) for name, path in extras.items()}
        return client.submit_export(
            result, format=format, scan_folder=scan_folder, request_id=request_id, **wanted
        )

    _run(order, server, output, detach=detach, overwrite=overwrite, **extras)


def _run(
    order: Callable[["Client", str], "Job"],
    server: str | None,
    output: Path | None,
    *,
    detach: bool,
    overwrite: bool,
    **extras: Any,
) -> None:
    if not (output or detach):
        raise SettingsError("give -o for the result, or --detach to fetch it later")
    with connected(server) as client:
        job = order(client, output.suffix.lower().lstrip(".") if output else "gpkg")
        if output and not detach:
            job = wait_until_done(client, job.job_id)
            written = client.download(job.job_id, output, overwrite=overwrite, **extras)
    if detach:
        return typer.echo(job.job_id)
    return print_result(job, written)
