"""The examples that no test can run as they stand, and how far each is checked all the same."""

import re
import tomllib
from pathlib import Path

import trustme
import typer

from bornage.cli.commands import app
from tests.deploy.manifests import TOOLS, output
from tests.manual.pages import CHECKOUT


def is_target(name):
    return bool(re.search(rf"^{re.escape(name)}:", (CHECKOUT / "Makefile").read_text(), re.MULTILINE))


def _target(words):
    assert is_target(words[1])


def _package(words):
    assert words[2:] == ["."]
    assert "bornage" in tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]


def _parsed(words):
    command = typer.main.get_command(app).commands[words[1]]
    command.make_context(words[1], words[2:]).close()


def _dockerfile(words):
    assert (CHECKOUT / words[words.index("--file") + 1]).is_file()


def _composed(words):
    """It reads the variables that the page has exported."""
    action = words.index("up")
    output(TOOLS / "docker-compose", *words[2:action], "config", cwd=CHECKOUT)
    usage = output(TOOLS / "docker-compose", "up", "--help")
    assert all(f"{flag} " in usage for flag in words[action + 1 :])


def _kustomized(words):
    output(TOOLS / "kubectl", *words[1:], "--help")
    Path("rendered.yaml").write_text(output(TOOLS / "kubectl", "kustomize", words[-1]))


def _secret(words):
    issued = trustme.CA().issue_cert("ingestion.bornage.svc")
    issued.cert_chain_pems[0].write_to_path("tls.crt")
    issued.private_key_pem.write_to_path("tls.key")
    Path("secrets.env").write_text("BORNAGE_TOKEN=0123456789abcdef\n")
    assert "kind: Secret" in output(TOOLS / "kubectl", *words[1:], "--dry-run=client", "--output=yaml")


UNRUN = {
    "make test": ("It is what runs this.", _target),
    "make up": ("It takes fixed ports. tests/deploy/test_up.py runs it in a network of its own.", _target),
    "make down": ("As `make up`.", _target),
    "pip install .": ("It would change this environment. tests/test_install.py makes another.", _package),
    "bornage train lines --architecture upernet": ("It needs a GPU, and published weights.", _parsed),
    "docker build": ("There is no Docker engine. tests/deploy builds the file with buildah.", _dockerfile),
    "docker compose": ("There is no Docker engine.", _composed),
    "kubectl apply": ("There is no Kubernetes with nodes.", _kustomized),
    "kubectl -n bornage create secret": ("As `kubectl apply`.", _secret),
}
"""By the words that they begin with: the reason, and the check."""
