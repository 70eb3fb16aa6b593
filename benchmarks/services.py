"""A cluster on this computer beside the local command: time, the cost of each stage, and a long queue."""

import shutil
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.real import scan_of
from benchmarks.speed import command
from bornage_services import Client
from bornage_services.runtime import keys
from cluster import SERVERS, SERVICES, Cluster
from cluster.faults import write_batch
from cluster.observer import store_of
from cluster.waiting import until

QUEUE, PARTS = 200, 4


def family(cluster: Cluster, name: str) -> list[psutil.Process]:
    parent = psutil.Process(cluster.pid(name))
    return [parent, *parent.children(recursive=True)]


def cpu_s(cluster: Cluster) -> dict[str, float]:
    return {
        name: sum(sum(each.cpu_times()[:2]) for each in family(cluster, name)) for name in SERVICES + SERVERS
    }


def memory_mb(cluster: Cluster, names: tuple[str, ...]) -> float:
    return sum(each.memory_full_info().pss for name in names for each in family(cluster, name)) / 1e6


def beside_local(cluster: Cluster, title: str, scans: list[Path], scratch: Path) -> None:
    local = command("vectorize", *scans, "-o", scratch / "local.gpkg", "--overwrite")
    before, server = cpu_s(cluster), cluster.address("ingestion")
    served = command("submit", *scans, "-o", scratch / "served.gpkg", "--overwrite", "--server", server)
    costs = (f"{name} {(spent - before[name]) / len(scans):.2f}" for name, spent in cpu_s(cluster).items())
    print(f"{title}: vectorize {local}, submit {served}\n  CPU s a sheet:", ", ".join(costs), flush=True)


def from_python(client: Client, scan: Path, scratch: Path) -> float:
    began = time.perf_counter()
    client.download(client.wait(client.submit(scan).job_id).job_id, scratch / "python.gpkg", overwrite=True)
    return time.perf_counter() - began


def queue(cluster: Cluster, title: str, done: object) -> None:
    """`done` counts the sheets that have ended since the queue was filled."""
    print(title, flush=True)
    for part in range(1, PARTS + 1):
        began, before, first = time.perf_counter(), sum(cpu_s(cluster).values()), done()
        while (count := done()) < part * QUEUE // PARTS:
            time.sleep(1)
        seconds, spent = time.perf_counter() - began, sum(cpu_s(cluster).values()) - before
        count -= first
        print(
            f"  part {part}: {seconds / count:.2f} s and {spent / count:.2f} CPU s a sheet;",
            f"services {memory_mb(cluster, SERVICES):.0f} MB, servers {memory_mb(cluster, SERVERS):.0f} MB",
            flush=True,
        )


def main(shared: Path, scratch: Path) -> None:
    scans = {name: scan_of(shared / "plans" / name) for name in ("geneva-urban", "venice", "blajan")}

    def copies(scan: Path, count: int) -> list[Path]:
        return [
            shutil.copy(scan, scratch / f"{scan.parent.name}-{each}{scan.suffix}") for each in range(count)
        ]

    with Cluster(scratch / "cluster") as cluster:
        cluster.up()
        with Client(cluster.address("ingestion")) as client:
            small, store = scans["geneva-urban"], store_of(cluster)
            print(f"The first job: {from_python(client, small, scratch):.2f} s")
            seconds = median(from_python(client, small, scratch) for _ in range(5))
            print(f"A small sheet from Python: {seconds:.2f} s")
            beside_local(cluster, "A small sheet", [small], scratch)
            beside_local(cluster, "Venice 8 times", copies(scans["venice"], 8), scratch)
            beside_local(cluster, "Blajan 4 times", copies(scans["blajan"], 4), scratch)
            print(
                "Memory in MB:",
                ", ".join(f"{name} {memory_mb(cluster, (name,)):.0f}" for name in SERVICES + SERVERS),
            )

            strip = write_batch(scratch, 1)[0]
            job_id = client.submit(copies(strip, QUEUE), crs="none").job_id
            queue(
                cluster, f"One job of {QUEUE} small sheets:", lambda: client.get(job_id).progress.traced_count
            )
            client.wait(job_id)
            cluster.stop("vectorization")  # so that all are queued before one ends
            for _ in range(QUEUE):
                client.submit(strip)
            cluster.start("vectorization")
            queue(cluster, f"{QUEUE} jobs of one:", lambda: QUEUE - len(store.names(keys.ACTIVE)))
            until(lambda: not store.entries(keys.WORK), "the work to be cleared away")
