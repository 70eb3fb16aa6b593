"""Finds a sheet on sheets that are placed: on the lines and numbers that they share, or along their limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Mask
from bornage.georeferencing.alignment import FLAT, RIGID, SIDE_TOLERANCES, Alignment, Drawing, Nearby
from bornage.georeferencing.features import CORNER_RAD, Features, Places, as_places, as_xy, kd_tree
from bornage.georeferencing.search import LOOSER_HINTS, Candidate, Finding, search
from bornage.georeferencing.voting import Index, Proposal, Scope, consensus, propose

MIN_SHARED = 0.55
"""Two sheets that show the same ground at the same time share this much of their lines, and of a limit."""
NUMBER_NATS, NUMBER_TOLERANCES = 4.0, 5.0
"""A number that both show within so many tolerances is this much evidence. Two that differ count against."""
NUMBER_HINTS, NUMBERS_PAIRED = 3, 40
FRINGE_SHARE, FRINGE_HINTS = 0.12, 20
"""The fringe of a sheet is this share of its radius wide, and proposes so many places."""
CUTS, CUT_HINTS = 8, 2
"""The fringe is cut at so many depths, each of which proposes so many places."""
STUB_TOLERANCES = 12.0
"""A line that meets a limit is taken to go straight on beyond it, for so many tolerances."""
CONTACT_TOLERANCES = 3.0
"""Limits touch within so many tolerances. Sheets that reach farther into each other do not merely adjoin."""
MAX_INTRUSION = 0.01
LIMIT_SCALES = 5.2
"""The scales of adjoining sheets differ by less than this factor, as do 1:1000 and 1:5000."""


@dataclass(frozen=True, eq=False)
class Tracing:
    """A tracing is what neighbours are compared by: a sheet's drawing, its numbers and its limit."""

    drawing: Drawing
    limit: shapely.Geometry
    """What the sheet's limit line encloses, or else all that is map."""
    numbers: dict[str, complex] = field(default_factory=dict)
    """The place of each number that is written once."""

    def moved(self, move: Callable[[Places], Places]) -> "Tracing":
        """Return the tracing in another plane."""

        def moved_shape(shape: shapely.Geometry) -> shapely.Geometry:
            return shapely.make_valid(shapely.transform(shape, lambda xy: as_xy(move(as_places(xy)))))

        drawing, centre = self.drawing, self.drawing.disc[0]
        features = Features(move(drawing.features.starts), move(drawing.features.ends))
        tolerance = float(np.abs(np.diff(move(np.array([centre, centre + drawing.tolerance]))))[0])
        places = move(np.array(list(self.numbers.values()), complex)).tolist()
        moved = Drawing(features, moved_shape(drawing.area), tolerance)
        return Tracing(moved, moved_shape(self.limit), dict(zip(self.numbers, places, strict=True)))

    def within(self, zone: shapely.Geometry) -> "Tracing":
        """Return the tracing with only the sides that reach into a zone."""
        features = self.drawing.features
        shapely.prepare(zone)
        kept = features[shapely.intersects(zone, features.lines)]
        return replace(self, drawing=Drawing(kept, self.drawing.area, self.drawing.tolerance))

    @cached_property
    def fringe(self) -> Features:
        """The sides near the edge of the map, where a narrow overlap lies."""
        features, area = self.drawing.features, self.drawing.area
        core = _prepared(area.convex_hull.buffer(-FRINGE_SHARE * self.drawing.disc[1]))
        return features[~shapely.contains(core, features.lines)]

    def along_limit(self, *, outwards: bool) -> tuple[Features, Features]:
        """Return the sides of the limit, and a stub inside or outside it for each line that meets it."""
        sides, tolerance = self.drawing.features, self.drawing.tolerance
        rim = Features.of_lines(shapely.get_exterior_ring(shapely.get_parts(self.limit)), tolerance / 2)
        reach = 2 * tolerance * sides.directions
        side, edge = shapely.STRtree(rim.lines).query(
            Features(sides.starts - reach, sides.ends + reach).lines, "crosses"
        )
        turns = (sides.directions[side] * rim.directions[edge].conj()).imag
        side, edge, turns = (each[np.abs(turns) > CORNER_RAD] for each in (side, edge, turns))
        along = ((rim.starts[edge] - sides.starts[side]) * rim.directions[edge].conj()).imag / turns
        meetings, length = sides.starts[side] + along * sides.directions[side], STUB_TOLERANCES * tolerance
        inner = self.limit.buffer(-tolerance / 2)
        stubs = Features(meetings[:0], meetings[:0])
        for sign, room in ((1, sides.lengths[side] - along), (-1, along)):
            steps = sign * sides.directions[side] * length
            is_inside = (room > length / 3) & shapely.contains_xy(inner, as_xy(meetings + steps / 3))
            stubs += Features(meetings, meetings + (-steps if outwards else steps))[is_inside]
        return rim, stubs


