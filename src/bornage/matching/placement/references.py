"""Finds unplaced sheets on today's parcels, buildings or points, or on the survey."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Geometries
from bornage.detection.symbols import SURE
from bornage.georeferencing.alignment import Drawing
from bornage.georeferencing.features import Features, as_xy
from bornage.georeferencing.search import FEWEST_FEATURES, Finding, find_on_reference
from bornage.georeferencing.voting import Index, Scope
from bornage.inputs.reference import Reference
from bornage.inputs.vectors import transformed
from bornage.legend import Cover
from bornage.matching.placement.series import SIMPLIFY_PX, Plane, Series, upright

SIMPLIFY_SHARE = 0.015
"""The lines of a reference are simplified by this share of their typical side."""
BUILDING_M2 = 400.0
"""Polygons whose median is smaller may be buildings."""


class _Target:
    """A target is a reference, or its part in one commune, ready for searches."""

    def __init__(self, shapes: Geometries, plane: Plane) -> None:
        self.plane, self._shapes = plane, shapes
        drawn = shapes[shapely.get_dimensions(shapes) > 0]
        self.has_lines = shapely.get_num_coordinates(drawn).sum() >= len(shapes) - len(drawn)

    @cached_property
    def index(self) -> Index:
        if not self.has_lines:
            return Index(Features.of_points(self.plane.from_map(shapely.get_coordinates(self._shapes))))
        shapes = shapely.transform(self._shapes, self.plane.from_map)
        spacing = Features.of_lines(shapes[:: 1 + len(shapes) // 2000], 0).spacing
        return Index(Features.of_lines(shapes, SIMPLIFY_SHARE * spacing))

    @cached_property
    def may_be_buildings(self) -> bool:
        sample = shapely.transform(self._shapes[:: 1 + len(self._shapes) // 2000], self.plane.from_map)
        return bool(0 < np.median(shapely.area(sample)) < BUILDING_M2)


def place_on_reference(
    series: Series, reference: Reference, crs: CRS | None, method: str, transform: str = "auto"
) -> None:
    """Place each unplaced sheet that can be found on a reference, in a CRS. `method` names the reference."""

    def targets(shapes: Geometries) -> list[_Target]:
        shapes = transformed(shapes, reference.crs, crs, f"the {method} {reference.name}")
        ways = [shapes, shapely.transform(shapes, np.fliplr)] if reference.may_be_swapped else [shapes]
        return [
            _Target(way, Plane(crs, np.median(shapely.get_coordinates(way[:1000]), axis=0))) for way in ways
        ]

    whole, own, commune = targets(reference.shapes), [], None
    for index in sorted(series.unplaced, key=lambda index: series.sheets[index].commune or ""):
        if series.sheets[index].commune != commune:
            commune = series.sheets[index].commune
            shapes = reference.in_commune(commune or "")
            own = targets(shapes) if 0 < len(shapes) < len(reference.shapes) else []
        # Communes have merged and split since, so the rest of the reference is searched too.
        best = Finding.failed("too little is traced on it", -1)
        for target, finding in _findings(series, index, [*own, *whole]):
            if not finding.reason and series.accept(index, finding, target.plane, method, transform):
                break
            best = max(best, finding, key=lambda each: each.nats)
        else:
            series.accept(index, best, whole[0].plane, method)


def _findings(series: Series, index: int, targets: list[_Target]) -> Iterator[tuple[_Target, Finding]]:
    """Yield the outcome of each way to search for a sheet, the most promising first."""
    known, *unknown = series.scales(index, targets[0].plane)
    for scope in (Scope(known), *map(Scope, unknown), Scope(known, is_thorough=True)):
        for target in targets:
            for drawing in _drawings(series, index, target):
                yield target, find_on_reference(drawing, target.index, scope)


def _drawings(series: Series, index: int, target: _Target) -> Iterator[Drawing]:
    """Yield what a sheet shows of the things that a target holds."""
    drawing, graph = series.tracing(index).drawing, series.graphs[index]
    if target.has_lines:
        yield drawing
        buildings = graph.faces[graph.covers == Cover.BUILDING]
        if target.may_be_buildings and len(buildings):
            yield Drawing(Features.of_lines(upright(buildings), SIMPLIFY_PX), drawing.area, drawing.tolerance)
        return
    symbols = graph.symbols.xy[graph.symbols.scores >= SURE] * (1, -1)
    if len(symbols) >= FEWEST_FEATURES:
        yield Drawing(Features.of_points(symbols), drawing.area)
    yield Drawing(Features.of_points(as_xy(drawing.features.corners.places)), drawing.area, drawing.tolerance)
