"""Ports on the loopback address: keeping them, and asking whether they answer."""

import socket
import ssl
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

HOST = "127.0.0.1"
TIMEOUT_S = 10


def reserve() -> socket.socket:
    """Return a socket on a free port. While it is open, only a server of ours can listen on that port."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return holder


def listens(port: int) -> bool:
    """Return whether a program accepts connections on a port."""
    with socket.socket() as probe:
        probe.settimeout(TIMEOUT_S)
        return probe.connect_ex((HOST, port)) == 0


def answers(port: int, path: str, authority: Path | None = None) -> bool:
    """Return whether a page is served: over TLS, if the certificate of an authority is given."""
    connection = (
        HTTPSConnection(HOST, port, timeout=TIMEOUT_S, context=ssl.create_default_context(cafile=authority))
        if authority
        else HTTPConnection(HOST, port, timeout=TIMEOUT_S)
    )
    with closing(connection):
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            response.read()
        except (OSError, HTTPException):
            return False
    return response.status == HTTPStatus.OK
