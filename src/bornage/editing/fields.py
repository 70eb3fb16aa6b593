"""Reads the fields that a person has filled in, completes them, and tells of those that make no sense."""

import numpy as np

from bornage.editing.cadastre import UNUSED, Cadastre
from bornage.editing.features import DRAWN, NEW, SHAPE, Feature, outline_keys, shapes_of
from bornage.editing.writing import BY_HAND
from bornage.inputs.numerals import parse_numeral
from bornage.layers import BORDER_POINT_CATEGORIES, SCHEMAS, UNDETERMINED
from bornage.matching.border_points.categories import name_columns

CHOSEN = {"faces": "class", "boundaries": "kind", "labels": "role", "border_points": "category"}
MARKED = (*CHOSEN, "parcels", "buildings")


def complete(cadastre: Cadastre) -> None:
    for layer, name in CHOSEN.items():
        for feature in cadastre[layer].features:
            if feature.fresh and str(feature[name]).lower() in SCHEMAS[layer].fields[name].choices:
                feature.values[name] = feature[name].lower()
    _complete_labels(cadastre["labels"].usable)
    for point in cadastre["border_points"].usable:
        if point.fresh & {NEW, "category"}:
            name_point(point, cadastre)
    _pass_buildings_on(cadastre)


def _complete_labels(labels: list[Feature]) -> None:
    """A number that was typed names something, even over a reading that was not used."""
    built = {
        (each["sheet"], each["colour"]) for each in labels if each["role"] == "building" and not each.marks
    }
    for label in labels:
        if label.fresh & {NEW, "text"} and label["text"]:
            label.values |= BY_HAND
            if not label["role"] or (label["role"] == "other" and not label.marks & {NEW, "role"}):
                role = "building" if (label["sheet"], label["colour"]) in built else "parcel"
                label.values["role"] = role if parse_numeral(str(label["text"])) else "other"


def name_point(point: Feature, cadastre: Cadastre) -> None:
    """Fills in what follows from the category that a person gave it."""
    point.values["category"] = category = point["category"] or UNDETERMINED
    if category in BORDER_POINT_CATEGORIES:
        names = name_columns(np.array([category]), cadastre.atlas.settings.markers)
        values = {name: column[0] for name, column in names.items()} | BY_HAND | {"reason": None}
        point.values |= {name: value for name, value in values.items() if name not in point.marks}


def tell_of_nonsense(cadastre: Cadastre) -> None:
    for layer in MARKED:
        name = CHOSEN.get(layer, "sheet")
        choices = SCHEMAS[layer].fields[name].choices
        for feature in cadastre[layer].features:
            if feature.shape is None:
                kind = SCHEMAS[layer].geometry_type.removeprefix("Multi").removesuffix("String").lower()
                message = f"Feature {feature.fid} of {layer} has no {kind}, so it was not used."
                cadastre.tell(UNUSED, feature, message)
            elif not feature.marks:
                continue
            elif layer == "labels" and not feature["text"]:
                cadastre.tell(UNUSED, feature, "This label has no text, so it was not used.")
            elif choices and feature[name] not in choices and (feature[name] or layer != "boundaries"):
                message = (
                    f"The {name} {feature[name] or ''!r} was not used: it is one of {', '.join(choices)}."
                )
                cadastre.tell(UNUSED, feature, message)


def tell_of_sheets(cadastre: Cadastre) -> None:
    for feature in cadastre["sheets"].usable:
        sheet = cadastre.atlas.sheet_of(feature)
        for name, used in (("scale", sheet.scale), ("commune", sheet.commune)):
            if feature[name] not in (None, used):
                message = f"The {name} typed into sheets was not used: give it to --update with --sheets."
                cadastre.tell(UNUSED, feature, message)


def _pass_buildings_on(cadastre: Cadastre) -> None:
    """A building is a face: drawing, reshaping or deleting it does the same to that, or to its class."""
    buildings, faces = cadastre["buildings"], cadastre["faces"]
    drawn = [building for building in buildings.usable if building.fresh & DRAWN]
    if not (drawn or buildings.deleted):
        return
    plain = [face for face in faces.usable if not face.fresh & DRAWN]
    by_outline = dict(zip(outline_keys(shapes_of(plain)), plain, strict=True))
    for key in outline_keys(shapes_of(buildings.deleted)):
        if (face := by_outline.get(key)) and "class" not in face.fresh:
            face.values["class"] = "unbuilt"
            face.edit("class")
    for building in drawn:
        was = building.was if SHAPE in building.fresh else None
        if was and (face := by_outline.pop(outline_keys([was.shape])[0], None)):
            face.shape = building.shape
            face.edit(SHAPE)
        else:
            faces.features.append(
                face := Feature(building.shape, {"sheet": building["sheet"], "class": "building"})
            )
            face.edit(NEW, "class")
