"""A whole sheet of 12,000 × 8,000 px with ink all over it, beside the Geneva study's networks."""

from pathlib import Path

from benchmarks import mosaic
from benchmarks.real import judged
from benchmarks.speed import apart, command, stages

SIZE_PX = 12_000, 8_000


def compare(seconds: float) -> None:
    import torch

    from benchmarks.papers import seconds_a_megapixel

    for kind in (torch.float32, torch.bfloat16):
        rate = seconds_a_megapixel(kind)
        theirs = rate * SIZE_PX[0] * SIZE_PX[1] / 1e6
        print(
            f"the study's networks, {kind}: {rate:.1f} s a megapixel, {theirs / seconds:.0f} times as long",
            flush=True,
        )


def main(shared: Path, scratch: Path) -> None:
    venice, result = shared / "plans" / "venice", scratch / "large.gpkg"
    scan = mosaic.write_scan(venice, scratch / "large", *SIZE_PX)
    cost = command("vectorize", scan, "-o", result)
    print("the command:", cost, flush=True)
    apart(compare, cost.seconds)
    apart(stages, scan, scratch)
    mosaic.write_truth(venice, scan.parent, *SIZE_PX)
    print(judged(venice.parent, scan.parent, result))
