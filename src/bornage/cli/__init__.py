"""The `bornage` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import signal
import sys
from typing import Annotated

import typer

from bornage.cli.evaluate import evaluate
from bornage.cli.generate import generate
from bornage.cli.train import train
from bornage.cli.vectorize import vectorize
from bornage.errors import BornageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (vectorize, evaluate, generate, train):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"bornage {version('bornage')}")
        raise typer.Exit


@app.callback()
def _bornage(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Turn scans of old cadastral plans into GIS data."""


def main() -> None:
    # Leave by an exception, as on Ctrl-C, so that drafts and scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (BornageError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: there is not enough memory")
