"""A library's setting holds for the whole process, while calls from several threads may overlap."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


def while_any(
    setting: Callable[[], AbstractContextManager[None]],
) -> Callable[[], AbstractContextManager[None]]:
    """The first block to begin makes the setting, and the last to end undoes it."""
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
