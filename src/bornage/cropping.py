"""Rotated and scaled crops of a picture, for inference and for training.

Coordinates count from the outer corner of the first pixel, with rows downwards.
"""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bornage.arrays import Bytes, Floats


def crop_matrix(
    centre: ArrayLike, size_px: tuple[int, int], angle_rad: float = 0.0, step_px: ArrayLike = 1.0
) -> Floats:
    """Return the 2 × 3 affine matrix from a picture to a crop of it, of `size_px` columns and rows.

    The crop's rows run in the direction `angle_rad`, which is clockwise as seen. `step_px` is the side of
    a crop's pixel in the picture, or its width and height. A negative width mirrors the crop.

    >>> transform_points([(50, 40), (50, 44)], crop_matrix((50, 40), (8, 6), math.pi / 2, 2)).round().tolist()
    [[4.0, 3.0], [6.0, 3.0]]
    """
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    linear = np.array([(cos, sin), (-sin, cos)]) / np.reshape(step_px, (-1, 1))
    return np.column_stack([linear, np.divide(size_px, 2) - linear @ np.asarray(centre)])


def transform_points(xy: ArrayLike, matrix: Floats) -> Floats:
    """Apply a 2 × 3 affine matrix to rows of x and y."""
    return np.asarray(np.asarray(xy) @ matrix[:, :2].T + matrix[:, 2])


def warp(
    image: Bytes,
    matrix: Floats,
    size_px: tuple[int, int],
    *,
    fill: int | tuple[int, int, int] | None,
    interpolation: int = cv2.INTER_CUBIC,
) -> Bytes:
    """Cut the crop that `matrix` leads to, such as one from `crop_matrix`.

    What lies outside the picture gets the value `fill`. With None, the picture's edge is repeated.
    """
    # OpenCV counts from the centre of the first pixel.
    shifted = np.column_stack([matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5])
    border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
    colour = fill if isinstance(fill, tuple) else (fill or 0,) * 4
    return np.asarray(cv2.warpAffine(image, shifted, size_px, None, interpolation, border, colour))
