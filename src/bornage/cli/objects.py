"""Defines the subcommands of `bornage objects`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from bornage.cli.options import OUTPUT, Crs, OnDevice, Overwrite, conclude
from bornage.cli.progress import progress_bar
from bornage.objects.model import Method
from bornage.objects.options import Options, Recipe

app = typer.Typer(no_args_is_help=True, help="Find your own objects in orthophotos and maps.")

LISTS = ("--images", "--labels", "--merge", "--classes")
Merge = Annotated[
    list[str] | None,
    Option(help="Merge classes under a name. The name alone merges all.", metavar="NAME=CLASS,CLASS"),
]
Classes = Annotated[list[str] | None, Option(help="Keep only these classes.", metavar="CLASS,CLASS")]
Threshold = Annotated[float | None, Option(help="The least score of an object.", show_default="the model's")]
Verdict = Annotated[
    float | None,
    Option(help="A tile shows an object above this score.", show_default="0.2; for a classifier 0.5"),
]
Resolution = Annotated[float | None, Option(help="Metres to a working pixel.", show_default="the model's")]


class _Listing(TyperCommand):
    """Lets several values follow one option, as a shell's `*.tif` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeat a list option's flag before each of its further values."""
        spelt: list[str] = []
        flag, is_filled = "", False
        for word in args:
            if word.startswith("-"):
                flag, is_filled = word.partition("=")[0], "=" in word
            else:
                spelt += [flag] if is_filled and flag in LISTS else []
                is_filled = True
            spelt.append(word)
        return super().parse_args(ctx, spelt)


@app.command(cls=_Listing)
def train(
    images: Annotated[list[Path], Option(help="Images, or folders of them.", metavar="FILE...")],
    labels: Annotated[
        list[Path],
        Option(help="Vector files, COCO files, or Pascal VOC files or folders.", metavar="FILE..."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model folder. A run in it is resumed.")],
    minutes: Annotated[float, Option(help="How long the run lasts in all.")] = Recipe.minutes,
    method: Annotated[
        Method, Option(help="The small detector, the paper's, or its whole-tile classifier.")
    ] = Recipe.method,
    resolution: Annotated[
        float | None, Option(help="Metres to a working pixel.", show_default="by the size of the objects")
    ] = None,
    tile_size: Annotated[
        float | None,
        Option(help="The side of the tiles that get a verdict, in metres.", show_default="256 px"),
    ] = None,
    class_field: Annotated[
        str | None,
        Option(help="The field that names a label's class.", show_default="class, label or category"),
    ] = None,
    merge: Merge = None,
    classes: Classes = None,
    area: Annotated[Path | None, Option(help="Polygons of the ground that is labelled, if not all.")] = None,
    crs: Crs = None,
    hold_back: Annotated[
        float, Option(help="The share of the labels that scores the model and sets its threshold.")
    ] = Recipe.hold_back,
    backbone: Annotated[str | None, Option(help="Another network of timm to build on.")] = None,
    pretrained: Annotated[bool, Option(help="Start from ImageNet's weights, downloaded once.")] = True,
) -> None:
    """Learn to find the objects that you have marked with boxes, polygons or points."""
    given = {name: value for name, value in locals().items() if name not in ("resolution", "tile_size")}
    from bornage.training import objects
    from bornage.training.preflight import show_progress

    show_progress()
    outcome = objects.train(**given, resolution_m=resolution, tile_m=tile_size)
    typer.echo(f"{outcome}\nWrote version {outcome.card.version} to {typer.format_filename(output)}")


@app.command()
def detect(
    images: Annotated[list[Path], Argument(help="Images, or folders of them.", metavar="IMAGE...")],
    models: Annotated[Path, Option(help="A model of `bornage objects train`. None is shipped.")],
    output: Annotated[Path, OUTPUT],
    overwrite: Overwrite = False,
    threshold: Threshold = None,
    verdict: Verdict = None,
    resolution: Resolution = None,
    merge: Merge = None,
    classes: Classes = None,
    crs: Crs = None,
    device: OnDevice = "cpu",
) -> None:
    """Find objects, each once over all images, and say of each tile whether it shows one."""
    options = Options(threshold, verdict, resolution, tuple(merge or ()), tuple(classes or ()), crs)

    from bornage.objects.job import run
    from bornage.objects.result import check_output

    check_output(output, overwrite=overwrite)
    with progress_bar() as progress:
        result = run(images, models, options, progress, device)
        written = result.write(output, overwrite=overwrite)
    conclude(result.warnings, result.summary, written, result.failures)
