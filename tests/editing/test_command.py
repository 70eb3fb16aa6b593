import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import geopandas
import pytest
from shapely import Point

import bornage as package
from bornage.editing.migration import NEW_FIELDS
from bornage.output import write_layers
from tests.editing.conftest import File
from tests.output.test_styles import SYSTEM_PYTHON, qgis_environment
from tests.test_stored import FORMATS, stored


def test_edits_from_a_qgis_that_is_still_open_are_rebuilt(bornage, plain, tmp_path):
    editor = [SYSTEM_PYTHON, "-I", Path(__file__).with_name("qgis_editor.py"), plain.path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(editor, env=qgis_environment(tmp_path), **pipes) as qgis:
        assert qgis.stdout.readline() == "saved\n"
        assert Path(f"{plain.path}-wal").exists()
        done = bornage("rebuild", plain.path, "-o", tmp_path / "out.gpkg")
        assert len(plain["faces"]) == 7 and not (tmp_path / "out.gpkg-wal").exists()
        assert plain.rebuild() == []
        assert qgis.communicate("\n")[0] == "[600, 3000, 7000, 9000, 9400, 11000, 20000]"
    assert "Edits: 2 in faces, 5 in boundaries, 2 in labels, 1 in border_points" in done.stdout
    out = File(tmp_path / "out.gpkg", plain.to_map)
    assert out.contents() == plain.contents()
    assert out.values("parcels", "number") == ["0101", "2", "3", "3 bis", "4", "5"] and not out["buildings"]
    assert out.values("faces", "owner").count("Rey") == 2
    assert out.values("review", "status") == ["dismissed"]
    assert out.at("border_points", 200, 200).values["nature"] == "plug"
    assert "mine" in set(geopandas.read_file(out.path, layer="layer_styles")["styleName"])


def test_python_gives_the_layers_and_warns_of_what_was_not_used(plain):
    plain.draw((120, 20), (160, 60))
    plain.change("labels", 50, 50, text="9")
    before = plain.path.read_bytes()
    with pytest.warns(package.EditWarning, match=r"a, at 149 -169: This boundary closes no face"):
        layers = package.rebuild(plain.path)
    assert layers["parcels"]["number"][0] == "9" and plain.path.read_bytes() == before


def decided(item):
    """Return what a review item says was decided, without what else it could be."""
    return item.values["message"].split(";")[0]


@pytest.mark.parametrize("version", FORMATS)
def test_a_result_of_any_release_is_left_alone_or_corrected(tmp_path, version):
    file = File(tmp_path / "a.gpkg")
    file.path.write_bytes(stored(version))
    before = file.contents()
    before["sheets"][1][1]["format_version"] = 3
    assert file.rebuild() == []
    after = file.contents()
    assert after["sheets"][1][1]["parcels"] == len(before["parcels"])
    for layer, names in NEW_FIELDS.items():
        for _, values in after[layer].values():
            added = [values.pop(name) for name in names]
            assert layer == "sheets" or set(added) == {None}
    assert after == before
    label = next(row for row in file["labels"] if row.values["text"] in file.values("parcels", "number"))
    file.change("labels", *label.shape.coords[0], text="900 bis")
    file.rebuild()
    assert "900 bis" in file.values("parcels", "number")
    about = [row.values["reason"] for row in file["review"] if "900 bis" in decided(row)]
    assert not {"not_found", "unexpected_number"} & set(about), "the register has it"
    assert file.contents()["border_points"] == before["border_points"]


def test_scans_that_lie_on_top_of_each_other_are_rebuilt_apart(hamlet, tmp_path):
    sheets = (hamlet.sheet(name, (-9, -9, 309, 209), placed=False) for name in "ab")
    file = File.of(tmp_path / "a.gpkg", *sheets)
    file.draw((170, 0), (170, 100), sheet="b")
    file.draw((170, 100), (170, 200))
    with pytest.warns(package.EditWarning, match="name its scan in the field sheet"):
        layers = package.rebuild(file.path, tmp_path / "b.gpkg")
    assert layers["faces"]["sheet"].value_counts().to_dict() == {"a": 7, "b": 8}
    assert layers["boundaries"]["sheet"].isna().sum() == 1


def test_layers_may_be_saved_anew_or_deleted(plain):
    lines = geopandas.read_file(plain.path, layer="boundaries").iloc[::-1].drop(columns="score")
    with pytest.warns(UserWarning, match="'crs' was not provided"):
        lines.set_geometry(lines.reverse().force_3d()).to_file(
            plain.path, layer="boundaries", index=False, promote_to_multi=True, GEOMETRY_NAME="shape"
        )
    with closing(sqlite3.connect(plain.path)) as db:
        db.executescript("DELETE FROM faces; DELETE FROM gpkg_geometry_columns WHERE table_name = 'review'")
    plain.add("labels", Point(250, 150), text="6")
    with pytest.warns(package.EditWarning, match="boundaries lacked score"):
        layers = package.rebuild(plain.path)
    assert layers["boundaries"]["edited"].isna().all()
    assert sorted(layers["faces"]["parcel_number"]) == list("1123456")


def test_what_cannot_be_rebuilt_is_refused_in_one_line(results, plain, tmp_path):
    write_layers({}, tmp_path / "export.gpkg")
    (tmp_path / "notes.gpkg").write_text("notes " * 99)
    (tmp_path / "other").mkdir()
    turned = results["joined"].copy(tmp_path / "other").path
    geopandas.read_file(turned, layer="labels").to_crs(4326).to_file(turned, layer="labels")
    out, before = tmp_path / "out.gpkg", set(tmp_path.iterdir())
    for arguments, options, cause in [
        ((tmp_path / "export.gpkg", out), {}, "only a copy of layers.*--original"),
        ((tmp_path / "notes.gpkg", out), {}, "not a database"),
        ((tmp_path / "export.gpkg", out), {"original": tmp_path / "notes.gpkg"}, "notes.gpkg: file is not"),
        ((plain.path, out), {"original": turned}, "leave out --original"),
        ((Path(__file__), out), {}, r"only a \.gpkg result"),
        ((tmp_path / "none.gpkg", out), {}, "no such file"),
        ((turned, out), {}, "labels was given another CRS"),
        ((plain.path, plain.path), {}, "exists already"),
        ((plain.path, tmp_path / "out.shp"), {}, r"must end in \.gpkg"),
        ((plain.path, out), {"crs": "EPSG:2056"}, "give --gcps too"),
        ((results["joined"].path, out), {"gcps": "a.points"}, "control points belong to one"),
    ]:
        with pytest.raises(package.BornageError, match=cause):
            package.rebuild(*arguments, **options)
    assert set(tmp_path.iterdir()) == before
