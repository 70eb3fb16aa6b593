"""Holds what a scan's header and its `.aux.xml` say of it."""

from dataclasses import dataclass

from bornage.arrays import Floats


@dataclass(frozen=True)
class Tags:
    """These are the tags of a scan that bear on its place and its size."""

    nodata: float | None
    dpi: tuple[float, float] | None
    """Across and down, if credible."""
    crs_wkt: str | None
    affine: Floats | None
    """Two rows of three, from column, row and 1 to the map. JPEG and PNG may have it from a world file."""
    control_points: Floats
    """Rows of column, row, map x and map y."""
    is_plain_picture: bool
    """JPEG and PNG have no georeference of their own."""
