"""From a user's images and labels to labelled ground at a resolution that suits the objects."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.errors import SettingsError, TableError
from bornage.ingestion import Sheet, describe_photo, find_scans, open_photo
from bornage.objects.annotations import read_labels
from bornage.objects.classes import renaming, respelt
from bornage.objects.labels import CROWD, Features, Marks, Source
from bornage.objects.options import Recipe
from bornage.training.objects.resolution import choose_resolution
from bornage.training.objects.samples import Sample

log = logging.getLogger(__name__)

FITTING_PX = (10, 150)
MOST_MEGAPIXELS = 1000
"""Of all images at the working resolution. They are held in memory twice, at 3 bytes a pixel."""
MOST_CLASSES = 100
FEWEST_OBJECTS = 5


@dataclass(frozen=True)
class Study:
    grounds: list[Sample]
    classes: list[str]
    points: bool
    pixel_m: float | None
    zoom: float

    @property
    def sizes_px(self) -> Floats:
        """The longer side of each object."""
        bounds = shapely.bounds(np.concatenate([ground.shapes for ground in self.grounds]))
        return np.asarray((bounds[:, 2:] - bounds[:, :2]).max(axis=1))


def read_study(images: Sequence[Path], labels: Sequence[Path], recipe: Recipe) -> Study:
    """Every fault of the labels is raised before an image is decoded."""
    paths, crs, area = sorted(find_scans(images)), recipe.crs, recipe.area
    sources, limits = (
        read_labels(labels, paths, recipe.class_field),
        Features(area, classed=False) if area else None,
    )
    labelled = _labelled(paths, sources, crs)
    names = _names(
        [name for _, marks in labelled for name in marks.classes.tolist() if name != CROWD], recipe
    )
    ordered = sorted(set(names.values()))
    wanted = [(sheet, marks.shapes[np.isin(marks.classes, list(names))]) for sheet, marks in labelled]
    points = _are_points(np.concatenate([shapes for _, shapes in wanted]))
    pixel_m, zoom = choose_resolution(wanted, recipe.resolution_m, points)
    sheets = [describe_photo(sheet.source, pixel_m=pixel_m, zoom=zoom, crs=crs) for sheet, _ in labelled]
    if (megapixels := sum(sheet.width_px * sheet.height_px for sheet in sheets) / 1e6) > MOST_MEGAPIXELS:
        raise SettingsError(
            f"the images have {megapixels:,.0f} megapixels at the working resolution, and the limit is "
            f"{MOST_MEGAPIXELS:,}: give fewer of them, or a coarser --resolution"
        )
    grounds = []
    for own, marks in labelled:
        with open_photo(own.source, pixel_m=pixel_m, zoom=zoom, crs=crs) as (sheet, pixels):
            rgb = pixels.read(pixels.box)
        shapes = _rescaled(marks.shapes, own, sheet)
        counted = sheet.outline.difference(shapely.union_all(shapes[marks.classes == CROWD]))
        if limits:
            counted = counted.intersection(shapely.union_all(limits.on(sheet).shapes))
        kept = np.isin(marks.classes, list(names)) & shapely.intersects(counted, shapes)
        kept &= shapely.get_dimensions(shapes) == (0 if points else 2)
        numbers = np.array([ordered.index(names[name]) for name in marks.classes[kept].tolist()], int)
        if counted.area:
            grounds.append(Sample(sheet, rgb, counted, shapes[kept], numbers))
    _check_count(sum(len(ground.shapes) for ground in grounds), "within the --area" if area else "on picture")
    study = Study(grounds, ordered, points, pixel_m, zoom)
    if not points and not FITTING_PX[0] <= (usual_px := float(np.median(study.sizes_px))) <= FITTING_PX[1]:
        log.warning(
            "The objects are about %.0f px long, and are learnt best at %d to %d px", usual_px, *FITTING_PX
        )
    return study


def _names(given: list[str], recipe: Recipe) -> dict[str, str]:
    """The class that each name in the labels is learnt as, if any."""
    spellings = respelt(given)
    renamed = renaming(spellings.values(), recipe.merge, recipe.classes)
    names = {name: renamed[usual] for name, usual in spellings.items() if usual in renamed}
    counts = Counter(names[name] for name in given if name in names)
    if len(counts) > MOST_CLASSES:
        raise TableError(
            f"the labels have {len(counts)} classes, and the limit is {MOST_CLASSES}: "
            "choose another --class-field, or --merge them"
        )
    for name, usual in spellings.items():
        if name != usual:
            log.warning('The class "%s" is taken for "%s"', name, usual)
    log.info("Labels: %s", ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    if rare := sorted(name for name, count in counts.items() if count < FEWEST_OBJECTS):
        log.warning("Too few labels to learn from, unless you --merge them: %s", ", ".join(rare))
    return names


def _rescaled(shapes: Geometries, old: Sheet, new: Sheet) -> Geometries:
    """Rounding may fold an outline that nearly touches itself, so it is mended."""
    zoom = (new.width_px / old.width_px, new.height_px / old.height_px)
    return np.asarray(shapely.make_valid(shapely.transform(shapes, lambda xy: xy * zoom), method="structure"))


def _labelled(paths: Sequence[Path], sources: Sequence[Source], crs: str | None) -> list[tuple[Sheet, Marks]]:
    sheets = [describe_photo(path, crs=crs) for path in paths]
    unplaced = [sheet.source for sheet in sheets if not sheet.georeference.is_placed]
    if len(unplaced) > 1 and any(isinstance(source, Features) for source in sources):
        raise TableError(
            f"{unplaced[0]} and {unplaced[1]} have no georeference, so a vector file cannot say which one "
            "a label is on: georeference them, or use COCO or Pascal VOC"
        )
    labelled = []
    for sheet in sheets:
        if parts := [marks for source in sources if (marks := source.on(sheet)) is not None]:
            labelled.append((sheet, Marks.joined(parts)))
        else:
            log.warning("%s is not among the labelled images, and is left out", sheet.source)
    _check_count(sum(len(marks.shapes) for _, marks in labelled), "on the images")
    for message in (message for source in sources for message in source.unused()):
        log.warning("%s", message)
    if bare := [sheet.source for sheet, marks in labelled if not len(marks.shapes)]:
        log.warning("Images with no label, taken to show no object: %d, such as %s", len(bare), bare[0])
    return labelled


def _check_count(count: int, where: str) -> None:
    if count < FEWEST_OBJECTS:
        raise TableError(
            f"{count} labels lie {where}, and training needs at least {FEWEST_OBJECTS}: "
            "check that they are for these images, and their CRS"
        )


def _are_points(shapes: Geometries) -> bool:
    """A few boxes with no extent are slips of the mouse, and are dropped."""
    _check_count(len(shapes), "in the chosen classes")
    points, flat, outlines = np.bincount(shapely.get_dimensions(shapes).clip(0), minlength=3).tolist()
    if (outlines and points + flat > max(0.05 * outlines, 1)) or not (outlines or points):
        raise TableError(
            f"the labels mix {outlines} outlines with {points + flat} points or flat boxes: use one kind"
        )
    if dropped := flat + (points if outlines else 0):
        log.warning("Labels with no extent, left out: %d", dropped)
    return not outlines
