"""A cluster on this computer beside the local command: time, the cost of each stage, and a long queue."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median

import pandas as pd
import psutil
import typer

from benchmarks.real import scan_of
from benchmarks.speed import command
from bornage_services import Client
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from cluster import SERVERS, SERVICES, Cluster
from cluster.inspection import differences, layers_of, store_of
from cluster.samples import write_batch, write_grid
from cluster.waiting import until

QUEUE, PARTS = 200, 4


def family(cluster: Cluster, name: str) -> list[psutil.Process]:
    """Return a server's or a service's process, with its children."""
    parent = psutil.Process(cluster.pid(name))
    return [parent, *parent.children(recursive=True)]


def cpu_s(cluster: Cluster) -> dict[str, float]:
    """Return the CPU seconds that each server and service has used so far."""
    return {
        name: sum(sum(each.cpu_times()[:2]) for each in family(cluster, name)) for name in SERVICES + SERVERS
    }


def memory_mb(cluster: Cluster, names: tuple[str, ...]) -> float:
    """Return the memory of some processes, with each shared page counted once."""
    return sum(each.memory_full_info().pss for name in names for each in family(cluster, name)) / 1e6


def copies(scan: Path, count: int, folder: Path) -> list[Path]:
    """Write copies of a scan. They differ in their last bytes, or the local command would trace only one."""
    paths = [folder / f"{scan.parent.name}-{each}{scan.suffix}" for each in range(count)]
    for index, path in enumerate(paths):
        path.write_bytes(scan.read_bytes() + bytes(index))
    return paths


def beside_local(cluster: Cluster, title: str, scans: list[Path], scratch: Path) -> None:
    """Print what some scans cost the local command and the cluster."""
    local = command("vectorize", *scans, "-o", scratch / "local.gpkg", "--overwrite")
    before, server = cpu_s(cluster), cluster.address("ingestion")
    served = command("submit", *scans, "-o", scratch / "served.gpkg", "--overwrite", "--server", server)
    costs = (f"{name} {(spent - before[name]) / len(scans):.2f}" for name, spent in cpu_s(cluster).items())
    print(f"{title}: vectorize {local}, submit {served}\n  CPU s a sheet:", ", ".join(costs), flush=True)


def from_python(client: Client, scan: Path, scratch: Path) -> float:
    """Return the seconds from submitting a scan to having its result."""
    began = time.perf_counter()
    client.download(client.wait(client.submit(scan).job_id).job_id, scratch / "python.gpkg", overwrite=True)
    return time.perf_counter() - began


def queue(cluster: Cluster, title: str, done: object) -> None:
    """Print the cost of each part of a queue. `done` counts the sheets that have ended so far."""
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


def behind_a_batch(client: Client, single: Path, batch: list[Path], scratch: Path) -> None:
    """Print how long one sheet takes alone, and behind a batch."""
    alone = median(from_python(client, single, scratch) for _ in range(3))
    job_id, behind = client.submit(batch).job_id, []
    for _ in range(3):
        traced = client.get(job_id).progress.traced_count
        until(lambda traced=traced: client.get(job_id).progress.traced_count > traced, "the batch to go on")
        behind.append(from_python(client, single, scratch))
    traced = client.cancel(job_id).progress.traced_count
    times = ", ".join(f"{each:.2f}" for each in behind)
    print(f"One sheet: {alone:.2f} s alone, and {times} s behind {len(batch)}, with {traced} traced")


def longest_tasks(cluster: Cluster) -> str:
    """Return the count and the times of each stage's tasks, as the services' logs have them."""
    until(lambda: '"stage": "matching"' in cluster.log("matching"), "the last task to clear up and end")
    lines = (line for name in SERVICES for line in cluster.log(name).splitlines())
    tasks = pd.DataFrame([json.loads(line) for line in lines if '"seconds"' in line]).groupby(
        "stage", sort=False
    )
    return tasks.agg({"seconds": ["count", "sum", "max"], "thread_cpu_seconds": ["sum", "max"]}).to_string()


def canton(sheets: int = 2000, compare: bool = False) -> None:
    """Run one job of many small sheets that overlap, and print its memory and its longest tasks."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster((scratch := Path(folder)) / "cluster", settings={"BORNAGE_LOG_LEVEL": "DEBUG"}) as cluster,
    ):
        scans = write_grid(scratch, sheets)
        cluster.up()
        with Client(cluster.address("ingestion")) as client:
            began, before, peaks = time.perf_counter(), cpu_s(cluster), {}
            job_id = client.submit(scans, zoom=1).job_id
            while not has_ended(job := client.get(job_id)):
                done = job.progress.traced_count
                phase = f"quarter {1 + PARTS * done // sheets}" if done < sheets else job.progress.stage
                peaks[phase] = max(peaks.get(phase, 0), memory_mb(cluster, SERVICES))
                time.sleep(3)
            print(
                f"{sheets} sheets in {time.perf_counter() - began:.0f} s:",
                job.cause,
                *job.result.summary[-1:],
            )
            costs = (
                f"{name} {(spent - before[name]) / sheets:.3f}" for name, spent in cpu_s(cluster).items()
            )
            print("CPU s a sheet:", ", ".join(costs))
            print("The services' peak MB:", ", ".join(f"{phase} {mb:.0f}" for phase, mb in peaks.items()))
            print(longest_tasks(cluster), flush=True)
            (served,) = client.download(job_id, scratch / "served.gpkg")
        cluster.down()
        if compare:
            print(
                "vectorize", command("vectorize", *scans, "--zoom", 1, "-o", local := scratch / "local.gpkg")
            )
            print("Layers that differ:", differences(layers_of(served), layers_of(local)))


def main(shared: Path, scratch: Path) -> None:
    """Print all the cluster's figures but those of `canton`."""
    scans = {name: scan_of(shared / "plans" / name) for name in ("geneva-urban", "venice", "blajan")}

    with Cluster(scratch / "cluster") as cluster:
        cluster.up()
        with Client(cluster.address("ingestion")) as client:
            small, store = scans["geneva-urban"], store_of(cluster)
            print(f"The first job: {from_python(client, small, scratch):.2f} s")
            seconds = median(from_python(client, small, scratch) for _ in range(5))
            print(f"A small sheet from Python: {seconds:.2f} s")
            behind_a_batch(client, small, copies(scans["venice"], 40, scratch), scratch)
            beside_local(cluster, "A small sheet", [small], scratch)
            beside_local(cluster, "Venice 8 times", copies(scans["venice"], 8, scratch), scratch)
            beside_local(cluster, "Blajan 4 times", copies(scans["blajan"], 4, scratch), scratch)
            print(
                "Memory in MB:",
                ", ".join(f"{name} {memory_mb(cluster, (name,)):.0f}" for name in SERVICES + SERVERS),
            )

            strip = write_batch(scratch, 1)[0]
            job_id = client.submit(copies(strip, QUEUE, scratch), crs="none").job_id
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


if __name__ == "__main__":
    typer.run(canton)
