"""Numbers and groups the edited faces, with the code that matched the unedited ones.

That runs twice, with the edits and without them. Only what differs between the two is taken over, so
whatever no edit reaches stays exactly as it was matched.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints
from bornage.correspondence import MOST, overlaps
from bornage.editing.fields import NUMBER_FIELDS, apply_in_order, with_edits
from bornage.editing.linework import either_way, segments_of, sides_of
from bornage.editing.window import EFFECT, KEPT, UNUSED, Window, is_public
from bornage.ingestion import Sheet
from bornage.inputs.numerals import numeral_of, parse_numeral
from bornage.inputs.tables import commune_key
from bornage.layers import FACE_CLASSES
from bornage.legend import Cover, Ink
from bornage.matching import PlacedSheet
from bornage.matching.assembly import SHEETS_SEPARATOR, Part
from bornage.matching.confidence.assessment import assessed
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.cells import holders
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import SERIES, ChosenReadings, Series, number_faces, with_review_items
from bornage.matching.precision import pixel_side
from bornage.matching.review import review_layers
from bornage.ocr import Reading
from bornage.storage.features import (
    MARK_FIELD,
    NEW,
    REBUILT,
    SHAPE,
    Feature,
    as_features,
    is_congruent,
    shape_keys,
    shapes_of,
    valid_shapes,
)
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph
from bornage.vectorization.graph import PUBLIC_AREAS

SECOND = "second_number"
"""The mark of a label that was typed as one."""
ROLES = {"parcel": "parcel", "inferred": "parcel", "building": "building"}
"""What a label of each role numbers."""
BY_HAND = {"method": "manual", "score": 1.0}
LABEL_PX = 12
"""Two tracings put the centre of one label this far apart at most."""
SAME_PLACE_PX = 0.1
INSIDE_PX = 3
"""How far a number that is too large for its face is taken into it."""
HOOK_PX = 6
"""An edge keeps its hook while it stays this near."""
OF_THE_SHAPE = {"sheet", "area_m2", MARK_FIELD}
"""The fields that a parcel keeps while it keeps its shape."""
_COVERS = {name: Cover[name.upper()] for name in FACE_CLASSES}
_INKS = {ink.name.lower(): ink for ink in Ink}


class _Readings:
    """Knows how the labels of one sheet were read."""

    def __init__(self, placed: PlacedSheet) -> None:
        self._placed, self._pixel = placed, pixel_side(placed.sheet)
        self._choices: list[tuple[Choice, Series | None]] = [
            *((each, series) for series, own in placed.readings.numbers.items() for each in own),
            *((each, None) for each in placed.readings.others),
        ]
        self._tree = KDTree(shapely.get_coordinates([each.label.place for each, _ in self._choices]))
        self.inks = {
            series: {each.label.ink for each in own} for series, own in placed.readings.numbers.items()
        }

    def at(self, place: shapely.Point) -> tuple[Choice, Series | None, shapely.Point] | None:
        """Return the reading at a place, its series, and the point by which it finds its face.

        A number may name a face that it overflows from, or lie beyond its sheet's limit.
        """
        apart, index = self._tree.query((place.x, place.y))
        if apart > SAME_PLACE_PX * self._pixel:
            return None
        (choice, series), valid = self._choices[index], self._placed.valid
        face = None if choice.label.face == NOTHING else self._placed.graph.faces[choice.label.face]
        if face and not (face.intersects(place) and valid.intersects(place)) and (face := face & valid):
            place = (face & place.buffer(face.distance(place) + INSIDE_PX * self._pixel)).point_on_surface()
        return choice, series, place

    def is_of(self, series: Series, label: Feature) -> bool:
        """Return whether a label has an ink that only this series has."""
        return _INKS.get(label["colour"]) in self.inks[series] - self.inks["parcel"]


@dataclass(frozen=True)
class Numbered:
    """Holds what matching makes of some faces, boundaries and labels."""

    faces: list[Feature]
    edges: list[Feature]
    """The boundaries that part faces."""
    graph: SheetGraph
    parcel_of_face: Ints
    layers: dict[str, list[Feature]]
    """Its faces and boundaries are in the same order as those that were given."""


class Numberer:
    """Runs the matching stage on the features of a window."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._readings: dict[str, _Readings] = {}
        self._choices: dict[Feature, tuple[Choice, Series | None, shapely.Point]] = {}

    def edited_labels(self) -> list[Feature]:
        """Return the labels after their operations. A number that was typed names something."""
        window, reach = self._window, LABEL_PX * self._window.pixel

        def mismatch(edited: Feature, label: Feature) -> float:
            share = float(edited.shape.distance(label.shape)) / reach
            return share if edited["text"] == label["text"] else (1 + share) / 2

        labels, kept = apply_in_order(
            window.matched["labels"], window.edits("labels"), _no_keys, mismatch, reach
        )
        for operation in kept:
            window.tell(KEPT, operation, "No label is read here any more. The one that you edited was kept.")
        return [
            self._completed(label) if label.marks & {NEW, "text"} and label["text"] else label
            for label in labels
        ]

    def number(self, faces: list[Feature], lines: list[Feature], labels: list[Feature]) -> Numbered:
        """Return the parcels, buildings, kinds of boundary and review items that follow from features."""
        window, shapes = self._window, shapes_of(faces)
        edges, sides = _edges(lines, shapes)
        drawn = [Ink.BLACK if edge.marks & {NEW, "kind", "colour"} else NOTHING for edge in edges]
        graph = SheetGraph(
            shapes,
            np.array([_COVERS.get(face["class"], Cover.UNBUILT) for face in faces], int),
            np.array([face["score"] if isinstance(face["score"], float) else np.nan for face in faces]),
            shapes_of(edges),
            sides,
            np.array([_INKS.get(edge["colour"], ink) for edge, ink in zip(edges, drawn, strict=True)], int),
            np.ones(len(edges)),
            self._hooks_of(edges),
            (),
        )
        readings, claimed = self._readings_of(labels, shapes)
        public = np.array([self._is_public(face) for face in faces], bool)
        public[claimed] = False

        sheets = [self._sheets_of(face) for face in faces]
        communes = [own[0].commune for own in sheets]
        for number in readings.numbers["parcel"]:
            if number.label.face != NOTHING:
                communes[number.label.face] = window.sheets.stored[number.sheet].sheet.commune
        keys = np.array([*(commune_key(each or "") for each in communes), ""])[sides]
        pairs = np.sort(sides) @ (len(faces) + 1, 1)
        parted = np.isin(pairs, pairs[[_typed_kind(edge) == "parcel" for edge in edges]])
        parted |= keys[:, 0] != keys[:, 1]
        numbering = with_review_items(graph, number_faces(graph.parted(parted), readings, public))

        home = window.sheets.named(window.scope) or window.sheets.first
        part = Part(graph, numbering, numbering.parcels, np.ones(len(faces), bool), sheets, communes, home)
        made, items = assessed(part, window.evidence, is_edited=True)
        items = [(window.sheet(None, item.place) if own is home else own, item) for own, item in items]
        layers = as_features([made, *review_layers(items)], window.scope)
        return Numbered(faces, edges, graph, numbering.parcels.of_face, layers)

    def _read(self, label: Feature) -> tuple[Sheet, _Readings]:
        sheet = self._window.sheet(label["sheet"], label.shape)
        if sheet.name not in self._readings:
            self._readings[sheet.name] = _Readings(self._window.placed(sheet.name))
        return sheet, self._readings[sheet.name]

    def _completed(self, label: Feature) -> Feature:
        role = "parcel" if label["role"] == "inferred" else label["role"]
        if not role or (role == "other" and not label.marks & {NEW, "role"}):
            named = "building" if self._read(label)[1].is_of("building", label) else "parcel"
            role = named if parse_numeral(str(label["text"])) else "other"
        return label.having(BY_HAND | {"role": role})

    def _readings_of(self, labels: Sequence[Feature], faces: Geometries) -> tuple[ChosenReadings, list[int]]:
        """Return the labels as matching takes them, and the faces in which a person has put a number."""
        labels = sorted((each for each in labels if each["text"]), key=lambda each: bool(each.marks))
        for label in labels:
            self._choices[label] = self._choices.get(label) or self._choice(label)
        found = [self._choices[label] for label in labels]
        written: dict[Series | None, list[Choice]] = {series: [] for series in (*SERIES, None)}
        claimed, holder = [], holders(np.array([anchor for *_, anchor in found], object), faces)
        for label, (choice, series, _), face in zip(labels, found, holder.tolist(), strict=True):
            if series or not label.marks:
                written[series].append(replace(choice, label=replace(choice.label, face=face)))
            if series and label.marks and face != NOTHING:
                claimed.append(face)
        return ChosenReadings({series: written[series] for series in SERIES}, written[None], []), claimed

    def _choice(self, label: Feature) -> tuple[Choice, Series | None, shapely.Point]:
        (sheet, readings), text = self._read(label), str(label["text"])
        choice, was, anchor = readings.at(label.shape) or (None, None, label.shape)
        series: Series | None = "building" if label["role"] == "building" else None
        if ROLES.get(label["role"]) == "parcel":
            is_second = was == "second" if was in ("parcel", "second") else readings.is_of("second", label)
            series = "second" if is_second or SECOND in label.marks else "parcel"
        if choice and not label.marks and choice.reading.text == text:
            score = label["score"] if abs((label["score"] or choice.score) - choice.score) > 1e-3 else None
            read = replace(
                choice, score=score or choice.score, label=replace(choice.label, place=label.shape)
            )
            return read, series, anchor
        listed = self._window.sheets.references.register.of(sheet.commune) if label.marks else None
        unlisted = bool(listed and label["role"] == "parcel" and numeral_of(text) not in listed)
        reading, score = Reading(text, 1.0), 1.0 if label.marks else label["score"] or 1.0
        placed = PlacedLabel(label.shape, NOTHING, 0, Ink.BLACK, (reading,), 0)
        return Choice(placed, reading, score, 1, surprising=unlisted, sheet=sheet.name), series, anchor

    def _is_public(self, face: Feature) -> bool:
        if "class" not in face.marks or face["class"] not in ("road", "water"):
            return is_public(face)
        traced = self._window.placed(self._window.sheet(face["sheet"], face.shape).name).graph.faces
        return bool(face.shape.area > PUBLIC_AREAS * np.median(shapely.area(traced) if len(traced) else 0))

    def _sheets_of(self, face: Feature) -> tuple[Sheet, ...]:
        others = map(self._window.sheets.named, str(face["sheets"]).split(SHEETS_SEPARATOR))
        return self._window.sheet(face["sheet"], face.shape), *filter(None, others)

    def _hooks_of(self, edges: list[Feature]) -> Floats:
        """Return each edge's traced hook. A boundary that a person calls no parcel's ties its faces too."""
        hooks = np.array([_typed_kind(edge) in ("building", "other") for edge in edges], float)
        traced = np.flatnonzero([NEW not in edge.marks for edge in edges])
        tree = shapely.STRtree(shapes_of(edges)[traced])
        for name in {edges[index]["sheet"] for index in traced} & self._window.sheets.stored.keys():
            placed = self._window.placed(name)
            graph = placed.graph
            middles = shapely.line_interpolate_point(graph.edges, 0.5, normalized=True)
            reach = HOOK_PX * pixel_side(placed.sheet)
            (hook, edge), apart = tree.query_nearest(middles, reach, return_distance=True, all_matches=False)
            same = apart < shapely.length(graph.edges[hook]) / 4
            np.maximum.at(hooks, traced[edge[same]], graph.hooks[hook[same]])
        return hooks


