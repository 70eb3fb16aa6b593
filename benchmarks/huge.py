"""The large sheet at ten times its area. It needs 8 GB free in the temporary folder."""

from pathlib import Path

from benchmarks import large, mosaic
from benchmarks.speed import command

SIZE_PX = 40_000, 24_000


def main(shared: Path, scratch: Path) -> None:
    costs = []
    for size_px in (large.SIZE_PX, SIZE_PX):
        scan = mosaic.write_scan(shared / "plans" / "venice", scratch, *size_px)
        costs.append(command("vectorize", scan, "-o", scratch / "result.gpkg", "--overwrite"))
        print("{:,} × {:,} px:".format(*size_px), costs[-1], flush=True)
    print(f"{costs[1].seconds / costs[0].seconds:.1f} times as long")
