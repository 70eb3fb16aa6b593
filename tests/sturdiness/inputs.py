"""A clean sample of each table and text that users bring, and a call that gives what is read from it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import shapely

from bornage.download.index import read_index
from bornage.download.manifests import read_images
from bornage.download.table import SheetListing
from bornage.evaluation.sources import open_truth
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.sources import place
from bornage.georeferencing.tags import Tags
from bornage.ingestion import Sheet
from bornage.inputs.land_cover import read_land_cover
from bornage.inputs.register import read_register
from bornage.inputs.sheet_table import read_sheet_table
from bornage.inputs.survey_files import read_survey
from bornage.matching.valid_areas import read_areas
from bornage.models.card import read_card
from bornage.objects import annotations
from bornage.patches import labels, metadata
from bornage.patches.annotation.label_file import LabelFile
from bornage.patches.linking import read_points, years_of
from bornage.patches.tables import boxes_in, read_patches
from tests.inputs.test_dxf import drawing, entity

SCAN = Path("Genève 7.png")
PAGE = shapely.box(0, 0, 1000, 800)
SHEET = Sheet(SCAN.stem, SCAN, 1000, 800, 1000, 800, 1, None, 2, (255, 255, 255), Georeference(), PAGE)


class Input(NamedTuple):
    file: str
    clean: str
    read: Callable[[Path], object]
    """Gives plain values, in which a number that is not finite is a fault."""


def _placed(path, affine=None):
    tags = Tags(None, None, None, affine, np.empty((0, 4)), is_plain_picture=True)
    found = place(SimpleNamespace(path=path.with_suffix(".png"), width_px=1000, height_px=800, tags=tags))
    return found.crs and found.crs.name, found.to_map(np.array([(0, 0), (1000, 800)])).round(2).tolist()


def _shapes(shapes):
    return shapely.get_coordinates(shapes).round(6).tolist()


def _survey(path):
    survey = read_survey(path)
    return survey.xy.tolist(), survey.ids.tolist(), survey.crs and survey.crs.name


def _areas(path):
    areas = read_areas(path)
    return [(key, areas.shapes[key].area) for key in sorted(areas.shapes)]


def _truth(path):
    truth = open_truth(path)
    tables = truth.points.tables if truth.points else truth.layers.values()
    return [(_shapes(each.geometry), each.drop(columns="geometry").to_csv()) for each in tables]


def _objects(path):
    marks = [source.on(SHEET) for source in annotations.read_labels([path], [SCAN])]
    return [(_shapes(each.shapes), each.classes.tolist()) for each in marks if each]


def _predicted(path):
    return [
        (table["predicted_label"].to_pylist(), boxes_in(table, "pixel_bounds", path).tolist())
        for table in read_patches(path)
    ]


def _stations(path):
    points = read_points(path, None, ())
    return _shapes(points.geometry), np.nan_to_num(years_of(points, "opened", path)).tolist()


def _metadata(path):
    metadata._read.cache_clear()
    return [
        (key, row.surveyed, row.published, row.bounds) for key, row in sorted(metadata._rows(path).items())
    ]


def _pictures(path):
    return [
        (
            each.service,
            each.info.title,
            each.info.published,
            each.size,
            *tuple(None if part is None else part.tolist() for part in (each.points, each.neatline)),
        )
        for each in read_images(str(path), None)
    ]


def _index(path):
    return [(asdict(each.info), each.outline.shape.bounds) for each in read_index(path)]


def _features(kind, *rows):
    features = [
        {"type": "Feature", "properties": fields, "geometry": {"type": kind, "coordinates": xy}}
        for fields, xy in rows
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False, indent=1)


def _ring(x, y):
    return [[[x, y], [x + 0.5, y], [x + 0.5, y + 0.5], [x, y]]]


def _control(column, row, longitude, latitude):
    where = {"type": "Point", "coordinates": [longitude, latitude]}
    return {"type": "Feature", "properties": {"resourceCoords": [column, row]}, "geometry": where}


_ANNOTATION = {
    "motivation": "georeferencing",
    "target": {"selector": {"type": "SvgSelector", "value": '<svg><polygon points="5,5 90,5 90,70"/></svg>'}},
    "body": {"features": [_control(0, 0, 6.1, 46.2), _control(99, 0, 6.2, 46.2), _control(0, 79, 6.1, 46.1)]},
}
_CANVAS = {
    "type": "Canvas",
    "label": {"fr": ["Genève 7"]},
    "width": 100,
    "height": 80,
    "items": [{"items": [{"body": {"service": [{"id": "https://maps.invalid/iiif/7.tif"}]}}]}],
    "annotations": [{"items": [_ANNOTATION]}],
}
_MANIFEST = {"type": "Manifest", "metadata": [{"label": "Date", "value": "1848"}], "items": [_CANVAS]}
_CHOICE = {"type": "Choice", "items": [{"type": "Image", "id": "https://maps.invalid/8.png"}]}
_PART = {
    **{"type": "Canvas", "id": "https://maps.invalid/canvas/8", "width": 200, "height": 160},
    "items": [{"items": [{"body": _CHOICE, "target": "https://maps.invalid/canvas/8#xywh=0,0,100,80"}]}],
}
_RECTANGLE = {"type": "FragmentSelector", "value": "xywh=percent:5,5,40,40"}
_ON_CANVAS = _ANNOTATION | {"target": {"source": _PART["id"], "selector": _RECTANGLE}}
_OF_VERSION_2 = {
    "@type": "sc:Canvas",
    "images": [{"resource": {"service": {"@id": "https://maps.invalid/9"}}}],
}
_COLLECTION = {
    "type": "Collection",
    "items": [
        {"type": "Manifest", "items": [_PART], "annotations": [{"items": [_ON_CANVAS]}]},
        {"@type": "sc:Manifest", "sequences": [{"@type": "sc:Sequence", "canvases": [_OF_VERSION_2]}]},
    ],
}
_COCO = {
    "images": [{"id": 1, "file_name": "Genève 7.png", "width": 1000, "height": 800}],
    "categories": [{"id": 1, "name": "étang"}],
    "annotations": [
        {"image_id": 1, "category_id": 1, "bbox": [10.5, 20, 30, 40], "iscrowd": 0},
        {"image_id": 1, "category_id": 1, "bbox": [1, 1, 8, 8], "segmentation": [[1, 1, 9, 1, 9, 9]]},
    ],
}
_VOC = """<annotation>
  <filename>Genève 7.png</filename>
  <size><width>1000</width><height>800</height></size>
  <object>
    <name>étang</name>
    <bndbox><xmin>10</xmin><ymin>20</ymin><xmax>40.5</xmax><ymax>60</ymax></bndbox>
  </object>
