"""`make faults JOBS=N`: submits many jobs while servers and services are killed, frozen and throttled."""

import logging
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

import grpc

from bornage_services.client import Client
from bornage_services.runtime import keys
from bornage_services.runtime.store import Store
from bornage_services.v1.ingestion_pb2_grpc import IngestionServiceStub
from bornage_services.v1.jobs_pb2 import SubmitJobRequest
from bornage_services.v1.jobs_pb2_grpc import JobServiceStub
from cluster.direct import stalled_upload
from cluster.local import SERVERS, SERVICES, Cluster
from cluster.proxy import Proxy
from cluster.waiting import PATIENCE_S

log = logging.getLogger("faults")
SUBMITTERS = 3
REPEATED_SHARE = 0.2
"""So many requests are sent twice, as by a client that has missed the answer."""
FAULT_S, CALM_S = (2, 10), (2, 6)
"""A freeze may outlast a worker's Kafka session and the silence after which its try counts as dead."""


class Chaos:
    """Strikes a cluster at random, one fault after another, and counts the faults by kind."""

    def __init__(self, cluster: Cluster, proxy: Proxy, seed: int) -> None:
        self._cluster, self._proxy, self._rng = cluster, proxy, random.Random(seed)
        self.struck = Counter[str]()

    def run(self, client: Client, store: Store, orders: list[list[Path]]) -> list[set[str]]:
        """Submit the orders, and strike until their jobs have ended. Return the ids that each order got."""
        repeats = [1 + (self._rng.random() < REPEATED_SHARE) for _ in orders]

        def submit(index: int) -> set[str]:
            return {client.submit(orders[index], request_id=str(index)).job_id for _ in range(repeats[index])}

        list(client.jobs())  # a client waits out an outage only of a cluster that it has heard
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            submits = [pool.submit(submit, index) for index in range(len(orders))]
            fewest, advanced, kinds = len(orders), time.monotonic(), list[str]()
            while left := sum(not each.done() for each in submits) + len(store.names(keys.ACTIVE)):
                if left < fewest:
                    fewest, advanced = left, time.monotonic()
                if time.monotonic() - advanced > PATIENCE_S:
                    break  # the caller names the jobs that are stuck
                kinds = kinds or self._rng.sample(
                    ["kill", "kill", "freeze", "freeze", "throttle", "stall"], 6
                )
                self.struck[kind := kinds.pop()] += 1
                log.info("%s, with %d jobs to go", getattr(self, f"_{kind}")(), left)
                time.sleep(self._rng.uniform(*CALM_S))
        return [each.result() for each in submits]

    def _kill(self) -> str:
        self._cluster.stop(name := self._rng.choice(SERVICES + SERVERS), signal=SIGKILL)
        self._cluster.start(name)
        return f"killed {name}"

    def _freeze(self) -> str:
        if not (pid := self._cluster.pid(name := self._rng.choice(SERVICES + SERVERS))):
            raise AssertionError(f"{name} has died:\n{self._cluster.log(name)[-2000:]}")
        os.kill(pid, SIGSTOP)
        try:
            time.sleep(seconds := self._rng.uniform(*FAULT_S))
        finally:
            os.kill(pid, SIGCONT)
        return f"froze {name} for {seconds:.0f} s"

    def _throttle(self) -> str:
        self._proxy.throttled_share = share = self._rng.choice([0.2, 0.5, 1])
        time.sleep(seconds := self._rng.uniform(*FAULT_S))
        self._proxy.throttled_share = 0
        return f"throttled {share:.0%} of the requests to the store for {seconds:.0f} s"

    def _stall(self) -> str:
        with (
            grpc.insecure_channel(self._cluster.address("ingestion")) as channel,
            stalled_upload() as first,
            stalled_upload() as second,
            stalled_upload(SubmitJobRequest) as third,
        ):
            stage = IngestionServiceStub(channel)
            calls = [
                *map(stage.IngestSheet, (first, second)),
                JobServiceStub(channel).SubmitJob.future(third),
            ]
            time.sleep(seconds := self._rng.uniform(*FAULT_S))
            for call in calls:
                call.cancel()
        return f"stalled {len(calls)} uploads for {seconds:.0f} s"
