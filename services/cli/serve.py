"""`bornage serve` and `bornage repository`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bornage.errors import SettingsError
from bornage.settings import Device
from bornage_services import NAMES
from bornage_services.cli.session import services_extra

MOST_USUAL_CORES = 8
"""Each may hold a tile in each network, at about 250 MB."""


def serve(name: Annotated[str, Argument(help=f"One of {', '.join(NAMES)}.")]) -> None:
    """Run one service, with its settings from the environment."""
    if name not in NAMES:
        raise SettingsError(f"there is no service {name!r}: choose from {', '.join(NAMES)}")
    with services_extra():
        from bornage_services.runtime import main
    main.serve(name)


def repository(
    output: Annotated[Path, Option("--output", "-o", help="The folder that Triton is given.")],
    models: Annotated[Path | None, Option(help="Model folders to serve beside the shipped ones.")] = None,
    device: Annotated[
        Device,
        Option(envvar="BORNAGE_TRITON_DEVICE", help="With cuda, float networks that load only on a GPU."),
    ] = "cpu",
    cores: Annotated[
        int | None,
        Option(
            min=1,
            envvar="BORNAGE_TRITON_CORES",
            help="The cores that Triton may use, any of which can then run any network.",
            show_default=f"this machine's, up to {MOST_USUAL_CORES}",
        ),
    ] = None,
) -> None:
    """Write the networks as a model repository for Triton."""
    from bornage_services.repository import write_repository

    names = write_repository(output, models, device, cores or min(os.cpu_count() or 1, MOST_USUAL_CORES))
    typer.echo(f"Wrote {', '.join(names)} to {typer.format_filename(output)}")
