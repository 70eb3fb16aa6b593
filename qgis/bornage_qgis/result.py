"""A result that is open in QGIS: its layers over its scans, and the steps that change it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis import core
from qgis.core import QgsExpression, QgsGeometry, QgsPointXY, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QPainter

from .command import Editor, Reply

PROTOCOL = 1
TOP_TO_BOTTOM = (
    *("review", "control_points", "labels", "border_points", "shifts", "boundaries", "buildings"),
    *("parcels", "sheets", "heatmap", "faces"),
)
UNCHECKED = ("review", "parcels", "heatmap", "shifts")
"""These layers start hidden, since their rings, numbers and squares would cover the handwriting."""
LABEL_DISTANCE_PX = 14
"""A number that was read is shown this many working pixels from the middle of the written one."""
RETRY_MS = 100
PATH_PROPERTY = "bornage/result"
SCAN_FOLDER_PROPERTY = "bornage/scan_folder"


class OpenResult(QObject):
    """Keeps a group of layers in step with a result. A project that has the group already keeps it."""

    described = pyqtSignal()
    """The sheets are known, or have moved."""
    changed = pyqtSignal(dict)
    """A step is saved, or has failed. It carries the reply."""
    told = pyqtSignal(str)
    scans_left = pyqtSignal(int)
    scan_missing = pyqtSignal(str)

    def __init__(self, path: Path, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self.path, self.canvas, self.editor = path, canvas, Editor(path)
        self.sheets: dict[str, Reply] = {}
        self.classes: list[str] = []
        self.crs = core.QgsCoordinateReferenceSystem()
        self.shown_sheet: str | None = None
        """The one sheet that is shown, of several that have no georeference and lie on top of each other."""
        self._layer_ids: dict[str, str] = {}
        self._scan_writer = Editor(path)  # a scan takes seconds, for which no step should wait
        self._scans_due: set[str] = set()
        self._scan_opacity = 1.0
        self._is_stepping = False
        self._rebuild = QTimer(self)
        self._rebuild.setSingleShot(True)
        self._rebuild.timeout.connect(self._rebuild_saved)
        self._has_saved = False

    @property
    def is_busy(self) -> bool:
        """Whether a step or a reply is still to come."""
        return bool(self.editor.is_busy or self._rebuild.isActive())

    @property
    def is_writing_scans(self) -> bool:
        """Whether a scan is still to be placed."""
        return self._scan_writer.is_busy

    @property
    def is_placed(self) -> bool:
        """Whether any sheet has a georeference."""
        return any(each["is_placed"] for each in self.sheets.values())

    @property
    def group(self) -> core.QgsLayerTreeGroup | None:
        """The group that holds the layers, unless the user has removed it."""
        groups = QgsProject.instance().layerTreeRoot().findGroups(True)
        return next((each for each in groups if each.customProperty(PATH_PROPERTY) == str(self.path)), None)

    def layer(self, name: str) -> QgsVectorLayer | None:
        """Return a layer, unless the user has removed it."""
        return QgsProject.instance().mapLayer(self._layer_ids.get(name, ""))

    @property
    def layers(self) -> list[QgsVectorLayer]:
        """The vector layers that are still in the project."""
        return [layer for layer in map(self.layer, self._layer_ids) if layer is not None]

    def load(self) -> None:
        """Ask for the sheets, and then show the layers and the scans."""
        self.editor.ask("describe", self._show)

    def close(self) -> None:
        """End the processes, once the last step is saved. The layers stay in the project."""
        self._rebuild.stop()
        self._scan_writer.close()
        self.editor.close(finish=True)
        self._end_step()
        for layer in self.layers:
            layer.afterCommitChanges.disconnect(self._saved)
            layer.afterRollBack.disconnect(self._rebuild.start)
        self._layer_ids = {}

    def step(self, request: str, **arguments: Any) -> bool:
        """Send a request that changes the result, and return whether it was sent."""
        if self.editor.is_busy:
            return False
        if unsaved := [layer.name() for layer in self.layers if layer.isModified()]:
            self.told.emit(f"Save or discard your edits in {', '.join(unsaved)} first.")
            return False
        self.canvas.stopRendering()  # a reader would hold up the transaction
        self.canvas.freeze(True)
        self._is_stepping, self._has_saved = True, False
        self.editor.ask(request, self._stepped, **arguments)
        return True

    def nearest(self, name: str, place: QgsPointXY, reach: float) -> core.QgsFeature | None:
        """Return the feature of a layer that lies nearest to a place, if one is within reach."""
        point = QgsGeometry.fromPointXY(place)
        found = [(each.geometry().distance(point), each) for each in self.around(name, place, reach)]
        distance, feature = min(found, key=lambda each: each[0], default=(0, None))
        return feature if distance <= reach else None

    def around(self, name: str, place: QgsPointXY, reach: float) -> list[core.QgsFeature]:
        """Return the features of a layer whose boxes lie within reach of a place."""
        layer = self.layer(name)
        return [] if layer is None else list(layer.getFeatures(square(place, reach)))

    def to_map(self, box: QgsRectangle) -> QgsRectangle:
        """Return a box of the result in the coordinates of the map window."""
        return self.transform().transformBoundingBox(box)

    def from_map(self, place: QgsPointXY) -> QgsPointXY:
        """Return a place of the map window in the result's coordinates."""
        return self.transform().transform(place, core.QgsCoordinateTransform.ReverseTransform)

    def show_sheet(self, name: str | None) -> None:
        """Show only this sheet if several lie on top of each other, and otherwise all."""
        name = name if len(self.sheets) > 1 and not self.is_placed else None
        if name == self.shown_sheet or not (group := self.group):
            return
        self.shown_sheet = name
        for layer in self.layers:
            layer.setSubsetString(QgsExpression.createFieldEqualityExpression("sheet", name) if name else "")
            default = core.QgsDefaultValue(QgsExpression.quotedString(name) if name else "")
            layer.setDefaultValueDefinition(layer.fields().indexOf("sheet"), default)
        for node in _scans_of(group).findLayers():
            node.setItemVisibilityChecked(name in (None, node.name()))

    def toggle_vectors(self) -> None:
        """Hide the vector layers, or show them again."""
        if group := self.group:
            vectors = _vectors_of(group)
            vectors.setItemVisibilityChecked(not vectors.itemVisibilityChecked())

    def set_scan_opacity(self, opacity: float) -> None:
        """Set the opacity of the scans that are shown, and of those to come."""
        self._scan_opacity = opacity
        for node in _scans_of(self.group).findLayers() if self.group else ():
            node.layer().setOpacity(opacity)
            node.layer().triggerRepaint()

    def find_scans_in(self, folder: str) -> None:
        """Look for the scans in another folder, which the project remembers."""
        if group := self.group:
            group.setCustomProperty(SCAN_FOLDER_PROPERTY, folder)
            self._show_scans()

    def ask_scan(self, sheet: str, then: Callable[[Reply], None], *, in_pixels: bool = False) -> None:
        """Ask for a sheet's scan as a GeoTIFF. It is kept beside the result, where that may be written."""
        parent = (
            self.path.parent if os.access(self.path.parent, os.W_OK) else core.QgsProcessingUtils.tempFolder()
        )
        scan_folder = self.group and self.group.customProperty(SCAN_FOLDER_PROPERTY)
        folder = str(Path(parent, f".{self.path.name}.scans"))

        def answered(reply: Reply) -> None:
            then(reply)
            self._next_scan()

        self._scan_writer.ask(
            "scan", answered, sheet=sheet, folder=folder, scan_folder=scan_folder or None, in_pixels=in_pixels
        )

    def transform(self) -> core.QgsCoordinateTransform:
        """Return the transform from the result's coordinates to those of the map window."""
        return core.QgsCoordinateTransform(
            self.crs, self.canvas.mapSettings().destinationCrs(), QgsProject.instance()
        )

    def _show(self, reply: Reply) -> None:
        if "error" in reply or reply["protocol"] != PROTOCOL:
            self.told.emit(
                reply.get("error", "The plugin and the command are of different releases of bornage.")
            )
            return
        is_new, had_crs = not self.sheets, self.crs.isValid()
        self.sheets, self.classes = {each["name"]: each for each in reply["sheets"]}, reply["classes"]
        self.crs = core.QgsCoordinateReferenceSystem.fromWkt(reply["crs"] or "")
        project = QgsProject.instance()
        if not project.mapLayers() or (self.crs.isValid() and not (had_crs or project.crs().isValid())):
            project.setCrs(self.crs)
        if not (group := self.group):
            group = project.layerTreeRoot().insertGroup(0, self.path.stem)
            group.setCustomProperty(PATH_PROPERTY, str(self.path))
        for name in TOP_TO_BOTTOM:
            if name in reply["layers"] and name not in self._layer_ids:
                self._add_layer(name, _vectors_of(group))
        for layer in self.layers:
            layer.setCrs(self.crs)
        self._offset_labels()
        self.shown_sheet = "" if is_new else self.shown_sheet  # a saved project may show one sheet
        self.show_sheet(self.shown_sheet or next(iter(self.sheets)))
        self.described.emit()
        self._show_scans()

    def _add_layer(self, name: str, group: core.QgsLayerTreeGroup) -> None:
        loaded = (node.layer() for node in group.findLayers())
        layer = next(
            (each for each in loaded if each is not None and each.customProperty(PATH_PROPERTY) == name), None
        )
        if layer is None:
            options = QgsVectorLayer.LayerOptions()
            options.skipCrsValidation = True  # or QGIS may ask for the CRS of a result in pixels
            layer = QgsVectorLayer(f"{self.path}|layername={name}", name, "ogr", options)
            layer.setCrs(self.crs)
            layer.setCustomProperty(PATH_PROPERTY, name)
            if name in ("faces", "border_points"):
                layer.setBlendMode(QPainter.CompositionMode.CompositionMode_Multiply)  # ink stays as dark
            above = sum(each in self._layer_ids for each in TOP_TO_BOTTOM[: TOP_TO_BOTTOM.index(name)])
            QgsProject.instance().addMapLayer(layer, False)
            node = group.insertLayer(min(above, len(group.children())), layer)
            node.setItemVisibilityChecked(name not in UNCHECKED)
            node.setExpanded(False)
        layer.afterCommitChanges.connect(self._saved)
        layer.afterRollBack.connect(self._rebuild.start)
        self._layer_ids[name] = layer.id()

    def _offset_labels(self) -> None:
        """Have each number drawn beside the written one at any zoom, and nothing drawn upon it."""
        layer = self.layer("labels")
        if layer is None or not isinstance(layer.labeling(), core.QgsVectorLayerSimpleLabeling):
            return
        settings = layer.labeling().settings()
        settings.placement = core.QgsPalLayerSettings.AroundPoint
        settings.dist = LABEL_DISTANCE_PX * max(
            each["pixel"] for each in self.sheets.values() if each["is_placed"] == self.is_placed
        )
        settings.distUnits = core.QgsUnitTypes.RenderMapUnits
        layer.setLabeling(core.QgsVectorLayerSimpleLabeling(settings))
        if isinstance(layer.renderer(), core.QgsSingleSymbolRenderer):
            layer.renderer().symbol().setOpacity(0)

    def _show_scans(self) -> None:
        self._scans_due = {name for name, each in self.sheets.items() if each["is_placed"] == self.is_placed}
        for node in _scans_of(self.group).findLayers() if self.group else ():
            if node.name() not in self._scans_due:
                QgsProject.instance().removeMapLayer(node.layerId())
        self._next_scan()

    def _next_scan(self) -> None:
        """Ask for the scan that lies nearest to the view, so that a large series can be worked on at once."""
        if self._scan_writer.is_busy:
            return
        self.scans_left.emit(len(self._scans_due))
        if not self._scans_due:
            self._scan_writer.close()
            return
        view = self.canvas.center()

        def distance(name: str) -> tuple[bool, float]:
            return name != self.shown_sheet, self.to_map(QgsRectangle(*self.sheets[name]["bounds"])).distance(
                view
            )

        self._scans_due.remove(name := min(self._scans_due, key=distance))
        self.ask_scan(name, lambda reply: self._add_scan(name, reply))

    def _add_scan(self, name: str, reply: Reply) -> None:
        if "error" in reply:
            self.told.emit(reply["error"])
        elif not reply["path"]:
            self.scan_missing.emit(reply["missing"])
        elif group := self.group:
            scans = _scans_of(group)
            old = [node.layer() for node in scans.findLayers() if node.name() == name]
            if [each.source() for each in old] != [reply["path"]]:
                QgsProject.instance().removeMapLayers([each.id() for each in old])
                node = scans.addLayer(
                    QgsProject.instance().addMapLayer(scan_layer(reply["path"], name), False)
                )
                node.layer().setOpacity(self._scan_opacity)
                node.setItemVisibilityChecked(self.shown_sheet in (None, name))
                node.setExpanded(False)

    def _saved(self) -> None:
        self._has_saved = True
        self._rebuild.start(0)  # after the other layers that are saved with this one

    def _rebuild_saved(self) -> None:
        is_due = self._has_saved and not any(layer.isModified() for layer in self.layers)
        if is_due and not self.step("apply", edits=[]):
            self._rebuild.start(RETRY_MS)

    def _stepped(self, reply: Reply) -> None:
        for layer in self.layers:
            layer.reload()
            if reply.get("describe_again") and not layer.isEditable():  # a reload would not find new fields
                layer.setDataSource(layer.source(), layer.name(), "ogr")
            layer.updateFields()
            layer.updateExtents()
            layer.triggerRepaint()
        if reply.get("describe_again"):
            self.load()
        self.changed.emit(reply)
        self._end_step()

    def _end_step(self) -> None:
        if self._is_stepping:
            self._is_stepping = False
            self.canvas.freeze(False)
            self.canvas.refresh()


