"""`bornage evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bornage.errors import TableError

if TYPE_CHECKING:
    from bornage.layers import Layers


def evaluate(
    result: Annotated[Path, Argument(help="A GeoPackage that `bornage vectorize` wrote.")],
    truth: Annotated[Path, Option(help="A file or folder of true border points, in STDL's format.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every figure for each sheet.")] = False,
) -> None:
    """Score a result against its truth."""
    from bornage.evaluation import read_truth, score_points

    scores = {"border_points": score_points(_read(result, "border_points", "sheets"), read_truth(truth))}
    if as_json:
        typer.echo(json.dumps({layer: each.as_dict() for layer, each in scores.items()}, indent=2))
    else:
        typer.echo("\n\n".join(f"## {layer}\n\n{each}" for layer, each in scores.items()))


def _read(result: Path, *names: str) -> "Layers":
    import pyogrio

    try:
        return {name: pyogrio.read_dataframe(result, layer=name) for name in names}
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise TableError(f"{result} is no GeoPackage of bornage: {error}") from error