class Neighbours:
    """These are placed sheets in one plane, on which others can be found."""

    def __init__(self, tracings: Sequence[Tracing]) -> None:
        self._tracings = tracings

    def find(self, tracing: Tracing, scope: Scope) -> Finding:
        """Return where a sheet overlaps these, or else where it adjoins them."""
        overlap = self._find_overlap(tracing, scope)
        if not overlap.reason:
            return overlap
        limit = self._find_limit(tracing, scope)
        if limit.reason:
            return max(overlap, limit, key=lambda finding: finding.nats)
        return replace(limit, is_on_limit=True)

    @cached_property
    def _lines(self) -> Index:
        return Index(Features.joined([each.drawing.features for each in self._tracings]))

    @cached_property
    def _fringes(self) -> Index:
        return Index(Features.joined([each.fringe for each in self._tracings]))

    @cached_property
    def _cuts(self) -> list[Index]:
        """For each of some depths, a line so far inside the sheets' edges, with the lines that cross it."""

        def cut(tracing: Tracing, depth: float) -> Features:
            area, radius = tracing.drawing.area, tracing.drawing.disc[1]
            inner = area.buffer(-depth * radius, join_style="mitre")
            return Features.joined(replace(tracing, limit=inner).along_limit(outwards=True))

        depths = FRINGE_SHARE * np.arange(1, CUTS + 1) / CUTS
        return [Index(Features.joined([cut(each, depth) for each in self._tracings])) for depth in depths]

    @cached_property
    def _limits(self) -> Index:
        return Index(
            Features.joined([part for each in self._tracings for part in each.along_limit(outwards=True)])
        )

    @cached_property
    def _area(self) -> shapely.Geometry:
        return _prepared(shapely.union_all([each.drawing.area for each in self._tracings]))

    @cached_property
    def _valid(self) -> tuple[shapely.Geometry, shapely.STRtree]:
        area = shapely.union_all([each.limit for each in self._tracings])
        return _prepared(area), shapely.STRtree(Features.of_lines(np.array([area]), 0).lines)

    def _find_overlap(self, tracing: Tracing, scope: Scope) -> Finding:
        drawing = tracing.drawing
        if not len(drawing.features) or not len(self._lines.features):
            return Finding.failed("too little is traced on it")
        hints = self._hints(tracing, scope)
        if scope.slack < np.inf:
            return self._search_overlap(tracing, scope, hints)
        # Among all corners, those of a narrow overlap are seldom paired with each other.
        exact = replace(drawing, tolerance_px=drawing.tolerance / 2)
        hints += propose(tracing.fringe, self._fringes, scope, tolerance=exact.tolerance, count=FRINGE_HINTS)
        first = self._search_overlap(tracing, scope, hints)
        if not first.reason:
            return first
        # An overlap may hold no corner at all. Lines then still cross the sheet's edge as they cross a cut
        # through its neighbour, at the right depth.
        edge = Features.joined(replace(tracing, limit=drawing.area).along_limit(outwards=False))
        cuts = [
            hint
            for cut in self._cuts
            for hint in propose(edge, cut, scope, tolerance=drawing.tolerance, count=CUT_HINTS)
        ]
        cuts.sort(key=lambda hint: -hint.votes)
        # Two pictures of one map agree better than two surveys, so the short sides of a strip count in full.
        hints = [*cuts[: LOOSER_HINTS // 2], *hints[: FRINGE_HINTS // 2], *cuts[LOOSER_HINTS // 2 :]]
        second = self._search_overlap(replace(tracing, drawing=exact), scope, hints, vote=False)
        return min(first, second, key=lambda finding: (bool(finding.reason), -finding.nats))

    def _search_overlap(
        self, tracing: Tracing, scope: Scope, hints: list[Proposal], *, vote: bool = True
    ) -> Finding:
        drawing = tracing.drawing
        own, area = Nearby(drawing.features, drawing.tolerance), _prepared(drawing.area)

        def judge(alignment: Alignment) -> Candidate | None:
            counted = shapely.contains_xy(self._area, as_xy(alignment(drawing.samples.places)))
            # Two sheets of a series share their frame and their grid too, but then little else.
            if _share(alignment.distances < 2, counted) < MIN_SHARED:
                return None
            places, side = alignment.nearby.features.samples(SIDE_TOLERANCES * drawing.tolerance)
            directions = alignment.nearby.features.directions[side]
            places = alignment.undistorted(places)
            seen = shapely.contains_xy(area, as_xy(places))
            theirs = np.abs(own.offsets(places[seen], directions[seen], 2 * drawing.tolerance)[0])
            if _share(theirs < 2 * drawing.tolerance) < MIN_SHARED:
                return None
            return Candidate(alignment, counted, self._number_nats(tracing, alignment))

        return search(drawing, self._lines, scope, judge, hints=hints, vote=vote)

    def _find_limit(self, tracing: Tracing, scope: Scope) -> Finding:
        rim, stubs = tracing.along_limit(outwards=False)
        if not len(rim) or not len(self._limits.features):
            return Finding.failed("too little is traced on it")
        tolerance = tracing.drawing.tolerance
        drawing, (valid, outline) = Drawing(rim + stubs, tracing.limit, tolerance), self._valid
        core, is_rim = tracing.limit.buffer(-CONTACT_TOLERANCES * tolerance), drawing.samples.sides < len(rim)
        anchors = np.where(is_rim, drawing.samples.places, drawing.features.starts[drawing.samples.sides])
        usual = np.median([each.drawing.tolerance for each in self._tracings]) / tolerance

        def judge(alignment: Alignment) -> Candidate | None:
            scale = abs(alignment.proposal.factor)
            moved = shapely.make_valid(shapely.transform(core, lambda xy: as_xy(alignment(as_places(xy)))))
            if shapely.intersects(valid, moved) and (valid & moved).area > MAX_INTRUSION * moved.area:
                return None
            counted = np.zeros(len(anchors), bool)
            points = shapely.points(as_xy(alignment(anchors)))
            counted[outline.query(points, "dwithin", CONTACT_TOLERANCES * tolerance * scale)[0]] = True
            return (
                Candidate(alignment, counted)
                if _share(alignment.distances < 2, counted & is_rim) > MIN_SHARED
                else None
            )

        scales = max(scope.scales[0], usual / LIMIT_SCALES), min(scope.scales[1], usual * LIMIT_SCALES)
        hints = self._hints(replace(tracing, numbers={}), scope)
        distortions = [RIGID if scope.slack == np.inf else FLAT]
        return search(
            drawing, self._limits, replace(scope, scales=scales), judge, hints=hints, distortions=distortions
        )

    def _hints(self, tracing: Tracing, scope: Scope) -> list[Proposal]:
        """Return the similarities that equal numbers agree on, and the identity for a placed sheet."""
        hints = []
        for other in self._tracings:
            shared = sorted(tracing.numbers.keys() & other.numbers.keys())[:NUMBERS_PAIRED]
            pairs = np.array(np.triu_indices(len(shared), 1))[:, :: 1 + len(shared) ** 2 // 400]
            here, there = (
                np.array([each.numbers[text] for text in shared])[pairs] for each in (tracing, other)
            )
            apart = (here[0] != here[1]) & (there[0] != there[1])
            if apart.any():
                hints.append(
                    consensus(
                        here[:, apart], there[:, apart], np.ones(apart.sum()), 2 * tracing.drawing.tolerance
                    )
                )
        hints = [hint for hint in hints if scope.admits(hint)]
        still = [Proposal(1, 0, tracing.drawing.samples.places[:1], 0)] if scope.slack < np.inf else []
        return sorted(hints, key=lambda hint: -hint.votes)[:NUMBER_HINTS] + still

    def _number_nats(self, tracing: Tracing, alignment: Alignment) -> float:
        texts, places = self._numbers
        if not tracing.numbers or not texts:
            return 0.0
        reach = NUMBER_TOLERANCES * tracing.drawing.tolerance * abs(alignment.proposal.factor)
        near = places.query_ball_point(as_xy(alignment(np.array(list(tracing.numbers.values())))), reach)
        same = [
            text in [texts[k] for k in found]
            for text, found in zip(tracing.numbers, near, strict=True)
            if found
        ]
        return NUMBER_NATS * (sum(same) - (len(same) - sum(same)) / 2)

    @cached_property
    def _numbers(self) -> tuple[list[str], KDTree]:
        places = np.array([place for each in self._tracings for place in each.numbers.values()], complex)
        return [text for each in self._tracings for text in each.numbers], kd_tree(as_xy(places))


def _prepared(shape: shapely.Geometry) -> shapely.Geometry:
    shapely.prepare(shape)
    return shape


def _share(hits: Mask, among: Mask | None = None) -> float:
    chosen = hits if among is None else hits[among]
    return float(chosen.mean()) if len(chosen) else 0.0
