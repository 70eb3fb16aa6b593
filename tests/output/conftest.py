import json

import pytest
import shapely

from bornage.layers import concat_layers, make_layer


def _result(crs=None, *, sheet="Genève 1", origin=(0, 0)):
    """Five faces in a row on a scan of 600 × 400 px, and something in every other layer."""

    def placed(*shapes):
        return shapely.transform(shapes, lambda xy: xy * (1, -1) + origin)

    faces = placed(*(shapely.box(50 + 100 * i, 100, 150 + 100 * i, 300) for i in range(5)))
    contents = {
        "faces": (
            faces,
            {
                "class": ["unbuilt", "building", "wall", "road", "water"],
                "parcel_number": ["0712", "0712", None, None, None],
                "score": [0.5, 0.25, 1, 1, None],
            },
        ),
        "parcels": ([shapely.union_all(faces[:2])], {"number": "0712", "area_m2": 1234.5}),
        "buildings": (faces[1:2], {"number": "217 bis", "parcel_number": "0712"}),
        "boundaries": (placed(shapely.LineString([(50, 50), (550, 50)])), {"kind": "parcel"}),
        "border_points": (placed(shapely.Point(50, 350)), {"category": "1r", "colour": "red"}),
        "heatmap": (
            placed(shapely.box(560, 10, 590, 40)),
            {"unmatched": 4, "undetermined": 5, "left_out": 0},
        ),
        "shifts": (placed(shapely.LineString([(300, 380), (400, 380)])), {"shift_m": 1.5, "points": 7}),
        "labels": (placed(shapely.Point(200, 350)), {"text": "Pré du Żubr", "role": "other"}),
        "review": (
            placed(shapely.Point(500, 350)),
            {"id": "a1", "reason": "dangle", "message": "A line ends here.", "status": "open", "doubt": 0.75},
        ),
        "control_points": (placed(shapely.Point(20, 200)), {"x_px": 20, "y_px": 200, "method": "given"}),
        "sheets": (
            placed(shapely.box(0, 0, 600, 400)),
            {"scale": 1250, "dpi": 300, "rmse_px": 1.25, "residuals_px": json.dumps([0.5, 1.75])},
        ),
    }
    return {
        name: make_layer(name, shapes, crs, sheet=sheet, **fields)
        for name, (shapes, fields) in contents.items()
    }


@pytest.fixture(scope="session")
def make_result():
    return _result


@pytest.fixture
def result():
    return _result("EPSG:2056", origin=(2_500_000.1, 1_117_000.7))


@pytest.fixture
def empty_result():
    return concat_layers([])
