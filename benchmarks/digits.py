"""Measures the reader on single real digits of the 19th century.

    python benchmarks/digits.py ../shared/digits/dida-2000.zip

The archive holds one folder of pictures for each digit. Many pictures show parts of the neighbours too,
so only the middle of each is read, and the likeliest single digit counts.
"""

import argparse
import json
import zipfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.models.balance import balance
from bornage.models.engine import Network, OnnxNetwork
from bornage.ocr import reader
from bornage.ocr.alphabet import CHARACTERS
from bornage.ocr.crops import Frame

DIGITS = "0123456789"
DIGIT_SHARE = 0.75
"""Of a picture's height."""


def read_digit(rgb: Bytes, network: Network) -> str:
    rows, columns = rgb.shape[:2]
    red, green, blue = np.quantile(rgb.reshape(-1, 3), 0.7, axis=0)
    frame = Frame(columns / 2, rows / 2, 0, rows * DIGIT_SHARE, columns * DIGIT_SHARE)
    (glance,) = reader.read_crops(balance(rgb, (red, green, blue)), [frame], network)
    offsets_px = (np.arange(len(glance.signs)) + 0.5) / len(glance.signs) * frame.view_px - frame.view_px / 2
    odds = np.exp(-np.square(offsets_px / (columns / 3))) @ glance.signs
    return max(DIGITS, key=lambda digit: odds[CHARACTERS.index(digit)])


def measure(archive: Path, network: Network) -> dict[str, object]:
    pairs: Counter[tuple[str, str]] = Counter()
    with zipfile.ZipFile(archive) as pictures:
        for name in pictures.namelist():
            if name.endswith((".jpg", ".png")):
                rgb = cv2.imdecode(np.frombuffer(pictures.read(name), np.uint8), cv2.IMREAD_COLOR_RGB)
                pairs[Path(name).parent.name, read_digit(rgb, network)] += 1
    errors = Counter({f"{true} as {read}": count for (true, read), count in pairs.items() if true != read})
    return {
        "digits": pairs.total(),
        "accuracy": round(1 - errors.total() / pairs.total(), 4),
        "commonest_errors": dict(errors.most_common(6)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures the reader on single real digits.")
    parser.add_argument("archive", type=Path)
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    print(json.dumps(measure(options.archive, OnnxNetwork(reader.TASK, reader.OUTPUTS, options.models))))
