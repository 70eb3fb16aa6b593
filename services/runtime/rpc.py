"""The gRPC server: who may call, how many at once, and what an error becomes."""

import hmac
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Semaphore
from typing import Any

import grpc
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tritonclient.utils import InferenceServerException

from bornage.errors import BornageError, ModelError, SettingsError
from bornage_services.errors import ServiceError
from bornage_services.runtime.context import Service
from bornage_services.runtime.patience import OutageError
from bornage_services.runtime.store import MissingError
from bornage_services.runtime.telemetry import RPC_SECONDS, about
from bornage_services.settings import ServiceSettings

log = logging.getLogger(__name__)

LARGEST_MESSAGE_BYTES = 64 * 2**20
MOST_WATCHERS, MOST_CALLS, SPARE_THREADS = 128, 64, 16
"""Each holds a thread. The spare ones answer the probes."""
_JOBS = "/bornage.v1.JobService/"


class Server:
    def __init__(self, settings: ServiceSettings, port: int, service: Service) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(MOST_WATCHERS + MOST_CALLS + SPARE_THREADS, "call"),
            interceptors=[_Gate(settings)],
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", LARGEST_MESSAGE_BYTES),
                ("grpc.keepalive_time_ms", 60_000),  # a client that has vanished must not keep its thread
                ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ],
        )
        self._health, names = health.HealthServicer(), [f"bornage.v1.{name}" for name in service.servicers]
        for name, (add, servicer) in zip(names, service.servicers.values(), strict=True):
            add(servicer, self._server)
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        self.address = f"[{settings.host}]:{port}" if ":" in settings.host else f"{settings.host}:{port}"
        try:
            if credentials := _credentials(settings):
                self._server.add_secure_port(self.address, credentials)
            else:
                self._server.add_insecure_port(self.address)
        except RuntimeError as error:
            raise SettingsError(
                f"cannot listen on {self.address}: it is taken, or the TLS files are no key and certificate"
            ) from error
        self._server.start()

    def stop(self, grace_s: float) -> Callable[[], object]:
        """Gives the function that waits for the last call."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace_s).wait


def _credentials(settings: ServiceSettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_key_file and settings.tls_cert_file):
        return None
    clients = settings.tls_client_ca_file.read_bytes() if settings.tls_client_ca_file else None
    pair = (settings.tls_key_file.read_bytes(), settings.tls_cert_file.read_bytes())
    return grpc.ssl_server_credentials([pair], clients, require_client_auth=clients is not None)


class _Gate(grpc.ServerInterceptor):
    def __init__(self, settings: ServiceSettings) -> None:
        self._secret = f"Bearer {settings.token.get_secret_value().strip()}" if settings.token else None
        self._watchers, self._calls = Semaphore(MOST_WATCHERS), Semaphore(MOST_CALLS)
        self._stages = Semaphore(settings.concurrency)

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None or method == f"/{health.SERVICE_NAME}/Check":
            return handler
        given = dict(handler_call_details.invocation_metadata).get("authorization", "")
        if self._secret and not hmac.compare_digest(given.encode(), self._secret.encode()):
            return grpc.stream_stream_rpc_method_handler(_refuse)
        if not method.startswith("/bornage."):
            return handler
        ways = (
            "stream" if each else "unary" for each in (handler.request_streaming, handler.response_streaming)
        )
        inner = getattr(handler, kind := "_".join(ways))

        def answer(request: Any, context: Any) -> Any:
            with self._guarded(method, request, context):
                return inner(request, context)

        def answers(request: Any, context: Any) -> Any:
            with self._guarded(method, request, context):
                yield from inner(request, context)

        return handler._replace(**{kind: answers if handler.response_streaming else answer})

    @contextmanager
    def _guarded(self, method: str, request: Any, context: Any) -> Iterator[None]:
        seats = self._watchers if method == f"{_JOBS}WatchJob" else self._calls
        began, code, name = time.monotonic(), StatusCode.CANCELLED, method.rpartition("/")[2]
        seated = seats.acquire(blocking=False)
        job = {"job_id": request.job_id[:40]} if hasattr(request, "job_id") else {}
        with about(method=name, **job):
            try:
                if not seated:
                    raise ServiceError("the service is busy: call again", StatusCode.UNAVAILABLE)
                with nullcontext() if method.startswith(_JOBS) else self._stages:
                    yield
                code = StatusCode.OK
            except grpc.RpcError:  # the client has gone
                raise
            except Exception as error:
                code, message = _status(error)
                context.abort(code, message[:1500])  # it travels as a header
            finally:
                if seated:
                    seats.release()
                RPC_SECONDS.labels(name, code.name).observe(time.monotonic() - began)


def _refuse(_: object, context: Any) -> Any:
    context.abort(StatusCode.UNAUTHENTICATED, "the service needs its token: set BORNAGE_TOKEN")


def _status(error: Exception) -> tuple[StatusCode, str]:
    match error:
        case ServiceError():
            return error.code, str(error)
        case ModelError():
            return StatusCode.FAILED_PRECONDITION, str(error)
        case BornageError():
            return StatusCode.INVALID_ARGUMENT, str(error)
        case InferenceServerException() if error.status() == str(StatusCode.UNAVAILABLE):
            return StatusCode.UNAVAILABLE, "Triton does not answer"
        case OutageError() | MissingError():
            log.warning("%s", error)
            return StatusCode.UNAVAILABLE, str(error).partition(":")[0]
    log.error("the call failed", exc_info=error)
    return StatusCode.INTERNAL, f"the service failed with a {type(error).__name__}: see its log"
