"""Draws the demo's series of unplaced scans, and the files that go with it: `FOLDER [SEED]`."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from PIL import Image

from bornage.generator.drafting import DPI
from bornage.generator.series import generate_series

USES = ("arable", "meadow", "orchard", "vineyard")
PARCELS_IN_ONE = 3
"""Today's parcels are on average so many of the old ones."""


def consolidated(parcels: GeoDataFrame, rng: np.random.Generator) -> GeoDataFrame:
    """Return today's parcels, in which the old ones have been merged with their neighbours."""
    kept = parcels.sample(frac=1 / PARCELS_IN_ONE, random_state=rng).centroid
    _, nearest = shapely.STRtree(kept).query_nearest(parcels.centroid, all_matches=False)
    return parcels[["geometry"]].dissolve(nearest).explode(ignore_index=True)


def register(parcels: GeoDataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return a land register whose areas were measured to about 1%."""
    areas = parcels.area * rng.normal(1, 0.01, len(parcels))
    columns = {"use": rng.choice(USES, len(parcels)), "area (m²)": areas.round().astype(int)}
    return parcels[["commune", "number"]].assign(**columns)


def main(output: str, seed: str = "1") -> None:
    """Write `plans/`, `sheets.csv`, `register.csv` and `today.gpkg` into a folder."""
    folder, rng = Path(output), np.random.default_rng(int(seed))
    (folder / "plans").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as placed:
        series = generate_series(int(seed), Path(placed), rows=2, columns=2)
        for scan in series.scans:  # a JPEG keeps none of the georeference
            with Image.open(scan) as picture:
                picture.save(folder / "plans" / f"{scan.stem}.jpg", quality=85, subsampling=0, dpi=(DPI, DPI))
        shutil.copy(series.table, folder / "sheets.csv")
    (folder / "sheets.csv").write_text((folder / "sheets.csv").read_text().replace(".tif", ".jpg"))
    register(series.parcels, rng).to_csv(folder / "register.csv", index=False)
    consolidated(series.parcels, rng).to_file(folder / "today.gpkg", layer="parcels")


if __name__ == "__main__":
    main(*sys.argv[1:])
