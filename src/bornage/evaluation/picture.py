"""The map of errors as a picture, for a look without a GIS."""

import cv2
import numpy as np
import shapely
from PIL import Image, ImageColor

from bornage.arrays import Geometries, Ints
from bornage.evaluation.mistakes import COLOURS
from bornage.layers import Layers

SIDE_PX = 3000
MARGIN_PX = 60
GREY = (110, 110, 110)
WASH = 0.35
RING_PX = 16


def draw_errors(errors: Layers, boundaries: Geometries) -> Image.Image:
    """Over the result's boundaries: faces are washed, and numbers and border points are ringed."""
    shapes = np.concatenate([boundaries, *(layer.geometry.to_numpy() for layer in errors.values())])
    left, bottom, right, top = shapely.total_bounds(shapes) if len(shapes) else (0, 0, 1, 1)
    zoom = SIDE_PX / max(right - left, top - bottom, 1e-9)

    def paths(parts: Geometries) -> list[Ints]:
        corners = map(shapely.get_coordinates, parts)
        return [np.rint((xy - (left, top)) * (zoom, -zoom) + MARGIN_PX).astype(np.int32) for xy in corners]

    size = (
        round((top - bottom) * zoom) + 2 * MARGIN_PX,
        max(round((right - left) * zoom), SIDE_PX // 2) + 2 * MARGIN_PX,
    )
    rgb, colours = (
        np.full((*size, 3), 255, np.uint8),
        {name: ImageColor.getrgb(each) for name, each in COLOURS.items()},
    )
    for face in errors["face_errors"].itertuples():
        pale = [255 - WASH * (255 - part) for part in colours[face.error]]
        cv2.fillPoly(rgb, paths(shapely.get_rings(shapely.get_parts(face.geometry))), pale)
    cv2.polylines(rgb, paths(shapely.get_parts(boundaries)), False, GREY, 1, cv2.LINE_AA)
    for error, lines in errors["line_errors"].groupby("error"):
        cv2.polylines(rgb, paths(lines.geometry.to_numpy()), False, colours[error], 2, cv2.LINE_AA)
    for layer in (errors["number_errors"], errors["point_errors"]):
        for error, (spot,) in zip(layer["error"], paths(layer.geometry.to_numpy()), strict=True):
            cv2.circle(rgb, spot.tolist(), RING_PX, colours[error], 3, cv2.LINE_AA)
    for index, (name, colour) in enumerate(colours.items()):
        x = MARGIN_PX + index * SIDE_PX // 2 // len(colours)
        cv2.rectangle(rgb, (x, 14), (x + 28, 42), colour, cv2.FILLED)
        cv2.putText(rgb, name, (x + 40, 38), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
    return Image.fromarray(rgb)
