"""Background processes that a later run finds again, and never mistakes for others with the same pid."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGTERM

from cluster.waiting import PATIENCE_S, within

GRACE_S = 30  # what Kubernetes allows a pod by default


class ClusterError(Exception):
    """A part of the cluster cannot be started."""


@dataclass(frozen=True)
class Launch:
    """A launch says how to run a program, and how to tell that it is ready."""

    command: Sequence[str | Path]
    environment: Mapping[str, str]
    ready: Callable[[], bool]


@dataclass
class Process:
    """Controls the process that is recorded in a folder, beside its log."""

    folder: Path
    _child: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def pid(self) -> int | None:
        """The id of the process, or None unless it runs."""
        try:
            pid, _, start_time = (self.folder / "pid").read_text().partition(" ")
        except FileNotFoundError:
            return None
        return int(pid) if _start_time(pid) == start_time else None

    @property
    def log(self) -> str:
        """All that the process has written, over all its runs."""
        return (self.folder / "log").read_text(errors="replace")

    def start(self, launch: Launch) -> None:
        """Start the process unless it runs, and wait until it is ready."""
        if not self.pid:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / "log").open("ab") as log:
                self._child = subprocess.Popen(
                    launch.command,
                    env=launch.environment,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            (self.folder / "pid").write_text(f"{self._child.pid} {_start_time(self._child.pid)}")
        # One good answer is enough: a server that has just started may miss the next question.
        if not (within(PATIENCE_S, lambda: not self.pid or launch.ready()) and self.pid):
            self.stop(SIGKILL)
            # Triton ends with wide tables, even when it fails.
            last = "\n".join([line for line in self.log.splitlines() if line[:1] not in "|+"][-20:])
            raise ClusterError(f"{self.folder.name} did not start. From {self.folder / 'log'}:\n{last}")

    def stop(self, signal: int = SIGTERM) -> int | None:
        """Signal the process, wait, and kill what is left of it. Return its exit status."""
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal)
                os.kill(pid, SIGCONT)  # a paused process would not hear
                self.wait()
                os.killpg(pid, SIGKILL)
        status = self.wait()
        (self.folder / "pid").unlink(missing_ok=True)
        return status

    def wait(self) -> int | None:
        """Wait for up to the grace period. Return the exit status if it has ended and was started here."""
        within(GRACE_S, lambda: not self.pid)
        return self._child.poll() if self._child else None


def _start_time(pid: int | str) -> str | None:
    """The boot and the clock tick in which a process began; None once all its threads have ended."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, threads, tick = stat[0], stat[17], stat[19]
    if state in "ZX" and int(threads) <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {tick}"
