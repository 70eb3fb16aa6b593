import json
import os
import shutil

import pytest

from bornage_services import Client
from bornage_services.repository import write_repository
from cluster import Cluster
from cluster.faults import SETTINGS
from cluster.inspection import store_of
from cluster.samples import write_batch
from cluster.waiting import until

LIMITS = {"BORNAGE_MAX_FILE_MB": 40, "BORNAGE_MAX_UPLOAD_MB": 100, "BORNAGE_MAX_MEGAPIXELS": 30}


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Its Triton has a repository of its own, to which tests may add."""
    folder = tmp_path_factory.mktemp("cluster")
    write_repository(folder / "models")
    settings = SETTINGS | LIMITS | {"BORNAGE_INBOX_SETTLE_S": 1, "BORNAGE_SOURCE_BUCKETS": "archive"}
    settings |= {"BORNAGE_SHEETS_IN_A_BLOCK": 3}
    with Cluster(folder, repository=folder / "models", settings=settings) as running:
        running.up()
        store_of(running).prepare("archive", "private")
        yield running


@pytest.fixture(scope="module")
def serve(cluster, bornage):
    """Has Triton serve a folder of models too."""

    def restart(folder):
        bornage("repository", "-o", cluster.repository, "--models", folder)
        cluster.stop("triton")
        cluster.start("triton")

    shipped = set(cluster.repository.iterdir())
    yield restart
    for path in set(cluster.repository.iterdir()) - shipped:
        shutil.rmtree(path)


@pytest.fixture(scope="session")
def store(cluster):
    return store_of(cluster)


@pytest.fixture
def tracings(cluster):
    """Counts the sheets that were traced for a job, once so many are logged. An event may come twice."""

    def count(job_id, least):
        def logged():
            lines = map(json.loads, cluster.log("vectorization").split("\n")[:-1])
            return sum((each.get("job_id"), each["message"]) == (job_id, "task done") for each in lines)

        until(lambda: logged() >= least, "the log")
        return logged()

    return count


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
