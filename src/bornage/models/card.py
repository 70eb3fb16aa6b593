"""A model folder, and the card that says what is in it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bornage.errors import ModelError

CARD_FILE = "card.json"
NETWORK_FILE = "model.onnx"
CHECKPOINT_FILE = "weights.safetensors"
STATE_FILE = "training.safetensors"
CARD_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Card:
    task: str
    version: str
    """The start of the SHA-256 of the network file."""
    classes: list[str]
    working_resolution: str
    training_data: str
    licence: str
    command: str
    format_version: int = CARD_VERSION
    method: str = "network"
    """How the model does its task, where there are several ways."""
    options: dict[str, Any] = field(default_factory=dict)
    """What that method must know to use the model."""

    def __post_init__(self) -> None:
        texts = (self.task, self.version, self.method, *self.classes)
        if not (isinstance(self.classes, list) and all(isinstance(text, str) for text in texts)):
            raise TypeError("its task, version and method are texts, and its classes a list of texts")
        if not isinstance(self.options, dict):
            raise TypeError("its options are names with their values")

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


def version_of(*networks: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in networks)).hexdigest()[:12]


def read_card(folder: Path) -> Card:
    try:
        fields = json.loads((folder / CARD_FILE).read_bytes())
        if fields["format_version"] > CARD_VERSION:
            raise ModelError(f"{folder} was made by a later release of bornage: upgrade to use it")
        return Card(**fields)
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise ModelError(f"{folder / CARD_FILE} is not a readable model card: {error}") from error


def model_folders(models: Path) -> list[Path]:
    """`models` is a model folder, or a folder of them."""
    folders = [card.parent for card in (*models.glob(CARD_FILE), *sorted(models.glob(f"*/{CARD_FILE}")))]
    has_easyocr = any((*models.glob("*.pth"), *models.glob("easyocr/*.pth")))  # its models have no card
    if not (folders or has_easyocr):
        raise ModelError(f"{models} holds no model: a model folder has a {CARD_FILE} and a {NETWORK_FILE}")
    return folders


def find_model(task: str, models: Path | None = None) -> Path:
    """The folder of the model for a task: the one in `models` if there is one, else the shipped one."""
    if models is None:
        return SHIPPED / task
    fitting = [folder for folder in model_folders(models) if read_card(folder).task == task]
    if len(fitting) > 1:
        raise ModelError(f"{models} holds {len(fitting)} models for {task}: name the folder of one")
    return fitting[0] if fitting else SHIPPED / task
