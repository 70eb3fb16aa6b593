"""Finds the sheets of an IIIF document: an `info.json`, a manifest, a collection or annotations."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urldefrag, urlsplit

import numpy as np

from bornage.arrays import Floats
from bornage.download.addresses import host_of, is_address
from bornage.download.client import LARGEST_BYTES, Client, RetryLaterError
from bornage.download.index import years_in
from bornage.download.mosaic import SheetInfo
from bornage.errors import MAX_COORDINATE, DownloadError
from bornage.georeferencing.point_files import annotated_points
from bornage.inputs.years import year_in

MOST_DOCUMENTS = 10_000
"""How many manifests and annotation pages one source may refer to."""
_SERVICE_KEYS = ("type", "@type", "profile", "@context")
Rectangle: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height."""


@dataclass(frozen=True)
class IiifImage:
    """An image is a picture, with what its georeference annotation says of it."""

    service: str
    """The address of its image service, or of its file if it has none."""
    info: SheetInfo
    size: tuple[float, float] | None = None
    """That of the picture on which the points were placed."""
    points: Floats | None = None
    """Rows of column, row, longitude and latitude."""
    neatline: Floats | None = None
    file_px: tuple[int, int] | None = None
    """The size of a picture that has no image service, and comes as one file."""
    fault: str = ""
    """Why this part of the document gives no sheet."""


def read_images(source: str, client: Client) -> list[IiifImage]:
    """Return the pictures of an address or a file. A part that is faulty costs only its own pictures."""
    if not (is_address(source) or os.path.isfile(source)):  # noqa: PTH113 (a Path raises for a long name)
        raise DownloadError(
            "the source is neither a file nor an address that begins with http:// or https://"
        )
    if not is_address(source) and Path(source).stat().st_size > LARGEST_BYTES:
        raise DownloadError(f"{source} is larger than the limit of {LARGEST_BYTES >> 20} MB")
    with iiif_errors(f"the answer of {host_of(source)}" if is_address(source) else source):
        document = (
            client.get(source, parse_json) if is_address(source) else parse_json(Path(source).read_bytes())
        )
        if "width" in document and ("protocol" in document or "profile" in document):
            return [_image(source if is_address(source) else _id(document), SheetInfo(""))]
        if not (images := list(_Walk(client, {source: document}).images(document, SheetInfo("")))):
            raise ValueError
        return images


