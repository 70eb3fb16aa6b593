"""Keeps each label once, where two sheets show it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import shapely

from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.pieces import Note
from bornage.matching.numbers.review import SURE_READING
from bornage.vectorization import ReviewItem

SAME_PLACE_HEIGHTS = 0.5
"""Two sheets put the centre of one label this far apart at most, beyond their accuracy."""


def once_each(
    placed: list[tuple[int, Note]],
) -> tuple[list[tuple[int, Note]], list[tuple[Origin, ReviewItem]]]:
    """Of notes and their faces, those that stay, the most trusted first, and the conflicts among them."""
    placed = sorted(placed, key=lambda each: _trust(each[1]))
    places = np.array([note.choice.label.place for _, note in placed], object)
    reaches = [
        2 * note.origin.accuracy + SAME_PLACE_HEIGHTS * note.choice.label.height_px * note.origin.pixel
        for _, note in placed
    ]
    near = defaultdict(list)
    for one, other in shapely.STRtree(places).query(places, "dwithin", reaches).T.tolist():
        near[one].append(other)
    kept: dict[int, tuple[int, Note]] = {}
    in_face: dict[int, list[Note]] = defaultdict(list)
    doubts = []
    for index, (face, note) in enumerate(placed):
        copies = [
            kept[each][1] for each in near[index] if each in kept and kept[each][1].origin != note.origin
        ]
        rivals = [each for each in in_face[face] if each.origin != note.origin and each.series == note.series]
        if any(each.choice.numeral == note.choice.numeral for each in copies + rivals):
            continue
        if note.series and note.firm and (winner := next(iter(copies + rivals), None)):
            doubts.append((note.origin, _conflict(winner, note)))
            if copies or winner.origin.commune != note.origin.commune:
                continue
            score = min(note.choice.score, winner.choice.score) / 2
            note = replace(note, choice=replace(note.choice, score=score))
        elif copies or (note.series and rivals):
            continue
        kept[index] = face, note
        in_face[face].append(note)
    return list(kept.values()), doubts


def _trust(note: Note) -> tuple[bool, bool, bool, int, float, str]:
    sheet, score = note.origin.sheet, note.choice.score
    return not note.series, not note.firm, score < SURE_READING, sheet.scale or 0, -score, sheet.name


def _conflict(winner: Note, loser: Note) -> ReviewItem:
    first, second = (f"{note.origin.sheet.name} has {note.choice.reading.text}" for note in (winner, loser))
    message = f"The sheets differ on this number: {first}, which was taken, and {second}."
    return ReviewItem(loser.choice.label.place, "number_conflict", message, 0.4 + loser.choice.score / 2)
