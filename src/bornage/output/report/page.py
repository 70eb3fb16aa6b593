"""Assembles the report, streaming each scan's tiles into it."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from string import Template
from types import MappingProxyType
from typing import Any

from bornage.arguments import File
from bornage.errors import OutputError
from bornage.ingestion import Sheet, open_scan
from bornage.layers import Layers, concat_layers
from bornage.output import palette
from bornage.output.atomic import check_free, staged
from bornage.output.report.overlay import overlay
from bornage.output.report.pyramid import TILE_PX, Pyramid

PAGE_BUDGET_PX = 120e6
"""A page's sheets share so many scan pixels equally: a few tens of megabytes, which open in seconds."""

MOST_OTHER_SHEETS = 200
"""An update's page draws the vectors of the result's other sheets too, unless there are more than this."""

SUFFIXES = (".html", ".htm")
"""A browser shows nothing else as a page, and a slip of the hand cannot replace a scan or a result."""

_SCRIPTS = ("geometry", "viewport", "scans", "drawing", "panel", "details", "search", "review", "main")


def check_report_destination(path: File, *, overwrite: bool) -> None:
    """Raise now the `OutputError` that `write_report` would raise after the long work."""
    path = _page_path(path)
    check_free(path, [path], overwrite=overwrite)


def write_report(
    layers: Layers,
    sheets: Sequence[Sheet],
    path: File,
    *,
    overwrite: bool = False,
    failures: Mapping[str, str] = MappingProxyType({}),
) -> Path:
    """Write a page with `layers` drawn over the scans of `sheets`. `failures` maps scans to their causes."""
    with drafted_report(layers, sheets, path, overwrite=overwrite, failures=failures):
        return Path(path)


@contextmanager
def drafted_report(
    layers: Layers, sheets: Sequence[Sheet], path: File, *, overwrite: bool, failures: Mapping[str, str]
) -> Iterator[None]:
    """Write the page before the `with` block, and put it in place if that ends well."""
    path = _page_path(path)
    content = _content(concat_layers([layers]), sheets, failures)
    before, after = _asset("page.html").split("$data")
    with staged(path, [path], overwrite=overwrite) as draft:
        with draft.open("w", encoding="utf-8") as page:
            page.write(Template(before).substitute(style=_asset("page.css")))
            page.write(_json_block("report", content))
            for index, sheet in enumerate(sheets):
                page.writelines(_scan_blocks(sheet, index, PAGE_BUDGET_PX / len(sheets)))
            script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
            page.write(Template(after).substitute(script=script))
        yield


def _page_path(path: File) -> Path:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise OutputError(f"cannot write {path}: a report's name must end in .html")
    return Path(path)


def _content(layers: Layers, sheets: Sequence[Sheet], failures: Mapping[str, str]) -> dict[str, Any]:
    others = set(layers["sheets"]["sheet"].dropna()) - {sheet.name for sheet in sheets}
    omitted = others if len(others) > MOST_OTHER_SHEETS else set()
    shown = {name: layer[~layer["sheet"].isin(omitted)] for name, layer in layers.items()}
    notes = {"failures": list(failures.items()), "omitted": len(omitted)}
    return {**overlay(shown, sheets), **notes, "palette": _palette()}


def _palette() -> dict[str, Any]:
    return {
        "faces": palette.FACE_COLOURS,
        "faceOpacity": palette.FACE_OPACITY,
        "boundaries": palette.BOUNDARY_COLOURS,
        "points": {category: look._asdict() for category, look in palette.POINT_LOOKS.items()},
        "shift": palette.SHIFT_COLOUR,
        "sheet": palette.SHEET_COLOUR,
        "statuses": palette.STATUS_COLOURS,
        "unknown": palette.UNKNOWN_COLOUR,
        "halo": palette.HALO_COLOUR,
        "chosen": palette.CHOSEN_COLOUR,
    }


def _scan_blocks(sheet: Sheet, index: int, budget_px: float) -> Iterator[str]:
    """Yield a scan's tiles as inert elements, which the browser decodes only when they come into view."""
    with open_scan(sheet.source) as scan:
        pyramid = Pyramid.within(scan.width_px, scan.height_px, budget_px)
        for tile in pyramid.tiles(scan):
            name = f"tile-{index}-{tile.level}-{tile.column}-{tile.row}"
            yield f'<script type="text/plain" id="{name}">{b64encode(tile.jpeg).decode()}</script>\n'
    picture = {
        "width": pyramid.width_px,
        "height": pyramid.height_px,
        "shrink": pyramid.shrink,
        "levels": pyramid.levels,
        "tileSize": TILE_PX,
    }
    yield _json_block(f"scan-{index}", picture)


def _json_block(name: str, content: Mapping[str, Any]) -> str:
    # With no "<" in it, no file name or message can end the element.
    text = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>\n'


def _asset(name: str) -> str:
    return files("bornage.output.report").joinpath(name).read_text(encoding="utf-8")
