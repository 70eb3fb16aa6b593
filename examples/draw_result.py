"""Draws the README's picture, a part of the sample beside its result: `SCAN RESULT PICTURE`."""

import sys

import geopandas
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont

from bornage.output import palette

LEFT, TOP, RIGHT, BOTTOM = 545, 290, 1245, 910
"""The part of the scan that is shown."""
FINE = 3
"""Shapes are drawn so many times larger and then reduced, which smooths them."""
PANEL_PX, GAP_PX, LEGEND_PX = 840, 16, 44
TINT = 0.45


def fine(shape: shapely.Geometry) -> list[float]:
    """From x and -row to the large picture."""
    return ((shapely.get_coordinates(shape) * (1, -1) - (LEFT, TOP)) * FINE).ravel().tolist()


def tinted(name: str) -> tuple[int, ...]:
    return tuple(round(255 - (255 - level) * TINT) for level in ImageColor.getrgb(palette.FACE_COLOURS[name]))


def dot(pen: ImageDraw.ImageDraw, x: float, y: float, ink: str = "black") -> None:
    pen.circle((x, y), 3 * FINE, palette.INK_SWATCHES.get(ink, palette.UNKNOWN_COLOUR), "white", 2)


def drawn(result: str) -> Image.Image:
    faces, boundaries, points, labels = (
        geopandas.read_file(result, layer=name) for name in ("faces", "boundaries", "border_points", "labels")
    )
    picture = Image.new("RGB", ((RIGHT - LEFT) * FINE, (BOTTOM - TOP) * FINE), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(17 * FINE)
    rings = shapely.polygons(faces.exterior.to_numpy())
    for index in np.argsort(-shapely.area(rings)):  # a face's holes are the smaller ones drawn over it
        pen.polygon(fine(rings[index]), tinted(faces["class"][index]))
    for line, kind in zip(boundaries.geometry, boundaries["kind"], strict=True):
        pen.line(fine(line), palette.BOUNDARY_COLOURS[kind], 5 if kind == "parcel" else 3, "curve")
    for point, ink in zip(points.geometry, points["colour"], strict=True):
        dot(pen, *fine(point), ink)
    numbers = labels[labels["role"] == "parcel"]
    for point, text in zip(numbers.geometry, numbers["text"], strict=True):
        pen.text(fine(point), text, "black", font, "mm", stroke_width=FINE + 1, stroke_fill="white")
    return picture


def legend(width_px: int) -> Image.Image:
    picture = Image.new("RGB", (width_px * FINE, LEGEND_PX * FINE), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(19 * FINE)
    x, y, side = 4 * FINE, LEGEND_PX * FINE / 2, 9 * FINE
    for word in ("unbuilt", "building", "road", "parcel boundary", "border point"):
        if word in palette.FACE_COLOURS:
            pen.rectangle([x, y - side, x + 2 * side, y + side], tinted(word))
        elif word == "border point":
            dot(pen, x + side, y)
        else:
            pen.line([x, y, x + 2 * side, y], palette.BOUNDARY_COLOURS["parcel"], 2 * FINE)
        pen.text((x + 2.8 * side, y), word, "#333333", font, "lm")
        x += 5.5 * side + font.getlength(word)
    return picture.reduce(FINE)


def main(scan: str, result: str, output: str) -> None:
    size = PANEL_PX, round(PANEL_PX * (BOTTOM - TOP) / (RIGHT - LEFT))
    picture = Image.new("RGB", (2 * PANEL_PX + GAP_PX, size[1] + LEGEND_PX), "white")
    picture.paste(Image.open(scan).resize(size, Image.Resampling.LANCZOS, (LEFT, TOP, RIGHT, BOTTOM)))
    picture.paste(drawn(result).resize(size, Image.Resampling.LANCZOS), (PANEL_PX + GAP_PX, 0))
    picture.paste(legend(PANEL_PX), (PANEL_PX + GAP_PX, size[1]))
    picture.save(output, quality=70, method=6)


if __name__ == "__main__":
    main(*sys.argv[1:])
