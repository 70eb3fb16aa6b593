"""MapReader's names for patches."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bornage.errors import SettingsError
from bornage.tiling import Box

_ID = re.compile(r"(?:.*[/\\])?patch-(\d{1,9})-(\d{1,9})-(\d{1,9})-(\d{1,9})-#(.+)#(?:\.\w+)?", re.IGNORECASE)


def patch_id(parent: str, box: Box) -> str:
    return f"patch-{box.left}-{box.top}-{box.right}-{box.bottom}-#{parent}#.png"


def parse_id(text: str) -> tuple[str, Box] | None:
    """The sheet's file name and the box, from an id or from a path that ends in one."""
    match = _ID.fullmatch(text)
    return (match[5], Box(*map(int, match.groups()[:4]))) if match else None


def sheet_key(name: str) -> str:
    """Equal for the ways in which systems and spreadsheets spell one file name."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def by_name(sheets: Sequence[Path]) -> dict[str, Path]:
    """Sheets by `sheet_key`. An id holds only the file's name, so two files may not share one."""
    found: dict[str, Path] = {}
    for path in sheets:
        if (other := found.setdefault(sheet_key(path.name), path)) != path:
            raise SettingsError(f"{other} and {path} would give their patches the same ids: rename one")
    return found


def with_stems(named: dict[str, Path]) -> dict[str, Path]:
    """Also by their stems, where those tell them apart: labels outlive the conversion of a PNG to a TIFF."""
    stems = defaultdict(list)
    for key, path in named.items():
        stems[Path(key).stem].append(path)
    return {stem: paths[0] for stem, paths in stems.items() if len(paths) == 1} | named


def find_sheet(parent: str, sheets: dict[str, Path]) -> Path | None:
    """Among sheets `with_stems`."""
    key = sheet_key(parent)
    return sheets.get(key) or sheets.get(Path(key).stem)
