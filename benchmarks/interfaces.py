"""A small and a large input through each way in: Python, the report, direct gRPC calls, patches and objects.

Every call is warm, as in a program that goes on running. The models of patches and objects learn for seconds
only, so they have the usual cost and no skill.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import bornage
from benchmarks.real import scan_of
from benchmarks.services import cpu_s
from bornage import objects, patches
from bornage.ingestion import describe_photo
from bornage.output import write_report
from bornage.patches.ids import patch_id
from bornage.pipeline.preflight import header
from bornage.settings import Settings
from bornage.tiling import Box
from cluster import Cluster
from cluster.direct import Calls, calls_to

PLANS = ("geneva-urban", "blajan")
PHOTOS = ("site2a.tif", "site1a.tif")
PATCH_MINUTES, OBJECT_MINUTES = 0.05, 0.3


@contextmanager
def timed(what: str, others_s: Callable[[], float] = float) -> Iterator[None]:
    """`others_s` gives the CPU time of the other processes that do the work."""
    began, spent = time.perf_counter(), time.process_time() + others_s()
    yield
    seconds, spent = time.perf_counter() - began, time.process_time() + others_s() - spent
    print(f"  {what}: {seconds:.2f} s, {spent:.2f} s of CPU time", flush=True)


def each_of(files: list[Path]) -> Iterator[Path]:
    for file in files:
        sheet = describe_photo(file)
        megapixels = sheet.scan_width_px * sheet.scan_height_px / 1e6
        print(f"{file.parent.name}/{file.name}, {megapixels:.1f} megapixels:")
        yield file


def from_python(scans: list[Path], scratch: Path) -> None:
    bornage.vectorize(scans[0])
    for scan in each_of(scans):
        with timed("bornage.vectorize"):
            layers = bornage.vectorize(scan)
        with timed("write_report"):
            write_report(layers, header(scan, None, Settings())[:1], scratch / "report.html", overwrite=True)


def chain(calls: Calls, scan: Path, others_s: Callable[[], float]) -> None:
    """One call at a time, so each service has one core."""
    step, findings = partial(timed, others_s=others_s), []
    with step("IngestSheet"):
        sheet, tiles = calls.ingest(scan)
    for name, call in (
        ("SegmentTile", calls.segment),
        ("ReadLabels", calls.read),
        ("DetectSymbols", calls.detect),
    ):
        with step(f"{name}, {len(tiles)} in all"):
            findings += [call(sheet, tile) for tile in tiles]
    with step("VectorizeSheet"):
        graph = calls.vectorize(sheet, findings)
    with step("MatchSheets"):
        calls.match({scan.stem: graph.tracing})


def over_grpc(scans: list[Path], scratch: Path) -> None:
    with Cluster(scratch / "cluster") as cluster, calls_to(cluster) as calls:
        cluster.up()
        print("The first calls after a start:")
        chain(calls, scans[0], lambda: sum(cpu_s(cluster).values()))
        for scan in each_of(scans):
            chain(calls, scan, lambda: sum(cpu_s(cluster).values()))


def by_patch(scans: list[Path], scratch: Path) -> None:
    from bornage.training.patches import train_patches

    rows = (f"{patch_id(scans[0].name, Box(x, 0, x + 100, 100))},{x % 200}" for x in range(0, 400, 100))
    (labels := scratch / "labels.csv").write_text("\n".join(["image_id,label", *rows]))
    train_patches(scans[0], labels, scratch / "patches", minutes=PATCH_MINUTES, pretrained=False, hold_back=0)
    for scan in each_of(scans):
        for suffix in ("csv", "gpkg"):
            with timed(f"patches.predict to .{suffix}"):
                tally = patches.predict(scan, scratch / "patches", scratch / f"out.{suffix}", overwrite=True)
        print(f"  {tally.labels.total():,} patches")


def by_object(photos: list[Path], scratch: Path) -> None:
    from bornage.training.objects import train

    labels = sorted(photos[0].parent.glob("site2*.geojson"))
    outcome = train(
        photos[0], labels, scratch / "objects", minutes=OBJECT_MINUTES, pretrained=False, hold_back=0
    )
    print(f"The detector works at {outcome.card.working_resolution}")
    for photo in each_of(photos):
        with timed("objects.detect"):
            layers = objects.detect(photo, scratch / "objects", scratch / "objects.gpkg", overwrite=True)
        print(f"  {len(layers['objects']):,} objects")


def main(shared: Path, scratch: Path) -> None:
    scans = [scan_of(shared / "plans" / name) for name in PLANS]
    from_python(scans, scratch)
    over_grpc(scans, scratch)
    by_patch(scans, scratch)
    by_object([shared / "aerial" / "buildings" / name for name in PHOTOS], scratch)
