"""`bornage evaluate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bornage.arguments import File, Files, paths
from bornage.arrays import Geometries
from bornage.errors import SettingsError, TableError
from bornage.evaluation.confusion import aligned
from bornage.evaluation.mistakes import SCHEMAS, error_layers, write_errors
from bornage.evaluation.picture import draw_errors
from bornage.evaluation.pixel_grid import pixel_grids
from bornage.evaluation.points import PointScores, score_points
from bornage.evaluation.result_layers import sheet_features
from bornage.evaluation.sharing import drawings
from bornage.evaluation.sources import open_truth
from bornage.evaluation.tally import Tally
from bornage.inputs.vectors import layer_names, read_features
from bornage.layers import Layers, make_layer
from bornage.output import check_destination
from bornage.output.atomic import check_free, staged

RESULT_LAYERS = {"faces", "boundaries", "labels", "border_points"}
SECTIONS = ("lines", "classes", "polygons", "panoptic", "numbers", "border_points")
WORDS = {
    "f1": "F1",
    "iou": "IoU",
    "pixel_accuracy": "pixel accuracy",
    "share": "share met at IoU 0.7",
    "mean_iou": "mean IoU",
    "median_hausdorff_px": "median Hausdorff, px",
    "median_hausdorff_m": "median Hausdorff, m",
    "pq": "panoptic quality",
    "sq": "segmentation quality",
    "rq": "recognition quality",
}


@dataclass(frozen=True)
class Evaluation:
    sections: Mapping[str, Any]
    errors: Layers
    """The map of errors, in the result's coordinates."""
    boundaries: Geometries
    """The result's, which a picture of that map shows too."""

    def as_dict(self) -> dict[str, Any]:
        return {name: _plain(section) for name, section in self.sections.items()}

    def write_map(self, path: File, *, overwrite: bool = False) -> None:
        """As a picture if its name ends in .png, and else as layers in any format of a result."""
        if Path(path).suffix.lower() != ".png":
            write_errors(self.errors, Path(path), overwrite=overwrite)
            return
        with staged(Path(path), [Path(path)], overwrite=overwrite) as draft:
            draw_errors(self.errors, self.boundaries).save(draft)

    def __str__(self) -> str:
        return "\n\n".join(f"## {name}\n\n{_table(name, section)}" for name, section in self.sections.items())


def evaluate(
    result: File | Layers,
    truth: Files,
    *,
    sheet: str | None = None,
) -> Evaluation:
    """Scores a result, or one `sheet` of it. Of several truths, the first that can give a figure gives it."""
    layers = result if isinstance(result, dict) else _read(Path(result))
    layers = {name: make_layer(name, [], layers["sheets"].crs) for name in RESULT_LAYERS} | layers
    sheets = layers["sheets"]
    if sheet is not None and (sheets := sheets[sheets["sheet"] == sheet]).empty:
        raise SettingsError(
            f"the result has no sheet {sheet!r}, but such as {layers['sheets']['sheet'].min()!r}"
        )
    sections: dict[str, Any] = {}
    errors: dict[str, Any] = {}
    for path in paths(truth):
        given, tally = open_truth(path), Tally()
        if given.points:
            tally.add_points(score_points({**layers, "sheets": sheets}, given.points))
        else:
            for page, drawing in drawings(
                given, pixel_grids(sheets), path, layers["sheets"].geometry.to_numpy()
            ):
                # On a map the sheets are joined, but in pixels they all lie on one another.
                tally.add(page, drawing, sheet_features(layers, page, own=not page.georeference.is_placed))
        if not (own := tally.sections()):
            raise TableError(f"nothing in {path} lies on a sheet of the result: check its CRS")
        sections, errors = own | sections, tally.errors | errors
    if not sections:
        raise SettingsError("no truth was given")
    ordered = {name: sections[name] for name in SECTIONS if name in sections}
    return Evaluation(ordered, error_layers(errors, sheets.crs), layers["boundaries"].geometry.to_numpy())


def check_map(path: Path, *, overwrite: bool) -> None:
    """Raises now what `write_map` would raise after the work."""
    if path.suffix.lower() == ".png":
        check_free(path, [path], overwrite=overwrite)
    else:
        check_destination(path, overwrite=overwrite, layers=SCHEMAS)


def _read(result: Path) -> Layers:
    try:
        return {
            name: read_features(result, name) for name in {"sheets", *RESULT_LAYERS & {*layer_names(result)}}
        }
    except TableError as error:
        raise TableError(f"{result} is no GeoPackage of bornage: {error}") from error


def _plain(value: Any) -> Any:
    if isinstance(value, PointScores):
        return value.as_dict()
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return round(value, 4) if isinstance(value, float) else value


def _table(name: str, section: Any) -> str:
    def shown(value: float | None) -> str:
        return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    if isinstance(section, PointScores):
        return str(section)
    if name != "classes":
        return aligned([[WORDS.get(key, key), shown(value)] for key, value in section.items()])
    rows = [[row, *map(shown, figures.values())] for row, figures in section.items()]
    return aligned([["class", *(WORDS[key] for key in section["all"])], *rows])
