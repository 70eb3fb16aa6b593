"""Holds a library's process-wide setting for as long as calls from any thread need it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


def while_any(
    setting: Callable[[], AbstractContextManager[None]],
) -> Callable[[], AbstractContextManager[None]]:
    """Return a context manager whose first block makes the setting, and whose last block undoes it."""
    lock, made, blocks = threading.RLock(), ExitStack(), set[object]()

    @contextmanager
    def held() -> Iterator[None]:
        block = object()
        try:
            with lock:
                if not blocks:
                    made.enter_context(setting())
                blocks.add(block)
            yield
        finally:
            with lock:
                blocks.discard(block)
                if not blocks:
                    made.close()

    return held
