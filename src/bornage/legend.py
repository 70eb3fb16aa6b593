"""What a plan can show: the classes of its faces and the colours of its inks."""

from enum import IntEnum


class Cover(IntEnum):
    """The class of a pixel or face. The values are the channels of the segmentation network."""

    MARGIN = 0
    UNBUILT = 1
    BUILDING = 2
    WALL = 3
    ROAD = 4
    WATER = 5


class Ink(IntEnum):
    """The colour of a pen line. Brown and grey inks count as black."""

    BLACK = 0
    RED = 1
    BLUE = 2
