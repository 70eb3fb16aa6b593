"""The threads that work on an image's tiles."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2

MOST_WORKERS = 8
"""Each holds a tile's activations in memory, and more than these would wait for the reader."""


@contextmanager
def tile_pool() -> Iterator[ThreadPoolExecutor]:
    """One thread a core. OpenCV's own threads would only take turns with them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(min(cores or 1, MOST_WORKERS)) as pool:
            yield pool
    finally:
        cv2.setNumThreads(before)
