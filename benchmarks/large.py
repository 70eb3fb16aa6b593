"""A whole sheet of 12,000 × 8,000 px with ink all over it, beside the Geneva study's networks."""

from itertools import product
from pathlib import Path

from benchmarks import mosaic
from benchmarks.real import judged
from benchmarks.speed import RUNS, apart, command, stages

SIZE_PX = 12_000, 8_000


def compare(seconds: float) -> None:
    import torch

    from benchmarks import papers

    for kind, side_px in product((torch.float32, torch.bfloat16), papers.TILES):
        title = f"the study's networks in {kind}, on tiles of {side_px} px:"
        if kind == torch.bfloat16 and not papers.has_bf16():
            print(title, "this processor cannot compute in it")
            continue
        rate = papers.seconds_a_megapixel(kind, side_px)
        times = rate * SIZE_PX[0] * SIZE_PX[1] / 1e6 / seconds
        print(title, f"{rate:.1f} s a megapixel, {times:.0f} times as long", flush=True)


def main(shared: Path, scratch: Path) -> None:
    venice, result = shared / "plans" / "venice", scratch / "large.gpkg"
    scan = mosaic.write_scan(venice, scratch / "large", *SIZE_PX)
    cost = command("vectorize", scan, "-o", result, "--overwrite", runs=RUNS)
    print("the command:", cost, flush=True)
    apart(compare, cost.seconds)
    apart(stages, scan, scratch)
    mosaic.write_truth(venice, scan.parent, *SIZE_PX)
    print(judged(venice.parent, scan.parent, result))
