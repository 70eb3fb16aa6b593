"""The labels as matching needs them, and the numbers that were typed into polygons as labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Geometries
from bornage.editing.cadastre import Cadastre
from bornage.editing.features import NEW, Feature, shapes_of
from bornage.editing.heirs import valid_shapes
from bornage.ingestion import Sheet
from bornage.inputs.numerals import numeral_of
from bornage.legend import Ink
from bornage.matching import Prepared
from bornage.matching.mosaic.cells import holders
from bornage.matching.mosaic.origin import Origin
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import SERIES, ChosenReadings, Series
from bornage.ocr import Reading
from bornage.vectorization import NOTHING, PlacedLabel

NUMBER_FIELDS: dict[str, dict[str, Series]] = {
    "faces": {"parcel_number": "parcel", "second_number": "second", "building_number": "building"},
    "parcels": {"number": "parcel", "second_number": "second"},
    "buildings": {"parcel_number": "parcel", "number": "building"},
}
SECOND = "second_number"
"""The mark of a label that was typed as one."""
BY_HAND = {"method": "manual", "score": 1.0}
SAME_PLACE_PX = 0.1
INSIDE_PX = 3
"""How far a number that is too large for its face is taken into it."""


@dataclass(frozen=True)
class Typed:
    """A number that was typed into a polygon's field."""

    feature: Feature
    shape: shapely.Geometry
    series: Series
    text: str | None
    old_text: str | None


def typed_numbers(cadastre: Cadastre) -> Iterator[Typed]:
    for layer, fields in NUMBER_FIELDS.items():
        for feature in cadastre[layer].usable:
            for name in sorted(feature.fresh & fields.keys()):
                if not (shape := valid_shapes([feature])[0]).is_empty:
                    text = feature[name] and str(feature[name])
                    yield Typed(
                        feature, shape, fields[name], text, feature.was[name] if feature.was else None
                    )


class Scribe:
    """Knows how the labels of some sheets were read. Any other label is taken as it stands."""

    def __init__(self, cadastre: Cadastre, sheets: Sequence[Sheet]) -> None:
        self._cadastre = cadastre
        self._read = {sheet.name: _Read(cadastre.atlas.prepared(sheet.name)) for sheet in sheets}
        faces, labels = cadastre["faces"].earlier, cadastre["labels"].earlier
        self._second_inks = {
            (label["sheet"], label["colour"] == "red")
            for label, face in zip(labels, holders(shapes_of(labels), shapes_of(faces)).tolist(), strict=True)
            if face != NOTHING
            and label["colour"]
            and faces[face]["parcel_number"] != label["text"] == faces[face][SECOND]
        }

    def writing(self, labels: Sequence[Feature], faces: Geometries) -> tuple[ChosenReadings, list[int]]:
        """Also the faces in which a person has put a number."""
        labels = sorted((each for each in labels if each["text"]), key=lambda each: bool(each.marks))
        choices, anchors = zip(*map(self._choice, labels), strict=True) if labels else ((), ())
        written: dict[Series | None, list[Choice]] = {series: [] for series in (*SERIES, None)}
        claimed = []
        for label, choice, face in zip(
            labels, choices, holders(np.array(anchors, object), faces).tolist(), strict=True
        ):
            series = self._series(label)
            if series or not label.marks:
                written[series].append(replace(choice, label=replace(choice.label, face=face)))
            if series and label.marks and face != NOTHING:
                claimed.append(face)
        return ChosenReadings({series: written[series] for series in SERIES}, written[None], []), claimed

    def write(self, typed: Typed) -> None:
        """Retypes the labels that gave the old number, or else adds one."""
        layer = self._cadastre["labels"]
        own = [label for label in layer.usable if label["text"] and self._series(label) == typed.series]
        near = shapely.dwithin(typed.shape.envelope, shapes_of(own), np.sqrt(typed.shape.area))
        own = [
            own[index]
            for index in np.flatnonzero(near)
            if typed.shape.intersects(self._choice(own[index])[1])
        ]
        for label in own:
            if not label.fresh and _same(label["text"], typed.old_text):
                label.values |= {"text": typed.text, **BY_HAND} if typed.text else {"role": "other"}
                label.edit("text" if typed.text else "role")
        if same := [label for label in own if typed.text and _same(label["text"], typed.text)]:
            same[0].edit(*() if same[0].marks else ["text"])
        elif typed.text:
            role = "building" if typed.series == "building" else "parcel"
            values = {"sheet": typed.feature["sheet"], "text": typed.text, "role": role, **BY_HAND}
            layer.features.append(label := Feature(typed.shape.point_on_surface(), values))
            label.edit(NEW, *[SECOND] * (typed.series == "second"))

    def _series(self, label: Feature) -> Series | None:
        if label["role"] != "parcel":
            return "building" if label["role"] == "building" else None
        by_ink = label["colour"] and (label["sheet"], label["colour"] == "red") in self._second_inks
        return "second" if by_ink or SECOND in label.marks else "parcel"

    def _choice(self, label: Feature) -> tuple[Choice, shapely.Point]:
        """With the place by which it finds its face."""
        sheet, text = self._cadastre.atlas.sheet_of(label), str(label["text"])
        read = self._read.get(sheet.name)
        choice, anchor = (read and read.at(label.shape)) or (None, label.shape)
        if choice and not label.marks and choice.reading.text == text:
            score = (
                label["score"]
                if abs((label["score"] or choice.score) - choice.score) > 1e-3
                else choice.score
            )
            return replace(choice, score=score, label=replace(choice.label, place=label.shape)), anchor
        listed = self._cadastre.atlas.references.register.of(sheet.commune) if label.marks else None
        unlisted = bool(listed and label["role"] == "parcel" and numeral_of(text) not in listed)
        reading, score = Reading(text, 1.0), 1.0 if label.marks else label["score"] or 1.0
        placed = PlacedLabel(label.shape, NOTHING, 0, Ink.BLACK, (reading,), 0)
        return Choice(placed, reading, score, 1, surprising=unlisted, sheet=sheet.name), anchor


class _Read:
    def __init__(self, prepared: Prepared) -> None:
        self._prepared, writing = prepared, prepared.writing
        self._choices = [*(each for own in writing.numbers.values() for each in own), *writing.others]
        self._tree = KDTree(shapely.get_coordinates([each.label.place for each in self._choices]))
        self._pixel = Origin.of(prepared.sheet).pixel

    def at(self, place: shapely.Point) -> tuple[Choice, shapely.Point] | None:
        """A number may name a face that it overflows from, or lie beyond its sheet's limit."""
        apart, index = self._tree.query(place.coords[0])
        if apart > SAME_PLACE_PX * self._pixel:
            return None
        choice, valid = self._choices[index], self._prepared.valid
        if choice.label.face != NOTHING:
            face = self._prepared.graph.faces[choice.label.face]
            if (
                not (face.intersects(place) and valid.intersects(place))
                and not (face := face & valid).is_empty
            ):
                return choice, (
                    face & place.buffer(face.distance(place) + INSIDE_PX * self._pixel)
                ).point_on_surface()
        return choice, place


def _same(text: object, other: object) -> bool:
    return other is not None and numeral_of(str(text)) == numeral_of(str(other))
