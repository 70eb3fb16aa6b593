"""What the API server would let pass, though it is wrong."""

import re

import pytest

from cluster import SERVICES
from cluster.servers import CHECKOUT
from tests.deploy.manifests import IMAGE, K8S, MINIO_IMAGE, named, pods, render, settings

STOP_S = 25  # the longest that a service takes to stop


@pytest.fixture(scope="module", params=["self-contained", "production"])
def objects(request):
    return render(request.param)


def test_no_secret_is_committed(objects):
    assert not named(objects, "Secret")
    containers = [each for pod in pods(objects).values() for each in pod["spec"]["containers"]]
    literal = [
        variable["name"] for each in containers for variable in each.get("env", []) if "value" in variable
    ]
    assert not [
        name for name in [*literal, *settings(objects)] if re.search("TOKEN|PASSWORD|SECRET|ACCESS", name)
    ]
    assert not [
        path for path in K8S.rglob("*.yaml") if re.search("kind: Secret|secretGenerator", path.read_text())
    ]


def test_every_container_is_confined_bounded_and_probed(objects):
    for pod in pods(objects).values():
        assert pod["spec"]["enableServiceLinks"] is pod["spec"]["automountServiceAccountToken"] is False
        for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert all(
                {"cpu", "memory"} <= set(container["resources"][each]) for each in ("requests", "limits")
            )
            assert container["image"] in (IMAGE, MINIO_IMAGE) or re.search(r":\D*\d", container["image"])
        assert {"startupProbe", "readinessProbe", "livenessProbe"} <= set(pod["spec"]["containers"][0])


def test_a_service_has_time_to_stop(objects):
    for name in SERVICES:
        pod = pods(objects)[name]["spec"]
        pause_s = pod["containers"][0]["lifecycle"]["preStop"]["sleep"]["seconds"]
        assert pod["terminationGracePeriodSeconds"] > pause_s + STOP_S


def test_the_images_are_the_versions_that_the_tests_run():
    images = {
        name: pod["spec"]["containers"][0]["image"] for name, pod in pods(render("self-contained")).items()
    }
    pins = CHECKOUT / "cluster" / "pins"
    assert f"<version>{images['kafka'].partition(':')[2]}</version>" in (pins / "pom.xml").read_text()
    (minio,) = re.findall(r"ARG MINIO=(.+)", (K8S.parent / "minio.Dockerfile").read_text())
    assert f"minio-server={minio}\n" in (pins / "servers.yml").read_text()


def test_a_pod_requests_the_disk_that_it_may_fill(objects):
    for pod in pods(objects).values():
        sizes = [each["emptyDir"]["sizeLimit"] for each in pod["spec"]["volumes"] if "emptyDir" in each]
        requested = pod["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"]
        assert requested == f"{sum(int(size.removesuffix('Gi')) for size in sizes)}Gi"


def test_production_demands_the_gpu_for_own_models_too():
    (writer,) = pods(render("production", "own-models"))["triton"]["spec"]["initContainers"]
    assert {"name": "BORNAGE_TRITON_DEVICE", "value": "cuda"} in writer["env"]
    assert "--models" in writer["args"]


def test_production_gives_triton_a_gpu_and_scales_the_services():
    objects = render("production")
    assert pods(objects)["triton"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    scalers = named(objects, "HorizontalPodAutoscaler")
    assert {name: each["spec"]["scaleTargetRef"]["name"] for name, each in scalers.items()} == {
        name: name for name in SERVICES
    }
    partitions = int(settings(objects)["BORNAGE_KAFKA_PARTITIONS"])
    assert max(each["spec"]["maxReplicas"] for each in scalers.values()) <= partitions


@pytest.mark.parametrize(("overlay", "component"), [("self-contained", "keda"), ("production", "keda-sasl")])
def test_keda_alone_scales_each_service_by_its_own_topic(overlay, component):
    objects = render(overlay, component)
    assert not named(objects, "HorizontalPodAutoscaler")
    assert {each["metadata"].get("namespace") for each in objects if each["kind"] != "Namespace"} == {
        "bornage"
    }
    scalers, logins = named(objects, "ScaledObject"), named(objects, "TriggerAuthentication")
    assert scalers.keys() == set(SERVICES)
    assert scalers["ingestion"]["spec"]["minReplicaCount"] == (2 if overlay == "production" else 1)
    for name, scaler in scalers.items():
        (trigger,) = scaler["spec"]["triggers"]
        assert scaler["spec"]["scaleTargetRef"]["name"] == name
        assert scaler["spec"]["maxReplicaCount"] <= int(settings(objects)["BORNAGE_KAFKA_PARTITIONS"])
        assert trigger["metadata"]["topic"] == trigger["metadata"]["consumerGroup"] == f"bornage.{name}"
        assert trigger["metadata"]["bootstrapServersFromEnv"] in settings(objects)
        has_login = trigger.get("authenticationRef", {}).get("name") in logins
        assert has_login == ("BORNAGE_KAFKA_MECHANISM" in settings(objects))
