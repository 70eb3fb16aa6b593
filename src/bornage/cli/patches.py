"""Defines the subcommands of `bornage patches`."""

import math
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bornage.cli.options import Crs, OnDevice, Overwrite, conclude
from bornage.cli.progress import progress_bar
from bornage.errors import SettingsError
from bornage.patches import options as defaults
from bornage.patches.options import Length

if TYPE_CHECKING:
    from bornage.patches.tables import PatchCounts

patches = typer.Typer(
    no_args_is_help=True, help="Search a map series: label some patches, and find their like."
)

Sheets = Annotated[list[Path], Argument(help="Sheets, or folders of sheets.", metavar="SHEET...")]
Result = Annotated[Path, Argument(help="Predicted patches: .csv or .gpkg.", metavar="PATCHES")]
OUTPUT = Option("--output", "-o", help="The result: .csv or .gpkg.")
Output = Annotated[Path, OUTPUT]
Metadata = Annotated[Path | None, Option(help="A table of the sheets' years and bounds, like MapReader's.")]
Within = Annotated[str, Option(help="The distance between centres, such as 250m or 250px.")]
SIZE_HELP = "The side of a patch, such as 100px or 100m."
Size = Annotated[str | None, Option(help=SIZE_HELP, show_default="the model's")]


@patches.command()
def annotate(
    sheets: Sheets,
    output: Annotated[Path, Option("--output", "-o", help="The CSV file that labels are added to.")] = Path(
        "labels.csv"
    ),
    label: Annotated[
        list[str] | None, Option(help="A label to offer. Repeat it; those of the file and model are added.")
    ] = None,
    size: Annotated[
        str | None, Option(help=SIZE_HELP, show_default=f"the model's, the file's, or {defaults.SIZE}")
    ] = None,
    order: Annotated[defaults.Order, Option(help="Which patches come first.")] = "random",
    models: Annotated[Path | None, Option(help="A model, for --order doubt and for the grid.")] = None,
    context: Annotated[float, Option(min=0, max=5, help="How many patches are shown all around.")] = 1,
    crs: Crs = None,
    metadata: Metadata = None,
    port: Annotated[int, Option(min=0, max=65535, help="On this computer.", show_default="any")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Label patches in a web page. Each label is saved at once; stop with Ctrl-C."""
    given = {name: value for name, value in locals().items() if name not in ("label", "browser")}
    import time
    import webbrowser

    from bornage.patches.annotation import annotating

    with ExitStack() as stack:
        with progress_bar() as progress:
            address = stack.enter_context(annotating(labels=label or (), progress=progress, **given))
        with suppress(KeyboardInterrupt):
            typer.echo(
                f"Open {address}\nLabels are saved in {typer.format_filename(output)}. Stop with Ctrl-C."
            )
            if browser:
                webbrowser.open(address)
            while True:
                time.sleep(60)


@patches.command()
def train(
    sheets: Annotated[list[Path], Option(help="A folder of the labelled sheets, or a sheet. Repeat it.")],
    labels: Annotated[list[Path], Option(help="A table of labels, ours or MapReader's. Repeat it.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder. A run in it is resumed.")],
    minutes: Annotated[float, Option(help="How long the run lasts in all.")] = defaults.MINUTES,
    backbone: Annotated[str, Option(help="Any of timm's, by name.")] = defaults.BACKBONE,
    context: Annotated[
        float, Option(help="The share of a patch's side that is seen all around it.", show_default="1/6")
    ] = defaults.CONTEXT,
    context_backbone: Annotated[
        str | None, Option(help="A second backbone for the context, as in the paper.")
    ] = None,
    pretrained: Annotated[bool, Option(help="Start from the backbone's published weights.")] = True,
    weights: Annotated[Path | None, Option(help="Take them from this .safetensors file.")] = None,
    size: Annotated[str | None, Option(help="How the labels were cut.", show_default="as they show")] = None,
    hold_back: Annotated[float, Option(help="The share of the sheets to validate on.")] = defaults.HOLD_BACK,
    first_rate: Annotated[float, Option(help="The first layer's learning rate.")] = defaults.FIRST_RATE,
    last_rate: Annotated[float, Option(help="The last layer's.")] = defaults.LAST_RATE,
    degrade: Annotated[float, Option(help="The odds of blur, and of half resolution.")] = defaults.DEGRADE,
    crs: Crs = None,
    metadata: Metadata = None,
) -> None:
    """Train a classifier of patches."""
    given = dict(locals())
    from bornage.training.patches import train_patches
    from bornage.training.preflight import show_progress

    show_progress()
    outcome = train_patches(**given)
    conclude((), [str(outcome)], [output], ())


@patches.command()
def predict(
    sheets: Sheets,
    models: Annotated[Path, Option(help="The folder that `train` made.")],
    output: Output,
    plot: Annotated[Path | None, Option(help="Also draw the result, as a .png.")] = None,
    size: Size = None,
    crs: Crs = None,
    metadata: Metadata = None,
    device: OnDevice = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Label every patch of the sheets."""
    given = dict(locals())
    from bornage.patches import prediction

    with progress_bar() as progress:
        tally = prediction.predict(**given, progress=progress)
    summarise(tally, output, plot)


@patches.command()
def evaluate(
    result: Result, labels: Annotated[list[Path], Option(help="A table of true labels. Repeat it.")]
) -> None:
    """Score predicted patches against labels that the model has not seen."""
    from bornage.patches import prediction

    scores = prediction.evaluate(result, labels)
    for name, score in scores.items():
        typer.echo(f"{name:{max(map(len, scores))}}  {score:.3f}")


@patches.command()
def plot(
    result: Result,
    output: Annotated[Path, Option("--output", "-o", help="A .png file.")],
    overwrite: Overwrite = False,
) -> None:
    """Draw predicted patches as a map."""
    from bornage.patches.plot import write_plot

    write_plot(result, output, overwrite=overwrite)
    conclude((), (), [output], ())


@patches.command()
def drop_isolated(
    result: Result,
    label: Annotated[list[str], Option(help="A label whose lone patches go. Repeat it.")],
    output: Output,
    within: Within = defaults.ISOLATED_WITHIN,
    together: Annotated[bool, Option("--together", help="Count the labels as one.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Leave out the patches that have no other of their label nearby."""
    from bornage.patches import neighbours

    tally, dropped = neighbours.drop_isolated(
        result, output, label, within=within, together=together, overwrite=overwrite
    )
    typer.echo(f"Dropped: {', '.join(f'{count:,} of {name}' for name, count in dropped.items())}")
    summarise(tally, output)


@patches.command()
def density(
    result: Result,
    of: Annotated[list[str], Option(help="The label that is counted. Repeat it.")],
    around: Annotated[list[str], Option(help="The label of the patches that are written. Repeat it.")],
    output: Output,
    within: Within = defaults.DENSITY_WITHIN,
    at_least: Annotated[float, Option(help="Write only patches with this share or more.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give each patch of one label the share of its neighbours that have another."""
    from bornage.patches import neighbours

    tally = neighbours.density(
        result, output, of=of, around=around, within=within, at_least=at_least, overwrite=overwrite
    )
    summarise(tally, output)


@patches.command()
def distances(
    result: Result,
    points: Annotated[Path, Option(help="A vector file, or a table with coordinates.")],
    label: Annotated[list[str], Option(help="The label to measure to. Repeat it.")],
    output: Annotated[Path, Option("--output", "-o", help="The points again: .csv or .gpkg.")],
    opened: Annotated[str | None, Option(help="The column of the date since when a point is there.")] = None,
    closed: Annotated[str | None, Option(help="The column of the date until when it is.")] = None,
    year: Annotated[int | None, Option(help="The year of the sheets that have none.")] = None,
    within: Annotated[str, Option(help="Say how many points are this near.")] = defaults.POINTS_WITHIN,
    crs: Annotated[str | None, Option(help="The CRS of points that name none.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure from each point of an outside set to the nearest patch of a label."""
    from bornage.patches import linking

    if (reach := Length.parse(within, "m")).unit != "m":
        raise SettingsError("--within must be in metres")
    linked = linking.distances(
        result, points, label, output, opened=opened, closed=closed, year=year, crs=crs, overwrite=overwrite
    )
    lines = [
        f"Points: {', '.join(f'{n:,} {link}' for link, n in linked['link'].value_counts().items()) or 0}"
    ]
    if len(metres := linked.loc[linked["link"] == linking.COUNTED, "distance_m"].fillna(math.inf)):
        lines.append(f"Within {reach}: {(metres <= reach.value).mean():.1%}, median {metres.median():.0f} m")
    conclude((), lines, [output], ())


def summarise(tally: "PatchCounts", *written: Path | None) -> None:
    """Print the counts of patches, the files that were written, and the sheets that failed."""
    conclude((), [str(tally)], filter(None, written), tally.failures)
