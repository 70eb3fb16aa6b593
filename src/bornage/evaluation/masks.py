"""Reads raster truth: a line mask, STDL's mask of classes, or a picture of numbered shapes."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio import features
from skimage.measure import label
from skimage.morphology import skeletonize

from bornage.arrays import Bytes, Floats, Geometries, Ints, Mask
from bornage.errors import TableError
from bornage.evaluation.features import UNKNOWN, SheetFeatures
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.georeferencing.sources import place
from bornage.ingestion import Scan, open_scan
from bornage.ingestion.rasters import gdal_session, open_dataset
from bornage.inputs.vectors import transformed_xy
from bornage.legend import Cover

SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jp2")
MOST_MEGAPIXELS = 300
"""A mask is held in memory, with about 15 bytes for each pixel."""
LINE, BARE, IGNORED = 252, 253, 254
"""These and the values of `Cover` are the codes of a mask's pixels."""
LINE_COLOURS = {(0, 0, 0): BARE, (128, 128, 128): IGNORED, (255, 255, 255): LINE}
STDL_COLOURS = {
    (0, 0, 0): IGNORED,
    (255, 255, 255): LINE,
    (255, 115, 223): Cover.BUILDING,
    (211, 255, 190): Cover.UNBUILT,
    (78, 78, 78): Cover.WALL,
    (255, 255, 0): Cover.ROAD,
    (190, 232, 255): Cover.WATER,
    (128, 128, 128): IGNORED,
}
"""STDL's colours, in the order of its class numbers. Its background may be margin, or untraced map."""
COLOUR_SLACK = 24
MAX_UNKNOWN_SHARE = 0.1
"""Soft edges give some pixels colours of their own. With more, the picture is no mask."""
MOST_LINE_SHARE = 0.6
"""A picture with more white than this is a drawing in black on white, and no mask."""
FEWEST_PX = 8
"""A smaller face is a crumb between two strokes of a brush."""


def read_mask(path: Path, grid: PixelGrid) -> SheetFeatures:
    """Read a mask as features in the pixels of a sheet, reprojecting it if both are georeferenced."""
    with open_scan(path) as scan:
        if scan.width_px * scan.height_px > MOST_MEGAPIXELS * 10**6:
            raise TableError(f"{path} is larger than the limit of {MOST_MEGAPIXELS} megapixels for a mask")
        own = place(scan) if grid.georeference.is_placed else grid.georeference
        if not own.is_placed and (scan.width_px, scan.height_px) != (grid.width_px, grid.height_px):
            raise TableError(
                f"{path} has {scan.width_px} × {scan.height_px} pixels and {grid.name} has {grid.width_px} × "
                f"{grid.height_px}: a mask is as large as its scan, unless both are georeferenced"
            )
        content = _read_features(scan)
    if not own.is_placed:
        return content

    def onto_grid(xy: Floats) -> Floats:
        on_map = transformed_xy(own.to_map(xy), own.crs, grid.georeference.crs, str(path))
        return grid.georeference.to_scan(on_map)

    content = content.moved(onto_grid)
    return content if grid.box.buffer(1).contains(content.area) else content.within(grid.box)


def _read_features(scan: Scan) -> SheetFeatures:
    with gdal_session(scan.path), open_dataset(scan.path) as dataset:
        palette = dataset.colorinterp[0].name == "palette"
        band = dataset.read(1) if dataset.count == 1 and not palette else None
    if band is not None and band.dtype.kind in "iu":
        if band.min() >= 0 and band.max() <= Cover.WATER + 1:
            table = [BARE, LINE] if band.max() <= 1 else list(STDL_COLOURS.values())
            return _vectorize_codes(np.array(table, np.uint8)[band], scan.path)
        if band.itemsize > 1 and not np.isin(band, (0, 128, 255, 32896, 65535)).all():
            faces, _ = _polygons(band.astype(np.int32))
            return SheetFeatures(_area(band > 0), faces=faces, covers=np.full(len(faces), UNKNOWN))
    rgb, valid = scan.read(scan.box)
    codes = _codes(rgb, STDL_COLOURS if np.ptp(rgb[::3, ::3], axis=2).max() > COLOUR_SLACK else LINE_COLOURS)
    if ((codes == UNKNOWN) & valid).mean() > MAX_UNKNOWN_SHARE:
        raise TableError(
            f"{scan.path} is no mask: a line mask has 0, 128 and 255, and a colour mask has STDL's colours"
        )
    codes[~valid] = IGNORED
    return _vectorize_codes(codes, scan.path)


