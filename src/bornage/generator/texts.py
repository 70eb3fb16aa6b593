"""Makes up the texts of a plan, and holds the truth about each."""

from dataclasses import dataclass
from enum import IntEnum
from string import ascii_uppercase

from bornage.generator.glyphs import HAN
from bornage.generator.handwriting import SUFFIX
from bornage.generator.lettering import Extent
from bornage.generator.sampling import Rng
from bornage.legend import Ink

STREETS = ("Rue", "Chemin", "Route", "Calle", "Ruelle", "Place", "Corte", "Sentier", "Rio", "Quai", "Strasse")
LINKS = ("de", "du", "de la", "des", "del", "della", "au", "vers le", "di", "la", "à", "S.")
PLACES = (
    "Moulin", "Temple", "Village", "Prieur", "Lavoir", "Tilleuls", "Chapelle", "Fontaine", "Vignes", "Pont",
    "Collège", "Granges", "Soleil", "Marais", "Vallon", "Forno", "Pozzo", "Bellevue", "Hôpital", "Orme",
)  # fmt: skip
INITIALS = ("T", "J", "V", "P", "T.", "J.", "B", "L")
LAND_USES = (
    *INITIALS, "pré", "Pré", "cour", "vigne", "bois", "sol", "jardin", "pat.",
    "a", "b", "M", "terre", "bis",
)  # fmt: skip
SUFFIXES = {"bis": 9, "ter": 2, "1/2": 2, "1/3": 0.6, "a": 2, "b": 2, "c": 1, "d": 0.8, "e": 0.5, "f": 0.5}
"""How often each is written."""


UNITS = (" m2", " m", " qm", " ares", " acres", " Ac.", " ft", "°", "'", " ha")


class CaptionKind(IntEnum):
    """What a text on a plan is."""

    NUMBER = 0
    """Of a parcel or building."""
    MEASURE = 1
    STRUCK_OUT = 2
    WORD = 3


@dataclass(frozen=True)
class Caption:
    """A text on a plan, with its truth."""

    text: str
    """As it should be read: a suffix follows a space, and there is no final stop."""
    kind: CaptionKind
    ink: Ink
    extent: Extent


def as_read(text: str) -> str:
    """Return a written text as the reader should give it."""
    body, _, suffix = text.replace(f"{SUFFIX}/", "/").partition(SUFFIX)
    return f"{body} {suffix.lower()}".replace(". ", " ").rstrip(". ")


def a_name(rng: Rng) -> str:
    """Return the name of a street."""
    return f"{rng.pick(STREETS)} {rng.pick(LINKS)} {rng.pick(PLACES)}"


def a_word(rng: Rng) -> str:
    """Return a word of the plans, initials, or syllables that stand for the names of any language."""
    if rng.odds(0.35):
        return rng.pick(rng.pick((LAND_USES, LAND_USES, LINKS, STREETS, PLACES)))
    if rng.odds(0.15):
        return rng.pick("ABCDEFGHJLMNPRSTV") * rng.count(1, 2) + "." * rng.odds(0.5)
    word = "".join(rng.pick("bcdfghjllmnnpqrrssttvxz") + rng.pick("aaeeiioouy") for _ in range(4))
    word = word[rng.count(0, 1) :][: rng.count(2, 7)]
    return rng.pick((word, word, word.title(), word.title(), word.upper()))


def a_foreign_word(rng: Rng) -> str:
    """Return Chinese characters or a Roman numeral, either of which is easily taken for Arabic digits."""
    if rng.odds(0.7):
        return HAN * rng.count(1, 4)
    return "X" * rng.count(0, 2) + rng.pick(("III", "IV", "V", "VI", "VII", "VIII", "IX", "X"))


def a_prefix(rng: Rng) -> str:
    """Return the capitals that name a section before a number. A lone I or O would be a digit."""
    if rng.odds(0.3):
        return rng.pick("ABCDEFGHKLMPRSTUVW")
    return rng.pick(ascii_uppercase) + rng.pick("AABCDDEEFGGHIKLLMNOPRRSTUVWZ")


def an_acreage(rng: Rng) -> str:
    """Return an area in acres, roods and perches, or in another unit."""
    if rng.odds(0.25):
        return f"{int(rng.size(5, 3000))}{rng.pick(UNITS)}"
    mark = rng.pick((".", ". ", ". ", ".. ", " . ", "-", " - ", '"', '" ', ", ", ":", " : "))
    return mark.join(map(str, (int(rng.size(1, 40)) - 1, rng.count(0, 3), rng.count(0, 39))))


def a_measure(rng: Rng) -> str:
    """Return a length with decimals."""
    decimals = rng.pick((1, 2, 2, 2))
    return f"{rng.size(0.5, 150):.{decimals}f}".replace(".", rng.pick("...,"))


def dressed(rng: Rng, number: str, suffixes: float, stop: bool) -> str:
    """Return a number as written: with a suffix or subdivision at the given odds, or else with its stop."""
    if not rng.odds(suffixes):
        return number + "." * stop
    if rng.odds(0.06):
        return f"{number}/{int(rng.size(1, 20))}"
    return number + SUFFIX + rng.weighted(SUFFIXES)
