"""Open a GeoPackage over its scan in real QGIS, save a picture, and print what QGIS made of each layer.

Run by the system's Python, which has QGIS: qgis_probe.py RESULT.gpkg SCAN PICTURE.png
"""

import json
import sys

from qgis import core
from qgis.PyQt.QtCore import QSize

TOP_TO_BOTTOM = [
    "review",
    "control_points",
    "labels",
    "border_points",
    "shifts",
    "boundaries",
    "buildings",
    "parcels",
    "heatmap",
    "faces",
    "sheets",
]


def describe(layer):
    widgets = {field.name(): field.editorWidgetSetup() for field in layer.fields()}
    defaults = {field.name(): field.defaultValueDefinition().expression() for field in layer.fields()}
    form = layer.editFormConfig()
    return {
        "count": layer.featureCount(),
        "geometry": core.QgsWkbTypes.displayString(layer.wkbType()),
        "crs": layer.crs().authid() or layer.crs().description(),
        "label": layer.labeling().settings().fieldName if layer.labelsEnabled() else None,
        "defaults": {name: text for name, text in defaults.items() if text},
        "fixed": [name for index, name in enumerate(widgets) if form.readOnly(index)],
        "asks": form.suppress() != form.SuppressOn,
        "lists": {
            name: [value for entry in widget.config()["map"] for value in entry.values()]
            for name, widget in widgets.items()
            if widget.type() == "ValueMap"
        },
    }


def probe(result, scan, picture):
    layers = [core.QgsVectorLayer(f"{result}|layername={name}", name, "ogr") for name in TOP_TO_BOTTOM]
    raster = core.QgsRasterLayer(scan)
    settings = core.QgsMapSettings()
    settings.setLayers([*layers, raster])
    settings.setDestinationCrs(raster.crs())
    settings.setOutputSize(QSize(raster.width(), raster.height()))
    settings.setExtent(raster.extent())
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(picture)
    return {
        "layers": {layer.name(): describe(layer) for layer in layers},
        "labels": sorted(label.labelText for label in job.takeLabelingResults().allLabels()),
        "errors": [error.message for error in job.errors()],
    }


if __name__ == "__main__":
    application = core.QgsApplication([], False)
    application.initQgis()
    logged = []
    application.messageLog().messageReceived.connect(lambda message, *_: logged.append(message))
    json.dump({**probe(*sys.argv[1:]), "logged": logged}, sys.stdout)
    application.exitQgis()
