"""Merging and filtering classes, alike for labels and for what a model finds."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from bornage.errors import SettingsError

MOST_SHOWN = 12
STRAY = "\\/.,; "
"""The keys beside Enter and the space bar, which get hit by accident."""


def respelt(names: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each name, where they differ only by case, spaces or a stray key.

    >>> respelt(["Tree", "tree ", "Tree", "Tree.", "A+", "A"])
    {'Tree': 'Tree', 'A': 'A', 'A+': 'A+', 'Tree.': 'Tree', 'tree ': 'Tree'}
    """
    counts, usual = Counter(names), dict[str, str]()
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: usual.setdefault(_plain(name), name) for name in ranked}


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).strip(STRAY) or name


def renaming(known: Iterable[str], merge: Sequence[str], keep: Sequence[str]) -> dict[str, str]:
    """The new name of each class that stays. Letter case does not matter in `merge` and `keep`.

    >>> renaming(["Historical", "Historical-Modern", "Modern"], ["village=historical,historical-modern"], [])
    {'Historical': 'village', 'Historical-Modern': 'village', 'Modern': 'Modern'}
    """
    names = {name: name for name in sorted(set(known))}
    merged: set[str] = set()
    for rule in merge:
        new, equals, parts = (part.strip() for part in rule.partition("="))
        if not new or (equals and not parts):
            raise SettingsError(f"--merge {rule!r} must be NAME=CLASS,CLASS, or NAME alone for all classes")
        old = _named([parts], names, "--merge") if equals else set(names)
        if twice := old & merged:
            raise SettingsError(f"--merge names the class {min(twice)!r} twice")
        merged |= old
        names |= dict.fromkeys(old, new)
    if not keep:
        return names
    kept = _named(keep, {*names, *names.values()}, "--classes")
    return {old: new for old, new in names.items() if old in kept or new in kept}


def _named(lists: Sequence[str], known: Iterable[str], flag: str) -> set[str]:
    known, found = sorted(known), set()
    for text in lists:
        for word in [text] if text in known else text.split(","):  # a name may hold a comma
            if not (alike := {name for name in known if _plain(name) == _plain(word)}):
                shown = ", ".join(known[:MOST_SHOWN]) + (", …" if len(known) > MOST_SHOWN else "")
                raise SettingsError(f"{flag} names {word.strip()!r}, but the classes are {shown}")
            found |= alike
    return found
