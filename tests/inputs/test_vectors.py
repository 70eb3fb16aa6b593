import json
import shutil
import struct
import zipfile

import geopandas
import pytest
import shapely

from bornage.errors import TableError
from bornage.inputs.land_cover import read_land_cover
from bornage.inputs.vectors import gdal_path, layer_names, read_features

POINTS = geopandas.GeoDataFrame({"nr": ["a", "b"]}, geometry=shapely.points([(7, 46), (8, 47)]), crs=4326)


@pytest.mark.parametrize("name", ["a!b.gpkg", "a;b.shp", "Wow!/b.geojson", "x.zip!/why?.fgb"])
def test_any_name_is_that_very_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    with gdal_path(path) as written:
        POINTS.to_file(written)
    assert {each.stem for each in tmp_path.rglob("*") if each.is_file()} == {path.stem}
    assert sorted(read_features(path)["nr"]) == ["a", "b"]


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".gdb"])
def test_an_archive_is_searched_through_its_folders(tmp_path, suffix):
    (folder := tmp_path / "in" / "Lieferung é" / "data").mkdir(parents=True)
    POINTS.to_file(folder / f"stones{suffix}")
    (folder / f"._stones{suffix}").write_bytes(b"\0\5\26\7")
    (folder / "readme.txt").write_text("x,y\n1,2\n")
    archive = tmp_path / "Wow!.ZIP"
    shutil.move(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "in"), archive)
    assert read_features(archive).geometry.x.tolist() == [7, 8]


def test_layers_of_one_name_are_told_apart_by_their_folders(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as file:
        for count in (1, 2):
            file.writestr(f"{count}/s.geojson", POINTS[:count].to_json())
    with pytest.raises(TableError, match="name one"):
        read_features(archive)
    assert [len(read_features(archive, name)) for name in layer_names(archive)] == [1, 2]


def test_a_damaged_archive_gives_no_wrong_coordinates(tmp_path):
    POINTS.to_file(tmp_path / "s.shp")
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as file:
        for part in tmp_path.glob("s.*"):
            file.write(part, part.name)
    archive.write_bytes(archive.read_bytes().replace(struct.pack("<d", 47), struct.pack("<d", 48)))
    with pytest.raises(TableError, match="damaged"):
        read_features(archive)


def test_an_archive_with_a_password_is_named_as_such(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as file:
        file.writestr("s.geojson", POINTS.to_json())
        file.infolist()[0].flag_bits |= 1
    with pytest.raises(TableError, match="needs a password"):
        read_features(archive)


@pytest.mark.parametrize(
    ("name", "cause"), [("s.itf", "INTERLIS.*ili2gpkg"), ("s.XTF", "INTERLIS"), ("s.dwg", "save it as DXF")]
)
def test_formats_that_cannot_be_read_are_named(tmp_path, name, cause):
    (tmp_path / name).write_text("SCNT\n")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.write(tmp_path / name, f"delivery/{name}")
    for path in (tmp_path / name, tmp_path / "a.zip"):
        with pytest.raises(TableError, match=cause):
            read_features(path)


@pytest.mark.parametrize("is_sequence", [False, True])
@pytest.mark.parametrize(
    ("right", "wrong"), [('"Feature"', '"Feture"'), ('"Point"', '"Piont"'), ('"type"', '"typ"')]
)
def test_a_misspelt_type_in_geojson_loses_no_feature_silently(tmp_path, is_sequence, right, wrong):
    first, second = map(json.dumps, POINTS.iterfeatures())
    features = [first, first, second.replace(right, wrong, 1)]
    collection = f'{{"type": "FeatureCollection", "features": [{",".join(features)}]}}'
    (path := tmp_path / "a.geojson").write_text("\n".join(features) if is_sequence else collection)
    with pytest.raises(TableError, match="feature 3 has the"):
        read_features(path)


@pytest.mark.parametrize(
    ("name", "side_m", "fields", "outcome"),
    [
        ("cover", 10, {"id": [1, 2], "area": [99.5, 100]}, 2),
        ("cover", 10, {"GENERE": ["edificio", "bosco_fitto"]}, 1),
        ("cover", 10, {"building": ["yes", "barn"]}, 2),
        ("MO_Bâtiments", 10, {"use": ["house", "barn"]}, 2),
        ("cover", 10, {"ART": [0, 8]}, "classes in its field ART"),
        ("cover", 10, {"soort": ["bos", "bos"]}, "classes in its field soort, such as 'bos'"),
        ("cover", 90, {}, "too large for buildings"),
    ],
)
def test_land_cover_counts_only_what_is_known_to_be_built(tmp_path, name, side_m, fields, outcome):
    shapes = [shapely.box(x, 0, x + side_m, side_m) for x in (0, 500)]
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=3857).to_crs(4326).to_file(
        path := tmp_path / f"{name}.gpkg"
    )
    if isinstance(outcome, str):
        with pytest.raises(TableError, match=outcome):
            read_land_cover(path)
    else:
        assert len(read_land_cover(path).shapes) == outcome