def results_in_project() -> list[Path]:
    """Return the results that the project has groups of, the uppermost first.

    Each group is marked anew with the file of its layers, since the project's folder may be a copy.
    """
    paths = []
    for group in QgsProject.instance().layerTreeRoot().findGroups(True):
        layers = (node.layer() for node in group.findLayers()) if group.customProperty(PATH_PROPERTY) else ()
        for layer in [each for each in layers if each is not None and each.customProperty(PATH_PROPERTY)][:1]:
            file = core.QgsProviderRegistry.instance().decodeUri("ogr", layer.source())["path"]
            paths.append(Path(file).resolve())
            group.setCustomProperty(PATH_PROPERTY, str(paths[-1]))
    return paths


def square(middle: QgsPointXY, reach: float) -> QgsRectangle:
    """Return the square that reaches so far to each side of a place."""
    return QgsRectangle(middle.x() - reach, middle.y() - reach, middle.x() + reach, middle.y() + reach)


def scan_layer(path: str, name: str) -> core.QgsRasterLayer:
    """Return a scan as a layer that stays smooth when it is enlarged."""
    options = core.QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True
    layer = core.QgsRasterLayer(path, name, "gdal", options)
    layer.resampleFilter().setZoomedInResampler(core.QgsCubicRasterResampler())
    layer.resampleFilter().setZoomedOutResampler(core.QgsBilinearRasterResampler())
    return layer


def _vectors_of(group: core.QgsLayerTreeGroup) -> core.QgsLayerTreeGroup:
    return group.findGroup("vectors") or group.insertGroup(0, "vectors")


def _scans_of(group: core.QgsLayerTreeGroup) -> core.QgsLayerTreeGroup:
    return group.findGroup("scans") or group.addGroup("scans")
