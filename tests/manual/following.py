"""Does what a page of the manual says, from top to bottom."""

import gc
import io
import logging
import os
import re
import socket
import sys
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from typer.testing import CliRunner

from bornage.cli.commands import app
from tests.deploy.manifests import TOOLS, output
from tests.manual.pages import CHECKOUT, examples, words_of
from tests.manual.unrun import UNRUN

LEAST_MINUTES = "0.01"
WRITTEN = ("-o", "--report", "--map", "--plot")
"""The options that name what a command makes."""
ELSEWHERE = re.compile(r"https?://(?!127\.0\.0\.1:)|127\.0\.0\.1:745\d\b")
"""A public server, or the ports of `make up`."""


@dataclass
class Followed:
    printed: str = ""
    names: dict = field(default_factory=dict)
    """What the Python examples have defined."""


def follow(page, folder, *, instead=None, before=None):
    """Runs the examples in a folder, and writes the files that the page shows into it.

    `instead` maps words of the examples, such as a server's address, to those that are used here. `before`
    maps a heading to what the reader does by hand under it.
    """
    followed, steps = Followed(), dict(before or {})
    with chdir(folder), _contained():
        for example in examples(page):
            steps.pop(example.heading, lambda: None)()
            if example.file:
                Path(example.file).parent.mkdir(parents=True, exist_ok=True)
                Path(example.file).write_text(example.text)
            elif listed := next(filter(example.text.startswith, UNRUN), None):
                _, check = UNRUN[listed]
                check(words_of(example.text))
            elif example.language == "python":
                followed.printed += _python(_adapted(example.text, instead), page, followed.names)
            else:
                followed.printed += _shell(_adapted(example.text, instead))
    assert not steps, f"{page} has no example under {list(steps)}"
    return followed


def command(*words):
    """Runs `bornage` in this process, which spares the imports."""
    try:
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    finally:  # it tunes the collector for a process of its own
        gc.enable()
        gc.unfreeze()
    assert result.exit_code == 0, f"{words}: {result.output}"
    return result.output


def _adapted(text, instead):
    for written, used in (instead or {}).items():
        text = text.replace(written, used)
    assert not ELSEWHERE.search(text), f"give this a server of the test's: {text}"
    return re.sub(r"(--minutes |minutes=)[\d.]+", rf"\g<1>{LEAST_MINUTES}", text)


def _python(text, page, names):
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(text, page, "exec"), own := {})
    names |= own
    return printed.getvalue()


def _shell(text):
    program, *words = words_of(text)
    match Path(program).name:
        case "bornage":
            printed = command(*words)
            for option, name in pairwise(words):
                if option in WRITTEN:
                    assert Path(name).exists() or any(Path().glob(name.replace(".", "_*."))), text
            return printed
        case "make":  # with this environment in the place of the one that it would install
            made = (f"--file={CHECKOUT}/Makefile", f"--assume-old={sys.prefix}/ready", f"CORE={sys.prefix}")
            return output("make", *made, *words)
        case "python":
            return output(sys.executable, *words)
        case "ogr2ogr":
            return output(program, *words)
        case "grpcurl":
            return output(TOOLS / program, *words)
        case "export":
            names = [word.partition("=")[0] for word in re.findall(r"\w+=", text)]
            values = output("sh", "-c", f"{text}; printenv {' '.join(names)}").split()
            os.environ.update(zip(names, values, strict=True))
            return ""
    raise AssertionError(f"teach following.py to run this, or list it in unrun.py: {text}")


@contextmanager
def _contained():
    """No example reaches another host, or leaves its settings to later tests."""
    resolve, log = socket.getaddrinfo, logging.getLogger("bornage.training")

    def loopback(host, *more, **named):
        assert host == "127.0.0.1", f"an example tried to reach {host}"
        return resolve(host, *more, **named)

    level = log.level
    try:
        with patch.dict(os.environ), patch.object(socket, "getaddrinfo", loopback):
            yield
    finally:
        log.setLevel(level)
