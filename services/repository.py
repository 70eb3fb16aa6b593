"""Model folders as a repository for Triton. Each configuration carries its model's card."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from bornage.errors import ModelError, OutputError
from bornage.models.card import NETWORK_FILE, SHIPPED, Card, model_folders, read_card
from bornage.models.classifier import CLASSIFIER
from bornage.models.engine import open_session
from bornage.ocr import crops, reader

CARD_PARAMETER = "card"
UNBATCHED_METHODS = ("maskrcnn", "hog")
"""Their outputs have no row for each picture."""
CROPS_IN_A_BATCH, TILES_IN_A_BATCH = 256, 2
"""A tile takes about 250 MB in a network."""
CROPS = {reader.TASK: (crops.CROP_ROWS, crops.CROP_COLUMNS, 3)}
"""The sizes of the inputs that are fixed, though their networks do not say so."""
_TYPES = {"float": "FP32", "double": "FP64", "float16": "FP16"}


def served_name(task: str, version: str, file: str = NETWORK_FILE) -> str:
    """With the version in it, no call can reach other weights, whichever Triton takes it."""
    name = "-".join(filter(None, (task, version, None if file == NETWORK_FILE else PurePath(file).stem)))
    if not re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII):
        raise ModelError(f"{task!r} and {version!r} name no model")
    return name


def write_repository(folder: Path, models: Path | None = None) -> list[str]:
    """Writes the shipped models and those in `models`, and gives their names. Others in `folder` stay."""
    names = []
    for source in (*model_folders(SHIPPED), *(model_folders(models) if models else ())):
        card = read_card(source)
        if card.method == CLASSIFIER:
            if source.parent == SHIPPED:
                continue  # the vectorization service runs it itself
            raise ModelError(f"{source} is a model for {card.task}: the cluster uses only the shipped one")
        for network in sorted(source.glob("*.onnx")):
            name = served_name(card.task, card.version, network.name)
            text, copy = configuration(name, card, network), folder / name / "1" / NETWORK_FILE
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                if not (copy.exists() and copy.samefile(network)):
                    shutil.copyfile(network, copy)
                (folder / name / "config.pbtxt").write_text(text, encoding="utf-8")
            except OSError as error:
                raise OutputError(f"cannot write {folder / name}: {error.strerror}") from error
            names.append(name)
    return names


def configuration(name: str, card: Card, network: Path) -> str:
    session = open_session(network, card.task)
    batched, (picture, *_) = card.method not in UNBATCHED_METHODS, session.get_inputs()
    shape = ["batch", *CROPS[card.task]] if card.task in CROPS else picture.shape
    is_crop = all(isinstance(side, int) for side in shape[1:])
    lines = [
        f'name: "{name}"',
        'backend: "onnxruntime"',
        f"max_batch_size: {(CROPS_IN_A_BATCH if is_crop else TILES_IN_A_BATCH) if batched else 0}",
        f"input {_end(picture, shape[batched:])}",
        *(f"output {_end(each, each.shape[batched:])}" for each in session.get_outputs()),
        *(["dynamic_batching { }"] if batched else []),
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
