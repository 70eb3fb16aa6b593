"""Prints the figures of docs/figures.md: `python -m benchmarks SHARED [PART...]`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import engines, generated, real, speed

PARTS = {"real": real, "generated": generated, "speed": speed, "engines": engines}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures accuracy, time and memory.")
    parser.add_argument("shared", type=Path, help="the folder that holds plans/ and digits/")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        print(f"\n## {name}\n", flush=True)
        if name != "generated" and not (options.shared / "plans").is_dir():
            print(f"Skipped: the real sheets are not in {options.shared}")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name].main(options.shared, Path(scratch))
