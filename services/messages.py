"""The library's sheets, tiles and findings as messages, and back without loss."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from bornage.arrays import Bytes, Floats
from bornage.detection import Symbols
from bornage.georeferencing.georeference import ControlPoint, Georeference, Mapping
from bornage.georeferencing.transforms import Polynomial, Projective, Spline, as_pairs
from bornage.ingestion import Sheet, Tile
from bornage.ingestion.zoom import TEXT_ZOOMS
from bornage.legend import Cover, Ink, SymbolKind
from bornage.ocr import Label, Reading
from bornage.segmentation import COVER_STRIDE, Layout, TileMaps
from bornage.tiling import ALIGNMENT_PX, Box
from bornage_services.errors import ServiceError
from bornage_services.v1 import sheets_pb2 as pb

LARGEST_TILE_PX, LARGEST_HALO_PX = 2048, 256
_SHEET = (
    *("name", "scan_width_px", "scan_height_px", "width_px", "height_px"),
    *("zoom", "dpi", "stroke_px", "paper_rgb", "scale", "text_zoom", "has_symbols", "quarter_turns"),
)
_MAPS = {
    **{"line": (1,), "pen": (1,), "ink": (COVER_STRIDE,), "hook": (COVER_STRIDE,)},
    **{"cover": (COVER_STRIDE, len(Cover)), "tint": (COVER_STRIDE, 3), "hues": (COVER_STRIDE, 2)},
    "arrows": (COVER_STRIDE, 2),
}
"""The stride of each, and its channels."""


def from_sheet(sheet: Sheet, survey_px: Floats, layout: Layout) -> pb.Sheet:
    """Return a sheet, with its survey points and its layout, as a message."""
    place, mapping = sheet.georeference, sheet.georeference.mapping
    return pb.Sheet(
        **{name: getattr(sheet, name) for name in _SHEET},
        source=str(sheet.source),
        georeference=pb.Georeference(
            crs=place.crs.srs if place.crs else None,
            method=place.method,
            coefficients=np.ravel(mapping.coefficients),
            order=mapping.order if isinstance(mapping, Polynomial) else 1,
            centre_px=mapping.centre,
            scale_px=mapping.scale,
            residuals_px=place.residuals_px,
            tilt=mapping.tilt if isinstance(mapping, Projective) else (),
            knots_px=np.ravel(mapping.knots) if isinstance(mapping, Spline) else (),
            points=[pb.ControlPoint(**point._asdict()) for point in place.points],
            fit=place.fit,
            note=place.note,
        ),
        outline_wkb=sheet.outline.wkb,
        survey_px=survey_px.ravel(),
        layout=pb.Layout(
            columns=layout.cover.shape[1],
            cover=layout.cover.tobytes(),
            model_version=layout.version,
            insets=np.ravel(layout.insets),
        ),
    )


def to_sheet(message: pb.Sheet) -> Sheet:
    """Return the sheet of a message.

    A sheet that states no georeference has none, and one with no outline is picture all over.
    """
    with _well_formed("sheet"):
        red, green, blue = message.paper_rgb
        size = (message.width_px, message.height_px)
        return Sheet(
            message.name,
            Path(message.source or message.name),
            message.scan_width_px or size[0],
            message.scan_height_px or size[1],
            *size,
            message.zoom or 1.0,
            message.dpi or None,
            message.stroke_px,
            (red, green, blue),
            _georeference(message.georeference) if message.HasField("georeference") else Georeference(),
            shapely.from_wkb(message.outline_wkb) if message.outline_wkb else shapely.box(0, 0, *size),
            message.scale or None,
            text_zoom=_text_zoom(message),
            has_symbols=message.has_symbols or not message.HasField("has_symbols"),
            quarter_turns=message.quarter_turns % 4,
        )


def _text_zoom(message: pb.Sheet) -> float:
    if (zoom := message.text_zoom or 1.0) not in TEXT_ZOOMS:
        raise ValueError(f"its text_zoom is none of {', '.join(map(str, TEXT_ZOOMS))}")
    return zoom


def to_layout(message: pb.Sheet) -> Layout | None:
    """Return the layout of a sheet, if it has one."""
    if not message.layout.cover:
        return None
    with _well_formed("layout"):
        cover = np.frombuffer(message.layout.cover, np.uint8).reshape(-1, message.layout.columns, len(Cover))
        insets = as_pairs(np.reshape(message.layout.insets, (-1, 2)))
        return Layout(cover, (message.width_px, message.height_px), message.layout.model_version, insets)


def to_survey(message: pb.Sheet) -> Floats:
    """Return the survey points of a sheet's message, in working pixels."""
    with _well_formed("survey"):
        return np.array(message.survey_px, float).reshape(-1, 2)


def _georeference(message: pb.Georeference) -> Georeference:
    shares, knots = (as_pairs(np.reshape(each, (-1, 2))) for each in (message.coefficients, message.knots_px))
    column, row = message.centre_px
    terms = (message.order + 1) * (message.order + 2) // 2 + len(knots)
    if len(shares) != terms or not message.scale_px > 0:
        raise ValueError("its polynomial does not fit its order")
    mapping: Mapping = Polynomial(shares, message.order, (column, row), message.scale_px)
    if knots:
        mapping = Spline(shares, knots, (column, row), message.scale_px)
    elif message.tilt:
        across, down = message.tilt
        mapping = Projective(shares, (across, down), (column, row), message.scale_px)
    points = tuple(ControlPoint(each.x_px, each.y_px, each.x, each.y, each.method) for each in message.points)
    crs, residuals_px = CRS(message.crs) if message.crs else None, tuple(message.residuals_px)
    return Georeference(crs, message.method, mapping, residuals_px, points, message.fit, message.note)


