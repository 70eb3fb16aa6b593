"""Defines the command `bornage evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bornage.errors import OutputError


def evaluate(
    result: Annotated[Path, Argument(help="A GeoPackage that `bornage vectorize` wrote.")],
    truth: Annotated[
        list[Path],
        Option(help="A corrected result, polygons, a mask, a table or STDL's files. May be repeated."),
    ],
    sheet: Annotated[str | None, Option(help="Score this sheet alone.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the tables.")] = False,
    error_map: Annotated[
        Path | None, Option("--map", help="Write a map of the errors: a .gpkg for QGIS, or a .png.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a map that exists.")] = False,
) -> None:
    """Score a result against its truth."""
    from bornage.evaluation import scoring

    if error_map:
        if error_map.resolve() in {path.resolve() for path in (result, *truth)}:
            raise OutputError(f"the map cannot take the place of {error_map}: choose another name")
        scoring.check_map(error_map, overwrite=overwrite)
    evaluation = scoring.evaluate(result, truth, sheet=sheet)
    if error_map:
        evaluation.write_map(error_map, overwrite=overwrite)
    typer.echo(json.dumps(evaluation.as_dict(), indent=2) if as_json else evaluation)
