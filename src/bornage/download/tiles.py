"""Fetches a sheet's tiles, keeps them on disk until it is whole, and checks them when they are read."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from bornage.arrays import Bytes, Mask
from bornage.download.addresses import fingerprint
from bornage.download.client import Client, ForbiddenError, NotFoundError
from bornage.download.mosaic import Mosaic
from bornage.errors import DownloadError, ScanError
from bornage.ingestion import open_scan
from bornage.tiling import Box

PLACEHOLDER_PIXELS = 2**20
"""A picture of the wrong size is looked into up to this size: if transparent, it stands for no tile."""
PROBES = 32
"""When the first tiles are forbidden, this many across the sheet are tried before the key is blamed."""
RECHECK_TILES = 100
"""After this many forbidden tiles, a good one is asked for again, to notice a key that has run out."""


def fetch_tiles(
    client: Client, mosaic: Mosaic, cache: Path, *, allow_missing: bool
) -> Iterator[tuple[Box, tuple[Bytes, Mask] | None]]:
    """Yield each tile's box with its colours and which are opaque, or with None if the server lacks it.

    With `allow_missing`, a forbidden tile is missing too, as long as the server gives others.
    """
    boxes, forbidden = list(mosaic.tiles()), 0
    offered = [box for box in boxes if mosaic.offered is None or box.overlap(mosaic.offered)]
    probes, wanted = offered[:: len(offered) // PROBES + 1][::-1], set(offered)

    def check_access(error: ForbiddenError) -> None:
        for box in probes:
            with suppress(ForbiddenError, NotFoundError):
                client.get(mosaic.address(box), bytes)
                probes[:] = [box]
                return
        raise error

    refusal = None
    for box in boxes:
        try:
            if tile := _fetch_tile(client, mosaic.address(box), box, cache) if box in wanted else None:
                probes[:] = [box]
        except ForbiddenError as error:
            if not allow_missing:
                raise DownloadError(f"{error}, or pass --allow-missing if it lacks some tiles") from error
            if forbidden % RECHECK_TILES == 0:
                check_access(error)
            tile, refusal, forbidden = None, error, forbidden + 1
        yield box, tile
    if refusal:
        check_access(refusal)


def _fetch_tile(client: Client, address: str, box: Box, cache: Path) -> tuple[Bytes, Mask] | None:
    name = fingerprint(address, box)
    file = cache / name[:2] / name  # GDAL lists the folder of each file that it opens
    if file.exists():
        with suppress(ValueError):
            return _decoded(file, box)
    try:
        return client.get(address, partial(_stored, file, box))
    except NotFoundError:
        return None


def _stored(file: Path, box: Box, body: bytes) -> tuple[Bytes, Mask] | None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(body)
    return _decoded(file, box)


def _decoded(file: Path, box: Box) -> tuple[Bytes, Mask] | None:
    """Return a tile's pixels. A file that holds none is removed, so that it is fetched again."""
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
                f"not {box.width} × {box.height}: see --tile-size, or the server's own description"
            )
        tile = rgb, shown
    except ScanError:
        raise ValueError("something that is no whole PNG, JPEG, WebP or TIFF picture") from None
    finally:
        if tile is None:
            file.unlink()
    return tile
