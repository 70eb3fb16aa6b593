from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import TableError
from bornage.inputs.sheet_table import SheetEntry, read_sheet_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalogue") / "sheets.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet_table(path)

    return read


def paths(*names):
    return [Path(name) for name in names]


@pytest.mark.parametrize(
    "content",
    [
        "file,scale,commune,date\n007.tif,500,Gy,1848\nscans/Été 2.jpg,1000,Gy,\n",
        "Plans\r\n\r\nÉchelle;N° du plan;Commune;Année\r\n1:500;007;Gy;1848\r\n1'000;ÉTÉ 2;GY;?".encode(
            "cp1252"
        ),
        'Nr\tBlatt\tMaßstab\tGemeinde\tJahr\n1\t="007"\t1/500\tGy\t1848\n2\tÉté 2\t1 : 1.000\tGy'.encode(
            "utf-16"
        ),
        "sheet,file,scale,commune,date\n7,007,500,,\n007,,,Gy,1848\n2,scans\\Été 2.jpg,1 000,Gy,\n",
    ],
    ids=["plain", "french excel", "german", "rows that complete each other"],
)
def test_tables_as_people_save_them(read, content):
    entries = read(content).describe(paths("scans/007.tif", "scans/Été 2.jpg", "scans/7.tif"))
    assert entries == [SheetEntry(500, "Gy", "1848"), SheetEntry(1000, "Gy"), SheetEntry()]


def test_whole_numbers_of_a_workbook_are_names(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Echelle", "Num_plan", "Date"], [500, 12.0, 1848], [1000, "007", "v. 1850"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    entries = read_sheet_table(tmp_path / "a.xlsx").describe(paths("12.tif", "007.tif", "7.tif", "012.tif"))
    assert entries == [
        SheetEntry(500, None, "1848"),
        SheetEntry(1000, None, "v. 1850"),
        SheetEntry(),
        SheetEntry(),
    ]


def test_numbers_that_were_exported_with_decimals_or_exponents(read):
    catalogue = read("sheet;scale\n12.0;5.00E+02\n13,00;1,25e3\n14;1e3\n14.0;2000\n")
    entries = catalogue.describe(paths("12.tif", "13.tif", "14.tif", "14.0.tif", "120.tif"))
    assert [entry.scale for entry in entries] == [500, 1250, 1000, 2000, None]


def test_the_table_of_fribourg(shared):
    catalogue = read_sheet_table(shared / "fribourg-survey" / "plan_scales.xlsx")
    entries = catalogue.describe(paths("212101410018.tif", "Middes 17.tif"))
    assert (len(catalogue.rows), entries) == (30, [SheetEntry(4000), SheetEntry(500)])


def test_what_the_table_leaves_open_is_listed_and_takes_the_common_scale(read):
    catalogue, scans = read("sheet,scale,commune\na,500,Gy\nb,,\n"), paths("a.tif", "b.tif", "c.tif")
    assert catalogue.describe(scans, 2000) == [SheetEntry(500, "Gy"), SheetEntry(2000), SheetEntry(2000)]
    unlisted, nowhere = catalogue.gaps(scans)
    assert unlisted.endswith("no row for: c.tif")
    assert nowhere.endswith("no commune for: b.tif")


def test_folders_tell_scans_of_one_name_apart(read):
    scans = paths("Gy/1.tif", "Onex/1.tif", "Lancy/1.tif")
    entries = read("file,commune\nGy/1.tif,Gy\nOnex/1,Onex\n").describe(scans)
    assert [entry.commune for entry in entries] == ["Gy", "Onex", None]
    with pytest.raises(TableError, match="row 2 fits both"):
        read("sheet,commune\n1,Gy\n").describe(scans)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,500\n", "needs a column"),
        ("file,scale\n", "lists no scans"),
        ("file,scale\nb,500\nB,1000\n", "rows 2 and 3 give b the scales 500 and 1000"),
        ("file,commune\na,Gy\na.tif,Onex\n", "rows 2 and 3 give a.tif the communes Gy and Onex"),
        ("file,scale\na,09:20:00\n", "row 2: '09:20:00' is no scale"),
        ("file,scale\na,0.002\n", "is no scale"),
        ("file,scale\nb,500\na,25,000\n", "row 3 has more cells"),
        ("file,scale,Echelle\na,500,1000\n", "head the same thing"),
    ],
)
def test_what_is_ambiguous_is_refused(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content).describe(paths("a.tif"))


@given(st.integers(10, 10**6), st.sampled_from(["", "1:", "1 / "]), st.sampled_from(["", *" '.,"]))
def test_every_spelling_of_a_scale(read, scale, prefix, mark):
    catalogue = read(f"file;scale\na;{prefix}{f'{scale:,}'.replace(',', mark)}\n")
    assert catalogue.describe(paths("a.tif")) == [SheetEntry(scale)]


@given(st.text('a0159 ,;:/."\n\\', max_size=30))
def test_any_rows_give_an_entry_or_a_cause(read, body):
    try:
        (entry,) = read("file;scale\n" + body).describe(paths("a.tif"))
    except TableError as error:
        assert "sheets.csv" in str(error)
    else:
        assert entry.scale is None or entry.scale >= 10


@pytest.mark.parametrize("year", ["1,848", "1 848", "1'848", "1.848", "1848.0", "1.848E+03"])
def test_a_year_that_is_formatted_as_a_number(tmp_path, year):
    (tmp_path / "sheets.csv").write_text(f"file;date\na;{year}\n")
    assert read_sheet_table(tmp_path / "sheets.csv").describe([tmp_path / "a.tif"])[0].date == "1848"
