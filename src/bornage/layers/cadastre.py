"""Declares the layers of faces, numbers and sheets."""

from collections.abc import Mapping

from bornage.layers.schema import INK_COLOURS, INTEGER, REAL, TEXT, Field, Schema

FACE_CLASSES = ("unbuilt", "building", "wall", "road", "water")
BOUNDARY_KINDS = ("parcel", "building", "other")
LABEL_ROLES = ("parcel", "building", "other", "inferred")
REGISTER_CHECKS = ("agrees", "differs", "listed", "unlisted")
REVIEW_STATUSES = ("open", "fixed", "dismissed")

SCHEMAS: Mapping[str, Schema] = {
    "faces": Schema(
        "Polygon",
        {
            "sheet": TEXT,
            "sheets": TEXT,
            "class": Field("string", FACE_CLASSES),
            "parcel_number": TEXT,
            "second_number": TEXT,
            "building_number": TEXT,
            "score": REAL,
            "area_m2": REAL,
            "edited": TEXT,
        },
    ),
    "parcels": Schema(
        "MultiPolygon",
        {
            "sheet": TEXT,
            "sheets": TEXT,
            "number": TEXT,
            "second_number": TEXT,
            "commune": TEXT,
            "area_m2": REAL,
            "confidence": REAL,
            "register_area_m2": REAL,
            "register_check": Field("string", REGISTER_CHECKS),
            "register_decided": TEXT,
            "edited": TEXT,
        },
    ),
    "buildings": Schema(
        "Polygon",
        {
            "sheet": TEXT,
            "sheets": TEXT,
            "number": TEXT,
            "parcel_number": TEXT,
            "score": REAL,
            "area_m2": REAL,
            "edited": TEXT,
        },
    ),
    "boundaries": Schema(
        "LineString",
        {
            "sheet": TEXT,
            "kind": Field("string", BOUNDARY_KINDS),
            "colour": Field("string", INK_COLOURS),
            "score": REAL,
            "edited": TEXT,
        },
    ),
    "labels": Schema(
        "Point",
        {
            "sheet": TEXT,
            "text": TEXT,
            "role": Field("string", LABEL_ROLES),
            "colour": Field("string", INK_COLOURS),
            "angle_deg": REAL,
            "score": REAL,
            "method": TEXT,
            "edited": TEXT,
        },
    ),
    "review": Schema(
        "Point",
        {
            "sheet": TEXT,
            "id": TEXT,
            "reason": TEXT,
            "message": TEXT,
            "status": Field("string", REVIEW_STATUSES),
            "doubt": REAL,
            "chance": REAL,
            "parcels": TEXT,
            "options": TEXT,
            "accept": INTEGER,
            "fixes": TEXT,
        },
    ),
    "sheets": Schema(
        "Polygon",
        {
            "sheet": TEXT,
            "source": TEXT,
            "scale": INTEGER,
            "commune": TEXT,
            "date": TEXT,
            "valid_area": TEXT,
            "dpi": REAL,
            "zoom": REAL,
            "width_px": INTEGER,
            "height_px": INTEGER,
            "georeference": TEXT,
            "rmse_px": REAL,
            "residuals_px": TEXT,
            "models": TEXT,
            "version": TEXT,
            "format_version": INTEGER,
            "parcels": INTEGER,
            "sure_share": REAL,
            "agreeing_share": REAL,
            "open_items": INTEGER,
        },
    ),
    "control_points": Schema(
        "Point", {"sheet": TEXT, "x_px": REAL, "y_px": REAL, "method": TEXT, "residual_m": REAL}
    ),
}
