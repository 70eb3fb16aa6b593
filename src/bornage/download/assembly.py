"""Puts a sheet together as a GeoTIFF that is transparent wherever it has no picture."""

import shutil
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio import Affine, features
from rasterio.errors import NotGeoreferencedWarning

from bornage.arrays import Bytes, Mask
from bornage.download.addresses import fingerprint
from bornage.download.client import Client
from bornage.download.mosaic import Mosaic, SheetUnavailableError
from bornage.download.tiles import fetch_tiles
from bornage.errors import DownloadError, ScanError
from bornage.ingestion import open_scan
from bornage.ingestion.rasters import Dataset, gdal_session, open_dataset
from bornage.inputs.years import PUBLISHED, SURVEYED
from bornage.output.atomic import check_free, staged
from bornage.tiling import Box

CACHE = ".bornage-tiles"
TILES = "tiles"
FORMAT_VERSION = 1
REQUEST = "bornage_request"
"""The tag by which a later run knows that it has this sheet already."""
GEOTIFF = {
    **{"driver": "GTiff", "count": 4, "dtype": "uint8", "photometric": "RGB", "alpha": "YES"},
    **{"tiled": True, "compress": "deflate", "zlevel": 3, "predictor": 2, "bigtiff": "IF_SAFER"},
}


@dataclass(frozen=True)
class Received:
    """Describes a sheet that lies in the folder."""

    path: Path
    missing_tiles: int
    white_tiles: int
    """Those that are pure white. Some servers send such where they have nothing."""
    is_new: bool


def _path_of(mosaic: Mosaic, folder: Path) -> Path:
    return folder / f"{mosaic.info.name}.tif"


def finished_sheet(mosaic: Mosaic, folder: Path) -> Received | None:
    """Return the sheet if this request has made it before. Any other file of its name is refused."""
    if not (path := _path_of(mosaic, folder)).exists():
        return None
    with suppress(ScanError), gdal_session(path), open_dataset(path) as sheet:
        if (tags := sheet.tags()).get(REQUEST) == _request(mosaic):
            return Received(path, int(tags["missing_tiles"]), int(tags["white_tiles"]), is_new=False)
    check_free(path, [path], overwrite=False)
    return None


def assemble(
    mosaic: Mosaic,
    folder: Path,
    client: Client,
    progress: Callable[[float], None],
    *,
    allow_missing: bool,
    overwrite: bool,
) -> Received:
    """Fetch a sheet's tiles and write its GeoTIFF into a folder."""
    path, cache, info = _path_of(mosaic, folder), folder / CACHE / mosaic.info.name, mosaic.info
    cache.mkdir(parents=True, exist_ok=True)
    files = [path, path.with_name(f"{path.name}.aux.xml"), path.with_name(f"{path.name}.ovr")]
    with staged(path, files, overwrite=overwrite, drafts=cache) as draft:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(
                draft, "w", width=mosaic.width_px, height=mosaic.height_px, **GEOTIFF, **mosaic.georeference
            ) as sheet,
        ):
            fetched = fetch_tiles(client, mosaic, cache / TILES, allow_missing=allow_missing)
            tiles, missing, white = _fill(sheet, mosaic, fetched, progress)
            if missing + white == tiles:
                shutil.rmtree(cache / TILES, ignore_errors=True)
                raise DownloadError(
                    "the server has no picture there: check the address, the area and the zoom"
                )
            if missing and not allow_missing:
                raise SheetUnavailableError(
                    f"the server lacks {missing} of its {tiles} tiles; --allow-missing leaves holes"
                )
            tags = {"title": info.title, SURVEYED: info.surveyed, PUBLISHED: info.published}
            sheet.update_tags(**{name: value for name, value in tags.items() if value})
            sheet.update_tags(missing_tiles=missing, white_tiles=white, **{REQUEST: _request(mosaic)})
        _read_back(draft)
    shutil.rmtree(cache)
    return Received(path, missing, white, is_new=True)


def _fill(
    sheet: Dataset,
    mosaic: Mosaic,
    fetched: Iterable[tuple[Box, tuple[Bytes, Mask] | None]],
    progress: Callable[[float], None],
) -> tuple[int, int, int]:
    """Write the tiles, and return how many there are, how many are missing and how many are white."""
    count, missing, white = sum(1 for _ in mosaic.tiles()), 0, 0
    progress(0)
    for number, (box, tile) in enumerate(fetched, 1):
        progress(number / count)
        if tile is None:
            missing += 1
            continue
        rgb, shown = tile
        white += bool(rgb.min() == 255)
        if mosaic.neatline is not None and not mosaic.neatline.contains(shapely.box(*box)):
            corner = Affine.translation(box.left, box.top)
            shown &= features.geometry_mask([mosaic.neatline], shown.shape, corner, invert=True)
        # Black lies under the transparency, so that not even a program that ignores it sees paper.
        bands = np.concatenate([rgb.transpose(2, 0, 1), np.full((1, *shown.shape), 255, np.uint8)]) * shown
        sheet.write(bands, window=((box.top, box.bottom), (box.left, box.right)))
    return count, missing, white


def _read_back(draft: Path) -> None:
    """GDAL writes its last blocks on closing, and then says nothing of a full disk."""
    try:
        with open_scan(draft) as scan:
            for window in scan.windows(256):
                scan.read(window)
    except ScanError as error:
        raise OSError("the disk may be full") from error


def _request(mosaic: Mosaic) -> str:
    first = mosaic.address(Box(0, 0, *mosaic.tile_px))
    neatline = mosaic.neatline and shapely.to_wkt(mosaic.neatline, rounding_precision=1)
    points = [f"{p.col:.1f} {p.row:.1f} {p.x:.2f} {p.y:.2f}" for p in mosaic.georeference.get("gcps", ())]
    return f"{FORMAT_VERSION}:{fingerprint(first, mosaic.width_px, mosaic.height_px, neatline, *points)}"
