"""Starts the real QGIS on a screen of its own and with no network, and installs the plugin from its ZIP."""

import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PREFIX = os.environ.get("QGIS_ENVIRONMENT")
"""A conda environment whose QGIS is tested in place of the system's."""
SEARCH_PATH = os.pathsep.join([*([f"{PREFIX}/bin"] if PREFIX else []), os.defpath])
QGIS_PROCESS = "qgis_process.bin" if not PREFIX and shutil.which("qgis_process.bin") else "qgis_process"
"""Debian's script around the program gives it an option that it does not know."""


def missing_programs():
    return [
        each for each in ("qgis", "qgis_process", "Xvfb", "bwrap") if not shutil.which(each, path=SEARCH_PATH)
    ]


class Desktop:
    """Each method of the `Robot` in robot.py is one of this class too."""

    def __init__(self, home):
        self.home, self.command = home, home / "my tools" / "bornage"
        home.chmod(0o700)
        self.command.parent.mkdir()
        path = shlex.quote(os.environ.get("PYTHONPATH", ""))
        self.command.write_text(
            f'#!/bin/sh\nPYTHONPATH={path} exec {shlex.quote(sys.executable)} -m bornage "$@"\n'
        )
        self.command.chmod(0o755)
        self.environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "LANG": "C.UTF-8",
        }
        self.environment["QGIS_CUSTOM_CONFIG_PATH"] = str(home)

    def words(self, *words):
        """Return the command line that runs one of QGIS's programs."""
        activate = f'CONDA_PREFIX="{PREFIX}"; for f in "{PREFIX}"/etc/conda/activate.d/*.sh; do . "$f"; done;'
        shell = ["bash", "-c", f'{activate if PREFIX else ""} exec "$@"', "-"]
        return [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            "--unshare-net",
            "--die-with-parent",
            *shell,
            *map(str, words),
        ]

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            self.process.stdin.write(json.dumps([name, arguments, keywords], default=str) + "\n")
            self.process.stdin.flush()
            reply = json.loads(
                self.replies.readline() or json.dumps({"errors": [self.log.read_text()[-3000:]]})
            )
            assert "errors" not in reply, "\n".join(reply["errors"])
            return reply["value"]

        return call

    def open(self, path):
        self.menu("Open a Result…", path)
        return self.state()


@contextmanager
def _screen():
    read, write = os.pipe()
    words = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1280x800x24", "-nolisten", "tcp"]
    with (
        subprocess.Popen(words, pass_fds=[write], stderr=subprocess.DEVNULL) as server,
        os.fdopen(read) as number,
    ):
        os.close(write)
        try:
            yield f":{number.readline().strip()}"
        finally:
            server.terminate()


@contextmanager
def running(home):
    desktop, archive, (read, write) = Desktop(home), home / "bornage_qgis.zip", os.pipe()
    runpy.run_path(str(CHECKOUT / "qgis" / "build.py"))["build"](archive)
    words = desktop.words(
        "qgis", "--nologo", "--noversioncheck", "--code", Path(__file__).with_name("robot.py")
    )
    desktop.log = home / "qgis.log"
    with _screen() as display, desktop.log.open("w") as log, os.fdopen(read) as desktop.replies:
        environment = desktop.environment | {"DISPLAY": display, "REPLIES": str(write)}
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "pass_fds": [write]}
        with subprocess.Popen(words, env=environment, cwd=home, text=True, **streams) as desktop.process:
            os.close(write)
            try:
                desktop.version = desktop.install(archive)
                desktop.setting("bornage/command", desktop.command)
                yield desktop
                desktop.process.stdin.close()
                assert desktop.process.wait(60) == 0, desktop.log.read_text()[-3000:]
            finally:
                desktop.process.kill()