class _Walk:
    """Goes down a document of version 2 or 3, and fetches each document that it refers to once."""

    def __init__(self, client: Client, documents: dict[str, Any]) -> None:
        self._client, self._documents, self._visited = client, documents, {*map(id, documents.values())}

    def images(self, node: Any, info: SheetInfo, notes: Sequence[Any] = ()) -> Iterator[IiifImage]:
        """`notes` are the georeference annotations that the levels above hold."""
        kind, info = _kind(node), _described(node, info)
        if kind == "Canvas":
            own = [note for note in notes if _id(_source(note)) == (node.get("id") or node.get("@id"))]
            yield from self._painted(node, info, [*own, *self._notes(node)])
        elif _is_georeference(node):
            yield from self._targeted(node, info)
        elif kind in ("AnnotationPage", "AnnotationCollection"):
            for number, note in enumerate(self._annotations(node), 1):
                yield from _isolated(partial(self.images, note, info), f"annotation {number}", info)
        elif kind in ("Collection", "Manifest", "Sequence"):
            notes = [*notes, *self._notes(node)]
            for number, child in enumerate(_children(node), 1):
                name = f"{'manifest' if kind == 'Collection' else 'canvas'} {number}"
                yield from _isolated(partial(self._child_images, child, info, notes), name, info)

    def _child_images(self, child: Any, info: SheetInfo, notes: Sequence[Any]) -> Iterator[IiifImage]:
        if _kind(child) in ("Collection", "Manifest") and not _children(child):
            child = self._fetch(_id(child))
            if id(child) in self._visited:  # a collection may hold itself, or list a manifest twice
                return
            self._visited.add(id(child))
        yield from self.images(child, info, notes)

    def _fetch(self, address: str) -> Any:
        if address not in self._documents:
            if len(self._documents) > MOST_DOCUMENTS:
                raise DownloadError(
                    f"the source refers to more than the limit of {MOST_DOCUMENTS:,} documents"
                )
            self._documents[address] = self._client.get(address, parse_json)
        return self._documents[address]

    def _notes(self, node: Any) -> list[Any]:
        pages = as_list(node.get("annotations") or node.get("otherContent") or [])
        return [note for page in pages for note in self._annotations(page) if _is_georeference(note)]

    def _annotations(self, page: Any) -> Iterator[Any]:
        """Yield the items of an annotation page, which may be only referred to, and of the pages after it."""
        seen = set()
        while page:
            if isinstance(page, str) or not page.keys() & {"items", "resources", "first"}:
                if (address := _id(page)) in seen:
                    return
                seen.add(address)
                page = self._fetch(address)
            yield from page.get("items") or page.get("resources") or ()
            page = page.get("first") or page.get("next")

    def _targeted(self, note: Any, info: SheetInfo) -> Iterator[IiifImage]:
        """Return the picture of a lone annotation, whose target is an image service or a canvas."""
        source = _source(note)
        if "service" in note["target"] and isinstance(note["target"], dict):  # as Allmaps first wrote it
            source = as_list(note["target"]["service"])[0]
        elif isinstance(source, str) or _kind(source) == "Canvas":
            if isinstance(source, str) or not source.keys() & {"items", "images"}:
                source, info = self._canvas(source, info)
            yield from self._painted(source, _described(source, info), [note])
            return
        size = (float(source["width"]), float(source["height"])) if "width" in source else None
        image = self._body(source, info) if _kind(source) == "Image" else _image(_id(source), info)
        yield _annotated(note, replace(image, size=size), (0, 0), size)

    def _canvas(self, reference: Any, info: SheetInfo) -> tuple[Any, SheetInfo]:
        """Fetch a canvas from the manifest that it is part of, or else from its own address."""
        for parent in [] if isinstance(reference, str) else as_list(reference.get("partOf") or []):
            manifest = self._fetch(_id(parent))
            for child in _children(manifest):
                for canvas in _children(child) if _kind(child) == "Sequence" else [child]:
                    if _id(canvas) == _id(reference):
                        return canvas, _described(manifest, info)
        return self._fetch(_id(reference)), info

    def _painted(self, canvas: Any, info: SheetInfo, notes: Sequence[Any]) -> Iterator[IiifImage]:
        """Give each picture on a canvas: once for each annotation whose points lie on it, or else plain."""
        items = canvas.get("images") or [
            each for page in canvas.get("items") or () for each in self._annotations(page)
        ]
        paintings = [
            (each, body)
            for each in items
            if (body := _default_image(each.get("resource") or each.get("body")))
        ]
        if not paintings:
            raise DownloadError("it shows no picture")
        for painting, body in paintings:
            if not notes:
                yield self._body(body.get("source") or body.get("full") or body, info, canvas)
                continue
            if "selector" in body:
                raise DownloadError(
                    "it shows a picture cut or turned, which its control points would not fit"
                )
            size = (float(canvas["width"]), float(canvas["height"]))
            part = _rectangle(painting.get("target") or painting.get("on") or "", size)
            left, top, width, height = part or (0, 0, *size)
            image = self._body(body.get("source") or body, info, canvas)
            placed = [
                _annotated(note, replace(image, size=(width, height)), (left, top), size) for note in notes
            ]
            yield from [each for each in placed if len(paintings) == 1 or _holds_points(each)] or [image]

    def _body(self, body: Any, info: SheetInfo, canvas: Any = None) -> IiifImage:
        """Return a body's picture from its image service, among those for login, or else from its file."""
        for service in as_list(body.get("service") or []):
            about = (
                ""
                if isinstance(service, str)
                else "".join(str(service.get(key, "")) for key in _SERVICE_KEYS)
            )
            if not about or "image" in about.lower():
                return _image(_id(service), info)
        sized = body if "width" in body else canvas
        if min(file_px := (int(sized["width"]), int(sized["height"]))) < 1:
            raise ValueError
        return replace(_image(_id(body), info), file_px=file_px)


def _isolated(images: Callable[[], Iterator[IiifImage]], name: str, info: SheetInfo) -> list[IiifImage]:
    """Return the pictures of one part of a document, or else one that carries the reason."""
    try:
        with iiif_errors("it"):
            return list(images())
    except RetryLaterError:
        raise
    except DownloadError as error:
        return [IiifImage("", replace(info, name=name), fault=str(error))]


def _kind(node: Any) -> str:
    return str(node.get("type") or node.get("@type")).rpartition(":")[2]


def _children(node: Any) -> list[Any]:
    if sequences := node.get("sequences"):  # the others order the same canvases differently
        return [sequences[0]]
    own = node.get("items") or node.get("canvases") or node.get("members")
    return list(own or [*node.get("collections", ()), *node.get("manifests", ())])


def _default_image(body: Any) -> Any:
    """Return the first picture of a body or of a choice, or None for sound, text or nothing."""
    for each in as_list(body):
        if isinstance(each, dict) and _kind(each) == "Choice":
            each = _default_image([each.get("default"), *as_list(each.get("items") or each.get("item"))])
        if isinstance(each, dict) and _kind(each) in ("Image", "SpecificResource", "None"):
            return each
    return None


def _is_georeference(node: Any) -> bool:
    return any(each in ("georeferencing", "georeference") for each in as_list(node.get("motivation")))


def _source(note: Any) -> Any:
    """Return what an annotation targets, without its selector."""
    target = note["target"]
    return target if isinstance(target, str) else target.get("source", target)


