"""Chooses an engine by its name."""

from typing import get_args

from bornage.errors import ModelError
from bornage.models.engine import LocalModels, Models, OnnxNetwork, model_source
from bornage.ocr import finder, reader
from bornage.ocr.easy import EasyEngine
from bornage.ocr.labels import Engine
from bornage.ocr.native import NativeEngine
from bornage.settings import OcrEngine

ENGINES: tuple[str, ...] = get_args(OcrEngine)


def load_engine(name: str = "bornage", models: Models = None) -> Engine:
    """Return the engine of that name. Models in the folder `models` take the place of the shipped ones."""
    if name == "bornage":
        return NativeEngine(
            OnnxNetwork(finder.TASK, finder.OUTPUTS, models), OnnxNetwork(reader.TASK, reader.OUTPUTS, models)
        )
    if name == "easyocr":
        return (
            EasyEngine(local.folder, local.device)
            if isinstance(local := model_source(models), LocalModels)
            else EasyEngine()
        )
    raise ModelError(f"there is no OCR engine named {name!r}: choose {' or '.join(ENGINES)}")
