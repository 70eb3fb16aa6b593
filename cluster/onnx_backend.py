"""Lets a Triton that has only the Python backend serve ONNX models. NVIDIA's image has its own, in C++."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton  # type: ignore[import-not-found]  # it exists only in the server


class TritonPythonModel:
    """Runs one instance of a model, on one core."""

    def initialize(self, arguments: dict[str, str]) -> None:
        """Load the network that Triton names, and check it against its configuration."""
        config = json.loads(arguments["model_config"])
        self.batches = config["max_batch_size"] > 0
        self.inputs = [end["name"] for end in config["input"]]
        # As in bornage.models.engine, which this Python cannot import.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        path = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._check(config["input"] + config["output"])

    def _check(self, ends: list[dict[str, Any]]) -> None:
        """Refuses, as NVIDIA's backend does, a configuration that promises more than the network takes."""
        shapes = {end.name: end.shape for end in (*self.session.get_inputs(), *self.session.get_outputs())}
        for end in ends:
            name, promised = end["name"], [-1] * self.batches + end["dims"]
            if name not in shapes:
                raise ValueError(f"the network lacks {name}")
            sizes = [size if isinstance(size, int) else -1 for size in shapes[name]]
            if len(sizes) != len(promised) or any(
                a not in (-1, b) for a, b in zip(sizes, promised, strict=True)
            ):
                raise ValueError(
                    f"{name} has the shape {sizes} in the network, but {promised} in config.pbtxt"
                )

    def execute(self, requests: list[Any]) -> list[Any]:
        """Return the responses to some requests, which run as one batch if the model takes batches."""
        batches = [requests] if self.batches else [[request] for request in requests]
        return [response for batch in batches for response in self._run(batch)]

    def _run(self, requests: list[Any]) -> list[Any]:
        """Runs the network once. Triton batches only requests whose other dimensions agree."""
        parts = {
            name: [triton.get_input_tensor_by_name(request, name).as_numpy() for request in requests]
            for name in self.inputs
        }
        feed = {name: np.concatenate(part) if len(part) > 1 else part[0] for name, part in parts.items()}
        names = sorted({name for request in requests for name in request.requested_output_names()})
        outputs = self.session.run(names, feed)
        shares = [outputs]
        if len(requests) > 1:
            cuts = np.cumsum([len(part) for part in parts[self.inputs[0]][:-1]])
            shares = list(zip(*(np.split(output, cuts) for output in outputs), strict=True))
        return [triton.InferenceResponse(list(map(triton.Tensor, names, share))) for share in shares]
