"""Judges the large town, and times it at ten times its area. That needs 8 GB in the temporary folder."""

from pathlib import Path

from benchmarks import large, mosaic
from benchmarks.real import judged
from benchmarks.speed import apart, command, stages

SIZE_PX = 40_000, 24_000


def main(shared: Path, scratch: Path) -> None:
    venice, result, costs = shared / "plans" / "venice", scratch / "result.gpkg", []
    for size_px in (large.SIZE_PX, SIZE_PX):
        scan = mosaic.write_scan(venice, scratch, *size_px)
        costs.append(command("vectorize", scan, "-o", result, "--overwrite"))
        print("{:,} × {:,} px:".format(*size_px), costs[-1], flush=True)
        if size_px == large.SIZE_PX:
            apart(stages, scan, scratch)
            mosaic.write_truth(venice, scratch, *size_px)
            print(judged(venice.parent, scratch, result), flush=True)
    print(f"{costs[1].seconds / costs[0].seconds:.1f} times as long")
