"""Reads photographs, and maps that are searched like them, at a ground resolution."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bornage.errors import ScanError
from bornage.georeferencing.sources import place
from bornage.ingestion.decoding import decoded, described
from bornage.ingestion.scan import Scan, open_scan
from bornage.ingestion.sheet import Sheet
from bornage.ingestion.store import PixelStore

VOID_RGB = (124, 116, 104)
"""Stands where there is no picture. It is ImageNet's mean, which a pretrained network takes as no signal."""
BLACK_LEVEL = 3
"""Shadow and deep water can be nearly as dark as a collar."""
ZOOM_LIMITS = (1 / 64, 8.0)
"""Beyond them a resolution is a slip, or the picture is of another kind than the model has seen."""
SAME_SCALE = 0.02
"""A picture this near to the wanted resolution is spared the blur of resampling."""


def describe_photo(
    path: Path, *, pixel_m: float | None = None, zoom: float = 1.0, crs: str | None = None
) -> Sheet:
    """Return the sheet that `open_photo` would give, but for its outline, from the header alone."""
    with open_scan(path) as scan:
        return _described(scan, pixel_m, zoom, crs)


@contextmanager
def open_photo(
    path: Path, *, pixel_m: float | None = None, zoom: float = 1.0, crs: str | None = None
) -> Iterator[tuple[Sheet, PixelStore]]:
    """Open a picture with pixels of `pixel_m` on the ground. Where no CRS tells that, `zoom` serves."""
    with ExitStack() as stack:
        with open_scan(path, photograph=True) as scan:
            sheet = _described(scan, pixel_m, zoom, crs)
            picture = stack.enter_context(decoded(scan, BLACK_LEVEL))
        yield stack.enter_context(picture.as_sheet(sheet, VOID_RGB))


def _described(scan: Scan, pixel_m: float | None, zoom: float, crs: str | None) -> Sheet:
    georeference = place(scan, crs=crs)
    if pixel_m and (own_m := described(scan, georeference, 1.0).pixel_m):
        zoom = own_m / pixel_m
        if not ZOOM_LIMITS[0] <= zoom <= ZOOM_LIMITS[1]:
            raise ScanError(
                f"{scan.path}: its pixels of {own_m:.3g} m are too far from the wanted {pixel_m:.3g} m; "
                f"they may be up to {1 / ZOOM_LIMITS[0]:g} times finer or {ZOOM_LIMITS[1]:g} times coarser"
            )
    return described(scan, georeference, 1.0 if abs(zoom - 1) < SAME_SCALE else zoom)
