"""Loads the part of a result that is derived at one time: some matched features and their edits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.editing.linework import OVERSHOOT_PX
from bornage.ingestion import Sheet
from bornage.matching import PlacedSheet
from bornage.matching.areas import face_areas_m2
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.precision import pixel_side
from bornage.storage.features import ON_MAP, Feature, FeatureStore, Region, shapes_of
from bornage.storage.operations import Operation, OperationLog
from bornage.storage.sheets import SheetStore
from bornage.vectorization import ReviewItem

UNUSED, EFFECT, CARRIED, KEPT = "edit_unused", "edit_effect", "edit_carried", "edit_kept"
"""The reasons of the review items about edits."""
EDIT_REASONS = (UNUSED, EFFECT, CARRIED, KEPT)
EDIT_CHANCE = 0.95
REACH_PX = 40
"""An edit changes no line and no point that lies farther from it."""
CHAIN_LENGTH = 2
"""A drawn line may end on another, and that on a third: so many links are followed."""


@dataclass
class Window:
    """A window holds what is needed to derive the features of a region, and a margin that may be wrong."""

    sheets: SheetStore
    scope: str
    matched: dict[str, list[Feature]]
    operations: list[Operation]
    pixel: float
    """The side of the largest working pixel here, in the map's units."""
    notices: list[tuple[Sheet, ReviewItem]] = field(default_factory=list)
    _placed: dict[str, PlacedSheet] = field(default_factory=dict)
    _pixels: dict[str, float] = field(default_factory=dict)

    def edits(self, layer: str, *actions: str) -> list[Operation]:
        """Return the operations on a layer, or those with certain actions, oldest first."""
        own = (each for each in self.operations if each.layer == layer)
        return [each for each in own if not actions or each.action in actions]

    def sheet(self, name: object, shape: shapely.Geometry) -> Sheet:
        """Return the sheet of a name, or else the one under a shape."""
        if self.scope != ON_MAP:
            return self.sheets.stored[self.scope].sheet
        named = self.sheets.named(name)
        return named if named and named.georeference.is_placed else self.sheets.nearest(shape)

    def under(self, shapes: Geometries, reach: float = 0) -> list[Sheet]:
        """Return the sheets that lie under some shapes, or within reach of them."""
        return self.sheets.near(self.scope, shapes, reach)

    def placed(self, name: str) -> PlacedSheet:
        """Return a sheet's tracing on the map."""
        if name not in self._placed:
            self._placed[name] = self.sheets.placed(name)
        return self._placed[name]

    def evidence(self, name: str) -> SheetEvidence:
        """Return what a sheet says for and against its parcels."""
        placed = self.placed(name)
        return placed.evidence(self.sheets.references.register.table(placed.sheet.commune))

    def areas_m2(self, faces: Geometries, sheet: Sheet) -> Floats:
        """Return the areas of faces on a sheet, which the register may give if nothing else does."""
        if sheet.georeference.is_placed or not self.sheets.references.register.table(sheet.commune).areas:
            return face_areas_m2(faces, sheet)
        return self.evidence(sheet.name).areas_m2(faces)

    def pixels(self, features: Sequence[Feature]) -> Floats:
        """Return the side of a working pixel of each feature's sheet."""
        for each in features:
            if each["sheet"] not in self._pixels:
                self._pixels[each["sheet"]] = pixel_side(self.sheet(each["sheet"], each.shape))
        return np.array([self._pixels[each["sheet"]] for each in features], float)

    def tell(self, reason: str, about: Feature | Operation, message: str) -> None:
        """Put an item about an edit in the review layer."""
        name = about.sheet if isinstance(about, Operation) else about["sheet"]
        item = ReviewItem(middle_of(about.shape), reason, message, EDIT_CHANCE, message)
        self.notices.append((self.sheet(name, about.shape), item))


def load_window(sheets: SheetStore, features: FeatureStore, log: OperationLog, region: Region) -> Window:
    """Return the window in which all that touches a region comes out as it would in the whole result.

    It holds the parcels of the region, their neighbours, and what the edits along its roads reach.
    """
    pixel = sheets.pixel(region.scope, shapely.box(*region.boxes.T))
    reach = REACH_PX * pixel

    def stored(layer: str, where: Region) -> list[Feature]:
        versions = (features.in_region(version, where, layer)[layer] for version in ("matched", "written"))
        return [each for own in versions for each in own]

    context = region.plus(shapely.box(*region.boxes.T), 2 * reach)
    context = context.plus(shapes_of([*stored("parcels", region), *stored("boundaries", region)]), reach)
    context = context.plus(shapes_of(stored("parcels", context)), pixel)
    roads = shapes_of(each for each in stored("faces", region) if is_public(each))
    lines = _near(log.in_region(Region.around(region.scope, roads, reach)), roads, reach)
    for _ in range(CHAIN_LENGTH):
        lines += [each for each in log.in_region(context) if each.layer in ("boundaries", "faces")]
        moving = [each for each in lines if each.action in ("add", "delete", "move")]
        context = context.plus(_both_shapes(moving), reach + OVERSHOOT_PX * pixel)
    whole = _outside_faces(features, context, moving)
    if sheets.references.survey:  # it is fitted to a whole sheet
        whole = _both_shapes(
            each for each in log.in_region(context) if each.layer not in ("review", "sheets")
        )
    context = context.plus(
        np.array([each.footprint for each in sheets.near(region.scope, whole)], object), reach
    )
    operations = log.in_region(context)
    if sheets.is_placed and region.scope != ON_MAP:  # the edits of a sheet wait until it is placed
        operations = [each for each in operations if each.layer in ("review", "sheets")]
    return Window(sheets, region.scope, features.in_region("matched", context), operations, pixel)


def is_public(face: Feature) -> bool:
    """Return whether a face is a road or water that belongs to no parcel."""
    return face["class"] in ("road", "water") and not (face["parcel_number"] or face["second_number"])


def middle_of(shape: shapely.Geometry) -> shapely.Point:
    """Return a point that lies well within a shape."""
    if shapely.get_dimensions(shape) == 1:
        return shapely.line_interpolate_point(shape, 0.5, normalized=True)
    return shapely.point_on_surface(shape)


def near(features: Sequence[Feature], shapes: Geometries, reach: float) -> list[Feature]:
    """Return the features that lie within reach of some shapes."""
    found = shapely.STRtree(shapes_of(features)).query(shapes, "dwithin", reach)[1]
    return [features[index] for index in np.unique(found)]


def _near(operations: list[Operation], shapes: Geometries, reach: float) -> list[Operation]:
    own = [each for each in operations if each.layer in ("boundaries", "faces")]
    found = shapely.STRtree(_both_shapes(own)).query(shapes, "dwithin", reach)[1]
    return [own[index] for index in np.unique(found // 2)]


def _both_shapes(operations: Iterable[Operation]) -> Geometries:
    return np.array([shape for each in operations for shape in (each.geometry, each.shape)], object)


def _outside_faces(features: FeatureStore, context: Region, operations: list[Operation]) -> Geometries:
    """Return a point of each shape drawn outside the faces, where it may close ground of any size."""
    points = np.array([middle_of(each.shape) for each in operations if each.action != "delete"], object)
    faces = features.in_region("matched", Region.around(context.scope, points, 0), "faces")["faces"]
    return np.delete(points, shapely.STRtree(shapes_of(faces)).query(points, "intersects")[0])
