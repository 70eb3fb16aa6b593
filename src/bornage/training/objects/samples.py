"""The labelled images at the working resolution, and the ground that is held back from training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import shapely
from rasterio import Affine, features

from bornage.arrays import Bytes, Geometries, Ints
from bornage.cropping import warp
from bornage.ingestion import Sheet
from bornage.ingestion.photos import VOID_RGB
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
        return shapely.STRtree(self.shapes)

    def read(self, box: Box) -> Bytes:
        shift = np.array([[1.0, 0, -box.left], [0, 1, -box.top]])
        return warp(self.rgb, shift, (box.width, box.height), fill=VOID_RGB, interpolation=cv2.INTER_NEAREST)

    def without(self, held: shapely.Geometry) -> "Sample":
        """As if the image ended where `held` begins, or where its labels do."""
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


def held_back(grounds: Sequence[Sample], share: float) -> list[shapely.Geometry]:
    """The part of each image that is not learnt from: some whole images, or else an end of each."""
    if len(grounds) >= MANY_IMAGES:
        chosen = validation_split(np.arange(len(grounds)), np.ones(len(grounds)), share)
        return [
            ground.area if held else shapely.Polygon() for ground, held in zip(grounds, chosen, strict=True)
        ]
    return [_end(ground, share) for ground in grounds]


def hidden(grounds: Sequence[Sample], held: Sequence[shapely.Geometry]) -> list[shapely.Geometry]:
    """The held ground in each image, also where an overlapping frame shows it again."""
    result = list(held)
    placed = [index for index, ground in enumerate(grounds) if ground.sheet.georeference.crs]
    for crs in {grounds[index].sheet.georeference.crs for index in placed}:
        own = [index for index in placed if grounds[index].sheet.georeference.crs == crs]
        on_map = shapely.STRtree(
            [shapely.transform(held[index], grounds[index].sheet.to_map) for index in own]
        )
        for index in own:
            sheet = grounds[index].sheet
            others = on_map.geometries[on_map.query(sheet.footprint)]
            # The way over the map leaves slivers, which the buffer takes in.
            result[index] = shapely.union_all(shapely.buffer(shapely.transform(others, sheet.from_map), 0.01))
    return result


def _end(ground: Sample, share: float) -> shapely.Geometry:
    """The strip across the far end of the longer side that holds that share of the objects."""
    count = round(share * len(ground.shapes))
    if not count:
        return shapely.Polygon()
    bounds = np.array(ground.area.bounds)
    along = int(np.argmax(bounds[2:] - bounds[:2]))
    places = np.sort(shapely.get_coordinates(shapely.centroid(ground.shapes))[:, along])
    bounds[along] = places[-count - 1 :][:2].mean()
    return ground.area.intersection(shapely.box(*bounds))
