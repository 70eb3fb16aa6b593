"""The widgets of the review panel. `review.py` makes them act."""

from __future__ import annotations

from collections.abc import Callable

from qgis.gui import QgsDockWidget
from qgis.PyQt import QtWidgets as widgets
from qgis.PyQt.QtCore import Qt

from .command import Reply

FIX_KEYS = "ABC"
BUTTONS = (
    ("Dismiss (X)", "Undo (U)", "Previous (P)", "Next (N)"),
    ("Divide (D)", "Join (J)", "Vectors (V)", "Place sheet…"),
)
"""The rows of buttons. The letter in brackets is the key of each."""
TEXT_LINES = 4
"""The message keeps this height, so that no button moves from under the pointer."""


class Panel(QgsDockWidget):
    """Shows the current review item with its fixes, the buttons, and the list of open items."""

    def __init__(self, title: str, actions: dict[str, Callable[[], object]]) -> None:
        super().__init__(title)
        self.setObjectName("bornageReview")
        self.sheet, self.reason, self.list = widgets.QComboBox(), widgets.QComboBox(), widgets.QListWidget()
        self.count, self.target, self._scans_left = plain_label(), plain_label(), plain_label()
        self.message, self.notice = self._text(TEXT_LINES), self._text(2)
        self.number, self.face_class = widgets.QLineEdit(), widgets.QComboBox()
        self.number.setPlaceholderText("Type a number, then Enter")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.notice.setStyleSheet("QTextEdit { color: #b3541e; background: transparent; border: none }")
        self.buttons = {
            text.split()[0]: button(text, actions[text.split()[0]]) for row in BUTTONS for text in row
        }
        self.fixes = [button("", actions[key]) for key in FIX_KEYS]
        for each in (self.buttons["Divide"], self.buttons["Join"]):
            each.setCheckable(True)
        for each in (self.sheet, self.reason, self.face_class):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            each.setMinimumContentsLength(7)
            each.setSizeAdjustPolicy(widgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for each in self.fixes:
            each.setStyleSheet("text-align: left; padding: 4px 8px")
            each.setSizePolicy(widgets.QSizePolicy.Policy.Ignored, widgets.QSizePolicy.Policy.Fixed)
        self.setWidget(
            rows(
                [self.message],
                *([each] for each in self.fixes),
                [self.target],
                [self.number, self.face_class],
                *([self.buttons[text.split()[0]] for text in row] for row in BUTTONS),
                [self.notice],
                [self.sheet, self.reason],
                [self.count, self._scans_left],
                [self.list],
            )
        )

    def show_list(self, reply: Reply) -> None:
        """Fill the list and the choice of reasons from a reply to `items`."""
        chosen = self.reason.currentData()
        self.reason.clear()
        self.reason.addItem("All reasons", None)
        for reason, count in sorted(({chosen: 0} if chosen else {}).items() | reply["reasons"].items()):
            if reason and (count or reason not in reply["reasons"]):
                self.reason.addItem(f"{reason.replace('_', ' ')} ({count})", reason)
        self.reason.setCurrentIndex(max(self.reason.findData(chosen), 0))
        self.list.clear()
        self.list.addItems([each["message"] or "" for each in reply["items"]])
        shown = (
            f", of which the first {len(reply['items'])} are listed"
            if reply["count"] > len(reply["items"])
            else ""
        )
        self.count.setText(f"Open items: {reply['count']}{shown}")

    def show_item(self, item: Reply | None) -> None:
        """Show an item's message and fixes, or say that none is left."""
        is_narrowed = self.sheet.currentData() or self.reason.currentData()
        text = "No item of this choice is left." if is_narrowed else "No item is left. Every step is saved."
        if item:
            about = [f"Sheet {item['sheet']}", item["parcels"] and f"parcels {item['parcels']}"]
            text = f"{item['message'] or ''}\n{', '.join(filter(None, about))}"
        self.message.setPlainText(text)
        fixes = item["fixes"] if item else []
        for index, each in enumerate(self.fixes):
            key, said = (
                FIX_KEYS[index] if index else "Enter",
                fixes[index]["text"] if index < len(fixes) else "",
            )
            each.setText(said and f"{key}: {said.replace('&', '&&')}")
            each.setEnabled(bool(said))
            each.setFlat(not said)

    def show_scans_left(self, count: int) -> None:
        """Say how many scans are still to be laid under the vectors."""
        self._scans_left.setText(f"Scans still to be placed: {count}" if count else "")

    def _text(self, lines: int) -> widgets.QTextEdit:
        text = widgets.QTextEdit()
        text.setReadOnly(True)
        text.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        text.setFixedHeight(lines * text.fontMetrics().lineSpacing() + 12)
        return text


def plain_label(text: str = "") -> widgets.QLabel:
    """Return a label that never reads its text as HTML."""
    label = widgets.QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def button(text: str, action: Callable[[], object]) -> widgets.QPushButton:
    """Return a button that leaves the keys where they are."""
    made = widgets.QPushButton(text)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: action())
    return made


def rows(*contents: list[widgets.QWidget]) -> widgets.QWidget:
    """Return a widget that holds rows of others."""
    whole = widgets.QWidget()
    column = widgets.QVBoxLayout(whole)
    column.setSpacing(4)
    for content in contents:
        column.addLayout(row := widgets.QHBoxLayout())
        for each in content:
            row.addWidget(each)
    return whole
