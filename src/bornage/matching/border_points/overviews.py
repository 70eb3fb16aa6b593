"""Where plan and survey disagree, at a glance: the heatmap and the shifts."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats, Ints
from bornage.layers import make_layer
from bornage.matching.border_points.series import Series
from bornage.matching.border_points.verdicts import Verdicts

HEATMAP_CELL_M = 100
ARROW_CELL_MM = 30
"""On paper. It keeps the longest arrows well apart."""


def heatmap(series: Series, **counted: tuple[Floats, Ints]) -> GeoDataFrame:
    """The squares that hold any of the points, which are given for each field as places and sheets."""
    side = float(f"{np.median(series.metres) * HEATMAP_CELL_M:.6g}")
    xy, sheets = (np.concatenate(each) for each in zip(*counted.values(), strict=True))
    kinds = np.repeat(list(counted), [len(each) for _, each in counted.values()])
    cells, cell = np.unique(series.ground.flat(xy) // side @ (1, 1j), return_inverse=True)
    busiest = pd.DataFrame({"cell": cell, "sheet": sheets}).value_counts(sort=False).sort_index()
    squares = shapely.box(cells.real, cells.imag, cells.real + 1, cells.imag + 1)
    return make_layer(
        "heatmap",
        shapely.transform(squares, lambda corners: series.ground.to_map(corners * side)),
        series.crs,
        sheet=[series.names[sheet] for _, sheet in busiest.groupby("cell").idxmax()],
        **{kind: np.bincount(cell[kinds == kind], minlength=len(cells)) for kind in counted},
    )


def shifts(series: Series, verdicts: Verdicts, xy: Floats) -> GeoDataFrame:
    """Arrows from the survey to the plan, one for each square of paper in which points were matched."""
    matched = verdicts[np.isfinite(verdicts["miss_m"]) & (verdicts["shift_m"] > 0)]
    tails, sheet = xy[matched["point"]], matched["sheet"]
    scales = np.array([each.scale for each in series.sheets], float)
    cells = series.ground.flat(tails) // (ARROW_CELL_MM / 1000 * scales * series.metres)[sheet, None]
    table = pd.DataFrame(np.column_stack([tails, matched["drawn_at"], matched["shift_m"]]))
    squares = table.groupby([sheet, *cells.T])
    means = squares.mean()
    sheet, shifts_m = means.index.get_level_values(0).to_numpy(int), means[4].to_numpy()
    return make_layer(
        "shifts",
        shapely.linestrings(means.to_numpy()[:, :4].reshape(-1, 2, 2)),
        series.crs,
        sheet=series.names[sheet],
        shift_m=shifts_m.round(3),
        shift_mm=(shifts_m * 1000 / scales[sheet]).round(2),
        points=squares.size(),
    )
