"""Defines the command `bornage generate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bornage.errors import OutputError

SIDE_PX = {"min": 500, "max": 6000}
"""A smaller sheet has no room inside its frame, and a larger one takes several gigabytes to draw."""


def generate(
    output: Annotated[Path, Option("--output", "-o", help="The picture: .jpg, .png or .tif.")],
    seed: Annotated[int, Option(min=0, help="The same seed gives the same plan.")] = 0,
    width: Annotated[int, Option(min=SIDE_PX["min"], max=SIDE_PX["max"], help="In pixels.")] = 2400,
    height: Annotated[int, Option(min=SIDE_PX["min"], max=SIDE_PX["max"], help="In pixels.")] = 1600,
    truth: Annotated[
        Path | None, Option(help="Also write the true faces, as a result would hold them.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
) -> None:
    """Draw a sheet of an imaginary cadastre."""
    import shapely
    from PIL import Image

    from bornage.generator import generate_plan
    from bornage.layers import make_layer
    from bornage.legend import Cover
    from bornage.output import check_destination, write_layers
    from bornage.output.atomic import check_free, staged

    if output.suffix.lower() not in (".jpg", ".jpeg", ".png", ".tif", ".tiff"):
        raise OutputError(f"cannot write {output}: its name must end in .jpg, .png or .tif")
    check_free(output, [output], overwrite=overwrite)
    if truth:
        check_destination(truth, overwrite=overwrite)
    plan = generate_plan(seed, width, height, whole_sheet=True)
    with staged(output, [output], overwrite=overwrite) as draft:
        Image.fromarray(plan.rgb).save(draft)
        if truth:
            faces = shapely.transform(plan.faces, lambda xy: xy * (1, -1))
            classes = {"class": [Cover(cover).name.lower() for cover in plan.covers]}
            write_layers(
                {"faces": make_layer("faces", faces, None, sheet=output.stem, **classes)},
                truth,
                overwrite=overwrite,
            )
    typer.echo(f"Wrote {typer.format_filename(output)}")
