"""Reads the tags of a scan's header and its `.aux.xml`."""

from pathlib import Path

import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin

from bornage.georeferencing.tags import Tags
from bornage.ingestion.rasters import Dataset, gdal_session, open_dataset

CREDIBLE_DPI = (100, 4800)
"""Software writes 1, 72 or 96 when it does not know, and nobody scans a plan so coarsely."""
UNITS_PER_INCH = {"2": 1.0, "3": 2.54}
"""By the TIFF and Exif code of the unit: inch and centimetre."""


def read_tags(path: Path) -> Tags:
    with gdal_session(path, side_files=True), open_dataset(path) as dataset:
        points, points_crs = dataset.gcps
        affine = np.array(tuple(dataset.transform)[:6]).reshape(2, 3)
        is_unplaced = np.array_equal(np.abs(affine), np.eye(2, 3))
        crs = (points_crs if is_unplaced else None) or dataset.crs
        return Tags(
            nodata=dataset.nodata,
            dpi=_dpi(dataset, path),
            crs_wkt=crs.to_wkt(version="WKT2_2019") if crs else None,
            affine=None if is_unplaced else affine,
            control_points=np.array([(p.col, p.row, p.x, p.y) for p in points], float).reshape(-1, 4),
            is_plain_picture=dataset.driver in ("JPEG", "PNG"),
        )


def _dpi(dataset: Dataset, path: Path) -> tuple[float, float] | None:
    try:
        if dataset.driver in ("JPEG", "PNG"):
            # GDAL does not show JFIF and pHYs densities. These classes read the header alone, at any size.
            kind = JpegImagePlugin.JpegImageFile if dataset.driver == "JPEG" else PngImagePlugin.PngImageFile
            with kind(path) as picture:
                across, down = (float(value) for value in picture.info["dpi"])
        else:
            tags = dataset.tags()
            per_inch = UNITS_PER_INCH[tags.get("TIFFTAG_RESOLUTIONUNIT", "2")[:1]]
            across, down = (float(tags[f"TIFFTAG_{axis}RESOLUTION"]) * per_inch for axis in "XY")
    except (KeyError, ValueError, SyntaxError, OSError):
        return None
    across, down = round(across, 1), round(down, 1)
    return (
        (across, down) if all(CREDIBLE_DPI[0] <= dpi <= CREDIBLE_DPI[1] for dpi in (across, down)) else None
    )
