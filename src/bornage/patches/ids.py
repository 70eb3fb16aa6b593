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
    """Return MapReader's id of the patch with a box on the sheet `parent`."""
    return f"patch-{box.left}-{box.top}-{box.right}-{box.bottom}-#{parent}#.png"


def parse_id(text: str) -> tuple[str, Box] | None:
    """Return the sheet's file name and the box from a patch id, or None if the text is no id."""
    match = _ID.fullmatch(text)
    return (match[5], Box(*map(int, match.groups()[:4]))) if match else None


def by_name(sheets: Sequence[Path]) -> dict[str, Path]:
    """Index sheets by `name_key`. An id holds only the file's name, so two files may not share one."""
    found: dict[str, Path] = {}
    for path in sheets:
        if (other := found.setdefault(name_key(path.name), path)) != path:
            raise SettingsError(f"{other} and {path} would give their patches the same ids: rename one")
    return found


def with_stems(named: dict[str, T]) -> dict[str, T]:
    """Add each sheet under its stem too, if that is unique, so that labels outlive a change of format."""
    stems = defaultdict(list)
    for key, sheet in named.items():
        if Path(key).suffix in SCAN_SUFFIXES:
            stems[Path(key).stem].append(sheet)
    return {stem: sheets[0] for stem, sheets in stems.items() if len(sheets) == 1} | named


def find_sheet(parent: str, sheets: Mapping[str, T]) -> T | None:
    """Look up the sheet that a patch id names, in an index from `with_stems`."""
    key = name_key(parent)
    return sheets.get(key) or sheets.get(Path(key).stem)
