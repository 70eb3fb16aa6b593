"""The Processing algorithms. Each has the parameters of its command, which `commands.json` lists."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis import core
from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QProcess
from qgis.PyQt.QtGui import QIcon

from .command import HOW_TO_INSTALL, find_command, new_process, stop

ICON = str(Path(__file__).with_name("icon.svg"))
SOME_FAILED = 3
"""The command's exit status when the result is written but lacks a scan."""
POLL_MS = 100
PROMINENT = {
    "scale",
    "sheets",
    "register",
    "survey",
    "reference",
    "crs",
    "overwrite",
    "update",
    "scan_folder",
}
"""The optional inputs that the dialog shows at once. The others are under Advanced Parameters."""
GEOPACKAGE = "GeoPackage (*.gpkg)"
FORMATS = f"{GEOPACKAGE};;GeoJSON (*.geojson);;Shapefile (*.shp);;GeoParquet (*.parquet)"
Option = dict[str, Any]


class Provider(core.QgsProcessingProvider):
    """Holds the algorithms. `open_result` shows a result, where QGIS has a window."""

    def __init__(self, open_result: Callable[[Path], None] | None) -> None:
        super().__init__()
        self._open_result = open_result

    def id(self) -> str:
        return "bornage"

    def name(self) -> str:
        return "bornage"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def loadAlgorithms(self) -> None:
        commands = json.loads(Path(__file__).with_name("commands.json").read_text("utf-8"))
        for name, declared in commands.items():
            self.addAlgorithm(Command(name, declared, self._open_result))