</annotation>
"""
_CARD = {
    **dict.fromkeys(("version", "working_resolution", "training_data", "licence", "command"), "some"),
    **{"task": "lines", "classes": ["road"], "format_version": 1, "method": "network", "options": {"a": 1}},
}
_POINTS = """#CRS: EPSG:2056
mapX,mapY,sourceX,sourceY,enable
2570010.5,1180790.25,10.5,-9.75,1
2570990.5,1180780.25,990.5,-19.75,1
2570020.5,1180010.25,20.5,-789.75,1
2570980.5,1180020.25,980.5,-779.75,1
2570000.5,1180000.25,500.5,-400.75,0
"""
_PRJ = (
    'PROJCS["UTM 32",GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],'
    'PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],'
    'PARAMETER["False_Easting",500000.0],PARAMETER["Central_Meridian",9.0],UNIT["Meter",1.0]]\n'
)
_LABELS = """image_id,label
patch-0-0-100-100-#Genève 7.png#.png,forêt
patch-100-0-200-100-#Genève 7.png#.png,no
patch-0-100-100-200-#b.png#.png,no
"""
_PREDICTED = """image_id,parent_id,pixel_bounds,predicted_label,conf
patch-0-0-100-100-#b.png#.png,b.png,"(0, 0, 100, 100)",forêt,0.75
patch-100-0-200-100-#b.png#.png,b.png,"(100, 0, 200, 100)",no,0.5
"""
INPUTS = {
    "control points": Input("a.points", _POINTS, _placed),
    "world file": Input("a.pgw", "0.25\n0.01\n0.01\n-0.25\n2570000.125\n1180799.875\n", _placed),
    "projection": Input("a.prj", _PRJ, lambda path: _placed(path, np.array([[1.0, 0, 5e5], [0, -1, 5e6]]))),
    "sheets": Input(
        "a.csv",
        "file,scale,commune,date\nGenève 7.png,500,Genève,1848\n12,1000,Onex,1850\n007,2500,Onex,1851\n",
        lambda path: list(
            map(asdict, read_sheet_table(path).describe([SCAN, Path("12.tif"), Path("007.tif")]))
        ),
    ),
    "register": Input(
        "a.csv",
        "commune,parcel,owner\nGenève,712,Müller\nGenève,217 bis,Roy\nOnex,1048,Duc\nOnex,48/3,Duc\n",
        lambda path: [sorted(map(str, read_register(path).of(name))) for name in ("Genève", "Onex")],
    ),
    "survey table": Input(
        "a.csv", "id,E,N,kind\nA1,2570918.74,1180002.5,borné\nA2,2570920.1,1180012.25,croix\n", _survey
    ),
    "survey layer": Input(
        "a.geojson", _features("Point", ({"id": "A1"}, [6.1, 46.2]), ({"id": "A2"}, [6.2, 46.3])), _survey
    ),
    "survey drawing": Input(
        "a.dxf",
        drawing(
            entity("INSERT", 0, 0, 2, "STONE", 41, 2, 50, 9),
            entity("TEXT", 1, 1, 40, 1, 1, "A1"),
            entity("ARC", 9, 9, 40, 5, 50, 0, 51, 90),
        ),
        _survey,
    ),
    "land cover": Input(
        "a.geojson",
        _features("Polygon", ({"genre": "bâtiment"}, _ring(6, 46)), ({"genre": "route"}, _ring(7, 46))),
        lambda path: _shapes(read_land_cover(path).shapes),
    ),
    "areas table": Input(
        "a.csv",
        'sheet,WKT\nGenève 7,"POLYGON ((0 0, 90 0, 90 -70.5, 0 0))"\nb,"POLYGON ((0 0, 9 0, 9 -7, 0 0))"\n',
        _areas,
    ),
    "areas layer": Input(
        "a.geojson",
        _features("Polygon", ({"sheet": "Genève 7"}, _ring(6, 46)), ({"sheet": "b"}, _ring(7, 46))),
        _areas,
    ),
    "true numbers": Input(
        "a.csv", "x,y,text,role\n120.5,340.5,712,parcel\n620.5,40.25,217 bis,building\n", _truth
    ),
    "true points": Input("a.csv", "x,y,category\n120.5,340.5,1n\n620.5,40.25,2b\n", _truth),
    "canton's truth": Input(
        "a.geojson",
        _features("Point", ({"Code_type_": 1, "Couleur": "n", "Echelle": 500, "Num_plan": "7"}, [6.1, 46.2])),
        _truth,
    ),
    "patch labels": Input("a.csv", _LABELS, lambda path: sorted(labels.read_labels([path]).items())),
    "annotation file": Input("a.csv", _LABELS, lambda path: sorted(LabelFile(path).labels.items())),
    "patch metadata": Input(
        "a.csv",
        'name,survey_date,published_date,coordinates\nGenève 7.png,1895,1896,"(6.1, 46.1, 6.25, 46.2)"\n'
        'b.png,1890,1897,"(-6.1, 46.1, -5.25, 46.2)"\n',
        _metadata,
    ),
    "predicted patches": Input("a.csv", _PREDICTED, _predicted),
    "point set": Input(
        "a.csv",
        "name,Longitude,Latitude,opened\nGenève,6.1425,46.2102,1858-03-18\nNyon,6.2361,46.3842,1858-04-14\n",
        _stations,
    ),
    "object table": Input("a.csv", "x,y,class\n120.5,-340.5,étang\n620.5,-40.25,village\n", _objects),
    "object WKT": Input(
        "a.csv",
        'WKT,class\n"POLYGON ((1 -1, 90 -1, 90 -70.5, 1 -1))",étang\n"POINT (5 -5)",village\n',
        _objects,
    ),
    "object layer": Input("a.geojson", _features("Polygon", ({"class": "étang"}, _ring(6, -46))), _objects),
    "COCO": Input("a.json", json.dumps(_COCO, ensure_ascii=False, indent=1), _objects),
    "Pascal VOC": Input("a.xml", _VOC, _objects),
    "sheet index": Input(
        "a.geojson",
        _features("Polygon", ({"name": "Genève 7", "title": "Revised: 1895, Published: 1896"}, _ring(6, 46))),
        _index,
    ),
    "IIIF manifest": Input("a.json", json.dumps(_MANIFEST, ensure_ascii=False, indent=1), _pictures),
    "IIIF collection": Input("a.json", json.dumps(_COLLECTION, indent=1), _pictures),
    "table of downloads": Input(
        "sheets.csv",
        "name,title,survey_date,published_date,date,missing_tiles,white_tiles\na.tif,Genève,1895,1896,1895,0,0\n",
        lambda path: [(row.get("name"), row.get("title")) for row in SheetListing(path.parent)._rows],
    ),
    "model card": Input(
        "card.json",
        json.dumps(_CARD, indent=1),
        lambda path: [
            (card := read_card(path.parent)).task.lower(),
            "+".join(card.classes),
            {**card.options},
        ],
    ),
}
