"""MapReader's names for patches."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from bornage.errors import SettingsError
from bornage.ingestion.discovery import SCAN_SUFFIXES
from bornage.inputs.sheet_names import name_key
from bornage.tiling import Box

T = TypeVar("T")
_ID = re.compile(r"(?:.*[/\\])?patch-(\d{1,9})-(\d{1,9})-(\d{1,9})-(\d{1,9})-#(.+)#(?:\.\w+)?", re.IGNORECASE)


def patch_id(parent: str, box: Box) -> str:
    return f"patch-{box.left}-{box.top}-{box.right}-{box.bottom}-#{parent}#.png"


def parse_id(text: str) -> tuple[str, Box] | None:
    """The sheet's file name and the box, from an id or from a path that ends in one."""
    match = _ID.fullmatch(text)
    return (match[5], Box(*map(int, match.groups()[:4]))) if match else None


def by_name(sheets: Sequence[Path]) -> dict[str, Path]:
    """Sheets by `name_key`. An id holds only the file's name, so two files may not share one."""
    found: dict[str, Path] = {}
    for path in sheets:
        if (other := found.setdefault(name_key(path.name), path)) != path:
            raise SettingsError(f"{other} and {path} would give their patches the same ids: rename one")
    return found


def with_stems(named: dict[str, T]) -> dict[str, T]:
    """Also by their stems, where those tell them apart: labels outlive the conversion of a PNG to a TIFF."""
    stems = defaultdict(list)
    for key, sheet in named.items():
        if Path(key).suffix in SCAN_SUFFIXES:
            stems[Path(key).stem].append(sheet)
    return {stem: sheets[0] for stem, sheets in stems.items() if len(sheets) == 1} | named


def find_sheet(parent: str, sheets: Mapping[str, T]) -> T | None:
    """Among sheets `with_stems`."""
    key = name_key(parent)
    return sheets.get(key) or sheets.get(Path(key).stem)
