"""Reads the years of sheets, and of what they show, from free text."""

import re
import unicodedata

from bornage.errors import TableError

SURVEYED, PUBLISHED = "survey_date", "published_date"
"""The names of a sheet's years, as tags of its file and as columns."""
_YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")


def year_in(text: str, where: str | None = None) -> int | None:
    """Return the last year that a date or a span names. With `where`, one without a century is refused."""
    years = _YEAR.findall(text := unicodedata.normalize("NFKC", text))
    if where and not years and re.search("[1-9]", text):
        raise TableError(f"{where}: {text[:40]!r} has no year from 1400 to 2099, in four digits")
    return max(map(int, years), default=None)
