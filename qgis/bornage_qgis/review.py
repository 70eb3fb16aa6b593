"""Walks the review items of an open result, and turns keys, strokes and clicks into its steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from qgis.core import QgsFeature, QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgisInterface, QgsMapTool
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeyEvent

from . import tools
from .command import Reply
from .panel import BUTTONS, FIX_KEYS, Panel
from .result import OpenResult, square

# These lengths are in working pixels, in which a written number is about 15 high.
NEAREST_VIEW_PX, WIDEST_VIEW_PX = 130, 330
"""The view reaches so far from an item: as far as its parcels do, while numbers stay legible."""
BRACKET_PX = 30
LABEL_PX = 20
"""A click this near to the middle of a number means that number, and not the face around it."""
SEARCH_PX = 1500
"""The parcels that an item names are looked for this far from it."""
Key = Qt.Key


class Target(NamedTuple):
    """A target is the field of a feature that a typed number goes into."""

    layer: str
    field: str
    feature: QgsFeature

    @property
    def text(self) -> str:
        """What the field holds now."""
        return str(self.feature[self.field] or "")


class Review(QObject):
    """Shows one item at a time. Its keys work in the panel, and on the map while its tools are active."""

    def __init__(
        self, iface: QgisInterface, result: OpenResult, place_sheet: Callable[[str | None], None]
    ) -> None:
        super().__init__()
        self._iface, self._result, self._canvas = iface, result, result.canvas
        self.items: list[Reply] = []
        self.item: Reply | None = None
        self._target: Target | None = None
        self._face: QgsFeature | None = None
        self._pick, self._divide, self._join = (
            tools.ClickTool(result.canvas),
            tools.DivideTool(result),
            tools.JoinTool(result),
        )
        self.outlines = tools.Lines(result, tools.PARCEL_COLOUR, 4)
        self._brackets = tools.Lines(result, tools.PLACE_COLOUR, 2)
        self._added = tools.Lines(result, tools.ADDED_COLOUR, 2, dashed=True)
        self._deleted = tools.Lines(result, tools.DELETED_COLOUR, 4, dashed=True)
        self._marks = (self.outlines, self._brackets, self._added, self._deleted)
        actions: dict[str, Callable[[], object]] = {
            "Dismiss": partial(self._set_item, status="dismissed"),
            "Undo": partial(result.step, "undo"),
            "Previous": partial(self._walk, -1),
            "Next": partial(self._walk, 1),
            "Divide": partial(self._switch, self._divide),
            "Join": partial(self._switch, self._join),
            "Vectors": self._toggle_vectors,
            "Place": lambda: place_sheet(self.item["sheet"] if self.item else None),
            **{key: partial(self._accept, index) for index, key in enumerate(FIX_KEYS)},
        }
        self._keys = {
            ord(text[-2]): actions[text.split()[0]] for row in BUTTONS for text in row if "(" in text
        }
        self._keys |= {ord(key): actions[key] for key in FIX_KEYS}
        self._keys |= dict.fromkeys((Key.Key_Return, Key.Key_Enter), actions[FIX_KEYS[0]])
        self._keys |= {Key.Key_Escape: self.resume, Key.Key_Delete: self._delete_label}
        self.panel = Panel(
            f"Review of {result.path.name}", {name: self._resuming(each) for name, each in actions.items()}
        )
        self._connect()
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)

    def _connect(self) -> None:
        panel, result = self.panel, self._result
        result.described.connect(self._described)
        result.changed.connect(self._changed)
        result.told.connect(self.tell)
        result.scans_left.connect(panel.show_scans_left)
        self._pick.clicked.connect(lambda place: self._aim(result.from_map(place)))
        self._divide.drawn.connect(self._add_boundary)
        self._join.picked.connect(lambda fid: result.step("join", boundary=fid))
        self._canvas.mapToolSet.connect(self._show_tool)
        panel.list.currentRowChanged.connect(self._chosen)
        panel.face_class.activated.connect(self._set_class)
        panel.sheet.activated.connect(self._narrow)
        panel.reason.activated.connect(self._narrow)
        panel.closed.connect(self._pause)
        for each in (self._canvas, panel.list, panel.number):
            each.installEventFilter(self)

    def close(self) -> None:
        """Take the panel, its tools and its drawings away."""
        self._pause()
        self._canvas.removeEventFilter(self)
        self._canvas.mapToolSet.disconnect(self._show_tool)
        for each in (*self._marks, self._divide.preview, self._join.preview):
            each.remove()
        self._iface.removeDockWidget(self.panel)
        self.panel.deleteLater()

    def tell(self, text: str) -> None:
        """Show a notice or an error until the next step."""
        self.panel.notice.setPlainText(text)

    def resume(self) -> None:
        """Give the map's keys and clicks to the review."""
        self.panel.number.clear()
        self._canvas.setMapTool(self._pick)
        self._canvas.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Take the review's keys before QGIS's own shortcuts do."""
        if event.type() not in (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride):
            return False
        if not (action := self._action(watched, event)):
            return False
        if event.type() == QEvent.Type.KeyPress and (
            not event.isAutoRepeat() or event.key() in (Key.Key_N, Key.Key_P)
        ):
            action()
        event.accept()
        return True

    def _action(self, watched: QObject, event: QKeyEvent) -> Callable[[], object] | None:
        if watched is self.panel.number:
            typing = {
                Key.Key_Return: self._set_number,
                Key.Key_Enter: self._set_number,
                Key.Key_Escape: self.resume,
            }
            return typing.get(event.key())
        if watched is self._canvas and not self._is_active:
            return None
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return (
                self._keys[Key.Key_U]
                if event.modifiers() == Qt.KeyboardModifier.ControlModifier and event.key() == Key.Key_Z
                else None
            )
        if event.text().isdigit():
            return partial(self._begin_number, event.text())
        return None if event.modifiers() & Qt.KeyboardModifier.AltModifier else self._keys.get(event.key())

    @property
    def _is_active(self) -> bool:
        return any(self._canvas.mapTool() is each for each in (self._pick, self._divide, self._join))

    def _resuming(self, action: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            if not self._is_active:
                self.resume()
            self._canvas.setFocus()
            action()

        return run

    def _pause(self) -> None:
        if self._is_active:
            self._iface.actionPan().trigger()
        for each in self._marks:
            each.show()

    def _switch(self, tool: QgsMapTool) -> None:
        self._canvas.setMapTool(self._pick if self._canvas.mapTool() is tool else tool)
        self._canvas.setFocus()

    def _show_tool(self, tool: QgsMapTool, _: object = None) -> None:
        self.panel.buttons["Divide"].setChecked(tool is self._divide)
        self.panel.buttons["Join"].setChecked(tool is self._join)

    def _toggle_vectors(self) -> None:
        self._result.toggle_vectors()
        for each in (self.outlines, self._added, self._deleted):
            each.band.setOpacity(1 - each.band.opacity())

    def _described(self) -> None:
        panel, chosen, is_first = self.panel, self.panel.sheet.currentData(), not self.panel.sheet.count()
        panel.sheet.clear()
        for name in (None, *self._result.sheets):
            panel.sheet.addItem(name or "All sheets", name)
        panel.sheet.setCurrentIndex(max(panel.sheet.findData(chosen), 0))
        panel.face_class.clear()
        panel.face_class.addItems(self._result.classes)
        if is_first:
            self.resume()
        self.item = None
        if self._is_active:
            self._zoom_to_sheets()
        self._list({})

    def _narrow(self) -> None:
        if sheet := self.panel.sheet.currentData():
            self._result.show_sheet(sheet)
        self.item = None
        self.resume()
        self._list({})

    def _changed(self, reply: Reply) -> None:
        self.tell(f"Not done: {reply['error']}." if "error" in reply else "\n".join(reply["notices"]))
        if not reply.get("describe_again"):
            self._list(reply)

    def _list(self, step: Reply) -> None:
        sheet, reason = self.panel.sheet.currentData(), self.panel.reason.currentData()
        self._result.editor.ask("items", partial(self._listed, step), sheet=sheet, reason=reason)

    def _listed(self, step: Reply, reply: Reply) -> None:
        """Stay on the item if it is still open, and go on otherwise. An undo goes back to where it acted."""
        if "error" in reply:
            self.tell(reply["error"])
            return
        old, self.items = [each["fid"] for each in self.items], reply["items"]
        rows = {each["fid"]: row for row, each in enumerate(self.items)}
        later = old[old.index(self.item["fid"]) :] if self.item else []
        undone = QgsPointXY(*step["place"]) if step.get("place") else None
        back = [
            each for each in self.items if undone is not None and each["fid"] not in old and each["place"]
        ]
        back.sort(key=lambda each: QgsPointXY(*each["place"]).distance(undone))
        row = next((rows[fid] for fid in (*(each["fid"] for each in back), *later) if fid in rows), 0)
        self.panel.list.blockSignals(True)
        self.panel.show_list(reply)
        self.panel.list.setCurrentRow(row)
        self.panel.list.blockSignals(False)
        item = self.items[row] if self.items else None
        is_by_hand = not (self._is_active or self.panel.list.hasFocus())  # the view is then the person's own
        has_left = bool(item and not (self.item and self.item["fid"] == item["fid"]))
        self._show(item, zoom=has_left and not is_by_hand)
        if undone is not None and not back:
            self._zoom(undone, [])
            self._aim(undone)

    def _walk(self, step: int) -> None:
        if self.items:
            row = (self.panel.list.currentRow() + step) % len(self.items)
            self.panel.list.setCurrentRow(row)

    def _chosen(self, row: int) -> None:
        if 0 <= row < len(self.items):
            if not self._is_active:
                self._canvas.setMapTool(self._pick)
            self._show(self.items[row], zoom=True)

    def _show(self, item: Reply | None, *, zoom: bool) -> None:
        self.item = item
        self.panel.show_item(item)
        if not (item and item["place"]):
            for each in self._marks:
                each.show()
            self._aim(None)
            return
        self._result.show_sheet(item["sheet"])
        place = QgsPointXY(*item["place"])
        self.outlines.show(parcels := self._parcels(item, place))
        edits = [each for fix in item["fixes"][:1] for each in fix["edits"] if each["layer"] == "boundaries"]
        for lines, action in ((self._added, "add"), (self._deleted, "delete")):
            lines.show(
                QgsGeometry.fromWkt(each.get("geometry", "")) for each in edits if each["action"] == action
            )
        if zoom:
            self._zoom(place, parcels)
            if self._is_active:  # a click that was meant for this item must not join faces at the next
                self._canvas.setMapTool(self._pick)
        self._aim(place)

    @property
    def _pixel(self) -> float:
        """The side of a working pixel, on the item's sheet or on the first that is shown."""
        shown = {
            name: each
            for name, each in self._result.sheets.items()
            if each["is_placed"] == self._result.is_placed
        }
        return float(shown.get(self.item["sheet"] if self.item else "", next(iter(shown.values())))["pixel"])

    def _parcels(self, item: Reply, place: QgsPointXY) -> list[QgsGeometry]:
        """Return the parcels that an item names, and those that it lies in or on."""
        numbers, point = set((item["parcels"] or "").split("; ")), QgsGeometry.fromPointXY(place)
        found = self._result.around("parcels", place, (SEARCH_PX if item["parcels"] else 1) * self._pixel)
        return [
            each.geometry()
            for each in found
            if (each["number"] and each["number"] in numbers)
            or each.geometry().distance(point) <= self._pixel
        ]

    def _zoom(self, place: QgsPointXY, parcels: list[QgsGeometry]) -> None:
        view = square(place, NEAREST_VIEW_PX * self._pixel)
        for each in parcels:
            view.combineExtentWith(each.boundingBox().buffered(BRACKET_PX * self._pixel))
        self._canvas.setExtent(
            self._result.to_map(view.intersect(square(place, WIDEST_VIEW_PX * self._pixel)))
        )
        self._canvas.refresh()

    def _zoom_to_sheets(self) -> None:
        result = self._result
        boxes = [
            QgsRectangle(*each["bounds"])
            for each in result.sheets.values()
            if each["is_placed"] == result.is_placed
        ]
        for each in boxes[1:]:
            boxes[0].combineExtentWith(each)
        self._canvas.setExtent(result.to_map(boxes[0]))
        self._canvas.refresh()

    def _aim(self, place: QgsPointXY | None) -> None:
        """Make the number or the face at a place the one that typing and the choice of a class change."""
        label = self._face = self._target = None
        if place is not None:
            label = self._result.nearest("labels", place, LABEL_PX * self._pixel)
            self._face = self._result.nearest("faces", place, 0)
        if label is not None:
            self._target, place = Target("labels", "text", label), label.geometry().centroid().asPoint()
        elif self._face is not None:
            self._target = Target(
                "faces", "building_number" if self._face["building_number"] else "parcel_number", self._face
            )
        self._brackets.show([] if place is None else tools.brackets(place, BRACKET_PX * self._pixel))
        face_class = "" if self._face is None else str(self._face["class"])
        self.panel.face_class.setCurrentIndex(self.panel.face_class.findText(face_class))
        self.panel.face_class.setEnabled(self._face is not None)
        said = "Click a number or a face to correct it."
        if self._target:
            said = f"{'This face has' if label is None else 'This reads'} {self._target.text or 'no number'}."
            said += "" if label is None else " Delete removes it."
        self.panel.target.setText(said)

    def _edit(self, action: str, layer: str, **rest: Any) -> bool:
        return self._result.step("apply", edits=[{"action": action, "layer": layer, **rest}])

    def _set_item(self, **values: object) -> bool:
        return bool(self.item and self._edit("set", "review", fid=self.item["fid"], values=values))

    def _accept(self, index: int) -> None:
        if self.item and index < len(self.item["fixes"]):
            self._set_item(accept=index + 1)
        elif self.item and self.item["reason"] == "unplaced_sheet":
            self.panel.buttons["Place"].click()
        elif self.item:
            self.tell("There is no such fix. Type a number, divide, join, or dismiss the item.")

    def _begin_number(self, digit: str) -> None:
        self.panel.number.setText(digit)
        self.panel.number.setFocus()

    def _set_number(self) -> None:
        text, target = self.panel.number.text().strip(), self._target
        if not text:
            self.resume()
        elif not target:
            self.tell("Click the face or the number that this belongs to, and type it again.")
        else:
            values = {target.field: text}
            if target.layer == "labels" and target.feature["role"] not in ("parcel", "building"):
                values["role"] = "parcel"
            if all(target.feature[name] == value for name, value in values.items()) and self._is_at_item(
                target
            ):
                is_sent = self._set_item(status="fixed")  # typing what is there confirms it
            else:
                is_sent = self._edit("set", target.layer, fid=target.feature.id(), values=values)
            if is_sent:
                self.resume()

    def _is_at_item(self, target: Target) -> bool:
        place = self.item and self.item["place"]
        point = QgsGeometry.fromPointXY(QgsPointXY(*place)) if place else None
        return point is not None and target.feature.geometry().distance(point) <= LABEL_PX * self._pixel

    def _delete_label(self) -> None:
        if self._target and self._target.layer == "labels":
            self._edit("delete", "labels", fid=self._target.feature.id())

    def _set_class(self) -> None:
        if self._face is not None:
            self._edit(
                "set", "faces", fid=self._face.id(), values={"class": self.panel.face_class.currentText()}
            )

    def _add_boundary(self, line: QgsGeometry) -> None:
        sheet = self._result.shown_sheet
        self._edit("add", "boundaries", geometry=line.asWkt(), values={"sheet": sheet} if sheet else {})
