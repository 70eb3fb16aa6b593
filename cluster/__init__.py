"""Runs Kafka, MinIO, Triton and the six services on this machine, for `make up`, tests and benchmarks."""

from cluster.local import DEFAULT_PORTS, SERVERS, SERVICES, Cluster
from cluster.processes import ClusterError

__all__ = ["DEFAULT_PORTS", "SERVERS", "SERVICES", "Cluster", "ClusterError"]
