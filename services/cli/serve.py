"""`bornage serve` and `bornage repository`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bornage.errors import SettingsError
from bornage_services import NAMES
from bornage_services.cli.session import extra


def serve(name: Annotated[str, Argument(help=f"One of {', '.join(NAMES)}.")]) -> None:
    """Run one service, with its settings from the environment."""
    if name not in NAMES:
        raise SettingsError(f"there is no service {name!r}: choose from {', '.join(NAMES)}")
    with extra():
        from bornage_services.runtime import main
    main.serve(name)


def repository(
    output: Annotated[Path, Option("--output", "-o", help="The folder that Triton is given.")],
    models: Annotated[Path | None, Option(help="Model folders to serve beside the shipped ones.")] = None,
) -> None:
    """Write the networks as a model repository for Triton."""
    from bornage_services.repository import write_repository

    typer.echo(f"Wrote {', '.join(write_repository(output, models))} to {typer.format_filename(output)}")