def _no_keys(_: Feature) -> list[Hashable]:
    return []


def _edges(lines: list[Feature], faces: Geometries) -> tuple[list[Feature], Ints]:
    """Return the lines that run between two faces from end to end, each once, and those faces."""
    steps = segments_of(shapes_of(lines))[::-1]
    sides = sides_of(steps, seg.around(faces))
    repeated = steps["face"][either_way(steps, steps)] != steps["face"]
    idle = steps["face"][(sides[:, 0] == sides[:, 1]) | repeated]
    line, first = np.unique(steps["face"], return_index=True)
    used = ~np.isin(line, idle)
    return [lines[index] for index in line[used]], sides[first[used]]


def _typed_kind(edge: Feature) -> str | None:
    return edge["kind"] if "kind" in edge.marks else None


def differing(one: list[Feature], other: list[Feature], fields: Iterable[str]) -> list[Feature]:
    """Return the features of one list that the other lacks, going by their shapes and some fields."""

    def keys(features: list[Feature]) -> list[Hashable]:
        shapes = shape_keys(shapes_of(features))
        return [(key, *map(each.values.get, fields)) for key, each in zip(shapes, features, strict=True)]

    known = set(keys(other))
    return [feature for feature, key in zip(one, keys(one), strict=True) if key not in known]


