"""Names and finds the files that may lie beside a scan, and reads its world file."""

from pathlib import Path, PurePath

import numpy as np

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.point_files import coordinate, read_text

POINT_SUFFIXES = (".points", ".aux.xml", ".tab", ".map")
"""These side files may hold control points. The first that does is used."""


def names_beside(scan: PurePath, *suffixes: str) -> list[str]:
    """Return the scan's name plus each suffix, with and without the scan's own, in either case."""
    return [
        base + spelling
        for suffix in suffixes
        for base in (scan.name, scan.stem)
        for spelling in (suffix.lower(), suffix.upper())
    ]


def side_file_names(scan: PurePath) -> list[str]:
    """Return every name that a side file of a scan may have."""
    return names_beside(scan, *world_suffixes(scan), *adjusted_suffixes(scan), *POINT_SUFFIXES, ".prj")


def find_beside(scan: Path, *suffixes: str) -> Path | None:
    """Return the first side file with one of these suffixes that exists."""
    names = names_beside(scan, *suffixes)
    return next((path for name in names if (path := scan.with_name(name)).is_file()), None)


def world_suffixes(scan: PurePath) -> tuple[str, ...]:
    """Return the suffixes that a world file of a scan may have."""
    kind = scan.suffix[1:]
    return f".{kind[:1]}{kind[-1:]}w", f".{kind}w", ".wld"


def adjusted_suffixes(scan: PurePath) -> tuple[str, ...]:
    """Return the suffixes of the world file that ArcGIS writes for an adjustment, such as `.tfwx`."""
    return tuple(f"{suffix}x" for suffix in world_suffixes(scan)[:2])


def read_world_file(path: Path) -> Floats:
    """Return the affine matrix from column, row and 1 to the map."""
    lines = [(n, line) for n, line in enumerate(read_text(path).splitlines(), 1) if line.strip()]
    values = [coordinate(line, f"{path}, line {n}") for n, line in lines]
    if len(values) != 6:
        raise GeoreferenceError(f"{path}: a world file holds 6 numbers, one a line, not {len(values)}")
    matrix = np.array(values).reshape(3, 2).T
    # A world file places the centre of the first pixel.
    matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    return matrix