def _codes(rgb: Bytes, colours: dict[tuple[int, int, int], int]) -> Bytes:
    codes = np.full(rgb.shape[:2], UNKNOWN, np.uint8)
    for colour, code in colours.items():
        codes[cv2.inRange(rgb, np.subtract(colour, COLOUR_SLACK), np.add(colour, COLOUR_SLACK)) > 0] = code
    return codes


def _vectorize_codes(codes: Bytes, path: Path) -> SheetFeatures:
    """Turn pixel codes into features. Lines are thinned, and faces reach up to their middles."""
    if np.count_nonzero(codes == LINE) > MOST_LINE_SHARE * codes.size:
        raise TableError(f"{path} is mostly white, which stands for lines: they must be white on black")
    square = np.ones((3, 3), np.uint8)
    # The rim of a soft line passes through the grey of ignored ground, and other colours, on its way.
    uncertain = codes >= IGNORED
    ignored = cv2.morphologyEx(uncertain.view(np.uint8), cv2.MORPH_OPEN, square) > 0
    painted = (codes == LINE) | uncertain & ~ignored
    if not (codes == LINE).any():
        ids = label(np.where(codes < LINE, codes, 0), connectivity=1).astype(np.int32)
        return replace(_classify_faces(ids, codes, codes < LINE), parted=False)
    middles = skeletonize(painted)
    ids = cv2.connectedComponents((~painted & ~ignored).view(np.uint8), connectivity=4)[1]
    ids[(np.bincount(ids.ravel()) < FEWEST_PX)[ids]] = 0
    for part in (painted & ~middles, middles):
        _grow_faces(ids, part)
    lines = _lines(middles)
    return replace(_classify_faces(ids, codes, ~ignored), lines=lines, inks=np.full(len(lines), UNKNOWN))


def _grow_faces(ids: Ints, part: Mask) -> None:
    """Lets the faces grow into a part of the picture, as far as they can reach it."""
    flat, places, width = ids.ravel(), np.flatnonzero(part), ids.shape[1]
    while len(places):
        columns = places % width
        sides = (places - width, places + width, places - (columns > 0), places + (columns < width - 1))
        flat[places] = np.max(
            [flat[np.where((side >= 0) & (side < len(flat)), side, places)] for side in sides], axis=0
        )
        if len(left := places[flat[places] == 0]) == len(places):
            return
        places = left


def _classify_faces(ids: Ints, codes: Bytes, known: Mask) -> SheetFeatures:
    """Turn numbered regions into faces, each with the class of most of its pixels."""
    faces, numbers = _polygons(ids)
    classed = codes < LINE
    votes = np.bincount(ids[classed] * len(Cover) + codes[classed], minlength=(ids.max() + 1) * len(Cover))
    votes = votes.reshape(-1, len(Cover))[numbers]
    covers = np.where(votes.any(axis=1), votes.argmax(axis=1), UNKNOWN)
    return SheetFeatures(_area(known), faces=faces, covers=covers, cut=True)


def _polygons(ids: Ints) -> tuple[Geometries, Ints]:
    """Return one shape for each region number above 0, and those numbers."""
    pieces = sorted(features.shapes(ids, ids > 0), key=lambda piece: piece[1])
    numbers, owners = np.unique([int(number) for _, number in pieces], return_inverse=True)
    shapes = np.array([shapely.geometry.shape(shape) for shape, _ in pieces], object)
    return shapely.multipolygons(shapes, indices=owners) if pieces else shapes, numbers.astype(int)


def _area(known: Mask) -> shapely.Geometry:
    return shapely.union_all(_polygons(known.view(np.uint8))[0]) if known.any() else shapely.Polygon()


def _lines(middles: Mask) -> Geometries:
    padded, (rows, columns) = np.pad(middles, 1), np.nonzero(middles)
    steps = []
    for right, down in ((1, 0), (0, 1), (1, 1), (-1, 1)):
        joined = padded[rows + 1 + down, columns + 1 + right]
        if right and down:  # unless the way round the corner joins them
            joined &= ~(padded[rows + 1, columns + 1 + right] | padded[rows + 1 + down, columns + 1])
        starts = np.column_stack([columns[joined], rows[joined]]) + 0.5
        steps.append(np.stack([starts, np.add(starts, (right, down))], axis=1))
    merged = shapely.line_merge(shapely.multilinestrings(np.concatenate(steps)))
    return np.asarray(shapely.simplify(shapely.get_parts(merged), 0))
