"""Draws predicted patches over their scans where they are few, and otherwise as one map."""

import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image, ImageColor, ImageDraw, ImageFont

from bornage.arguments import File, Files, paths
from bornage.arrays import Bytes
from bornage.errors import OutputError
from bornage.ingestion import find_scans
from bornage.ingestion.resampling import resample
from bornage.ingestion.store import PixelStore
from bornage.output.atomic import check_free, staged
from bornage.patches.cutting import open_pixels
from bornage.patches.neighbours import read_centres
from bornage.patches.tables import LABEL, PatchCounts, boxes_in, factorised, read_patches

SIDE_PX = 1800
MOST_PANELS = 16
OPACITY = 0.4
LINE_PX = 28
BACKGROUND = "#d9d9d9"
"""The map draws the commonest label in this colour."""
_FONT = ImageFont.load_default(17)


def check_plot_destination(path: Path, *, overwrite: bool) -> None:
    """Raise unless a plot can be written to the path."""
    if path.suffix.lower() != ".png":
        raise OutputError(f"cannot write {path}: the name of a plot must end in .png")
    check_free(path, [path], overwrite=overwrite)


def write_plot(patches: File, output: File, sheets: Files = (), *, overwrite: bool = False) -> None:
    """Draw predicted patches as a PNG: one map, or a panel for each sheet if they are few or unplaced."""
    source, path, scans = Path(patches), Path(output), {scan.name: scan for scan in find_scans(paths(sheets))}
    check_plot_destination(path, overwrite=overwrite)
    tally, is_placed, shown = PatchCounts(), True, dict[str, list[pa.Table]]()
    for table in read_patches(source, ("parent_id", "pixel_bounds", "crs")):
        tally.add(table)
        is_placed &= not table["crs"].null_count
        codes, names = factorised(table["parent_id"])
        for code, name in enumerate(names):
            if name in shown or len(shown) <= MOST_PANELS:
                shown.setdefault(name, []).append(table.filter(codes == code))
    colours = tally.colours()
    if shown and is_placed and (len(shown) > MOST_PANELS or not scans):
        picture, note = _map(source, colours), ""
    else:
        tables = {name: pa.concat_tables(parts) for name, parts in list(shown.items())[:MOST_PANELS]}
        picture = _panels(tables, scans, colours, source)
        note = f"The first {MOST_PANELS} sheets are shown." if len(shown) > MOST_PANELS else ""
    with staged(path, [path], overwrite=overwrite) as draft:
        _with_legend(picture, tally, note).save(draft, "PNG")


def _map(patches: Path, colours: Mapping[str, str]) -> Image.Image:
    """Draw the globe as seen from above the patches, north up. Rare labels are drawn last."""
    places = read_centres(patches, "m")
    up = places.xyz.mean(axis=0)
    east = np.cross((0, 0, 1), up)
    axes = np.array([axis / np.linalg.norm(axis) for axis in (east, np.cross(east, up))])
    xy = places.xyz @ axes.T
    xy -= xy.min(axis=0) - places.reaches.max()
    scale = SIDE_PX / (xy.max() + places.reaches.max())
    columns, rows = (xy * scale).astype(int).T
    side = max(1, math.ceil(np.median(places.reaches) * math.sqrt(2) * scale))
    canvas = np.full((rows.max() + side, columns.max() + side, 3), 255, np.uint8)
    for code in np.argsort(-np.bincount(places.labels)):
        marks = np.zeros(canvas.shape[:2], np.uint8)
        marks[rows[places.labels == code], columns[places.labels == code]] = 1
        covered = cv2.dilate(marks, np.ones((side, side), np.uint8)) > 0
        canvas[covered] = ImageColor.getrgb(colours.get(places.label_names[code], BACKGROUND))
    return Image.fromarray(canvas)


def _panels(
    tables: Mapping[str, pa.Table], scans: Mapping[str, Path], colours: Mapping[str, str], source: Path
) -> Image.Image:
    across = math.ceil(math.sqrt(len(tables))) or 1
    side, panels = SIDE_PX // across, []
    for name, table in tables.items():
        boxes = boxes_in(table, "pixel_bounds", source)
        if name in scans:
            rgb, scale = _reduced(scans[name], side - 8)
            panel = Image.fromarray(rgb)
        else:
            scale = (side - 8) / float(boxes.max())
            panel = Image.new("RGB", [math.ceil(end * scale) for end in boxes[:, 2:].max(axis=0)], BACKGROUND)
        pen = ImageDraw.Draw(panel, "RGBA")
        for (left, top, right, bottom), label in zip(
            (boxes * scale).round(), table[LABEL].to_pylist(), strict=True
        ):
            if label in colours:
                ink = (*ImageColor.getrgb(colours[label]), round(255 * OPACITY) if name in scans else 255)
                pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), ink)
        panels.append(panel)
    height = max((panel.height for panel in panels), default=0) + LINE_PX + 4
    page = Image.new("RGB", (SIDE_PX, -(-len(panels) // across) * height), "white")
    for number, (name, panel) in enumerate(zip(tables, panels, strict=True)):
        left, top = number % across * side + 4, number // across * height
        ImageDraw.Draw(page).text((left, top + 6), name, "black", _FONT)
        page.paste(panel, (left, top + LINE_PX))
    return page


def _reduced(scan: Path, side_px: int) -> tuple[Bytes, float]:
    with open_pixels(scan) as decoded:
        whole = decoded.pixels.box
        scale = side_px / max(whole.width, whole.height)
        size = (max(1, round(whole.width * scale)), max(1, round(whole.height * scale)))
        with closing(PixelStore(*size, decoded.pixels.background)) as small:
            resample(decoded.pixels, small)
            return small.read(small.box), scale


def _with_legend(picture: Image.Image, tally: PatchCounts, note: str) -> Image.Image:
    colours, entries = tally.colours(), sorted(tally.labels.items())
    size = (max(picture.width, 600), picture.height + LINE_PX * (len(entries) + bool(note)) + 16)
    page = Image.new("RGB", size, "white")
    page.paste(picture)
    pen, top = ImageDraw.Draw(page), picture.height + 10
    for label, count in entries:
        pen.rectangle((8, top, 28, top + 20), colours.get(label, BACKGROUND), "grey")
        pen.text((38, top), f"{label}: {count:,}", "black", _FONT)
        top += LINE_PX
    pen.text((8, top), note, "black", _FONT)
    return page
