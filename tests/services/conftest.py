import os
import subprocess
import sys

import pytest

from bornage_services import Client
from cluster import Cluster
from cluster.faults import SETTINGS, write_batch
from cluster.observer import store_of

LIMITS = {"BORNAGE_MAX_FILE_MB": 40, "BORNAGE_MAX_UPLOAD_MB": 100, "BORNAGE_MAX_MEGAPIXELS": 30}


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Its Triton has a repository of its own, to which tests may add."""
    folder = tmp_path_factory.mktemp("cluster")
    subprocess.run([sys.executable, "-m", "bornage", "repository", "-o", folder / "models"], check=True)
    settings = SETTINGS | LIMITS | {"BORNAGE_INBOX_SETTLE_S": 1, "BORNAGE_SOURCE_BUCKETS": "archive"}
    with Cluster(folder, repository=folder / "models", settings=settings) as running:
        running.up()
        store_of(running).prepare("archive", "private")
        yield running


@pytest.fixture(scope="session")
def store(cluster):
    return store_of(cluster)


@pytest.fixture
def client(cluster):
    with Client(cluster.address("ingestion")) as connected:
        yield connected


@pytest.fixture
def remote(cluster, bornage, monkeypatch):
    """Runs the command as on a computer that knows its cluster."""
    monkeypatch.setitem(os.environ, "BORNAGE_SERVER", cluster.address("ingestion"))
    return bornage


@pytest.fixture(scope="session")
def batch(tmp_path_factory):
    return write_batch(tmp_path_factory.mktemp("batch"))
