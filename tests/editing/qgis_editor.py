"""Correct the hamlet in real QGIS, with the tools that a surveyor uses, and keep it open until told to go.

Run by the system's Python, which has QGIS: qgis_editor.py RESULT.gpkg
"""

import json
import sys

from qgis import core


def place(x, y):
    return core.QgsPointXY(x + 9, y - 209)


def at(layer, x, y):
    here = core.QgsGeometry.fromPointXY(place(x, y))
    return min(layer.getFeatures(), key=lambda feature: feature.geometry().distance(here))


def add(layer, geometry, **values):
    feature = core.QgsVectorLayerUtils.createFeature(layer, geometry)  # with the form's defaults
    for name, value in values.items():
        feature[name] = value
    assert layer.addFeature(feature)


def change(layer, x, y, name, value):
    assert layer.changeAttributeValue(at(layer, x, y).id(), layer.fields().indexOf(name), value)


def correct(layers):
    lines, labels, faces = (layers[name] for name in ("boundaries", "labels", "faces"))
    with core.edit(lines):
        add(lines, core.QgsGeometry.fromPolylineXY([place(170, 5), place(170, 108)]))
        lines.splitFeatures([place(50, 90), place(50, 110)])
        lines.deleteFeature(at(lines, 250, 100).id())
        lines.translateFeature(at(lines, 100, 150).id(), -10, 0)
    with core.edit(labels):
        add(labels, core.QgsGeometry.fromPointXY(place(185, 50)), text="3 bis")
        change(labels, 50, 50, "text", "0101")
    with core.edit(faces):
        faces.addAttribute(core.QgsField("owner", 10))
        change(faces, 20, 20, "class", "wall")
        change(faces, 150, 50, "owner", "Rey")
    with core.edit(layers["border_points"]):
        change(layers["border_points"], 200, 200, "category", "2b")
    with core.edit(layers["review"]):
        change(layers["review"], 250, 150, "status", "dismissed")
    faces.saveStyleToDatabase("mine", "", False, "")


if __name__ == "__main__":
    application = core.QgsApplication([], False)
    application.initQgis()
    names = ("faces", "boundaries", "labels", "border_points", "review")
    opened = {name: core.QgsVectorLayer(f"{sys.argv[1]}|layername={name}", name, "ogr") for name in names}
    correct(opened)
    opened["faces"].startEditing()
    input("saved\n")
    opened["faces"].rollBack()
    opened["faces"].reload()
    json.dump(sorted(round(face.geometry().area()) for face in opened["faces"].getFeatures()), sys.stdout)
    opened.clear()
    application.exitQgis()
