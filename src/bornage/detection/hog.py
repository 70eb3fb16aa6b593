"""The study's light method: classifies the picture around each survey point."""

from collections.abc import Container, Sequence

import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.detection.categories import categorised, pixel_mm
from bornage.detection.features import Gradients, colours_of, windows_at
from bornage.detection.symbols import TASK, Symbols
from bornage.errors import ModelError
from bornage.ingestion import Sheet, Tile
from bornage.layers.points import UNDETERMINED
from bornage.models.card import NETWORK_FILE
from bornage.models.engine import Models, open_model

INPUT, OUTPUT = "features", "label"
FILES = {"category": NETWORK_FILE, "shape": NETWORK_FILE, "colour": "colour.onnx"}
"""The single model is one classifier of categories, and the double model the other two."""
USUAL_MM = {"1": 1.8, "2": 1.45, "3": 2.5, "5": 0.73}
"""The median diameters in Fribourg, for a method that measures none."""


class Classifier:
    def __init__(self, models: Models) -> None:
        model = open_model(TASK, models)
        self.card = model.card
        try:
            self._gradients = Gradients(**self.card.options["gradients"])
            self._labels: dict[str, list[str]] = self.card.options["labels"]
            self._sessions = {part: model.session(FILES[part], INPUT, OUTPUT) for part in self._labels}
        except (KeyError, TypeError) as error:
            raise ModelError(f"the card in {model} lacks the options of its method: {error}") from error

    def __call__(self, windows: list[Bytes]) -> list[str]:
        colours, inked = colours_of(windows)
        features = features_by_part(self._gradients.describe(windows), colours)
        answers = {
            part: [self._labels[part][each] for each in session.run([OUTPUT], {INPUT: features[part]})[0]]
            for part, session in self._sessions.items()
        }
        return concluded(answers, inked, self.card.classes)


class HogDetector:
    searches = False

    def __init__(self, models: Models) -> None:
        self._classify = Classifier(models)
        self.version = f"hog {self._classify.card.version}"
        self._scores: dict[str, float] = self._classify.card.options.get("scores", {})

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        xy = survey_px[((survey_px >= tile.box[:2]) & (survey_px < tile.box[2:])).all(axis=1)]
        if not len(xy):
            return Symbols()
        found = np.array(self._classify(windows_at(tile.rgb, xy - tile.box.grown(tile.halo_px)[:2], sheet)))
        xy, found = xy[found != UNDETERMINED], found[found != UNDETERMINED]
        diameters_px = np.array([USUAL_MM[name[0]] for name in found]) / pixel_mm(sheet)
        return categorised(xy, found, diameters_px, np.array([self._scores.get(name, 1.0) for name in found]))


def features_by_part(gradients: Floats, colours: Floats) -> dict[str, Floats]:
    return {"category": np.hstack([gradients, colours]), "shape": gradients, "colour": colours}


def concluded(
    answers: dict[str, list[str]], inked: Mask | Sequence[bool], known: Container[str]
) -> list[str]:
    """The categories that follow from the answers of a single model or a double one."""
    if "category" in answers:
        return answers["category"]
    return [
        merged(shape, colour if ink else None, known)
        for shape, colour, ink in zip(answers["shape"], answers["colour"], inked, strict=True)
    ]


def merged(shape: str, colour: str | None, known: Container[str]) -> str:
    """The decision tree of the study's figure 14. A window with no ink has no colour."""
    if UNDETERMINED in (shape, colour):
        return UNDETERMINED
    if shape == "5":
        return "5n"
    if colour is None:
        return UNDETERMINED
    pair = shape + colour
    return {"2r": "5n", "2n": "1n"}.get(pair, pair if pair in known else UNDETERMINED)
