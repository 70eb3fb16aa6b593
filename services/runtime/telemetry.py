"""Metrics, and logs of one JSON object a line."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prometheus_client import Counter, Gauge, Histogram
from pythonjsonlogger.json import JsonFormatter

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 60, 100, 300, 1000, 3000)
TASKS = Counter("bornage_tasks", "Tasks, by how they ended.", ["stage", "result"])
TASK_SECONDS = Histogram("bornage_task_seconds", "The time of a try.", ["stage"], buckets=_SECONDS)
DEAD_LETTERS = Counter("bornage_dead_letters", "Events that were given up.", ["stage"])
RPC_SECONDS = Histogram("bornage_rpc_seconds", "The time of a call.", ["method", "code"], buckets=_SECONDS)
JOBS = Gauge("bornage_jobs", "The unfinished jobs of this coordinator.", ["state"])
JOB_IDLE = Gauge("bornage_job_idle_seconds", "The longest time for which a running job has not advanced.")

_subject: ContextVar[dict[str, object]] = ContextVar("subject")


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """All that this thread logs in the block carries the fields."""
    before = _subject.get({})
    _subject.set(before | fields)
    try:
        yield
    finally:
        _subject.set(before)


def start_logging(service: str, level: str) -> None:
    def add_subject(record: logging.LogRecord) -> bool:
        vars(record).update(_subject.get({}) | vars(record))
        return True

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(add_subject)
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter(
            [*names, "message"], rename_fields=names, static_fields={"service": service}, timestamp=True
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("bornage_services").setLevel(level)
    logging.getLogger("kafka").setLevel(logging.INFO if level == "DEBUG" else logging.WARNING)
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # it would log the addresses, which are signed
