"""Builds the plugin's ZIP: `python qgis/build.py OUTPUT.zip`, in an environment that has bornage.

The parameters of the Processing algorithms are taken from the commands, so that each is declared once.
"""

import inspect
import json
import sys
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from bornage.cli.export import export
from bornage.cli.rebuild import rebuild
from bornage.cli.vectorize import vectorize

PACKAGE = Path(__file__).with_name("bornage_qgis")
KINDS = {
    "vectorize.scans": "scans",
    "export.scans": "new folder",
    "points": "new folder",
    "output": "new file",
    "report": "new file",
    "crs": "crs",
    **dict.fromkeys(("models", "scan_folder"), "folder"),
    **dict.fromkeys(("areas", "survey", "land_cover", "reference"), "layer"),
}
"""The kind of each parameter whose type does not tell it."""


def described(command: Callable[..., None]) -> dict[str, Any]:
    """Return a command's summary, and the name, kind, default and help of each of its parameters."""
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        declared, info = get_args(parameter.annotation)
        if get_origin(declared) in (Union, UnionType):
            [declared] = set(get_args(declared)) - {NoneType}
        kind = {Literal: "choice", list: "texts"}.get(get_origin(declared)) or declared.__name__.lower()
        is_required = parameter.default is parameter.empty
        parameters.append(
            {
                "name": name,
                "kind": KINDS.get(f"{command.__name__}.{name}") or KINDS.get(name, kind),
                "help": info.help,
                "choices": get_args(declared) if kind == "choice" else (),
                "default": None if is_required else parameter.default,
                "is_required": is_required,
                "is_positional": type(info).__name__ == "ArgumentInfo",
            }
        )
    return {"summary": command.__doc__, "parameters": parameters}


def build(output: Path) -> None:
    """Write the ZIP that QGIS installs."""
    output.parent.mkdir(parents=True, exist_ok=True)
    commands = {each.__name__: described(each) for each in (vectorize, rebuild, export)}
    files = {each.name: each.read_text("utf-8") for each in sorted(PACKAGE.iterdir()) if each.is_file()}
    files["metadata.txt"] += f"version={version('bornage')}\n"
    files["commands.json"] = json.dumps(commands, indent=1)
    files["LICENSE"] = (PACKAGE.parents[1] / "LICENSE").read_text("utf-8")
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"{PACKAGE.name}/{name}", text)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
