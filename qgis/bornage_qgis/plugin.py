"""The plugin's menu, and the one result that is under review."""

from __future__ import annotations

import html
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsProject, QgsSettings
from qgis.gui import QgisInterface, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QFileDialog, QMessageBox, QPushButton

from .algorithms import GEOPACKAGE, ICON, Provider
from .command import HOW_TO_INSTALL, SETTING, find_command, is_bornage
from .placing import Placing
from .result import OpenResult, results_in_project
from .review import Review

MENU = "bornage"
FOLDER_SETTING = "bornage/folder"


class Plugin:
    """QGIS makes one plugin, and calls `initProcessing` or `initGui`, and at last `unload`."""

    def __init__(self, iface: QgisInterface | None) -> None:
        self.iface: QgisInterface = iface
        self.actions: list[QAction] = []
        self.result: OpenResult | None = None
        self.review: Review | None = None
        self.placing: Placing | None = None
        self._provider: Provider | None = None
        self._scans_message: QgsMessageBarItem | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider(self.open_result if self.iface else None)
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        for text, run in (
            ("Open a Result…", self._choose_result),
            ("Vectorize Scans…", self._vectorize),
            ("Locate the Command…", self.locate_command),
        ):
            action = QAction(text, self.iface.mainWindow())
            action.triggered.connect(lambda _=False, run=run: run())
            self.iface.addPluginToMenu(MENU, action)
            self.actions.append(action)
        self.actions[0].setIcon(QIcon(ICON))
        self.iface.addToolBarIcon(self.actions[0])
        QgsProject.instance().cleared.connect(self.close_result)
        self.iface.projectRead.connect(self._reopen)

    def unload(self) -> None:
        if self.actions:
            self.close_result()
            QgsProject.instance().cleared.disconnect(self.close_result)
            self.iface.projectRead.disconnect(self._reopen)
            self.iface.removeToolBarIcon(self.actions[0])
        for action in self.actions:
            self.iface.removePluginMenu(MENU, action)
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def open_result(self, path: Path) -> None:
        """Show a result over its scans, and begin its review in place of another's."""
        if not self._has_command():
            return
        self.close_result()
        self.result = OpenResult(path.resolve(), self.iface.mapCanvas())
        self.result.scan_missing.connect(self._ask_for_scans)
        self.review = Review(self.iface, self.result, self._place_sheet)
        self.result.load()

    def close_result(self) -> None:
        """End the review. The layers stay in the project."""
        self._end_placing()
        self._drop_scans_message()
        if self.result and self.review:
            self.result.close()
            self.review.close()
        self.result = self.review = None

    def locate_command(self) -> None:
        """Let the user point to the command, and remember it if that is what it is."""
        window = self.iface.mainWindow()
        path, _ = QFileDialog.getOpenFileName(window, "The command bornage", find_command() or "")
        if path and is_bornage(path):
            QgsSettings().setValue(SETTING, path)
        elif path:
            self._warn(f"{path} is not the command bornage, or is of a release older than the plugin.")

    def _has_command(self) -> bool:
        if not find_command():
            box = QMessageBox(
                QMessageBox.Icon.Information, MENU, HOW_TO_INSTALL, parent=self.iface.mainWindow()
            )
            box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            locate = box.addButton("Locate the Command…", QMessageBox.ButtonRole.AcceptRole)
            box.addButton(QMessageBox.StandardButton.Cancel)
            box.exec()
            if box.clickedButton() is locate:
                self.locate_command()
        return bool(find_command())

    def _choose_result(self) -> None:
        folder = QgsSettings().value(FOLDER_SETTING, "")
        path, _ = QFileDialog.getOpenFileName(
            self.iface.mainWindow(), "A result of bornage", folder, GEOPACKAGE
        )
        if path:
            QgsSettings().setValue(FOLDER_SETTING, str(Path(path).parent))
            self.open_result(Path(path))

    def _vectorize(self) -> None:
        import processing  # a plugin too, which may be loaded after this one

        if self._has_command():
            processing.execAlgorithmDialog("bornage:vectorize", {"OPEN": True})

    def _reopen(self) -> None:
        """Go on with the review of the uppermost result of a project that was saved."""
        paths = [each for each in results_in_project() if each.is_file()]
        if paths and find_command():
            self.open_result(paths[0])

    def _place_sheet(self, sheet: str | None) -> None:
        self._end_placing()
        if self.result and self.result.sheets:
            self.placing = Placing(self.result, sheet)
            self.placing.finished.connect(self._end_placing)
            self.iface.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self.placing)

    def _end_placing(self) -> None:
        placing, self.placing = self.placing, None
        if placing is not None and self.review:
            placing.release()
            self.iface.removeDockWidget(placing)
            placing.deleteLater()
            self.review.resume()

    def _ask_for_scans(self, name: str) -> None:
        if self._scans_message is None:
            bar = self.iface.messageBar()
            self._scans_message = bar.createMessage(MENU, html.escape(f"The scan {name} was not found."))
            self._scans_message.layout().addWidget(choose := QPushButton("Choose Its Folder…"))
            choose.clicked.connect(self._choose_scan_folder)
            bar.pushWidget(self._scans_message, Qgis.Warning)

    def _choose_scan_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self.iface.mainWindow(), "The folder of the scans")
        if folder and self.result:
            self._drop_scans_message()
            self.result.find_scans_in(folder)

    def _drop_scans_message(self) -> None:
        message, self._scans_message = self._scans_message, None
        if message is not None and not sip.isdeleted(message):
            self.iface.messageBar().popWidget(message)

    def _warn(self, text: str) -> None:
        self.iface.messageBar().pushWarning(MENU, html.escape(text))
