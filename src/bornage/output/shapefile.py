"""Shapefiles, and what their limits do to field names and long text."""

import struct
from pathlib import Path

from geopandas import GeoDataFrame

from bornage.layers import SCHEMAS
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
}
"""For the fields whose names are longer than the 10 characters that the format allows."""

MAX_TEXT_BYTES = 254
"""The format's widest text field."""

_ELLIPSIS = "…"
_HEADER_BYTES = 32
_DBF_END = b"\x1a"


def companions(file: Path) -> list[Path]:
    """The parts that we write, then the indexes and CRS that a GIS adds and would go on trusting."""
    return [file.with_suffix(end) for end in (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")]


def write(name: str, layer: GeoDataFrame, file: Path) -> None:
    texts = layer.select_dtypes("string")
    cut = {field: texts[field].map(_shortened, na_action="ignore").astype("string") for field in texts}
    write_table(
        layer.assign(**cut).rename(columns=SHORT_NAMES),
        file,
        driver="ESRI Shapefile",
        geometry_type=SCHEMAS[name].geometry_type,
        encoding="UTF-8",
    )
    # GDAL does not report a failure to write the last block of a part.
    parts = [part for part in (file, *companions(file)) if part.exists()]
    if not all(map(_is_whole, parts)):
        raise OSError("the disk may be full (a file was cut short)")


def _is_whole(part: Path) -> bool:
    """Whether a part is as long as its header says."""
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
