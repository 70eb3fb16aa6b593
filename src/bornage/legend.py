"""Lists what a plan can show: the classes of its faces, the colours of its inks and its symbols."""

from enum import IntEnum


class Cover(IntEnum):
    """A cover is the class of a pixel or face. Its value is its channel in the line network."""

    MARGIN = 0
    UNBUILT = 1
    BUILDING = 2
    WALL = 3
    ROAD = 4
    WATER = 5


class Ink(IntEnum):
    """An ink is the colour of a pen line. Brown and grey inks count as black."""

    BLACK = 0
    RED = 1
    BLUE = 2


class SymbolKind(IntEnum):
    """Lists the symbols that a border point may have."""

    RING = 0
    """A marker or a plug: only its size on paper tells which."""
    CROSS = 1
    DOT = 2
    """A point with nothing on the ground to mark it."""
    OUTDATED = 3
    """A symbol that is struck out in red."""
    MARKER = 4
    """A square, or a ring that a canton's own model has learnt to be a marker."""
    PLUG = 5


class Mark(IntEnum):
    """Lists what the line network marks beside boundaries. A model may know only the first of these."""

    HOOK = 0
    ARROW = 1
    ARROW_HEAD = 2