def from_tile(tile: Tile) -> pb.Tile:
    """Return a tile as a message."""
    blank = b"" if tile.blank is None else tile.blank.tobytes()
    return pb.Tile(
        box=pb.Box(**tile.box._asdict()), halo_px=tile.halo_px, rgb=tile.rgb.tobytes(), blank=blank
    )


def to_tile(message: pb.Tile) -> Tile:
    """Return the tile of a message, or raise if it is malformed."""
    with _well_formed("tile"):
        box, halo_px = _box(message.box), message.halo_px
        if not 0 <= halo_px <= LARGEST_HALO_PX or halo_px % ALIGNMENT_PX:
            raise ValueError(f"its halo must be a multiple of {ALIGNMENT_PX} up to {LARGEST_HALO_PX}")
        blank = _picture(message.blank, box, ALIGNMENT_PX) > 0 if message.blank else None
        return Tile(box, halo_px, _picture(message.rgb, box.grown(halo_px), 1, 3), blank)


def from_maps(maps: TileMaps, version: str) -> pb.TileMaps:
    """Return a tile's maps as a message."""
    pictures = {name: each.tobytes() for name in _MAPS if (each := getattr(maps, name)) is not None}
    return pb.TileMaps(box=pb.Box(**maps.box._asdict()), model_version=version, **pictures)


def to_maps(message: pb.TileMaps) -> TileMaps:
    """Return the maps of a message, or raise if they are malformed."""
    with _well_formed("maps"):
        box = _box(message.box)
        names = [name for name in _MAPS if name != "arrows" or message.arrows]
        return TileMaps(box, **{name: _picture(getattr(message, name), box, *_MAPS[name]) for name in names})


def from_labels(labels: Iterable[Label], version: str) -> pb.TileLabels:
    """Return a tile's labels as a message."""
    message = pb.TileLabels(model_version=version)
    for label in labels:
        message.labels.add(
            x_px=label.x,
            y_px=label.y,
            angle_deg=label.angle_deg,
            height_px=label.height_px,
            length_px=label.length_px,
            ink=label.ink + 1,
            readings=[vars(reading) for reading in label.readings],
            score=label.score,
        )
    return message


def to_labels(message: pb.TileLabels) -> list[Label]:
    """Return the labels of a message, or raise if they are malformed."""
    with _well_formed("labels"):
        return [
            Label(
                *(each.x_px, each.y_px, each.angle_deg, each.height_px, each.length_px),
                Ink(each.ink - 1),
                _readings(each.readings),
                each.score,
            )
            for each in message.labels
        ]


def _readings(messages: Sequence[pb.Reading]) -> tuple[Reading, ...]:
    if not messages:
        raise ValueError("one has no reading")
    return tuple(Reading(each.text, each.score, each.angle_deg, each.mirrored) for each in messages)


def from_symbols(symbols: Symbols, version: str, *, searched: bool) -> pb.TileSymbols:
    """Return a tile's symbols as a message."""
    message = pb.TileSymbols(surveyed=not searched, model_version=version)
    columns = (*symbols.xy.T, symbols.signs + 1, symbols.inks + 1, symbols.diameters_px, symbols.scores)
    for x, y, sign, ink, diameter_px, score in zip(*(each.tolist() for each in columns), strict=True):
        message.symbols.add(x_px=x, y_px=y, sign=sign, ink=ink, diameter_px=diameter_px, score=score)
    flags = zip(message.symbols, symbols.maybe_struck.tolist(), symbols.unsure_ink.tolist(), strict=True)
    for symbol, maybe_struck, unsure_ink in flags:
        symbol.maybe_struck, symbol.unsure_ink = maybe_struck, unsure_ink
    return message


def to_symbols(message: pb.TileSymbols) -> Symbols:
    """Return the symbols of a message, or raise if they are malformed."""
    found = message.symbols
    with _well_formed("symbols"):
        return Symbols(
            np.array([(each.x_px, each.y_px) for each in found], float).reshape(-1, 2),
            np.array([SymbolKind(each.sign - 1) for each in found], int),
            np.array([Ink(each.ink - 1) for each in found], int),
            np.array([each.diameter_px for each in found], float),
            np.array([each.score for each in found], float),
            np.array([each.maybe_struck for each in found], bool),
            np.array([each.unsure_ink for each in found], bool),
        )


def _box(message: pb.Box) -> Box:
    box = Box(message.left, message.top, message.right, message.bottom)
    if any(side < 0 or side % ALIGNMENT_PX for side in box) or not (
        0 < box.width <= LARGEST_TILE_PX and 0 < box.height <= LARGEST_TILE_PX
    ):
        raise ValueError(f"a box lies on multiples of {ALIGNMENT_PX}, up to {LARGEST_TILE_PX} apart")
    return box


def _picture(data: bytes, box: Box, stride: int, *channels: int) -> Bytes:
    return np.frombuffer(data, np.uint8).reshape(box.height // stride, box.width // stride, *channels)


@contextmanager
def _well_formed(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, CRSError, shapely.errors.ShapelyError) as error:
        raise ServiceError(f"malformed {what}: {error}") from error
