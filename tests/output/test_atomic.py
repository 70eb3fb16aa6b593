import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
import shapely

from bornage.errors import OutputError
from bornage.layers import make_layer
from bornage.output import check_destination, geopackage, write_layers
from bornage.output.atomic import staged


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@contextmanager
def files_limited_to(size_bytes):
    """Writes past this size fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".parquet"])
@pytest.mark.parametrize("heavy", ["shapes", "text"])
def test_a_full_disk_leaves_the_old_result(tmp_path, suffix, heavy):
    disc = shapely.Point(0, 0).buffer(1, quad_segs=16 if heavy == "shapes" else 1)
    faces = [shapely.affinity.translate(disc, 2 * index) for index in range(200)]
    layers = {"faces": make_layer("faces", faces, 2056, sheet="A" * (250 if heavy == "text" else 1))}
    write_layers(layers, tmp_path / f"out{suffix}")
    before = contents(tmp_path)
    largest = max(map(len, before.values()))
    for room in (0, largest // 2, largest - 10):
        with pytest.raises(OutputError) as raised, files_limited_to(room):
            write_layers(layers, tmp_path / f"out{suffix}", overwrite=True)
        assert re.fullmatch(rf"cannot write \S+out\{suffix}: .{{5,200}}", str(raised.value))
        assert contents(tmp_path) == before


def test_ctrl_c_while_writing_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "a", [tmp_path / "a"], overwrite=False) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("moves", range(4))
def test_ctrl_c_between_two_moves_brings_the_old_files_back(tmp_path, monkeypatch, moves):
    files = [tmp_path / "a", tmp_path / "b"]
    for file in files:
        file.write_text("old")
    replace, calls = Path.replace, iter(range(100))

    def interrupted(source, target):
        replace(source, target)
        if next(calls) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), staged(files[0], files, overwrite=True) as draft:
        for file in files:
            draft.with_name(file.name).write_text("new")
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    files = [tmp_path / "a", tmp_path / "b"]
    with pytest.raises(OutputError, match="b exists"), staged(files[0], files, overwrite=False) as draft:
        for file in files:
            draft.with_name(file.name).write_text("new")
        files[1].write_text("theirs")
    assert contents(tmp_path) == {"b": b"theirs"}


def test_a_file_that_appears_during_the_moves_is_kept(tmp_path, monkeypatch):
    files, replace = [tmp_path / "a", tmp_path / "b"], Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), files[1].write_text("theirs")))
    with pytest.raises(OutputError, match="b exists"), staged(files[0], files, overwrite=False) as draft:
        for file in files:
            draft.with_name(file.name).write_text("new")
    assert contents(tmp_path) == {"b": b"theirs"}


def test_a_result_has_the_permissions_of_any_new_file(result, tmp_path):
    (tmp_path / "plain").touch()
    [faces, *_] = write_layers(result, tmp_path / "out.shp")
    assert faces.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_folder_that_refuses_writing_is_found_before_the_work(tmp_path, monkeypatch):
    def refuse(*_):  # Permission bits would not stop root, who runs tests in containers.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(OutputError, match=r"out\.gpkg: Permission denied$"):
        check_destination(tmp_path / "out.gpkg", overwrite=False)


def test_a_disk_that_fills_as_the_index_is_written_leaves_no_geopackage_without_one(tmp_path, monkeypatch):
    layers, file = {"labels": make_layer("labels", shapely.points(range(5000), 0), 2056)}, tmp_path / "a.gpkg"
    geopackage.write("labels", layers["labels"], file, "Point")
    size, write = file.stat().st_size, geopackage.write

    def write_with_little_room(name, layer, draft, geometry_type):
        used = draft.stat().st_size if draft.exists() else 0
        room = size - 200_000 if name == "labels" else size  # too little only for the index of the labels
        with files_limited_to(used + room):
            write(name, layer, draft, geometry_type)

    monkeypatch.setattr(geopackage, "write", write_with_little_room)
    with pytest.raises(OutputError, match="lacks its spatial index"):
        write_layers(layers, tmp_path / "b.gpkg")
    assert list(tmp_path.iterdir()) == [file]
