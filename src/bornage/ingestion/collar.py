"""Finds the parts of a scan that hold no picture: transparency, nodata and black collars.

Collars are found on a lattice of cells, where a whole sheet is small, and their edges are then
placed to the pixel, block by block.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from rasterio import Affine, features

from bornage.arrays import Bytes, Mask
from bornage.ingestion.bands import Rgb
from bornage.ingestion.morphology import cell_maxima, dilated, in_cells, joined_to, opening
from bornage.ingestion.store import PixelStore
from bornage.tiling import Box

BLACK_LEVEL = 32
"""Above the JPEG ringing in a black collar, below nearly all scanned ink."""
NODATA_TOLERANCE = 2
"""Lossy compression moves a flat nodata value by about this much."""
CELL_PX = 8
FEW_CELLS = 0.03
"""Beyond this share, picking cells out is slower than going through all."""
CORE_CELLS = 3
"""A collar is somewhere this thick, which no pen stroke is."""
REACH_PX = 32
"""How far the corners of a collar stand out from its core."""
TIP_PX = 5
"""What is thinner than this and joins a collar is a stroke that runs into it."""
RIM_DEPTH_PX, RIM_LENGTH_PX = 24, 97
"""A collar too thin for a core counts if it follows the scan's edge this far, which crossing ink does not."""
FRINGE_PX = 2
"""Resampling and compression darken this much of the picture along a collar."""
OUTLINE_TOLERANCE_PX = 1.5
"""Just above the steps of a slanted edge, and below the fringe, so that the outline errs inwards."""
MIN_ISLAND_PX = 16
"""A piece of picture smaller than this square is dust on the collar."""
CLEAR_PAPER_SHARE, NODATA_PAPER_SHARE = 0.6, 0.2
"""A collar cuts only the cells on its edge. Transparency or light nodata found in this share of the
picture's cells is the paper between the strokes."""


@dataclass(frozen=True)
class _CollarCandidates:
    """Reads which pixels may be collar."""

    pixels: PixelStore
    invalid: PixelStore
    uses_invalid: bool
    nodata_rgb: Rgb | None
    black_level: int

    def read(self, box: Box) -> Mask:
        rgb = self.pixels.read(box)
        candidates = _is_black(rgb, self.black_level)
        if self.nodata_rgb is not None:
            candidates |= _is_nodata(rgb, self.nodata_rgb)
        if self.invalid.holds(box):
            invalid = self.invalid.read(box)[..., 0] > 0
            candidates = candidates | invalid if self.uses_invalid else candidates & ~invalid
        return candidates


class CollarSurvey:
    """Notes, while a scan is decoded, which cells could be collar."""

    def __init__(self, scan_box: Box, nodata_rgb: Rgb | None, black_level: int = BLACK_LEVEL) -> None:
        self._cells, self._black_level = in_cells(scan_box, CELL_PX), black_level
        self._nodata_rgb = nodata_rgb if nodata_rgb and max(nodata_rgb) > black_level else None
        shape = (self._cells.height, self._cells.width)
        self._black, self._invalid, self._nodata = (np.zeros(shape, bool) for _ in range(3))
        self._cells_with_invalid = self._cells_with_nodata = 0

    def add(self, box: Box, rgb: Bytes, valid: Mask) -> None:
        """Note the black, transparent and nodata cells of one decoded window."""
        where = in_cells(box, CELL_PX).within(self._cells)
        if not valid.all():
            self._black[where] = ~_any_in_cell(valid & ~_is_black(rgb, self._black_level))
            self._invalid[where] = ~_any_in_cell(valid)
            self._cells_with_invalid += int(_any_in_cell(~valid).sum())
        else:
            self._black[where] = _black_cells(rgb, self._black_level)
        if self._nodata_rgb is not None:
            nodata = _is_nodata(rgb, self._nodata_rgb)
            self._nodata[where] = ~_any_in_cell(~nodata)
            self._cells_with_nodata += int(_any_in_cell(nodata).sum())

    def trace(self, pixels: PixelStore, invalid: PixelStore, hidden: PixelStore) -> shapely.Geometry:
        """Mark in `hidden` the pixels to paint over, and return the outline of the picture."""
        is_clear = _is_paper(self._invalid, self._cells_with_invalid, CLEAR_PAPER_SHARE)
        nodata_is_paper = _is_paper(self._nodata, self._cells_with_nodata, NODATA_PAPER_SHARE)
        nodata_rgb = None if nodata_is_paper else self._nodata_rgb
        candidates = _CollarCandidates(pixels, invalid, not is_clear, nodata_rgb, self._black_level)
        cells = self._black if nodata_is_paper else self._black | self._nodata
        cores = np.zeros_like(cells) if is_clear else _cores(cells, self._invalid)
        rims = _rims(candidates)
        pieces = []
        for block in pixels.blocks() if cores.any() or rims else filter(invalid.holds, pixels.blocks()):
            collar = _collar_in(block, candidates, cores, rims)
            if collar.any():
                pieces += mask_polygons(collar, block)
            if candidates.uses_invalid and invalid.holds(block):
                collar = collar | (invalid.read(block)[..., 0] > 0)
            if collar.any():
                hidden.write(block, collar.view(np.uint8))
        return _outline(pixels.box, pieces)


def _is_black(rgb: Bytes, level: int) -> Mask:
    return np.asarray(cv2.inRange(rgb, (0, 0, 0), (level,) * 3) > 0)


