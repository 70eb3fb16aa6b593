"""Reads the georeference of a GeoPDF, as a viewport of ISO 32000 or in the encoding of the OGC."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pypdf
from pypdf.errors import PyPdfError
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from bornage.arrays import Floats
from bornage.errors import MAX_COORDINATE
from bornage.georeferencing.tags import Tags

AFFINE_PX = 1.0
"""Points that an affine transform misses by more are handed on as control points."""
UNIT_SQUARE = (0, 0, 0, 1, 1, 1, 1, 0)
"""The places of a viewport's points, unless it states others."""
_Registration: TypeAlias = tuple[Floats, Floats, CRS | None]
"""Some points on the page, the same on the map, and the map's CRS."""

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it remarks on quirks that cost nothing


def with_georeference(tags: Tags, file: Path, index: int, to_pixels: Callable[[Floats], Floats]) -> Tags:
    """Return a page's tags with its georeference, if it has one. Of several maps, the largest counts.

    A georeference that cannot be read becomes a transform of no numbers, which placing refuses.
    """
    with file.open("rb") as stream:
        try:
            page = pypdf.PdfReader(stream).pages[index]
            viewports = [each for each in _listed(page, "/VP") if _is_geographic(each)]
            frames = _listed(page, "/LGIDict")
        except Exception:  # pypdf raises errors of any kind, and PDFium has already judged the file
            return tags
        if not (viewports or frames):
            return tags
        try:
            with np.errstate(all="raise"):
                found = map(_viewport, viewports) if viewports else map(_frame, frames)
                page_xy, map_xy, crs = max(found, key=lambda each: np.ptp(each[0], axis=0).prod())
                return _fitted(
                    replace(tags, crs_wkt=crs.to_wkt() if crs else None), to_pixels(page_xy), map_xy
                )
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, ProjError, PyPdfError):
            return replace(tags, affine=np.full((2, 3), np.nan))


def _listed(parent: Any, key: str) -> list[Any]:
    """Return the items of an entry that may be an array, a single object or missing."""
    value = parent[key] if key in parent else []  # noqa: SIM401, since `get` does not follow references
    return [each.get_object() for each in (value if isinstance(value, list) else [value])]


def _numbers(parent: Any, key: str) -> Floats:
    return np.array([float(each) for each in _listed(parent, key)])


def _is_geographic(viewport: Any) -> bool:
    """Return whether a viewport lies on the Earth. That of a CAD drawing has only a scale."""
    return any(each.get("/Subtype") == "/GEO" for each in _listed(viewport, "/Measure"))


def _viewport(viewport: Any) -> _Registration:
    measure, (first, last) = viewport["/Measure"], _numbers(viewport, "/BBox").reshape(2, 2)
    shares = _numbers(measure, "/LPTS") if "/LPTS" in measure else np.array(UNIT_SQUARE)
    system = measure["/GCS"]
    crs = CRS.from_epsg(int(system["/EPSG"])) if "/EPSG" in system else CRS.from_wkt(str(system["/WKT"]))
    # The degrees are on the map's own datum, whose CRS may count in grads.
    latitudes, longitudes = np.radians(_numbers(measure, "/GPTS")).reshape(-1, 2).T
    project = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform
    unit_rad = crs.geodetic_crs.axis_info[0].unit_conversion_factor if crs.geodetic_crs else np.nan
    map_xy = np.column_stack(project(longitudes / unit_rad, latitudes / unit_rad))
    return first + shares.reshape(-1, 2) * (last - first), map_xy, crs


def _frame(frame: Any) -> _Registration:
    """Read a frame of the OGC's encoding. Unless it spells its CRS in WKT, `--crs` must name that."""
    wkt = [str(text) for each in _listed(frame, "/Projection") for text in _listed(each, "/WKT")]
    crs = CRS.from_wkt(wkt[0]) if wkt else None
    if "/CTM" not in frame:
        pairs = np.array([list(map(float, each)) for each in _listed(frame, "/Registration")])
        return pairs[:, :2], pairs[:, 2:], crs
    matrix, neatline = _numbers(frame, "/CTM").reshape(3, 2), _numbers(frame, "/Neatline").reshape(-1, 2)
    first, last = (neatline.min(axis=0), neatline.max(axis=0)) if len(neatline) else np.array([0, 100])
    page_xy = first + np.reshape(UNIT_SQUARE, (-1, 2)) * (last - first)
    return page_xy, page_xy @ matrix[:2] + matrix[2], crs


def _fitted(tags: Tags, scan_xy: Floats, map_xy: Floats) -> Tags:
    points, terms = np.hstack([scan_xy, map_xy]), np.column_stack([scan_xy, np.ones(len(scan_xy))])
    if points.shape[1] != 4 or not (np.abs(points) < MAX_COORDINATE).all():
        raise ValueError("the points are no coordinates")
    matrix, _, rank, _ = np.linalg.lstsq(terms, map_xy)
    if rank == 3 and np.abs((terms @ matrix - map_xy) @ np.linalg.inv(matrix[:2])).max() <= AFFINE_PX:
        return replace(tags, affine=matrix.T)
    return replace(tags, control_points=points)
