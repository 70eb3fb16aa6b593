"""Signal handling for the command: a stop removes temporary files and gives the usual exit status."""

import atexit
import gc
import io
import math
import os
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
CLEANUP_S = 3.0
"""For this long after a stop signal, another one is ignored, so that it cannot interrupt the cleanup."""


@dataclass
class _State:
    status: int = 1
    signal: int = 0
    stopped_at: float = -math.inf
    is_loading: bool = False
    temporary_folders: list[Path] = field(default_factory=list)


_state = _State()


@contextmanager
def managed() -> Iterator[None]:
    """Turn a stop signal into an exception within the block, and exit with the block's status."""
    for name in STOP_SIGNALS:
        # What `nohup` or a shell has switched off stays off.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects in a code page of 256 letters
    sys.addaudithook(_record_temporary_folder)
    sys.unraisablehook = _on_unraisable
    if not sys.flags.dev_mode:
        warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    atexit.register(_exit)  # the first to be registered runs last
    try:
        yield
        _state.status = 0
    except SystemExit as end:
        _state.status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
    except BaseException:
        if not was_stopped():
            raise
        # Libraries turn an interruption into errors of their own.
        _state.status = 128 + _state.signal
    finally:
        _state.stopped_at = time.monotonic()


def was_stopped() -> bool:
    """Return whether the process has received a stop signal."""
    return bool(_state.signal)


@contextmanager
def loading() -> Iterator[None]:
    """Speed up the imports in the block. A stop signal exits at once, as there is nothing to clean up."""
    gc.disable()
    _state.is_loading = True
    try:
        yield
    finally:
        _state.is_loading = False
        gc.freeze()  # or each collection would walk through all that was just imported
        gc.enable()


def _on_signal(number: int, _: FrameType | None) -> None:
    if _state.is_loading:
        os._exit(128 + number)
    if time.monotonic() - _state.stopped_at >= CLEANUP_S:
        _state.signal, _state.stopped_at = number, time.monotonic()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _on_unraisable(lost: "sys.UnraisableHookArgs") -> None:
    """Send the signal again if its exception was lost in a finaliser or a library's callback."""
    if was_stopped() and issubclass(lost.exc_type, KeyboardInterrupt | SystemExit):
        _state.stopped_at = -math.inf
        timer = threading.Timer(0.1, signal.raise_signal, [_state.signal])
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(lost)


def _record_temporary_folder(event: str, arguments: tuple[Any, ...]) -> None:
    """Keep a list for `_exit`, since a signal may arrive while a folder is half made or half removed."""
    if event == "tempfile.mkdtemp":
        _state.temporary_folders = [*filter(Path.exists, _state.temporary_folders), Path(arguments[0])]


def _exit() -> None:
    """Exit without tearing the libraries down, which would take a tenth of a second."""
    for folder in _state.temporary_folders if was_stopped() else ():
        shutil.rmtree(folder, ignore_errors=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(_state.status)
