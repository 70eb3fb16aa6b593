"""`make faults`: breaks a cluster in every way while it works, and checks what became of each job."""

import logging
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import typer
from grpc import StatusCode
from PIL import Image

from bornage_services.client.jobs import Client, state_of
from bornage_services.errors import ServiceError
from bornage_services.runtime import keys
from cluster.chaos import Chaos
from cluster.injection import DELETED, FaultInjector
from cluster.inspection import differences, events, layers_of, store_of
from cluster.local import SERVERS, SERVICES, Cluster
from cluster.proxy import Proxy, proxy_for
from cluster.samples import write_batch, write_grid
from cluster.waiting import PATIENCE_S, until, within

log = logging.getLogger("faults")
Fault = tuple[str, ...]
"""A method of `FaultInjector`, and its arguments."""
JOB_CONTROL: list[Fault] = [("cancel",), ("delete",), ("retry",), ("submit_bad_scans",)]
ALL: list[Fault] = [
    ("delete_topics",),
    *(("kill", name) for name in SERVICES),
    *(("restart", name) for name in SERVERS),
    ("replay",),
    ("scale", *SERVICES),
    *JOB_CONTROL,
]
SHORT: list[Fault] = [("kill", "ingestion"), ("restart", "triton"), ("restart", "minio"), *JOB_CONTROL]
SETTINGS = {"BORNAGE_KAFKA_SESSION_S": 6, "BORNAGE_STALL_S": 30}


def run(cluster: Cluster, folder: Path, chosen: Sequence[Fault]) -> tuple[int, list[str]]:
    """Inject some faults in turn, and return the number of jobs and all that is wrong with them."""
    batch, blank, truncated = write_batch(folder), folder / "blank.png", folder / "truncated.tif"
    Image.new("RGB", (1200, 900), (235, 225, 200)).save(blank)
    truncated.write_bytes(batch[0].read_bytes()[:100_000])
    with Client(cluster.address("ingestion")) as client:
        injector = FaultInjector(cluster, client, store_of(cluster), batch, blank, truncated)
        for method, *arguments in chosen:
            log.info("%s", " ".join([method, *arguments]))
            getattr(injector, method)(*arguments)
            injector.await_all()
        log.info("every event again, now that all jobs have ended")
        before = [client.get(job.job_id) for job in client.jobs() if job.job_id in injector.expected]
        injector.resend_events()
        injector.replay()  # its job ends behind those events
        injector.await_all()
        faults = [
            f"job {job.job_id} has changed after its end" for job in before if client.get(job.job_id) != job
        ]
        return len(injector.expected), [*faults, *_wrong_results(injector, folder), *_leftovers(injector)]


def _wrong_results(injector: FaultInjector, folder: Path) -> Iterator[str]:
    @cache
    def local(*scans: Path) -> dict[str, Any]:
        output = folder / f"local-{scans[0].stem}-{len(scans)}.gpkg"
        subprocess.run(
            [sys.executable, "-m", "bornage", "vectorize", *scans, "-o", output],
            check=True,
            capture_output=True,
        )
        return layers_of(output)

    for job_id, (expected_state, scans) in injector.expected.items():
        try:
            state = state_of(job := injector.client.get(job_id))
        except ServiceError as error:
            if (error.code, expected_state) != (StatusCode.NOT_FOUND, DELETED):
                yield f"job {job_id} is lost: {error}"
            continue
        if state != expected_state:
            yield f"job {job_id} is {state}, not {expected_state}: {job.cause}"
        elif failed := [each.cause for each in job.failed_sheets if each.scan != str(injector.truncated)]:
            yield f"job {job_id} has lost a sheet: {failed[0]}"
        elif scans:
            (result,) = injector.client.download(job_id, folder / f"{job_id}.gpkg")
            if other := differences(layers_of(result), local(*scans)):
                yield f"job {job_id} differs from the local run in: {', '.join(other)}"


def _leftovers(injector: FaultInjector) -> Iterator[str]:
    until(lambda: not injector.store.entries(keys.WORK), "the work to be cleared away")
    deleted = [
        job_id for job_id, (expected_state, _) in injector.expected.items() if expected_state == DELETED
    ]

    def left() -> list[str]:
        return [each.key for each in injector.store.entries("") if any(name in each.key for name in deleted)]

    if not within(PATIENCE_S, lambda: not left()):  # what a task wrote too late waits for the cleaner
        yield f"deleted jobs have left {', '.join(left())}"
    if messages := [
        each for each in events(injector.cluster, "dead-letters") if each.key.decode() in injector.expected
    ]:
        yield f"{len(messages)} events were given up, the first being {messages[0].value!r}"


def run_chaos(cluster: Cluster, proxy: Proxy, folder: Path, count: int, seed: int) -> tuple[int, list[str]]:
    """Run so many jobs under random faults, and return their number and all that is wrong with them."""
    grid = write_grid(folder, 4)
    orders = random.Random(seed).choices([grid[:1], grid[1:3], grid], (8, 3, 1), k=count)
    with Client(cluster.address("ingestion"), patience_s=PATIENCE_S) as client:
        store = store_of(cluster)
        ids = (chaos := Chaos(cluster, proxy, seed)).run(client, store, orders)
        log.info("faults: %s; %d requests were throttled", dict(chaos.struck), proxy.throttled_count)
        expected = {job_id: ("done", order) for own, order in zip(ids, orders, strict=True) for job_id in own}
        injector = FaultInjector(cluster, client, store, grid, Path(), Path(), expected)
        faults = [f"one request gave the jobs {', '.join(own)}" for own in ids if len(own) > 1]
        faults += [
            f"job {job.job_id} was not asked for" for job in client.jobs() if job.job_id not in expected
        ]
        return len(expected), [*faults, *_wrong_results(injector, folder), *_leftovers(injector)]


def main(jobs: int = 0, seed: int = 0) -> None:
    """Strike a cluster with each fault once or, given a number of jobs, at random while they run."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.ERROR)
    log.setLevel(logging.INFO)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Cluster(Path(scratch, "cluster"), settings=SETTINGS) as cluster,
        proxy_for(cluster.ports("minio")[0]) as proxy,
    ):
        if jobs:
            cluster.environment |= {"BORNAGE_S3": proxy.url, "BORNAGE_SHEETS_IN_A_BLOCK": "2"}
        cluster.up()
        folder = Path(scratch)
        count, faults = run_chaos(cluster, proxy, folder, jobs, seed) if jobs else run(cluster, folder, ALL)
    log.info("%d jobs, %d faults", count, len(faults))
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    typer.run(main)
