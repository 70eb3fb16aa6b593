from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import shapely
from geopandas import GeoDataFrame

from benchmarks.canton import Drawn, draw_sheets, write_truth
from bornage.evaluation import PointTruth, read_truth
from bornage.training.border_points.canton import Canton

SIZES_M = {"1n": 2.0, "2b": 1.4, "3r": 2.7, "undetermined": 0}


@dataclass(frozen=True)
class Archive:
    sheets: list[Drawn]
    truth: Path

    @property
    def canton(self):
        return Canton([sheet.scan for sheet in self.sheets], read_truth(self.truth))


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Four small sheets at 1:1000, with 24 points each."""
    folder, rng = tmp_path_factory.mktemp("archive"), np.random.default_rng(0)
    plans = [f"Middes {number}" for number in (1, 2, 3, 12)]
    corners = np.array([(2_570_000 + 200 * index, 1_160_000) for index in range(4)])
    lattice = np.mgrid[:6, :4].reshape(2, -1).T * 7
    xy = (corners[:, None] + lattice + rng.uniform(-1.5, 1.5, (4, 24, 2))).reshape(-1, 2)
    fields = {"category": rng.permutation(list(SIZES_M) * 24), "plan": np.repeat(plans, 24), "scale": 1000.0}
    points = GeoDataFrame(fields, geometry=shapely.points(xy), crs=2056).assign(box=fields["plan"])
    symbols = points.set_geometry(points.buffer(points["category"].map(SIZES_M) / 2))
    boxes = points.dissolve("box", as_index=False).assign(category="undetermined")
    sheets = draw_sheets(PointTruth(points, symbols[~symbols.is_empty], boxes), folder)
    return Archive(sheets, write_truth(sheets, folder / "truth.gpkg"))
