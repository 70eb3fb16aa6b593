"""Works the real QGIS window with keys and the mouse, for `desktop.py`, and tells what it shows.

QGIS runs it with `--code`. Each line of its input calls one method of `Robot`.
"""

import json
import os
import sys
import time
import traceback

from qgis import core, utils
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QKeyEvent, QKeySequence, QMouseEvent
from qgis.PyQt.QtTest import QTest

PLUGIN, PATIENCE_S = "bornage_qgis", 180
APP, LEFT, RIGHT, PLAIN = QtWidgets.QApplication, Qt.LeftButton, Qt.RightButton, Qt.NoModifier


class Robot:
    def __init__(self):
        self.iface, self.canvas, self.project = (
            utils.iface,
            utils.iface.mapCanvas(),
            core.QgsProject.instance(),
        )
        self.errors, self.dialogs, self.answers = [], [], []
        sys.excepthook = lambda *error: self.errors.append("".join(traceback.format_exception(*error)))
        core.QgsSettings().setValue("app/askToSaveMemoryLayers", False)  # QGIS takes all in /tmp for such
        self.iface.mainWindow().setGeometry(0, 0, 1280, 800)
        self.watcher = QTimer()
        self.watcher.timeout.connect(self._answer_dialog)
        self.watcher.start(200)

    @property
    def plugin(self):
        return utils.plugins.get(PLUGIN)

    def _answer_dialog(self):
        if dialog := APP.activeModalWidget():
            answer = self.answers.pop(0) if self.answers else None
            self.dialogs.append(dialog.text() if hasattr(dialog, "text") else dialog.windowTitle())
            if answer is None:
                dialog.reject()
            elif isinstance(dialog, QtWidgets.QFileDialog):
                (field := dialog.findChild(QtWidgets.QLineEdit, "fileNameEdit")).setText(answer)
                QTest.keyClick(field, Qt.Key_Return)
            else:
                next(each for each in dialog.buttons() if each.text() == answer).click()

    def _wait(self, is_busy):
        end = time.monotonic() + PATIENCE_S
        QTest.qWait(1)
        while is_busy():
            assert time.monotonic() < end, "QGIS is still busy"
            QTest.qWait(10)

    def settle(self, scans=False):
        def is_busy():
            result = self.plugin and self.plugin.result
            return result and (result.is_busy or (scans and result.is_writing_scans))

        self._wait(is_busy)

    def install(self, archive):
        import pyplugin_installer

        APP.setAttribute(Qt.AA_DontUseNativeDialogs)
        pyplugin_installer.instance().installFromZipFile(archive)
        self.iface.messageBar().clearWidgets()
        self.iface.mainWindow().findChild(QtWidgets.QDockWidget, "Browser").hide()
        return core.Qgis.version()

    def setting(self, name, value):
        core.QgsSettings().setValue(name, value)

    def menu(self, text, *answers):
        """Choose from the plugin's menu, and answer its dialogs with paths or the names of buttons."""
        self.answers, self.dialogs = list(answers), []
        next(each for each in self.plugin.actions if each.text() == text).trigger()
        self._focus()
        return self.dialogs

    def _focus(self):
        self.iface.mainWindow().activateWindow()
        APP.setActiveWindow(self.iface.mainWindow())
        self.settle(scans=True)

    def press(self, text, *answers):
        self.answers = list(answers)
        buttons = self.iface.mainWindow().findChildren(QtWidgets.QPushButton)
        QTest.mouseClick(
            next(each for each in buttons if each.isVisible() and each.text().startswith(text)), LEFT
        )
        self._focus()

    def choose(self, name, text):
        """Choose in a drop-down list of the panel."""
        box = getattr(self.plugin.review.panel, name)
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(box.findText(text, Qt.MatchStartsWith), 0))
        QTest.keyClick(box.view(), Qt.Key_Return)
        self._focus()

    def key(self, *names):
        """Press keys, with no wait between them."""
        for name in names:
            code = QKeySequence(name)[0]
            modifiers = int(Qt.KeyboardModifierMask) & code
            QTest.keyClick(APP.focusWidget(), Qt.Key(code - modifiers), Qt.KeyboardModifiers(modifiers))

    def hold(self, name):
        """Send what a key sends while it is held down."""
        APP.sendEvent(APP.focusWidget(), QKeyEvent(QEvent.KeyPress, QKeySequence(name)[0], PLAIN, "", True))

    def type(self, text):
        for letter in text:
            QTest.keyClicks(APP.focusWidget(), letter)

    def _mouse(self, canvas, kind, place, button):
        at = canvas.getCoordinateTransform().transform(core.QgsPointXY(*place))
        at = QPoint(round(at.x()), round(at.y()))
        assert canvas.viewport().rect().contains(at), f"{place} is out of view"
        held = Qt.NoButton if kind == QEvent.MouseButtonRelease else button
        changed = Qt.NoButton if kind == QEvent.MouseMove else button
        APP.sendEvent(canvas.viewport(), QMouseEvent(kind, QPointF(at), changed, held, PLAIN))

    def click(self, place, on_scan=False, right=False):
        canvas = self.plugin.placing.scan if on_scan else self.canvas
        self._mouse(canvas, QEvent.MouseMove, place, Qt.NoButton)
        for kind in (QEvent.MouseButtonPress, QEvent.MouseButtonRelease):
            self._mouse(canvas, kind, place, RIGHT if right else LEFT)

    def drag(self, start, end):
        self._mouse(self.canvas, QEvent.MouseButtonPress, start, LEFT)
        self._mouse(self.canvas, QEvent.MouseMove, end, LEFT)
        self._mouse(self.canvas, QEvent.MouseButtonRelease, end, LEFT)

    def view(self, box, on_scan=False):
        canvas = self.plugin.placing.scan if on_scan else self.canvas
        canvas.setExtent(core.QgsRectangle(*box))
        canvas.refresh()

    def edit_by_hand(self, layer, fid, field, value):
        [found] = self.project.mapLayersByName(layer)
        self.iface.actionSelect().trigger()
        found.startEditing()
        assert found.changeAttributeValue(fid, found.fields().indexOf(field), value)

    def save_edits(self, layer):
        assert self.project.mapLayersByName(layer)[0].commitChanges()

    def new_project(self, crs=None, *files):
        self.project.setDirty(False)
        self.iface.newProject(False)
        self.iface.messageBar().clearWidgets()
        for file in files:
            self.project.addMapLayer(core.QgsVectorLayer(file, "today"))
        if crs:
            QTest.qWait(1)
            self.project.setCrs(core.QgsCoordinateReferenceSystem(crs))

    def save_project(self, path):
        assert self.project.write(path)
        self.new_project()

    def open_project(self, path):
        assert self.iface.addProject(path)
        self._focus()

    def kill_command(self):
        self.plugin.result.editor._process.kill()
        self._wait(lambda: self.plugin.result.editor._process)

    def reload_plugin(self):
        assert utils.unloadPlugin(PLUGIN)
        QTest.qWait(10)
        left = [each.text() for each in self.iface.pluginMenu().actions() if "bornage" in each.text()]
        left += [
            each.windowTitle()
            for each in self.iface.mainWindow().findChildren(QtWidgets.QDockWidget, "bornageReview")
            if each.isVisible()
        ]
        left += [
            each.id()
            for each in core.QgsApplication.processingRegistry().providers()
            if each.id() == "bornage"
        ]
        assert utils.loadPlugin(PLUGIN) and utils.startPlugin(PLUGIN)
        return left

    def run(self, name, parameters, cancel_at=None):
        """Run an algorithm in the background, as its dialog does."""
        context, feedback, seen = core.QgsProcessingContext(), core.QgsProcessingFeedback(), {"progress": []}
        context.setProject(self.project)
        algorithm = core.QgsApplication.processingRegistry().algorithmById(name)
        assert algorithm.checkParameterValues(parameters, context)[0]

        def progressed(percent):
            seen["progress"].append(percent)
            if cancel_at is not None and percent >= cancel_at:
                feedback.cancel()

        feedback.progressChanged.connect(progressed)
        task = core.QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        task.executed.connect(lambda is_done, outputs: seen.update(is_done=is_done, outputs=outputs))
        core.QgsApplication.taskManager().addTask(task)
        self._wait(lambda: "is_done" not in seen)
        self._focus()
        return seen | {"log": feedback.textLog()}

    def dialog(self, name, picture):
        """Show an algorithm's dialog and that of its batch mode, and return the latter's columns."""
        import processing
        from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

        dialog = processing.createAlgorithmDialog(name, {"OPEN": True})
        batch = BatchAlgorithmDialog(dialog.algorithm().create(), parent=self.iface.mainWindow())
        dialog.resize(900, 760)
        dialog.show()
        QTest.qWait(50)
        dialog.grab().save(picture)
        seen = dialog.createProcessingParameters()
        columns = batch.findChild(QtWidgets.QTableWidget).columnCount()
        dialog.close()
        self._focus()
        return {
            "parameters": {name: value for name, value in seen.items() if isinstance(value, (str, bool))},
            "columns": columns,
        }

    def save_model(self, path, result):
        """Save a model that rebuilds a result and exports that. Return its output's name."""
        model, source = (
            core.QgsProcessingModelAlgorithm("deliver", "tests"),
            core.QgsProcessingModelChildParameterSource,
        )
        rebuild, deliver = map(core.QgsProcessingModelChildAlgorithm, ("bornage:rebuild", "bornage:export"))
        rebuild.addParameterSources("EDITED", [source.fromStaticValue(result)])
        deliver.addParameterSources(
            "RESULT", [source.fromChildOutput(model.addChildAlgorithm(rebuild), "OUTPUT")]
        )
        (output := core.QgsProcessingModelOutput("export")).setChildOutputName("OUTPUT")
        deliver.setChildId("deliver")
        output.setChildId("deliver")
        deliver.setModelOutputs({"export": output})
        model.addChildAlgorithm(deliver)
        model.updateDestinationParameters()
        assert model.toFile(path)
        return model.destinationParameterDefinitions()[0].name()

    def features(self, layer, *fields):
        [found] = self.project.mapLayersByName(layer)
        return [[each[name] or None for name in fields] for each in found.getFeatures()]

    def state(self):
        review, placing, view = self.plugin.review, self.plugin.placing, self.canvas.extent()
        nodes = self.project.layerTreeRoot().findLayers()
        shown = {
            "layers": [each.name() for each in nodes],
            "visible": [each.name() for each in nodes if each.isVisible()],
            "sources": {each.name(): each.layer().source() for each in nodes},
            "crs": {each.name(): each.layer().crs().authid() for each in nodes},
            "view": [view.xMinimum(), view.yMinimum(), view.xMaximum(), view.yMaximum()],
            "bar": [each.text() for each in self.iface.messageBar().items()],
            "hint": placing and placing.hint.text(),
        }
        if not review:
            return shown
        panel = review.panel
        return shown | {
            "item": review.item,
            "items": review.items,
            "outlines": review.outlines.band.size(),
            "message": panel.message.toPlainText(),
            "notice": panel.notice.toPlainText(),
            "target": panel.target.text(),
            "count": panel.count.text(),
            "fixes": [each.text() for each in panel.fixes if each.text()],
            "typed": panel.number.text(),
        }

    def drawn(self):
        """Wait until the map is drawn."""
        QTest.qWait(20)
        canvases = [self.canvas, *([self.plugin.placing.scan] if self.plugin.placing else [])]
        self._wait(lambda: any(each.isDrawing() for each in canvases))

    def screenshot(self, path):
        self.drawn()
        self.iface.mainWindow().grab().save(path)

    def colour_at(self, place):
        self.drawn()
        at = self.canvas.getCoordinateTransform().transform(core.QgsPointXY(*place))
        picture = self.canvas.grab().toImage()
        return picture.pixelColor((at.toQPointF() * picture.devicePixelRatio()).toPoint()).getRgb()[:3]


def serve():
    robot = Robot()
    with os.fdopen(int(os.environ["REPLIES"]), "w") as replies:
        for line in sys.stdin:
            name, arguments, keywords = json.loads(line)
            try:
                reply = {"value": getattr(robot, name)(*arguments, **keywords)}
                robot.settle()
            except Exception:
                robot.errors.append(traceback.format_exc())
            replies.write(json.dumps({"errors": robot.errors} if robot.errors else reply, default=str) + "\n")
            replies.flush()
            robot.errors.clear()
    robot.project.setDirty(False)
    utils.iface.actionExit().trigger()


QTimer.singleShot(0, serve)
