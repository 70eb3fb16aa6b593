import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from cluster import Cluster, ClusterError
from cluster.ports import HOST, listens, reserve
from cluster.processes import Launch, Process
from cluster.waiting import until


def shell(script, ready=lambda: True):
    return Launch(["/bin/sh", "-c", script], {}, ready)


def runs(pid):
    """By its state: a process has no command line while it starts a program."""
    try:
        return Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def test_a_later_run_finds_a_process_and_stops_it_with_its_children(tmp_path):
    first = Process(tmp_path)
    first.start(shell("sleep 600 & echo $!; wait", lambda: first.log.endswith("\n")))
    later = Process(tmp_path)
    later.start(shell("echo twice"))
    assert later.pid == first.pid
    assert runs(first.log.strip())

    later.stop()
    assert first.pid is None
    until(lambda: not runs(first.log.strip()), "the child to end")


def test_a_pid_that_now_belongs_to_another_process_is_left_alone(tmp_path):
    process = Process(tmp_path)
    process.start(shell("exec sleep 600"))
    start_time = (tmp_path / "pid").read_text().partition(" ")[2]
    assert process.stop(signal.SIGKILL) == -signal.SIGKILL

    time.sleep(0.05)  # so that the next is born in another tick of the clock; longer does no harm
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as other:
        (tmp_path / "pid").write_text(f"{other.pid} {start_time}")
        Process(tmp_path).stop()
        survived = other.poll() is None
        other.kill()
    assert survived


def test_one_good_answer_is_enough(tmp_path):
    process, answers = Process(tmp_path), iter([False, True, False])
    process.start(shell("exec sleep 600", lambda: next(answers)))
    assert process.stop(signal.SIGKILL) == -signal.SIGKILL


def test_a_process_that_fails_to_start_shows_its_log(tmp_path):
    with pytest.raises(ClusterError, match=r"(?s)did not start.*no licence"):
        Process(tmp_path).start(shell("echo no licence; exit 1", lambda: False))


def test_a_taken_port_is_named_before_anything_starts(tmp_path):
    with socket.create_server((HOST, 0)) as other:
        port = other.getsockname()[1]
        with Cluster(tmp_path, ports={"ocr": (port, port)}) as cluster:
            with pytest.raises(ClusterError, match=f"ocr needs port {port}"):
                cluster.up("matching", "ocr")
            assert not list(tmp_path.glob("*/log"))


def test_a_reserved_port_is_silent_until_a_server_takes_it():
    with reserve() as holder:
        port = holder.getsockname()[1]
        assert not listens(port)
        with socket.create_server((HOST, port)):
            assert listens(port)
