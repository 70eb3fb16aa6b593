"""The life of a service, from its settings to SIGTERM."""

import fcntl
import gc
import importlib
import logging
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import cv2
from prometheus_client import start_http_server

from bornage.errors import BornageError
from bornage_services import FIRST_METRICS_PORT, FIRST_PORT, NAMES
from bornage_services.runtime.bus import EXPRESS, Bus
from bornage_services.runtime.context import Runtime, Service
from bornage_services.runtime.retries import Stopping, pause
from bornage_services.runtime.rpc import Server
from bornage_services.runtime.store import Store
from bornage_services.runtime.tasks import TaskRunner
from bornage_services.runtime.telemetry import DEAD_LETTERS, start_logging
from bornage_services.runtime.worker import GRACE_S, Worker
from bornage_services.settings import ServiceSettings, read_settings

log = logging.getLogger(__name__)


def serve(name: str) -> NoReturn:
    """Run a service until it is told to stop, and end the process."""
    stopping, status = threading.Event(), 0
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    start_logging(name, "INFO")
    try:
        settings = read_settings()
        start_logging(name, settings.log_level)
        with _own_scratch(name), suppress(Stopping):
            _run(name, settings, stopping)
        log.info("stopped")
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, BornageError | OSError))
        status = 1
    logging.shutdown()
    os._exit(status)  # a task that outlasts the grace cannot be ended otherwise


def _run(name: str, settings: ServiceSettings, stopping: threading.Event) -> None:
    cv2.setNumThreads(1)  # tasks and pods share the cores out
    fail_fast_store = Store(settings)
    store = fail_fast_store.retrying(stopping)
    store.prepare(settings.inbox)
    runtime = Runtime(settings, fail_fast_store, store, Bus(settings, stopping), stopping)
    service: Service = importlib.import_module(f"bornage_services.{name}").service(runtime)
    gc.freeze()  # or each collection would walk through all that was imported
    server = Server(settings, settings.port or FIRST_PORT + NAMES.index(name), service)
    DEAD_LETTERS.labels(name)  # an alert sees no rise in a counter that begins at 1
    start_http_server(settings.metrics_port or FIRST_METRICS_PORT + NAMES.index(name), settings.host)
    loops = [threading.Thread(target=_run_loop, args=(loop, stopping), daemon=True) for loop in service.loops]
    for loop in loops:
        loop.start()
    log.info("serving on %s", server.address)

    runner = TaskRunner(runtime, service, name)
    with ThreadPoolExecutor(2, "worker") as pool:
        workers = [
            pool.submit(Worker(runtime, service, runner, topic).run) for topic in (name, name + EXPRESS)
        ]
        while not (stopping.is_set() or any(each.done() for each in workers)):
            time.sleep(0.3)  # the signal handler runs in this thread, so it must not hold the event's lock
        stopping.set()
        deadline, await_calls = time.monotonic() + GRACE_S, server.stop(GRACE_S)
    runner.withdraw()
    for worker in workers:
        with suppress(Stopping):
            worker.result()
    await_calls()
    for loop in loops:
        loop.join(max(deadline - time.monotonic(), 0))
    runtime.bus.close()


def _run_loop(loop: Callable[[], None], stopping: threading.Event) -> None:
    with suppress(Stopping):
        while not stopping.is_set():
            try:
                loop()
            except Exception:
                log.exception("a loop failed, and begins anew")
                pause(2, stopping)


@contextmanager
def _own_scratch(name: str) -> Iterator[None]:
    """All temporary files of this process go into it. The lock tells that its owner lives."""
    prefix = f"bornage-serve-{name}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)
    draft = Path(tempfile.mkdtemp())
    with _locked(draft):
        tempfile.tempdir = str(draft.rename(draft.with_name(prefix + draft.name)))
        try:
            yield
        finally:
            shutil.rmtree(tempfile.tempdir, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
