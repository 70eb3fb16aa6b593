"""Makes the faces anew from the edited lines. Those that no edit reaches are left alone."""

from collections.abc import Callable, Iterator

import numpy as np
import shapely

from bornage.arrays import Geometries, Mask
from bornage.editing.cadastre import EFFECT, Cadastre
from bornage.editing.dividing import divide
from bornage.editing.enclosing import Enclosure
from bornage.editing.features import DRAWN, NEW, SHAPE, Feature, shapes_of
from bornage.editing.heirs import covered, succeed, valid_shapes
from bornage.editing.linework import OVERSHOOT_PX, either_way, lie_on, merged, segments_of, sides_of, steps_of
from bornage.editing.seams import mend_seams
from bornage.matching.mosaic import segments as seg
from bornage.vectorization import NOTHING


def redraw(cadastre: Cadastre, traced: Callable[[], Geometries]) -> None:
    """`traced` gives the boundaries as they would be with no edits."""
    faces, boundaries = cadastre["faces"], cadastre["boundaries"]
    old = shapes_of(faces.earlier)
    rings, known = seg.around(old), segments_of(shapes_of(boundaries.earlier))
    drawn = [face for face in faces.usable if face.fresh & DRAWN]
    implied = [*_outlines(drawn, rings), *mend_seams(cadastre, rings, known, traced)]
    lines = [*boundaries.usable, *implied]
    steps = steps_of(shapes_of(lines), cadastre.atlas.pixels(lines))
    steps["settled"] = (either_way(steps, rings) != NOTHING) & (steps["face"] < len(lines) - len(implied))
    by_hand = np.array([bool((line.marks | line.fresh) & DRAWN) for line in lines], bool)
    steps["fresh"] = ~steps["settled"] & by_hand[steps["face"]]

    opened = rings["face"][either_way(rings, steps[steps["settled"]]) == NOTHING]
    shifted = shapes_of(face.was for face in drawn if face.was and SHAPE in face.fresh)
    vacated = np.append(shifted, shapes_of(faces.deleted))
    named = shapes_of(label for label in cadastre["labels"].usable if label.fresh & DRAWN)
    homeless = np.delete(named, shapely.STRtree(old).query(named, "intersects")[0])
    if not (
        len(opened) or len(homeless) or len(vacated) or drawn or any(line.fresh & DRAWN for line in lines)
    ):
        return
    causes = np.concatenate([seg.as_lines(steps[~steps["settled"]]), shapes_of(drawn), vacated])
    reach = OVERSHOOT_PX * steps["pixel"].max(initial=cadastre.pixel)
    affected = np.isin(
        np.arange(len(old)), [*opened, *shapely.STRtree(old).query(causes, "dwithin", reach)[1]]
    )
    untouched = {face for face, reached in zip(faces.earlier, affected, strict=True) if not reached}
    present = [face for face in faces.usable if face.was not in untouched or face.fresh & DRAWN]

    near = np.append(affected, True)[sides_of(steps, rings)].any(axis=1) | ~steps["settled"]
    enclosure = Enclosure(
        old, affected, valid_shapes(present), valid_shapes(drawn), shifted, homeless, cadastre.pixel
    )
    closed, polygons = enclosure.close(steps[near & ~_abandoned(steps, vacated, present, old[~affected])])

    for face, is_closed in zip(present, covered(valid_shapes(present), polygons), strict=True):
        if not is_closed:
            cadastre.tell(EFFECT, face, "The face that was here is gone, since its boundary is open.")
    new = succeed(cadastre, "faces", present, polygons)
    _class_new_faces(new, closed[~closed["settled"]], lines)
    divide(cadastre, lines, steps, np.concatenate([closed, steps[~near]]))


def _outlines(drawn: list[Feature], rings: seg.Segments) -> Iterator[Feature]:
    """What a person drew in a face's outline counts as a boundary."""
    for face, shape in zip(drawn, valid_shapes(drawn), strict=True):
        own = seg.around(shapely.get_parts(shape))
        if len(own := own[either_way(own, rings) == NOTHING]):
            line = Feature(merged(own), {"sheet": face["sheet"]})
            line.edit(NEW)
            yield line


def _abandoned(steps: seg.Segments, vacated: Geometries, present: list[Feature], others: Geometries) -> Mask:
    """The steps that no face has any more, since theirs were reshaped, merged or deleted."""
    reaches = seg.ON_LINE * steps["pixel"]
    abandoned: Mask = steps["settled"] & lie_on(steps, vacated, reaches)
    outlines = shapely.boundary(np.append(shapes_of(present), others))
    abandoned[abandoned] = ~lie_on(steps[abandoned], outlines, reaches[abandoned])
    return abandoned


def _class_new_faces(faces: list[Feature], drawn: seg.Segments, lines: list[Feature]) -> None:
    """What a building's line cuts off is a building, and new ground is unbuilt."""
    of_building = np.array(["kind" in line.fresh and line["kind"] == "building" for line in lines], bool)
    for face in faces:
        if not face.fid and "class" not in face.marks:
            own = drawn["face"][either_way(drawn, seg.around(shapes_of([face]))) != NOTHING]
            if len(own) and of_building[own].all():
                face.values["class"] = "building"
        if not face["class"] and "class" not in face.marks:
            face.values["class"] = "unbuilt"
