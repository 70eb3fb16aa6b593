import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely

import bornage
from bornage import Edit, Result
from tests.editing.conftest import File
from tests.matching.mosaic.conftest import Land
from tests.matching.test_register_areas import AREAS_M2, PAGE, STRIPS, reading


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """Twenty fields, of which 7 is misread and 14 and 15 lack their boundary."""
    fields = Land.fields(5, 4, wobble=0).parcels
    land = Land([*fields[:13], fields[13] | fields[14], *fields[15:]])
    land.numbers = [str(each) for each in range(1, 21) if each != 15]
    sheet, graph = land.sheet("a", (-9, -9, 509, 409))
    [label] = [each for each in graph.labels if each.readings[0].text == "14"]
    both = [
        replace(
            label, place=Land.on_map(shapely.Point(350, y)), readings=(replace(label.readings[0], text=text),)
        )
        for y, text in ((150, "14"), (250, "15"))
    ]
    graph = replace(
        reading(graph, "7", {"71": 0.985, "7": 0.01}),
        rejected=np.array([Land.on_map(shapely.MultiLineString([[(299.7, 200), (400.3, 200)]]))]),
        rejected_scores=np.array([0.3]),
    )
    graph = replace(graph, labels=(*(each for each in graph.labels if each is not label), *both))
    return File.of(tmp_path_factory.mktemp("flawed") / "a.gpkg", (sheet, graph))


@pytest.fixture
def file(flawed, tmp_path):
    return flawed.copy(tmp_path)


def quality(file):
    [row] = file["sheets"]
    return [row.values[name] for name in ("parcels", "sure_share", "open_items")]


def test_setting_a_field_accepts_a_fix(file):
    assert quality(file) == [19, round(17 / 19, 3), 3]
    assert file["review"][0].values["reason"] == "two_numbers"
    file.change("review", 350, 200, accept=1)
    file.change("review", 150, 250, accept=1)
    assert file.rebuild() == []
    assert sorted(map(int, file.values("parcels", "number"))) == list(range(1, 21))
    assert file.values("review", "status") == ["fixed", "fixed"] and quality(file) == [20, 1, 0]


def test_an_accepted_fix_is_one_step_to_undo(file):
    result, before = Result(file.path), file.contents()
    result.apply(Edit("set", "review", values={"accept": 1}, fid=file["review"][0].fid))
    assert len(file["parcels"]) == 20
    result.undo()
    for layer in ("parcels", "review", "sheets"):
        assert sorted(map(str, (each[1] for each in file.contents()[layer].values()))) == sorted(
            map(str, (each[1] for each in before[layer].values()))
        )
    assert not result.operations


def test_the_edits_of_a_fix_work_by_themselves(file):
    Result(file.path).apply(*bornage.fixes_of(file.at("review", 150, 250).values["fixes"])[0].edits)
    assert file.at("parcels", 150, 250).values["number"] == "7" and file.values("review", "reason") == [
        "two_numbers"
    ]


def test_a_fix_that_is_not_there_is_refused(file):
    file.change("review", 150, 250, accept=9)
    [notice] = file.rebuild()
    assert notice.startswith("Fix 9 of review item")
    assert [file.at("review", 150, 250).values[name] for name in ("accept", "status")] == [None, "open"]


def test_a_fix_whose_feature_is_gone_changes_nothing(file):
    file.change("review", 150, 250, accept=1)
    file.delete("labels", 150, 250)
    assert "has changed since" in file.rebuild()[0]
    assert file.at("parcels", 150, 250).values["number"] is None and "fixed" not in file.values(
        "review", "status"
    )


@pytest.fixture
def strips(tmp_path):
    land = Land(STRIPS)
    land.numbers[3] = None
    file = File.of(tmp_path / "a.gpkg", land.sheet("a", PAGE))
    rows = (f"{at + 1};Roux {at + 1};{area:.0f}" for at, area in enumerate(AREAS_M2))
    (tmp_path / "r.csv").write_text("\n".join(["parcel;owner;m2", *rows]))
    return file, tmp_path / "r.csv"


def test_a_rebuild_with_a_register_alone_keeps_edits_and_follows_them(strips):
    file, register = strips
    file.change("parcels", 30, 50, Owner="Mine")
    file.rebuild(register=register)
    assert [file.at("parcels", x, 50).values["Owner"] for x in (30, 100, 300)] == ["Mine", "Roux 2", "Roux 4"]
    assert file.at("parcels", 300, 50).values["register_decided"] == "number"
    file.change("parcels", 300, 50, number="99")
    file.rebuild()
    row = file.at("parcels", 300, 50).values
    assert [row[name] for name in ("Owner", "register_check", "register_decided")] == [None, "unlisted", None]
    assert file.at("labels", 300, 50).values["role"] == "parcel"


def test_what_a_register_decided_goes_with_its_areas(strips):
    file, register = strips
    file.rebuild(register=register)
    register.write_text("\n".join(map(str, range(1, 17))))
    file.rebuild(register=register)
    assert file.at("parcels", 300, 50).values["number"] is None and set(file.values("parcels", "owner")) == {
        None
    }


def test_an_own_field_of_an_older_result_keeps_its_values(tmp_path):
    file = File(tmp_path / "a.gpkg")
    file.path.write_bytes(
        gzip.decompress((Path(__file__).parents[1] / "stored" / "format-2.gpkg.gz").read_bytes())
    )
    with closing(sqlite3.connect(file.path)) as db, db:
        db.execute("ALTER TABLE parcels ADD Confidence TEXT DEFAULT 'high'")
    assert "Your field Confidence of parcels is now my_Confidence." in file.rebuild()
    assert set(file.values("parcels", "my_Confidence")) == {"high"}
