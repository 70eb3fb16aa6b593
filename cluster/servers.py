"""How Kafka, MinIO and Triton are run. `make servers` installs them."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cluster.ports import HOST, answers, listens
from cluster.processes import ClusterError, Launch

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENTS = (CHECKOUT / ".envs").resolve()
PREFIX, JARS = ENVIRONMENTS / "servers", ENVIRONMENTS / "kafka"
TRITON = PREFIX / "lib/python3.12/site-packages/pytriton/tritonserver"
MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.arena_max=2:glibc.malloc.mmap_threshold=33554432:"
    "glibc.malloc.trim_threshold=134217728:glibc.malloc.hugetlb=1"
}
"""A tile is copied often on its way. By default, each copy would take fresh pages from the kernel."""
TRITON_ENVIRONMENT = {
    **MALLOC,
    "PATH": f"{PREFIX / 'bin'}:{TRITON / 'bin'}:{os.defpath}",
    "LD_LIBRARY_PATH": str(PREFIX / "lib"),
    "PYTHONDONTWRITEBYTECODE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

USER = "bornage"
SASL_MECHANISM = "SCRAM-SHA-512"

# Kafka only passes small events here, so the JVM is set for a quick start and little memory.
JAVA = (
    PREFIX / "lib/jvm/bin/java",
    *("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    *("--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"),
    *("-cp", JARS / "*"),
)
KAFKA_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": "data",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 6000,
    # A broker that was killed may register again only when its old session has run out.
    "broker.session.timeout.ms": 5000,
    "broker.heartbeat.interval.ms": 500,
    "num.network.threads": 2,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
}


@dataclass(frozen=True)
class Certificates:
    """Holds a throwaway authority, and one certificate for servers and clients. MinIO dictates the names."""

    folder: Path

    @property
    def authority(self) -> Path:
        """The file of the authority's certificate."""
        return self.folder / "ca.crt"

    @property
    def certificate(self) -> Path:
        """The file of the certificate that the authority has issued."""
        return self.folder / "public.crt"

    @property
    def key(self) -> Path:
        """The file of that certificate's private key."""
        return self.folder / "private.key"

    def issue(self, *hosts: str) -> None:
        """Write a new authority, and its certificate for some hosts."""
        import trustme
        from cryptography.hazmat.primitives import serialization

        authority = trustme.CA()
        issued = authority.issue_cert(*hosts)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        self.folder.mkdir(parents=True, exist_ok=True)
        authority.cert_pem.write_to_path(self.authority)
        issued.cert_chain_pems[0].write_to_path(self.certificate)
        pkcs8 = serialization.PrivateFormat.PKCS8  # the only form that Kafka reads
        self.key.write_bytes(
            key.private_bytes(serialization.Encoding.PEM, pkcs8, serialization.NoEncryption())
        )


def kafka(folder: Path, port: int, controller_port: int, password: str, tls: Certificates | None) -> Launch:
    """Return how to run one broker that is its own controller.

    With certificates it takes only SASL over TLS.
    """
    protocol = "SASL_SSL" if tls else "PLAINTEXT"
    properties = KAFKA_PROPERTIES | {
        "listeners": f"CLIENT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "listener.security.protocol.map": f"CLIENT:{protocol},CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
    }
    users = []
    if tls:
        (folder / "keystore.pem").write_text(tls.key.read_text() + tls.certificate.read_text())
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required"
        properties |= {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": os.path.relpath(tls.authority, folder),
            "sasl.enabled.mechanisms": SASL_MECHANISM,
            "sasl.mechanism.inter.broker.protocol": SASL_MECHANISM,
            f"listener.name.client.{SASL_MECHANISM.lower()}.sasl.jaas.config": (
                f'{login} username="{USER}" password="{password}";'
            ),
        }
        users = ["--add-scram", f"{SASL_MECHANISM}=[name={USER},password={password}]"]
    settings = folder / "server.properties"
    settings.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    if not (folder / "data" / "meta.properties").exists():
        tool = ["kafka.tools.StorageTool", "format", "--cluster-id", "bornage", "--config", settings.name]
        done = subprocess.run([*JAVA, *tool, *users], cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ClusterError(f"Kafka's storage could not be formatted: {done.stderr}")
    return Launch([*JAVA, "kafka.Kafka", settings], {}, lambda: listens(port))


def minio(
    folder: Path, port: int, console_port: int | None, password: str, tls: Certificates | None
) -> Launch:
    """Return how to run MinIO, with its console if that has a port."""
    command: list[str | Path] = [PREFIX / "bin/minio", "server", "data", "--quiet"]
    command += [
        "--address",
        f"{HOST}:{port}",
        "--certs-dir",
        tls.folder if tls else folder / "no-certificates",
    ]
    if console_port:
        command += ["--console-address", f"{HOST}:{console_port}"]
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "on" if console_port else "off",
        "MINIO_UPDATE": "off",
    }
    authority = tls.authority if tls else None
    return Launch(command, environment, lambda: answers(port, "/minio/health/cluster", authority))


def triton(folder: Path, port: int, http_port: int, repository: Path) -> Launch:
    """Return how to run Triton.

    NVIDIA's wheel has only the Python backend, so the Makefile adds onnx_backend.py as `onnxruntime`.
    """
    command = [
        "tritonserver",
        f"--model-repository={repository}",
        f"--backend-directory={TRITON / 'backends'}",
        f"--backend-config=python,shm-region-prefix-name={_region(folder)}",
        "--backend-config=python,stub-timeout-seconds=120",
        "--disable-auto-complete-config",
        *(f"--grpc-address={HOST}", f"--grpc-port={port}"),
        *(f"--http-address={HOST}", f"--http-port={http_port}", "--http-thread-count=1"),
        *("--allow-metrics=false", "--pinned-memory-pool-byte-size=0", "--exit-timeout-secs=10"),
    ]
    return Launch(command, TRITON_ENVIRONMENT, lambda: answers(http_port, "/v2/health/ready"))


def free_shared_memory(folder: Path) -> None:
    """Remove what a Triton that ran in this folder has left behind, as it does when killed."""
    for region in Path("/dev/shm").glob(f"{_region(folder)}*"):
        region.unlink(missing_ok=True)


def _region(folder: Path) -> str:
    return f"bornage_{hashlib.sha256(bytes(folder)).hexdigest()[:16]}_"
