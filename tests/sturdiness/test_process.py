"""The command when it is stopped, or runs out of something."""

import signal
import subprocess
import sys

import pytest
from PIL import Image

PRELUDE = """
import os, resource, signal, sys, tempfile, time
from bornage.cli import main
for stop in (signal.SIGINT, signal.SIGHUP):  # whatever runs the tests may have switched them off
    signal.signal(stop, signal.SIG_DFL)
"""
STOP_AT = """
import {module} as module
work = module.{name}
def stopped(*arguments, **options):
    os.kill(os.getpid(), {stop})
    return work(*arguments, **options)
module.{name} = stopped
"""
AS_COMMAND = """
import bornage.cli.commands
bornage.cli.commands.app = command
"""


@pytest.fixture
def run(sample, tmp_path, monkeypatch):
    """Vectorizes a small scan after some code. Gives the status, the errors and what is left."""
    Image.open(sample).crop((500, 400, 800, 656)).save(tmp_path / "a.png")
    (scratch := tmp_path / "scratch").mkdir()
    (out := tmp_path / "out").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.delenv("PYTHONDEVMODE", raising=False)
    arguments = ["vectorize", tmp_path / "a.png", "-o", out / "a.gpkg", "--report", out / "a.html"]

    def run(code=""):
        command = [sys.executable, "-c", f"{PRELUDE}{code}\nmain()", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert not list(scratch.iterdir())
        return done.returncode, done.stderr.splitlines(), sorted(path.suffix for path in out.rglob("*"))

    return run


@pytest.mark.parametrize("module", ["typer", "rasterio"])
def test_ctrl_c_while_libraries_load(run, module):
    hook = f"lambda event, said: event == 'import' and said[0] == {module!r} and os.kill(os.getpid(), 2)"
    assert run(f"sys.addaudithook({hook})") == (130, [], [])


@pytest.mark.parametrize(
    ("module", "name", "stop"),
    [
        ("bornage.ingestion.scan", "_GdalScan.decode", signal.SIGTERM),
        ("bornage.pipeline.tracer", "graph_of", signal.SIGHUP),
    ],
)
def test_a_stop_while_tracing_leaves_nothing(run, module, name, stop):
    assert run(STOP_AT.format(module=module, name=name, stop=int(stop))) == (128 + stop, [], [])


def test_after_ctrl_c_in_the_report_the_same_command_goes_on(run):
    status, (line,), left = run(
        STOP_AT.format(module="bornage.output.report.page", name="Pyramid.tiles", stop=2)
    )
    assert (status, line[:8], left) == (130, "Stopped.", [".resume", ".sheet"])
    assert run() == (0, [], [".gpkg", ".html"])


def test_a_second_ctrl_c_lets_the_tidying_end(run):
    code = """
import bornage.cli.process
bornage.cli.process.CLEANUP_S = 1e9
def command():
    folder = tempfile.mkdtemp()
    try:
        signal.raise_signal(2)
    finally:
        signal.raise_signal(2)
        os.rmdir(folder)
"""
    assert run(code + AS_COMMAND) == (130, [], [])


def test_ctrl_c_waits_for_a_scratch_folder_to_go(run):
    code = """
def command():
    with tempfile.TemporaryDirectory():
        sys.addaudithook(lambda event, _: event == "shutil.rmtree" and signal.raise_signal(2))
    for _ in range(6000):
        time.sleep(0.01)
"""
    assert run(code + AS_COMMAND) == (130, [], [])


def test_ctrl_c_in_a_finaliser_is_not_lost(run):
    code = """
class Thing:
    def __del__(self):
        signal.raise_signal(2)
def command():
    Thing()
    for _ in range(6000):
        time.sleep(0.01)
"""
    assert run(code + AS_COMMAND) == (130, [], [])


@pytest.mark.parametrize(
    ("fault", "status", "told"),
    [
        ("bytearray(2**60)", 1, "there is not enough memory"),
        (
            "import cv2, numpy; cv2.resize(numpy.ones((1, 1)), (2**28, 2**28))",
            1,
            "there is not enough memory",
        ),
        ("raise ValueError('one\\ntwo')", 70, "a fault in bornage: ValueError: one two; PYTHONDEVMODE=1"),
    ],
)
def test_any_error_is_one_line(run, fault, status, told):
    got, (line,), _ = run(f"def command(): {fault}{AS_COMMAND}")
    assert got == status
    assert line.startswith(f"Error: {told}")


def test_no_room_for_a_traced_sheet_leaves_no_part_of_it(run):
    code = """
import bornage.pipeline.checkpoints as folder
encode = folder.encode
def full(value):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    return encode(value)
folder.encode = full
"""
    status, (line,), left = run(code)
    assert (status, left) == (1, [])
    assert line.startswith("Error: cannot write to")
