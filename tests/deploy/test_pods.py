"""Every pod of an overlay, started with exactly the command and environment of its manifest, and a job."""

import json
import secrets
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import geopandas
import pytest

from cluster import SERVICES, Cluster, ClusterError
from cluster.ports import HOST
from cluster.servers import CHECKOUT, JARS, MALLOC, PREFIX, TRITON, TRITON_ENVIRONMENT, Certificates
from cluster.waiting import until
from tests.deploy.manifests import DEBIAN, IMAGE, MINIO_IMAGE, output, pods, render
from tests.deploy.node import Image, Node

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")

# So that no registry is needed, what `make servers` installs stands in for other people's images.
SERVERS = {
    "apache/kafka": Image({"PATH": f"{PREFIX}/lib/jvm/bin"}, folders={"/opt/kafka/libs": JARS}),
    "nvcr.io/nvidia/tritonserver": Image(
        TRITON_ENVIRONMENT,
        folders={
            "/opt/tritonserver/backends": TRITON / "backends",
            "/nvidia_pytriton.libs": TRITON.parents[1]
            / "nvidia_pytriton.libs",  # four folders up from a backend
        },
    ),
}


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    """A folder in memory. Buildah copies the image's files several times, which takes minutes on a disk."""
    folder = tmp_path_factory.mktemp("image")
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True, check=False).returncode:
        pytest.skip("only root can mount a folder")
    yield folder
    output("umount", "--lazy", folder)


@pytest.fixture(scope="module")
def images(memory):
    """Ours and MinIO's, built from their Dockerfiles, each with the start of a command that runs in it."""
    if not (shutil.which("buildah") and (DEBIAN / "base.tar").exists()):
        pytest.skip(
            "buildah or the base of the image is missing: `make system` installs them, as root on Debian"
        )
    buildah = ["env", f"TMPDIR={memory}", "buildah", "--storage-driver", "vfs"]
    buildah += ["--root", memory / "store", "--runroot", memory / "run"]
    base = output(*buildah, "from", "scratch").strip()
    output(*buildah, "add", base, DEBIAN / "base.tar", "/")
    # pip and rattler are to trust whom this machine trusts.
    output(*buildah, "add", base, "/etc/ssl/certs/ca-certificates.crt", "/etc/pip.crt")
    output(*buildah, "config", "--env", "PIP_CERT=/etc/pip.crt", "--env", "SSL_CERT_FILE=/etc/pip.crt", base)
    output(*buildah, "commit", "--rm", base, "base")

    def build(tag, file):
        options = [
            "--isolation",
            "chroot",
            "--pull-never",
            "--build-arg",
            "BASE=localhost/base",
            "--tag",
            tag,
        ]
        output(*buildah, "build", *options, "--file", CHECKOUT / "deploy" / file, CHECKOUT)
        container = output(*buildah, "from", "--pull-never", tag).strip()
        config = json.loads(output(*buildah, "inspect", container))["OCIv1"]["config"]
        environment = dict(each.split("=", 1) for each in config["Env"])
        root = Path(output(*buildah, "mount", container).strip())
        run = [*buildah, "run", "--isolation", "chroot", container, "--"]
        return tag, (Image(environment, config["Entrypoint"], root), run)

    with ThreadPoolExecutor(2) as pool:
        return dict(pool.map(build, (IMAGE, MINIO_IMAGE), ("Dockerfile", "minio.Dockerfile")))


def on_one_core(objects):
    """Triton's pod as on a small node with no GPU. Here, each core costs a process for each network."""
    pod = pods(objects)["triton"]["spec"]
    pod["containers"][0]["resources"]["limits"]["cpu"] = "1"
    variables = pod["initContainers"][0]["env"]
    variables[:] = [each for each in variables if each["name"] != "BORNAGE_TRITON_DEVICE"]
    return objects


