"""Fields with red and blue roofs on them, and a network that needs no training to see those."""

from dataclasses import asdict, dataclass, replace

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely

from bornage.models.card import Card
from bornage.objects.inference import CENTRE_STRIDE, USUAL_REACH_PX
from bornage.objects.model import ModelOptions

COLOURS = {"Historical": (230, 30, 30), "Historical-Modern": (30, 30, 230)}
WEST, NORTH = 2_600_000, 1_200_000


@dataclass(frozen=True)
class Field:
    """Ground at 1 m to a pixel. A roof is its class, and its left, top, right and bottom."""

    width: int
    height: int
    roofs: list

    @classmethod
    def scattered(cls, seed, width=320, height=256, step=64):
        rng = np.random.default_rng(seed)
        corners = [
            rng.integers(4, 26, 2) + np.array([x, y])
            for x in range(0, width, step)
            for y in range(0, height, step)
        ]
        roofs = [
            (rng.choice(list(COLOURS)), *xy.tolist(), *(xy + rng.integers(16, 32, 2)).tolist())
            for xy in corners
        ]
        return cls(width, height, roofs)

    @property
    def rgb(self):
        rgb = np.random.default_rng(0).integers(70, 130, (self.height, self.width, 3), np.uint8)
        for name, left, top, right, bottom in self.roofs:
            rgb[top:bottom, left:right] = COLOURS[name]
        return rgb

    @property
    def truth(self):
        shapes = [
            shapely.box(WEST + x0, NORTH - y1, WEST + x1, NORTH - y0) for _, x0, y0, x1, y1 in self.roofs
        ]
        return geopandas.GeoDataFrame(
            {"class": [str(roof[0]) for roof in self.roofs]}, geometry=shapes, crs=2056
        )

    def save(self, path, window=None, *, zoom=1, crs=2056, shift=(0, 0), rgb=None):
        left, top, right, bottom = window or (0, 0, self.width, self.height)
        rgb = (self.rgb if rgb is None else rgb)[top:bottom, left:right].repeat(zoom, 0).repeat(zoom, 1)
        placing = rasterio.Affine(1 / zoom, 0, WEST + left + shift[0], 0, -1 / zoom, NORTH - top + shift[1])
        with rasterio.open(path, "w", "GTiff", *rgb.shape[1::-1], 3, f"EPSG:{crs}", placing, "uint8") as file:
            file.write(rgb.transpose(2, 0, 1))
        return path


class Roofs:
    """Gives the small detector's table for each patch of strong red or blue. A paler one scores less."""

    def __init__(self, **usage):
        usage = replace(ModelOptions(1.0, 1.0, False, 64, 128, 0.5, "none"), **usage)
        self.card = Card(
            "objects", "0", list(COLOURS), "", "", "", "", method="centres", options=asdict(usage)
        )

    def __call__(self, batch):
        (rgb,) = batch
        cells = np.zeros((len(rgb) // CENTRE_STRIDE, rgb.shape[1] // CENTRE_STRIDE, 7), np.float32)
        cells[..., 0] = -9
        for kind, channel in enumerate((0, 2)):
            mask = (rgb[..., channel] > 160) & (rgb[..., 1] < 65)
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]:
                cell = np.array([x + width / 2, y + height / 2]) // CENTRE_STRIDE
                centre = np.tile((cell + 0.5) * CENTRE_STRIDE, 2)
                reaches = (np.array([x, y, x + width, y + height]) - centre) * (-1, -1, 1, 1)
                score = (rgb[y + height // 2, x + width // 2, channel] - 140) / 100
                row = cells[int(cell[1]), int(cell[0])]
                row[:5] = np.log([score / (1 - score), *reaches.clip(0.01) / USUAL_REACH_PX])
                row[5 + kind] = 1
        return {"cells": cells.reshape(1, -1, 7)}


@pytest.fixture(scope="session")
def field():
    return Field


@pytest.fixture(scope="session")
def roofs():
    return Roofs
