"""Kafka: two topics for each service, one on which work is reported, and one of dead letters."""

import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event
from typing import Any

from google.protobuf.message import DecodeError
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    InvalidReplicationFactorError,
    InvalidSessionTimeoutError,
    KafkaError,
    PolicyViolationError,
    SaslAuthenticationFailedError,
    TopicAlreadyExistsError,
    UnsupportedSaslMechanismError,
)

from bornage.errors import SettingsError
from bornage_services import NAMES
from bornage_services.runtime import keys
from bornage_services.runtime.retries import OutageError, retry_outages
from bornage_services.runtime.telemetry import DEAD_LETTERS
from bornage_services.settings import ServiceSettings
from bornage_services.v1.events_pb2 import (
    STEP_GEOREFERENCING,
    STEP_JOINING,
    STEP_PLANNING,
    STEP_SEARCH,
    DeadLetter,
    Step,
    Task,
)

log = logging.getLogger(__name__)
PROGRESS, DEAD = "progress", "dead-letters"
EXPRESS = ".express"
"""Ends the name of a service's second topic, by which a job of one sheet passes those that wait."""
ANSWER_S = 10
REFUSALS = (
    AuthorizationError,
    InvalidReplicationFactorError,
    InvalidSessionTimeoutError,
    PolicyViolationError,
)
"""No waiting mends these."""
_SERVICE_OF_STEP = {
    STEP_PLANNING: "ingestion",
    STEP_SEARCH: "detection",
    STEP_GEOREFERENCING: "matching",
    STEP_JOINING: "matching",
}
"""The steps that have no service of their name."""


class _RefusedLogins(logging.Handler):
    """kafka-python 3.0 only logs that a login was refused, and then reports a timeout."""

    refused_at, refusal = float("-inf"), ""

    def emit(self, record: logging.LogRecord) -> None:
        for each in record.args or ():
            if isinstance(each, SaslAuthenticationFailedError | UnsupportedSaslMechanismError):
                self.refused_at, self.refusal = time.monotonic(), str(each)


_LOGINS = _RefusedLogins()
logging.getLogger("kafka.net").addHandler(_LOGINS)


@contextmanager
def kafka_errors() -> Iterator[None]:
    """Turn Kafka's errors in the block into refusals, which are final, and outages."""
    began = time.monotonic()
    try:
        yield
    except REFUSALS as error:
        raise SettingsError(f"Kafka refuses: {error}") from error
    except KafkaError as error:
        if _LOGINS.refused_at >= began:
            raise SettingsError(
                "Kafka refuses the login: check BORNAGE_KAFKA_USERNAME, _PASSWORD and _MECHANISM "
                f"({_LOGINS.refusal})"
            ) from error
        raise OutageError(f"Kafka does not answer: {error}") from error


