"""Holds the sheets that are being placed, with their tracings and the plane in which they are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.alignment import Drawing
from bornage.georeferencing.control_points import ControlPoints, fit_control_points, has_mirrored_axes
from bornage.georeferencing.features import Features, Places, as_places, as_xy
from bornage.georeferencing.georeference import NEIGHBOUR, Georeference, unit_lengths_m
from bornage.georeferencing.neighbours import Tracing
from bornage.georeferencing.search import Finding
from bornage.ingestion import Sheet
from bornage.vectorization import NOTHING, SheetGraph

SIMPLIFY_PX = 1.5
ROAD_TOLERANCES = 4.0
"""Gaps between faces of up to twice so many tolerances are roads, and part of the map."""
SURE_NUMBER = 0.8
SCALE_ERROR = 1.15
"""Paper shrinks, and scanners round their resolution, by less than this factor."""


@dataclass(frozen=True)
class Plane:
    """A plane measures map coordinates in metres from a nearby origin, with y counter-clockwise of x."""

    crs: CRS | None
    origin: Floats

    @cached_property
    def _units(self) -> Floats:
        units = unit_lengths_m(self.crs, self.origin) if self.crs else np.ones(2)
        return np.asarray(units * (1, -1 if has_mirrored_axes(self.crs) else 1))

    def from_map(self, xy: Floats) -> Floats:
        """Return map coordinates in the plane."""
        return (xy - self.origin) * self._units

    def to_map(self, xy: Floats) -> Floats:
        """Return the map coordinates of points of the plane."""
        return xy / self._units + self.origin


def upright(shapes: shapely.Geometry) -> shapely.Geometry:
    """Return shapes in pixels with y upwards, as the searches take them."""
    return shapely.transform(shapes, lambda xy: xy * (1, -1))


def tracing_of(graph: SheetGraph) -> Tracing:
    """Return what the searches compare of a graph in working pixels."""
    lines = upright(np.concatenate([graph.edges[graph.inks != NOTHING], graph.loose]))
    features = Features.of_edges(lines, SIMPLIFY_PX)
    area = upright(shapely.coverage_union_all(graph.faces)) if len(graph.faces) else None
    if area is None or area.is_empty:
        area = shapely.multipoints([(0, 0), *shapely.get_coordinates(lines), *graph.symbols.xy * (1, -1)])
        area = area.convex_hull.buffer(1)
    reach = ROAD_TOLERANCES * Drawing(features, area).tolerance
    area = area.buffer(reach, join_style="mitre").buffer(-reach, join_style="mitre")
    labels = [label for label in graph.labels if label.score >= SURE_NUMBER]
    texts = pd.Series([label.readings[0].text for label in labels], dtype=object)
    numbers = {
        text: complex(labels[k].place.x, -labels[k].place.y)
        for k, text in texts.drop_duplicates(keep=False).items()
    }
    return Tracing(Drawing(features, area), upright(graph.limit) if graph.limit else area, numbers)


@dataclass(frozen=True)
class Graphs(Sequence[SheetGraph]):
    """These are the graphs of some sheets, each of which is loaded when it is asked for."""

    sheets: Sequence[Sheet]
    load: Callable[[Sheet], SheetGraph]

    def __len__(self) -> int:
        return len(self.sheets)

    def __getitem__(self, index: Any) -> Any:
        return self.load(self.sheets[index])


class Series:
    """A series holds the sheets of one placing. Graphs are read only when a search needs them."""

    def __init__(self, sheets: Sequence[Sheet], graphs: Sequence[SheetGraph]) -> None:
        self.sheets, self.graphs = list(sheets), graphs
        self.reasons: dict[int, dict[str, str]] = {}
        """For each sheet that was not found, the reason by what it was searched on."""
        self._tracings: dict[int, Tracing] = {}

    @property
    def placed(self) -> list[int]:
        """The indices of the sheets that have a georeference."""
        return [index for index, sheet in enumerate(self.sheets) if sheet.georeference.is_placed]

    @property
    def unplaced(self) -> list[int]:
        """The indices of the sheets that have none."""
        return [index for index, sheet in enumerate(self.sheets) if not sheet.georeference.is_placed]

    def plane(self) -> Plane:
        """Return the plane of the placed sheets."""
        georeference = self.sheets[self.placed[0]].georeference
        return Plane(georeference.crs, georeference.to_map(np.zeros((1, 2)))[0])

    def tracing(self, index: int) -> Tracing:
        """Return the tracing of a sheet in its own pixels."""
        if index not in self._tracings:
            self._tracings[index] = tracing_of(self.graphs[index])
        return self._tracings[index]

    def in_plane(self, index: int, plane: Plane, places: Places) -> Places:
        """Return where places of a placed sheet's tracing lie in a plane."""
        return as_places(plane.from_map(self.sheets[index].to_map(as_xy(places.conj()))))

    def placed_tracing(self, index: int, plane: Plane) -> Tracing:
        """Return the tracing of a placed sheet in a plane."""
        return self.tracing(index).moved(lambda places: self.in_plane(index, plane, places))

    def scales(self, index: int, plane: Plane) -> list[tuple[float, float]]:
        """Return the size of a sheet's pixel as its scale gives it, and then any, as a dpi tag may lie."""
        pixel_m = self.sheets[index].pixel_m if plane.crs else None
        return [*([(pixel_m / SCALE_ERROR, pixel_m * SCALE_ERROR)] if pixel_m else []), (0, np.inf)]

    def set(self, index: int, georeference: Georeference) -> None:
        """Give a sheet another georeference."""
        self.sheets[index] = replace(self.sheets[index], georeference=georeference)

    def accept(
        self, index: int, finding: Finding, plane: Plane, method: str, transform: str = "auto"
    ) -> bool:
        """Place a sheet by a finding and return True, or else keep the reason why it has no place."""
        sheet = self.sheets[index]
        if finding.reason:
            self.refuse(index, method, finding.reason)
            return False
        scan_xy = sheet.to_scan(as_xy(finding.on_sheet.conj()))
        map_xy, (across, down) = plane.to_map(as_xy(finding.on_reference)), sheet.to_scan(np.ones(2))
        points = ControlPoints(
            scan_xy, map_xy, ("",) * len(map_xy), sheet.name, plane.crs, False, down / across
        )
        try:
            fit = fit_control_points(points, sheet.scan_width_px, sheet.scan_height_px, transform=transform)
        except GeoreferenceError:
            self.refuse(
                index, method, f"the points that were found give no sound fit of the kind {transform}"
            )
            return False
        self.set(index, replace(fit.with_points(scan_xy, map_xy, [method] * len(map_xy)), method=method))
        return True

    def refuse(self, index: int, method: str, reason: str) -> None:
        """Keep the reason why a search did not find a sheet, in place of an earlier one of that method."""
        self.reasons.setdefault(index, {})["neighbours" if method == NEIGHBOUR else method] = reason
