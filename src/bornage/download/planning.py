"""From a server and a choice of sheets to the mosaics that are to be fetched."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from pyproj import CRS

from bornage.download.addresses import host_of, is_address
from bornage.download.client import Client, StayAwayError
from bornage.download.iiif import iiif_mosaic
from bornage.download.index import Entry, Outline, check_names, is_chosen, read_area, read_index
from bornage.download.manifests import Picture, read_pictures
from bornage.download.mosaic import Listing, Mosaic, file_names
from bornage.download.services import WEB_MERCATOR, WMS_TILE_PX, wms_mosaic, wms_parameters, xyz_mosaic
from bornage.errors import DownloadError, GeoreferenceError, SettingsError

XYZ_TILE_PX = 256
_FIELD = re.compile(r"\{(?!(?:[xyz]|-y)\})([^{}]*)\}")


@dataclass(frozen=True)
class Wish:
    """The options of `download` that say what is wanted."""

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


def plan(wish: Wish, client: Client) -> Iterator[Mosaic | DownloadError]:
    """A mosaic for each sheet, or the reason why there is none. Only an IIIF server is asked for it."""
    area = read_area(wish.area, wish.crs) if wish.area else None
    entries = read_index(wish.index, wish.crs) if wish.index else None
    if entries:
        check_names([each.listing for each in entries], wish.sheets)
        chosen = (each for each in entries if is_chosen(each.listing, wish.sheets, wish.published))
        entries = [each for each in chosen if not area or each.outline.meets(area)]
    is_remote = is_address(wish.source)
    if is_remote:
        host_of(wish.source)
    elif "://" in wish.source or not Path(wish.source).is_file():
        raise SettingsError(
            "the source must be an address that begins with http:// or https://, or an IIIF file"
        )
    layer = wish.layer or wms_parameters(wish.source).get("LAYERS") if is_remote else None
    if is_remote and ("{z}" in wish.source or layer or "SERVICE" in wms_parameters(wish.source)):
        if entries is None:
            if not area or wish.sheets or wish.published:
                raise SettingsError("give an --area, or an --index to choose sheets from")
            entries = [Entry(Listing(file_names([wish.name])[0]), area, {})]
        yield from (_tiled(wish, entry, layer) for entry in entries)
    elif wish.zoom is not None or wish.resolution or wish.tile_size:
        raise SettingsError(
            "an XYZ address needs {z}, {x} and {y}, and a WMS one --layer; IIIF takes no size"
        )
    elif entries is None:
        pictures = _named(read_pictures(_filled(wish.source, {}), client))
        check_names([each.listing for each in pictures], wish.sheets)
        if area:  # an atlas opens with pages that have no place, and three failures would end the run
            pictures.sort(key=lambda each: each.points is None)
        chosen_pictures = (each for each in pictures if is_chosen(each.listing, wish.sheets, wish.published))
        yield from _pictured(chosen_pictures, area, client)
    else:
        yield from _indexed(wish.source, entries, client)


def _tiled(wish: Wish, entry: Entry, layer: str | None) -> Mosaic:
    address = _filled(wish.source, entry.fields)
    if "{z}" in address:
        if wish.zoom is None or wish.resolution or not ("{x}" in address and re.search(r"\{-?y\}", address)):
            raise SettingsError(
                "an XYZ server needs --zoom, not --resolution, and {z}, {x} and {y} in its address"
            )
        return xyz_mosaic(address, entry.listing, entry.outline, wish.zoom, wish.tile_size or XYZ_TILE_PX)
    if not (layer and wish.resolution) or wish.zoom is not None:
        raise SettingsError("a WMS server needs --layer and --resolution, not --zoom")
    crs, tile_px = wish.crs or WEB_MERCATOR, wish.tile_size or WMS_TILE_PX
    return wms_mosaic(address, entry.listing, entry.outline, layer, wish.resolution, crs, tile_px)


def _indexed(template: str, entries: Sequence[Entry], client: Client) -> Iterator[Mosaic | DownloadError]:
    if not _FIELD.search(template):
        raise SettingsError(
            "with --index, an IIIF address must name one of its fields, like .../{IMAGE}/info.json"
        )
    for entry in entries:
        own = entry.listing
        try:
            pictures = read_pictures(_filled(template, entry.fields), client)
        except StayAwayError:
            raise
        except DownloadError as error:
            yield DownloadError(f"{own.name}: {error}")
            continue
        for number, picture in enumerate(pictures, 1):
            told, name = picture.listing, own.name if number == 1 else f"{own.name}+{number}"
            listing = Listing(
                name, own.title or told.title, own.surveyed or told.surveyed, own.published or told.published
            )
            yield from _pictured([replace(picture, listing=listing)], None, client)


def _pictured(
    pictures: Iterable[Picture], area: Outline | None, client: Client
) -> Iterator[Mosaic | DownloadError]:
    for picture in pictures:
        name = picture.listing.name
        try:
            if area and picture.points is None:
                raise DownloadError("it has no georeference, so --area cannot choose it")
            mosaic, outline = iiif_mosaic(picture, client)
        except StayAwayError:
            raise
        except (DownloadError, GeoreferenceError) as error:
            yield DownloadError(str(error) if str(error).startswith(name) else f"{name}: {error}")
            continue
        if not (area and outline) or outline.meets(area):
            yield mosaic


def _named(pictures: Sequence[Picture]) -> list[Picture]:
    names = file_names([each.listing.name for each in pictures])
    return [
        replace(each, listing=replace(each.listing, name=name))
        for each, name in zip(pictures, names, strict=True)
    ]


def _filled(template: str, fields: Mapping[str, str]) -> str:
    """With a sheet's fields from the index in place of their names. They stay text in the address."""
    if unknown := [name for name in _FIELD.findall(template) if name not in fields]:
        raise SettingsError(
            f"the address has {{{unknown[0]}}}: write its value, or {{z}}, {{x}}, {{y}} or a field of --index"
        )
    return _FIELD.sub(lambda match: quote(fields[match[1]], safe=""), template)
