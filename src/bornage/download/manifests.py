"""The sheets of an IIIF document: an image's `info.json`, a manifest, or georeference annotations."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from bornage.arrays import Floats
from bornage.download.addresses import host_of, is_address
from bornage.download.client import LARGEST_BYTES, Client
from bornage.download.index import years_in
from bornage.download.mosaic import Listing
from bornage.errors import DownloadError
from bornage.inputs.years import year_in


@dataclass(frozen=True)
class Picture:
    """An image service, with what its annotation says of it."""

    service: str
    listing: Listing
    size: tuple[float, float] | None = None
    """That of the picture on which the points were placed."""
    points: Floats | None = None
    """Rows of column, row, longitude and latitude."""
    neatline: Floats | None = None


def read_pictures(source: str, client: Client) -> list[Picture]:
    """`source` is an address or a file."""
    if not (is_address(source) or os.path.isfile(source)):  # noqa: PTH113 (a Path raises for a long name)
        raise DownloadError(
            "the source is neither a file nor an address that begins with http:// or https://"
        )
    if not is_address(source) and Path(source).stat().st_size > LARGEST_BYTES:
        raise DownloadError(f"{source} is larger than the limit of {LARGEST_BYTES >> 20} MB")
    with understood(f"the answer of {host_of(source)}" if is_address(source) else source):
        document = client.get(source, parsed) if is_address(source) else parsed(Path(source).read_bytes())
        if "width" in document and ("protocol" in document or "profile" in document):
            return [_plain(source if is_address(source) else _id(document), Listing(""))]
        if not (pictures := list(_pictures(document, Listing("")))):
            raise ValueError
        return pictures


def _pictures(node: Any, listing: Listing) -> Iterator[Picture]:
    """Walks down a document of version 2 or 3."""
    kind, listing = str(node.get("type") or node.get("@type")).rpartition(":")[2], _described(node, listing)
    if kind == "Canvas":
        paintings = node.get("images") or [each for page in node["items"] for each in page["items"]]
        picture = _plain(
            _id(listed((paintings[0].get("resource") or paintings[0]["body"])["service"])[0]), listing
        )
        notes = [each for page in node.get("annotations", ()) for each in page.get("items", ())]
        sized = replace(picture, size=(float(node["width"]), float(node["height"])))
        yield from [_annotated(note, sized) for note in notes if _is_georeference(note)] or [picture]
    elif _is_georeference(node):
        target = node["target"]
        source = target["source"] if isinstance(target["source"], dict) else listed(target["service"])[0]
        size = (float(source["width"]), float(source["height"])) if "width" in source else None
        yield _annotated(node, replace(_plain(_id(source), listing), size=size))
    elif kind in ("Manifest", "Sequence", "AnnotationPage"):
        for child in node.get("sequences", ())[:1] or node.get("canvases") or node.get("items") or ():
            yield from _pictures(child, listing)


def _is_georeference(node: Any) -> bool:
    return node.get("motivation") in ("georeferencing", "georeference")


def _annotated(note: Any, picture: Picture) -> Picture:
    points = [
        [
            *(each["properties"].get("resourceCoords") or each["properties"]["pixelCoords"]),
            *each["geometry"]["coordinates"][:2],
        ]
        for each in note["body"]["features"]
    ]
    selector = note["target"].get("selector", {}) if isinstance(note["target"], dict) else {}
    corners = re.search(r"""points=["']([^"']*)""", selector.get("value", ""))
    neatline = np.array(re.split(r"[,\s]+", corners[1].strip()), float).reshape(-1, 2) if corners else None
    if (selector and (neatline is None or len(neatline) < 3)) or min(picture.size or (1,)) <= 0:
        raise ValueError
    table = np.array(points, float).reshape(len(points), 4) if points else None
    if not all(np.isfinite(each).all() for each in (table, neatline, picture.size) if each is not None):
        raise ValueError
    return replace(picture, points=table, neatline=neatline)


def _plain(service: str, listing: Listing) -> Picture:
    host_of(service)
    identifier = urlsplit(service).path.removesuffix("/info.json").rstrip("/").rpartition("/")[2]
    return Picture(
        service, replace(listing, name=re.sub(r"(?i)\.(p?tiff?|jp2|jpe?g|png)$", "", unquote(identifier)))
    )


def _described(node: Any, listing: Listing) -> Listing:
    """With what this level adds to the title, and its dates if it has any."""
    entries = {_text(each["label"]): _text(each["value"]) for each in node.get("metadata") or ()}
    surveyed, _ = years_in(" < ".join(f"{label}: {value}" for label, value in entries.items()))
    dates = [
        value
        for label, value in entries.items()
        if re.search(r"(?i)^dat(e|um)$|publi(shed|cation)|issued", label)
    ]
    published = year_in(node.get("navDate") or "") or next(filter(None, map(year_in, dates)), None)
    title = ", ".join(filter(None, (listing.title, _text(node.get("label")))))
    return Listing("", title, surveyed or listing.surveyed, published or listing.published)


def _text(value: Any) -> str:
    """In the first of its languages."""
    if isinstance(value, dict):
        return _text(value.get("@value") or list(value.values()))
    return _text(value[0] if value else None) if isinstance(value, list) else str(value or "")


def _id(node: Any) -> str:
    return str(node.get("id") or node["@id"])


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parsed(body: bytes) -> dict[str, Any]:
    try:
        return {**json.loads(body)}
    except (ValueError, TypeError, RecursionError):
        raise ValueError(
            "no IIIF document (an XYZ address has {z}, {x} and {y}; WMS needs --layer)"
        ) from None


@contextmanager
def understood(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DownloadError(
            f"{what} is no readable IIIF image, manifest with image services, or georeference annotation"
        ) from None
