"""What the three services that look at tiles have in common."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from google.protobuf.message import Message

from bornage_services.runtime import keys
from bornage_services.runtime.context import Handler, Runtime
from bornage_services.runtime.patience import patiently
from bornage_services.v1.events_pb2 import STEP_INGESTION, Task
from bornage_services.v1.records_pb2 import Tiling
from bornage_services.v1.sheets_pb2 import Tile

Look: TypeAlias = Callable[[Tiling, Tile], Message]


def tile_handler(runtime: Runtime, look: Look, load: Callable[[], object]) -> Handler:
    """`load` takes the usual models from Triton, and so refuses at the start one that does not fit."""
    patiently(load, runtime.stopping)
    tiling = lru_cache(64)(lambda key: runtime.store.read(key, Tiling))

    def handle(task: Task) -> None:
        tile = runtime.store.read(keys.pixels(task), Tile)
        runtime.store.put(keys.output(task), look(tiling(keys.output(keys.at(task, STEP_INGESTION))), tile))

    return handle
