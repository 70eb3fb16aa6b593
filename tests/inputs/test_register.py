import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import TableError
from bornage.inputs.numerals import parse_numeral
from bornage.inputs.register import Register, read_register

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
    entries = read_register(tmp_path / "register.csv").entries
    assert {name: sorted(map(str, own)) for name, own in entries.items()} == {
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
