"""Describes the conventions that set one survey's plans apart from another's, in groups that mix.

Each default leaves a plan as its `Style` draws it. Fields named in the plural are the share of edges, faces
or lots that get that thing. Lengths are in pixels at a zoom of 1.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from bornage.generator.canvas import Colour
from bornage.generator.sampling import Rng
from bornage.generator.styles import Style
from bornage.legend import Ink


class LandUse(Enum):
    """What grows on an unbuilt face. It decides the face's wash and symbols, and is no part of the truth."""

    ARABLE = auto()
    MEADOW = auto()
    PASTURE = auto()
    WOOD = auto()
    GARDEN = auto()
    VINEYARD = auto()


@dataclass(frozen=True)
class Terrain:
    """How the land is divided."""

    pattern: str = ""
    """One of `terrain.PATTERNS`, or empty for one of `layout.SETTLEMENTS`."""
    lot_px: float = 100
    """The side of a square that is as large as a typical lot."""
    house_px: float = 16
    road_px: float = 12
    houses: float = 0.1
    hamlets: float = 0.05
    terraces: float = 0
    """The share of town blocks whose street fronts are built up."""
    stream: bool = False
    bend_px: float = 0
    """How far long lines curve away from the straight."""
    wobble_px: float = 0
    """How far a line strays from its course over a short distance."""
    keystone: float = 0
    """By what share a camera's perspective shrinks one end of the area and enlarges the other."""


@dataclass(frozen=True)
class Linework:
    """How boundaries are inked."""

    pen_px: float = 0
    """The width of an ordinary boundary, or 0 for that of the style."""
    strength: float = 1
    colour: Colour | None = None
    printed: bool = False
    """Whether the lines are even and all in one ink, with no hedges or shadow lines."""
    freehand: float = 0
    """How much a line swells and thins along its course."""
    parcel_width: float = 1
    """How many times wider a line is between two parcels than inside one."""
    limit_width: float = 1
    thick_lines: float = 0
    dotted_lines: float = 0
    unfenced_roads: float = 0
    faint_party_walls: float = 0
    """The share of the lines between two buildings that are pale red hairlines."""
    ditches: float = 0
    """The share of field boundaries that are drawn like streams."""
    wash_edges: float = 0
    """The share of the edges between unlike washes that show hardly any line."""
    open_roads: bool = False
    """Whether even the widest roads end at the margin without a line."""
    symbols: float | None = None
    hooks: float | None = None
    arrows: float = 0


@dataclass(frozen=True)
class Colouring:
    """How faces are washed and filled."""

    fields: Mapping[LandUse, Colour] | None = None
    """The wash of each land use that has one. With None, the style's washes are used throughout."""
    band_px: float = 0
    """If given, fields are washed only so far in from their boundaries."""
    roofs: tuple[Colour, ...] = ()
    """The washes of buildings, the commonest first."""
    roof_fill: str = "wash"
    """One of wash, hatched, crosshatched, halftone and solid."""
    road: Colour | None = None
    water: Colour | None = None
    """With None, water is drawn with lines along its banks."""
    furrows: float = 0
    roof_marks: float = 0


@dataclass(frozen=True)
class Planting:
    """Which symbols stand for plants."""

    tree: str = "crown"
    woods: float = 0
    others: float = 0
    """The share of meadows, pastures, gardens and vineyards that have symbols."""
    tree_rows: float = 0
    wooded: float = 0.15
    """The share of fields that are woods."""


@dataclass(frozen=True)
class Labelling:
    """What is written in the faces."""

    digit_px: float = 0
    """The height of parcel numbers, or 0 for that of the style."""
    ink: tuple[Ink, Colour] | None = None
    typeset: float = 0.2
    """The odds that the numbers are set in type."""
    upright: bool = False
    numbers: float = 0.92
    overflowing: float = 0
    """The share of numbers that are written across the lines of a face too small for them."""
    restarts: bool = False
    """Whether the numbers are small and start anew every few parcels, as they do by street."""
    prefix: str = ""
    """The letters of a section, which stand before each number."""
    ringed: float = 0
    owners: float = 0
    roof_words: float = 0
    acreages: float = 0
    ideographs: float = 0
    house_numbers: float = 0
    insurance_numbers: float = 0
    fixed_points: bool = False
    place_names: bool = False


@dataclass(frozen=True)
class Capture:
    """What happened to the paper, and how its picture was taken."""

    medium: str = "scan"
    """One of scan, photo, microfilm, bitonal, blocky and enlarged."""
    damage: tuple[str, ...] = ()
    """Keys of `paper_damage.DAMAGE`."""
    watermark: bool = False
    wear: float = 1
    """The share of the usual stains, fading, blur and noise that the sheet has."""
    paper: Colour | None = None


@dataclass(frozen=True)
class Variation:
    """Everything that a varied plan has beyond its style."""

    restyle: Callable[[Rng, Style], Style] = lambda _, style: style
    zoom: float = 1
    """How many times larger than usual everything is drawn."""
    terrain: Terrain = field(default_factory=Terrain)
    linework: Linework = field(default_factory=Linework)
    colouring: Colouring = field(default_factory=Colouring)
    planting: Planting = field(default_factory=Planting)
    labelling: Labelling = field(default_factory=Labelling)
    capture: Capture | None = None
    city_unit_px: float = 0
    """If given, the land is a city whose houses are so many pixels across."""
    pavement_px: float = 0
    squares: float = 0
    monuments: float = 0
    ponds: float = 0
    gardens: float = 0
    sketched_gardens: float = 0
    textures: float = 0
    new_houses: float = 0
    hedgerows: float = 0
    tramways: float = 0
    names: float = 0
    distractors: tuple[str, ...] = ()
    """Keys of `clutter.DISTRACTORS`."""
    pencilled: bool = False
    shaded: bool = False
    overprinted: bool = False
    gridded: bool = False
    creased: bool = False
    yellowed: bool = False
    grainy: bool = False
