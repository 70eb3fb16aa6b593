"""Holds the approximate border points that the user brings, and finds where they lie on a sheet."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from bornage.arrays import Floats, Ints, Mask
from bornage.errors import GeoreferenceError, SettingsError, TableError
from bornage.inputs.vectors import transformed_xy

if TYPE_CHECKING:
    from bornage.ingestion import Sheet

SWISS_FRAMES = {
    "LV03": shapely.box(480_000, 70_000, 840_000, 300_000),
    "LV95": shapely.box(2_480_000, 1_070_000, 2_840_000, 1_300_000),
}
"""Where Switzerland lies in its two frames, which differ by round millions and by up to 1.6 m."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Holds the survey's points, sorted by place so that nothing depends on the order of the file."""

    name: str
    xy: Floats
    crs: CRS | None
    ids: NDArray[np.object_]
    attributes: pd.DataFrame
    may_be_swapped: bool = False
    """The columns were X and Y, and to Swiss and German surveyors Y is east."""
    _in_crs: dict[str, Floats] = field(default_factory=dict, repr=False)

    def on(self, sheet: "Sheet") -> Floats:
        """Return the points on a sheet, in its working pixels. It raises if the two cannot be matched."""
        if self.will_place(sheet):
            self._check_scale(sheet)
            return np.empty((0, 2))
        return self.near(sheet, swapped=bool(self.is_swapped(sheet)))[1]

    def will_place(self, sheet: "Sheet") -> bool:
        """Return whether a sheet has yet to be found on this survey, which is not given in its pixels."""
        if sheet.georeference.is_placed:
            return False
        ways = (self.xy, self.xy[:, ::-1])
        return bool(self.crs) or not any(within(sheet.footprint, xy, 0).any() for xy in ways)

    def near(self, sheet: "Sheet", *, swapped: bool, margin_px: float = 0) -> tuple[Ints, Floats]:
        """Return the indices and working pixels of the points on a sheet or in a margin around it."""
        self._check(sheet)
        xy = self.placed(sheet.georeference.crs, swapped=swapped)
        page = shapely.box(-margin_px, -margin_px, sheet.width_px + margin_px, sheet.height_px + margin_px)
        rim = sheet.to_map(shapely.get_coordinates(page.segmentize(page.length / 100)))
        (left, bottom), (right, top), (x, y) = rim.min(axis=0), rim.max(axis=0), xy.T
        index = np.flatnonzero((x >= left) & (x <= right) & (y >= bottom) & (y <= top))
        px = sheet.from_map(xy[index])
        inside = within(sheet.outline, px, margin_px)
        return index[inside], px[inside]

    def is_swapped(self, sheet: "Sheet") -> bool | None:
        """Return whether Y is east, if what lands on this sheet tells it."""
        if not self.may_be_swapped:
            return None
        plain, swapped = (len(self.near(sheet, swapped=each)[0]) > 0 for each in (False, True))
        if plain and swapped:
            raise self.unclear_axes()
        return swapped if plain or swapped else None

    def unclear_axes(self) -> TableError:
        """Return the error for columns X and Y that fit the sheets either way round."""
        return TableError(
            f"{self.name}: points land on the sheets whether X or Y is east: head the columns East and North"
        )

    def placed(self, crs: CRS | None, *, swapped: bool) -> Floats:
        """Return all points in the sheets' coordinates."""
        if self.crs is None or crs is None:
            return self.xy[:, ::-1] if swapped else self.xy
        if crs.srs not in self._in_crs:
            self._in_crs[crs.srs] = transformed_xy(self.xy, self.crs, crs, f"the survey {self.name}")
        return self._in_crs[crs.srs]

    def _check(self, sheet: "Sheet") -> None:
        is_placed = sheet.georeference.is_placed
        if self.crs and not is_placed:
            raise GeoreferenceError(
                f"{sheet.source} has no georeference, so the survey cannot be laid on it: give --gcps"
            )
        if is_placed and (self.crs is None or self.crs == sheet.georeference.crs):
            self._check_swiss_frame(sheet)
        self._check_scale(sheet)
        if not sheet.pixel_m:
            option = "--crs" if is_placed else "--dpi"
            raise SettingsError(f"matching the survey needs the pixel size of {sheet.source}: give {option}")

    def _check_scale(self, sheet: "Sheet") -> None:
        if not sheet.scale:
            raise SettingsError(
                f"matching the survey needs the scale of {sheet.source}: give --scale or --sheets"
            )

    def _check_swiss_frame(self, sheet: "Sheet") -> None:
        own = _swiss_frame(self.xy[0]) or _swiss_frame(self.xy[0, ::-1]) if len(self.xy) else None
        if own and (other := _swiss_frame(sheet.to_map(np.zeros((1, 2)))[0])) and other != own:
            xy = self.xy if _swiss_frame(self.xy[0]) else self.xy[:, ::-1]
            if shapely.contains_xy(SWISS_FRAMES[own], xy).all():
                raise GeoreferenceError(
                    f"the survey {self.name} seems to be in {own} and the sheets in {other}: convert it with "
                    "swisstopo's REFRAME, since to change the millions alone leaves it up to 1.6 m off"
                )


def _swiss_frame(xy: Floats) -> str | None:
    return next((name for name, extent in SWISS_FRAMES.items() if shapely.contains_xy(extent, *xy)), None)


def within(area: shapely.Geometry, xy: Floats, margin: float) -> Mask:
    """Return which points lie in an area that is grown by a margin."""
    grown = area.buffer(margin, quad_segs=2)
    shapely.prepare(grown)
    inside: Mask = shapely.intersects_xy(grown, xy)
    return inside
