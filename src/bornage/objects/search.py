"""Runs an object model on one image."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bornage.arrays import Floats, Ints
from bornage.errors import ScanError, SettingsError
from bornage.ingestion import Sheet, open_photo
from bornage.models.card import Card
from bornage.models.engine import Network
from bornage.objects.boxes import Boxes
from bornage.objects.inference import Mapper, Read, find_objects
from bornage.objects.labels import class_mapping
from bornage.objects.model import ModelOptions
from bornage.objects.options import Options
from bornage.objects.scoring import calibrated
from bornage.objects.tiles import CLASSIFIER_VERDICT, DETECTOR_VERDICT, classify_tiles, cut_tiles, score_tiles

REVIEW_MARGIN = 0.1
"""A score this near to the threshold, on either side, is for a person to check."""


@dataclass(frozen=True)
class Findings:
    """Holds all that a model found in one image, in working pixels. Classes are indices into `classes`."""

    sheet: Sheet
    model: str
    classes: list[str]
    points: bool
    threshold: float
    verdict: float
    objects: Boxes
    """The detections, including those that fall a little short of the threshold."""
    tiles: Boxes
    activation: Boxes
    """The classifier's cells that spoke for a class: the hottest of a tile has the tile's score."""
    is_classifier: bool
    warning: str | None = None


def check_options(options: Options, card: Card) -> None:
    """Raise now what `search_image` would raise for every image."""
    ModelOptions.of(card)
    if options.threshold and card.method == "classifier":
        raise SettingsError("a classifier finds no objects, so --threshold cannot apply: give --verdict")
    _numbering(options, card)


def search_image(path: Path, options: Options, network: Network, mapper: Mapper = map) -> Findings:
    """Run a detector or a tile classifier over one image, and return its findings."""
    card, model_options = network.card, ModelOptions.of(network.card)
    (classes, numbers), is_classifier = _numbering(options, card), card.method == "classifier"
    pixel_m = options.resolution_m or model_options.pixel_m
    threshold = options.threshold or model_options.threshold
    with open_photo(path, pixel_m=pixel_m, zoom=model_options.zoom, crs=options.crs) as (sheet, pixels):
        if options.resolution_m and not sheet.pixel_m:
            raise ScanError(f"{path}: has no CRS, so --resolution cannot apply; give --crs, or leave it out")
        if sheet.outline.is_empty:
            raise ScanError(f"{path}: holds no picture, only nodata or black")
        cuts = cut_tiles(sheet, model_options.tile_px)
        if is_classifier:
            objects, (tiles, activation) = Boxes(), _classify(pixels.read, cuts, network, numbers)
        else:
            detections = find_objects(pixels.read, sheet.outline, network, mapper=mapper)
            objects, activation = calibrated(detections, model_options.calibration), Boxes()
            objects = replace(objects, classes=numbers[objects.classes])[numbers[objects.classes] >= 0]
            tiles = score_tiles(cuts, objects)
    return Findings(
        sheet=sheet,
        model=f"{card.method} {card.version}",
        classes=classes,
        points=model_options.points,
        threshold=threshold,
        verdict=options.verdict or (CLASSIFIER_VERDICT if is_classifier else DETECTOR_VERDICT),
        objects=objects[objects.scores >= threshold - REVIEW_MARGIN],
        tiles=tiles,
        activation=activation,
        is_classifier=is_classifier,
        warning=_warning(sheet, model_options),
    )


def _numbering(options: Options, card: Card) -> tuple[list[str], Ints]:
    """Return the merged and filtered classes, and the index among them of each of the model's, or −1."""
    names = class_mapping(card.classes, options.merge, options.classes)
    classes = sorted(set(names.values()))
    return classes, np.array([classes.index(names[name]) if name in names else -1 for name in card.classes])


def _classify(read: Read, cuts: Floats, network: Network, numbers: Ints) -> tuple[Boxes, Boxes]:
    tiles, maps = classify_tiles(read, cuts, network, np.flatnonzero(numbers >= 0).tolist())
    cells = Boxes.joined(
        replace(each, scores=each.scores / each.scores.max() * score)[each.scores > 0]
        for each, score in zip(maps, tiles.scores, strict=True)
        if each.scores.max() > 0
    )
    return replace(tiles, classes=numbers[tiles.classes]), replace(cells, classes=numbers[cells.classes])


def _warning(sheet: Sheet, model_options: ModelOptions) -> str | None:
    if model_options.pixel_m and not sheet.pixel_m:
        assumed_m = model_options.pixel_m * model_options.zoom
        return (
            f"It has no CRS, so its pixels were taken to measure {assumed_m:.3g} m, like "
            "those that the model learnt from."
        )
    if sheet.zoom > 2:
        return (
            f"Its pixels are {sheet.zoom:.1f} times as coarse as the working ones, so objects may be missed."
        )
    return None
