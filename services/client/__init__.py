"""The Python client of a cluster."""

from bornage_services.client.jobs import Client

__all__ = ["Client"]
