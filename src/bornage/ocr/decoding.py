"""From the reader's odds of signs in each column to the likeliest numbers."""

import re
from collections import defaultdict

from bornage.arrays import Floats
from bornage.ocr.alphabet import BLANK, NUMBER, SIGNS

BEAM = 12
"""Somewhat more than the readings that a label keeps."""
RAREST_SHARE = 5e-4
"""A spelling is not followed up if it is less likely than the best by this factor."""
BROKEN_FOUR = 0.1
"""A 4 of two downstrokes is an 11 once its hairline has faded, and only the rest of the sheet can tell."""


def likeliest_numbers(odds: Floats) -> dict[str, float]:
    """Numbers with their probabilities, summed over all alignments. `odds` is columns by signs.

    They add up to less than 1 as far as the crop reads as a measure or as nothing.
    """
    # Each spelling has two probabilities: with a blank as the latest column, and with its last sign.
    beam: list[tuple[tuple[int, ...], list[float]]] = [((), [1.0, 0.0])]
    for column in odds.tolist():
        signs = [
            (chance, sign) for sign, chance in enumerate(column) if chance > RAREST_SHARE and sign != BLANK
        ]
        signs.sort(reverse=True)
        if not signs:
            beam = [(spelling, [sum(ends) * column[BLANK], 0.0]) for spelling, ends in beam]
            continue
        longer: defaultdict[tuple[int, ...], list[float]] = defaultdict([0.0, 0.0].copy)
        rarest = RAREST_SHARE * sum(beam[0][1]) * max(column)
        for spelling, (closed, running) in beam:
            longer[spelling][0] += (closed + running) * column[BLANK]
            for chance, sign in signs:
                if (closed + running) * chance < rarest:
                    break
                repeated = spelling[-1:] == (sign,)
                if repeated:
                    longer[spelling][1] += running * chance
                longer[*spelling, sign][1] += (closed if repeated else closed + running) * chance
        beam = sorted(longer.items(), key=lambda entry: -sum(entry[1]))[:BEAM]
    texts = (("".join(SIGNS[sign] for sign in spelling), sum(ends)) for spelling, ends in beam)
    return {text: chance for text, chance in texts if chance > 0 and NUMBER.fullmatch(text)}


def with_broken_fours(numbers: dict[str, float]) -> dict[str, float]:
    """The same numbers, each 11 sharing its probability with a 4."""
    shared = dict(numbers)
    for text, chance in numbers.items():
        for pair in re.finditer("11", text):
            four = f"{text[: pair.start()]}4{text[pair.end() :]}"
            shared[text] -= BROKEN_FOUR * chance
            shared[four] = shared.get(four, 0) + BROKEN_FOUR * chance
    return shared
