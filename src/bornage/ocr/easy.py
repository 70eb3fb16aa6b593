"""EasyOCR, the engine of the Geneva study, with its settings. It reads digits that run from left to right."""

import importlib
import math
import threading
import warnings
from pathlib import Path

import numpy as np

from bornage.arrays import Floats
from bornage.errors import MissingExtraError, ModelError
from bornage.ingestion import Tile
from bornage.models.balance import balance
from bornage.ocr.alphabet import NUMBER
from bornage.ocr.crops import Frame
from bornage.ocr.finder import holds
from bornage.ocr.inks import ink_of
from bornage.ocr.labels import FOUND_SCORE, Label, Reading, label_at
from bornage.settings import Device

WEIGHT_FILES = ("craft_mlt_25k.pth", "english_g2.pth")
TEXT_THRESHOLD = 0.2
LINE_TOLERANCE = 0.9
"""These two are the study's. Its list of characters lacks the 0, and ours does not."""


class EasyEngine:
    """Finds and reads numbers with EasyOCR."""

    def __init__(self, models: Path | None = None, device: Device = "cpu") -> None:
        try:
            easyocr = importlib.import_module("easyocr")
        except ImportError as error:
            raise MissingExtraError(
                "the EasyOCR engine needs the extra `easyocr`: pip install 'bornage[easyocr]'"
            ) from error
        folder = str(_weights_folder(models, Path(easyocr.config.MODULE_PATH, "model")))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # it quantises its reader in a way that torch has deprecated
                self._reader = easyocr.Reader(
                    ["en"],
                    gpu=device == "cuda",
                    model_storage_directory=folder,
                    user_network_directory=folder,  # or it makes one in the home folder
                    download_enabled=False,
                    verbose=False,
                )
        except FileNotFoundError as error:
            raise ModelError(f"EasyOCR's weights in {folder} are damaged: {error}") from error
        self.version = f"easyocr {easyocr.__version__}"
        self._lock = threading.Lock()  # a call takes every core, and gigabytes of memory

    def read(self, tile: Tile, paper_rgb: tuple[int, int, int]) -> list[Label]:
        with self._lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*pin_memory")  # it asks for this even without a GPU
            found = self._reader.readtext(
                tile.rgb, allowlist="0123456789", text_threshold=TEXT_THRESHOLD, ycenter_ths=LINE_TOLERANCE
            )
        rgb, labels = balance(tile.rgb, paper_rgb), []
        for corners, text, confidence in found:
            if NUMBER.fullmatch(text):
                frame = _frame(np.array(corners, float))
                readings = (Reading(text, float(confidence), frame.angle_deg),)
                # The study keeps all that is read, so every label counts as found.
                score = FOUND_SCORE + (1 - FOUND_SCORE) * float(confidence)
                labels.append(
                    label_at(frame, tile.box.grown(tile.halo_px), ink_of(rgb, frame), readings, score)
                )
        return [label for label in labels if holds(tile.box, label.x, label.y)]


def _weights_folder(models: Path | None, usual: Path) -> Path:
    folders = [*((models / "easyocr", models) if models else ()), usual]
    for folder in folders:
        if all((folder / name).is_file() for name in WEIGHT_FILES):
            return folder
    raise ModelError(
        f"EasyOCR's weights are missing, and bornage downloads nothing: put {' and '.join(WEIGHT_FILES)}, "
        f"from EasyOCR's model hub, in {folders[0]}"
    )


def _frame(corners: Floats) -> Frame:
    """The corners run clockwise from the top left."""
    x, y = corners.mean(axis=0).tolist()
    along, down = corners[1] - corners[0], corners[3] - corners[0]
    return Frame(x, y, math.atan2(along[1], along[0]), max(math.hypot(*down), 1), math.hypot(*along))
