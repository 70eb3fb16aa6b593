"""Finds the vertices of lines with circular arcs, which GDAL hands over only cut into many short sides."""

import io
import struct
from collections.abc import Iterator

import numpy as np

from bornage.arrays import Floats

# The types of ISO WKB. All others are made of whole geometries.
POINT, LINE, POLYGON, ARCS = 1, 2, 3, 8


def arc_ends(wkb: bytes) -> Floats:
    """The stored vertices of a geometry, less the point in the middle of each arc, which only shapes it."""
    return np.vstack([np.empty((0, 2)), *_vertices(io.BytesIO(wkb))])


def _vertices(stream: io.BytesIO) -> Iterator[Floats]:
    order = "<" if stream.read(1) == b"\1" else ">"

    def count() -> int:
        return int(struct.unpack(f"{order}I", stream.read(4))[0])

    def points(number: int) -> Floats:
        return np.frombuffer(stream.read(8 * axes * number), f"{order}f8").reshape(-1, axes)[:, :2]

    flavour, kind = divmod(count(), 1000)
    axes = (2, 3, 3, 4)[flavour]
    if kind == POINT:
        yield points(1)
    elif kind in (LINE, ARCS):
        yield points(count())[:: 2 if kind == ARCS else 1]
    else:
        for _ in range(count()):
            yield from [points(count())] if kind == POLYGON else _vertices(stream)
