"""What vectorization gives: the planar graph of one sheet."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.detection import Symbols
from bornage.legend import Cover
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.labels import PlacedLabel, labels_on_map

HOOKED = 0.4
"""From this probability on, a hook across an edge ties its two faces into one parcel."""
PUBLIC_AREAS = 10
"""A lane or a millrace with a number of its own is smaller than this many median faces."""


@dataclass(frozen=True)
class ReviewItem:
    """A place that a person should check. `chance` is the probability of an error there."""

    place: shapely.Point
    reason: str
    message: str
    chance: float
    subject: str = ""
    """It tells items apart that share their place and reason."""


@dataclass(frozen=True)
class SheetGraph:
    """Faces with their `Cover`, and edges with their `Ink` and the faces on their two sides."""

    faces: Geometries
    covers: Ints
    face_scores: Floats
    edges: Geometries
    sides: Ints
    inks: Ints
    """`NOTHING` where no line is drawn: along the scan's edge, or across the mouth of a road."""
    edge_scores: Floats
    """For each edge, the probability that it is a true boundary."""
    hooks: Floats
    """For each edge, the probability that an ownership hook or arrow crosses it."""
    labels: tuple[PlacedLabel, ...]
    review_items: tuple[ReviewItem, ...] = ()
    symbols: Symbols = field(default_factory=Symbols)
    """All that were detected, the faint ones too. A sure one on a boundary is a vertex of it."""
    limit: shapely.Polygon | shapely.MultiPolygon | None = None
    """What the sheet's limit line encloses, if it has one."""
    loose: Geometries = field(default_factory=lambda: np.empty(0, object))
    """The traced lines that close no face. Survey points may yet lie on their corners."""
    rejected: Geometries = field(default_factory=lambda: np.empty(0, object))
    """The plausible lines that were not taken. Each would divide one face, and ends just past its edges."""
    rejected_scores: Floats = field(default_factory=lambda: np.empty(0))
    """For each of them, the probability that it is a true boundary, which is under 0.5."""
    taken: Geometries = field(default_factory=lambda: np.empty(0, object))
    """The rejected lines that became edges after all, since the register's areas call for them."""

    @classmethod
    def empty(cls, item: ReviewItem) -> "SheetGraph":
        """Returns a graph with no faces, and the review item that says why."""
        shapes, codes, scores = np.empty(0, object), np.empty(0, int), np.empty(0)
        return cls(shapes, codes, scores, shapes, codes.reshape(0, 2), codes, scores, scores, (), (item,))

    @property
    def public(self) -> Mask:
        """Whether each face is a road or water too large to be one parcel, whatever is written on it."""
        areas = shapely.area(self.faces)
        public: Mask = np.isin(self.covers, (Cover.ROAD, Cover.WATER)) & (
            areas > PUBLIC_AREAS * np.median(areas if len(areas) else 0)
        )
        return public

    def parted(self, edges: Mask) -> "SheetGraph":
        """Returns the graph in which nothing ties faces together across these edges."""
        return replace(self, sides=np.where(edges[:, None], NOTHING, self.sides))

    def placed(self, to_map: Callable[[Floats], Floats]) -> "SheetGraph":
        """Returns the graph in map coordinates."""

        def each_once(points: Floats) -> Floats:
            # Rounding must not part the copies of a shared vertex.
            distinct, copies = np.unique(points @ (1, 1j), return_inverse=True)
            return to_map(np.column_stack([distinct.real, distinct.imag]))[copies]

        shapes = shapely.transform(np.concatenate([self.faces, self.edges]), each_once)
        faces, edges = np.split(shapes, [len(self.faces)])
        places = shapely.transform(np.array([item.place for item in self.review_items], object), to_map)
        review_items = tuple(
            replace(item, place=place) for item, place in zip(self.review_items, places, strict=True)
        )
        return replace(
            self,
            faces=shapely.orient_polygons(faces),
            edges=edges,
            labels=labels_on_map(self.labels, to_map),
            review_items=review_items,
            symbols=self.symbols.placed(to_map),
            limit=shapely.transform(self.limit, to_map),
            loose=shapely.transform(self.loose, to_map),
            rejected=shapely.transform(self.rejected, to_map),
            taken=shapely.transform(self.taken, to_map),
        )
