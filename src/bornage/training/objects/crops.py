"""Random training crops of labelled images: rotated, mirrored, zoomed and recoloured."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.cropping import crop_matrix, transform_points, warp
from bornage.generator.sampling import Rng
from bornage.ingestion.photos import VOID_RGB
from bornage.objects.model import POINT_PX
from bornage.training.dataset import Dataset
from bornage.training.objects.samples import Sample

POSITIVE_SHARE, HARD_NEGATIVE_SHARE = 0.7, 0.18
"""These shares of the crops lie around an object and around a false alarm. The rest fall anywhere."""
MOST_HARD_NEGATIVES = 400
UPRIGHT_SHARE = 0.4
"""Crops that are turned by right angles alone. Maps are drawn square to the page, and so are many towns."""
THINNEST_PX = 2
"""A sliver of an object that shows no more than this is not asked for."""
ZOOMS, POINT_ZOOMS = (0.72, 1.4), (0.87, 1.15)
"""What is marked by points has no size that the labels tell of, and is mostly a symbol of a fixed one."""


@dataclass(frozen=True)
class Crop:
    """An augmented view of a sample, with the objects that show in it."""

    rgb: Bytes
    shapes: Geometries
    """What shows of each object. A point has become a square."""
    classes: Ints
    shares: Floats
    """How much of each object that is."""
    sample: int
    matrix: Floats
    """The affine matrix from the sample to the crop."""


class Cropper:
    """Draws crops around objects, around earlier false alarms, and anywhere else."""

    def __init__(self, samples: Sequence[Sample], *, points: bool) -> None:
        self._samples, self._points = [sample for sample in samples if sample.area.area], points
        shapes = np.concatenate([sample.shapes for sample in self._samples])
        classes = np.concatenate([sample.classes for sample in self._samples])
        owners = np.repeat(
            np.arange(len(self._samples)), [len(each.shapes) for each in self._samples]
        ).tolist()
        centres = list(zip(owners, shapely.get_coordinates(shapely.centroid(shapes)), strict=True))
        # A rare class is shown more often than its share, but not so often that it is learnt by heart.
        weights = np.bincount(classes)[classes] ** -0.5
        self._objects = Dataset([self._samples[owner].rgb for owner in owners], centres, weights)
        self._areas = np.cumsum([sample.area.area for sample in self._samples])
        self.outlined = not points and bool(
            np.mean(shapely.area(shapes) < 0.95 * shapely.area(shapely.envelope(shapes))) > 0.2
        )
        """Whether the labels are outlines. The box around a slanted box would be too large."""
        self._hard_negatives: deque[tuple[int, Floats]] = deque(maxlen=MOST_HARD_NEGATIVES)

    def add_hard_negative(self, crop: Crop, xy: Floats) -> None:
        """Record a false alarm, so that its place is shown again.

        Rare look-alikes are seldom met by chance.
        """
        self._hard_negatives.append((crop.sample, cv2.invertAffineTransform(crop.matrix) @ (*xy, 1)))

    def crop(self, rng: Rng, size_px: int, positive_share: float = POSITIVE_SHARE) -> Crop:
        """Return a random crop, which lies around an object with the odds `positive_share`."""
        index, middle = self._choose_centre(rng, positive_share)
        angle_rad, step_px = self._pose(rng)
        middle = middle + rng.uniform(-0.35, 0.35, 2) * size_px
        sample = self._samples[index]
        low, high = np.reshape(sample.area.bounds, (2, 2))
        margin = np.minimum(0.35 * size_px, (high - low) / 2)  # so that little of a crop is void
        size = size_px, size_px
        matrix = crop_matrix(middle.clip(low + margin, high - margin), size, angle_rad, step_px)
        rgb = warp(sample.rgb, matrix, size, fill=VOID_RGB)
        window = shapely.box(0, 0, size_px, size_px)
        rows = sample.tree.query(_moved(window, cv2.invertAffineTransform(matrix)), predicate="intersects")
        shapes = _moved(sample.shapes[rows], matrix)
        if self._points:
            shapes = whole = shapely.buffer(shapes, POINT_PX / 2, cap_style="square")
        else:
            shapes = shapely.intersection(whole := shapely.make_valid(shapes), window)
        bounds = shapely.bounds(shapes)
        shown = (bounds[:, 2:] - bounds[:, :2] > THINNEST_PX).all(axis=1) & (shapely.area(shapes) > 0)
        shares = shapely.area(shapes[shown]) / shapely.area(whole[shown])
        return Crop(_recoloured(rng, rgb), shapes[shown], sample.classes[rows[shown]], shares, index, matrix)

    def _choose_centre(self, rng: Rng, positive_share: float) -> tuple[int, Floats]:
        if (choice := rng.between(0, 1)) < positive_share:
            return self._objects.targets[self._objects.draw(rng, 1)[0]]
        if choice < positive_share + HARD_NEGATIVE_SHARE and self._hard_negatives:
            return rng.pick(self._hard_negatives)
        index = int(np.searchsorted(self._areas, rng.between(0, self._areas[-1])))
        area = self._samples[index].area
        places = rng.uniform(area.bounds[:2], area.bounds[2:], (20, 2))
        return index, places[shapely.contains_xy(area, places).argmax()]

    def _pose(self, rng: Rng) -> tuple[float, tuple[float, float]]:
        turn = rng.count(0, 3) * math.pi / 2
        if (self.outlined or self._points) and not rng.odds(UPRIGHT_SHARE):
            turn = rng.between(0, math.tau)
        zoom, stretch = rng.size(*(POINT_ZOOMS if self._points else ZOOMS)), rng.size(0.93, 1.07)
        return turn, (rng.sign() / (zoom * stretch), stretch / zoom)


def _moved(shapes: Geometries, matrix: Floats) -> Geometries:
    return np.asarray(shapely.transform(shapes, lambda xy: transform_points(xy, matrix)))


def _recoloured(rng: Rng, rgb: Bytes) -> Bytes:
    """Another hue, saturation, brightness and contrast, as on another day. The void stays as it is."""
    grey = np.full((3, 3), 1 / 3)
    across = np.cross(np.eye(3), np.full(3, 3**-0.5))
    hue, saturation = rng.about(0.12), rng.size(0.65, 1.4)
    colours = grey + saturation * (math.cos(hue) * (np.eye(3) - grey) + math.sin(hue) * across)
    contrast, gains = rng.size(0.75, 1.3), rng.size(0.82, 1.2) * np.exp(rng.normal(0, 0.03, 3))
    matrix = gains[:, None] * np.column_stack([contrast * colours, np.full(3, 128 * (1 - contrast))])
    changed = cv2.transform(rgb, matrix)
    if rng.odds(0.15):
        changed = cv2.GaussianBlur(changed, (3, 3), rng.between(0.4, 0.8))
    return np.asarray(cv2.copyTo(rgb, cv2.inRange(rgb, VOID_RGB, VOID_RGB), changed))
