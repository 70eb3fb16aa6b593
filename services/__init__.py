"""bornage as gRPC services, and their client."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from bornage_services.client import Client

__all__ = ["Client"]
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"client": ["Client"]})[0]

NAMES = ("ingestion", "segmentation", "detection", "ocr", "vectorization", "matching")
FIRST_PORT, FIRST_METRICS_PORT = 7451, 9451
"""The services have these and the next ones, in the order of their `NAMES`."""
