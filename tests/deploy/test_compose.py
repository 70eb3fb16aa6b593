"""There is no Docker engine to run the compose file, so it is held against the manifests that are run."""

import json
import secrets
import subprocess

import pytest

from bornage_services.settings import read_settings
from cluster import SERVICES
from tests.deploy.manifests import K8S, TOOLS, output, pods, render

CONFIG = [TOOLS / "docker-compose", "--file", K8S.parent / "compose.yaml", "config", "--format", "json"]


@pytest.fixture(scope="module")
def services():
    keys = {"BORNAGE_TOKEN": secrets.token_hex(), "BORNAGE_S3_SECRET_KEY": secrets.token_hex()}
    return json.loads(output(*CONFIG, env=keys))["services"]


def test_it_has_no_default_secret():
    done = subprocess.run(CONFIG, env={}, capture_output=True, text=True, check=False)
    assert done.returncode
    assert "random characters" in done.stderr


def test_it_runs_the_containers_of_the_self_contained_overlay(services):
    containers = {}
    for name, pod in pods(render("self-contained")).items():
        containers[name] = pod["spec"]["containers"][0]
        containers |= {each["name"]: each for each in pod["spec"].get("initContainers", [])}
    assert services.keys() == containers.keys()
    differences = set()
    for name, container in containers.items():
        assert services[name]["image"] == container["image"]
        assert services[name]["entrypoint"] == container.get("command")
        assert services[name]["read_only"]
        differences |= set(services[name]["command"]) ^ set(container["args"])
    assert differences == {
        *("--override", "advertised.listeners=PLAINTEXT://kafka:9092"),
        *(":9001", "127.0.0.1:9001"),
        "--grpc-max-connection-age=30000",
    }


def test_triton_starts_again_with_new_models(services):
    assert services["triton"]["depends_on"]["models"]["restart"]


def test_its_ports_are_open_to_the_machine_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", port) for port in (7451, 9000, 9001)
    }


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_accepts_its_environment(services, monkeypatch, name):
    for variable, value in services[name]["environment"].items():
        monkeypatch.setenv(variable, value)
    settings, minio = read_settings(), services["minio"]["environment"]
    assert settings.s3_access_key == minio["MINIO_ROOT_USER"]
    assert settings.s3_secret_key.get_secret_value() == minio["MINIO_ROOT_PASSWORD"]
    assert {settings.s3.host, settings.kafka.split(":")[0], settings.triton.split(":")[0]} <= services.keys()
    assert f":{settings.metrics_port}/metrics" in services[name]["healthcheck"]["test"][-1]
