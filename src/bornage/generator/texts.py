"""The texts of a plan, and the truth about each."""

from dataclasses import dataclass
from enum import IntEnum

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


class CaptionKind(IntEnum):
    NUMBER = 0
    """Of a parcel or building."""
    MEASURE = 1
    STRUCK_OUT = 2
    WORD = 3


@dataclass(frozen=True)
class Caption:
    text: str
    """As it should be read: a suffix follows a space, and there is no final stop."""
    kind: CaptionKind
    ink: Ink
    extent: Extent


def as_read(text: str) -> str:
    return text.replace(SUFFIX, " ").replace(". ", " ").rstrip(".")


def a_name(dice: Rng) -> str:
    return f"{dice.pick(STREETS)} {dice.pick(LINKS)} {dice.pick(PLACES)}"


def a_word(dice: Rng) -> str:
    """A word of the plans, initials, or syllables that stand for the names of any language."""
    if dice.odds(0.35):
        return dice.pick(dice.pick((LAND_USES, LAND_USES, LINKS, STREETS, PLACES)))
    if dice.odds(0.15):
        return dice.pick("ABCDEFGHJLMNPRSTV") * dice.count(1, 2) + "." * dice.odds(0.5)
    word = "".join(dice.pick("bcdfghjllmnnpqrrssttvxz") + dice.pick("aaeeiioouy") for _ in range(4))
    word = word[dice.count(0, 1) :][: dice.count(2, 7)]
    return dice.pick((word, word, word.title(), word.title(), word.upper()))


def a_measure(dice: Rng) -> str:
    decimals = dice.pick((1, 2, 2, 2))
    return f"{dice.size(0.5, 150):.{decimals}f}".replace(".", dice.pick("...,"))


def dressed(dice: Rng, number: str, suffixes: float, stop: bool) -> str:
    """A number as it is written: with a suffix or subdivision at the given odds, or else with its stop."""
    if not dice.odds(suffixes):
        return number + "." * stop
    if dice.odds(0.06):
        return f"{number}/{int(dice.size(1, 20))}"
    return number + SUFFIX + dice.weighted(SUFFIXES)
