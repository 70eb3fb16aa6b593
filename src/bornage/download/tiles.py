"""A sheet's tiles, kept on disk until it is whole, and checked each time they are read."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from bornage.arrays import Bytes, Mask
from bornage.download.addresses import fingerprint
from bornage.download.client import AbsentError, Client
from bornage.errors import DownloadError, ScanError
from bornage.ingestion import open_scan
from bornage.tiling import Box

PLACEHOLDER_PIXELS = 2**20
"""A picture of the wrong size is looked into up to this size: if transparent, it stands for no tile."""


def fetch_tile(client: Client, address: str, box: Box, cache: Path) -> tuple[Bytes, Mask] | None:
    """The colours, and which of them are not transparent. None if the server has no picture there."""
    name = fingerprint(address, box)
    file = cache / name[:2] / name  # GDAL lists the folder of each file that it opens
    if file.exists():
        with suppress(ValueError):
            return _decoded(file, box)
    try:
        return client.get(address, partial(_kept, file, box))
    except AbsentError:
        return None


def _kept(file: Path, box: Box, body: bytes) -> tuple[Bytes, Mask] | None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(body)
    return _decoded(file, box)


def _decoded(file: Path, box: Box) -> tuple[Bytes, Mask] | None:
    """A file that holds no tile is removed, so that the server is asked again next time."""
    tile = None
    try:
        with open_scan(file) as scan:
            fits = (scan.width_px, scan.height_px) == (box.width, box.height)
            if fits or scan.width_px * scan.height_px <= PLACEHOLDER_PIXELS:
                rgb, shown = scan.read(scan.box)
                if scan.neutral_nodata_rgb:
                    shown &= (rgb != scan.neutral_nodata_rgb).any(axis=2)
                if not shown.any():
                    return None
        if not fits:
            raise DownloadError(
                f"a tile has {scan.width_px} × {scan.height_px} px, "
                f"not {box.width} × {box.height}: see --tile-size"
            )
        tile = rgb, shown
    except ScanError:
        raise ValueError("something that is no whole PNG, JPEG or TIFF picture") from None
    finally:
        if tile is None:
            file.unlink()
    return tile
