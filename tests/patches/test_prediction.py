from ast import literal_eval

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from bornage.errors import BornageError, OutputError, ScanError, TableError
from bornage.models.card import SHIPPED
from bornage.patches import evaluate, predict, write_plot
from bornage.patches.cutting import PatchGrid
from bornage.patches.ids import parse_id, patch_id
from bornage.patches.tables import LABEL_COLOURS, write_patches
from bornage.tiling import Box


@given(*[st.integers(1, 60)] * 2, *[st.integers(3, 70)] * 2)
def test_patches_cover_a_sheet_once(width, height, across, down):
    lattice, covered = PatchGrid(Box(0, 0, width, height), across, down), np.zeros((height, width), int)
    for index in range(len(lattice)):
        covered[lattice.box(index).within(lattice.sheet)] += 1
        assert lattice.index(lattice.box(index)) == index
    assert (covered == 1).all()


@given(
    st.text(st.characters(exclude_characters="/\\\n"), min_size=1), st.tuples(*[st.integers(0, 10**6)] * 4)
)
def test_an_id_gives_back_its_sheet_and_box(name, box):
    assert parse_id(patch_id(name, Box(*box))) == (name, box)


def test_a_csv_file_has_mapreaders_columns(make_sheet, model, tmp_path):
    sheet = make_sheet(tmp_path / "a.tif", hidden=np.s_[100:250, :100], published_date=1896)
    tally = predict(sheet, model, tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert tally.labels == {"no": 14, "red": 3}
    assert "patch-0-100-100-200-#a.tif#.png" not in table.index
    red, edge, half = (
        table.loc[f"patch-{box}-#a.tif#.png"] for box in ("100-0-200-100", "500-0-530-100", "0-200-100-300")
    )
    assert (red.predicted_label, red.pred, red.parent_id, red.published_date) == ("red", 1, "a.tif", 1896)
    assert red.conf > 0.9
    assert literal_eval(red.coordinates) == (2_600_200, 1_199_800, 2_600_400, 1_200_000)
    assert (red.crs, red.center_x, red.center_y) == ("EPSG:2056", 2_600_300, 1_199_900)
    assert [red.mean_pixel_R, red.mean_pixel_G, red.std_pixel_R] == pytest.approx([200 / 255, 0, 0], abs=1e-5)
    assert red.std_pixel == pytest.approx(np.std([200 / 255, 0, 0]), abs=1e-5)
    assert (edge["shape"], edge.pixel_bounds) == ("(100, 30, 3)", "(500, 0, 530, 100)")
    assert half.mean_pixel_A == pytest.approx(0.5, abs=0.03)
    assert half.mean_pixel_G == pytest.approx(230 / 255, abs=1e-5)


@pytest.mark.parametrize(
    ("crs", "transform", "box"),
    [
        ("EPSG:2056", (2, 0, 2_600_000, 0, -4, 1_200_000), (0, 0, 50, 25)),
        ("EPSG:3857", (2, 0, 0, 0, -2, 8_399_738), (0, 0, 100, 100)),
        ("EPSG:4326", (2e-5, 0, 0, 0, -2e-5, 60), (0, 0, 90, 45)),
    ],
)
def test_metres_are_those_on_the_ground(make_sheet, model, tmp_path, crs, transform, box):
    predict(make_sheet(tmp_path / "a.tif", crs, transform), model, tmp_path / "out.csv", size="100m")
    assert pd.read_csv(tmp_path / "out.csv").pixel_bounds[0] == str(box)


def test_mapreaders_metadata_place_and_date_a_plain_picture(make_sheet, model, tmp_path):
    sheet, table = make_sheet(tmp_path / "map_1.png"), tmp_path / "metadata.csv"
    with pytest.raises(ScanError, match="cannot be cut by metres"):
        predict(sheet, model, tmp_path / "out.csv", size="100m")
    table.write_text(
        ',name,coordinates,crs,published_date\n0,map_1.png,"(-4.53, 55.0, -4.0, 55.3)",EPSG:4326,1898'
    )
    predict(sheet, model, tmp_path / "out.csv", metadata=table)
    first = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert literal_eval(first.coordinates) == pytest.approx((-4.53, 55.2, -4.43, 55.3))
    assert first.published_date == 1898


@pytest.mark.parametrize("name", ["map_1.2.png", "MAP_1.2", "C:\\maps\\map_1.2.tif"])
def test_metadata_fit_a_sheet_however_they_name_it(make_sheet, model, tmp_path, name):
    (table := tmp_path / "metadata.csv").write_text(f"name,published_date\nmap_1.3,1700\n{name},1898")
    predict(make_sheet(tmp_path / "map_1.2.tif"), model, tmp_path / "out.csv", metadata=table)
    assert set(pd.read_csv(tmp_path / "out.csv").published_date) == {1898}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("b.tif,1898\na.2,1900", "none of the sheets, such as a.tif"),
        ("a.tif,1898\na.tif,1920", "row 3 gives a.tif other years"),
        ("a.tif,1898\nb.tif,1898\nc.tif,1850,1898", "row 4 has more cells"),
    ],
)
def test_metadata_that_do_not_fit_are_refused(make_sheet, model, tmp_path, rows, message):
    (table := tmp_path / "metadata.csv").write_text(f"name,published_date\n{rows}")
    with pytest.raises(TableError, match=message):
        predict(make_sheet(tmp_path / "a.tif"), model, tmp_path / "out.csv", metadata=table)


