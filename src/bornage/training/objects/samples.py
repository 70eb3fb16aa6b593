"""Reads labelled images at a resolution that suits their objects, and splits them for validation."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import shapely
from rasterio import Affine, features

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.cropping import warp
from bornage.errors import SettingsError, TableError
from bornage.ingestion import Sheet, describe_photo, find_scans, open_photo
from bornage.ingestion.photos import VOID_RGB, ZOOM_LIMITS
from bornage.objects.annotations import read_labels
from bornage.objects.labels import (
    CROWD,
    ImageLabels,
    LabelSource,
    VectorLabels,
    canonical_spellings,
    class_mapping,
)
from bornage.objects.options import Recipe
from bornage.tiling import Box
from bornage.training.dataset import validation_split

MANY_IMAGES = 20
"""From so many on, whole images are held back. Fewer differ too much for one to stand for the others."""


@dataclass(frozen=True)
class Sample:
    """An image, the part of it that counts, and the objects on it. All is in working pixels."""

    sheet: Sheet
    rgb: Bytes
    area: shapely.Geometry
    shapes: Geometries
    classes: Ints

    @cached_property
    def tree(self) -> shapely.STRtree:
        """The spatial index of the objects."""
        return shapely.STRtree(self.shapes)

    def read(self, box: Box) -> Bytes:
        """Return a box of the image, filled with the void colour where it lies outside."""
        shift = np.array([[1.0, 0, -box.left], [0, 1, -box.top]])
        return warp(self.rgb, shift, (box.width, box.height), fill=VOID_RGB, interpolation=cv2.INTER_NEAREST)

    def without(self, held: shapely.Geometry) -> "Sample":
        """Return the sample with the area `held`, and all that is not labelled, blanked out."""
        area = self.area.difference(held)
        rgb, shown = np.full_like(self.rgb, VOID_RGB), np.zeros(self.rgb.shape[:2], np.uint8)
        if not area.is_empty:
            # A shift, as rasterio takes the identity for a missing georeference and warns.
            features.rasterize(
                [shapely.transform(area, lambda xy: xy + 1)], out=shown, transform=Affine.translation(1, 1)
            )
        cv2.copyTo(self.rgb, shown, rgb)
        shapes = shapely.intersection(self.shapes, area)
        left = ~shapely.is_empty(shapes) & (
            shapely.get_dimensions(shapes) == shapely.get_dimensions(self.shapes)
        )
        return replace(self, rgb=rgb, area=area, shapes=shapes[left], classes=self.classes[left])


def held_back(samples: Sequence[Sample], share: float) -> list[shapely.Geometry]:
    """Return the area of each image to validate on: some whole images, or else an end of each."""
    if len(samples) >= MANY_IMAGES:
        chosen = validation_split(np.arange(len(samples)), np.ones(len(samples)), share)
        return [
            sample.area if held else shapely.Polygon() for sample, held in zip(samples, chosen, strict=True)
        ]
    return [_end_strip(sample, share) for sample in samples]


def with_overlaps(samples: Sequence[Sample], held: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
    """Extend each image's held-back area by what overlapping images hold back."""
    result = list(held)
    placed = [index for index, sample in enumerate(samples) if sample.sheet.georeference.crs]
    for crs in {samples[index].sheet.georeference.crs for index in placed}:
        own = [index for index in placed if samples[index].sheet.georeference.crs == crs]
        on_map = shapely.STRtree(
            [shapely.transform(held[index], samples[index].sheet.to_map) for index in own]
        )
        for index in own:
            sheet = samples[index].sheet
            others = on_map.geometries[on_map.query(sheet.footprint)]
            # The way over the map leaves slivers, which the buffer takes in.
            result[index] = shapely.union_all(shapely.buffer(shapely.transform(others, sheet.from_map), 0.01))
    return result


def _end_strip(sample: Sample, share: float) -> shapely.Geometry:
    """The strip across the far end of the longer side that holds that share of the objects."""
    count = round(share * len(sample.shapes))
    if not count:
        return shapely.Polygon()
    bounds = np.array(sample.area.bounds)
    along = int(np.argmax(bounds[2:] - bounds[:2]))
    places = np.sort(shapely.get_coordinates(shapely.centroid(sample.shapes))[:, along])
    bounds[along] = places[-count - 1 :][:2].mean()
    return sample.area.intersection(shapely.box(*bounds))


