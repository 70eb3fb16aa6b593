"""Lists the subcommands. Each imports what it needs when it runs, so that help is instant."""

from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from bornage.cli.download import download
from bornage.cli.edit import edit
from bornage.cli.evaluate import evaluate
from bornage.cli.export import export
from bornage.cli.generate import generate
from bornage.cli.objects import app as objects
from bornage.cli.patches import patches
from bornage.cli.rebuild import rebuild
from bornage.cli.train import train
from bornage.cli.vectorize import vectorize

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (vectorize, rebuild, export, edit, evaluate, generate, train, download):
    app.command()(command)
app.add_typer(patches, name="patches")
app.add_typer(objects, name="objects")
for extension in entry_points(group="bornage.commands"):
    extension.load()(app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bornage {version('bornage')}")
        raise typer.Exit


@app.callback()
def _bornage(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Turn scans of old cadastral plans into GIS data."""
