"""Places sheets on their neighbours, fits them together, and says which of them may be far off."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse import csgraph

from bornage.arrays import Floats
from bornage.georeferencing.bundle import Estimate, Pose, Ties, adjust_bundle
from bornage.georeferencing.features import Features, Places, as_places, as_xy
from bornage.georeferencing.georeference import NEIGHBOUR, SEAM, Georeference, scan_lattice, simplest_fit
from bornage.georeferencing.neighbours import Neighbours
from bornage.georeferencing.search import Finding, spread
from bornage.georeferencing.transforms import Polynomial, Projective
from bornage.georeferencing.voting import Scope
from bornage.matching.placement.reporting import UNCERTAIN, uncertainty_note
from bornage.matching.placement.seams import SEAM_POINTS, find_seams
from bornage.matching.placement.series import Series

ON_LIMIT = "It is placed by the limit that it shares with another sheet; check its far side."
ON_UNCERTAIN = f"{UNCERTAIN} so is that of the sheet on which it was found."
ROUNDS, SETTLED_PX = 4, 5.0
"""Seams that lie far apart are found only in part, so they are measured again until no sheet moves more."""


def place_on_neighbours(series: Series, *, adjust: bool) -> None:
    """Place sheets on the placed ones, and then others on those. `adjust` closes all their seams."""
    if not (frontier := series.placed) or not series.unplaced:
        return
    block = _Block(series)
    while frontier and series.unplaced:
        tracings = [series.placed_tracing(index, block.plane) for index in frontier]
        neighbours, found = Neighbours(tracings), []
        for index in series.unplaced:
            finding = neighbours.find(series.tracing(index), Scope())
            if finding.reason:
                series.refuse(index, NEIGHBOUR, finding.reason)
            else:
                block.add(index, finding, frontier, [each.drawing.area for each in tracings])
                found.append(index)
        for _ in range(ROUNDS if adjust else 0):
            if not block.measure_seams(found) or block.fit() < SETTLED_PX:
                break
        frontier = found
    block.fit()
    block.finish()


class _Block:
    """A block holds the sheets that were found on neighbours, and their ties with all placed sheets."""

    def __init__(self, series: Series) -> None:
        self.series, self.plane = series, series.plane()
        self._estimates: dict[int, Estimate] = {}
        self._parents: dict[int, int] = {}
        """The neighbour on which each sheet was found."""
        self._ties: dict[tuple[int, int], Ties] = {}
        """The sheet that was found later comes first in each pair."""
        self._corners: dict[tuple[int, int], tuple[Places, Places]] = {}
        """The matched corners of each seam, on its first sheet and on its second."""

    def add(self, index: int, finding: Finding, neighbours: list[int], areas: list[shapely.Geometry]) -> None:
        """Place a sheet by a finding on some of these neighbours, whose maps cover these areas."""
        hull = shapely.get_coordinates(self.series.tracing(index).drawing.area.convex_hull)[1:]
        pose = Pose.similarity(
            as_places(hull), finding.on_sheet, finding.on_reference, may_slant=not finding.is_on_limit
        )
        ties = Ties(index, -1, finding.tie_places, finding.tie_sides)
        self._put(index, adjust_bundle({index: pose}, [ties])[index])
        # The finding may span several neighbours. It is kept as the seam with the one that has most of it.
        places = np.concatenate([(ties.sides.starts + ties.sides.ends) / 2, finding.on_reference])
        point, area = shapely.STRtree(areas).query_nearest(shapely.points(as_xy(places)))
        most = np.bincount(area).argmax()
        is_own = np.isin(np.arange(len(places)), point[area == most])
        sides, corners = (each if each.any() else ~each for each in np.split(is_own, [len(ties.places)]))
        ties = replace(ties, places=ties.places[sides], sides=ties.sides[sides])
        self._parents[index] = neighbours[most]
        self._tie(index, neighbours[most], ties, finding.on_sheet[corners], finding.on_reference[corners])

    def measure_seams(self, sheets: list[int]) -> bool:
        """Tie some sheets to others than those on which they were found. Return whether there are any."""
        leeways = {
            index: float(each.errors_px.max()) * each.pose.pixel for index, each in self._estimates.items()
        }
        ranks = {index: rank for rank, index in enumerate(self._estimates)}

        def is_wanted(first: int, second: int) -> bool:
            is_later = first in sheets and ranks[first] > ranks.get(second, -1)
            return is_later and second != self._parents[first]

        seams = find_seams(self.series, self.plane, leeways, is_wanted)
        for (first, second), seam in seams.items():
            ties = Ties(first, second, self._own(first, seam.tie_places), seam.tie_sides)
            self._tie(first, second, ties, self._own(first, seam.on_sheet), seam.on_reference)
        return bool(seams)

    def fit(self) -> float:
        """Adjust each group of found sheets that are tied together. Return the largest move in pixels."""
        moves_px = [0.0]
        pairs = np.array([pair for pair in self._ties if pair[1] in self._estimates], int).reshape(-1, 2)
        graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(self.series.sheets),) * 2)
        group_of, groups = csgraph.connected_components(graph, directed=False)[1], defaultdict(list)
        for ties in self._ties.values():
            groups[group_of[ties.first]].append(ties)
        for group in groups.values():
            poses = {ties.first: self._estimates[ties.first].pose for ties in group}
            for index, estimate in adjust_bundle(poses, group).items():
                outline, pixel = estimate.pose.outline, estimate.pose.pixel
                moves_px.append(np.abs(estimate.pose(outline) - poses[index](outline)).max() / pixel)
                self._put(index, estimate)
        return max(moves_px)

    def finish(self) -> None:
        """Give each found sheet its control points, and a note if a person should check it."""
        rows: dict[int, list[tuple[str, Places, Places]]] = defaultdict(list)
        notes = {}
        for (first, second), (here, there) in self._corners.items():
            kept = spread(here, np.zeros(len(here)), 3 * SEAM_POINTS)
            rows[first].append((NEIGHBOUR, here[kept], self._in_plane(second, there[kept])))
            if second in self._estimates:
                kept = spread(here, np.zeros(len(here)), SEAM_POINTS)
                rows[second].append((SEAM, there[kept], self._in_plane(first, here[kept])))
            elif UNCERTAIN in self.series.sheets[second].georeference.note:
                notes[first] = ON_UNCERTAIN
        for index, estimate in self._estimates.items():
            sheet, own = self.series.sheets[index], sorted(rows[index], key=lambda row: row[0] == SEAM)
            here, there = (np.concatenate(each) for each in list(zip(*own, strict=True))[1:])
            georeference = sheet.georeference.with_points(
                sheet.to_scan(as_xy(here.conj())),
                self.plane.to_map(as_xy(there)),
                [method for method, places, _ in own for _ in places],
            )
            note = uncertainty_note(sheet, as_xy(estimate.pose.outline.conj()), estimate.errors_px)
            note = (note or notes.get(index, "")) if estimate.pose.may_slant else ON_LIMIT
            self.series.set(index, replace(georeference, note=note))

    def _tie(self, first: int, second: int, ties: Ties, here: Places, there: Places) -> None:
        """Keep a seam that is given in the first sheet's pixels and in the plane."""
        sides = Features(self._own(second, ties.sides.starts), self._own(second, ties.sides.ends))
        self._ties[first, second] = Ties(first, second, ties.places, sides)
        self._corners[first, second] = here, self._own(second, there)

    def _own(self, index: int, places: Places) -> Places:
        """Return places of the plane in a found sheet's pixels. For another sheet they stay as they are."""
        if index not in self._estimates:
            return places
        return as_places(self.series.sheets[index].from_map(self.plane.to_map(as_xy(places)))).conj()

    def _in_plane(self, index: int, places: Places) -> Places:
        return self._estimates[index].pose(places) if index in self._estimates else places

    def _put(self, index: int, estimate: Estimate) -> None:
        self._estimates[index], sheet = estimate, self.series.sheets[index]
        lattice = scan_lattice((sheet.scan_width_px, sheet.scan_height_px))
        pixels: Floats = lattice / sheet.to_scan(np.ones(2))
        target = self.plane.to_map(as_xy(estimate.pose(as_places(pixels).conj())))
        mapping = simplest_fit(lattice, target, projective=True) or Projective.fitted(lattice, target)
        fit = "affine" if estimate.pose.values[2] else "similarity"
        if not isinstance(mapping, Polynomial):
            fit = "projective"
        elif mapping.order > 1:
            fit = f"polynomial{min(mapping.order, 3)}"
        self.series.set(index, Georeference(self.plane.crs, NEIGHBOUR, mapping, fit=fit))
