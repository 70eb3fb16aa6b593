import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import TableError
from bornage.inputs.numerals import parse_numeral
from bornage.inputs.register import Register, read_register
from bornage.inputs.register_areas import find_areas

LISTED = {"712", "217 bis", "2683 1/2"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("register") / "register.csv"

    def read(content):
        path.write_bytes(content)
        return set(map(str, read_register(path).of(None)))

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"712\n217 bis\n2683 1/2\n",
        b"number,owner,area\n0712,Roux,12.5\n217bis,Blanc,80\n2683 1/2,Roux,7\n",
        "Surface;N° de parcelle;À\r\n12,5;712;Léa\r\n80;217 BIS;Émile\r\n7;2683 1/2;Zoé\r\n".encode("cp1252"),
        "Register of 1833\n\nNo\tParcel\n1\t712.0\n\n2\t217 bis.\n3\t2'683½\n\tTotal\n".encode("utf-16"),
        '\ufeffowner,lot\n"Roux, J.",712\nBlanc,217 bis\nRoux,2683 1/2'.encode(),
        "1833\nN° du plan;Article\nlot 712;4\n217 bis;4\n2683 1/2;9\n3 parcelles;\n".encode(),
    ],
    ids=["bare", "headed", "french excel", "titled", "quoted", "napoleonic"],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == LISTED


def test_communes_have_their_own_numbers(tmp_path):
    path = tmp_path / "register.csv"
    path.write_text("Gemeinde;Parzelle\nLe Pâquier;1\nOnex;1\nLE-PÂQUIER.;2\nOnex;7\n", "utf-8")
    register = read_register(path)
    assert register.communes == ("Le Pâquier", "Onex")
    found = [sorted(map(str, register.of(name))) for name in ("lepâquier", "ONEX", "Lancy", None)]
    assert found == [["1", "2"], ["1", "7"], [], []]
    assert register and not Register() and not Register().of(None)


def test_a_register_of_one_commune_serves_sheets_that_name_none(tmp_path):
    (tmp_path / "register.csv").write_text("commune,parcel\nOnex,1\n")
    register = read_register(tmp_path / "register.csv")
    assert [len(register.of(name)) for name in (None, "Onex", "Lancy")] == [1, 1, 0]


@pytest.mark.parametrize(
    "total",
    [
        "Total;3;",
        "TOTAL Middes :;3;",
        "Middes Ergebnis;3;",
        "Middes;3;Sous-total",
        "À reporter;3;",
        ";Total;3",
    ],
)
def test_totals_are_neither_communes_nor_numbers(tmp_path, total):
    rows = ["commune;parcel;owner", "Middes;7;Roux", total, "Somme;8;", "Somme;9;", "Gesamtergebnis;12;"]
    (tmp_path / "register.csv").write_text("\n".join(rows), "utf-8")
    entries = read_register(tmp_path / "register.csv").tables
    assert {name: sorted(map(str, own.numbers)) for name, own in entries.items()} == {
        "Middes": ["7"],
        "Somme": ["8", "9"],
    }


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Commune de Blajan"], [], ["Area", "Numéro"], [3.5, 712], [4, "217 bis"], [5, "2683 1/2"]):
        book.active.append(row)
    book.save(tmp_path / "register.xlsx")
    assert set(map(str, read_register(tmp_path / "register.xlsx").of("Blajan"))) == LISTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "lists no parcel numbers"),
        (b"1;2\n3;4\n", "2 columns of numbers"),
        (b"owner;area\nRoux;80\n", "does not say which column"),
        (b"parcel;owner\n12;Roux\n1.234;Blanc\n", "row 3: '1.234'"),
        (b"parcel\n12\n#REF!\n", "row 3: '#REF!'"),
        (b"owner,parcel\nRoux, J.,12\n", "row 2 has more cells"),
        (b"parcel\n12\n2024-03-01\n", "row 3"),
        (b"commune;parcel\nLancy;1\n;2\n", "row 3: the commune is empty"),
        (b"commune;Gemeinde;parcel\nLancy;Onex;1\n", "head the same thing"),
    ],
)
def test_what_is_ambiguous_is_refused(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["absent.csv", "damaged.xlsx"])
def test_unreadable_files(tmp_path, name):
    (tmp_path / "damaged.xlsx").write_bytes(b"PK not a workbook")
    with pytest.raises(TableError, match=name):
        read_register(tmp_path / name)