def _annotated(
    note: Any, image: IiifImage, corner: tuple[float, float], canvas_size: tuple[float, float] | None
) -> IiifImage:
    """Return an image with an annotation's points and mask, counted from its `corner` on its canvas."""
    points = annotated_points(note)
    table = points - (*corner, 0, 0) if len(points) else None
    neatline = None if (mask := _mask(note["target"], canvas_size)) is None else mask - corner
    values = (each for each in (table, neatline, image.size) if each is not None)
    if min(image.size or (1,)) <= 0 or not all((np.abs(each) < MAX_COORDINATE).all() for each in values):
        raise ValueError
    return replace(image, points=table, neatline=neatline)


def _holds_points(image: IiifImage) -> bool:
    middle = None if image.points is None else image.points[:, :2].mean(axis=0)
    return middle is not None and bool((middle >= 0).all() and (middle <= np.array(image.size)).all())


def _mask(target: Any, size: tuple[float, float] | None) -> Floats | None:
    """Return the corners of what a target selects, as an SVG polygon or as a rectangle."""
    selectors = [] if isinstance(target, str) else as_list(target.get("selector") or [])
    for selector in selectors:
        if polygon := re.search(r"""\bpoints\s*=\s*["']([^"']*)""", selector.get("value", "")):
            corners = np.array(re.split(r"[,\s]+", polygon[1].strip()), float).reshape(-1, 2)
            if len(corners) < 3:
                raise ValueError
            return corners
    if rectangle := _rectangle(target, size):
        left, top, width, height = rectangle
        return np.array(
            [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
        )
    if selectors:
        raise DownloadError("its annotation selects neither a polygon nor a rectangle")
    return None


def _rectangle(target: Any, size: tuple[float, float] | None) -> Rectangle | None:
    """Read a fragment such as #xywh=0,0,9,9, a region of the Image API, or an SVG rect."""
    if isinstance(target, str):
        texts = [urldefrag(target).fragment]
    else:
        selectors = as_list(target.get("selector") or [])
        texts = [each.get("value") or f"xywh={each.get('region')}" for each in selectors]
        texts.append(urldefrag(target.get("id") or target.get("@id") or "").fragment)
    for text in texts:
        if rect := re.search(r"<rect\b[^>]*", text):
            values = dict(re.findall(r"""([\w-]+)\s*=\s*["']([^"']*)""", rect[0]))
            return (
                float(values.get("x", 0)),
                float(values.get("y", 0)),
                float(values["width"]),
                float(values["height"]),
            )
        if match := re.search(r"xywh=(?:pixel:|(percent:|pct:))?([\d.]+(?:,[\d.]+){3})", text):
            across, down = np.divide(size or (), 100) if match[1] else (1, 1)
            left, top, width, height = map(float, match[2].split(","))
            return left * across, top * down, width * across, height * down
    return None


def _image(address: str, info: SheetInfo) -> IiifImage:
    host_of(address)
    path = re.sub(r"/info\.json$|/full/(full|max)/0/\w+\.\w+$", "", urlsplit(address).path)
    identifier = unquote(path.rstrip("/").rpartition("/")[2])
    return IiifImage(
        address, replace(info, name=re.sub(r"(?i)\.(p?tiff?|jp2|jpe?g|png|webp)$", "", identifier))
    )


def _described(node: Any, info: SheetInfo) -> SheetInfo:
    """Add this level's part of the title to a description, and its dates if it has any."""
    entries = {_text(each["label"]): _text(each["value"]) for each in node.get("metadata") or ()}
    surveyed, _ = years_in(" < ".join(f"{label}: {value}" for label, value in entries.items()))
    dates = [
        value
        for label, value in entries.items()
        if re.search(r"(?i)^dat(e|um)$|publi(shed|cation)|issued", label)
    ]
    published = year_in(node.get("navDate") or "") or next(filter(None, map(year_in, dates)), None)
    title = ", ".join(filter(None, (info.title, _text(node.get("label")))))
    return SheetInfo("", title, surveyed or info.surveyed, published or info.published)


def _text(value: Any) -> str:
    """Return a label in the first of its languages."""
    if isinstance(value, dict):
        return _text(value.get("@value") or list(value.values()))
    return _text(value[0] if value else None) if isinstance(value, list) else str(value or "")


def _id(node: Any) -> str:
    return urldefrag(node if isinstance(node, str) else str(node.get("id") or node["@id"])).url


def as_list(value: Any) -> list[Any]:
    """Return a value of JSON-LD, which may be one item or several, as a list."""
    return value if isinstance(value, list) else [value]


def parse_json(body: bytes) -> dict[str, Any]:
    """Return the JSON object of an answer, or raise a `ValueError`."""
    try:
        return {**json.loads(body)}
    except (ValueError, TypeError, RecursionError):
        raise ValueError(
            "no IIIF document (an XYZ address has {z}, {x} and {y}; WMS needs --layer)"
        ) from None


@contextmanager
def iiif_errors(what: str) -> Iterator[None]:
    """Turn the errors of reading a faulty document into a `DownloadError` that names it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DownloadError(
            f"{what} is no readable IIIF image, manifest, collection or georeference annotation"
        ) from None
