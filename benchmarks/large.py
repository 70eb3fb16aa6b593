"""Times a rural sheet and a town of 12,000 × 8,000 px beside the Geneva study's networks.

The ratios are of wall time, so nothing else may run meanwhile. It takes about three minutes.
"""

from itertools import product
from pathlib import Path

from benchmarks import mosaic
from benchmarks.speed import RUNS, apart, command

SIZE_PX = 12_000, 8_000


def compare(seconds: dict[str, float]) -> None:
    """Print how many times as long as each sheet's command the study's networks take."""
    import torch

    from benchmarks import papers

    for kind, side_px in product((torch.float32, torch.bfloat16), papers.TILES):
        title = f"the study's networks in {kind}, on tiles of {side_px} px:"
        if kind == torch.bfloat16 and not papers.has_bf16():
            print(title, "this processor cannot compute in it")
            continue
        rate = papers.seconds_a_megapixel(kind, side_px)
        total = rate * SIZE_PX[0] * SIZE_PX[1] / 1e6
        times = (f"{total / own:.0f} times as long as the {name}" for name, own in seconds.items())
        print(title, f"{rate:.1f} s a megapixel,", " and ".join(times), flush=True)


def write_sheets(shared: Path, scratch: Path) -> dict[str, Path]:
    """Write the two large sheets, and return their files by name."""
    return {
        "rural sheet": mosaic.write_rural(shared / "plans" / "blajan", scratch / "rural", *SIZE_PX),
        "town": mosaic.write_scan(shared / "plans" / "venice", scratch / "town", *SIZE_PX),
    }


def main(shared: Path, scratch: Path) -> None:
    seconds = {}
    for name, scan in write_sheets(shared, scratch).items():
        cost = command("vectorize", scan, "-o", scratch / "large.gpkg", "--overwrite", runs=RUNS)
        print(f"The {name}, the command:", cost, flush=True)
        seconds[name] = cost.seconds
    apart(compare, seconds)
