import pytest

from bornage.errors import ScanError
from bornage.ingestion import find_scans


def test_folders_expand_to_their_scans_once(tmp_path):
    for name in ("b.TIF", "a.jpg", "a.jgw", "a.jpg.points", "b.TIF.aux.xml", "b.TIF.ovr", "._a.jpg"):
        (tmp_path / name).touch()
    found = find_scans([tmp_path / "missing.png", tmp_path, tmp_path / ".." / tmp_path.name / "a.jpg"])
    assert [path.name for path in found] == ["missing.png", "a.jpg", "b.TIF"]


def test_a_folder_without_scans_is_refused(tmp_path):
    with pytest.raises(ScanError, match="no TIFF"):
        find_scans([tmp_path])
