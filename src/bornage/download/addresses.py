"""Keeps the keys and passwords that may be anywhere in an address out of messages and files."""

import hashlib
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from bornage.errors import DownloadError

SHORTEST_SECRET = 8
"""A part of an address that is shorter is taken for a key only if its name says so."""
_SECRET_NAME = re.compile("key|token|secret|sig|auth|pass|credential|expires", re.IGNORECASE)


def is_address(text: str) -> bool:
    """Return whether text begins like an address of the web."""
    return bool(re.match("https?://", text, re.IGNORECASE))


def host_of(address: str) -> str:
    """Return the server's name, which is all that a message says of an address."""
    try:
        parts = urlsplit(address)
        if is_address(address) and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise DownloadError("an address must begin with http:// or https:// and the name of a server")


def fingerprint(address: str, *more: object) -> str:
    """Return a digest of an address and more, which stays the same when its key is renewed."""
    parts = urlsplit(address)
    plain = [pair for pair in parse_qsl(parts.query) if not _SECRET_NAME.search(pair[0])]
    text = repr((parts.hostname, parts.port, parts.path, plain, more))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def redacted(text: str, address: str) -> str:
    """Return a server's words as one short line, without what they may quote of the address."""
    parts = urlsplit(address)
    pairs = [pair.partition("=")[::2] for pair in parts.query.split("&")]
    named = [
        parts.password or parts.username or "",
        *(value for name, value in pairs if _SECRET_NAME.search(name)),
    ]
    others = [*parts.path.split("/"), *(value or name for name, value in pairs if name.lower() != "layers")]
    secrets = {*filter(None, named), *(part for part in others if len(part) >= SHORTEST_SECRET)}
    for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
        text = text.replace(secret, "…")
    return "".join(filter(str.isprintable, " ".join(text.split())))[:160]
