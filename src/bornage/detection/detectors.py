"""Chooses a detector by the card of its model."""

from bornage.detection import network
from bornage.detection.symbols import TASK, Detector
from bornage.errors import ModelError, SettingsError
from bornage.models.engine import Models, OnnxNetwork, open_model


def load_detector(models: Models = None, *, surveyed: bool = False) -> Detector:
    """Load the symbol detector in the folder `models`, or the shipped one if it holds none.

    `surveyed` says that the job has a survey, which the hog method cannot do without.
    """
    model = open_model(TASK, models)
    match model.card.method:
        case "network":
            return network.NetworkDetector(OnnxNetwork(TASK, network.OUTPUTS, models))
        case "maskrcnn":
            from bornage.detection import maskrcnn

            return maskrcnn.MaskDetector(OnnxNetwork(TASK, maskrcnn.OUTPUTS, models))
        case "hog":
            from bornage.detection.hog import HogDetector

            if not surveyed:
                raise SettingsError(
                    f"the model in {model} classifies survey points and finds none itself: give --survey"
                )
            return HogDetector(models)
        case method:
            raise ModelError(f"{model} needs the method {method!r}, which this release of bornage lacks")
