"""The plugin in real QGIS, worked with keys and the mouse. One window serves all tests."""

import gzip
import json
import os
import shutil
import subprocess

import geopandas
import shapely
from PIL import Image

from bornage import Edit, Result
from bornage.layers import SCHEMAS
from bornage.layers.edits import Fix, fixes_as_json
from bornage.output.database import opened
from tests.matching.mosaic.conftest import LV95, Land
from tests.qgis.conftest import SPOT_AT
from tests.qgis.desktop import CHECKOUT, QGIS_PROCESS

WHOLE, WEST, EAST = (-9, -9, 309, 209), (-9, -9, 170, 209), (130, -9, 309, 209)
NUMBERS = ["1", "2", "3", "4", "5"]


def on_map(x, y):
    return Land.on_map(shapely.Point(x, y)).coords[0]


def numbers(qgis):
    return sorted(number for [number] in qgis.features("parcels", "number") if number)


def shows_spot(qgis, place):
    red, green, blue = qgis.colour_at(place)
    return blue > 100 + max(red, green)


def look_at_all(qgis):
    qgis.view(Land.on_map(shapely.box(-30, -30, 330, 230)).bounds)


def test_a_sheet_is_corrected_by_keys_strokes_and_clicks(qgis, made, tmp_path):
    file = made(("west", WEST, True), ("east", EAST, True))
    shown = qgis.open(file.path)
    assert set(shown["layers"]) == {*SCHEMAS, "west", "east"} and set(shown["crs"].values()) == {"EPSG:2056"}
    assert shown["item"]["reason"] == "unnumbered_parcel"
    assert shown["outlines"] == 1 + bool(shown["item"]["parcels"])  # and the one that the first fix joins
    assert shapely.box(*shown["view"]).contains(Land.on_map(shapely.box(200, 100, 300, 200)))
    first = file.contents()

    qgis.type("6 bis")  # B would take a fix, and S is QGIS's key for snapping
    qgis.key("Return")
    assert numbers(qgis) == [*NUMBERS, "6 bis"] and qgis.state()["message"].startswith("No item is left")
    look_at_all(qgis)
    assert shows_spot(qgis, on_map(*SPOT_AT))

    qgis.key("D")
    qgis.drag(on_map(160, -6), on_map(160, 106))
    assert len(qgis.features("faces")) == 8 and qgis.state()["count"] == "Open items: 1"
    qgis.key("X")
    assert "dismissed" in file.values("review", "status") and not qgis.state()["items"]
    look_at_all(qgis)
    qgis.key("J")
    qgis.click(on_map(160, 50))
    assert len(qgis.features("faces")) == 7
    qgis.click(on_map(50, 200))
    assert "on one side only" in qgis.state()["notice"]

    qgis.key("D")
    for corner in ((200, 20), (230, 20), (230, 0)):
        qgis.click(on_map(*corner))
    qgis.click(on_map(250, 50), right=True)
    look_at_all(qgis)
    qgis.key("Esc")
    qgis.click(on_map(210, 10))
    qgis.choose("face_class", "building")
    assert len(qgis.features("buildings")) == 2
    look_at_all(qgis)
    qgis.click(on_map(50, 150))
    assert qgis.state()["target"].startswith("This reads 2.")
    qgis.key("Delete")
    assert "2" not in numbers(qgis)
    file.check()
    qgis.screenshot(tmp_path / "corrected.png")

    for key in ("U", "Ctrl+Z", *"UUUUU"):
        qgis.key(key)
    assert numbers(qgis) == NUMBERS and qgis.state()["item"]["id"] == shown["item"]["id"]
    assert {shape.normalize() for shape, _ in file.contents()["faces"].values()} == {
        shape.normalize() for shape, _ in first["faces"].values()
    }
    qgis.key("U")
    assert "nothing to undo" in qgis.state()["notice"]


