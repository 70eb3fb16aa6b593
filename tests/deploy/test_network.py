"""The network policies, read as a network plug-in would, against the addresses in the settings."""

from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import pytest

from cluster import SERVICES
from tests.deploy.manifests import named, pods, port_number, render, settings

USE_TRITON = {"ingestion", "segmentation", "detection", "ocr"}
OUTSIDE = ip_address("192.0.2.1")
# A peer is the name of one of our pods, an address, or the labels of another namespace.
CLIENT, PROMETHEUS, STRANGER = {"bornage/client": "true"}, {"bornage/monitoring": "true"}, {"team": "other"}


def selects(selector, labels):
    assert set(selector) <= {"matchLabels"}
    return selector.get("matchLabels", {}).items() <= labels.items()


class Network:
    def __init__(self, *variant):
        self.objects = render(*variant)
        self.pods = pods(self.objects)

    def destination(self, variable):
        """The peer and port that a setting leads to."""
        value = settings(self.objects)[variable]
        address = urlsplit(value if "//" in value else f"//{value}")
        service = named(self.objects, "Service").get(address.hostname.removesuffix(".bornage.svc"))
        return self.behind(service, address.port) if service else (OUTSIDE, address.port or 443)

    def behind(self, service, port):
        selector = {"matchLabels": service["spec"]["selector"]}
        (pod,) = (name for name in self.pods if self._is({"podSelector": selector}, name))
        (target,) = (each["targetPort"] for each in service["spec"]["ports"] if each["port"] == port)
        return pod, self.port(pod, target)

    def port(self, peer, port):
        return port_number(self.pods[peer]["spec"]["containers"][0], port) if isinstance(peer, str) else port

    def allows(self, source, target, port):
        return self._lets("Egress", source, target, target, port) and self._lets(
            "Ingress", target, source, target, port
        )

    def _lets(self, direction, pod, peer, target, port):
        policies = [
            policy["spec"]
            for policy in named(self.objects, "NetworkPolicy").values()
            if direction in policy["spec"]["policyTypes"] and self._is(policy["spec"], pod)
        ]
        side = "to" if direction == "Egress" else "from"
        return not policies or any(
            any(self.port(target, each["port"]) == port for each in rule["ports"])
            and (side not in rule or any(self._is(each, peer) for each in rule[side]))
            for policy in policies
            for rule in policy.get(direction.lower(), [])
        )

    def _is(self, description, peer):
        match description, peer:
            case {"namespaceSelector": selector}, dict():
                return selects(selector, peer)
            case {"podSelector": selector}, str():
                return selects(selector, self.pods[peer]["metadata"]["labels"])
            case {"ipBlock": block}, _ if not isinstance(peer, str | dict):
                excepted = any(peer in ip_network(each) for each in block.get("except", []))
                return peer in ip_network(block["cidr"]) and not excepted
        return False


@pytest.fixture(scope="module", params=["self-contained", "production"])
def network(request):
    return Network(request.param)


def test_pods_reach_what_their_settings_name_and_nothing_else(network):
    needed = {
        (name, *network.destination(each)) for name in SERVICES for each in ("BORNAGE_KAFKA", "BORNAGE_S3")
    }
    needed |= {(name, *network.destination("BORNAGE_TRITON")) for name in USE_TRITON}
    targets = [(OUTSIDE, port) for port in (22, 80, 443, 9093)] + [
        (name, port["containerPort"])
        for name, pod in network.pods.items()
        for port in pod["spec"]["containers"][0]["ports"]
    ]
    assert {
        (name, *each) for name in network.pods for each in targets if network.allows(name, *each)
    } == needed
    assert all(network.allows(name, STRANGER, 53) for name in network.pods)


def test_only_labelled_namespaces_come_in(network):
    def open_to(peer):
        return {
            (name, port["name"])
            for name, pod in network.pods.items()
            for port in pod["spec"]["containers"][0]["ports"]
            if network.allows(peer, name, port["containerPort"])
        }

    inbox = {("minio", "s3")} if "minio" in network.pods else set()
    assert open_to(CLIENT) == {(name, "grpc") for name in SERVICES} | inbox
    assert open_to(PROMETHEUS) == {(name, "metrics") for name in (*SERVICES, "triton")}
    assert not open_to(STRANGER)


def test_each_service_leads_to_the_same_port_of_its_pod(network):
    services = named(network.objects, "Service")
    assert services.keys() == network.pods.keys()
    for name, service in services.items():
        (port,) = service["spec"]["ports"]
        assert network.behind(service, port["port"]) == (name, port["port"])


def test_keda_reaches_kafka():
    network = Network("self-contained", "keda")
    assert settings(network.objects)["BORNAGE_KAFKA"].startswith("kafka.bornage.svc:")
    assert network.allows({"kubernetes.io/metadata.name": "keda"}, *network.destination("BORNAGE_KAFKA"))
