"""`bornage download`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bornage.cli.options import Overwrite, conclude
from bornage.cli.progress import progress_bar
from bornage.download import MOST_TILES, RATE, RETRIES

if TYPE_CHECKING:
    from bornage.download.job import Downloads


def download(
    source: Annotated[
        str, Argument(help="The address of an XYZ, WMTS, WMS or IIIF server, or an IIIF file.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder. A download in it is resumed.")],
    area: Annotated[
        str | None, Option(help="WEST,SOUTH,EAST,NORTH in degrees or --crs, or a file of polygons.")
    ] = None,
    index: Annotated[Path | None, Option(help="A vector file with a polygon for each sheet.")] = None,
    sheet: Annotated[
        list[str] | None, Option(help="A sheet's name, or words of its title. Repeat it.")
    ] = None,
    published: Annotated[str | None, Option(help="Only sheets of these years, such as 1890-1900.")] = None,
    name: Annotated[str, Option(help="The name of the sheet that an area alone gives.")] = "area",
    zoom: Annotated[int | None, Option(help="XYZ and WMTS: the zoom level.")] = None,
    layer: Annotated[str | None, Option(help="WMS and WMTS: the layer.")] = None,
    resolution: Annotated[
        float | None, Option(help="WMS and WMTS: the side of a pixel, in the CRS's units.")
    ] = None,
    crs: Annotated[str | None, Option(help="The CRS of --area, and the one asked of WMS or WMTS.")] = None,
    tile_size: Annotated[
        int | None, Option(help="The side of a tile in pixels.", show_default="256 for XYZ, 1024 for WMS")
    ] = None,
    mask: Annotated[bool, Option(help="Make all outside the neatline transparent.")] = True,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Write a sheet that lacks tiles, with transparent holes.")
    ] = False,
    rate: Annotated[float, Option(help="The most requests a second.")] = RATE,
    retries: Annotated[int, Option(help="How often a request that fails is made again.")] = RETRIES,
    max_tiles: Annotated[int, Option(help="Refuse to fetch more tiles than this.")] = MOST_TILES,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the sheets and their sizes.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Get georeferenced sheets from a map server."""
    given = {option: value for option, value in locals().items() if option != "sheet"}
    from bornage.download import job

    with progress_bar() as progress:
        downloads = job.download(**given, sheets=sheet or (), progress=progress)
    if dry_run:
        conclude((), _listed(downloads), (), downloads.failures)
    else:
        new = sum(received.is_new for received in downloads.received)
        line = f"Sheets downloaded: {new}, there already: {len(downloads.received) - new}"
        conclude(_warnings(downloads), [line], [output], downloads.failures)


def _listed(downloads: "Downloads") -> Iterator[str]:
    for mosaic in downloads.planned:
        title = "".join(filter(str.isprintable, mosaic.info.title))
        yield f"{mosaic.info.name}  {mosaic.width_px} × {mosaic.height_px} px  {title}".rstrip()
    yield f"Sheets: {len(downloads.planned)}, tiles: up to {sum(m.most_tiles for m in downloads.planned):,}"


def _warnings(downloads: "Downloads") -> Iterator[str]:
    if unplaced := sum(not mosaic.georeference for mosaic in downloads.planned):
        yield f"Sheets with no georeference, as they have no annotation: {unplaced}"
    for each in downloads.received:
        if each.missing_tiles:
            yield f"{each.path.name}: tiles that are missing, and transparent: {each.missing_tiles}"
        if each.white_tiles:
            yield f"{each.path.name}: pure white tiles, perhaps for want of a map: {each.white_tiles}"
