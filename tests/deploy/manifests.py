"""The overlays as Kustomize builds them."""

import os
import subprocess
import tempfile
from pathlib import Path

import yaml

from cluster.servers import CHECKOUT

K8S = CHECKOUT / "deploy" / "k8s"
TOOLS = CHECKOUT / ".envs" / "tools" / "bin"
DEBIAN = CHECKOUT / ".envs" / "debian"
IMAGE, MINIO_IMAGE = "localhost/bornage", "localhost/bornage-minio"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(overlay, *components, **more):
    """The objects of an operator's own overlay on top of one of ours."""
    with tempfile.TemporaryDirectory() as folder:
        own = {
            "resources": [os.path.relpath(K8S / "overlays" / overlay, folder)],
            "components": [os.path.relpath(K8S / "components" / name, folder) for name in components],
        }
        Path(folder, "kustomization.yaml").write_text(yaml.safe_dump(own | more))
        return list(yaml.safe_load_all(output(TOOLS / "kubectl", "kustomize", folder)))


def named(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def workloads(objects):
    return named(objects, "Deployment", "StatefulSet")


def pods(objects):
    return {name: workload["spec"]["template"] for name, workload in workloads(objects).items()}


def settings(objects):
    """The ConfigMap that the services read, whose name ends in a digest."""
    source = pods(objects)["ingestion"]["spec"]["containers"][0]["envFrom"][0]
    return named(objects, "ConfigMap")[source["configMapRef"]["name"]]["data"]


def port_number(container, port):
    """A port that may be given by its name; None if the container has none of that name."""
    numbers = {each["name"]: each["containerPort"] for each in container["ports"]}
    return port if isinstance(port, int) else numbers.get(port)
