"""`make up` and `make down`."""

import fcntl
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from bornage.models.card import NETWORK_FILE, SHIPPED, model_folders, read_card
from bornage_services.client.connection import token_file
from cluster import DEFAULT_PORTS, SERVERS, SERVICES, Cluster, ClusterError
from cluster.ports import HOST
from cluster.servers import CHECKOUT, USER

app = typer.Typer(add_completion=False)
State = Annotated[Path, typer.Option(help="The folder for data and logs.")]
STATE = CHECKOUT / ".cluster"


@app.command()
def up(state: State = STATE, models: Path | None = None) -> None:
    """Start whichever servers and services do not run yet."""
    cluster = _open(state)
    own = {name: value for name, value in os.environ.items() if name.startswith("BORNAGE_")}
    with (state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        token = own.get("BORNAGE_TOKEN") or _lasting_token(state / "token")
        cluster.environment = own | {"BORNAGE_TOKEN": token} | cluster.environment
        _install_models(cluster, models)
        missing = [name for name in SERVERS + SERVICES if not cluster.pid(name)]
        try:
            cluster.up()
        except (ClusterError, KeyboardInterrupt):
            if missing:
                cluster.down(*missing)
            raise
        if "ingestion" in missing:  # one that ran already keeps the token that it began with
            _write_secret(token_file(cluster.address("ingestion")), token)
    command = os.path.relpath(Path(sys.executable).with_name("bornage"))
    inbox = own.get("BORNAGE_INBOX", "bornage-inbox")
    typer.echo(
        f"The cluster runs, with its data and logs in {os.path.relpath(state)}. `make down` stops it.\n"
        f"Submit:  {command} submit SCAN -o OUT.gpkg\n"
        f"Token:   in {token_file(cluster.address('ingestion'))}, where the client finds it\n"
        f"Inbox:   bucket {inbox} at {cluster.environment['BORNAGE_S3']}, "
        f"or in a browser at http://{HOST}:{cluster.ports('minio')[1]}\n"
        f"         user {USER}, password in {os.path.relpath(state / 'password')}"
    )


@app.command()
def down(state: State = STATE) -> None:
    """Stop what `up` started, and keep its data."""
    stopped = _open(state).down() if state.exists() else []
    if "ingestion" in stopped:  # or the client would hand it to whoever listens there next
        token_file(_open(state).address("ingestion")).unlink(missing_ok=True)
    typer.echo(f"Stopped {', '.join(sorted(stopped))}." if stopped else "Nothing was running.")


@app.command()
def link_models(repository: Path = CHECKOUT / "triton_models") -> None:
    """Write the committed Triton repository anew, with links to the shipped networks."""
    from bornage_services.repository import served_name, write_repository

    shutil.rmtree(repository, ignore_errors=True)
    write_repository(repository)
    for folder in model_folders(SHIPPED):
        card = read_card(folder)
        for network in folder.glob("*.onnx"):
            copy = repository / served_name(card.task, card.version, network.name) / "1" / NETWORK_FILE
            if copy.exists():
                copy.unlink()
                copy.symlink_to(os.path.relpath(network, copy.parent))


def _lasting_token(path: Path) -> str:
    if not path.exists():
        _write_secret(path, secrets.token_hex(24))
    return path.read_text()


def _write_secret(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)


def _open(state: Path) -> Cluster:
    return Cluster(state, ports=DEFAULT_PORTS, repository=state / "models")


def _install_models(cluster: Cluster, models: Path | None) -> None:
    """Writes Triton's repository. If that changes it, what runs on the old one is stopped."""
    fresh = cluster.repository.with_suffix(".new")
    shutil.rmtree(fresh, ignore_errors=True)
    command = [sys.executable, "-m", "bornage", "repository", "-o", str(fresh)]
    command += [
        "--cores",
        os.environ.get("BORNAGE_TRITON_CORES") or "2",
    ]  # each is a process for each network
    if status := subprocess.call(
        command + (["--models", str(models)] if models else []), stdout=subprocess.DEVNULL
    ):
        raise typer.Exit(status)
    if _contents(fresh) == _contents(cluster.repository):
        shutil.rmtree(fresh)
        return
    cluster.down("triton", *SERVICES)
    shutil.rmtree(cluster.repository, ignore_errors=True)
    fresh.rename(cluster.repository)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    try:
        app()
    except ClusterError as error:
        sys.exit(str(error))
