"""Serves the annotation page to a browser on this computer, and to nobody else."""

import json
import re
import secrets
import threading
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

from bornage.errors import BornageError
from bornage.patches.annotation.session import Session, View

HOST = "127.0.0.1"
LARGEST_REQUEST = 2**16
MOST_PATCHES = 200
GRID_CONTEXT = 0.25
FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingHTTPServer):
    """Serves the annotation page on the loopback address, under a secret path."""

    request_queue_size = 64

    def __init__(self, port: int, session: Session, setup: Mapping[str, Any]) -> None:
        self.session, self.lock, self.is_closed = session, threading.Lock(), False
        super().__init__((HOST, port), _Handler)
        self.setup = {**setup, "labels": session.labels, "gridContext": GRID_CONTEXT}
        self.secret = secrets.token_urlsafe(12)
        """The start of every path. It keeps out the computer's other users."""
        self.address = f"http://{HOST}:{self.server_port}/{self.secret}/"

    def server_close(self) -> None:
        """Lets a label that is being saved finish. A connection that is still open can save no other."""
        with self.lock:
            self.is_closed = True
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        """Handle a connection, which the browser may drop at any time."""
        with suppress(ConnectionError):  # a browser drops the pictures that it no longer needs
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since the page shows what goes wrong."""

    def do_GET(self) -> None:
        """Serve the page's files, its setup and the pictures of patches."""
        if (route := self._route()) is None:
            return
        patch_index = self.server.session.patch_index
        picture = re.fullmatch(r"(context|grid)/(\d{1,12})\.png", route, re.ASCII)
        if route in FILES:
            name, kind = FILES[route]
            self._send(
                HTTPStatus.OK, files(__package__).joinpath(name).read_bytes(), f"{kind}; charset=utf-8"
            )
        elif route == "setup":
            self._answer(HTTPStatus.OK, self.server.setup)
        elif picture and int(picture[2]) < len(patch_index):
            context = GRID_CONTEXT if picture[1] == "grid" else self.server.setup["context"]
            self._send(HTTPStatus.OK, patch_index.picture(int(picture[2]), context), "image/png")
        else:
            self._answer(HTTPStatus.NOT_FOUND, {"error": "There is no such page"})

    def do_POST(self) -> None:
        """Apply an action to the session, and answer with its new state."""
        try:
            # Read first: closing on unread bytes would reset the connection, and could lose a refusal.
            body = self.rfile.read(_below(LARGEST_REQUEST, int(self.headers["Content-Length"])))
            if (route := self._route()) is None:
                return
            with self.server.lock:
                if not self.server.is_closed:
                    self._answer(HTTPStatus.OK, self._act(route, json.loads(body)))
        except (ValueError, KeyError, TypeError, RecursionError):
            self._answer(HTTPStatus.BAD_REQUEST, {"error": "The request makes no sense"})
        except BornageError as error:
            self._answer(HTTPStatus.CONFLICT, {"error": str(error)})
        except OSError as error:
            cause = f"The file of labels is out of reach ({error.strerror}), so nothing was saved"
            self._answer(HTTPStatus.CONFLICT, {"error": cause})

    def _act(self, route: str, request: Any) -> dict[str, Any]:
        session = self.server.session
        patches, labels = len(session.patch_index), len(session.labels)
        if request["order"] not in self.server.setup["orders"]:
            raise ValueError(request["order"])
        view = View(
            str(request["tab"]),
            request["order"],
            _below(MOST_PATCHES, request["count"]),
            None if request["proposed"] is None else _below(labels, request["proposed"]),
            [_below(patches, number) for number in request["shown"]],
        )
        chosen = {_below(patches, number): _below(labels, code) for number, code in request.get("labels", ())}
        match route:
            case "label":
                session.label(view, chosen)
            case "correct":
                session.correct(view, chosen, in_bulk=bool(request.get("bulk")))
            case "skip":
                session.skip(view)
            case "revisit":
                session.revisit(view)
            case "undo":
                view = session.undo(view)
            case _ if route != "state":
                raise KeyError(route)
        return session.state(view)

    def _route(self) -> str | None:
        """Return the path after the secret. Other sites are refused, even if their name leads here."""
        host, (secret, slash, route) = self.headers["Host"], self.path[1:].partition("/")
        origin = self.headers.get("Origin", f"http://{host}" if self.command == "GET" else None)
        is_local = (
            re.fullmatch(rf"({re.escape(HOST)}|localhost)(:\d+)?", host or "") and origin == f"http://{host}"
        )
        if is_local and slash and secrets.compare_digest(secret.encode(), self.server.secret.encode()):
            return route
        self._answer(HTTPStatus.FORBIDDEN, {"error": "Open the address that the command printed"})
        return None

    def _answer(self, status: HTTPStatus, content: Mapping[str, Any]) -> None:
        self._send(status, json.dumps(content).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        caching = "private, max-age=600" if kind == "image/png" else "no-store"
        own = {"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": caching}
        for name, value in (HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _below(limit: int, number: object) -> int:
    if type(number) is not int or not 0 <= number < limit:
        raise ValueError(number)
    return number
