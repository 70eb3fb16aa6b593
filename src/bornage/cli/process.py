"""How the command's process starts, is stopped, and ends."""

import atexit
import gc
import math
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

STOPS = ("SIGINT", "SIGTERM", "SIGHUP")
TIDYING_S = 3.0
"""For this long after one request to stop, another cannot cut short the removal of drafts."""


class _State:
    status = 0
    signal = 0
    stopped_at = -math.inf
    is_loading = False


@contextmanager
def managed() -> Iterator[None]:
    """A request to stop leaves the block by an exception, so that drafts and scratch files are removed."""
    for name in STOPS:
        # What `nohup` or a shell has switched off stays off.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = _stop_again
    if not sys.flags.dev_mode:
        warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    atexit.register(_leave)  # the first to be registered runs last
    _State.status = 1
    try:
        yield
        _State.status = 0
    except SystemExit as end:
        _State.status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
    except BaseException:
        if not was_stopped():
            raise
        # Libraries turn an interruption into errors of their own.
        _State.status = 128 + _State.signal
    finally:
        _State.stopped_at = time.monotonic()


def was_stopped() -> bool:
    return bool(_State.signal)


@contextmanager
def loading() -> Iterator[None]:
    """For imports, before there is anything to tidy up."""
    gc.disable()
    _State.is_loading = True
    try:
        yield
    finally:
        _State.is_loading = False
        gc.freeze()  # or each collection would walk through all that was just imported
        gc.enable()


def _stop(number: int, frame: FrameType | None) -> None:
    if _State.is_loading:
        os._exit(128 + number)
    if any(_must_end(each) for each, _ in traceback.walk_stack(frame)):
        _repeat(number)
    elif time.monotonic() - _State.stopped_at >= TIDYING_S:
        _State.signal, _State.stopped_at = number, time.monotonic()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _must_end(call: FrameType) -> bool:
    """A temporary folder that is half made or half removed would stay, and no exception leaves the hook."""
    return call.f_globals.get("__name__") == "tempfile" or call.f_code is _stop_again.__code__


def _stop_again(lost: "sys.UnraisableHookArgs") -> None:
    """An exception cannot leave a finaliser or a library's callback, so the request is made anew."""
    if was_stopped() and issubclass(lost.exc_type, KeyboardInterrupt | SystemExit):
        _State.stopped_at = -math.inf
        _repeat(_State.signal)
    else:
        sys.__unraisablehook__(lost)


def _repeat(number: int) -> None:
    soon = threading.Timer(0.01, signal.raise_signal, [number])
    soon.daemon = True
    soon.start()


def _leave() -> None:
    """Taking the libraries apart would cost a tenth of a second, and the system frees them anyway."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(_State.status)
