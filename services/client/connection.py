"""A channel to a service, and calls that outlast a restart of it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import grpc
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from bornage.errors import SettingsError
from bornage_services import FIRST_PORT
from bornage_services.errors import ServiceError

T = TypeVar("T")
SECURE = "tls://"
HEALTH_CHECK_S = 20
_CHANNEL = [
    ("grpc.max_receive_message_length", 256 * 2**20),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.keepalive_time_ms", 30_000),  # or a watcher would wait for ever on a host that has vanished
    ("grpc.http2.max_pings_without_data", 0),
]


def token_file(server: str) -> Path:
    """Return the file in which `make up` leaves its user the token of the cluster at an address."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))  # noqa: PTH111
    return folder / "bornage" / "tokens" / quote(server, safe="")


def _saved_token(server: str) -> str:
    with suppress(OSError):
        return token_file(server).read_text(encoding="utf-8")
    return ""


class Connection:
    """Holds a channel to a service. What is not given comes from BORNAGE_SERVER, BORNAGE_TOKEN and so on."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        ca_file: str | Path | None = None,
        cert_file: str | Path | None = None,
        key_file: str | Path | None = None,
        patience_s: float = 300,
    ) -> None:
        self.server = server or os.environ.get("BORNAGE_SERVER") or f"127.0.0.1:{FIRST_PORT}"
        token = (token or os.environ.get("BORNAGE_TOKEN", "") or _saved_token(self.server)).strip()
        if not (token.isascii() and token.isprintable()):
            raise SettingsError("a token holds only printable ASCII")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        named = {"CA": ca_file, "KEY": key_file, "CERT": cert_file}
        files = [file or os.environ.get(f"BORNAGE_{name}_FILE") for name, file in named.items()]
        target = self.server.removeprefix(SECURE)
        if any(files) or self.server.startswith(SECURE):
            if bool(files[1]) != bool(files[2]):
                raise SettingsError("mutual TLS needs both BORNAGE_CERT_FILE and BORNAGE_KEY_FILE")
            credentials = grpc.ssl_channel_credentials(
                *(Path(each).read_bytes() if each else None for each in files)
            )
            self.channel = grpc.secure_channel(target, credentials, _CHANNEL)
        else:
            self.channel = grpc.insecure_channel(target, _CHANNEL)
        self._patience_s, self._last_answer = patience_s, 0.0

    def note_answer(self) -> None:
        """Have `patience_s` count from now, as for a stream that has gone well for long."""
        self._last_answer = time.monotonic()

    def call(self, call: Callable[[], T]) -> T:
        """Make a call, and again for up to `patience_s` while a server that once answered is unavailable."""
        if not self._last_answer:
            self._check_health()
        self.note_answer()
        while True:
            began = time.monotonic()
            try:
                return call()
            except grpc.RpcError as error:
                self._last_answer += max(
                    time.monotonic() - began - HEALTH_CHECK_S, 0
                )  # a long call was no outage
                if (
                    error.code() not in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)  # if we were idle
                    or time.monotonic() - self._last_answer > self._patience_s
                ):
                    raise ServiceError(str(error.details()), error.code()) from None
            time.sleep(0.5)

    def _check_health(self) -> None:
        stub: Any = HealthStub(self.channel)
        try:
            stub.Check(HealthCheckRequest(), timeout=HEALTH_CHECK_S)
        except grpc.RpcError as error:
            cause = str(error.details()).rpartition("last error: ")[2]
            advice = (
                "start one with `make up`, or give --server"
                if "refused" in cause
                else "check the address, and whether it takes TLS and your certificates"
            )
            raise ServiceError(
                f"no cluster answers at {self.server}: {advice} ({cause})", StatusCode.UNAVAILABLE
            ) from None
