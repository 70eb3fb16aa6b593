"""The three servers and six services, as processes on the loopback address."""

import os
import secrets
import shutil
import socket
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGKILL, SIGTERM
from typing import Self

from bornage_services import FIRST_METRICS_PORT, FIRST_PORT, NAMES
from cluster import servers
from cluster.ports import HOST, answers, listens, reserve
from cluster.processes import ClusterError, Launch, Process
from cluster.servers import Certificates

SERVERS = ("kafka", "minio", "triton")
SERVICES = NAMES

# Each has a second port: Kafka's controller, MinIO's console, Triton's HTTP, a service's metrics.
DEFAULT_PORTS = {"kafka": (9092, 9093), "minio": (9000, 9001), "triton": (8001, 8000)} | {
    name: (FIRST_PORT + index, FIRST_METRICS_PORT + index) for index, name in enumerate(SERVICES)
}


class Cluster:
    """A cluster of local processes keeps its data and logs in a folder.

    Nothing runs until it is started, and leaving `with` kills all. `ports` fixes those of the first replicas;
    all others are free ones. `settings` are environment variables for every service. With `secure`, Kafka
    takes only SASL over TLS, and MinIO only TLS.
    """

    def __init__(
        self,
        folder: Path,
        *,
        ports: Mapping[str, tuple[int, int]] | None = None,
        repository: Path = servers.CHECKOUT / "triton_models",
        settings: Mapping[str, object] | None = None,
        secure: bool = False,
    ) -> None:
        self.folder, self.repository = folder.resolve(), repository.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self._ports = {(name, 0): pair for name, pair in (ports or {}).items()}
        self._console = "minio" in (ports or {})
        self._reserved: list[socket.socket] = []
        self._processes: dict[str, Process] = {}
        self._lock = threading.Lock()
        if not (password := self.folder / "password").exists():
            password.write_text(secrets.token_hex(16))
        self._password = password.read_text()
        self._tls = Certificates(self.folder / "certificates") if secure else None
        if self._tls and not self._tls.key.exists():
            self._tls.issue(HOST)
        self.environment = self._addresses() | {name: str(value) for name, value in (settings or {}).items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down(signal=SIGKILL)
        for holder in self._reserved:
            holder.close()

    def up(self, *names: str) -> None:
        """Start the servers and services named, or all nine. Those that run already are left alone."""
        names = names or SERVERS + SERVICES
        for name in names:
            self._check(name, 0)
        # Services would wait for ever for a server that has failed.
        for group in (SERVERS, SERVICES):
            with ThreadPoolExecutor(len(group)) as pool:
                list(pool.map(self.start, [name for name in names if name in group]))

    def down(self, *names: str, signal: int = SIGTERM) -> list[str]:
        """Stop every replica of those named, or of all, services first.

        Return the names of those that ran.
        """
        recorded = [path.parent.name.split("-") for path in self.folder.glob("*-*/pid")]
        chosen = [(name, int(replica)) for name, replica in recorded if name in (names or SERVERS + SERVICES)]
        ran = [name for name, replica in chosen if self.pid(name, replica)]
        for group in (SERVICES, SERVERS):
            with ThreadPoolExecutor(len(chosen) + 1) as pool:
                stops = [pool.submit(self.stop, name, n, signal) for name, n in chosen if name in group]
            for stop in stops:
                stop.result()
        return ran

    def start(self, name: str, replica: int = 0, **environment: object) -> None:
        """Start one process, with more environment variables if given, and wait until it is ready."""
        self._check(name, replica)
        process = self._process(name, replica)
        process.folder.mkdir(exist_ok=True)
        if not process.pid:
            self._clean(process.folder)
            (process.folder / "tmp").mkdir()
        launch = self._launch(name, replica)
        more = {variable: str(value) for variable, value in environment.items()}
        process.start(Launch(launch.command, {**launch.environment, **more}, launch.ready))

    def stop(self, name: str, replica: int = 0, signal: int = SIGTERM) -> int | None:
        """Stop one process, and return its exit status. It keeps its ports and its data."""
        process = self._process(name, replica)
        status = process.stop(signal)
        self._clean(process.folder)
        return status

    def ports(self, name: str, replica: int = 0) -> tuple[int, int]:
        """Return the two ports of a process, which are reserved at the first call."""
        with self._lock:
            if (name, replica) not in self._ports:
                first, second = reserve(), reserve()
                self._reserved += [first, second]
                self._ports[name, replica] = first.getsockname()[1], second.getsockname()[1]
            return self._ports[name, replica]

    def address(self, name: str, replica: int = 0) -> str:
        """Return the host and the main port of a process."""
        return f"{HOST}:{self.ports(name, replica)[0]}"

    def pid(self, name: str, replica: int = 0) -> int | None:
        """Return the id of a process, or None unless it runs."""
        return self._process(name, replica).pid

    def log(self, name: str, replica: int = 0) -> str:
        """Return all that a process has written, over all its runs."""
        return self._process(name, replica).log

    def _process(self, name: str, replica: int) -> Process:
        key = f"{name}-{replica}"
        return self._processes.setdefault(key, Process(self.folder / key))

    def _check(self, name: str, replica: int) -> None:
        if name not in SERVERS + SERVICES:
            raise ClusterError(f"{name} is none of {', '.join(SERVERS + SERVICES)}")
        if name in SERVERS and not (servers.TRITON.exists() and servers.JARS.exists()):
            raise ClusterError("Kafka, MinIO and Triton are not installed: run `make servers`")
        for port in () if self.pid(name, replica) else self.ports(name, replica):
            if listens(port):
                raise ClusterError(f"{name} needs port {port} of {HOST}, and another program is using it")

    def _clean(self, folder: Path) -> None:
        shutil.rmtree(folder / "tmp", ignore_errors=True)
        servers.free_shared_memory(folder)

    def _addresses(self) -> dict[str, str]:
        environment = {
            "BORNAGE_SERVER": self.address("ingestion"),
            "BORNAGE_KAFKA": self.address("kafka"),
            "BORNAGE_KAFKA_PARTITIONS": "4",
            "BORNAGE_S3": f"{'https' if self._tls else 'http'}://{self.address('minio')}",
            "BORNAGE_S3_ACCESS_KEY": servers.USER,
            "BORNAGE_S3_SECRET_KEY": self._password,
            "BORNAGE_TRITON": self.address("triton"),
        }
        if self._tls:
            environment |= {
                "BORNAGE_KAFKA_PROTOCOL": "SASL_SSL",
                "BORNAGE_KAFKA_MECHANISM": servers.SASL_MECHANISM,
                "BORNAGE_KAFKA_USERNAME": servers.USER,
                "BORNAGE_KAFKA_PASSWORD": self._password,
                "BORNAGE_KAFKA_CA_FILE": str(self._tls.authority),
                "BORNAGE_S3_CA_FILE": str(self._tls.authority),
            }
        return environment

    def _launch(self, name: str, replica: int) -> Launch:
        folder, (port, second) = self._process(name, replica).folder, self.ports(name, replica)
        match name:
            case "kafka":
                return servers.kafka(folder, port, second, self._password, self._tls)
            case "minio":
                return servers.minio(
                    folder, port, second if self._console else None, self._password, self._tls
                )
            case "triton":
                return servers.triton(folder, port, second, self.repository)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BORNAGE_")}
        own = {
            "BORNAGE_HOST": HOST,
            "BORNAGE_PORT": str(port),
            "BORNAGE_METRICS_PORT": str(second),
            "TMPDIR": str(folder / "tmp"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        command = [sys.executable, "-m", "bornage", "serve", name]
        return Launch(
            command, servers.MALLOC | inherited | self.environment | own, lambda: answers(second, "/metrics")
        )
