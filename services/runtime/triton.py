"""The models that Triton serves, as a `Library`."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tritonclient import grpc as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from bornage.errors import ModelError
from bornage.models.card import NETWORK_FILE, SHIPPED, Card
from bornage.models.engine import INPUT, Folder, Library, Session, check_ends
from bornage_services.repository import CARD_PARAMETER, CROPS, served_name
from bornage_services.runtime.patience import OutageError
from bornage_services.settings import ServiceSettings

ANSWER_S, INFERENCE_S = 10, 300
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
    def __init__(self, settings: ServiceSettings) -> None:
        self.client = triton.InferenceServerClient(settings.triton, channel_args=_CHANNEL)
        self._usual = settings.models
        self.fitting: set[tuple[str, str]] = set()
        """The tasks and versions that have passed their trial."""

    def check_ready(self) -> None:
        try:
            if not self.client.is_server_ready(client_timeout=ANSWER_S):
                raise OutageError("Triton is not ready")
        except InferenceServerException as error:
            raise OutageError(f"Triton does not answer: {error.message()}") from error

    def library(self, versions: Mapping[str, str]) -> Library:
        """Take a new one for each task: a Triton that was restarted may have other models."""
        wanted = {**self._usual, **versions}

        @cache
        def served(task: str) -> _Served:
            version = wanted.get(task)
            for name in dict.fromkeys((served_name(task), served_name(task, version))):
                if config := self.configuration(name):
                    model = _Served(self, config, task)
                    if version in (None, model.card.version):
                        return model
            self.check_ready()
            which = f"version {version} of {task}" if version else f"a model for {task}"
            raise ModelError(f"Triton does not serve {which}: add it with `bornage repository --models`")

        return served

    def configuration(self, name: str) -> Any:
        try:
            return self.client.get_model_config(name, client_timeout=ANSWER_S).config
        except InferenceServerException as error:
            if "unknown model" in error.message():
                return None
            raise OutageError(f"Triton does not answer: {error.message()}") from error


class _Served:
    def __init__(self, server: Triton, config: Any, task: str) -> None:
        self._server, self._config = server, config
        try:
            self.card = Card(**json.loads(config.parameters[CARD_PARAMETER].string_value))
        except (ValueError, TypeError) as error:
            raise ModelError(f"{self} has no card: write it with `bornage repository`") from error
        if self.card.task != task:
            raise ModelError(f"{self} is a model for {self.card.task}, not for {task}")

    def __str__(self) -> str:
        return f"Triton's model {self._config.name}"

    def session(self, file: str, *ends: str) -> Session:
        card, config = self.card, self._config
        if file != NETWORK_FILE:
            config = self._server.configuration(served_name(card.task, card.version, file))
        present = [each.name for each in (*config.input, *config.output)] if config else []
        check_ends(self, card.task, ends, present)
        session = _Remote(self._server.client, config)
        if card.method == "network" and (card.task, card.version) not in self._server.fitting:
            self._try(session, [end for end in ends if end != INPUT])
            self._server.fitting.add((card.task, card.version))
        return session

    def _try(self, session: Session, outputs: list[str]) -> None:
        """Its answers must have the shapes of the shipped model's, if there is one."""
        if not (SHIPPED / self.card.task).is_dir():
            return
        shipped = Folder(SHIPPED / self.card.task).session(NETWORK_FILE)
        trial = {INPUT: np.zeros((2, *CROPS.get(self.card.task, TRIAL_SHAPE)), np.uint8)}
        try:
            answers = session.run(outputs, trial)
        except InferenceServerException as error:
            self._server.check_ready()
            raise ModelError(f"{self} is no model for {self.card.task}: {error.message()}") from error
        for name, found, due in zip(outputs, answers, shipped.run(outputs, trial), strict=True):
            if (found.shape, found.dtype) != (due.shape, due.dtype):
                raise ModelError(
                    f"{self} is no model for {self.card.task}: "
                    f"its {name} is {found.dtype} {found.shape}, not {due.dtype} {due.shape}"
                )


class _Remote:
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
        answer = self._client.infer(self._name, given, outputs=asked, client_timeout=INFERENCE_S)
        return [answer.as_numpy(name) for name in outputs]