@given(st.binary(max_size=60) | st.text('0123456789 ,;/."\nbisno', max_size=40).map(str.encode))
def test_any_bytes_give_numbers_or_a_cause(read, content):
    try:
        numbers = read(content)
    except TableError as error:
        assert "register.csv" in str(error)
    else:
        assert numbers and all(str(parse_numeral(text)) == text for text in numbers)


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "register.csv").write_text(text, "utf-8")
        return read_register(tmp_path / "register.csv").table(None)

    return table


def test_a_parcel_may_have_several_rows(table):
    found = table("No;Owner;Use;Folio\n7;Roux;vigne;007\n7;Roux;pré;\n8;'=Blanc;;12\n")
    assert found.headings == ("Owner", "Use", "Folio")
    assert found.values_of(parse_numeral("07")) == ["Roux", "vigne; pré", "007"]
    assert found.values_of(parse_numeral("HG8")) == ["=Blanc", None, "12"]
    assert found.values_of(parse_numeral("9")) == [None, None, None]


def test_an_unquoted_separator_would_shift_the_columns(table):
    with pytest.raises(TableError, match="row 2 has more cells"):
        table("No,Owner,Area\n7,Roux, Jean,120\n")


ACRES = 4046.8564224


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No;Surface (m²)\n1;12'345\n2;80,5", [12_345, 80.5]),
        ('No,area_m2\n1,"12,345"\n2,805', [12_345, 805]),
        ("No;Fläche ha\n1;1,234\n2;0,080", [12_340, 800]),
        ("No;ha;a;ca;Revenu\n1;1;23;45;9\n2;;;80;2", [12_345, 80]),
        ("No;Contenance;;\n;ha;a;ca\n1;1;23;45\n2;-;-;80", [12_345, 80]),
        ("No;Contenance\n1;1 ha 23 a 45 ca\n2;80 ca\n3;2a 5ca", [12_345, 80, 205]),
        ("No;Contenance (ha a ca)\n1;1.23.45\n2;0 00 80", [12_345, 80]),
        ("No;Area\n1;1 234 m2\n2;80 m²", [1234, 80]),
        ("No,A,R,P\n1,12,2,20\n2,,1,0", [12.625 * ACRES, ACRES / 4]),
        ("No,Quantity,,\n,A.,R.,P.\n1,12,2,20\n2,,1,0", [12.625 * ACRES, ACRES / 4]),
        ("No,Quantity\n1,12a 2r 20p\n2,1r ½p", [12.625 * ACRES, ACRES / 4 + ACRES / 320]),
        ("No,A.R.P.\n1,12-2-20\n2,0.1.0", [12.625 * ACRES, ACRES / 4]),
        ("No,Acreage\n1,12.625\n2,.25", [12.625 * ACRES, ACRES / 4]),
        ("No,Acres,Hectares\n1,2.47,1\n2,4.94,2", [2.47 * ACRES, 4.94 * ACRES]),
    ],
)
def test_areas_in_known_units(table, text, expected):
    areas = table(text).areas[0]
    assert (areas.parts @ areas.units_m2).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "is_headed"),
    [
        ("No;Poses;Toises;Valeur\n1;2;120;900\n2;;35;40", True),
        ("No;Contenance\n1;2 poses 120 toises\n2;35 toises\n3;1 pose 1 toise", True),
        ("No;Hold;Négyszögöl\n1;2;120\n2;;35", False),
    ],
)
def test_areas_in_local_units(table, text, is_headed):
    areas = table(text).areas[0]
    assert (areas.parts[:2].tolist(), areas.units_m2, areas.is_headed) == (
        [[2, 120], [0, 35]],
        None,
        is_headed,
    )


@given(st.lists(st.text("0123456789 .,-/½aphcrm²'e", max_size=12), min_size=1, max_size=6))
def test_any_cells_give_areas_or_none(cells):
    for areas in find_areas(["Area"], [[cell] for cell in cells]):
        assert len(areas.parts) == len(cells) and not (areas.parts < 0).any()
