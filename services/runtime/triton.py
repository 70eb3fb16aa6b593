"""The models that Triton serves, as a `ModelSource`."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tritonclient import grpc as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from bornage.errors import ModelError
from bornage.models.card import NETWORK_FILE, SHIPPED, Card, model_folders, read_card
from bornage.models.classifier import CLASSIFIER
from bornage.models.engine import INPUT, ModelSource, OnnxModel, Session, check_ends
from bornage_services.repository import CARD_PARAMETER, CROPS, served_name
from bornage_services.runtime.retries import OutageError
from bornage_services.settings import ServiceSettings

ANSWER_S, INFERENCE_S = 10, 300
PODS_ASKED = 8
"""During a rollout, only some of Triton's pods have a model."""
TRIAL_SHAPE = (128, 128, 3)
_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.lb_policy_name", "round_robin"),  # over the pods of a headless Service
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.enable_http_proxy", 0),
]


class Triton:
    """Holds the connection to Triton."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.client = triton.InferenceServerClient(settings.triton, channel_args=_CHANNEL)
        shipped = list(map(read_card, model_folders(SHIPPED)))
        self._usual = {card.task: card.version for card in shipped} | settings.models
        self._classifiers = {card.task for card in shipped if card.method == CLASSIFIER}
        self._served = cache(partial(_ServedModel, self))

    def check_ready(self) -> None:
        """Raise an `OutageError` unless Triton is ready."""
        try:
            if not self.client.is_server_ready(client_timeout=ANSWER_S):
                raise OutageError("Triton is not ready")
        except InferenceServerException as error:
            raise OutageError(f"Triton does not answer: {error.message()}") from error

    def model_source(self, versions: Mapping[str, str]) -> ModelSource:
        """Return the served models: those of some versions, and the usual ones for the other tasks."""
        wanted = {**self._usual, **versions}

        def served(task: str) -> _ServedModel:
            if task in self._classifiers:
                raise ModelError(f"the cluster uses only the shipped {task}: leave yours out of --models")
            if not (version := wanted.get(task)):
                raise ModelError(f"there is no usual model for {task}: name one with --models")
            return self._served(task, version)

        return served

    def configuration(self, name: str) -> Any:
        """Return Triton's configuration of a model, or raise if it is not served."""
        try:
            return _from_any_pod(lambda: self.client.get_model_config(name, client_timeout=ANSWER_S).config)
        except InferenceServerException as error:
            if not _is_unknown(error):
                raise OutageError(f"Triton does not answer: {error.message()}") from error
            self.check_ready()
            raise ModelError(f"Triton does not serve {name}: add it with `bornage repository`") from error


class _ServedModel:
    def __init__(self, server: Triton, task: str, version: str) -> None:
        self._server, self._config = server, server.configuration(served_name(task, version))
        self._sessions: dict[tuple[str, ...], Session] = {}
        try:
            self.card = Card(**json.loads(self._config.parameters[CARD_PARAMETER].string_value))
        except (ValueError, TypeError) as error:
            raise ModelError(f"{self} has no card: write it with `bornage repository`") from error
        if (self.card.task, self.card.version) != (task, version):
            raise ModelError(f"{self} has the card of version {self.card.version} of {self.card.task}")

    def __str__(self) -> str:
        return f"Triton's model {self._config.name}"

    def session(self, file: str, *ends: str) -> Session:
        if (file, *ends) not in self._sessions:
            config = self._server.configuration(served_name(self.card.task, self.card.version, file))
            check_ends(self, self.card.task, ends, [each.name for each in (*config.input, *config.output)])
            session = _RemoteSession(self._server.client, config)
            if self.card.method == "network":
                self._try(session, [end for end in ends if end != INPUT])
            self._sessions[file, *ends] = session
        return self._sessions[file, *ends]

    def _try(self, session: Session, outputs: list[str]) -> None:
        """Its answers must have the shapes of the shipped model's, but for a channel for each class."""
        if not (SHIPPED / self.card.task).is_dir():
            return
        model = OnnxModel(SHIPPED / self.card.task)
        shipped, more_classes = model.session(NETWORK_FILE), len(self.card.classes) - len(model.card.classes)
        trial = {INPUT: np.zeros((2, *CROPS.get(self.card.task, TRIAL_SHAPE)), np.uint8)}
        try:
            answers = session.run(outputs, trial)
        except InferenceServerException as error:
            self._server.check_ready()
            raise ModelError(f"{self} is no model for {self.card.task}: {error.message()}") from error
        for name, found, due in zip(outputs, answers, shipped.run(outputs, trial), strict=True):
            shapes = due.shape, (len(due), due.shape[1] + more_classes, *due.shape[2:])
            if found.shape not in shapes or found.dtype != due.dtype:
                raise ModelError(
                    f"{self} is no model for {self.card.task}: "
                    f"its {name} is {found.dtype} {found.shape}, not {due.dtype} {due.shape}"
                )


class _RemoteSession:
    def __init__(self, client: Any, config: Any) -> None:
        self._client, self._name, self._most = client, config.name, config.max_batch_size

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]], /) -> list[NDArray[Any]]:
        count = len(next(iter(inputs.values())))
        if not 0 < self._most < count:
            return self._infer(outputs, inputs)
        parts = (
            self._infer(outputs, {name: rows[start : start + self._most] for name, rows in inputs.items()})
            for start in range(0, count, self._most)
        )
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    def _infer(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        given = [
            triton.InferInput(name, rows.shape, np_to_triton_dtype(rows.dtype)).set_data_from_numpy(rows)
            for name, rows in inputs.items()
        ]
        asked = [triton.InferRequestedOutput(name) for name in outputs]
        answer = _from_any_pod(
            partial(self._client.infer, self._name, given, outputs=asked, client_timeout=INFERENCE_S)
        )
        return [answer.as_numpy(name).copy() for name in outputs]  # callers may write, as into local answers


def _from_any_pod(call: Callable[[], Any]) -> Any:
    for _ in range(PODS_ASKED - 1):
        try:
            return call()
        except InferenceServerException as error:
            if not _is_unknown(error):
                raise
    return call()


def _is_unknown(error: InferenceServerException) -> bool:
    return "unknown model" in error.message()