def test_items_are_walked_by_consequence_and_one_key_takes_a_fix(qgis, made):
    file = made(("a", WHOLE, True))
    retyped = [
        Fix(
            f"Read <b>it</b> as {text}",
            (Edit("set", "labels", file.at("labels", 150, 50).shape, {"text": text}),),
        )
        for text in ("33", "38")
    ]
    Result(file.path).apply(
        Edit(
            "add",
            "review",
            shapely.Point(on_map(50, 150)),
            {"message": "Slight", "doubt": 0.001, "status": "open"},
        ),
        Edit(
            "add",
            "review",
            shapely.Point(on_map(150, 50)),
            {
                "message": "Grave",
                "doubt": 1,
                "status": "open",
                "parcels": "3; 5",
                "fixes": fixes_as_json(retyped),
            },
        ),
    )
    qgis.new_project("EPSG:3857", f"{file.path}|layername=shifts")
    shown = qgis.open(file.path)
    assert 820_000 < shown["view"][0] < shown["view"][2] < 830_000, "the view is in the project's CRS"
    assert [each["message"] for each in shown["items"]][::2] == ["Grave", "Slight"] and shown["outlines"] == 2
    assert shown["fixes"] == ["Enter: Read <b>it</b> as 33", "B: Read <b>it</b> as 38"]
    qgis.key("U")
    assert "nothing to undo" in qgis.state()["notice"], "the steps of another day stay"
    qgis.key("P")
    assert qgis.state()["item"]["message"] == "Slight"
    qgis.key("N")
    qgis.key("B")
    assert "38" in numbers(qgis) and qgis.state()["item"]["reason"] == "unnumbered_parcel"
    qgis.key("U")
    assert numbers(qgis) == NUMBERS and qgis.state()["item"]["message"] == "Grave"
    qgis.key("Return", "X")
    qgis.hold("X")
    assert "33" in numbers(qgis) and "dismissed" not in file.values("review", "status"), (
        "no unseen item is closed"
    )
    qgis.choose("reason", "unnumbered")
    assert [each["reason"] for each in qgis.state()["items"]] == ["unnumbered_parcel"]


def test_ordinary_edits_are_rebuilt_when_saved_and_the_work_survives(qgis, made, tmp_path):
    file = made(("a", WHOLE, True))
    qgis.open(file.path)
    qgis.edit_by_hand("labels", file.at("labels", 150, 50).fid, "text", "30")
    qgis.key("X")  # it is QGIS's key again, since one of its own tools is active
    assert not qgis.state()["notice"]
    qgis.press("Dismiss")
    assert qgis.state()["notice"] == "Save or discard your edits in labels first."
    qgis.save_edits("labels")
    assert "30" in numbers(qgis)

    qgis.kill_command()
    qgis.key("X")
    assert not qgis.state()["items"], "a step starts the command again"
    layers = qgis.state()["layers"]
    qgis.save_project(file.path.with_name("project.qgz"))
    copy = shutil.copytree(file.path.parent, tmp_path / "copy")
    qgis.open_project(copy / "project.qgz")
    assert qgis.state()["layers"] == layers and qgis.state()["message"].startswith("No item is left")
    qgis.view(Land.on_map(shapely.box(0, 0, 100, 100)).bounds)
    qgis.click(on_map(20, 80))
    qgis.type("10")
    qgis.key("Return")
    assert "10" in numbers(qgis) and "10" not in file.values("parcels", "number"), (
        "only the copy is corrected"
    )
    assert qgis.reload_plugin() == []


def test_a_result_of_an_older_format_is_converted_by_the_first_step_and_not_before(qgis, tmp_path):
    path = tmp_path / "old.gpkg"
    path.write_bytes(gzip.decompress((CHECKOUT / "tests/stored/format-2.gpkg.gz").read_bytes()))
    with opened(path, failure="cannot edit") as db:
        db.execute("ALTER TABLE parcels DROP COLUMN area_m2")
    stored, first = path.read_bytes(), qgis.open(path)
    assert path.read_bytes() == stored
    qgis.key("X")
    assert "control_points" in qgis.state()["layers"] and qgis.features("parcels", "area_m2")
    assert [first["item"]["id"], "dismissed"] in qgis.features("review", "id", "status")


def test_two_pairs_of_clicks_place_a_sheet(qgis, made, hamlet, tmp_path):
    file = made(("a", WHOLE, False), ("b", (-9, -9, 90, 90), False))
    turned = lambda shape: shapely.affinity.rotate(Land.on_map(shape), 30, on_map(0, 0))  # noqa: E731
    geopandas.GeoSeries(map(turned, hamlet.parcels), crs=LV95).to_file(today := tmp_path / "today.gpkg")
    qgis.new_project("EPSG:2056", today)
    shown = qgis.open(file.path)
    assert {"a", "b"} & set(shown["visible"]) == {"a"} and qgis.features("sheets", "sheet") == [["a"]]
    qgis.choose("sheet", "b")
    assert {"a", "b"} & set(qgis.state()["visible"]) == {"b"} and qgis.features("sheets", "sheet") == [["b"]]
    qgis.choose("sheet", "a")

    qgis.press("Place sheet")
    for x, y in ((0, 0), (300, 200)):
        qgis.click((x + 9, y - 209), on_scan=True)
        assert qgis.state()["hint"] == "Click the same place on the map."
        qgis.view((corner := turned(shapely.Point(x, y))).buffer(10).bounds)
        qgis.click(corner.coords[0])
    qgis.settle(scans=True)
    shown, spot = qgis.state(), turned(shapely.Point(SPOT_AT)).coords[0]
    assert shown["crs"]["faces"] == shown["crs"]["a"] == "EPSG:2056" and "2 control points" in shown["hint"]
    [third] = [each.shape for each in file["parcels"] if each["number"] == "3"]
    assert third.hausdorff_distance(turned(hamlet.parcels[2])) < 0.3
    qgis.view(third.buffer(40).bounds)
    qgis.screenshot(tmp_path / "placed.png")
    qgis.press("Done")
    assert shows_spot(qgis, spot)

    qgis.key("U")
    assert not any(sheet.georeference.is_placed for sheet in Result(file.path).sheets)
    assert qgis.state()["crs"]["faces"] == ""


