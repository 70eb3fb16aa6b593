import shutil

import pytest
from geopandas.testing import assert_geodataframe_equal
from PIL import Image

from bornage.errors import CheckpointError
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.job import trace_scans
from bornage.pipeline.preflight import check_scans
from bornage.pipeline.run import run
from bornage.settings import Settings
from bornage.tiling import Grid


@pytest.fixture
def scan(sample, tmp_path):
    Image.open(sample).crop((500, 400, 760, 620)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.fixture
def checkpoints(tmp_path):
    return Checkpoints(tmp_path, "out.gpkg")


@pytest.fixture
def begin(scan, checkpoints):
    def trace(**settings):
        checked = check_scans([scan], Settings(**settings), None, print)
        return trace_scans(checked, checkpoints, lambda *_: None, Grid())

    return trace


def test_a_resumed_job_gives_the_same_layers_and_reads_its_table_anew(begin, tmp_path):
    table = tmp_path / "sheets.csv"
    table.write_text("file,commune\na,Gy\n")
    first = begin(sheets=table).layers()
    again = begin(sheets=table)
    for name, layer in again.layers().items():
        assert_geodataframe_equal(layer, first[name])
    table.write_text("file,commune,date\na,Onex,1848\n")
    renamed = begin(sheets=table, context=False)
    assert (again.resumed, renamed.resumed) == (1, 1)
    assert (renamed.sheets[0].commune, renamed.sheets[0].date) == ("Onex", "1848")


def test_whatever_changes_the_tracing_is_traced_again(begin, scan):
    begin()
    assert [begin(zoom=0.5).resumed, begin(scale=500).resumed, begin().resumed] == [0, 0, 1]
    for east in (1000, 2000):
        scan.with_suffix(".pgw").write_text(f"1\n0\n0\n-1\n{east}\n0\n")
        assert begin().resumed == 0
    Image.open(scan).rotate(180).save(scan)
    assert [begin().resumed, begin().resumed] == [0, 1]


def test_a_cut_or_misplaced_file_is_not_trusted(begin, checkpoints):
    begin()
    (file,) = checkpoints.folder.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert begin().resumed == 0
    begin(zoom=0.5)
    (other,) = set(checkpoints.folder.iterdir()) - {file}
    shutil.copy(other, file)
    assert begin().resumed == 0


def test_only_our_own_files_are_removed(begin, checkpoints):
    begin()
    (checkpoints.folder / f"{'1' * 64}.77.part").write_bytes(b"born")
    foreign = {checkpoints.folder / "notes.txt", checkpoints.folder / f"{'0' * 64}.sheet"}
    for file in foreign:
        file.write_text("mine")
    checkpoints.clear()
    assert set(checkpoints.folder.iterdir()) == foreign


def test_a_checkpoints_that_cannot_be_written_stops_the_job(begin, checkpoints):
    checkpoints.folder.write_text("mine")
    with pytest.raises(CheckpointError, match="cannot write to"):
        begin()
    assert checkpoints.folder.read_text() == "mine"


def test_python_resumes_from_the_folder_that_it_is_given(scan, tmp_path):
    def stop(name, stage, share):
        if stage == "matching":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(scan, Settings(), stop, resume=tmp_path / "kept")
    stages = []
    result = run(scan, Settings(), lambda name, stage, share: stages.append(stage), resume=tmp_path / "kept")
    assert "segmentation" not in stages and len(result.layers["faces"])
    assert list((tmp_path / "kept").iterdir()) == []
