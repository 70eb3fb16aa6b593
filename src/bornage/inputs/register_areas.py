"""Finds and parses the areas in a register: metric, in acres, roods and perches, or in any local unit."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from bornage.arrays import Floats
from bornage.inputs.tables import parse_number

ACRE_M2 = 4046.8564224
METRIC = {
    r"h|ha|hectares?|hektar(e|en)?|ettar[io]": 10_000.0,
    r"a|ar|ares?|aren|ara": 100.0,
    r"c|ca|centiares?|centiara|m|m2|mq|qm|sqm|met(er|re)s?|metri|quadratmeter": 1.0,
}
IMPERIAL = {
    r"a|ac|acres?|acreage": ACRE_M2,
    r"r|rds?|roods?": ACRE_M2 / 4,
    r"p|perch(es)?|poles?": ACRE_M2 / 160,
    r"sqyds?|yd2|yards?": ACRE_M2 / 4840,
    r"sqft|ft2|feet": ACRE_M2 / 43_560,
}
"""The words for the units of a system, with the size of each in square metres."""
_AMBIGUOUS = re.compile(r"[a-z]|perch(es)?|poles?|feet")
"""These words name a unit only beside others of their system."""
_LOCAL = (
    r"poses?|toises?|pieds?|arpents?|journa(l|ux)|ouvriers?|fossoriers?|seiteurs?|seterees?|verges?|joch|"
    r"(quadrat)?(klafter|ruth?en?|fuss|schuh)|juchart(en)?|morgen|tagwerke?|dezimalen?|pertiche|tavole|"
    r"giornate|campi|bunders?|roeden|ellen|tunnland|kappland"
)
_UNIT = re.compile("|".join([*METRIC, *IMPERIAL, _LOCAL]))
_AREA = re.compile(
    r"areas?|surfaces?|superficie|contenances?|\w*fla(e)?chen?(inhalt|mass)?|inhalt|ausmass|grosse|"
    r"quantit(y|ies)|extent|acreage|contents?|size|oppervlakte|grootte"
)
_MONEY = re.compile(r"value|valeur|valore|wert|revenu\w*|rent\w*|price|prix|preis|tax\w*|steuer|per|par|pro")
_FRACTIONS = {"1/2": ".5", "1/4": ".25", "3/4": ".75"}
_PLAIN = re.compile(r"\d*([.,]\d+)?(e[-+]?\d+)?|\d{1,3}([ '’.,]\d{3})+([.,]\d+)?")  # noqa: RUF001
_WITH_UNIT = re.compile(r"(\d[\d '’.,]*?)\s*(?:sq\.? ?(?=m))?([a-z]+(?:2\b)?)\.?[\s,]*")  # noqa: RUF001
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
MOST_PARTS = 3
NUMERIC_SHARE = 0.6
"""A column holds areas only if this share of its filled cells can be read as such."""
MOST_CANDIDATES = 12


@dataclass(frozen=True)
class AreaColumns:
    """Holds one way to read a register's areas, each as parts such as acres, roods and perches."""

    parts: Floats
    """A row for each row of the register, with NaN where it gives no area."""
    units_m2: tuple[float, ...] | None
    """The size of each part's unit, if the register names a known one."""
    is_headed: bool
    """Whether the register calls it an area. Otherwise only the plan can show that it is one."""


