"""Waiting out an outage."""

import logging
import random
from collections.abc import Callable
from threading import Event
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 2.0


class OutageError(Exception):
    """Kafka, the object store or Triton does not answer."""


class ThrottledError(OutageError):
    """A server is there, and asks to be called again later."""

    def __init__(self, message: str, wait_s: float) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Stopping(BaseException):
    """The service was told to stop while it waited. No handler of errors may take it for a failure."""


def retry_outages(call: Callable[[], T], stopping: Event) -> T:
    """Call a function again, with growing pauses, for as long as it meets an outage."""
    pause_s = FIRST_PAUSE_S
    while True:
        try:
            return call()
        except OutageError as error:
            log.warning("waiting: %s", error)
            asked_s = error.wait_s if isinstance(error, ThrottledError) else 0
        pause(max(asked_s, pause_s * random.uniform(0.5, 1)), stopping)  # so that not all return at once
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


def pause(seconds: float, stopping: Event) -> None:
    """Sleep, or raise `Stopping` as soon as the service is told to stop."""
    if stopping.wait(seconds):
        raise Stopping