class Command(core.QgsProcessingAlgorithm):
    """Runs one command of bornage, shows its progress and messages, and stops it on Cancel."""

    def __init__(self, name: str, declared: Option, open_result: Callable[[Path], None] | None) -> None:
        super().__init__()
        self._name, self._declared, self._open_result = name, declared, open_result
        self._to_open: Path | None = None

    def createInstance(self) -> Command:
        return Command(self._name, self._declared, self._open_result)

    def name(self) -> str:
        return self._name

    def displayName(self) -> str:
        return self._name.title()

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def shortHelpString(self) -> str:
        return str(self._declared["summary"])

    def initAlgorithm(self, _: object = None) -> None:
        for option in self._declared["parameters"]:
            parameter = self._parameter(option)
            parameter.setHelp(option["help"])
            if not (option["is_required"] or option["name"] in PROMINENT or parameter.isDestination()):
                parameter.setFlags(parameter.flags() | core.QgsProcessingParameterDefinition.FlagAdvanced)
            self.addParameter(parameter)
            if option["kind"] == "scans":
                folder = core.QgsProcessingParameterFile.Folder
                self.addParameter(
                    core.QgsProcessingParameterFile("FOLDER", "Or a folder of scans", folder, optional=True)
                )
        if self._name != "export":
            self.addParameter(core.QgsProcessingParameterBoolean("OPEN", "Open the result for review", False))

    def _parameter(self, option: Option) -> core.QgsProcessingParameterDefinition:
        name, kind, default = option["name"].upper(), option["kind"], option["default"]
        label, optional = option["name"].replace("_", " ").capitalize(), not option["is_required"]
        label = label.upper() if name in ("CRS", "DPI", "OCR", "GCPS") else label
        if kind == "scans":
            return core.QgsProcessingParameterMultipleLayers(
                name, label, core.QgsProcessing.TypeFile, optional=True
            )
        if kind == "new file":
            formats = "HTML (*.html)" if optional else GEOPACKAGE if self._name == "rebuild" else FORMATS
            return core.QgsProcessingParameterFileDestination(
                name, label, formats, None, optional, not optional
            )
        if kind == "new folder":
            return core.QgsProcessingParameterFolderDestination(name, label, None, True, False)
        if kind in ("path", "folder"):
            file = core.QgsProcessingParameterFile
            return file(name, label, file.Folder if kind == "folder" else file.File, optional=optional)
        if kind == "layer":
            return core.QgsProcessingParameterVectorLayer(
                name, label, [core.QgsProcessing.TypeVector], optional=True
            )
        if kind == "crs":
            return core.QgsProcessingParameterCrs(name, label, optional=True)
        if kind in ("int", "float"):
            number = core.QgsProcessingParameterNumber
            return number(name, label, number.Integer if kind == "int" else number.Double, default, True)
        if kind == "bool" and default is not None:
            return core.QgsProcessingParameterBoolean(name, f"{label}: {option['help']}"[:90], default)
        if kind in ("bool", "choice"):
            choices = option["choices"] or ["auto", "yes", "no"]
            return core.QgsProcessingParameterEnum(
                name, label, choices, False, default or "auto", False, True
            )
        return core.QgsProcessingParameterString(name, label, default, kind == "texts", True)

    def checkParameterValues(self, given: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        is_temporary = given.get("OUTPUT") == core.QgsProcessing.TEMPORARY_OUTPUT
        if is_temporary and self.parameterAsBoolean(given, "OPEN", context):
            return False, "Choose a file as the output: corrections in a temporary one would be lost."
        is_valid, message = super().checkParameterValues(given, context)
        return is_valid, message

    def processAlgorithm(
        self, given: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        if not (command := find_command()):
            raise QgsProcessingException(HOW_TO_INSTALL)
        flags, positional, outputs = [], [], {}
        for option in self._declared["parameters"]:
            name, flag = option["name"].upper(), option["name"].replace("_", "-")
            values = [each for each in self._values(option, given, context, feedback) if each != ""]
            if option["is_required"] and not values:
                raise QgsProcessingException(f"Give the parameter {name}.")
            if values and option["kind"].startswith("new"):
                outputs[name] = values[0]
            if option["is_positional"]:
                positional += values
            elif option["kind"] == "bool":
                flags += [f"--{'' if each else 'no-'}{flag}" for each in values if each != option["default"]]
            else:
                flags += [f"--{flag}={each}" for each in values if each != option["default"]]
        _run(command, [self._name, *flags, "--", *positional], feedback)
        if self.parameterAsBoolean(given, "OPEN", context) and outputs["OUTPUT"].lower().endswith(".gpkg"):
            self._to_open = Path(outputs["OUTPUT"])
        return outputs

    def postProcessAlgorithm(self, *_: object) -> dict[str, str]:
        """Open the result. Unlike the run, this is called in the thread of the window."""
        if self._to_open and self._open_result:
            self._open_result(self._to_open)
        return {}

    def _values(
        self,
        option: Option,
        given: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> list[Any]:
        """Return the values of a parameter, and none if it is not set."""
        name, kind = option["name"].upper(), option["kind"]
        if kind == "scans":
            files = self.parameterAsFileList(given, name, context) if given.get(name) else []
            return [*files, self.parameterAsFile(given, "FOLDER", context)]
        if given.get(name) in (None, "", core.NULL):
            return []
        if kind == "layer":
            return [self._layer_file(name, given, context, feedback)]
        if kind == "crs":
            crs = self.parameterAsCrs(given, name, context)
            typed = given[name] if isinstance(given[name], str) else ""  # such as "none"
            return [crs_text(crs) or typed]
        if kind == "bool" and option["default"] is None:
            return {"yes": [True], "no": [False]}.get(self.parameterAsString(given, name, context), [])
        if kind == "texts":
            return list(self.parameterAsString(given, name, context).splitlines())
        read: dict[str, Any] = {
            "bool": self.parameterAsBoolean,
            "int": self.parameterAsInt,
            "float": self.parameterAsDouble,
            "choice": self.parameterAsEnumString,
            "new file": self.parameterAsFileOutput,
            "new folder": self.parameterAsFileOutput,
        }
        return [(read.get(kind) or self.parameterAsString)(given, name, context)]

    def _layer_file(
        self, name: str, given: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> str:
        """Return a file for a vector parameter. A layer that is more or less than its file is saved first."""
        if isinstance(given[name], str) and Path(given[name].split("|layername=")[0]).is_file():
            return str(given[name])
        if not (layer := self.parameterAsVectorLayer(given, name, context)):
            raise QgsProcessingException(self.invalidSourceError(given, name))
        parts = core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        if layer.providerType() == "ogr" and not (layer.subsetString() or layer.isModified()):
            return str(parts["path"] + (f"|layername={parts['layerName']}" if parts.get("layerName") else ""))
        return str(
            core.QgsProcessingUtils.convertToCompatibleFormat(
                layer, False, name, [], "gpkg", context, feedback
            )
        )


def crs_text(crs: core.QgsCoordinateReferenceSystem) -> str:
    """Return a CRS as bornage reads it, or an empty text for none."""
    return str(crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt())


def _run(command: str, arguments: list[str], feedback: QgsProcessingFeedback) -> None:
    """Run the command to its end. It raises if that fails or is cancelled, so that a model stops too."""
    feedback.pushCommandInfo(shlex.join(["bornage", *arguments]))
    process, cause = new_process(command, *arguments), "bornage has ended unexpectedly"
    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    process.start()
    if not process.waitForStarted():
        raise QgsProcessingException(f"{command} could not be started: {process.errorString()}")
    stage = ""
    while process.state() != QProcess.ProcessState.NotRunning or process.canReadLine():
        if feedback.isCanceled():
            stop(process)
        if not process.canReadLine():
            process.waitForReadyRead(POLL_MS)
            continue
        line = bytes(process.readLine()).decode(errors="replace").rstrip()
        if line.startswith('{"stage"'):
            progress = json.loads(line)
            feedback.setProgress(100 * progress["done"])
            if stage != progress["stage"]:
                feedback.setProgressText(stage := progress["stage"])
        elif line.startswith("Error: "):
            cause = line.removeprefix("Error: ")
        else:
            (feedback.pushWarning if line.startswith("Left out: ") else feedback.pushInfo)(line)
    if process.exitStatus() != QProcess.ExitStatus.NormalExit or process.exitCode() not in (0, SOME_FAILED):
        raise QgsProcessingException("Cancelled." if feedback.isCanceled() else cause)
    feedback.setProgress(100)
