from collections import Counter

import pytest

from bornage.errors import TableError
from bornage.patches.labels import LabelWarning, read_labels

A, B = "patch-0-0-50-50-#Map.png#.png", "patch-50-0-100-50-#Map.png#.png"
CLEAN = {("map.png", (0, 0, 50, 50)): "1", ("map.png", (50, 0, 100, 50)): "rail"}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("annotations/buildings_#workshop#.csv", {"1": 412, "2": 220}),
        ("annotations/rail_space_#kasra#.csv", {"1": 226, "2": 55}),
        ("annotations/rail_space_#rw#.csv", 239),
        ("test-fixtures/test_annots.tsv", 81),
        ("test-fixtures/land_#rw#.csv", 58),
    ],
)
def test_mapreaders_files_are_read_unchanged(shared, name, counts):
    labels = read_labels([shared / "patches/mapreader-files" / name])
    assert counts in (Counter(labels.values()), len(labels))


@pytest.mark.parametrize(
    "text",
    [
        f"My labels\n\nLABEL;Image ID\n1,0;{A}\n;\nrail;{B}\n",
        f",image_path,label\n0,C:\\patches\\{A},1.0\n1,patches/{B},rail\n2,{B},Rail\n3,{A},\n",
    ],
)
def test_untidy_files_give_the_same_labels(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    assert read_labels([path]) == CLEAN


def test_an_accent_is_one_however_it_is_stored(tmp_path):
    (path := tmp_path / "labels.csv").write_text(f"image_id,label\n{A},pr\u00e9\n{B},pre\u0301\n", "utf-8")
    assert set(read_labels([path]).values()) == {"pré"}


def test_a_final_stop_or_a_padding_makes_no_other_label(tmp_path):
    spellings = ["road", "Road.", "road\0", "\N{FULLWIDTH LATIN SMALL LETTER R}oad"]
    rows = [f"patch-0-0-9-9-#{n}.png#.png,{label}\n" for n, label in enumerate(spellings)]
    (tmp_path / "a.csv").write_text("image_id,label\n" + "".join(rows))
    assert list(read_labels([tmp_path / "a.csv"]).values()) == ["road"] * 4


def test_a_patch_with_two_labels_is_left_out(tmp_path):
    (path := tmp_path / "labels.csv").write_text(f"image_id,label\n{A},no\n{A},rail\n{B},rail\n")
    with pytest.warns(LabelWarning, match="two labels"):
        assert list(read_labels([path]).values()) == ["rail"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image_id,conf\nx,1", "needs a column"),
        ("image_id,label\n", "no patch is labelled"),
        ("image_id,label\nmap.png,no", "row 2: 'map.png' is no id"),
        ("image_id,label\npatch-9-0-5-5-#a#.png,no", "is no id"),
        (f"image_id,label\n{A},rail, big\n{B},no", "more cells"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(TableError, match=message):
        read_labels([path])
