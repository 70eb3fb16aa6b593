"""Tells who makes a call, by a token or a client certificate, and which jobs that caller may see."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from grpc import StatusCode

from bornage_services.errors import ServiceError
from bornage_services.settings import ServiceSettings


@dataclass(frozen=True)
class Caller:
    """A client whose identity has been checked."""

    name: str = ""
    """It owns the jobs that it submits. The plain token has no name, nor has a caller of an open service."""
    is_admin: bool = False
    sees_unowned: bool = False

    def __str__(self) -> str:
        return self.name or "(administrator)"


CALLER: ContextVar[Caller] = ContextVar("caller")
"""The caller of the call that this thread answers."""


def may_see(owner: str) -> bool:
    """Return whether the caller may see and change what this owner has. A task has no caller, and may."""
    caller = CALLER.get(None)
    return not caller or caller.is_admin or (owner == caller.name if owner else caller.sees_unowned)


@contextmanager
def acting_as(caller: Caller) -> Iterator[None]:
    """Give this thread a caller's rights, and no more, during the block."""
    before = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(before)


def authenticate(context: Any, settings: ServiceSettings) -> Caller:
    """Return the caller of a gRPC call, or raise if the service has tokens and the call has none of them."""
    tokens = {**settings.tokens, **({"": settings.token} if settings.token else {})}
    if tokens:
        given = dict(context.invocation_metadata()).get("authorization", "").encode()
        for name, token in tokens.items():
            if hmac.compare_digest(given, f"Bearer {token.get_secret_value().strip()}".encode()):
                return Caller(name or _certified_name(context), not name or name in settings.admins)
        raise ServiceError("the service needs its token: set BORNAGE_TOKEN", StatusCode.UNAUTHENTICATED)
    if not settings.tls_client_ca_file:
        return Caller(is_admin=True)
    if not (name := _certified_name(context)):
        raise ServiceError("the client certificate names nobody", StatusCode.UNAUTHENTICATED)
    # With no administrator, the inbox's jobs would otherwise be nobody's to see.
    return Caller(name, name in settings.admins, sees_unowned=not settings.admins)


def _certified_name(context: Any) -> str:
    facts = context.auth_context()
    names = [*facts.get("x509_common_name", ()), *facts.get("x509_subject_alternative_name", ())]
    return str(next(filter(None, names), b"").decode(errors="replace"))
