"""Tells a picture's format from its first bytes, and checks or repairs what its decoder would get wrong."""

import re
import zlib
from pathlib import Path
from typing import BinaryIO

from bornage.errors import ScanError

SIGNATURES = {
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"\0\0\0.ftyp(....){0,8}avi[fs]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0....[\x0c-\x7c]\0\0\0",
    "PDF": rb"(\xef\xbb\xbf)?\s*%PDF-",
}
"""The formats that are read. None of them can make its decoder open another file or a server."""
OTHER_SIGNATURES = {
    "HEIC": rb"\0\0\0.ftyp(hei[cxms]|hevc|mif1)",
    "DjVu": rb"AT&TFORM",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "MrSID": rb"msid",
    "ECW": rb"e[\x02\x03][\x00-\x08]",
    "Photoshop": rb"8BPS\0[\x01\x02]",
    "ERDAS Imagine": rb"EHFA_HEADER_TAG",
    "Netpbm": rb"P[1-6]\s+(#|\d+\s+\d)",
    "PostScript": rb"%!PS|\xc5\xd0\xd3\xc6",
    "GDAL VRT": rb"\s*<VRTDataset",
}
"""The formats of pictures that are not read, so that a message can name them."""
FORMAT_NAMES = f"{', '.join([*SIGNATURES][:-1])} or {[*SIGNATURES][-1]}"
HEAD_BYTES = 64
TAIL_BYTES = 2**16
"""Where the end mark is sought; some programs append notes after it."""
PNG_SIGNATURE_BYTES = 8

JPEG_HEADER_BYTES = 2**22
"""Colour profiles and previews make a header long, but not this long."""
JPEG_START, JPEG_END, JPEG_SCAN, JPEG_JFIF = b"\xff\xd8", b"\xff\xd9", 0xDA, 0xE0
JPEG_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
JPEG_SEQUENTIAL_SCAN = b"\0\x3f\0"
"""The last three bytes of a sequential scan's header, which say that it holds all 64 coefficients whole."""
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")


def format_of(head: bytes) -> str | None:
    """Return the name of the picture format that begins with these `HEAD_BYTES`, whether read or not."""
    signatures = SIGNATURES | OTHER_SIGNATURES
    return next((name for name, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)


def scan_format(file: Path) -> str:
    """Return a file's key in `SIGNATURES`, or raise a `ScanError` if it has none or is cut short."""
    try:
        if not file.is_file():
            raise ScanError(f"{file}: {'not a regular file' if file.exists() else 'no such file'}")
        with file.open("rb") as stream:
            head, tail = stream.read(HEAD_BYTES), _tail(stream)
    except OSError as error:
        raise ScanError(f"{file}: cannot read the file: {error.strerror}") from error
    if not head:
        raise ScanError(f"{file}: the file is empty")
    if (name := format_of(head)) not in SIGNATURES:
        advice = f"; save this {name} picture as one of them" if name else ""
        raise ScanError(f"{file}: not a {FORMAT_NAMES} file{advice}")
    if _lacks_end(name, tail):
        raise damaged(file, "it has no end mark")
    return name


def damaged(path: Path, detail: object) -> ScanError:
    """Return the error for a file that a decoder has failed on."""
    return ScanError(f"{path}: the file is damaged or cut short ({' '.join(str(detail).split())})")


def check_png(path: Path) -> None:
    """Check a PNG's checksums. When GDAL reads one in one piece, it silently fills in what is damaged."""
    content, start = path.read_bytes(), PNG_SIGNATURE_BYTES
    while (kind := content[start + 4 : start + 8]) != b"IEND":
        end = start + 8 + int.from_bytes(content[start : start + 4])
        stated = content[end : end + 4]
        is_ancillary = kind.isalpha() and kind[:1].islower()  # its sum says nothing of the picture
        if not is_ancillary and not (kind and stated == zlib.crc32(content[start + 4 : end]).to_bytes(4)):
            raise damaged(path, "a checksum is wrong")
        start = end + 4


def repaired_jpeg(stream: BinaryIO) -> bytes | None:
    """Return a JPEG without the quirks that cost no pixel, or None if it has none.

    Phones and scanners leave bytes between segments, write a wrong JFIF version or wrong scan parameters,
    and omit the end mark. libjpeg reports only its first warning, so to tolerate these would hide any real
    damage after them.
    """
    head, segments, end = stream.read(JPEG_HEADER_BYTES), [JPEG_START], len(JPEG_START)
    while segments[-1][1] != JPEG_SCAN:
        if not (marker := _JPEG_MARKER.search(head, end)):
            return None
        end = marker.end() + max(2, int.from_bytes(head[marker.end() : marker.end() + 2]))
        segments.append(head[marker.start() : end])
    for index, segment in enumerate(segments):
        if segment[1] == JPEG_JFIF and segment[4:9] == b"JFIF\0":
            segments[index] = segment[:9] + b"\1" + segment[10:]
    end_mark = b""
    if any(segment[1] in JPEG_SEQUENTIAL_FRAMES for segment in segments):
        segments[-1] = segments[-1][:-3] + JPEG_SEQUENTIAL_SCAN
        # Without its last scans a progressive JPEG would only be blurred, so it must have its own end mark.
        end_mark = b"" if JPEG_END in _tail(stream, end) else JPEG_END
    if (header := b"".join(segments)) == head[:end] and not end_mark:
        return None
    stream.seek(end)
    return header + stream.read() + end_mark


def _tail(stream: BinaryIO, start: int = 0) -> bytes:
    stream.seek(max(start, stream.seek(0, 2) - TAIL_BYTES))
    return stream.read()


def _lacks_end(name: str, tail: bytes) -> bool:
    """Return whether a file broke off. It may have its full length in zeros, which JPEG 2000 would read."""
    if name == "JPEG 2000":
        return tail.endswith(bytes(256)) and JPEG_END not in tail
    return {"PNG": b"IEND", "PDF": b"%%EOF"}.get(name, b"") not in tail
