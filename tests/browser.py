"""Debian's Chromium and Firefox, for the tests of pages."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_S = 120
"""For any one step. Playwright's 5 s for an expectation and urllib3's 3 s are too few on a busy machine."""
FIREFOX_OFF = [
    "browser.newtabpage.enabled",
    "browser.newtab.preload",
    "dom.ipc.processPrelaunch.enabled",
    "fission.autostart",
]
"""Each of these would start processes that no test needs."""
WEBDRIVER_KEYS = {"Enter": "\ue007", "\n": "\ue007", "Escape": "\ue00c", "ArrowRight": "\ue014"}


def chromium():
    """Yield Chromium, as the body of a fixture."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH (Debian package chromium)")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


def new_page(browser, **options):
    page = browser.new_page(**options)
    page.set_default_timeout(1000 * PATIENCE_S)
    return page


def chromium_tab(viewport):
    """Yield a page of Chromium, and the list of its errors, console messages and requests."""
    for browser in chromium():
        page, complaints = new_page(browser, viewport=viewport), []
        page.on("pageerror", complaints.append)
        page.on("console", complaints.append)
        page.on("request", lambda each, to=complaints: each.is_navigation_request() or to.append(each))
        yield page, complaints


def firefox_tab(viewport):
    """Yield a page of Firefox, and the list of its errors and console messages."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on PATH (Debian package firefox-esr)")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        Path(profile, "user.js").write_text("".join(f'user_pref("{n}", false);\n' for n in FIREFOX_OFF))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env={**os.environ, "HOME": profile}, **quiet) as process:
            try:
                address, deadline = Path(profile, "WebDriverBiDiServer.json"), time.monotonic() + PATIENCE_S
                while not (address.exists() and address.stat().st_size):
                    assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                    time.sleep(0.1)
                url = "ws://{ws_host}:{ws_port}/session".format_map(json.loads(address.read_text()))
                with connect(
                    url, proxy=None, open_timeout=PATIENCE_S, ping_interval=None, max_size=None
                ) as link:
                    page = BidiPage(link, viewport)
                    yield page, page.log
            finally:
                process.terminate()


class BidiPage:
    """Gives a few calls of Playwright's page by WebDriver BiDi, as Playwright cannot drive Firefox ESR."""

    def __init__(self, link, viewport):
        self._link, self._ids, self._pointer, self.log = link, itertools.count(), (0, 0), []
        self.keyboard = self.mouse = self
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", context=self._context, viewport=viewport)

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        script = f"(async () => JSON.stringify((await ({function})({json.dumps(argument)})) ?? null))()"
        done = self._call(
            "script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True
        )
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"]["value"])

    def type(self, keys):
        values = [WEBDRIVER_KEYS.get(key, key) for key in keys]
        self._act("key", *({"type": kind, "value": each} for each in values for kind in ("keyDown", "keyUp")))

    def press(self, key):
        self.type([key])

    def move(self, x, y):
        self._pointer = round(x), round(y)
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def down(self):
        self._act("pointer", {"type": "pointerDown", "button": 0})

    def up(self):
        self._act("pointer", {"type": "pointerUp", "button": 0})

    def click(self, x, y):
        self._call("input.releaseActions", context=self._context)  # or two clicks might make a double one
        self.move(x, y)
        self._act("pointer", {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def wheel(self, right, down):
        x, y = self._pointer
        self._act("wheel", {"type": "scroll", "x": x, "y": y, "deltaX": right, "deltaY": down})

    def _act(self, device, *actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def _call(self, method, **params):
        self._link.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._link.recv(PATIENCE_S)))["type"] == "event":
            self.log.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]
