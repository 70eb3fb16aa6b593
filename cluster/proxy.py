"""A proxy before the cluster's MinIO, which can throttle requests and refuse large ones."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cluster.ports import HOST


class Proxy(ThreadingHTTPServer):
    """Passes requests on to a port of this machine. Its limits may be changed while it runs."""

    request_queue_size = 128

    def __init__(self, target_port: int) -> None:
        super().__init__((HOST, 0), _Handler)
        self.target_port, self.url = target_port, f"http://{HOST}:{self.server_port}"
        self.throttled_share, self.throttled_count, self.largest_bytes = 0.0, 0, float("inf")
        self.rng = random.Random(0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Proxy

    def handle(self) -> None:
        self._upstream = HTTPConnection(HOST, self.server.target_port, timeout=60)
        with suppress(OSError, HTTPException):  # either side may be killed
            super().handle()
        self._upstream.close()

    def do_GET(self) -> None:
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if len(body) > proxy.largest_bytes:
            return self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        if proxy.rng.random() < proxy.throttled_share:
            proxy.throttled_count += 1
            return self.send_error(
                proxy.rng.choice([HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE])
            )
        self._upstream.request(self.command, self.path, body or None, dict(self.headers))
        answer = self._upstream.getresponse()
        content = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if not answer.getheader("Content-Length"):
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
        return None

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing."""
        pass


@contextmanager
def proxy_for(target_port: int) -> Iterator[Proxy]:
    """Run a proxy for as long as the block."""
    with Proxy(target_port) as proxy:
        proxy.block_on_close = False
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
