"""Draws the README's picture, the demo's scans beside their result: `SCANS RESULT PICTURE`."""

import sys
from pathlib import Path

import geopandas
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from bornage.output import palette

FINE = 3
"""Shapes are drawn so many times larger and then reduced, which smooths them."""
PANEL_PX, GAP_PX, LEGEND_PX = 960, 16, 44
TINT = 0.45
RING = "#e08a00"


def tinted(name: str) -> tuple[int, ...]:
    """Return the pale colour of a class of faces."""
    return tuple(round(255 - (255 - level) * TINT) for level in ImageColor.getrgb(palette.FACE_COLOURS[name]))


def dot(pen: ImageDraw.ImageDraw, x: float, y: float, ink: str = "black") -> None:
    """Draw a border point."""
    pen.circle((x, y), 2.5 * FINE, palette.INK_SWATCHES.get(ink, palette.UNKNOWN_COLOUR), "white", 1)


def ring(pen: ImageDraw.ImageDraw, x: float, y: float) -> None:
    """Draw a review item."""
    pen.circle((x, y), 9 * FINE, outline=RING, width=2 * FINE)


def scans(folder: str) -> Image.Image:
    """Return the four scans side by side, as they lie in their folder."""
    picture, side = Image.new("RGB", (PANEL_PX, PANEL_PX), "white"), (PANEL_PX - GAP_PX) // 2
    for index, path in enumerate(sorted(Path(folder).iterdir())):
        row, column = divmod(index, 2)
        scan = ImageOps.pad(Image.open(path), (side, side), Image.Resampling.LANCZOS, "white")
        picture.paste(scan, (column * (side + GAP_PX), row * (side + GAP_PX)))
    return picture


def cadastre(result: str) -> Image.Image:
    """Return a map of the result, with north up."""
    faces, boundaries, points, parcels, review = (
        geopandas.read_file(result, layer=name)
        for name in ("faces", "boundaries", "border_points", "parcels", "review")
    )
    low, high = faces.total_bounds.reshape(2, 2)
    zoom = (PANEL_PX - GAP_PX) * FINE / (high - low).max()

    def pixels(shape: shapely.Geometry) -> list[float]:
        centred = shapely.get_coordinates(shape) - (low + high) / 2
        return (centred * (zoom, -zoom) + PANEL_PX * FINE / 2).ravel().tolist()

    picture = Image.new("RGB", (PANEL_PX * FINE, PANEL_PX * FINE), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(12 * FINE)
    rings = shapely.polygons(faces.exterior.to_numpy())
    for index in np.argsort(-shapely.area(rings)):  # a face's holes are the smaller ones drawn over it
        pen.polygon(pixels(rings[index]), tinted(faces["class"][index]))
    for line, kind in zip(boundaries.geometry, boundaries["kind"], strict=True):
        pen.line(pixels(line), palette.BOUNDARY_COLOURS[kind], 4 if kind == "parcel" else 2, "curve")
    symbols = points[points["method"] == "symbol"]
    for point, ink in zip(symbols.geometry, symbols["colour"], strict=True):
        dot(pen, *pixels(point), ink)
    for point in review.geometry:
        ring(pen, *pixels(point))
    numbered = parcels.dropna(subset="number")
    for point, text in zip(numbered.representative_point(), numbered["number"], strict=True):
        pen.text(pixels(point), text, "black", font, "mm", stroke_width=FINE, stroke_fill="white")
    return picture.reduce(FINE)


def legend() -> Image.Image:
    """Return the strip that explains the map."""
    picture = Image.new("RGB", (PANEL_PX * FINE, LEGEND_PX * FINE), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(19 * FINE)
    x, y, side = 8 * FINE, LEGEND_PX * FINE / 2, 9 * FINE
    for word in ("unbuilt", "building", "road", "boundary", "border symbol", "to review"):
        if word in palette.FACE_COLOURS:
            pen.rectangle([x, y - side, x + 2 * side, y + side], tinted(word))
        elif word == "border symbol":
            dot(pen, x + side, y)
        elif word == "to review":
            ring(pen, x + side, y)
        else:
            pen.line([x, y, x + 2 * side, y], palette.BOUNDARY_COLOURS["parcel"], 2 * FINE)
        pen.text((x + 2.8 * side, y), word, "#333333", font, "lm")
        x += 5.5 * side + font.getlength(word)
    return picture.reduce(FINE)


def main(folder: str, result: str, output: str) -> None:
    """Write the picture."""
    picture = Image.new("RGB", (2 * PANEL_PX + GAP_PX, PANEL_PX + LEGEND_PX), "white")
    picture.paste(scans(folder))
    picture.paste(cadastre(result), (PANEL_PX + GAP_PX, 0))
    picture.paste(legend(), (PANEL_PX + GAP_PX, PANEL_PX))
    picture.save(output, quality=70, method=6)


if __name__ == "__main__":
    main(*sys.argv[1:])