def find_areas(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[AreaColumns]:
    """Return the ways in which a table may give areas, the likeliest first.

    >>> find_areas(["Owner", "A", "R", "P"], [["Roux", "12", "-", "30"]])[0].parts.tolist()
    [[12.0, 0.0, 30.0]]
    """
    words = [_words(heading) for heading in headings]
    columns = [_parse_column([row[index] for row in rows]) for index in range(len(headings))]
    numeric = [
        column is not None and not any(map(_MONEY.fullmatch, own))
        for column, own in zip(columns, words, strict=True)
    ]
    headed: list[bool] = []
    for own, column, is_numeric in zip(words, columns, numeric, strict=True):
        continues = not own and headed[-1:] == [True]  # under a heading that spans several columns
        in_cells = column is not None and any(map(_UNIT.fullmatch, column[1]))
        headed.append(is_numeric and (_names_area(own) or in_cells or continues))

    def candidates(usable: list[bool], is_headed: bool) -> Iterator[AreaColumns]:
        for run in _runs(usable):
            parsed = [column for index in run if (column := columns[index])]
            parts = np.hstack([values for values, _ in parsed])
            units = [
                unit
                for index, (values, in_cells) in zip(run, parsed, strict=True)
                for unit in in_cells or _units_in(words[index], values.shape[1])
            ]
            sizes = _sizes_m2(units)
            if parts.shape[1] <= MOST_PARTS and (len(run) == 1 or _are_parts(parts, units, sizes)):
                parts = np.where(np.isnan(parts).all(axis=1, keepdims=True), np.nan, np.nan_to_num(parts))
                is_called_so = is_headed and (
                    bool(sizes) or not all(map(_is_letter, (words[i] for i in run)))
                )
                yield AreaColumns(
                    np.where(parts.any(axis=1, keepdims=True), parts, np.nan), sizes, is_called_so
                )

    found = list(candidates(headed, True))
    if not any(each.is_headed for each in found):
        found = list(candidates(numeric, False))
    return sorted(found, key=lambda each: (not each.is_headed, not each.units_m2))[:MOST_CANDIDATES]


def _plain(text: str) -> str:
    """Return text in lower case without accents, in which ² is 2 and ½ is .5."""
    text = unicodedata.normalize("NFKD", re.sub(r"([½¼¾])", r" \1", text)).replace("\N{FRACTION SLASH}", "/")
    text = "".join(each for each in text.casefold() if not unicodedata.combining(each))
    return re.sub(
        r"(?:(\d) +|(?<![\d/]))(1/2|1/4|3/4)(?![\d/])",
        lambda found: (found[1] or "0") + _FRACTIONS[found[2]],
        text,
    )


def _words(heading: str) -> list[str]:
    text = re.sub(
        r"\bsq(uare|\.)? ?(?=m|ft|yd)", lambda found: "" if found[1] == "uare" else "sq", _plain(heading)
    )
    return re.findall(r"[a-z]+2?", text.replace("^", ""))


def _is_letter(words: list[str]) -> bool:
    return len(words) == 1 and len(words[0]) == 1


def _names_area(words: list[str]) -> bool:
    units = [word for word in words if _UNIT.fullmatch(word)]
    return any(map(_AREA.fullmatch, words)) or (bool(units) and (units == words or max(map(len, units)) > 1))


def _units_in(words: list[str], count: int) -> list[str]:
    """Return the unit of each part as a heading names them, or empty words if it does not."""
    units = [word for word in words if _UNIT.fullmatch(word)]
    units = [*units[0]] if units == ["arp"] or words[-1:] == ["arp"] else units
    return units[-count:] if len(units) >= count else [""] * count


def _sizes_m2(units: Sequence[str]) -> tuple[float, ...] | None:
    if len(units) == 1 and _AMBIGUOUS.fullmatch(units[0]) and units != ["m"]:
        return None
    for system in (METRIC, IMPERIAL):
        sizes = [size for unit in units for words, size in system.items() if re.fullmatch(words, unit)]
        if len(sizes) == len(units) and all(one > other for one, other in pairwise(sizes)):
            return tuple(sizes)
    return None


def _are_parts(parts: Floats, units: Sequence[str], sizes: tuple[float, ...] | None) -> bool:
    """Return whether columns side by side are parts of one area, and not the same area in other units."""
    if sizes:
        return bool(np.mean(parts[:, 1:] * sizes[1:] > sizes[:-1]) < 0.1)
    are_known = all(_sizes_m2([unit]) for unit in units)
    return not are_known and not np.any(np.nan_to_num(parts[:, :-1]) % 1)


def _runs(usable: list[bool]) -> Iterator[range]:
    """Yield the indices of each few usable columns that stand side by side, the longest runs first."""
    stretches = [list(own) for is_usable, own in groupby(range(len(usable)), usable.__getitem__) if is_usable]
    for length in range(MOST_PARTS, 0, -1):
        yield from (
            range(first, first + length)
            for own in stretches
            for first in own[: len(own) - length + 1]
            if len(own) >= length
        )


def _parse_column(cells: Sequence[str]) -> tuple[Floats, list[str]] | None:
    """Return the parts of each cell and the units that the cells name, or None if it holds no areas."""
    texts = {cell: _plain(cell).strip("'=\" ").rstrip(".") for cell in set(cells)}
    texts = {cell: text for cell, text in texts.items() if re.search(r"\w", text)}
    numbers = [number for text in texts.values() for number in re.findall(r"\d[\d.,]*", text)]
    # 1,234 beside 856 has thousands, whereas beside 0,856 or 12,5 it has decimals.
    grouped = all(each.isdigit() or _GROUPED.fullmatch(each) for each in numbers) and any(
        len(each) == 3 for each in numbers
    )
    parsed = {cell: parts for cell, text in texts.items() if (parts := _parse_cell(text, grouped=grouped))}
    if not parsed or sum(cell in parsed for cell in cells) < NUMERIC_SHARE * sum(c in texts for c in cells):
        return None
    forms = Counter(tuple(parsed[cell]) for cell in cells if cell in parsed)
    slots = list(forms.most_common(1)[0][0])
    if isinstance(slots[0], str):
        slots = _unit_order([form for form, _ in forms.most_common() if isinstance(form[0], str)])
    values = np.full((len(cells), len(slots)), np.nan)
    for row, cell in enumerate(cells):
        parts = parsed.get(cell, {})
        if len(slots) == 1 and list(parts) == [0]:
            values[row] = parts[0]
        elif parts and (
            list(parts) == slots or all(isinstance(each, str) and each in slots for each in parts)
        ):
            values[row] = [parts.get(slot, 0) for slot in slots]
    return values, [slot for slot in slots if isinstance(slot, str)]


def _unit_order(forms: list[tuple[str | int, ...]]) -> list[str | int]:
    """Return the units that cells name, the largest first, which is written before the others."""
    units = list(dict.fromkeys(unit for form in forms for unit in form))[:MOST_PARTS]
    for system in (METRIC, IMPERIAL):
        sizes = {
            unit: size for unit in units for words, size in system.items() if re.fullmatch(words, str(unit))
        }
        if len(sizes) == len(units):
            return sorted(units, key=lambda unit: -sizes[unit])
    return sorted(units, key=lambda unit: max(form.index(unit) for form in forms if unit in form))


def _parse_cell(text: str, *, grouped: bool) -> dict[str | int, float]:
    """Return a cell's numbers by their units, or by their positions if it names none."""

    def value(number: str) -> float:
        parsed = parse_number(re.sub("[.,]", "", number) if grouped else number.rstrip(".,"))
        return math.nan if parsed is None else parsed

    parts: dict[str | int, float] = {}
    if _PLAIN.fullmatch(text):
        parts = {0: value(text)}
    elif re.fullmatch(r"\d+([\s.:,/-]+\d+){1,2}(\.\d+)?", text) and len(text) < 30:
        parts = dict(enumerate(map(float, re.split(r"[\s.:,/-]+", text, maxsplit=MOST_PARTS - 1))))
    elif len(text) < 80 and not _WITH_UNIT.sub("", text):
        parts = {_singular(unit): value(number) for number, unit in _WITH_UNIT.findall(text)}
    return {} if any(map(math.isnan, parts.values())) else parts


def _singular(unit: str) -> str:
    return re.sub(r"(?<=ch)es$|(?<=[a-z]{2})s$", "", unit) if unit != "fuss" else unit
