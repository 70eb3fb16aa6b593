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
from cluster.inspection import events, send
from cluster.local import SERVICES, Cluster
from cluster.waiting import until

DELETED = "deleted"
TOPICS = (*SERVICES, *(name + EXPRESS for name in SERVICES), PROGRESS)


@dataclass
class FaultInjector:
    """Injects one fault at a time into a cluster that has work."""

    cluster: Cluster
    client: Client
    store: Store
    batch: list[Path]
    blank: Path
    truncated: Path
    expected: dict[str, tuple[str, list[Path]]] = field(default_factory=dict)
    """For each job, the state that it must end in, and the scans that its result must be of."""

    def kill(self, name: str) -> None:
        """Kill a service in the midst of a task, and start it again.

        It is frozen for each check of its state.
        """
        pid, job_id = self._pid(name), self._submit()

        def is_caught() -> bool:
            nonlocal job_id
            os.kill(pid, SIGSTOP)
            if caught := self._is_working(name):
                return caught
            os.kill(pid, SIGCONT)
            if not self.store.entries(keys.ACTIVE + job_id):
                job_id = self._submit()
            return False

        until(is_caught, f"{name} to be in the midst of a task")
        self.cluster.stop(name, signal=SIGKILL)
        self.cluster.start(name)

    def restart(self, name: str) -> None:
        """Kill a server while a tile is worked on, and start it again."""
        self._submit()
        until(
            lambda: any(map(self._is_working, SERVICES[1:4])) or self._keep_busy(), "a tile to be worked on"
        )
        self.cluster.stop(name, signal=SIGKILL)
        self.cluster.start(name)

    def delete_topics(self) -> None:
        """Have Kafka lose its topics, with all that waits in them."""
        self._submit_and_await_start()
        with KafkaAdminClient(bootstrap_servers=self.cluster.address("kafka")) as admin:
            admin.delete_topics([f"bornage.{name}" for name in TOPICS])

    def replay(self) -> None:
        """Send every event so far twice more while a job runs."""
        self._submit_and_await_start()
        self.resend_events()

    def resend_events(self) -> None:
        """Send every event of the expected jobs twice more, shuffled."""
        messages = [
            (each.topic, each.partition, each.value)
            for each in events(self.cluster, *TOPICS)
            if (each.key or b"").decode() in self.expected
        ]
        send(self.cluster, random.Random(0).sample(2 * messages, 2 * len(messages)))

    def scale(self, *names: str) -> None:
        """Add two replicas of some services while jobs run, and stop them again."""
        others = [(name, replica) for name in names for replica in (1, 2)]
        with ThreadPoolExecutor(len(others)) as pool:
            self._submit_and_await_start()
            list(pool.map(lambda each: self.cluster.start(*each), others))
            for _ in range(3):
                self._submit()
            self._submit_and_await_start()
            if any(statuses := list(pool.map(lambda each: self.cluster.stop(*each), others))):
                raise AssertionError(f"SIGTERM gave the exit statuses {statuses}")

    def cancel(self) -> None:
        """Cancel a job that has begun."""
        self._intervene(self.client.cancel, "cancelled")

    def delete(self) -> None:
        """Delete a job that has begun."""
        self._intervene(self.client.delete, DELETED)

    def retry(self) -> None:
        """Retry a job while it runs, which is refused, and again right after a cancel."""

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

        self._intervene(strike, "done")

    def submit_bad_scans(self) -> None:
        """Submit a blank scan, a truncated one, and a batch with the truncated one."""
        self.expected[self.client.submit(self.blank).job_id] = "done", [self.blank]
        self.expected[self.client.submit(self.truncated).job_id] = "failed", []
        self.expected[self.client.submit([*self.batch, self.truncated]).job_id] = "done", self.batch

    def await_all(self) -> None:
        """Wait until no job is unfinished."""
        until(lambda: not self.store.entries(keys.ACTIVE), "all jobs to end")

    def _intervene(self, action: Callable[[str], object], expected_state: str) -> None:
        """Matching is frozen meanwhile, so that the job cannot end first."""
        os.kill(pid := self._pid("matching"), SIGSTOP)
        try:
            action(job_id := self._submit_and_await_start())
        finally:
            os.kill(pid, SIGCONT)
        self.expected[job_id] = expected_state, self.batch if expected_state == "done" else []

    def _submit(self) -> str:
        self.expected[job_id := self.client.submit(self.batch).job_id] = "done", self.batch
        return job_id

    def _submit_and_await_start(self) -> str:
        job_id = self._submit()
        until(lambda: (job := self.client.get(job_id)).progress.share or has_ended(job), "a first tile")
        return job_id

    def _keep_busy(self) -> bool:
        if not self.store.entries(keys.ACTIVE):
            self._submit()
        return False

    def _is_working(self, name: str) -> bool:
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
