"""Puts the labels in their faces."""

import cmath
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints
from bornage.legend import Ink
from bornage.ocr import FOUND_SCORE, Label, Reading
from bornage.vectorization.coverage import NOTHING

SURE_NUMBER = 0.8
"""Only labels this sure have a say in where boundaries and the margin are."""
SURE_READING = 0.15
OVERFLOW_HEIGHTS = 0.6
"""The centre of a number that is too large for its face lies no farther outside it."""


@dataclass(frozen=True)
class PlacedLabel:
    """A label, with the face that it names."""

    place: shapely.Point
    face: int
    height_px: float
    ink: Ink
    readings: tuple[Reading, ...]
    score: float


def sure_numbers(labels: Sequence[Label]) -> list[Label]:
    """Returns the labels that are clearly numbers."""
    return [
        label for label in labels if label.score >= SURE_NUMBER and label.readings[0].score >= SURE_READING
    ]


def faces_of(labels: Sequence[Label], faces: Geometries) -> Ints:
    """Returns the face that holds each label's centre, or `NOTHING`."""
    holder = np.full(len(labels), NOTHING)
    face, label = shapely.STRtree(centres_of(labels)).query(faces, predicate="intersects")
    holder[label] = face
    return holder


def rivals(labels: Sequence[Label], holder: Ints) -> dict[tuple[int, bool], list[int]]:
    """Returns the labels of one colour that share a face and read differently, by face and redness."""
    groups = defaultdict(list)
    for index, (label, face) in enumerate(zip(labels, holder.tolist(), strict=True)):
        if face != NOTHING and label.score >= FOUND_SCORE:
            groups[face, label.ink == Ink.RED].append(index)
    return {
        key: group for key, group in groups.items() if len({labels[i].readings[0].text for i in group}) > 1
    }


def place_labels(labels: Sequence[Label], faces: Geometries) -> tuple[PlacedLabel, ...]:
    """Gives each label its face. One that shares it moves to an empty face that it overflows from."""
    centres, holder, tree = centres_of(labels), faces_of(labels, faces), shapely.STRtree(faces)
    taken = {
        (face, label.ink == Ink.RED)
        for label, face in zip(labels, holder.tolist(), strict=True)
        if label.score >= FOUND_SCORE
    }
    for (_, red), group in rivals(labels, holder).items():
        moves = [
            (faces[face].distance(centres[index]), index, face)
            for index in group
            for face in tree.query(
                centres[index], "dwithin", OVERFLOW_HEIGHTS * labels[index].height_px
            ).tolist()
        ]
        staying = set(group)
        for _, index, face in sorted(moves):
            if len(staying) > 1 and index in staying and (face, red) not in taken:
                holder[index] = face
                staying.remove(index)
                taken.add((face, red))
    return tuple(
        PlacedLabel(centre, face, label.height_px, label.ink, label.readings, label.score)
        for label, centre, face in zip(labels, centres, holder.tolist(), strict=True)
    )


def labels_on_map(
    labels: Sequence[PlacedLabel], to_map: Callable[[Floats], Floats]
) -> tuple[PlacedLabel, ...]:
    """Returns labels in map coordinates, with their angles counter-clockwise from the map's x axis."""
    centres = shapely.get_coordinates([label.place for label in labels])
    places = to_map(centres)
    rights, ups = ((to_map(centres + step) - places) @ (1, 1j) for step in np.array([(1, 0), (0, -1)]))

    def turned(reading: Reading, right: complex, up: complex) -> Reading:
        angle = math.radians(reading.angle_deg)
        way = right * math.cos(angle) + up * math.sin(angle)
        return replace(reading, angle_deg=math.degrees(cmath.phase(way)))

    return tuple(
        replace(label, place=place, readings=tuple(turned(reading, right, up) for reading in label.readings))
        for label, place, right, up in zip(
            labels, shapely.points(places), rights.tolist(), ups.tolist(), strict=True
        )
    )


def centres_of(labels: Sequence[Label]) -> Geometries:
    """Returns the centre of each label as a point."""
    centres: Geometries = shapely.points(np.reshape([(label.x, label.y) for label in labels], (-1, 2)))
    return centres


def axes_of(labels: Sequence[Label]) -> tuple[Geometries, Floats]:
    """Returns the line through each label from its first digit's middle to its last's, and its height."""
    x, y, angle_deg, height_px, length_px = np.reshape(
        [(each.x, each.y, each.angle_deg, each.height_px, each.length_px) for each in labels], (-1, 5)
    ).T
    turn, centres = np.radians(angle_deg), np.column_stack([x, y])
    reach = np.column_stack([np.cos(turn), -np.sin(turn)]) * (length_px - height_px).clip(1)[:, None] / 2
    return shapely.linestrings(np.stack([centres - reach, centres + reach], axis=1)), height_px
