"""Where everything lies in the bucket.

jobs/JOB                    its record                      until it is deleted
requests/DIGEST             the record again, by request id
data/JOB/                   outcomes, results, tracings
uploads/JOB/INDEX           its uploads                     until nothing is left to retry
active/JOB.ATTEMPT          empty                           while the attempt runs
work/JOB.ATTEMPT/           plan, progress, tiles, tries
inbox/                      what the inbox has given. The ids of its requests begin so too
notices                     the inbox's files that no job has taken
express                     empty                           while other jobs give way to one of a single sheet
"""

import hashlib
import re
import secrets
import time

from bornage_services.v1.events_pb2 import (
    STEP_DETECTION,
    STEP_GEOREFERENCING,
    STEP_INGESTION,
    STEP_JOINING,
    STEP_MATCHING,
    STEP_OCR,
    STEP_PLANNING,
    STEP_SEARCH,
    STEP_SEGMENTATION,
    STEP_VECTORIZATION,
    Step,
    Task,
)

JOBS, REQUESTS, DATA, UPLOADS, ACTIVE, WORK, INBOX = (
    f"{name}/" for name in ("jobs", "requests", "data", "uploads", "active", "work", "inbox")
)
EXPRESS, NOTICES = "express", "notices"
JOB_ID = re.compile(r"[0-9a-f]{20}")
TILE_STEPS = (STEP_SEGMENTATION, STEP_DETECTION, STEP_OCR)
SHEET_STEPS = (STEP_INGESTION, *TILE_STEPS, STEP_VECTORIZATION, STEP_SEARCH)
_LAST_MS = 16**11


def new_job_id() -> str:
    """Return a new id. Later ones sort first, as a listing goes only one way."""
    return f"{_LAST_MS - time.time_ns() // 10**6:011x}{secrets.randbits(36):09x}"


def age_s(job_id: str) -> float:
    """Return the time since a job's id was made."""
    return time.time() - (_LAST_MS - int(job_id[:11], 16)) / 1000


def digest(*parts: object) -> str:
    """Return the SHA-256 of some plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def step_name(step: Step.ValueType) -> str:
    """Return a step's name in lower case, such as "ocr"."""
    return Step.Name(step).removeprefix("STEP_").lower()


def request(request_id: str, owner: str) -> str:
    """Return the key that claims a request id. Each owner has ids of its own."""
    return REQUESTS + (digest(request_id, owner) if owner else digest(request_id))


def upload(job_id: str, index: int | str = "") -> str:
    """Return the key of a job's upload, or the prefix of all."""
    return f"{UPLOADS}{job_id}/{index}"


def data(job_id: str, name: str = "") -> str:
    """Return the key of an object that lasts as long as its job."""
    return f"{DATA}{job_id}/{name}"


def outcome(job_id: str, attempt: int | str = "") -> str:
    """Return the key of an attempt's outcome, or the prefix of all."""
    return data(job_id, f"outcomes/{attempt}")


def results(job_id: str) -> str:
    """Return the prefix of a job's result files."""
    return data(job_id, "results/")


def traced(job_id: str, key: str = "") -> str:
    """Return the key of a sheet's tracing, or the prefix of all."""
    return data(job_id, f"traced/{key}")


def successor(job_id: str) -> str:
    """Return the key that names the job which has superseded a job."""
    return data(job_id, "successor")


def active(task: Task) -> str:
    """Return the key of the marker that an attempt has while it runs."""
    return f"{ACTIVE}{task.job_id}.{task.attempt}"


def attempt_of(name: str) -> Task:
    """Return the attempt that a marker, or a folder of work, is named after."""
    job_id, _, attempt = name.partition(".")
    return Task(job_id=job_id, attempt=int(attempt))


def work(task: Task, name: str = "") -> str:
    """Return the key of an object that lasts as long as a task's attempt."""
    return f"{WORK}{task.job_id}.{task.attempt}/{name}"


def progress(task: Task) -> str:
    """Return the key of an attempt's progress."""
    return work(task, "progress")


def end(task: Task) -> str:
    """Return the key of a sheet's end, which is empty if it is traced and else holds the cause."""
    return work(task, f"ends/{task.sheet}")


def sheet(task: Task, name: str = "") -> str:
    """Return the key of an object that lasts until a task's sheet has ended."""
    return work(task, f"sheets/{task.sheet}/{name}")


def pixels(task: Task) -> str:
    """Return the key of a task's tile."""
    return sheet(task, f"pixels.{task.tile}")


def block(task: Task) -> str:
    """Return the key of the layers of the block that a task joins."""
    return work(task, f"blocks/{task.tile}")


def output(task: Task) -> str:
    """Return the key of the object whose presence says that a task is done. A block's holds its front."""
    if task.step == STEP_PLANNING:
        return work(task, "plan")
    if task.step in (STEP_GEOREFERENCING, STEP_JOINING):
        return work(task, f"{step_name(task.step)}.{task.tile}")
    if task.step == STEP_MATCHING:
        return outcome(task.job_id, task.attempt)
    if task.step in (STEP_VECTORIZATION, STEP_SEARCH):
        return end(task)
    return sheet(task, f"{step_name(task.step)}.{task.tile}")


def tries(task: Task) -> str:
    """Return the prefix of the objects that record a task's tries."""
    return (sheet if task.step in SHEET_STEPS else work)(task, f"try.{step_name(task.step)}.{task.tile}.")


def at(task: Task, step: Step.ValueType, sheet: int | None = None, tile: int = 0) -> Task:
    """Return another task of the same attempt, and by default of the same sheet."""
    index = (task.sheet if sheet is None else sheet) if step in SHEET_STEPS else 0
    return Task(job_id=task.job_id, attempt=task.attempt, step=step, sheet=index, tile=tile)
