"""Model folders as a repository for Triton. Each configuration carries its model's card."""

import json
import re
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from bornage.errors import ModelError, OutputError
from bornage.models.card import NETWORK_FILE, SHIPPED, Card, model_folders, read_card
from bornage.models.classifier import CLASSIFIER
from bornage.models.engine import open_session
from bornage.models.runtime import network_for
from bornage.ocr import crops, reader
from bornage.segmentation import layout
from bornage.settings import Device

CARD_PARAMETER = "card"
UNBATCHED_METHODS = ("maskrcnn", "hog", layout.METHOD)
"""Their outputs have no row for each picture, or would depend on the other pictures of a batch."""
CROPS_IN_A_BATCH, TILES_IN_A_BATCH = 256, {"cpu": 1, "cuda": 2}
"""A tile takes about 250 MB in a network, and on a CPU two of them are better run on two cores."""
HEURISTIC_SEARCH = 'parameters { key: "cudnn_conv_algo_search" value { string_value: "1" } }'
"""By default, cuDNN times every algorithm anew for each size of batch and tile."""
CROPS = {reader.TASK: (crops.CROP_ROWS, crops.CROP_COLUMNS, 3)}
"""The sizes of the inputs that are fixed, though their networks do not say so."""
_TYPES = {"float": "FP32", "double": "FP64", "float16": "FP16"}


def served_name(task: str, version: str, file: str = NETWORK_FILE) -> str:
    """Return a network's name on Triton. It holds the version, so that no call reaches other weights."""
    name = "-".join(filter(None, (task, version, None if file == NETWORK_FILE else PurePath(file).stem)))
    if not re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII):
        raise ModelError(f"{task!r} and {version!r} name no model")
    return name


def write_repository(
    folder: Path, models: Path | None = None, device: Device = "cpu", cores: int = 2
) -> list[str]:
    """Write the shipped models and those in `models`, and return their names. Others in `folder` stay."""
    names = []
    for source in (*model_folders(SHIPPED), *(model_folders(models) if models else ())):
        card = read_card(source)
        if card.method == CLASSIFIER:
            if source.parent == SHIPPED:
                continue  # the vectorization service runs it itself
            raise ModelError(f"{source} is a model for {card.task}: the cluster uses only the shipped one")
        for network in sorted(source.glob("*.onnx")):
            name = served_name(card.task, card.version, network.name)
            text, copy = configuration(name, card, network, device, cores), folder / name / "1" / NETWORK_FILE
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                served = network_for(network, device)
                content = served if isinstance(served, bytes) else served.read_bytes()
                if not (copy.exists() and copy.read_bytes() == content):
                    copy.unlink(missing_ok=True)  # it may be a link to the model's own file
                    copy.write_bytes(content)
                (folder / name / "config.pbtxt").write_text(text, encoding="utf-8")
            except OSError as error:
                raise OutputError(f"cannot write {folder / name}: {error.strerror}") from error
            names.append(name)
    return names


def configuration(name: str, card: Card, network: Path, device: Device, cores: int) -> str:
    """Return Triton's configuration of a network, which names its device so that Triton cannot fall back."""
    session = open_session(network, card.task)
    batched, (picture, *_) = card.method not in UNBATCHED_METHODS, session.get_inputs()
    shape = ["batch", *CROPS[card.task]] if card.task in CROPS else picture.shape
    is_crop = all(isinstance(side, int) for side in shape[1:])
    batch = CROPS_IN_A_BATCH if is_crop else TILES_IN_A_BATCH[device]
    on_gpu = ["instance_group { kind: KIND_GPU count: 1 }", HEURISTIC_SEARCH]
    lines = [
        f'name: "{name}"',
        'backend: "onnxruntime"',
        f"max_batch_size: {batch if batched else 0}",
        f"input {_end(picture, shape[batched:])}",
        *(f"output {_end(each, each.shape[batched:])}" for each in session.get_outputs()),
        *(["dynamic_batching { }"] if batched else []),
        *(on_gpu if device == "cuda" else [f"instance_group {{ kind: KIND_CPU count: {cores} }}"]),
        f'parameters {{ key: "{CARD_PARAMETER}" value {{ string_value: {_quoted(card)} }} }}',
    ]
    return "\n".join(lines) + "\n"


def _end(end: Any, shape: list[object]) -> str:
    kind = end.type.removeprefix("tensor(").removesuffix(")")
    dims = [side if isinstance(side, int) else -1 for side in shape]
    return f"{{ name: {json.dumps(end.name)} data_type: TYPE_{_TYPES.get(kind, kind.upper())} dims: {dims} }}"


def _quoted(card: Card) -> str:
    """Without its history, which no service needs. Text in ASCII is quoted alike in JSON and protobuf."""
    return json.dumps(json.dumps(asdict(card) | {"training_data": "", "command": ""}))
