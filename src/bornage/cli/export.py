"""`bornage export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bornage.cli.options import Overwrite, Report, conclude


def export(
    result: Annotated[Path, Argument(help="A result of vectorize or rebuild.", metavar="RESULT.gpkg")],
    output: Annotated[Path, Option("--output", "-o", help="The export: .gpkg, .geojson, .shp or .parquet.")],
    report: Report = None,
    scans: Annotated[
        Path | None, Option(help="Also write each scan into this folder, as a placed GeoTIFF.", metavar="DIR")
    ] = None,
    points: Annotated[
        Path | None, Option(help="Also write each sheet's QGIS .points file into this folder.", metavar="DIR")
    ] = None,
    scan_folder: Annotated[
        Path | None, Option(help="Where the scans are, if they have moved away from the result.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a result for delivery, with all its edits and without its hidden tables."""
    from bornage.editing.export import export_file

    done = export_file(
        result,
        output,
        report=report,
        scans=scans,
        points=points,
        scan_folder=scan_folder,
        overwrite=overwrite,
    )
    conclude(done.notices, [], done.written, [])