class Bus:
    """Sends and receives tasks through Kafka. It makes the topics that are missing."""

    def __init__(self, settings: ServiceSettings, stopping: Event) -> None:
        self._settings, self._stopping = settings, stopping
        password = settings.kafka_password
        files = {"cafile": settings.kafka_ca_file, "certfile": settings.kafka_cert_file}
        files["keyfile"] = settings.kafka_key_file
        self._connection: dict[str, Any] = {
            "bootstrap_servers": settings.kafka.replace(",", " ").split(),
            "security_protocol": settings.kafka_protocol,
            "sasl_mechanism": settings.kafka_mechanism,
            "sasl_plain_username": settings.kafka_username,
            "sasl_plain_password": password.get_secret_value() if password else None,
            **{f"ssl_{name}": str(path) for name, path in files.items() if path},
            "bootstrap_timeout_ms": 1000 * ANSWER_S,
            "reconnect_backoff_max_ms": 2000,
        }
        self.partitions: dict[str, int] = self._retrying(self._make_topics)
        self._producer = self._retrying(
            lambda: KafkaProducer(
                **self._connection,
                enable_idempotence=False,  # a duplicate is harmless, and a broker that is new confuses it
                max_block_ms=2000,
                metrics_enabled=False,
                allow_auto_create_topics=False,
            )
        )

    def topic(self, name: str) -> str:
        """Return the full name of a topic."""
        return f"{self._settings.namespace}.{name}"

    @contextmanager
    def consumer(self, name: str, listener: object = None) -> Iterator[Any]:
        """Open a consumer of a topic.

        It leaves its group with the block, so the others need not wait for it.
        """
        consumer = self._retrying(
            lambda: KafkaConsumer(
                **self._connection,
                group_id=self.topic(name),
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                session_timeout_ms=round(1000 * self._settings.kafka_session_s),
                # By these the others learn that one has come or gone.
                heartbeat_interval_ms=2000 if name.endswith(EXPRESS) else 1000,
                metrics_enabled=False,
                allow_auto_create_topics=False,
            )
        )
        consumer.subscribe([self.topic(name)], listener=listener)
        try:
            yield consumer
        finally:
            with suppress(KafkaError):
                consumer.close(autocommit=False, timeout_ms=1000)

    def poll(self, consumer: Any, timeout_ms: int, most: int = 500) -> dict[Any, list[Any]]:
        """Return a consumer's next events, and see a rebalance through.

        kafka-python 3.0 loses an assignment that arrives between two polls. It then starts another rebalance,
        or, if new metadata caused this one, stays without partitions for good.
        """
        events: dict[Any, list[Any]] = consumer.poll(timeout_ms, most)
        while (group := consumer._coordinator).rejoining and not self._stopping.is_set():
            group.request_rejoin()
            group.ensure_active_group(timeout_ms=1000)
        return events

    def progress_partition(self, job_id: str) -> int:
        """Return the partition of progress whose reader coordinates a job."""
        return zlib.crc32(job_id.encode()) % self.partitions[PROGRESS]

    def dispatch(self, task: Task, *, express: bool = False) -> None:
        """Send a task to its service without waiting: the coordinator sends again what stalls."""
        name = (_SERVICE_OF_STEP.get(task.step) or keys.step_name(task.step)) + EXPRESS * express
        turn = zlib.crc32(task.job_id.encode()) + task.sheet + task.tile
        self._post(name, task, turn % self.partitions[name])

    def notify(self, task: Task) -> None:
        """Send the coordinator a report that may be lost, since it also looks at the bucket."""
        self._post(PROGRESS, task, self.progress_partition(task.job_id))

    def report(self, task: Task) -> None:
        """Tell the coordinator that a task has ended, and wait until Kafka has the report."""
        self._retrying(lambda: self._send(PROGRESS, task, self.progress_partition(task.job_id)).get(ANSWER_S))

    def dead_letter(self, letter: DeadLetter, name: str) -> None:
        """Write work that is given up to the topic of dead letters."""
        letter.topic = self.topic(name)
        self._retrying(lambda: self._send(DEAD, letter, 0).get(ANSWER_S))
        DEAD_LETTERS.labels(name.removesuffix(EXPRESS)).inc()
        log.error("gave up: %s", letter.cause)

    def parse_task(self, event: bytes | None, name: str) -> Task | None:
        """Return the task in an event. Anything else becomes a dead letter."""
        with suppress(DecodeError):
            task = Task.FromString(event or b"")
            if keys.JOB_ID.fullmatch(task.job_id) and task.step in Step.values():
                return task
        self.dead_letter(DeadLetter(cause="the event is no task", event=(event or b"")[:1000]), name)
        return None

    def close(self) -> None:
        """Send what is left to send, and disconnect."""
        with suppress(KafkaError):
            self._producer.close(timeout=1)

    def ensure_topics(self) -> None:
        """Make again the topics that Kafka has lost."""
        self._retrying(self._make_topics)

    def _post(self, name: str, task: Task, partition: int) -> None:
        def warn(error: Exception) -> None:
            log.warning("could not write to %s: %s", self.topic(name), error, extra={"job_id": task.job_id})

        try:
            self._send(name, task, partition).add_errback(warn)
        except KafkaError as error:
            warn(error)

    def _send(self, name: str, event: Task | DeadLetter, partition: int) -> Any:
        job_id = event.job_id if isinstance(event, Task) else event.task.job_id
        return self._producer.send(
            self.topic(name), event.SerializeToString(), key=job_id.encode(), partition=partition
        )

    def _make_topics(self) -> dict[str, int]:
        """Gives the partitions of each. Those that an operator has made stay as they are."""
        names = (*NAMES, *(name + EXPRESS for name in NAMES), PROGRESS)
        wanted = dict.fromkeys(names, self._settings.kafka_partitions) | {DEAD: 1}
        topics = [self.topic(name) for name in wanted]
        with closing(KafkaAdminClient(**self._connection)) as admin:
            present, replicas = admin.list_topics(), self._settings.kafka_replicas or -1
            for topic, count in zip(topics, wanted.values(), strict=True):
                if topic not in present:
                    with suppress(TopicAlreadyExistsError):
                        admin.create_topics(
                            {topic: {"num_partitions": count, "replication_factor": replicas}}
                        )
            found = {each["name"]: len(each["partitions"]) for each in admin.describe_topics(topics)}
        if not all(map(found.get, topics)):
            raise OutageError("Kafka is still making the topics")
        return {name: found[self.topic(name)] for name in wanted}

    def _retrying(self, call: Any) -> Any:
        return retry_outages(kafka_errors()(call), self._stopping)
