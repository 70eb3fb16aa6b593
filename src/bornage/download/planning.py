"""Plans the mosaics that are to be fetched, from a server and a choice of sheets."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import quote

from pyproj import CRS

from bornage.download.addresses import host_of, is_address
from bornage.download.client import Client, RetryLaterError
from bornage.download.iiif import iiif_mosaic
from bornage.download.index import IndexEntry, Outline, check_names, is_chosen, read_area, read_index
from bornage.download.manifests import IiifImage, read_images
from bornage.download.mosaic import Mosaic, SheetInfo, SheetUnavailableError, file_names
from bornage.download.services import WEB_MERCATOR, WMS_TILE_PX, parameters_of, wms_mosaic, xyz_mosaic
from bornage.download.wmts import is_wmts, read_wmts_layer
from bornage.errors import DownloadError, GeoreferenceError, SettingsError

XYZ_TILE_PX = 256
_FIELD = re.compile(r"\{(?!(?:[xyz]|-y)\})([^{}]*)\}")


@dataclass(frozen=True)
class Selection:
    """Holds the options of `download` that say what is wanted."""

    source: str
    area: str | None
    index: Path | None
    sheets: Sequence[str]
    published: range | None
    name: str
    zoom: int | None
    layer: str | None
    resolution: float | None
    crs: CRS | None
    tile_size: int | None


def plan(selection: Selection, client: Client) -> Iterator[Mosaic | DownloadError]:
    """Yield a mosaic for each sheet, or the reason why there is none. No tile is fetched."""
    area = read_area(selection.area, selection.crs) if selection.area else None
    entries = read_index(selection.index, selection.crs) if selection.index else None
    if entries:
        check_names([each.info for each in entries], selection.sheets)
        chosen = (each for each in entries if is_chosen(each.info, selection.sheets, selection.published))
        entries = [each for each in chosen if not area or each.outline.meets(area)]
    is_remote = is_address(selection.source)
    if is_remote:
        host_of(selection.source)
    elif "://" in selection.source or not Path(selection.source).is_file():
        raise SettingsError(
            "the source must be an address that begins with http:// or https://, or an IIIF file"
        )
    layer = selection.layer or parameters_of(selection.source).get("LAYERS") if is_remote else None
    if is_remote and (
        is_wmts(selection.source)
        or "{z}" in selection.source
        or layer
        or "SERVICE" in parameters_of(selection.source)
    ):
        if entries is None:
            if not area or selection.sheets or selection.published:
                raise SettingsError("give an --area, or an --index to choose sheets from")
            entries = [IndexEntry(SheetInfo(file_names([selection.name])[0]), area, {})]
        yield from _tiled_mosaics(selection, entries, layer, client)
    elif selection.zoom is not None or selection.resolution or selection.tile_size:
        raise SettingsError(
            "an XYZ address needs {z}, {x} and {y}, and a WMS one --layer; IIIF takes no size"
        )
    elif entries is None:
        pictures = _named(read_images(_filled(selection.source, {}), client))
        check_names([each.info for each in pictures], selection.sheets)
        if area:  # an atlas opens with pages that have no place, and three failures would end the run
            pictures.sort(key=lambda each: each.points is None)
        chosen_images = (
            each
            for each in pictures
            if each.fault or is_chosen(each.info, selection.sheets, selection.published)
        )
        yield from _iiif_mosaics(chosen_images, area, client)
    else:
        yield from _indexed(selection.source, entries, client)


def _tiled_mosaics(
    selection: Selection, entries: Sequence[IndexEntry], layer: str | None, client: Client
) -> Iterator[Mosaic]:
    if not is_wmts(selection.source):
        yield from (_xyz_or_wms(selection, entry, layer) for entry in entries)
        return
    if selection.tile_size:
        raise SettingsError("a WMTS server has tiles of its own size: leave --tile-size out")
    options = (selection.layer, selection.crs, selection.zoom, selection.resolution)
    read_layer = cache(lambda address: read_wmts_layer(address, client, *options))
    for entry in entries:
        yield read_layer(_filled(selection.source, entry.fields)).mosaic(entry.info, entry.outline)


def _xyz_or_wms(selection: Selection, entry: IndexEntry, layer: str | None) -> Mosaic:
    address = _filled(selection.source, entry.fields)
    if "{z}" in address:
        if (
            selection.zoom is None
            or selection.resolution
            or not ("{x}" in address and re.search(r"\{-?y\}", address))
        ):
            raise SettingsError(
                "an XYZ server needs --zoom, not --resolution, and {z}, {x} and {y} in its address"
            )
        return xyz_mosaic(
            address, entry.info, entry.outline, selection.zoom, selection.tile_size or XYZ_TILE_PX
        )
    if not (layer and selection.resolution) or selection.zoom is not None:
        raise SettingsError("a WMS server needs --layer and --resolution, not --zoom")
    crs, tile_px = selection.crs or WEB_MERCATOR, selection.tile_size or WMS_TILE_PX
    return wms_mosaic(address, entry.info, entry.outline, layer, selection.resolution, crs, tile_px)


def _indexed(
    template: str, entries: Sequence[IndexEntry], client: Client
) -> Iterator[Mosaic | DownloadError]:
    if not _FIELD.search(template):
        raise SettingsError(
            "with --index, an IIIF address must name one of its fields, like .../{IMAGE}/info.json"
        )
    for entry in entries:
        own = entry.info
        try:
            pictures = read_images(_filled(template, entry.fields), client)
        except RetryLaterError:
            raise
        except DownloadError as error:
            yield DownloadError(f"{own.name}: {error}")
            continue
        for number, picture in enumerate(pictures, 1):
            stated, name = picture.info, own.name if number == 1 else f"{own.name}+{number}"
            info = SheetInfo(
                name,
                own.title or stated.title,
                own.surveyed or stated.surveyed,
                own.published or stated.published,
            )
            yield from _iiif_mosaics([replace(picture, info=info)], None, client)


def _iiif_mosaics(
    pictures: Iterable[IiifImage], area: Outline | None, client: Client
) -> Iterator[Mosaic | DownloadError]:
    for picture in pictures:
        name = picture.info.name
        try:
            if area and picture.points is None and not picture.fault:
                raise DownloadError("it has no georeference, so --area cannot choose it")
            mosaic, outline = iiif_mosaic(picture, client)
        except RetryLaterError:
            raise
        except (DownloadError, GeoreferenceError) as error:
            kind = SheetUnavailableError if picture.fault else DownloadError
            yield kind(str(error) if str(error).startswith(name) else f"{name}: {error}")
            continue
        if not (area and outline) or outline.meets(area):
            yield mosaic


def _named(pictures: Sequence[IiifImage]) -> list[IiifImage]:
    names = file_names([each.info.name for each in pictures])
    return [
        replace(each, info=replace(each.info, name=name)) for each, name in zip(pictures, names, strict=True)
    ]


def _filled(template: str, fields: Mapping[str, str]) -> str:
    """Return an address with a sheet's fields from the index in place of their names, escaped."""
    if unknown := [name for name in _FIELD.findall(template) if name not in fields]:
        raise SettingsError(
            f"the address has {{{unknown[0]}}}: write its value, or {{z}}, {{x}}, {{y}} or a field of --index"
        )
    return _FIELD.sub(lambda match: quote(fields[match[1]], safe=""), template)
