"""The Fribourg study's light method, which classifies each survey point by HOG and colour features."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.feature import hog

from bornage.arrays import Bytes, Floats, Mask
from bornage.detection.symbols import TASK, Symbols, required_pixel_mm, symbols_from_categories
from bornage.errors import ModelError
from bornage.ingestion import Sheet, Tile
from bornage.layers.points import UNDETERMINED
from bornage.models.card import NETWORK_FILE
from bornage.models.engine import Models, open_model

WINDOW_MM = 4.5
"""The largest symbol on paper, which the study puts at 3.4 to 4.8 mm."""
COLOUR_FEATURES = (
    "red min",
    "red median",
    "green deviation",
    "green median",
    "blue min",
    "blue median",
    "blue max",
)
_NO_INK = (255, 255, 0, 255, 255, 255, 255)


@dataclass(frozen=True)
class HogSettings:
    """The settings of a histogram of oriented gradients."""

    image_px: int
    cell_px: int
    block_cells: int
    orientations: int

    def describe(self, windows: list[Bytes]) -> Floats:
        """Return a row of HOG features for each window."""
        greys = (cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (self.image_px,) * 2) for each in windows)
        cell, block = (self.cell_px,) * 2, (self.block_cells,) * 2
        return np.array([hog(grey, self.orientations, cell, block, "L2") for grey in greys], np.float32)

    @property
    def names(self) -> list[str]:
        """The name of the cell that each feature describes. Several blocks share a cell."""
        blocks = self.image_px // self.cell_px - self.block_cells + 1
        places = np.ndindex(blocks, blocks, self.block_cells, self.block_cells, self.orientations)
        return [f"gradients in row {top + y + 1}, column {left + x + 1}" for top, left, y, x, _ in places]


def windows_at(rgb: Bytes, xy: Floats, sheet: Sheet) -> list[Bytes]:
    """Cut the square around each point from a picture in working pixels, with the paper made white."""
    side_px = max(round(WINDOW_MM / required_pixel_mm(sheet)), 1)
    whitening = np.diag(255 / np.maximum(sheet.paper_rgb, 1))
    return [
        cv2.transform(cv2.getRectSubPix(rgb, (side_px, side_px), (x - 0.5, y - 0.5)), whitening)
        for x, y in xy.tolist()
    ]


def colour_features(windows: list[Bytes]) -> tuple[Floats, Mask]:
    """Return the `COLOUR_FEATURES` of the ink in each window, and whether it holds any ink."""
    inks = [window[_ink_mask(window)].T for window in windows]
    table = [_statistics(*ink) if ink.size else _NO_INK for ink in inks]
    return np.array(table, np.float32), np.array([ink.size > 0 for ink in inks])


def _ink_mask(window: Bytes) -> Mask:
    """Return which pixels are red, black or blue ink by the study's thresholds."""
    degrees, saturation, value = cv2.split(cv2.cvtColor(window / np.float32(255), cv2.COLOR_RGB2HSV))
    hue = degrees / 360
    red = (saturation > 0.15) & (value > 0.8) & (hue < 0.05)
    return np.asarray(red | ((value < 0.9) & ((hue < 0.2) | (hue > 0.45))))


def _statistics(red: Bytes, green: Bytes, blue: Bytes) -> Floats:
    middles = np.median([red, green, blue], axis=1)
    return np.array([red.min(), middles[0], green.std(), middles[1], blue.min(), middles[2], blue.max()])


INPUT, OUTPUT = "features", "label"
FILES = {"category": NETWORK_FILE, "shape": NETWORK_FILE, "colour": "colour.onnx"}
"""The single model is one classifier of categories, and the double model the other two."""
USUAL_MM = {"1": 1.8, "2": 1.45, "3": 2.5, "5": 0.73}
"""The median diameters of symbols in Fribourg, since this method measures none."""


class Classifier:
    """Gives each window a category with the ONNX classifiers of a model folder."""

    def __init__(self, models: Models) -> None:
        model = open_model(TASK, models)
        self.card = model.card
        try:
            self._gradients = HogSettings(**self.card.options["gradients"])
            self._labels: dict[str, list[str]] = self.card.options["labels"]
            self._sessions = {part: model.session(FILES[part], INPUT, OUTPUT) for part in self._labels}
        except (KeyError, TypeError) as error:
            raise ModelError(f"the card in {model} lacks the options of its method: {error}") from error

    def __call__(self, windows: list[Bytes]) -> list[str]:
        colours, inked = colour_features(windows)
        features = features_by_part(self._gradients.describe(windows), colours)
        answers = {
            part: [self._labels[part][each] for each in session.run([OUTPUT], {INPUT: features[part]})[0]]
            for part, session in self._sessions.items()
        }
        return categories_from(answers, inked, self.card.classes)


class HogDetector:
    """Classifies the picture around each survey point, and finds no symbols by itself."""

    searches = False

    def __init__(self, models: Models) -> None:
        self._classify = Classifier(models)
        self.version = f"hog {self._classify.card.version}"
        self._scores: dict[str, float] = self._classify.card.options.get("scores", {})

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        """Return a symbol on each survey point in the tile's core that is given a category."""
        xy = survey_px[((survey_px >= tile.box[:2]) & (survey_px < tile.box[2:])).all(axis=1)]
        if not len(xy):
            return Symbols()
        found = np.array(self._classify(windows_at(tile.rgb, xy - tile.box.grown(tile.halo_px)[:2], sheet)))
        xy, found = xy[found != UNDETERMINED], found[found != UNDETERMINED]
        diameters_px = np.array([USUAL_MM[name[0]] for name in found]) / required_pixel_mm(sheet)
        return symbols_from_categories(
            xy, found, diameters_px, np.array([self._scores.get(name, 1.0) for name in found])
        )


def features_by_part(gradients: Floats, colours: Floats) -> dict[str, Floats]:
    """Return the input features of the classifiers for category, shape and colour."""
    return {"category": np.hstack([gradients, colours]), "shape": gradients, "colour": colours}


def categories_from(
    answers: dict[str, list[str]], inked: Mask | Sequence[bool], known: Container[str]
) -> list[str]:
    """Return the categories that follow from the answers of a single model or a double one."""
    if "category" in answers:
        return answers["category"]
    return [
        _combine(shape, colour if ink else None, known)
        for shape, colour, ink in zip(answers["shape"], answers["colour"], inked, strict=True)
    ]


def _combine(shape: str, colour: str | None, known: Container[str]) -> str:
    """Combine a shape and a colour by the decision tree of the study's figure 14."""
    if UNDETERMINED in (shape, colour):
        return UNDETERMINED
    if shape == "5":
        return "5n"
    if colour is None:
        return UNDETERMINED
    pair = shape + colour
    return {"2r": "5n", "2n": "1n"}.get(pair, pair if pair in known else UNDETERMINED)