log = logging.getLogger(__name__)

FITTING_PX = (10, 150)
MOST_MEGAPIXELS = 1000
"""This limits all images at the working resolution. They are held in memory twice, at 3 bytes a pixel."""
MOST_CLASSES = 100
FEWEST_OBJECTS = 5


@dataclass(frozen=True)
class LabelledImages:
    """The samples of a run, with their classes and their working resolution."""

    samples: list[Sample]
    classes: list[str]
    points: bool
    pixel_m: float | None
    zoom: float

    @property
    def sizes_px(self) -> Floats:
        """The longer side of each object."""
        bounds = shapely.bounds(np.concatenate([sample.shapes for sample in self.samples]))
        return np.asarray((bounds[:, 2:] - bounds[:, :2]).max(axis=1))


def read_labelled_images(images: Sequence[Path], labels: Sequence[Path], recipe: Recipe) -> LabelledImages:
    """Read images and their labels. Every fault of the labels is raised before an image is decoded."""
    paths, crs, area = sorted(find_scans(images)), recipe.crs, recipe.area
    sources = read_labels(labels, paths, recipe.class_field)
    limits = VectorLabels(area, classed=False) if area else None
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
    samples = []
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
            samples.append(Sample(sheet, rgb, counted, shapes[kept], numbers))
    _check_count(sum(len(sample.shapes) for sample in samples), "within the --area" if area else "on picture")
    data = LabelledImages(samples, ordered, points, pixel_m, zoom)
    if not points and not FITTING_PX[0] <= (usual_px := float(np.median(data.sizes_px))) <= FITTING_PX[1]:
        log.warning(
            "The objects are about %.0f px long, and are learnt best at %d to %d px", usual_px, *FITTING_PX
        )
    return data


def _names(given: list[str], recipe: Recipe) -> dict[str, str]:
    """The class that each name in the labels is learnt as, if any."""
    spellings = canonical_spellings(given)
    renamed = class_mapping(spellings.values(), recipe.merge, recipe.classes)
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


def _labelled(
    paths: Sequence[Path], sources: Sequence[LabelSource], crs: str | None
) -> list[tuple[Sheet, ImageLabels]]:
    sheets = [describe_photo(path, crs=crs) for path in paths]
    unplaced = [sheet.source for sheet in sheets if not sheet.georeference.is_placed]
    if len(unplaced) > 1 and any(isinstance(source, VectorLabels) for source in sources):
        raise TableError(
            f"{unplaced[0]} and {unplaced[1]} have no georeference, so a vector file cannot say which one "
            "a label is on: georeference them, or use COCO or Pascal VOC"
        )
    labelled = []
    for sheet in sheets:
        if parts := [marks for source in sources if (marks := source.on(sheet)) is not None]:
            labelled.append((sheet, ImageLabels.joined(parts)))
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


USUAL_PX = 28
"""The median object is brought down to this size: enough to show what it is, and no dearer than that."""
LEAST_ZOOM = 1.02 * ZOOM_LIMITS[0]
"""The smallest zoom that images allow, with room for rounding."""


def choose_resolution(
    wanted: Sequence[tuple[Sheet, Geometries]], resolution_m: float | None, points: bool
) -> tuple[float | None, float]:
    """Return the side of a working pixel if any image has a CRS, and the zoom for those with none."""
    sides_m = [sheet.pixel_m for sheet, _ in wanted if sheet.pixel_m]
    if resolution_m and not sides_m:
        raise SettingsError("--resolution needs images with a CRS: give --crs if they have a world file")
    own_m = median(sides_m) if sides_m else None
    if resolution_m and own_m:
        return resolution_m, own_m / resolution_m
    sizes_px = [
        np.sqrt(shapely.area(shapely.envelope(shapes)))
        * (sheet.pixel_m / own_m if sheet.pixel_m and own_m else 1)
        for sheet, shapes in wanted
    ]
    zoom = 1.0 if points else min(1.0, USUAL_PX / float(np.median(np.concatenate(sizes_px))))
    # Large objects on fine images would ask for more than an image can be reduced by.
    zoom = max(zoom, LEAST_ZOOM * (own_m / min(sides_m) if own_m else 1))
    return own_m and float(f"{own_m / zoom:.3g}"), zoom
