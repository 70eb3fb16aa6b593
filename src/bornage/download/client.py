"""Asks servers politely: one request at a time, at a limited rate, and again after a pause if it fails."""

import re
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import (
    HTTPError,
    InvalidHeader,
    NewConnectionError,
    ProxyError,
    SSLError,
    TimeoutError,
)

from bornage.download.addresses import host_of, redacted
from bornage.errors import DownloadError

T = TypeVar("T")
LARGEST_BYTES = 64 * 2**20
READ_TIMEOUT_S, LONGEST_ANSWER_S = 30, 300
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 60
LONGEST_RETRY_AFTER_S = 900
MOST_REDIRECTS = 5
NOT_FOUND = (204, 404, 410)
TRANSIENT = (408, 425, 429, 500, 502, 503, 504, *range(520, 525))
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NotFoundError(DownloadError):
    """The server says that it has no such thing."""


class ForbiddenError(DownloadError):
    """The server refuses a request with status 403, as some do for the tiles that they lack."""


class TransientError(DownloadError):
    """Another try may go better."""


class RetryLaterError(DownloadError):
    """The server wants no request for a long time."""


class Client:
    """Makes at most `rate` requests a second, and tries each again up to `retries` times."""

    def __init__(self, rate: float, retries: int) -> None:
        self._interval_s, self._retries, self._free_at = 1 / rate, retries, 0.0
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._agent = f"bornage/{version('bornage')}"

    def close(self) -> None:
        """Close the open connections."""
        for pool in self._pools.values():
            pool.clear()

    def get(self, address: str, read: Callable[[bytes], T]) -> T:
        """Return what `read` makes of the answer. If it raises a `ValueError`, ask again."""
        for attempt in range(self._retries + 1):
            try:
                body = self._follow(address)
                try:
                    return read(body)
                except ValueError as error:
                    raise TransientError(f"sent {_page_text(body, address) or error}") from None
            except TransientError as error:
                cause = error
                if attempt < self._retries:
                    self._pause(min(FIRST_PAUSE_S * 2**attempt, LONGEST_PAUSE_S))
        tries = f" ({self._retries + 1} tries)" if self._retries else ""
        raise DownloadError(f"{host_of(address)} {cause}{tries}")

    def _pause(self, seconds: float) -> None:
        self._free_at = max(self._free_at, time.monotonic() + seconds)

    def _follow(self, address: str) -> bytes:
        host, asked = host_of(address), address
        for _ in range(MOST_REDIRECTS + 1):
            response, body = self._request(address)
            if not (location := response.get_redirect_location()):
                break
            try:
                address = urljoin(address, location)  # it keeps a password only within one server
            except ValueError:
                raise DownloadError(f"{host} redirects to something that is no address") from None
        else:
            raise DownloadError(f"{host} redirects more than {MOST_REDIRECTS} times")
        if response.status in NOT_FOUND:
            raise NotFoundError(f"{host} has no such thing (status {response.status})")
        if response.status in TRANSIENT:
            self._pause(_retry_after_s(response, host))
            raise TransientError(f"answered with status {response.status}")
        if response.status != 200:
            hint = (
                "check the key in the address" if response.status in (401, 403) else _page_text(body, asked)
            )
            kind = ForbiddenError if response.status == 403 else DownloadError
            raise kind(f"{host} refused with status {response.status}{f': {hint}' if hint else ''}")
        return body

    def _request(self, address: str) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        host, body = host_of(address), bytearray()
        time.sleep(max(0, self._free_at - time.monotonic()))
        self._pause(self._interval_s)
        headers = urllib3.make_headers(user_agent=self._agent, basic_auth=_login(address))
        deadline = time.monotonic() + LONGEST_ANSWER_S
        try:
            response = self._pool(address).request(
                "GET", address, headers=headers, retries=False, redirect=False, preload_content=False
            )
            with response:
                while chunk := response.read1(2**16, decode_content=True):
                    body += chunk
                    if len(body) > LARGEST_BYTES:
                        raise DownloadError(f"{host} sent more than the limit of {LARGEST_BYTES >> 20} MB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
        # Their own words would quote the address.
        except SSLError:
            raise DownloadError(f"{host} offers no secure connection that can be trusted") from None
        except HTTPError as error:
            causes = {
                ProxyError: "cannot be reached through the proxy",
                NewConnectionError: "cannot be reached",
                TimeoutError: "took too long to answer",
            }
            named = (cause for kind, cause in causes.items() if isinstance(error, kind))
            raise TransientError(next(named, "broke off the connection")) from None
        return response, bytes(body)

    def _pool(self, address: str) -> urllib3.PoolManager:
        host = host_of(address)
        proxy = None if host in LOOPBACK or proxy_bypass(host) else getproxies().get(urlsplit(address).scheme)
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        if proxy not in self._pools:
            self._pools[proxy] = (
                urllib3.ProxyManager(
                    proxy,
                    proxy_headers=urllib3.make_headers(proxy_basic_auth=_login(proxy)),
                    timeout=READ_TIMEOUT_S,
                )
                if proxy
                else urllib3.PoolManager(timeout=READ_TIMEOUT_S)
            )
        return self._pools[proxy]


def _login(address: str) -> str | None:
    """Return an address's name and password, as the Latin-1 text that urllib3 sends unchanged."""
    parts = urlsplit(address)
    return (
        unquote(quote(f"{parts.username}:{parts.password or ''}", "%"), "latin-1") if parts.username else None
    )


def _retry_after_s(response: urllib3.BaseHTTPResponse, host: str) -> float:
    try:
        seconds = urllib3.Retry().get_retry_after(response) or 0
    except InvalidHeader:
        return 0
    if seconds > LONGEST_RETRY_AFTER_S:
        raise RetryLaterError(f"{host} asks for a pause of {seconds / 60:.0f} minutes or more")
    return seconds


def _page_text(body: bytes, address: str) -> str | None:
    """Return what an error page says."""
    if not body.lstrip().startswith(b"<"):
        return None
    words = re.sub(r"<!\[CDATA\[|\]\]>|<[^<>]*>", " ", body[:4096].decode(errors="replace"))
    return f'a page that says "{redacted(words, address)}"'
