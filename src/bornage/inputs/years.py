"""Reads the years of sheets, and of what they show, from free text."""

import re
import unicodedata

from bornage.errors import TableError

SURVEYED, PUBLISHED = "survey_date", "published_date"
"""The names of a sheet's years, as tags of its file and as columns."""
_YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")
_AS_NUMBER = re.compile(r"([12])[ '\N{RIGHT SINGLE QUOTATION MARK}.,]?(\d{3})([.,]00?|0*[eE]\+0?3)?")


def plain_date(text: str) -> str:
    """Return a date as it is, unless it is a year formatted as a number: "1,848.0" gives "1848"."""
    return match[1] + match[2] if (match := _AS_NUMBER.fullmatch(text)) else text


def year_in(text: str, where: str | None = None) -> int | None:
    """Return the last year that a date or a span names. With `where`, one without a century is refused."""
    years = _YEAR.findall(text := plain_date(unicodedata.normalize("NFKC", text)))
    if where and not years and re.search("[1-9]", text):
        raise TableError(f"{where}: {text[:40]!r} has no year from 1400 to 2099, in four digits")
    return max(map(int, years), default=None)
