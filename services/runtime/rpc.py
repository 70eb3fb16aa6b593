"""The gRPC server: how many calls it takes, how long it waits for a client, and what an error becomes."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock, Semaphore, Thread
from typing import Any

import grpc
from grpc import StatusCode
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tritonclient.utils import InferenceServerException

from bornage.errors import BornageError, ModelError, SettingsError
from bornage_services.errors import ServiceError
from bornage_services.runtime.auth import CALLER, authenticate
from bornage_services.runtime.context import Service
from bornage_services.runtime.retries import OutageError
from bornage_services.runtime.store import MissingError
from bornage_services.runtime.telemetry import RPC_SECONDS, log_context
from bornage_services.settings import ServiceSettings

log = logging.getLogger(__name__)

LARGEST_MESSAGE_BYTES = 64 * 2**20
MOST_CALLS = {"stage": 64, "transfer": 64, "watch": 128, "job": 64, "probe": 16}
"""Each call holds a thread, and each kind has threads of its own, so that none can crowd out another."""
SPARE_THREADS = 16
"""They refuse the calls that are too many."""
SLOW_CLIENT_S = 2
"""A stage call that has waited so long in all for its client lets other calls compute while it waits."""
CHECK_EVERY_S = 0.5
_JOB_CALLS = {"SubmitJob": "transfer", "DownloadResult": "transfer", "WatchJob": "watch"}


class Server:
    """Serves a service's gRPC methods, with health checks and reflection."""

    def __init__(self, settings: ServiceSettings, port: int, service: Service) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(sum(MOST_CALLS.values()) + SPARE_THREADS, "call"),
            interceptors=[_Interceptor(settings)],
            options=[
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", LARGEST_MESSAGE_BYTES),
                ("grpc.keepalive_time_ms", 60_000),  # a client that has vanished must not keep its thread
                ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
                # Calls that have begun go on, and later ones open a connection that may reach another pod.
                ("grpc.max_connection_age_ms", round(1000 * settings.connection_age_s)),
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
        """Take no more calls, and return the function that waits for the last one."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace_s).wait


def _credentials(settings: ServiceSettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_key_file and settings.tls_cert_file):
        return None
    clients = settings.tls_client_ca_file.read_bytes() if settings.tls_client_ca_file else None
    pair = (settings.tls_key_file.read_bytes(), settings.tls_cert_file.read_bytes())
    return grpc.ssl_server_credentials([pair], clients, require_client_auth=clients is not None)


class _Call:
    """A call under way. With `slots`, it computes only while it holds one of them."""

    def __init__(self, context: Any, slots: Semaphore | None) -> None:
        self._context, self._slots, self._lock = context, slots, Lock()
        self._has_slot, self._waited_s = False, 0.0
        self._waiting_since: float | None = None
        self.log_fields: dict[str, object] = {}

    def receive(self, requests: Iterator[Any]) -> Iterator[Any]:
        while True:
            with self.waiting_for_client():
                request = next(requests, None)
            self.resume()
            if request is None:
                return
            yield request

    @contextmanager
    def waiting_for_client(self) -> Iterator[None]:
        self._waiting_since = began = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._waiting_since, self._waited_s = None, self._waited_s + time.monotonic() - began

    def resume(self) -> None:
        """Waits for a slot, but not beyond the call's deadline or its cancellation."""
        while self._context.is_active():
            if self._has_slot or not self._slots:
                return
            self._has_slot = self._slots.acquire(timeout=CHECK_EVERY_S)
        raise grpc.RpcError

    def release(self) -> None:
        if self._slots and self._has_slot:
            self._has_slot = False
            self._slots.release()

    def check(self, idle_limit_s: float) -> None:
        """Is run by another thread, since the call's own is blocked in gRPC while it waits."""
        with self._lock:
            if self._waiting_since is None:
                return
            idle_s = time.monotonic() - self._waiting_since
            if self._waited_s + idle_s > SLOW_CLIENT_S:
                self.release()
            if idle_s > idle_limit_s and self._context.is_active():
                log.warning("cancelled a call whose client was idle for %d s", idle_s, extra=self.log_fields)
                self._context.cancel()


class _Interceptor(grpc.ServerInterceptor):
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self._slots = settings, Semaphore(settings.concurrency)
        self._threads = {kind: Semaphore(most) for kind, most in MOST_CALLS.items()}
        self._calls: set[_Call] = set()
        Thread(target=self._check_calls, daemon=True).start()

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        """Answers every method as two streams, which are the same on the wire, and whose waits we see."""
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None or method == f"/{health.SERVICE_NAME}/Watch":  # which holds no thread
            return handler
        inner = handler.unary_unary or handler.unary_stream or handler.stream_unary or handler.stream_stream

        def answers(stream: Iterator[Any], context: Any) -> Iterator[Any]:
            with self._admitted(method, context) as call:
                requests = call.receive(stream)
                request = requests if handler.request_streaming else next(requests, None)
                if request is None:
                    raise ServiceError("the call has no request")
                with log_context(**({"job_id": request.job_id[:40]} if hasattr(request, "job_id") else {})):
                    answer = inner(request, context)
                    for message in answer if handler.response_streaming else [answer]:
                        with call.waiting_for_client():
                            yield message
                        if handler.response_streaming:
                            call.resume()

        return grpc.stream_stream_rpc_method_handler(
            answers, handler.request_deserializer, handler.response_serializer
        )

    @contextmanager
    def _admitted(self, method: str, context: Any) -> Iterator[_Call]:
        _, service, name = method.split("/")
        kind = "stage" if service.startswith("bornage.") else "probe"
        kind = _JOB_CALLS.get(name, "job") if service == "bornage.v1.JobService" else kind
        call, has_thread = _Call(context, self._slots if kind == "stage" else None), False
        began, code, call.log_fields = time.monotonic(), StatusCode.CANCELLED, {"method": name}
        try:
            if service != health.SERVICE_NAME:
                CALLER.set(caller := authenticate(context, self._settings))
                call.log_fields["caller"] = str(caller)
            if not (has_thread := self._threads[kind].acquire(blocking=False)):
                raise ServiceError("the service is busy: call again", StatusCode.UNAVAILABLE)
            self._calls.add(call)
            with log_context(**call.log_fields):
                yield call
                if kind == "stage":
                    log.log(logging.INFO if name.endswith(("Sheet", "Sheets")) else logging.DEBUG, "answered")
            code = StatusCode.OK
        except grpc.RpcError:  # the client has gone, or its deadline has passed
            pass
        except Exception as error:
            with log_context(**call.log_fields):
                code, message = _status(error)
                if code in (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED):
                    log.warning("refused: %s", message, extra={"peer": context.peer()})
            context.abort(code, message[:1500])  # it travels as a header
        finally:
            self._calls.discard(call)
            call.release()
            if has_thread:
                self._threads[kind].release()
            if kind != "probe":
                RPC_SECONDS.labels(name, code.name).observe(time.monotonic() - began)

    def _check_calls(self) -> None:
        while True:
            time.sleep(CHECK_EVERY_S)
            for call in self._calls.copy():
                call.check(self._settings.idle_limit_s)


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
