"""The map tools of the review panel, and what it draws on the map."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import QgsFeature, QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand, QgsSnapIndicator
from qgis.PyQt.QtCore import QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from .result import OpenResult

PARCEL_COLOUR, PLACE_COLOUR, ADDED_COLOUR, DELETED_COLOUR = "#9000a0ff", "#ffe0007a", "#ff00913f", "#b0ff3b00"
CLICK_PX = 8
"""On the screen, a click reaches this far, and a press that moves farther is a drag."""
LEFT = Qt.MouseButton.LeftButton


class Lines:
    """Draws lines over the map. It fills nothing, so that the scan stays in view."""

    def __init__(self, result: OpenResult, colour: str, width: int, *, dashed: bool = False) -> None:
        self._result = result
        self.band = QgsRubberBand(result.canvas, QgsWkbTypes.LineGeometry)
        self.band.setStrokeColor(QColor(colour))
        self.band.setWidth(width)
        self.band.setLineStyle(Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)

    def show(self, shapes: Iterable[QgsGeometry] = ()) -> None:
        """Draw some lines, or the outlines of polygons, in place of what was drawn."""
        self.band.reset(QgsWkbTypes.LineGeometry)
        for shape in shapes:
            if shape.type() in (QgsWkbTypes.LineGeometry, QgsWkbTypes.PolygonGeometry):
                self.band.addGeometry(shape.convertToType(QgsWkbTypes.LineGeometry, True), self._result.crs)

    def remove(self) -> None:
        """Take the drawing off the map for good."""
        self._result.canvas.scene().removeItem(self.band)


def brackets(middle: QgsPointXY, reach: float) -> list[QgsGeometry]:
    """Return the four corners of a square, which mark a place and leave it free."""
    shapes = [[(x, y / 2), (x, y), (x / 2, y)] for x in (-reach, reach) for y in (-reach, reach)]
    return [
        QgsGeometry.fromPolylineXY([QgsPointXY(middle.x() + x, middle.y() + y) for x, y in each])
        for each in shapes
    ]


class ClickTool(QgsMapTool):
    """Pans a map by a drag, and tells of the place of a click, in the coordinates of that map."""

    clicked = pyqtSignal(QgsPointXY)

    def __init__(self, canvas: QgsMapCanvas, *, snaps: bool = False) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor if snaps else Qt.CursorShape.ArrowCursor)
        self._snaps, self._indicator = snaps, QgsSnapIndicator(canvas)
        self._start, self._is_dragging = QPoint(), False

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self._start = event.pos()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if event.buttons() & LEFT:
            self._is_dragging |= (event.pos() - self._start).manhattanLength() > CLICK_PX
            if self._is_dragging:
                self.canvas().panAction(event)
        elif self._snaps:
            event.snapPoint()
            self._indicator.setMatch(event.mapPointMatch())

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        self._indicator.setVisible(False)
        if self._is_dragging:
            self._is_dragging = False
            self.canvas().panActionEnd(event.pos())
        elif event.button() == LEFT:
            self.clicked.emit(event.snapPoint() if self._snaps else event.mapPoint())


class DivideTool(QgsMapTool):
    """Draws a line: a straight one by a drag, or a bent one by clicks and a right click at the end."""

    drawn = pyqtSignal(QgsGeometry)

    def __init__(self, result: OpenResult) -> None:
        super().__init__(result.canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._result, self.preview = result, Lines(result, ADDED_COLOUR, 2)
        self._vertices: list[QgsPointXY] = []
        self._start = QPoint()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == LEFT:
            self._start = event.pos()
            self._vertices.append(self._result.from_map(event.snapPoint()))

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._vertices:
            self.preview.show(
                [QgsGeometry.fromPolylineXY([*self._vertices, self._result.from_map(event.snapPoint())])]
            )

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == LEFT:
            if len(self._vertices) != 1 or (event.pos() - self._start).manhattanLength() <= CLICK_PX:
                return
            self._vertices.append(self._result.from_map(event.snapPoint()))
        vertices, self._vertices = self._vertices, []
        self.preview.show()
        if len(vertices) > 1:
            self.drawn.emit(QgsGeometry.fromPolylineXY(vertices))

    def deactivate(self) -> None:
        self._vertices = []
        self.preview.show()
        super().deactivate()


class JoinTool(QgsMapTool):
    """Shows the boundary under the pointer, and tells its id on a click."""

    picked = pyqtSignal(int)

    def __init__(self, result: OpenResult) -> None:
        super().__init__(result.canvas)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._result, self.preview = result, Lines(result, DELETED_COLOUR, 5)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        boundary = None if self._result.is_busy else self._boundary(event)
        self.preview.show([] if boundary is None else [boundary.geometry()])

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if (
            event.button() == LEFT
            and not self._result.is_busy
            and (boundary := self._boundary(event)) is not None
        ):
            self.preview.show()
            self.picked.emit(boundary.id())

    def deactivate(self) -> None:
        self.preview.show()
        super().deactivate()

    def _boundary(self, event: QgsMapMouseEvent) -> QgsFeature | None:
        place = self._result.from_map(event.mapPoint())
        beside = self._result.from_map(self.toMapCoordinates(event.pos() + QPoint(CLICK_PX, 0)))
        return self._result.nearest("boundaries", place, place.distance(beside))
