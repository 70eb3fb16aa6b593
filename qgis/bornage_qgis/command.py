"""Finds the command `bornage`, and runs it in a process of its own."""

from __future__ import annotations

import json
import os
import shutil
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment

SETTING = "bornage/command"
HOW_TO_INSTALL = (
    "The command bornage was not found. It is installed apart from QGIS, with Python 3.11 or later: in the "
    "folder of bornage's source, run 'python3 -m venv env', and then 'env/bin/pip install .' "
    r"(on Windows, 'env\Scripts\pip install .'). Then choose Plugins > bornage > Locate the Command, and "
    "pick the file bornage beside that pip, or put its folder on the PATH."
)
OWN_VARIABLES = ("PYTHON", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_LIB", "PROJ_DATA", "GEOTIFF_CSV")
"""The variables that begin so point to QGIS's own Python, GDAL and PROJ, and would mislead bornage's."""
CLEANUP_MS = 10_000
Reply = dict[str, Any]


def find_command() -> str | None:
    """Return the command's path: the one that the user has pointed to, or else the usual ones."""
    places = (QgsSettings().value(SETTING, ""), "bornage", str(Path.home() / ".local/bin/bornage"))
    return next(filter(None, (shutil.which(each) for each in places if each)), None)


def new_process(command: str, *arguments: str) -> QProcess:
    """Return a process of the command that is not started yet."""
    environment = QProcessEnvironment.systemEnvironment()
    for name in environment.keys():  # noqa: SIM118  (it is no dict)
        if name.startswith(OWN_VARIABLES):
            environment.remove(name)
    environment.insert("PYTHONIOENCODING", "utf-8")
    environment.insert("BORNAGE_PROGRESS", "json")
    process = QProcess()
    process.setProcessEnvironment(environment)
    process.setProgram(command)
    process.setArguments(list(arguments))
    return process


def stop(process: QProcess) -> None:
    """End a process. It gets the time to remove its temporary files, where the system has a way to ask."""
    if process.state() != QProcess.ProcessState.NotRunning:
        process.terminate()
        if os.name == "nt" or not process.waitForFinished(CLEANUP_MS):
            process.kill()
            process.waitForFinished()


def is_bornage(command: str) -> bool:
    """Return whether a file is the command, in a release that has what the plugin needs."""
    process = new_process(command, "edit", "--help")
    process.start()
    process.closeWriteChannel()
    has_ended = process.waitForFinished() and process.exitCode() == 0
    stop(process)
    return bool(has_ended and b"RESULT.gpkg" in bytes(process.readAllStandardOutput()))


class Editor(QObject):
    """Sends requests to `bornage edit`, and never waits for it. A request starts it if it is not running."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._process: QProcess | None = None
        self._waiting: deque[Callable[[Reply], None]] = deque()

    @property
    def is_busy(self) -> bool:
        """Whether a reply is still to come."""
        return bool(self._waiting)

    def ask(self, request: str, then: Callable[[Reply], None], **arguments: Any) -> None:
        """Send a request, and call `then` with its reply. That has an `error` if the request failed."""
        self._waiting.append(then)
        if not (process := self._process):
            if not (command := find_command()):
                self._fail(HOW_TO_INSTALL)
                return
            process = self._process = new_process(command, "edit", str(self._path))
            process.readyReadStandardOutput.connect(self._read)
            process.finished.connect(self._ended)
            process.start()
            if not process.waitForStarted():
                self._fail(f"{command} could not be started: {process.errorString()}")
                return
        process.write(f"{json.dumps({'request': request, **arguments})}\n".encode())

    def close(self, *, finish: bool = False) -> None:
        """End the process, and drop the replies. With `finish`, it first does what it was asked."""
        process, self._process = self._process, None
        self._waiting.clear()
        if process:
            process.blockSignals(True)
            if finish:
                process.closeWriteChannel()
                process.waitForFinished(CLEANUP_MS)
            stop(process)
            process.setParent(self)  # Qt deletes it later, since one of its signals may have led here
            process.deleteLater()

    def _read(self) -> None:
        while self._process and self._process.canReadLine():
            line = bytes(self._process.readLine())
            if line.startswith(b"{") and self._waiting:  # a script around the command may print too
                self._waiting.popleft()(json.loads(line))

    def _ended(self) -> None:
        self._read()
        if self._process:
            said = bytes(self._process.readAllStandardError()).decode(errors="replace").strip().splitlines()
            self._fail(said[-1].removeprefix("Error: ") if said else "bornage has ended unexpectedly")

    def _fail(self, cause: str) -> None:
        waiting = list(self._waiting)
        self.close()
        for then in waiting:
            then({"error": cause})
