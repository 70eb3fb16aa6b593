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

_fields: ContextVar[dict[str, object]] = ContextVar("subject")


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    """Add some fields to all that this thread logs in the block."""
    before = _fields.get({})
    _fields.set(before | fields)
    try:
        yield
    finally:
        _fields.set(before)


def start_logging(service: str, level: str) -> None:
    """Have all logs written to standard error as lines of JSON."""

    def add_fields(record: logging.LogRecord) -> bool:
        vars(record).update(_fields.get({}) | vars(record))
        return True

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(add_fields)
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
