"""Places a sheet by pairs of clicks: one on its scan, in a panel of its own, and one on the map."""

from __future__ import annotations

from qgis import gui
from qgis.core import QgsPointXY, QgsRasterLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QComboBox

from .algorithms import crs_text
from .command import Reply
from .panel import button, plain_label, rows
from .result import OpenResult, scan_layer
from .tools import PLACE_COLOUR, ClickTool

FEWEST_PAIRS = 2
SCAN_OPACITY = 0.5
"""While a sheet is being placed, the map shows through the scans."""


class Placing(gui.QgsDockWidget):
    """Collects control points. From the second on, each places the sheet anew and is saved."""

    finished = pyqtSignal()

    def __init__(self, result: OpenResult, sheet: str | None) -> None:
        super().__init__("Place a sheet")
        self.setObjectName("bornagePlacing")
        self._result, self._map = result, result.canvas
        self.scan, self.sheet, self.hint = gui.QgsMapCanvas(), QComboBox(), plain_label()
        self.scan.setMinimumSize(360, 200)
        self.scan.setCanvasColor(QColor("#777777"))
        self._layer: QgsRasterLayer | None = None
        self._points: list[list[float]] = []
        """Each is a column and a row of the scan, and x and y in the map window's coordinates."""
        self._on_scan: QgsPointXY | None = None
        self._markers: list[tuple[gui.QgsMapCanvas, gui.QgsVertexMarker]] = []
        self._is_waiting = False
        self._scan_tool, self._map_tool = ClickTool(self.scan, snaps=True), ClickTool(self._map, snaps=True)
        self._scan_tool.clicked.connect(self._scan_clicked)
        self._map_tool.clicked.connect(self._map_clicked)
        self.scan.setMapTool(self._scan_tool)
        unplaced = [name for name, each in result.sheets.items() if not each["is_placed"]]
        for name in sorted(result.sheets, key=lambda name: name not in unplaced):
            self.sheet.addItem(f"{name} (unplaced)" if name in unplaced else name, name)
        self.sheet.setCurrentIndex(
            max(self.sheet.findData(sheet), 0) if sheet in unplaced or not unplaced else 0
        )
        self.sheet.activated.connect(self._begin)
        result.changed.connect(self._changed)
        result.described.connect(self._described)
        self.closed.connect(self.finished)
        self.buttons = [
            button("Take back", self._take_back),
            button("Start anew", self._clear),
            button("Done", self.close),
        ]
        self.setWidget(rows([self.sheet], [self.hint], [self.scan], self.buttons))
        result.set_scan_opacity(SCAN_OPACITY)
        self._begin()

    def release(self) -> None:
        """Take the tool and the markers off the map."""
        self._result.changed.disconnect(self._changed)
        self._result.described.disconnect(self._described)
        self._result.set_scan_opacity(1)
        self._map.unsetMapTool(self._map_tool)
        self._points, self._on_scan = [], None
        self._draw()
        self.scan.setLayers([])
        self.scan.stopRendering()

    def _begin(self) -> None:
        name = self.sheet.currentData()
        self.scan.setLayers([])
        self._on_scan = None
        self._read_points()
        self.hint.setText("Reading the scan…")
        self._map.setMapTool(self._map_tool)
        self._result.ask_scan(name, lambda reply: self._show_scan(name, reply), in_pixels=True)

    def _read_points(self) -> None:
        self._points = []
        for column, row, x, y in self._result.sheets[self.sheet.currentData()]["points"]:
            place = self._result.transform().transform(QgsPointXY(x, y))
            self._points.append([column, row, place.x(), place.y()])
        self._draw()

    def _show_scan(self, name: str, reply: Reply) -> None:
        if sip.isdeleted(self) or name != self.sheet.currentData():
            return
        if not reply.get("path"):
            self.hint.setText(reply.get("error") or f"The scan {reply['missing']} was not found.")
            return
        self._layer = scan_layer(reply["path"], name)
        self.scan.setLayers([self._layer])
        self.scan.setExtent(self._layer.extent())
        self.scan.refresh()
        self._prompt()

    def _scan_clicked(self, place: QgsPointXY) -> None:
        if self._layer is not None and self._layer.extent().contains(place):
            self._on_scan = place
            self._map.setMapTool(self._map_tool)
            self._prompt()

    def _map_clicked(self, place: QgsPointXY) -> None:
        if self._on_scan is None or self._result.is_busy:
            return
        if not (self._result.is_placed or self._map.mapSettings().destinationCrs().isValid()):
            self.hint.setText(
                "Add a map to the project, and give the project its CRS. Then click on that map."
            )
            return
        self._points.append([self._on_scan.x(), -self._on_scan.y(), place.x(), place.y()])
        self._on_scan = None
        self._place()

    def _take_back(self) -> None:
        if self._on_scan is None and self._points:
            self._points.pop()
            self._place()
        else:
            self._on_scan = None
            self._prompt()

    def _clear(self) -> None:
        self._points, self._on_scan = [], None
        self._prompt()

    def _place(self) -> None:
        self._prompt()
        if len(self._points) >= FEWEST_PAIRS:
            result, crs = self._result, self._map.mapSettings().destinationCrs()
            places = [result.from_map(QgsPointXY(*each[2:])) for each in self._points]
            points = [[*each[:2], places[at].x(), places[at].y()] for at, each in enumerate(self._points)]
            system = None if result.crs.isValid() else crs_text(crs)
            self._is_waiting = result.step("place", sheet=self.sheet.currentData(), points=points, crs=system)

    def _changed(self, reply: Reply) -> None:
        if self._is_waiting:
            self._is_waiting = False
            error = reply.get("error") and f"{reply['error']}. Take back the last point, or start anew."
            self.hint.setText(error or f"{' '.join(reply['notices'])}\nAnother pair of clicks refines it.")

    def _described(self) -> None:
        for index in range(self.sheet.count()):
            if self._result.sheets[name := self.sheet.itemData(index)]["is_placed"]:
                self.sheet.setItemText(index, name)
        self._read_points()

    def _prompt(self) -> None:
        count = len(self._points)
        if self._on_scan is not None:
            self.hint.setText("Click the same place on the map.")
        elif count == 1:
            self.hint.setText("Click a second corner on the scan, far from the first.")
        else:
            self.hint.setText("Click a corner on the scan that you can find on the map.")
        self._draw()

    def _draw(self) -> None:
        for canvas, marker in self._markers:
            canvas.scene().removeItem(marker)
        places = [(self.scan, QgsPointXY(each[0], -each[1])) for each in self._points]
        places += [(self._map, QgsPointXY(*each[2:])) for each in self._points]
        self._markers = []
        for canvas, place in places if self._on_scan is None else (*places, (self.scan, self._on_scan)):
            marker = gui.QgsVertexMarker(canvas)
            marker.setCenter(place)
            marker.setColor(QColor(PLACE_COLOUR))
            marker.setIconSize(14)
            marker.setPenWidth(2)
            self._markers.append((canvas, marker))
