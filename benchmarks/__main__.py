"""Prints the figures of docs/figures.md: `python -m benchmarks SHARED [PART...]`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    archives,
    engines,
    generated,
    huge,
    interfaces,
    large,
    limits,
    matching,
    methods,
    objects,
    patches,
    placing,
    plugin,
    real,
    rebuild,
    review,
    series,
    services,
    speed,
    symbols,
    tuning,
)

USUAL = (
    archives,
    real,
    review,
    generated,
    symbols,
    matching,
    limits,
    series,
    placing,
    speed,
    large,
    huge,
    engines,
    rebuild,
    plugin,
    services,
    interfaces,
)
TRAINED = (methods, tuning, patches, objects)
PARTS = {part.__name__.removeprefix("benchmarks."): part for part in (*USUAL, *TRAINED)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures accuracy, time and memory.")
    parser.add_argument("shared", type=Path, help="the folder that holds plans/ and digits/")
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all but the last four, which train"
    )
    options = parser.parse_args()
    for name in options.parts or list(PARTS)[: len(USUAL)]:
        print(f"\n## {name}\n", flush=True)
        if name not in ("generated", "matching") and not (options.shared / "plans").is_dir():
            print(f"Skipped: the real sheets are not in {options.shared}")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name].main(options.shared, Path(scratch))