def _black_cells(rgb: Bytes, level: int) -> Mask:
    """The first pixel of a cell rules out nearly all, so only the other cells are looked at whole."""
    cells = _is_black(np.ascontiguousarray(rgb[::CELL_PX, ::CELL_PX]), level)
    if cells.mean() > FEW_CELLS:
        return ~_any_in_cell(~_is_black(rgb, level))
    rows, columns = (
        np.minimum(first[:, None] * CELL_PX + np.arange(CELL_PX), side - 1)
        for first, side in zip(np.nonzero(cells), rgb.shape, strict=False)
    )
    cells[cells] = (rgb[rows[:, :, None], columns[:, None]] <= level).all(axis=(1, 2, 3))
    return cells


def _is_nodata(rgb: Bytes, nodata_rgb: Rgb) -> Mask:
    low, high = (tuple(value + by for value in nodata_rgb) for by in (-NODATA_TOLERANCE, NODATA_TOLERANCE))
    return np.asarray(cv2.inRange(rgb, low, high) > 0)


def _any_in_cell(mask: Mask) -> Mask:
    return cell_maxima(mask.view(np.uint8), CELL_PX) > 0


def _is_paper(filled_cells: Mask, touched_cells: int, share: float) -> bool:
    filled = int(filled_cells.sum())
    return touched_cells - filled > share * (filled_cells.size - filled)


def _cores(candidate_cells: Mask, invalid_cells: Mask) -> Mask:
    """The cells that surely are collar: thick patches that reach the edge or hold invalid pixels."""
    if not candidate_cells.any():
        return candidate_cells
    # A warp or a screenshot may leave a light line between the collar and the edge.
    solid = opening(candidate_cells, CORE_CELLS)
    for turns in range(4 if min(solid.shape) > 1 else 0):
        np.rot90(solid, turns)[0] |= np.rot90(solid, turns)[1]
    candidate_cells = candidate_cells | solid
    # A true ring round the scan joins the collars to the outside, and an empty ring keeps it one cell thick.
    thick = opening(np.pad(np.pad(candidate_cells, 1, constant_values=True), 1), CORE_CELLS)
    seeds = np.pad(invalid_cells, 2, constant_values=True)
    return np.ascontiguousarray(joined_to(thick, seeds)[2:-2, 2:-2])


def _rims(candidates: _CollarCandidates) -> list[tuple[Box, Mask]]:
    """Thin collars along the four edges: the strip that each lies in, and its pixels."""
    _, _, width, height = candidates.pixels.box
    across, down = min(RIM_DEPTH_PX, width), min(RIM_DEPTH_PX, height)
    strips = (
        Box(0, 0, width, down),
        Box(width - across, 0, width, height),
        Box(0, height - down, width, height),
        Box(0, 0, across, height),
    )
    rims = []
    for turns, strip in enumerate(strips):
        from_edge = np.logical_and.accumulate(np.rot90(candidates.read(strip), turns), axis=0).astype(
            np.uint8
        )
        along = np.ones((1, RIM_LENGTH_PX), np.uint8)
        rim = cv2.morphologyEx(
            from_edge, cv2.MORPH_OPEN, along, borderType=cv2.BORDER_CONSTANT, borderValue=0
        )
        # A stroke that leaves the scan at a shallow angle reaches neither a corner nor a core.
        seeds = np.zeros(rim.shape, bool)
        seeds[:, [0, -1]] = seeds[-1] = True
        if (kept := joined_to(rim > 0, seeds)).any():
            rims.append((strip, np.rot90(kept, -turns)))
    return rims


def _collar_in(block: Box, candidates: _CollarCandidates, cores: Mask, rims: list[tuple[Box, Mask]]) -> Mask:
    """The collar and its fringe in one block."""
    area = block.grown(REACH_PX + CELL_PX).overlap(candidates.pixels.box) or block
    near = cores[in_cells(area, CELL_PX).within(in_cells(candidates.pixels.box, CELL_PX))]
    collar = np.full((area.height, area.width), near.all())
    if near.any() and not near.all():
        core = near.repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)[: area.height, : area.width].copy()
        collar = joined_to(core | opening(candidates.read(area), TIP_PX) & dilated(core, REACH_PX), core)
    for strip, rim in rims:
        if part := strip.overlap(area):
            collar[part.within(area)] |= rim[part.within(strip)]
    return (dilated(collar, FRINGE_PX) if collar.any() else collar)[block.within(area)]


def mask_polygons(mask: Mask, block: Box) -> list[shapely.Geometry]:
    """Return the polygons that the true pixels of a mask make, where it lies at `block`."""
    if mask.all():
        return [shapely.box(*block)]
    # Half a pixel's shift, as rasterio takes the identity for a missing georeference and warns.
    shapes = features.shapes(mask.astype(np.uint8), mask=mask.copy(), transform=Affine(1, 0, 0.5, 0, 1, 0.5))
    shift = (block.left - 0.5, block.top - 0.5)
    return [shapely.transform(shapely.geometry.shape(shape), lambda xy: xy + shift) for shape, _ in shapes]


def _outline(scan_box: Box, collar: list[shapely.Geometry]) -> shapely.Geometry:
    rectangle = shapely.box(*scan_box)
    if not collar:
        return rectangle
    picture = rectangle.difference(shapely.union_all(collar))
    parts = [part for part in shapely.get_parts(picture) if part.area >= MIN_ISLAND_PX**2]
    if not parts:
        return shapely.Polygon()
    return shapely.union_all(shapely.make_valid(shapely.MultiPolygon(parts).simplify(OUTLINE_TOLERANCE_PX)))
