"""Waiting for something that another process does."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 600
"""Far more than anything needs, even on a busy machine. Only a fault waits it out."""
POLL_S = 0.1


def within(seconds: float, condition: Callable[[], T]) -> T:
    """Poll a condition for some seconds, and return its first true answer or else its last."""
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(POLL_S)
    return met


def until(condition: Callable[[], T], what: str) -> T:
    """Poll a condition, and return its first true answer. It raises after `PATIENCE_S`."""
    if not (met := within(PATIENCE_S, condition)):
        raise TimeoutError(f"waited {PATIENCE_S} s for {what}")
    return met