def renumbered_faces(before: Numbered, after: Numbered) -> list[Feature]:
    """Return the edited faces with the numbers that the edits have changed."""
    fields = NUMBER_FIELDS["faces"]
    changed = set(differing(after.layers["faces"], before.layers["faces"], fields))
    return [
        face.rebuilt({name: new[name] for name in fields}) if new in changed else face
        for face, new in zip(after.faces, after.layers["faces"], strict=True)
    ]


def renumbered_lines(
    window: Window, lines: list[Feature], before: Numbered, after: Numbered
) -> list[Feature]:
    """Return the edited boundaries with the kinds that the edits have changed."""
    changed = set(differing(after.layers["boundaries"], before.layers["boundaries"], ["kind"]))
    owners, renewed = np.append(after.parcel_of_face, NOTHING)[after.graph.sides].tolist(), {}
    for edge, new, (left, right) in zip(after.edges, after.layers["boundaries"], owners, strict=True):
        if not (kind := _typed_kind(edge)):
            if new in changed or not edge["kind"]:
                renewed[edge] = edge.rebuilt({"kind": new["kind"]})
        elif kind == "parcel" and left == right != NOTHING:
            window.tell(
                UNUSED, edge, "The faces beside this parcel boundary are still tied by others around it."
            )
        elif kind in ("building", "other") and NOTHING != left != right != NOTHING:
            window.tell(UNUSED, edge, f"This boundary's kind is {kind}, but it parts two parcel numbers.")
    return [renewed.get(line, line) for line in lines]


