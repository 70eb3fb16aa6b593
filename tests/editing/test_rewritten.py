"""Layers that a program has read, changed and written anew."""

import struct

import geopandas
import numpy as np
import pyogrio
import pytest
from shapely import Point

import bornage as package
from bornage.layers import SCHEMAS
from bornage.output.database import blobs_of
from tests.editing.conftest import File

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def rewrite(file, layer, change):
    change(geopandas.read_file(file.path, layer=layer)).iloc[::-1].to_file(file.path, layer=layer)


def test_layers_in_a_new_file_are_rebuilt_with_their_original(bornage, results, plain, tmp_path):
    plain.draw((170, 4), (170, 107))
    plain.change("review", 250, 150, status="dismissed")
    copy, out = tmp_path / "copy.gpkg", File(tmp_path / "out.gpkg", plain.to_map)
    for name in SCHEMAS:
        geopandas.read_file(plain.path, layer=name).iloc[::-1].to_file(copy, layer=name)
    with pytest.raises(package.BornageError, match="a result of other sheets"):
        package.rebuild(copy, original=results["joined"].path)
    done = bornage("rebuild", copy, "--original", results["plain"].path, "-o", out.path)
    assert "Edits: 1 in boundaries\n" in done.stdout
    assert len(out["parcels"]) == 7 and out.values("review", "status") == ["dismissed", "open"]
    assert set(pyogrio.list_layers(out.path)[:, 0]) == {*SCHEMAS, "layer_styles"}
    out.delete("boundaries", 170, 50)
    assert out.rebuild() == [] and len(out["parcels"]) == 6


def test_fields_that_were_dropped_come_back_and_take_no_points_away(file):
    before = file.values("boundaries", "colour"), len(file["border_points"])
    rewrite(file, "boundaries", lambda lines: lines[["geometry"]])
    (notice,) = file.rebuild()
    assert "boundaries lacked sheet, kind, colour, score, edited" in notice
    assert (file.values("boundaries", "colour"), len(file["border_points"])) == before
    assert set(file.values("boundaries", "edited")) == {None}


def test_fields_of_another_type_or_letter_case_are_read_for_what_they_mean(plain):
    def retyped(labels):
        texts = labels["text"].astype(float).replace(1, 11)
        return labels.assign(text=texts, score=labels["score"].astype(str), edited=float("nan"))

    rewrite(plain, "labels", retyped)
    plain.change("boundaries", 40, 20, kind="parcel")
    rewrite(plain, "boundaries", lambda lines: lines.rename(columns={"kind": "KIND"}))
    assert plain.rebuild() == []
    assert plain.values("parcels", "number") == ["11", "2", "3", "4", "5", None, None]
    assert geopandas.read_file(plain.path, layer="labels")["edited"].dropna().tolist() == ["text"]


def test_a_layer_that_was_saved_under_another_name_is_pointed_out(plain):
    geopandas.read_file(plain.path, layer="boundaries")[1:].to_file(plain.path)
    assert ["Your layer edited was not read" in each for each in plain.rebuild()] == [True]


def test_curves_are_refused(plain):
    arc = blobs_of(np.array([Point(0, 0)]), 0)[0][:40] + struct.pack("<BII6d", 1, 8, 3, 0, 0, 1, 1, 2, 0)
    rewrite(plain, "boundaries", lambda lines: lines)
    with plain.table("boundaries") as table:
        table.db.execute("DROP TRIGGER rtree_boundaries_geom_insert")
        table.db.execute("INSERT INTO boundaries (geom) VALUES (?)", (arc,))
    with pytest.raises(package.BornageError, match="boundaries holds curves"):
        package.rebuild(plain.path)
