"""The manifests on a real Kubernetes control plane. It has no node, so pods are admitted and stay pending."""

import json
import secrets
import signal
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from cluster.ports import HOST, answers, reserve
from cluster.processes import Launch, Process
from cluster.servers import Certificates
from cluster.waiting import PATIENCE_S, within
from tests.deploy.manifests import K8S, TOOLS, named, output, render, workloads

VARIANTS = {
    "self-contained": ["self-contained"],
    "production": ["production"],
    "self-contained-options": ["self-contained", "keda", "own-models", "monitoring", "tls"],
    "production-options": ["production", "keda-sasl", "manual-scaling"],
}
# Their definitions come with KEDA and the Prometheus Operator.
CUSTOM = {"ScaledObject", "TriggerAuthentication", "PodMonitor", "PrometheusRule"}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The start of a command for a control plane of our own, on which a warning is an error."""
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    tls, config = Certificates(folder), folder / "kubeconfig"
    tls.issue(HOST)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    with ExitStack() as stack:
        store, peer, api = (stack.enter_context(reserve()).getsockname()[1] for _ in range(3))
        server = {"server": f"https://{HOST}:{api}", "certificate-authority": str(tls.authority)}
        access = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        config.write_text(yaml.safe_dump(access))

        def start(name, ready, **options):
            flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
            process = Process(folder / name)
            stack.callback(process.stop, signal.SIGKILL)
            process.start(Launch([TOOLS / name, *flags], {}, ready))

        etcd = f"http://{HOST}:{store}"
        start(
            "etcd",
            lambda: answers(store, "/health"),
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=f"http://{HOST}:{peer}",
            unsafe_no_fsync="true",  # on a busy disk, its writes would time out
        )
        start(
            "kube-apiserver",
            lambda: answers(api, "/readyz", tls.authority),
            etcd_servers=etcd,
            bind_address=HOST,
            advertise_address=HOST,
            secure_port=api,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.0.0.0/24",
            tls_cert_file=tls.certificate,
            tls_private_key_file=tls.key,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="test",
            service_account_key_file=tls.certificate,
            service_account_signing_key_file=tls.key,
        )
        start(
            "kube-controller-manager",
            lambda: True,
            kubeconfig=config,
            secure_port=0,
            leader_elect="false",
            controllers="serviceaccount,deployment,replicaset,statefulset,disruption",
        )
        yield [
            TOOLS / "kubectl",
            "--kubeconfig",
            config,
            "--cache-dir",
            folder / "cache",
            "--warnings-as-errors",
        ]


def apply(kubectl, objects):
    text = yaml.safe_dump_all(each for each in objects if each["kind"] not in CUSTOM)
    output(*kubectl, "apply", "--server-side", "--validate=strict", "--filename=-", input=text)


def await_listing(kubectl, namespace, kind, describe, expected):
    def found():
        items = json.loads(output(*kubectl, "get", kind, "-n", namespace, "-o", "json"))["items"]
        return sorted(map(describe, items))

    if not within(PATIENCE_S, lambda: found() == sorted(expected)):
        assert found() == sorted(expected), output(*kubectl, "get", "events", "-n", namespace)


def await_pods(kubectl, namespace, names):
    await_listing(
        kubectl, namespace, "pods", lambda pod: pod["metadata"]["labels"]["app.kubernetes.io/name"], names
    )


def test_the_variants_use_every_component():
    used = {name for variant in VARIANTS.values() for name in variant} | {"kafka", "minio", "gpu"}
    assert used == {path.name for path in K8S.glob("[co]*/*")}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_pod_is_admitted_at_the_restricted_level(kubectl, variant):
    objects = render(*VARIANTS[variant], namespace=variant)
    apply(kubectl, objects)
    await_pods(kubectl, variant, workloads(objects))
    # Each budget finds its pod, and lets it go.
    await_listing(
        kubectl,
        variant,
        "poddisruptionbudgets",
        lambda budget: (
            budget["metadata"]["name"],
            budget["status"]["expectedPods"],
            budget["status"]["desiredHealthy"],
        ),
        [(name, 1, 0) for name in named(objects, "Deployment")],
    )


def test_the_namespace_refuses_a_pod_that_is_not_confined(kubectl):
    apply(kubectl, named(render("production"), "Namespace").values())
    await_listing(kubectl, "bornage", "serviceaccounts", lambda each: each["metadata"]["name"], ["default"])
    command = [*kubectl, "run", "plain", "-n", "bornage", "--image", "plain"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert 'violates PodSecurity "restricted' in done.stderr
    assert "Forbidden" in done.stderr


def test_kubectl_scale_holds_when_the_overlay_is_applied_again(kubectl):
    objects = render("self-contained", namespace="scaled")
    assert not named(objects, "HorizontalPodAutoscaler")
    apply(kubectl, objects)
    output(*kubectl, "scale", "-n", "scaled", "deployment/ocr", "--replicas", 3)
    apply(kubectl, objects)
    await_pods(kubectl, "scaled", [*workloads(objects), "ocr", "ocr"])
    output(*kubectl, "scale", "-n", "scaled", "deployment/ocr", "--replicas", 1)
    await_pods(kubectl, "scaled", workloads(objects))
