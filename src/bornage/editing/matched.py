"""Runs the matching stage on the features of a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats, Geometries, Ints
from bornage.editing.cadastre import Cadastre
from bornage.editing.features import MARK_FIELD, NEW, Feature, shapes_of
from bornage.editing.linework import either_way, segments_of, sides_of
from bornage.editing.writing import Scribe
from bornage.ingestion import Sheet
from bornage.inputs.tables import commune_key
from bornage.layers import FACE_CLASSES, Layers
from bornage.legend import Cover, Ink
from bornage.matching.assembly import SHEETS_SEPARATOR, Part, assemble
from bornage.matching.mosaic import segments as seg
from bornage.matching.numbers.index import NumberIndex
from bornage.matching.numbers.numbering import number_faces, with_doubts
from bornage.matching.review import review_layers
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph

HOOK_PX = 6
"""An edge keeps its hook while it stays this near."""
_COVERS = {name: Cover[name.upper()] for name in FACE_CLASSES}
_INKS = {ink.name.lower(): ink for ink in Ink}


@dataclass(frozen=True)
class Matched:
    faces: list[Feature]
    edges: list[Feature]
    """The boundaries that part faces."""
    graph: SheetGraph
    parcel_of_face: Ints
    layers: dict[str, list[Feature]]
    """What matching makes of them. Its faces and boundaries are in the same order."""


def match_features(
    cadastre: Cadastre,
    near: Sequence[Sheet],
    scribe: Scribe,
    faces: list[Feature],
    lines: list[Feature],
    labels: list[Feature],
) -> Matched:
    """The result is exact on the sheets `near`, whose tracing is read."""
    atlas, shapes = cadastre.atlas, shapes_of(faces)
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
        _hooks(cadastre, near, edges),
        (),
    )
    writing, claimed = scribe.writing(labels, shapes)
    numbered = np.array([bool(face["parcel_number"] or face["second_number"]) for face in faces], bool)
    classed = np.array(["class" in face.marks for face in faces], bool)
    public = np.where(classed, graph.public, np.isin(graph.covers, (Cover.ROAD, Cover.WATER)) & ~numbered)
    public[claimed] = False

    communes = [atlas.sheet_of(face).commune for face in faces]
    for number in writing.numbers["parcel"]:
        if number.label.face != NOTHING:
            communes[number.label.face] = atlas.sheets[number.sheet].commune
    keys = np.array([*(commune_key(each or "") for each in communes), ""])[sides]
    pairs = np.sort(sides) @ (len(faces) + 1, 1)
    parted = np.isin(pairs, pairs[[_typed_kind(edge) == "parcel" for edge in edges]])
    parted |= keys[:, 0] != keys[:, 1]
    numbering = with_doubts(graph, number_faces(graph.parted(parted), writing, public))

    sheets = [_sheets(cadastre, face) for face in faces]
    part = Part(
        graph, numbering, numbering.parcels, np.ones(len(faces), bool), sheets, communes, cadastre.sheets[0]
    )
    ledger = NumberIndex(cadastre.sheets, atlas.references.register)
    ledger.add(numbering)
    doubts = [(_showing(cadastre, sheet, doubt), doubt) for sheet, doubt in part.doubts]
    doubts += [(sheet, doubt) for sheet, own in ledger.doubts() for doubt in own]
    layers = as_features([assemble(part), *review_layers(doubts)])
    return Matched(faces, edges, graph, numbering.parcels.of_face, layers)


def as_features(parts: Iterable[Layers]) -> dict[str, list[Feature]]:
    layers: dict[str, list[Feature]] = {"review": [], "border_points": []}
    for part in parts:
        for name, layer in part.items():
            layers[name] = [*layers.get(name, []), *_features(layer)]
    return layers


def _features(layer: GeoDataFrame) -> list[Feature]:
    names = [name for name in layer.columns if name not in ("geometry", MARK_FIELD)]
    rows = zip(*(layer[name].to_numpy(object, na_value=None).tolist() for name in names), strict=True)
    shapes = layer.geometry.to_numpy()
    return [
        Feature(shape, dict(zip(names, row, strict=True))) for shape, row in zip(shapes, rows, strict=True)
    ]


def _edges(lines: list[Feature], faces: Geometries) -> tuple[list[Feature], Ints]:
    """The lines that run between two faces from end to end, each once, and those faces."""
    steps = segments_of(shapes_of(lines))[::-1]
    sides = sides_of(steps, seg.around(faces))
    repeated = steps["face"][either_way(steps, steps)] != steps["face"]
    idle = steps["face"][(sides[:, 0] == sides[:, 1]) | repeated]
    line, first = np.unique(steps["face"], return_index=True)
    used = ~np.isin(line, idle) & (shapely.get_num_geometries(shapes_of(lines)[line]) == 1)
    return [lines[index] for index in line[used]], sides[first[used]]


def _typed_kind(edge: Feature) -> str | None:
    return edge["kind"] if "kind" in edge.marks else None


def _hooks(cadastre: Cadastre, near: Sequence[Sheet], edges: list[Feature]) -> Floats:
    """A boundary that a person calls no parcel's ties its faces, as a hook does."""
    hooks = np.array([_typed_kind(edge) in ("building", "other") for edge in edges], float)
    traced = np.flatnonzero([NEW not in edge.marks for edge in edges])
    tree = shapely.STRtree(shapes_of(edges)[traced])
    for sheet in near if len(traced) else ():
        graph = cadastre.atlas.prepared(sheet.name).graph
        middles = shapely.line_interpolate_point(graph.edges, 0.5, normalized=True)
        (hook, edge), apart = tree.query_nearest(middles, return_distance=True, all_matches=False)
        same = apart < np.minimum(
            HOOK_PX * cadastre.atlas.pixel([sheet]), shapely.length(graph.edges[hook]) / 4
        )
        np.maximum.at(hooks, traced[edge[same]], graph.hooks[hook[same]])
    return hooks


def _showing(cadastre: Cadastre, sheet: Sheet, doubt: ReviewItem) -> Sheet:
    """A doubt that lies in no face was given to the first sheet."""
    return (
        next(iter(cadastre.under(np.array([doubt.place]))), sheet) if sheet is cadastre.sheets[0] else sheet
    )


def _sheets(cadastre: Cadastre, face: Feature) -> tuple[Sheet, ...]:
    known = cadastre.atlas.sheets
    others = (known[name] for name in str(face["sheets"]).split(SHEETS_SEPARATOR) if name in known)
    return cadastre.atlas.sheet_of(face), *others
