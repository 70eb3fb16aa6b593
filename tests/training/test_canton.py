import shutil
from dataclasses import replace

import pytest

from bornage.cli.commands import app
from bornage.errors import SettingsError
from bornage.tiling import Box
from bornage.training.border_points.canton import held_out_plans, learnable_categories


def test_the_truth_falls_on_the_ink_of_each_scan(archive):
    for each in archive.canton.sheets():
        assert (len(each.truth.points), each.sheet.scale) == (24, 1000)
        assert each.sheet.source.name.startswith(f"{each.plan}_")
        for outline in each.truth.symbols.geometry:
            assert each.reader.tile(Box(*map(round, outline.bounds)), 0).rgb.min() < 0.8 * max(
                each.sheet.paper_rgb
            )


def test_where_plans_overlap_the_name_of_the_scan_decides(archive, tmp_path):
    canton = archive.canton
    canton.truth.points.loc[:3, "plan"] = "Middes 12"
    assert len(next(canton.sheets()).truth.points) == 20
    unnamed = shutil.copy(archive.sheets[0].scan, tmp_path / "scan.tif")
    with pytest.raises(SettingsError, match="plans Middes 1, Middes 12"):
        next(replace(canton, scans=[unnamed]).sheets())
    assert next(replace(archive.canton, scans=[unnamed]).sheets()).plan == "Middes 1"


def test_a_fifth_of_the_plans_is_held_out_in_any_order():
    assert held_out_plans("abcdefghij") == held_out_plans("jihgfedcbaaa")
    assert [len(held_out_plans(plans)) for plans in ("ab", "abc", "abcdefghij")] == [0, 1, 2]


def test_posts_and_rare_categories_are_left_out():
    assert learnable_categories(["1n", "4n", "undetermined"] * 5 + ["3n"] * 4) == ["1n", "undetermined"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("symbols --scan a.tif b.tif", "give both --scan and --truth"),
        ("lines --scan a.tif --truth a.png --truth b.png", "one for each scan"),
        ("numbers --architecture upernet", "are for lines"),
        ("symbols --method hog --scan a.tif", "give --scan and --truth"),
        ("symbols --method hog --scan a.tif --truth t --minutes 3", "--minutes does not go with"),
        ("symbols --method maskrcnn --single", "--single does not go with"),
        ("lines --method maskrcnn", "is for symbols"),
        ("symbols a.tif --method hog", "put --scan before"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, arguments, cause):
    with pytest.raises(SettingsError, match=cause):
        app(["train", *arguments.split(), "-o", str(tmp_path)], standalone_mode=False)
