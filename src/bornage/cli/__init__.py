"""Runs the `bornage` command. Whatever ends it, the user gets one line and an exit status."""

import sys

from bornage.cli import process
from bornage.errors import BornageError, cause_of, is_out_of_memory

FAILED, OWN_FAULT = 1, 70


def main() -> None:
    """Run the command, and turn any error into one line of text and an exit status."""
    with process.managed():
        try:
            with process.loading():
                from bornage.cli.commands import app
            app()
        except Exception as error:
            if process.was_stopped() or sys.flags.dev_mode:
                raise
            if isinstance(error, BornageError | OSError) or is_out_of_memory(error):
                _fail(cause_of(error), FAILED)
            _fail(f"a fault in bornage: {cause_of(error)}; PYTHONDEVMODE=1 shows where", OWN_FAULT)


def _fail(cause: str, status: int) -> None:
    sys.stderr.write(f"Error: {cause}\n")
    sys.exit(status)
