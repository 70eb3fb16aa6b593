"""Chooses a detector by the card of its model."""

from pathlib import Path

from bornage.detection import network
from bornage.detection.symbols import TASK, Detector
from bornage.models.engine import OnnxNetwork


def load_detector(models: Path | None = None) -> Detector:
    """A model for symbols that the folder `models` holds takes the place of the shipped one."""
    return network.NetworkDetector(OnnxNetwork(TASK, network.OUTPUTS, models))
