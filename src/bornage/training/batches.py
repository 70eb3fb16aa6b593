"""Feeds the trainer with batches: in its own process on a CPU, and from worker processes on a GPU."""

import os
import secrets
import sys
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from bornage.generator.sampling import Rng
from bornage.training.task import Task

TRAINING_SEED = 1833
"""Training scenes have this as the first of two seeds, so a plan with a single seed is never among them."""
BUFFER_SHARE = 0.18
"""The replay buffer takes this share of the GPU's memory."""
FIRST_BATCHES = 4
"""The buffer is sampled once it holds the examples for so many steps."""


def is_replayed(task: Task, device: torch.device) -> bool:
    """Return whether worker processes draw the batches. They are forked, which only Linux does safely."""
    return device.type == "cuda" and bool(task.gpu_batch) and sys.platform == "linux"


def batches(task: Task, device: torch.device, first_step: int) -> Generator[Sequence[Any], None, None]:
    """Yield a batch on the device for each step. On a CPU, a step's batch follows from its number."""
    if is_replayed(task, device):
        yield from replayed(task, device, workers=max(1, len(os.sched_getaffinity(0)) - 1))
    for step in count(first_step):
        batch = task.batch(Rng((TRAINING_SEED, step, 1)))
        yield [part.to(device) if isinstance(part, Tensor) else part for part in batch]


def replayed(task: Task, device: torch.device, workers: int, capacity: int = 0) -> Iterator[Sequence[Tensor]]:
    """Yield batches from a replay buffer on the device, which worker processes keep filling.

    A GPU learns faster than any processor draws, so an example may serve up to `task.replays` times.
    """
    fresh = iter(
        DataLoader(
            _Examples(task),
            None,
            num_workers=workers,
            pin_memory=device.type == "cuda",
            prefetch_factor=8,
            multiprocessing_context="fork",
        )
    )
    first = next(fresh)
    if not capacity:
        memory = torch.cuda.get_device_properties(device).total_memory
        capacity = int(BUFFER_SHARE * memory / sum(part[0].nbytes for part in first))
    buffer = [part.new_empty((capacity, *part.shape[1:]), device=device) for part in first]
    with ThreadPoolExecutor(1) as waiter:
        drawn, pending = 0, waiter.submit(lambda: first)
        for step in count():
            while pending.done() or drawn < task.gpu_batch * (FIRST_BATCHES + step / task.replays):
                batch, pending = pending.result(), waiter.submit(next, fresh)
                rows = torch.arange(drawn, drawn + len(batch[0]), device=device) % capacity
                for stored, part in zip(buffer, batch, strict=True):
                    stored[rows] = part.to(device, non_blocking=True).to(stored.dtype)
                drawn += len(rows)
                if drawn > task.gpu_batch * (FIRST_BATCHES + step):
                    break
            # Only the newer half is sampled, or the first examples would be learnt by heart.
            ages = torch.randint(min(drawn // 2, capacity), (task.gpu_batch,), device=device)
            yield [stored[(drawn - 1 - ages) % capacity] for stored in buffer]


class _Examples(IterableDataset[Sequence[Tensor]]):
    def __init__(self, task: Task) -> None:
        self._task = task

    def __iter__(self) -> Iterator[Sequence[Tensor]]:
        cv2.setNumThreads(0)
        rng = Rng((TRAINING_SEED, secrets.randbits(63), 1))
        while True:
            yield self._task.batch(rng)
