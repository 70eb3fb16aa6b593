"""Runs the threads that work on an image's tiles, and keeps them busy from one image to the next."""

import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import cv2

from bornage.overlapping import while_any

MOST_WORKERS = 8
"""Each holds a tile's activations in memory, and more than these would wait for the reader."""


@contextmanager
def tile_pool() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool with one thread for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with _opencv_alone(), ThreadPoolExecutor(min(cores or 1, MOST_WORKERS)) as pool:
        yield pool


@while_any
@contextmanager
def _opencv_alone() -> Iterator[None]:
    """OpenCV's own threads would only take turns with the pool's."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def staggered(jobs: Iterable[Generator[None, None, None]]) -> None:
    """Run jobs that pause once, when they have given the pool its work.

    Each is taken to its pause before the one ahead is ended, so the pool works while that one ends.
    """
    with ExitStack() as unfinished:
        ahead: Iterator[None] = iter(())
        for job in jobs:
            next(unfinished.enter_context(closing(job)), None)
            next(ahead, None)
            ahead = job
        next(ahead, None)
