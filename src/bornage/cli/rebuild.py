"""`bornage rebuild`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bornage.cli.options import (
    Areas,
    Join,
    LandCover,
    Overwrite,
    Reference,
    Register,
    Sheets,
    Transform,
    conclude,
)
from bornage.settings import Settings


def rebuild(
    edited: Annotated[Path, Argument(help="A result that was corrected in a GIS.", metavar="EDITED.gpkg")],
    output: Annotated[Path, Option("--output", "-o", help="The new .gpkg. It may be the edited one.")],
    overwrite: Overwrite = False,
    original: Annotated[
        Path | None, Option(help="The result that the layers came from, if they were saved in a new file.")
    ] = None,
    remove_sheet: Annotated[
        list[str] | None, Option(help="Take this sheet out. It may be repeated.", metavar="NAME")
    ] = None,
    gcps: Annotated[
        Path | None, Option(help="A file of control points. In a series, it is named after its sheet.")
    ] = None,
    crs: Annotated[str | None, Option(help="The CRS of control points that name none.")] = None,
    transform: Transform = "auto",
    reference: Reference = None,
    adjust: Annotated[
        bool | None, Option(help="Adjust the whole series anew, or no sheet. By default, those that move.")
    ] = None,
    join: Join = False,
    scale: Annotated[int | None, Option(help="The plan's scale: 1250 for 1:1250.")] = None,
    sheets: Sheets = None,
    areas: Areas = None,
    register: Register = None,
    survey: Annotated[
        Path | None, Option(help="Border points to match, in place of the result's own.")
    ] = None,
    land_cover: LandCover = None,
) -> None:
    """Derive a result's layers anew from its edits, and from other sheets, control points or tables."""
    settings = Settings(
        gcps=gcps,
        crs=crs,
        transform=transform,
        reference=reference,
        adjust=adjust is not False,
        join=join,
        scale=scale,
        sheets=sheets,
        areas=areas,
        register=register,
        survey=survey,
        land_cover=land_cover,
    )

    gc.disable()  # it would walk through all features again and again, and they form no cycles

    from bornage.editing.rebuild import rebuild_file

    done = rebuild_file(
        edited,
        output,
        settings,
        overwrite=overwrite,
        original=original,
        removed=remove_sheet or (),
        readjust=bool(adjust),
    )
    conclude(done.notices, done.lines, [output], [])
