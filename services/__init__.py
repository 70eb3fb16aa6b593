"""bornage as gRPC services, and their client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bornage_services.client import Client

__all__ = ["Client"]

NAMES = ("ingestion", "segmentation", "detection", "ocr", "vectorization", "matching")
FIRST_PORT, FIRST_METRICS_PORT = 7451, 9451
"""The services have these and the next ones, in the order of their `NAMES`."""


def __getattr__(name: str) -> Any:
    """Imports the client on first use, so that the commands load without the extra."""
    if name == "Client":
        return import_module("bornage_services.client").Client
    raise AttributeError(f"module 'bornage_services' has no attribute {name!r}")
