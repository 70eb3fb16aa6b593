"""What a service is given, and what it gives back."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Any, TypeAlias

from bornage_services.runtime.bus import Bus
from bornage_services.runtime.store import Store
from bornage_services.settings import ServiceSettings
from bornage_services.v1.events_pb2 import Step, Task

if TYPE_CHECKING:
    from bornage_services.runtime.triton import Triton

Handler: TypeAlias = Callable[[Task], None]
"""Writes a task's output. A `BornageError` is final, and anything else is tried again."""


@dataclass(frozen=True)
class Runtime:
    settings: ServiceSettings
    hasty: Store
    """For calls, whose client should hear of an outage."""
    store: Store
    """For tasks, which wait an outage out."""
    bus: Bus
    stopping: Event

    @cached_property
    def triton(self) -> "Triton":
        from bornage_services.runtime.triton import Triton

        return Triton(self.settings)


@dataclass(frozen=True)
class Service:
    servicers: Mapping[str, tuple[Callable[[Any, Any], None], object]]
    """For each gRPC service by its name in bornage.v1, its stub's function that adds it, and its servicer."""
    handlers: Mapping[Step.ValueType, Handler]
    needs_triton: Container[Step.ValueType] = ()
    loops: Sequence[Callable[[], None]] = ()
    """Each runs in a thread until the service stops, and is begun anew if it fails."""
