"""The faults of `make faults`. Each strikes while jobs run, and notes how every job must end."""

import os
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

from grpc import StatusCode
from kafka import KafkaAdminClient

from bornage_services.client import Client
from bornage_services.errors import ServiceError
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from bornage_services.runtime.bus import EXPRESS, PROGRESS
from bornage_services.runtime.store import Store
from bornage_services.v1.events_pb2 import Step, Task
from cluster.local import SERVICES, Cluster
from cluster.observer import events, send
from cluster.waiting import until

DELETED = "deleted"
TOPICS = (*SERVICES, *(name + EXPRESS for name in SERVICES), PROGRESS)


@dataclass
class Drills:
    cluster: Cluster
    client: Client
    store: Store
    batch: list[Path]
    blank: Path
    truncated: Path
    fates: dict[str, tuple[str, list[Path]]] = field(default_factory=dict)
    """For each job, the state that it must end in, and the scans that its result must be of."""

    def kill(self, name: str) -> None:
        """The service is frozen for each look, so that it dies with a task begun and not done."""
        pid, job_id = self._pid(name), self._submit()

        def is_caught() -> bool:
            nonlocal job_id
            os.kill(pid, SIGSTOP)
            if caught := self._is_at_work(name):
                return caught
            os.kill(pid, SIGCONT)
            if not self.store.entries(keys.ACTIVE + job_id):
                job_id = self._submit()
            return False

        until(is_caught, f"{name} to be in the midst of a task")
        self.cluster.stop(name, signal=SIGKILL)
        self.cluster.start(name)

    def restart(self, name: str) -> None:
        self._submit()
        until(lambda: any(map(self._is_at_work, SERVICES[1:4])) or self._refill(), "a tile to be worked on")
        self.cluster.stop(name, signal=SIGKILL)
        self.cluster.start(name)

    def wipe(self) -> None:
        """Kafka loses its topics, with all that waits in them."""
        self._begun()
        with KafkaAdminClient(bootstrap_servers=self.cluster.address("kafka")) as admin:
            admin.delete_topics([f"bornage.{name}" for name in TOPICS])

    def replay(self) -> None:
        """Every event so far comes twice more, shuffled."""
        self._begun()
        self.echo()

    def echo(self) -> None:
        letters = [
            (each.topic, each.partition, each.value)
            for each in events(self.cluster, *TOPICS)
            if (each.key or b"").decode() in self.fates
        ]
        send(self.cluster, random.Random(0).sample(2 * letters, 2 * len(letters)))

    def scale(self, *names: str) -> None:
        others = [(name, replica) for name in names for replica in (1, 2)]
        with ThreadPoolExecutor(len(others)) as pool:
            self._begun()
            list(pool.map(lambda each: self.cluster.start(*each), others))
            for _ in range(3):
                self._submit()
            self._begun()
            if any(statuses := list(pool.map(lambda each: self.cluster.stop(*each), others))):
                raise AssertionError(f"SIGTERM gave the exit statuses {statuses}")

    def cancel(self) -> None:
        self._strike(self.client.cancel, "cancelled")

    def delete(self) -> None:
        self._strike(self.client.delete, DELETED)

    def retry(self) -> None:
        """It is refused while the job runs, and follows a cancel before the old work has drained."""

        def strike(job_id: str) -> None:
            try:
                self.client.retry(job_id)
            except ServiceError as error:
                if error.code != StatusCode.FAILED_PRECONDITION:
                    raise
            else:
                raise AssertionError("a running job was retried")
            self.client.cancel(job_id)
            self.client.retry(job_id)

        self._strike(strike, "done")

    def odd_scans(self) -> None:
        self.fates[self.client.submit(self.blank).job_id] = "done", [self.blank]
        self.fates[self.client.submit(self.truncated).job_id] = "failed", []
        self.fates[self.client.submit([*self.batch, self.truncated]).job_id] = "done", self.batch

    def settle(self) -> None:
        until(lambda: not self.store.entries(keys.ACTIVE), "all jobs to end")

    def _strike(self, blow: Callable[[str], object], fate: str) -> None:
        """Matching is frozen meanwhile, so that the job cannot end first."""
        os.kill(pid := self._pid("matching"), SIGSTOP)
        try:
            blow(job_id := self._begun())
        finally:
            os.kill(pid, SIGCONT)
        self.fates[job_id] = fate, self.batch if fate == "done" else []

    def _submit(self) -> str:
        self.fates[job_id := self.client.submit(self.batch).job_id] = "done", self.batch
        return job_id

    def _begun(self) -> str:
        job_id = self._submit()
        until(lambda: (job := self.client.get(job_id)).progress.share or has_ended(job), "a first tile")
        return job_id

    def _refill(self) -> bool:
        if not self.store.entries(keys.ACTIVE):
            self._submit()
        return False

    def _is_at_work(self, name: str) -> bool:
        found = {each.key for each in self.store.entries(keys.WORK)}
        for key in found:
            _, attempt, *folders, last = key.split("/")
            if last.startswith(f"try.{name}."):
                step, sheet = Step.Value(f"STEP_{name.upper()}"), int(folders[-1]) if folders else 0
                task: Task = keys.at(keys.attempt_of(attempt), step, sheet, int(last.split(".")[2]))
                if self.store.exists(keys.active(task)) and not self.store.exists(keys.output(task)):
                    return step not in keys.SHEET_STEPS or keys.end(task) not in found
        return False

    def _pid(self, name: str) -> int:
        if not (pid := self.cluster.pid(name)):
            raise AssertionError(f"{name} has died:\n{self.cluster.log(name)[-2000:]}")
        return pid
