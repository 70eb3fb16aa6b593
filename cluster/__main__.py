"""`make up` and `make down`."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from cluster import DEFAULT_PORTS, SERVERS, SERVICES, Cluster, ClusterError
from cluster.ports import HOST
from cluster.servers import CHECKOUT, USER

app = typer.Typer(add_completion=False)
State = Annotated[Path, typer.Option(help="The folder for data and logs.")]
STATE = CHECKOUT / ".cluster"


@app.command()
def up(state: State = STATE, models: Path | None = None) -> None:
    """Starts whatever does not run yet."""
    cluster = _open(state)
    own = {name: value for name, value in os.environ.items() if name.startswith("BORNAGE_")}
    cluster.environment = own | cluster.environment
    with (state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install_models(cluster, models)
        missing = [name for name in SERVERS + SERVICES if not cluster.pid(name)]
        try:
            cluster.up()
        except (ClusterError, KeyboardInterrupt):
            if missing:
                cluster.down(*missing)
            raise
    command = os.path.relpath(Path(sys.executable).with_name("bornage"))
    inbox = own.get("BORNAGE_INBOX", "bornage-inbox")
    typer.echo(
        f"The cluster runs, with its data and logs in {os.path.relpath(state)}. `make down` stops it.\n"
        f"Submit:  {command} submit SCAN -o OUT.gpkg\n"
        f"Inbox:   bucket {inbox} at {cluster.environment['BORNAGE_S3']}, "
        f"or in a browser at http://{HOST}:{cluster.ports('minio')[1]}\n"
        f"         user {USER}, password in {os.path.relpath(state / 'password')}"
    )


@app.command()
def down(state: State = STATE) -> None:
    """Stops what `up` started, and keeps its data."""
    stopped = _open(state).down() if state.exists() else []
    typer.echo(f"Stopped {', '.join(sorted(stopped))}." if stopped else "Nothing was running.")


def _open(state: Path) -> Cluster:
    return Cluster(state, ports=DEFAULT_PORTS, repository=state / "models")


def _install_models(cluster: Cluster, models: Path | None) -> None:
    """Writes Triton's repository. If that changes it, what runs on the old one is stopped."""
    fresh = cluster.repository.with_suffix(".new")
    shutil.rmtree(fresh, ignore_errors=True)
    command = [sys.executable, "-m", "bornage", "repository", "-o", str(fresh)]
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