def test_what_is_missing_is_asked_for(qgis, made, tmp_path):
    file = made(("a", WHOLE, True))
    (scans := tmp_path / "moved").mkdir()
    shutil.move(file.path.with_name("a.tif"), scans)
    qgis.setting("bornage/command", "")
    told = qgis.menu("Open a Result…", file.path, "Locate the Command…", "/bin/true")
    assert "pip install" in told[1] and "is not the command bornage" in qgis.state()["bar"][0]
    assert (
        "pip install"
        in qgis.run("bornage:rebuild", {"EDITED": file.path, "OUTPUT": tmp_path / "x.gpkg"})["log"]
    )
    qgis.new_project()
    qgis.menu("Open a Result…", file.path, "Locate the Command…", qgis.command)
    assert qgis.state()["bar"] == ["The scan a.tif was not found."]
    qgis.press("Choose Its Folder", scans)
    assert "a" in qgis.state()["layers"] and not qgis.state()["bar"]

    (other := tmp_path / "other.gpkg").write_text("no database")
    assert "other.gpkg" in qgis.open(other)["notice"]
    qgis.key("X", "N", "U", "Return")


def test_the_algorithms_report_progress_and_can_be_cancelled(qgis, sample, tmp_path):
    scan, result = tmp_path / "-a plan.png", tmp_path / "plan.gpkg"
    Image.open(sample).crop((500, 400, 900, 700)).save(scan)
    given = {"SCANS": [scan], "OUTPUT": result, "SCALE": 1000, "CONTEXT": False, "MARKERS": "artificial"}
    # Another scan, which takes longer, and whose checkpoint the next run cannot resume from.
    cancelled = qgis.run("bornage:vectorize", given | {"SCANS": [sample]}, cancel_at=0.1)
    assert not cancelled["is_done"] and not result.exists() and not list(tmp_path.glob(".bornage-*"))

    done = qgis.run("bornage:vectorize", given | {"OPEN": True})
    assert done["is_done"] and done["outputs"] == {"OUTPUT": str(result)}, done["log"]
    assert done["progress"] == sorted(done["progress"]) and len(done["progress"]) > 2
    assert "--markers=artificial --no-context --scale=1000 --" in done["log"]
    assert "-a plan" in qgis.state()["layers"] and len(qgis.features("faces")) > 3

    dialog = qgis.dialog("bornage:vectorize", tmp_path / "dialog.png")
    assert dialog["columns"] > 20 and dialog["parameters"]["OVERWRITE"] is False


def test_a_layer_of_the_project_is_an_input_as_it_is_filtered(qgis, made, tmp_path):
    file = made(("west", WEST, True), ("east", EAST, True))
    corners = Land.on_map(shapely.points([(0, 0), (100, 0), (100, 100)]))
    geopandas.GeoDataFrame({"id": list("abc")}, geometry=corners, crs=LV95).to_file(tmp_path / "points.shp")
    qgis.new_project(None, f"{tmp_path}/points.shp|subset=id != 'c'")
    given = {"EDITED": file.path, "OUTPUT": file.path, "OVERWRITE": True, "SURVEY": "today"}
    done = qgis.run("bornage:rebuild", given | {"ADJUST": "no", "REMOVE_SHEET": "east", "SCALE": 1000})
    assert done["is_done"] and "--no-adjust" in done["log"], done["log"]
    assert file.values("border_points", "survey_id") == ["a", "b"] and len(file["sheets"]) == 1


def test_a_model_of_two_algorithms_runs_in_qgis_process(qgis, made, tmp_path):
    file = made(("a", WHOLE, True))
    file.change("labels", 150, 50, text="30")
    output = qgis.save_model(model := tmp_path / "deliver.model3", file.path)
    environment = qgis.environment | {
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path),
    }
    environment["PATH"] += f"{os.pathsep}{qgis.command.parent}"
    shutil.unpack_archive(qgis.home / "bornage_qgis.zip", tmp_path / "plugins")
    environment["QGIS_PLUGINPATH"] = str(tmp_path / "plugins")
    for words in (
        ("plugins", "enable", "bornage_qgis"),
        ("run", model, "--json", "--", f"{output}={tmp_path}/out.geojson"),
    ):
        done = subprocess.run(
            qgis.words(QGIS_PROCESS, *words), env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout) and "30" in set(
        geopandas.read_file(tmp_path / "out_parcels.geojson")["number"]
    )
