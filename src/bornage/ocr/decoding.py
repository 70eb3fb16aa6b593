"""Decodes the reader's probabilities of signs into the likeliest numbers, by a CTC beam search."""

import re

import numpy as np

from bornage.arrays import Floats
from bornage.ocr.alphabet import BLANK, CHARACTERS, NUMBER

BEAM = 12
"""Somewhat more than the readings that a label keeps."""
RAREST_SHARE = 5e-4
"""A spelling is not followed up if it is less likely than the best by this factor."""
MOST_SIGNS = 6
"""So many signs of a column are followed. Only a blot has more."""
BROKEN_FOUR = 0.1
"""A 4 of two downstrokes is an 11 once its hairline has faded, and only the rest of the sheet can tell."""


def likeliest_numbers(odds: Floats) -> dict[str, float]:
    """Return numbers with their probabilities, summed over all alignments. `odds` is columns by signs.

    They add up to less than 1 as far as the crop reads as a measure or as nothing.
    """
    # A spelling has a character for each sign. Its probability is in two parts: with a blank as the latest
    # column, and with its last sign.
    beam = [(1.0, 1.0, 0.0, "")]
    for blank, signs in _columns(odds):
        if not signs:
            beam = [(total * blank, total * blank, 0.0, spelling) for total, _, _, spelling in beam]
            continue
        rarest = RAREST_SHARE * beam[0][0] * max(blank, signs[0][0])
        longer = {spelling: [total * blank, 0.0] for total, _, _, spelling in beam}
        for total, closed, running, spelling in beam:
            for chance, sign in signs:
                if total * chance < rarest:
                    break
                if repeated := spelling.endswith(sign):
                    longer[spelling][1] += running * chance
                longer.setdefault(spelling + sign, [0.0, 0.0])[1] += (closed if repeated else total) * chance
        beam = [(closed + running, closed, running, each) for each, (closed, running) in longer.items()]
        beam = sorted(beam, reverse=True)[:BEAM]
    texts = ((spelling.translate(CHARACTERS), total) for total, _, _, spelling in beam)
    return {text: chance for text, chance in texts if chance > 0 and NUMBER.fullmatch(text)}


def _columns(odds: Floats) -> list[tuple[float, list[tuple[float, str]]]]:
    """Return the odds of a blank, and of the signs that are worth following, the likeliest first."""
    signs: list[list[tuple[float, str]]] = [[] for _ in odds]
    worth = odds > RAREST_SHARE
    worth[:, BLANK] = False
    for (column, sign), chance in zip(np.argwhere(worth).tolist(), odds[worth].tolist(), strict=True):
        signs[column].append((chance, chr(sign)))
    return [
        (blank, sorted(own, reverse=True)[:MOST_SIGNS])
        for blank, own in zip(odds[:, BLANK].tolist(), signs, strict=True)
    ]


def with_broken_fours(numbers: dict[str, float]) -> dict[str, float]:
    """Return the same numbers, each 11 sharing its probability with a 4."""
    shared = dict(numbers)
    for text, chance in numbers.items():
        for pair in re.finditer("11", text):
            four = f"{text[: pair.start()]}4{text[pair.end() :]}"
            shared[text] -= BROKEN_FOUR * chance
            shared[four] = shared.get(four, 0) + BROKEN_FOUR * chance
    return shared