def reassessed(parcels: list[Feature], others: list[Feature]) -> list[Feature]:
    """Return the parcels that the others lack, with their shape, their number and their confidence."""

    def key(parcel: Feature) -> Hashable:
        return frozenset(each for each in parcel.values.items() if each[0] not in OF_THE_SHAPE)

    alike: dict[Hashable, list[shapely.Geometry]] = defaultdict(list)
    for each in others:
        alike[key(each)].append(each.shape)
    changed = differing(
        parcels, others, {name for each in (*parcels, *others) for name in each.values} - OF_THE_SHAPE
    )
    return [
        each for each in changed if not any(is_congruent(each.shape, shape) for shape in alike[key(each)])
    ]


def regrouped(window: Window, layer: str, before: Numbered, after: Numbered) -> list[Feature]:
    """Return the parcels or the buildings: the matched ones, but for those that the edits have changed."""
    matched, made, earlier = window.matched[layer], after.layers[layer], before.layers[layer]
    fields = [*NUMBER_FIELDS[layer], "sheets", "commune"]
    judged = set(reassessed(made, earlier)) if layer == "parcels" else set()
    old, new = _overlapping(
        matched, made, [*differing(made, earlier, fields), *differing(earlier, made, fields), *judged]
    )

    def renewed(twin: Feature, each: Feature) -> Feature:
        names = (twin.values.keys() | each.values.keys()) - OF_THE_SHAPE if each in judged else ()
        changed = twin.rebuilt({name: each[name] for name in fields}, each.shape)
        return changed.having({name: each.values.get(name) for name in names})  # these leave no mark

    pairs = overlaps(shapes_of(new), shapes_of(old), least_share=MOST)
    twins = {new[one]: old[other] for one, other in zip(pairs.first, pairs.second, strict=True)}
    gone = set(old)
    return [each for each in matched if each not in gone] + [
        renewed(twin, each)
        if (twin := twins.get(each)) and is_congruent(each.shape, twin.shape)
        else each.having({MARK_FIELD: REBUILT})
        for each in new
    ]


def _overlapping(
    old: list[Feature], new: list[Feature], seeds: list[Feature]
) -> tuple[list[Feature], list[Feature]]:
    """Return those of two sets of polygons that overlap the seeds, or one another from there on."""
    shapes = valid_shapes([*old, *new])
    taken, front = np.zeros(len(shapes), bool), valid_shapes(seeds)
    while len(front):
        rest = np.flatnonzero(~taken)
        found = rest[np.unique(overlaps(front, shapes[rest]).second)]
        taken[found], front = True, shapes[found]
    return list(compress(old, taken)), list(compress(new, taken[len(old) :]))


def with_shaped_parcels(window: Window, parcels: list[Feature]) -> list[Feature]:
    """Return the parcels as a person drew, reshaped or deleted them. Their faces do not follow."""
    parcels, made = parcels.copy(), set(shape_keys(shapes_of(parcels)))
    operations = window.edits("parcels", "add", "move", "delete")
    deleted = []
    for each in operations:
        pairs = overlaps(valid_shapes([each.original]), valid_shapes(parcels), least_share=MOST).one_to_one()
        found = parcels[pairs.second[0]] if len(pairs.iou) else None
        if found and each.action == "delete" and (pairs.iou[0] > 0.95):
            parcels.remove(found)
            deleted += [] if found.marks else [found]
        elif each.action != "delete":
            is_same = found and (each.action == "move" or pairs.iou[0] > MOST)
            source = parcels.pop(parcels.index(found)) if found and is_same else each.original
            mark = NEW if each.action == "add" else SHAPE
            parcels.append(with_edits("parcels", source.having({}, each.shape), {}, [mark]))
    for parcel in deleted:
        window.tell(
            EFFECT, parcel, "A parcel was deleted here, but its faces stay. Delete those, or class them."
        )
    for parcel in parcels if operations else ():
        if parcel.marks & {NEW, SHAPE} and shape_keys(shapes_of([parcel]))[0] not in made:
            window.tell(
                UNUSED, parcel, "This parcel's shape does not reach its faces. Edit the boundaries instead."
            )
    return parcels
