"""Reads COCO and Pascal VOC files, whose labels are in the pixels of the images that they name."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapely

from bornage.errors import MAX_COORDINATE, TableError
from bornage.ingestion import Sheet
from bornage.ingestion.discovery import SCAN_SUFFIXES
from bornage.inputs.sheet_names import name_key
from bornage.objects.labels import CROWD, UNNAMED, ImageLabels, LabelSource, VectorLabels

KINDS = {".xml": "Pascal VOC", ".json": "COCO"}
SAME_ASPECT = 0.02
"""Labels that were drawn on a resized copy still fit. On one of other proportions they do not."""


@dataclass(frozen=True, eq=False)
class _ImageRecord:
    """Holds what a file says of one image."""

    file: Path
    image: PureWindowsPath
    """This class takes both kinds of slash."""
    size_px: tuple[float, float]
    objects: list[tuple[shapely.Geometry, str]]


class ImageAnnotations:
    """COCO and VOC labels, matched to images by name, and by folder where names are not enough."""

    def __init__(self, records: Iterable[_ImageRecord]) -> None:
        self._records: dict[str, list[_ImageRecord]] = defaultdict(list)
        self._taken: dict[_ImageRecord, Path] = {}
        self._rivals: dict[_ImageRecord, _ImageRecord] = {}
        for record in records:
            self._records[name_key(record.image.stem)].append(record)

    def on(self, sheet: Sheet) -> ImageLabels | None:
        """Return the labels of an image in its working pixels, or None if no file describes it."""
        if not (records := self._records.get(name_key(sheet.source.stem))):
            return None
        similarities = [_name_similarity(record, sheet.source) for record in records]
        record, *others = (
            record for record, like in zip(records, similarities, strict=True) if like == max(similarities)
        )
        if others:
            raise TableError(f"{sheet.source} is labelled twice, in {record.file} and in {others[0].file}")
        if (first := self._taken.setdefault(record, sheet.source)) != sheet.source:
            raise TableError(f"{record.file} could be for {first} or for {sheet.source}: rename one of them")
        self._rivals |= dict.fromkeys(records, record)
        scan_size = (sheet.scan_width_px, sheet.scan_height_px)
        width, height = record.size_px if min(record.size_px) > 0 else scan_size
        if not abs(width / height * scan_size[1] / scan_size[0] - 1) <= SAME_ASPECT:
            raise TableError(
                f"{record.file} was drawn on {width:g} × {height:g} px, "
                f"but {sheet.source} has {scan_size[0]} × {scan_size[1]}"
            )
        shapes = np.array([shape for shape, _ in record.objects], object)
        zoom = (sheet.width_px / width, sheet.height_px / height)
        names = np.array([name for _, name in record.objects], str)
        return ImageLabels(shapely.transform(shapes, lambda xy: xy * zoom), names)

    def unused(self) -> list[str]:
        """Return a warning for each record that lost its image to a record with a closer name."""
        return [
            f"{record.file} is not used for {self._taken[rival]}, which has its labels from {rival.file}"
            for record, rival in self._rivals.items()
            if record not in self._taken
        ]


def _name_similarity(record: _ImageRecord, image: Path) -> tuple[bool, int, int]:
    """Rank a record by whether its file is named after the image, by its path, and by how near it lies."""
    own = image.resolve().parts
    named = zip(reversed(record.image.parts), reversed(own), strict=False)
    near = zip(record.file.resolve().parts, own, strict=False)
    is_namesake = name_key(record.file.stem) == name_key(image.stem)
    return is_namesake, sum(name_key(a) == name_key(b) for a, b in named), sum(a == b for a, b in near)


def read_labels(
    paths: Sequence[Path], images: Sequence[Path], class_field: str | None = None
) -> list[LabelSource]:
    """Open vector files, COCO files, and Pascal VOC files or folders of them as sources of labels."""
    sources: list[LabelSource] = []
    records: list[_ImageRecord] = []
    # An image that is not to be learnt from still keeps its own file from going to another.
    beside = (file for folder in {image.parent for image in images} for file in folder.glob("*"))
    stems = {
        name_key(file.stem)
        for file in (*images, *(each for each in beside if each.suffix.lower() in SCAN_SUFFIXES))
    }
    for path in dict.fromkeys(paths):
        files = sorted(path.glob("[!.]*.[xX][mM][lL]")) if path.is_dir() else [path]
        if read := [record for file in files for record in _read(file, stems)]:
            records += read
        elif path.is_dir() and not any(path.glob("*.[sS][hH][pP]")) and path.suffix.lower() != ".gdb":
            raise TableError(
                f"the folder {path} holds no Pascal VOC file: name other files of labels themselves"
            )
        else:
            sources.append(VectorLabels(path, class_field))
    return [*sources, ImageAnnotations(records)]


def _read(path: Path, stems: set[str]) -> list[_ImageRecord]:
    """Nothing for a file of another kind, such as GML or GeoJSON."""
    if not (kind := KINDS.get(path.suffix.lower())) or not path.is_file():
        return []
    try:
        return list(_coco(path) if kind == "COCO" else _voc(path, stems))
    except KeyError as error:
        raise TableError(f"cannot read {path} as {kind}: it lacks {error}") from error
    except (
        ElementTree.ParseError,
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
    ) as error:
        raise TableError(f"cannot read {path} as {kind}: {str(error)[:200]}") from error


def _voc(path: Path, stems: set[str]) -> Iterator[_ImageRecord]:
    root = ElementTree.parse(path).getroot()
    if root.tag != "annotation":
        return
    objects = []
    for each in root.iterfind("object"):
        sides = {side.tag: side.text for side in each.iterfind("bndbox/*")}
        box = _box(*(sides[name] for name in ("xmin", "ymin", "xmax", "ymax")))
        objects.append((box, (each.findtext("name") or "").strip() or UNNAMED))
    width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    # Files get renamed in pairs, and the name inside goes stale. So the file's own comes first.
    named = path.name if name_key(path.stem) in stems else root.findtext("filename") or path.name
    yield _ImageRecord(path, PureWindowsPath(named.strip()), (width, height), objects)


def _coco(path: Path) -> Iterator[_ImageRecord]:
    content = json.loads(path.read_bytes())
    if "annotations" not in content:
        return
    names = {each["id"]: str(each["name"] or "").strip() or UNNAMED for each in content["categories"]}
    objects: dict[Any, list[tuple[shapely.Geometry, str]]] = {image["id"]: [] for image in content["images"]}
    for each in content["annotations"]:
        image, category = each["image_id"], each["category_id"]
        if image not in objects or category not in names:
            raise ValueError(
                f"an annotation has the image {image} and the category {category}, and one is unlisted"
            )
        objects[image].append(
            (_coco_shape(each), CROWD if int(each.get("iscrowd") or 0) else names[category])
        )
    for image in content["images"]:
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        yield _ImageRecord(path, PureWindowsPath(image["file_name"]), size, objects[image["id"]])


def _coco_shape(annotation: dict[str, Any]) -> shapely.Geometry:
    """Its outline if it has one, since that can be turned by any angle."""
    rings = annotation.get("segmentation")
    if isinstance(rings, list) and rings and all(len(ring) >= 6 for ring in rings):
        parts = [shapely.Polygon(np.reshape(_numbers(*ring), (-1, 2))) for ring in rings]
        return shapely.union_all(shapely.make_valid(parts, method="structure"))
    left, top, width, height = _numbers(*annotation["bbox"])
    return _box(left, top, left + width, top + height)


def _box(*sides: Any) -> shapely.Geometry:
    """One with no extent is a point, as some tools mark them."""
    return shapely.make_valid(shapely.box(*_numbers(*sides)), method="structure")


def _numbers(*values: Any) -> list[float]:
    numbers = [float(value) for value in values]
    if not all(abs(number) < MAX_COORDINATE for number in numbers):
        raise ValueError("a coordinate is not a number")
    return numbers
