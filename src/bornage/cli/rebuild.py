"""`bornage rebuild`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bornage.cli.options import Overwrite, conclude
from bornage.settings import Settings

MOST_NOTICES = 20


def rebuild(
    edited: Annotated[Path, Argument(help="A result that was corrected in a GIS.", metavar="EDITED.gpkg")],
    output: Annotated[Path, Option("--output", "-o", help="The new .gpkg. It may be the edited one.")],
    overwrite: Overwrite = False,
    original: Annotated[
        Path | None, Option(help="The result that the layers came from, if they were saved in a new file.")
    ] = None,
    gcps: Annotated[Path | None, Option(help="A QGIS .points file, to georeference the result anew.")] = None,
    crs: Annotated[str | None, Option(help="The CRS of control points that name none.")] = None,
    scale: Annotated[int | None, Option(help="The plan's scale, which a survey needs.")] = None,
    survey: Annotated[
        Path | None, Option(help="Border points to match, in place of the result's own.")
    ] = None,
    land_cover: Annotated[Path | None, Option(help="Today's buildings and still waters.")] = None,
) -> None:
    """Make faces, parcels, buildings and review anew from the edits to a result."""
    settings = Settings(gcps=gcps, crs=crs, scale=scale, survey=survey, land_cover=land_cover)

    gc.disable()  # it would walk through all features again and again, and they form no cycles

    from bornage.editing import run

    outcome = run(edited, output, settings, overwrite=overwrite, original=original)
    notices = outcome.notices[:MOST_NOTICES]
    if more := len(outcome.notices) - len(notices):
        notices.append(f"The review layer lists {more} more.")
    conclude(notices, outcome.lines(), [output], [])
