"""Waiting out an outage."""

import logging
from collections.abc import Callable
from threading import Event
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 2.0


class OutageError(Exception):
    """Kafka, the object store or Triton does not answer."""


class Stopping(BaseException):
    """The service was told to stop while it waited. No handler of errors may take it for a failure."""


def patiently(call: Callable[[], T], stopping: Event) -> T:
    pause_s = FIRST_PAUSE_S
    while True:
        try:
            return call()
        except OutageError as error:
            log.warning("waiting: %s", error)
        pause(pause_s, stopping)
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


def pause(seconds: float, stopping: Event) -> None:
    if stopping.wait(seconds):
        raise Stopping