def test_a_geopackage_is_in_one_crs_and_names_what_it_lacks(make_sheet, model, tmp_path):
    make_sheet(tmp_path / "a.tif", "EPSG:32632", (2, 0, 300_000, 0, -2, 5_200_000))
    make_sheet(tmp_path / "b.tif", "EPSG:4326", (2e-5, 0, 9, 0, -2e-5, 47))
    make_sheet(tmp_path / "c.png")
    (tmp_path / "d.tif").write_text("no picture")
    tally = predict(tmp_path, model, out := tmp_path / "out.gpkg")
    layer = geopandas.read_file(out, layer="patches").set_index("image_id")
    assert (len(layer), layer.crs) == (36, "EPSG:32632")
    assert layer.geometry["patch-0-0-100-100-#a.tif#.png"].bounds == (300_000, 5_199_800, 300_200, 5_200_000)
    assert layer.geometry["patch-0-0-100-100-#b.tif#.png"].bounds[0] == pytest.approx(500_000)
    assert [("c.png" in each, "d.tif" in each) for each in tally.failures] == [(True, False), (False, True)]
    assert 'value="red"' in pyogrio.read_dataframe(out, layer="layer_styles").styleQML[0]


def test_a_sheet_without_picture_gives_an_empty_result(make_sheet, model, tmp_path):
    sheet = make_sheet(tmp_path / "a.tif", hidden=np.s_[:, :])
    for name in ("out.csv", "out.gpkg"):
        assert not predict(sheet, model, tmp_path / name, plot=tmp_path / f"{name}.png").labels
    assert geopandas.read_file(tmp_path / "out.gpkg", layer="patches").empty


def test_plots_show_the_rare_label_where_it_is(make_sheet, model, tmp_path):
    predict(make_sheet(tmp_path / "a.tif"), model, tmp_path / "out.gpkg", plot=tmp_path / "over.png")
    (tmp_path / "sheets").mkdir()
    (tmp_path / "a.tif").rename(tmp_path / "sheets/a.tif")
    write_plot(tmp_path / "out.gpkg", tmp_path / "again.png", tmp_path / "sheets")
    assert (tmp_path / "again.png").read_bytes() == (tmp_path / "over.png").read_bytes()
    write_plot(tmp_path / "out.gpkg", tmp_path / "map.png")
    with Image.open(tmp_path / "over.png") as over, Image.open(tmp_path / "map.png") as plan:
        assert over.getpixel((900, 200)) == (240, 230, 200)
        assert over.getpixel((200, 200)) not in ((200, 0, 0), (240, 230, 200))
        assert plan.getpixel((200, 200)) == plan.getpixel((1450, 850)) == ImageColor.getrgb(LABEL_COLOURS[0])
        assert plan.getpixel((200, 850)) != plan.getpixel((200, 200))


def test_names_stay_text_in_a_spreadsheet_and_can_be_scored(make_sheet, model, tmp_path):
    predict(make_sheet(tmp_path / "=1+1.png"), model, out := tmp_path / "out.csv")
    assert set(pd.read_csv(out).parent_id) == {"'=1+1.png"}
    labels = tmp_path / "labels.csv"
    rows = [
        f"patch-{x}-0-{x + 100}-100-#=1+1.png#.png,{label}"
        for x, label in ((0, "Red"), (100, "no"), (200, "no"))
    ]
    labels.write_text("\n".join(["image_id,label", *rows]))
    scores = evaluate(out, labels)
    assert (scores["macro F1"], scores["recall of no"], scores["precision of Red"]) == (2 / 3, 0.5, 0.5)
    labels.write_text("image_id,label\npatch-0-0-50-50-#=1+1.png#.png,no")
    with pytest.raises(TableError, match="lacks 1 of the 1"):
        evaluate(out, labels)


def test_bad_wishes_are_refused_and_nothing_is_replaced(make_sheet, model, tmp_path):
    sheet, out = make_sheet(tmp_path / "a.tif"), tmp_path / "out.csv"
    (tmp_path / "more").mkdir()
    for arguments, options, message in (
        ((sheet, model, tmp_path / "out.shp"), {}, r"\.csv or \.gpkg"),
        ((sheet, SHIPPED / "lines", out), {}, "no model for patches"),
        ((sheet, model, out), {"size": "big"}, "no length"),
        ((sheet, model, out), {"size": "1m"}, "must have 1 to"),
        (([sheet, make_sheet(tmp_path / "more/a.tif")], model, out), {}, "same ids"),
    ):
        with pytest.raises(BornageError, match=message):
            predict(*arguments, **options)
    out.write_text("mine")
    with pytest.raises(OutputError, match="exists already"):
        predict(sheet, model, out)
    assert out.read_text() == "mine"


def test_the_command_goes_on_past_a_bad_sheet(make_sheet, model, tmp_path, bornage):
    sheets = (make_sheet(tmp_path / "a.tif"), tmp_path / "gone.tif")
    done = bornage("patches", "predict", *sheets, "--models", model, "-o", tmp_path / "out.csv", status=3)
    assert "Patches: 18, no: 15, red: 3" in done.stdout
    assert "gone.tif: no such file" in done.stderr


@pytest.mark.parametrize("stop", [KeyboardInterrupt, TableError])
def test_what_stops_a_geopackage_midway_is_raised_and_leaves_nothing(tmp_path, stop):
    def tables():
        yield pa.table({"predicted_label": ["red"], "pixel_bounds": ["(0, 0, 100, 100)"]})
        raise stop

    with pytest.raises(stop):
        write_patches(tables(), tmp_path / "out.gpkg")
    assert not list(tmp_path.iterdir())
