"""Small files under the names that the manual uses, all cut from one generated plan."""

import shutil

import geopandas
import numpy as np
import rasterio
import shapely

from bornage.generator import generate_plan
from bornage.generator.texts import CaptionKind
from bornage.legend import Cover
from tests.manual.following import command

SEED, CRS = 7, "EPSG:2056"
WEST, NORTH, PIXEL_M = 2_500_000, 1_120_000, 0.1
SCANS = {
    "plan.tif": (0, 0, 640, 512),
    "plans/007.tif": (0, 0, 352, 320),
    "plans/008.tif": (256, 0, 608, 320),
    "more/009.tif": (512, 0, 864, 320),
}
"""Their left, top, right and bottom on the plan."""
RETYPED = "9999"


def write_inputs(folder):
    plan = generate_plan(SEED, 864, 512, wear=0.3)
    for name, (left, top, right, bottom) in SCANS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        place = rasterio.Affine(PIXEL_M, 0, WEST + left * PIXEL_M, 0, -PIXEL_M, NORTH - top * PIXEL_M)
        with rasterio.open(
            folder / name, "w", "GTiff", right - left, bottom - top, 3, CRS, place, "uint8"
        ) as scan:
            scan.write(np.moveaxis(plan.rgb[top:bottom, left:right], -1, 0))

    corners = np.unique(shapely.get_coordinates(plan.parcels), axis=0)
    survey = _layer(shapely.points(corners), id=[f"P{index}" for index in range(len(corners))])
    cover = _layer(plan.faces[plan.covers == Cover.BUILDING], CH_DESCR_F="batiment")
    survey.to_file(folder / "points.shp")
    cover.to_file(folder / "cover.shp")
    survey.to_file(folder / "survey.gpkg", layer="points")
    cover.to_file(folder / "survey.gpkg", layer="cover")
    areas = [shapely.box(0, 0, 304, 320), shapely.box(304, 0, 608, 320)]
    _layer(areas, file=["007", "008"]).to_file(folder / "areas.gpkg")

    sheets = "file,scale,commune\n" + "".join(f"{name},1000,Middes\n" for name in ("007", "008", "009"))
    (folder / "sheets.csv").write_text(sheets)
    numbers = {label.text for label in plan.labels if label.kind == CaptionKind.NUMBER}
    (folder / "register.csv").write_text("\n".join(["parcel", *sorted(numbers)]))
    controls = [(x, y, *_to_map(np.array([x, y])) + 0.2) for x in (20, 620) for y in (20, 490)]
    lines = (f"{east},{north},{x},{-y},1\n" for x, y, east, north in controls)
    (folder / "plan.points").write_text("".join(["mapX,mapY,sourceX,sourceY,enable\n", *lines]))
    return folder


def write_results(folder):
    """`result.gpkg` of `plan.tif`, the same `edited.gpkg`, and that rebuilt as `corrected.gpkg`."""
    command("vectorize", folder / "plan.tif", "-o", folder / "result.gpkg")
    retype(shutil.copy(folder / "result.gpkg", folder / "edited.gpkg"))
    command("rebuild", folder / "edited.gpkg", "-o", folder / "corrected.gpkg")
    return folder


def retype(result):
    """Gives the surest parcel number another text."""
    labels = geopandas.read_file(result, layer="labels")
    labels.loc[labels.loc[labels["role"] == "parcel", "score"].idxmax(), "text"] = RETYPED
    labels.to_file(result, layer="labels")


def _to_map(xy):
    return xy * (PIXEL_M, -PIXEL_M) + (WEST, NORTH)


def _layer(shapes, **fields):
    return geopandas.GeoDataFrame(geometry=shapely.transform(shapes, _to_map), crs=CRS).assign(**fields)
