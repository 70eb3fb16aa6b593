import shutil

import pytest
from PIL import Image

from bornage.errors import ScanError, SkippedScanWarning
from bornage.ingestion import find_scans, scan_digest, scan_file
from bornage.inputs.sheet_table import read_sheet_table

PICTURE = Image.new("RGB", (9, 9))


def test_folders_expand_to_their_scans_once(tmp_path):
    for name in ("b.TIF", "a.jpg", "a.jgw", "a.jpg.points", "b.TIF.aux.xml", "b.TIF.ovr", "._a.jpg"):
        (tmp_path / name).touch()
    found = find_scans([tmp_path / "missing.png", tmp_path, tmp_path / ".." / tmp_path.name / "a.jpg"])
    assert [path.name for path in found] == ["missing.png", "a.jpg", "b.TIF"]


def test_a_folder_without_scans_is_refused(tmp_path):
    with pytest.raises(ScanError, match="no TIFF"):
        find_scans([tmp_path])


def test_a_folder_goes_by_content_and_names_what_it_leaves_out(tmp_path):
    for name in ("0001", "b.scan", "b.scan.ovr", "c.png.bak", ".d.png", "e.NEF"):
        PICTURE.save(tmp_path / name, "TIFF")
    (tmp_path / "f.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    (tmp_path / "notes.txt").write_text("BM 12 is the benchmark by the church")
    for name in ("section", ".git", "bornage-1.resume"):
        (tmp_path / name).mkdir()
    with pytest.warns(SkippedScanWarning) as caught:
        assert [scan.name for scan in find_scans([tmp_path])] == ["0001", "b.scan"]
    named = [".d.png", "c.png.bak", "e.NEF", "f.heic, as HEIC", "section, which --recursive"]
    assert all(name in str(each.message) for name, each in zip(named, caught, strict=True))


@pytest.mark.filterwarnings("error")
def test_sub_folders_are_taken_once_when_asked_for(tmp_path):
    (deep := tmp_path / "a" / "b").mkdir(parents=True)
    for folder in (tmp_path, deep):
        PICTURE.save(folder / "1.png")
    (deep / "loop").symlink_to(tmp_path)
    assert find_scans([tmp_path], recursive=True) == [tmp_path / "1.png", deep / "1.png"]
    with pytest.raises(ScanError, match="--recursive"):
        find_scans([tmp_path / "a"])


@pytest.mark.parametrize("suffix", [".pdf", ".tif"])
def test_pages_have_their_own_paths_digests_and_rows(tmp_path, suffix):
    PICTURE.save(atlas := tmp_path / f"atlas{suffix}", save_all=True, append_images=[PICTURE] * 2)
    pages = find_scans([tmp_path, atlas])
    assert [page.stem for page in pages] == ["atlas#1", "atlas#2", "atlas#3"]
    assert find_scans(pages[1:2]) == pages[1:2]
    assert set(map(scan_file, pages)) == {atlas}
    moved = find_scans([shutil.copy(atlas, tmp_path / f"b{suffix}")])
    assert len({*map(scan_digest, pages)}) == len({*map(scan_digest, pages + moved)}) == 3
    (table := tmp_path / "sheets.csv").write_text(f"file,scale\n{atlas.name},1000\natlas#2,500\n")
    assert [entry.scale for entry in read_sheet_table(table).describe(pages)] == [1000, 500, 1000]
    (tmp_path / "atlas.points").touch()
    with pytest.warns(SkippedScanWarning, match=r"names no page.*atlas#1.points"):
        find_scans([atlas])
