"""Matches the names in a user's table or layer with the scans that they stand for."""

import os
import re
import unicodedata
from collections.abc import Container
from pathlib import Path

Key = tuple[str, ...]
"""A file's name or stem, after as many of its folders as the user gives."""
_AS_TEXT = re.compile(r'^="(.*)"$')
"""How a CSV file keeps a spreadsheet from taking a name for a number."""
_DECIMALS = (".0", ".00", ",0", ",00")
"""A column of numbers that has gaps is often exported with these."""


def name_key(name: str) -> str:
    """Return a key that is equal for all letter cases, spacings and Unicode forms of a name."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def key_of(name: str) -> Key:
    """Return the key of a file's name or path, whichever system wrote it."""
    parts = map(name_key, re.split(r"[/\\]", _AS_TEXT.sub(r"\1", name)))
    return tuple(part for part in parts if part not in ("", "."))


def keys_for(scan: Path, known: Container[Key]) -> list[Key]:
    """Return those of the `known` keys that stand for a scan."""
    whole = Path(os.path.normpath(scan.absolute()))

    def among(*names: str) -> list[Key]:
        keys = (key_of(str(whole.parent / name)) for name in names)
        tails = (key[start:] for key in keys for start in range(len(key)))
        return [tail for tail in dict.fromkeys(tails) if tail in known]

    as_number = (whole.stem + end for end in _DECIMALS if whole.stem.isdecimal())
    # What is said of a file holds for each of its pages, such as atlas#3.pdf, that is not named itself.
    file = re.sub(r"#\d+$", "", whole.stem)
    return among(whole.name, whole.stem) or among(*as_number) or among(file + whole.suffix, file)
