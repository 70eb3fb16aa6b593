"""What a service is given, what it gives back, and the handler that the three services for tiles share."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Event
from typing import TYPE_CHECKING, Any, TypeAlias

from google.protobuf.message import Message

from bornage_services.runtime import keys
from bornage_services.runtime.bus import Bus
from bornage_services.runtime.retries import retry_outages
from bornage_services.runtime.store import Store
from bornage_services.settings import ServiceSettings
from bornage_services.v1.events_pb2 import STEP_INGESTION, Step, Task
from bornage_services.v1.records_pb2 import Tiling
from bornage_services.v1.sheets_pb2 import Tile

if TYPE_CHECKING:
    from bornage_services.runtime.triton import Triton

Handler: TypeAlias = Callable[[Task], None]
"""Writes a task's output. A `BornageError` is final, and anything else is tried again."""


@dataclass(frozen=True)
class Runtime:
    """A runtime holds a service's settings and its connections."""

    settings: ServiceSettings
    fail_fast_store: Store
    """For calls, whose client should hear of an outage."""
    store: Store
    """For tasks, which wait an outage out."""
    bus: Bus
    stopping: Event

    @cached_property
    def triton(self) -> "Triton":
        """The connection to Triton, which is made at its first use."""
        from bornage_services.runtime.triton import Triton

        return Triton(self.settings)


@dataclass(frozen=True)
class Service:
    """A service is its gRPC servicers, its handlers of tasks and its background loops."""

    servicers: Mapping[str, tuple[Callable[[Any, Any], None], object]]
    """For each gRPC service by its name in bornage.v1, its stub's function that adds it, and its servicer."""
    handlers: Mapping[Step.ValueType, Handler]
    needs_triton: Container[Step.ValueType] = ()
    loops: Sequence[Callable[[], None]] = ()
    """Each runs in a thread until the service stops, and is begun anew if it fails."""


TileStage: TypeAlias = Callable[[Tiling, Tile], Message]


def tile_handler(runtime: Runtime, process: TileStage, load: Callable[[], object]) -> Handler:
    """Return a handler that runs a stage on a stored tile, and stores its findings.

    `load` takes the usual models from Triton, and so refuses at the start one that does not fit.
    """
    retry_outages(load, runtime.stopping)
    tiling = lru_cache(64)(lambda key: runtime.store.read(key, Tiling))

    def handle(task: Task) -> None:
        tile = runtime.store.read(keys.pixels(task), Tile)
        runtime.store.put(
            keys.output(task), process(tiling(keys.output(keys.at(task, STEP_INGESTION))), tile)
        )

    return handle
