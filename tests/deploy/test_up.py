"""What `make up` and `make down` run, on the real ports."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import geopandas
import pytest

from cluster import DEFAULT_PORTS, Cluster
from cluster.ports import HOST, listens
from cluster.servers import CHECKOUT

PORTS = [port for pair in DEFAULT_PORTS.values() for port in pair]
LISTENING = "0A"


@pytest.fixture
def make(private_network, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("BORNAGE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "cluster", *arguments, "--state", tmp_path / "state"]
        done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    with Cluster(tmp_path / "state"):  # it kills whatever a failed test leaves
        yield run


def listeners():
    """The addresses that are listened on, as the kernel writes them."""
    tables = [Path("/proc/thread-self/net", name) for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    return {row[1].partition(":")[0] for row in rows if row[3] == LISTENING}


def test_submit_needs_no_options_between_up_and_down(make, bornage, sample, tmp_path, monkeypatch):
    assert "bornage-inbox" in make("up")
    assert all(map(listens, PORTS))
    assert listeners() <= {"0100007F", f"{0xFFFF0000:024X}0100007F", f"{1 << 24:032X}"}  # all are loopback
    pids = {path: path.read_text() for path in tmp_path.glob("state/*/pid")}
    assert len(pids) == len(DEFAULT_PORTS)
    make("up")
    assert pids == {path: path.read_text() for path in pids}

    bornage("submit", sample, "-o", tmp_path / "result.gpkg")
    assert geopandas.read_file(tmp_path / "result.gpkg", layer="parcels")["number"].count() > 20

    (token,) = tmp_path.glob("config/bornage/tokens/*")
    assert token.stat().st_mode & 0o777 == 0o600
    # By the command, since this process may have gRPC threads that were started outside the private network.
    monkeypatch.setenv("BORNAGE_TOKEN", "not the one that it made")
    assert "its token" in bornage("jobs", status=1).stderr

    assert make("down") == f"Stopped {', '.join(sorted(DEFAULT_PORTS))}.\n"
    assert not listeners()
    assert not token.exists()
    assert list(tmp_path.glob("state/minio-0/data/bornage/*"))
    assert "Nothing was running" in make("down")


def test_a_taken_port_is_named(make):
    with socket.create_server((HOST, 9000)):
        assert "minio needs port 9000" in make("up", status=1)
    assert not listeners()
