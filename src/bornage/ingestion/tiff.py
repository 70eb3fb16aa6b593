"""Finds the pages of a TIFF among its thumbnails, masks and overviews, from its directories alone."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import BinaryIO

from bornage.errors import ScanError
from bornage.ingestion.pages import check_page_count

SUBFILE_TYPE, WIDTH, HEIGHT, SUB_IFDS = 254, 256, 257, 330
REDUCED, MASK = 1, 4
"""The bits of the tag `SUBFILE_TYPE`."""
INTEGER_FORMATS = {3: "H", 4: "I", 16: "Q"}
MOST_TAGS = 4096
THUMBNAIL_PX = 1024
"""A picture with a longer side is a page, unless it is a level of a pyramid."""


@dataclass(frozen=True)
class _Directory:
    size: tuple[int, int] = (0, 0)
    subfile_type: int = 0
    has_children: bool = False


def tiff_pages(stream: BinaryIO, name: PurePath) -> list[int]:
    """Return the numbers from 1 of the directories that are pages. `name` is for messages."""
    directories = dict(enumerate(_directories(stream, name), 1))
    first = directories.get(1, _Directory())
    if first.subfile_type == REDUCED and first.has_children and max(first.size) <= THUMBNAIL_PX:
        raise ScanError(f"{name}: this is a raw file, and only its preview can be read; export it as TIFF")
    sizes = {
        number: each.size for number, each in directories.items() if not each.subfile_type & (REDUCED | MASK)
    }
    distinct = set(sizes.values())
    reduced = {size for size in distinct if any(_is_reduced(size, whole) for whole in distinct)}
    return [number for number, size in sizes.items() if size not in reduced] or [1]


def _directories(stream: BinaryIO, name: PurePath) -> Iterator[_Directory]:
    """Yield the directories. Where a chain of pages breaks off, an empty one stands for the rest."""
    stream.seek(0)
    head = stream.read(16).ljust(16)
    order, is_big = "<" if head[:2] == b"II" else ">", b"+" in head[2:4]
    count, offset = (struct.Struct(order + each) for each in ("QQ" if is_big else "HI"))
    entry = struct.Struct(order + ("HHQ8s" if is_big else "HHI4s"))
    (position,), visited, pages = offset.unpack_from(head, offset.size), set(), 0
    while position and position not in visited:
        visited.add(position)
        try:
            stream.seek(position)
            (tag_count,) = count.unpack(stream.read(count.size))
            content = stream.read(min(tag_count, MOST_TAGS) * entry.size + offset.size)
            entries = entry.iter_unpack(content[: -offset.size])
            tags = {tag: (INTEGER_FORMATS.get(kind, "B"), value) for tag, kind, _, value in entries}
            width, height, subfile_type = (
                struct.unpack_from(order + tags[tag][0], tags[tag][1])[0] if tag in tags else 0
                for tag in (WIDTH, HEIGHT, SUBFILE_TYPE)
            )
            (position,) = offset.unpack_from(content, tag_count * entry.size)
        except (struct.error, ValueError, OverflowError, OSError):
            width = height = 0
        if not (width and height):
            # Some programs leave rubbish where a file's only page would point to the next.
            yield from [_Directory()] if pages > 1 else ()
            return
        yield _Directory((width, height), subfile_type, SUB_IFDS in tags)
        pages += not subfile_type & (REDUCED | MASK)
        check_page_count(name, len(visited))


def _is_reduced(size: tuple[int, int], whole: tuple[int, int]) -> bool:
    """Return whether a picture is another's thumbnail, or the next level of its pyramid."""
    if not 0 < max(size) <= min(max(whole) - 1, max(whole) / 2 + 1):
        return False
    factor = max(size) / max(whole) if max(size) <= THUMBNAIL_PX else 0.5
    return all(abs(side - factor * full) <= 2 for side, full in zip(size, whole, strict=True))
