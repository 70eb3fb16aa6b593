"""Shapefiles, and what their limits do to field names and long text."""

import re
import struct
from itertools import chain, count
from pathlib import Path

from geopandas import GeoDataFrame
from pandas.api.types import infer_dtype

from bornage.output.ogr import write_table

SHORT_NAMES = {
    "parcel_number": "parcel_no",
    "second_number": "second_no",
    "building_number": "bldg_no",
    "Punktzeichen": "Punktzeich",
    "undetermined": "undeterm",
    "georeference": "georef",
    "residuals_px": "resid_px",
    "format_version": "format_ver",
    "register_area_m2": "reg_m2",
    "register_check": "reg_check",
    "register_decided": "reg_decide",
    "agreeing_share": "agreeing",
}
"""For the fields whose names are longer than the 10 characters that the format allows."""

MAX_NAME_BYTES = 10
MAX_TEXT_BYTES = 254
"""The format's widest text field."""

_ELLIPSIS = "…"
_HEADER_BYTES = 32
_DBF_END = b"\x1a"


def companions(file: Path) -> list[Path]:
    """Return the parts that we write, then the indexes and CRS that a GIS adds and would go on trusting."""
    return [file.with_suffix(end) for end in (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")]


def write(name: str, layer: GeoDataFrame, file: Path, geometry_type: str) -> None:
    """Write one layer, with its names and texts cut to what the format holds."""
    layer = layer.copy()
    for field, texts in layer.select_dtypes(["string", "object"]).items():
        if infer_dtype(texts) == "string":  # before pandas 3, text may have the type object
            layer[field] = texts.map(_shortened, na_action="ignore").astype("string")
    write_table(
        layer.rename(columns=_short_names(layer)),
        file,
        driver="ESRI Shapefile",
        geometry_type=geometry_type,
        encoding="UTF-8",
    )
    # GDAL does not report a failure to write the last block of a part.
    parts = [part for part in (file, *companions(file)) if part.exists()]
    if not all(map(_is_whole, parts)):
        raise OSError("the disk may be full (a file was cut short)")


def _short_names(layer: GeoDataFrame) -> dict[str, str]:
    """A user's own fields are cut short, and numbered where that makes two alike."""
    names: dict[str, str] = {}
    for field in layer.columns:
        stem = re.sub(r"\W", "_", SHORT_NAMES.get(field, field)).encode()
        taken = {name.casefold() for name in names.values()}
        ends = chain([""], (f"_{number}" for number in count(2)))
        tries = (stem[: MAX_NAME_BYTES - len(end)].decode(errors="ignore") + end for end in ends)
        names[field] = next(name for name in tries if name.casefold() not in taken)
    return names


def _is_whole(part: Path) -> bool:
    """Return whether a part is as long as its header says."""
    size = part.stat().st_size
    if part.suffix in (".prj", ".cpg"):
        return size > 0
    if size < _HEADER_BYTES:
        return False
    with part.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    if part.suffix == ".dbf":
        records, first_record_at, record_bytes = struct.unpack_from("<IHH", header, 4)
        return bool(size == first_record_at + records * record_bytes + len(_DBF_END))
    return size == 2 * int.from_bytes(header[24:28], "big")


def _shortened(text: str) -> str:
    encoded = text.encode()
    if len(encoded) <= MAX_TEXT_BYTES:
        return text
    return encoded[: MAX_TEXT_BYTES - len(_ELLIPSIS.encode())].decode(errors="ignore") + _ELLIPSIS