def check_job(node, sample, **client):
    """Submits from a container like a service's, and then stops the services as Kubernetes would."""
    for name in node.workloads:
        for kind in ("readinessProbe", "livenessProbe"):
            until(partial(node.probe, name, kind), f"the {kind} of {name}")
    scratch = node.volume("matching", "tmp")
    for path in sample.parent.glob(f"{sample.stem}.*"):
        shutil.copy(path, scratch)
    client |= {"BORNAGE_SERVER": "ingestion.bornage.svc:7451"}
    client |= {"BORNAGE_TOKEN": node.secrets["bornage-secrets"]["BORNAGE_TOKEN"]}
    own = {
        "args": ["submit", f"/tmp/{sample.name}", "-o", "/tmp/result.gpkg"],
        "envFrom": [],
        "env": [{"name": name, "value": value} for name, value in client.items()],
    }
    node.run("matching", node.pod("matching")["containers"][0] | own)
    assert geopandas.read_file(scratch / "result.gpkg", layer="parcels")["number"].count() > 20
    assert node.terminate_services() == dict.fromkeys(SERVICES, 0)


def test_the_image_runs_without_root_and_holds_no_torch(images):
    _, run = images[IMAGE]
    assert output(*run, "id", "-u") == "65532\n"
    assert images[IMAGE][0].environment.items() >= MALLOC.items()
    assert "serve" in output(*run, "bornage", "--help")
    packages = output(*run, "pip", "freeze").lower()
    assert "tritonclient" in packages
    assert "torch" not in packages


def test_the_self_contained_overlay_in_the_images(images, private_network, sample, tmp_path):
    keys = {
        name: secrets.token_hex(8)
        for name in ("BORNAGE_TOKEN", "BORNAGE_S3_ACCESS_KEY", "BORNAGE_S3_SECRET_KEY")
    }
    built = {tag: image for tag, (image, _) in images.items()}
    assert list(built[MINIO_IMAGE].root.glob("usr/local/share/doc/minio/LICENSE*"))
    with Node(
        tmp_path, on_one_core(render("self-contained")), SERVERS | built, {"bornage-secrets": keys}
    ) as node:
        node.start_all()
        configs = list(node.volume("triton", "models").glob("repository/*/config.pbtxt"))
        assert {"KIND_CPU count: 1 " in path.read_text() for path in configs} == {True}
        check_job(node, sample)
        # A pod that starts again finds its volumes filled.
        node.processes["kafka"].stop(signal.SIGKILL)
        for name in ("kafka", "triton"):
            node.initialise(name)


def test_the_production_overlay_over_tls_and_sasl(private_network, sample, tmp_path):
    hosts = ["kafka.example.org", "s3.example.org"]
    tls = Certificates(tmp_path / "outside" / "certificates")
    tls.issue(HOST, "ingestion.bornage.svc", *hosts)
    authority = "/etc/bornage/authorities/ca.crt"
    literals = [f"BORNAGE_KAFKA_CA_FILE={authority}", f"BORNAGE_S3_CA_FILE={authority}"]
    objects = render(
        "production", configMapGenerator=[{"name": "bornage", "behavior": "merge", "literals": literals}]
    )
    ours = Image({"PATH": str(Path(sys.executable).parent)}, ["bornage"])

    with Cluster(
        tmp_path / "outside", ports={"kafka": (9093, 9094), "minio": (443, 9001)}, secure=True
    ) as outside:
        outside.up("kafka", "minio")
        with pytest.raises(ClusterError, match="Kafka refuses the login"):
            outside.start("matching", BORNAGE_KAFKA_PASSWORD="mistyped")
        logins = (
            "BORNAGE_S3_ACCESS_KEY",
            "BORNAGE_S3_SECRET_KEY",
            "BORNAGE_KAFKA_USERNAME",
            "BORNAGE_KAFKA_PASSWORD",
        )
        keys = {
            "bornage-secrets": {name: outside.environment[name] for name in logins}
            | {"BORNAGE_TOKEN": secrets.token_hex()},
            "bornage-tls": {"tls.crt": tls.certificate.read_text(), "tls.key": tls.key.read_text()},
        }
        authorities = {"bornage-authorities": {"ca.crt": tls.authority.read_text()}}
        with Node(tmp_path, on_one_core(objects), SERVERS | {IMAGE: ours}, keys, authorities, hosts) as node:
            node.start_all()
            check_job(node, sample, BORNAGE_CA_FILE=authority)
