"""Chooses a detector by the card of its model."""

from pathlib import Path

from bornage.detection import network
from bornage.detection.symbols import TASK, Detector
from bornage.errors import ModelError, SettingsError
from bornage.models.card import find_model, read_card
from bornage.models.engine import OnnxNetwork


def load_detector(models: Path | None = None, *, surveyed: bool = False) -> Detector:
    """A model for symbols that the folder `models` holds takes the place of the shipped one.

    `surveyed` says that the job has a survey, which the hog method cannot do without.
    """
    folder = find_model(TASK, models)
    match read_card(folder).method:
        case "network":
            return network.NetworkDetector(OnnxNetwork(TASK, network.OUTPUTS, folder))
        case "maskrcnn":
            from bornage.detection import maskrcnn

            return maskrcnn.MaskDetector(OnnxNetwork(TASK, maskrcnn.OUTPUTS, folder))
        case "hog":
            from bornage.detection.hog import HogDetector

            if not surveyed:
                raise SettingsError(
                    f"the model in {folder} classifies survey points and finds none itself: give --survey"
                )
            return HogDetector(folder)
        case method:
            raise ModelError(f"{folder} needs the method {method!r}, which this release of bornage lacks")
