"""Declares the options of a run."""

import math
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Literal, get_args

from bornage.errors import SettingsError

SMALLEST_SCALE = 1_000_000
RedNumbers = Literal["auto", "building", "parcel"]
OcrEngine = Literal["bornage", "easyocr"]
Markers = Literal["stone", "artificial"]
TransformKind = Literal["auto", "similarity", "affine", "projective", "polynomial2", "polynomial3", "spline"]
Device = Literal["cpu", "cuda"]
AFTER_TRACING = frozenset(
    {"register", "land_cover", "markers", "sheets", "areas", "red_numbers", "context", "scale", "survey"}
    | {"device", "reference", "adjust", "join", "gcps", "models", "recursive"}
)
"""The options that do not change a tracing, or only by what is read from their files."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings are the options of a run. Impossible values raise a `SettingsError`."""

    scale: int | None = None
    """The denominator of the plan's scale. With the dpi, it gives areas where there is no georeference.

    With `sheets`, it is for the scans that the table gives no scale.
    """
    dpi: float | None = None
    """The resolution of the scans, in place of what their files say."""
    crs: str | None = None
    """The CRS of a georeference that names none, or "none" to ignore any georeference."""
    gcps: str | Path | None = None
    """A file of control points, such as QGIS's `.points`, for a single scan."""
    transform: TransformKind = "auto"
    """The fit for given control points. "auto" takes the one that best predicts each from the rest."""
    reference: str | Path | None = None
    """Today's parcels, buildings or points, or an earlier result, on which unplaced sheets are found."""
    adjust: bool = True
    """Whether sheets may move within the residuals of their control points, to close their seams."""
    join: bool = False
    """Whether sheets that fit together are joined in the first one's pixels, if none can be placed."""
    zoom: float | None = None
    """Working pixels for each pixel of the scan, in place of what the width of its lines suggests."""
    models: str | Path | None = None
    """A model folder, or a folder of them, to use in place of the shipped ones."""
    register: str | Path | None = None
    """A CSV file or workbook that lists the valid parcel numbers."""
    survey: str | Path | None = None
    """The approximate border points: a file of points, lines or parcels, or a table of coordinates."""
    land_cover: str | Path | None = None
    """Today's buildings and still waters, whose survey points are seldom on the plan."""
    markers: Markers = "stone"
    """What the canton's markers are made of, which decides their Swiss name."""
    sheets: str | Path | None = None
    """A table that gives each scan its scale, commune and date."""
    areas: str | Path | None = None
    """A file of polygons that gives sheets their valid areas, in place of their limit lines."""
    red_numbers: RedNumbers = "auto"
    """Whether red numbers name buildings or are a second numbering. "auto" goes by where they lie."""
    ocr: OcrEngine = "bornage"
    context: bool = True
    """Whether the rest of a sheet, and the register, may choose among the readings of a number."""
    recursive: bool = False
    """Whether a folder stands for the scans of its sub-folders too."""
    device: Device = "cpu"
    """Where the networks run. "cuda" needs an NVIDIA GPU and onnxruntime-gpu."""

    @property
    def is_in_pixels(self) -> bool:
        """Whether every georeference is ignored, and none is searched for."""
        return (self.crs or "").strip().lower() == "none"

    def __post_init__(self) -> None:
        kinds = {"red_numbers": RedNumbers, "ocr": OcrEngine, "markers": Markers, "device": Device}
        kinds |= {"transform": TransformKind}
        for name, choices in kinds.items():
            if getattr(self, name) not in get_args(choices):
                raise SettingsError(
                    f"{name} is one of {', '.join(get_args(choices))}, not {getattr(self, name)!r}"
                )
        scale = self.scale
        if scale is not None and not (_is_positive(scale) and scale <= SMALLEST_SCALE and scale % 1 == 0):
            raise SettingsError(f"scale is a whole number such as 1250 for 1:1250, not {scale!r}")
        if self.land_cover and not self.survey:
            raise SettingsError("the land cover only classifies survey points: give --survey too")
        for name in ("dpi", "zoom"):
            if (value := getattr(self, name)) is not None and not _is_positive(value):
                raise SettingsError(f"{name} must be a number above 0, not {value!r}")


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
