"""Reads a user's labelled objects from vector files, and merges or filters their classes."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from bornage.arrays import Geometries
from bornage.errors import SettingsError, TableError
from bornage.ingestion import Sheet
from bornage.inputs.tables import find_column
from bornage.inputs.vectors import read_features, transformed

CLASS_HEADINGS = ("class", "label", "category", "classname")
UNNAMED = "object"
CROWD = ""
"""The class of a patch where objects are not told apart. Nothing is learnt from it."""


@dataclass(frozen=True)
class ImageLabels:
    """Holds the labelled shapes of one image in its working pixels, with their classes."""

    shapes: Geometries
    classes: NDArray[np.str_]

    @classmethod
    def joined(cls, parts: Sequence["ImageLabels"]) -> "ImageLabels":
        """Concatenate labels. One that is given twice, as by files that overlap, counts once."""
        shapes = np.concatenate([part.shapes for part in parts])
        classes = np.concatenate([part.classes for part in parts])
        once = ~pd.DataFrame({"shape": shapely.to_wkb(shapes), "class": classes}).duplicated().to_numpy()
        return cls(shapes[once], classes[once])


class LabelSource(Protocol):
    """A label source is a file, or a set of files, that labels images."""

    def on(self, sheet: Sheet) -> ImageLabels | None:
        """Return an image's labels, or None if it is not covered. No labels mean that it shows no object."""

    def unused(self) -> list[str]:
        """Return a warning for each set of labels that no image has used. Call it after all images."""


class VectorLabels:
    """Labels from a layer of a vector file, which is taken to cover every image."""

    def __init__(self, path: Path, class_field: str | None = None, *, classed: bool = True) -> None:
        table = read_features(path, allow_missing=True)
        table = table.loc[:, ~table.columns.duplicated()]
        shapeless = table.geometry.isna() | table.geometry.is_empty
        table = table[~shapeless].explode(ignore_index=False)
        self.path, self._crs, self._shapeless, self._is_used = path, table.crs, int(shapeless.sum()), False
        if (lines := shapely.get_dimensions(table.geometry.to_numpy()) == 1).any():
            raise TableError(f"{path} holds {lines.sum()} lines: mark with polygons, boxes or points")
        if not np.isfinite(table.geometry.bounds.to_numpy()).all():
            raise TableError(f"{path} has coordinates that are not numbers")
        self._shapes = shapely.make_valid(table.geometry.to_numpy(), method="structure")
        self._classes = _classes(table, path, class_field) if classed else np.full(len(table), UNNAMED)
        self._trees: dict[CRS | None, shapely.STRtree] = {}

    def on(self, sheet: Sheet) -> ImageLabels:
        """Return the labels that lie on an image, in its working pixels."""
        crs = sheet.georeference.crs
        if crs not in self._trees:
            self._trees[crs] = shapely.STRtree(transformed(self._shapes, self._crs, crs, str(self.path)))
        rows = np.sort(self._trees[crs].query(sheet.footprint, predicate="intersects"))
        self._is_used |= bool(len(rows))
        return ImageLabels(
            shapely.transform(self._trees[crs].geometries[rows], sheet.from_map), self._classes[rows]
        )

    def unused(self) -> list[str]:
        """Return a warning if no label lay on any image, or if some had no geometry."""
        if not self._is_used:
            return [f"No label of {self.path} lies on the images: check its CRS"]
        if self._shapeless:
            return [f"Features of {self.path} with no readable geometry, left out: {self._shapeless}"]
        return []


def _classes(table: pd.DataFrame, path: Path, class_field: str | None) -> NDArray[np.str_]:
    fields = [str(name) for name in table.columns if name != "geometry"]
    if class_field:
        field = next((name for name in fields if name.strip().casefold() == class_field.casefold()), None)
        if field is None and len(table):
            raise TableError(f"{path} has no field {class_field!r}, only: {', '.join(fields)}")
    else:
        field = None if (column := find_column(fields, CLASS_HEADINGS, path)) is None else fields[column]
    if field is None or table[field].isna().all():
        return np.full(len(table), UNNAMED)
    names = table[field].convert_dtypes().astype("string").fillna("").str.strip()
    if unnamed := int((names == "").sum()):
        raise TableError(f"{path}: {unnamed} features have no {field}; fill it in, or delete them")
    return np.array(names.tolist(), str)


MOST_SHOWN = 12
STRAY = "\\/.,; "
"""The keys beside Enter and the space bar, which get hit by accident."""


def canonical_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to its commonest spelling among those that differ by case, spaces or a stray key.

    >>> respelt(["Tree", "tree ", "Tree", "Tree.", "A+", "A"])
    {'Tree': 'Tree', 'A': 'A', 'A+': 'A+', 'Tree.': 'Tree', 'tree ': 'Tree'}
    """
    counts, usual = Counter(names), dict[str, str]()
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: usual.setdefault(_normalised(name), name) for name in ranked}


def _normalised(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).strip(STRAY) or name


def class_mapping(known: Iterable[str], merge: Sequence[str], keep: Sequence[str]) -> dict[str, str]:
    """Map each class that is kept to its new name. Letter case does not matter in `merge` and `keep`.

    >>> renaming(["Historical", "Historical-Modern", "Modern"], ["village=historical,historical-modern"], [])
    {'Historical': 'village', 'Historical-Modern': 'village', 'Modern': 'Modern'}
    """
    names = {name: name for name in sorted(set(known))}
    merged: set[str] = set()
    for rule in merge:
        new, equals, parts = (part.strip() for part in rule.partition("="))
        if not new or (equals and not parts):
            raise SettingsError(f"--merge {rule!r} must be NAME=CLASS,CLASS, or NAME alone for all classes")
        old = _named([parts], names, "--merge") if equals else set(names)
        if twice := old & merged:
            raise SettingsError(f"--merge names the class {min(twice)!r} twice")
        merged |= old
        names |= dict.fromkeys(old, new)
    if not keep:
        return names
    kept = _named(keep, {*names, *names.values()}, "--classes")
    return {old: new for old, new in names.items() if old in kept or new in kept}


def _named(lists: Sequence[str], known: Iterable[str], flag: str) -> set[str]:
    known, found = sorted(known), set()
    for text in lists:
        for word in [text] if text in known else text.split(","):  # a name may hold a comma
            if not (alike := {name for name in known if _normalised(name) == _normalised(word)}):
                shown = ", ".join(known[:MOST_SHOWN]) + (", …" if len(known) > MOST_SHOWN else "")
                raise SettingsError(f"{flag} names {word.strip()!r}, but the classes are {shown}")
            found |= alike
    return found
