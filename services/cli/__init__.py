"""The commands of the cluster. They load without the extra, and say so when they are run."""

import typer

from bornage_services.cli.jobs import jobs
from bornage_services.cli.serve import repository, serve
from bornage_services.cli.submit import export, objects, patches, rebuild, submit


def add_commands(app: typer.Typer) -> None:
    """Add the cluster's commands to the command line."""
    for command in (submit, serve, repository):
        app.command(rich_help_panel="Cluster")(command)
    app.add_typer(jobs, name="jobs", rich_help_panel="Cluster")


for order in (rebuild, export, patches, objects):
    jobs.command()(order)
