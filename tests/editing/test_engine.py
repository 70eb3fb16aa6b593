"""Any sequence of edits and changes of sheets gives what its outcome would give if done in one go."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from bornage import BornageError, Edit, Result
from bornage.layers import SCHEMAS
from tests.editing.conftest import File, put
from tests.editing.test_lines import apply, area_px
from tests.matching.mosaic.conftest import Land

LAND = Land.fields(6, 4, wobble=15)
SHEETS = {f"{column}{row}": (200 * column, 200 * row) for column in range(3) for row in range(2)}
"""The south-west corner of the four fields that each shows whole."""
KINDS = ("line", "no line", "number", "owner", "class", "no point")
EXAMPLES = 5


@cache
def scanned(name, crop=0, off=(0, 0)):
    x, y = SHEETS[name]
    return LAND.sheet(name, (x - 30 + crop, y - 30, x + 230, y + 230), off=off)


def described(file):
    """The layers but for their ids and their last digits."""

    def row(feature):
        shape = feature.shape
        place = np.round([*shape.centroid.coords[0], shape.length, shape.area], 2).tolist()
        return str(
            [
                place,
                {
                    name: round(each, 1) if isinstance(each, float) else each
                    for name, each in feature.values.items()
                    if each is not None
                },
            ]
        )

    return {layer: sorted(map(row, file[layer])) for layer in SCHEMAS}


def matched_anew(file):
    """Matches every sheet again, which changes nothing if each change was followed as far as it reached."""
    with Result(file.path).changing() as engine:
        for record in list(engine.sheets.stored.values()):
            engine.put_sheet(record)
        engine.derive_all()
        return str(engine.finish().changes) == "Features added: 0, changed: 0, removed: 0"


def edit(file, name, kind, off):
    x, y = np.add(SHEETS[name], off)
    if kind == "line":
        file.draw((x + 150, y + 150), (x + 160, y + 170), (x + 135, y + 170), (x + 150, y + 151), sheet=name)
    elif kind == "no line":
        file.delete("boundaries", x + 100, y + 50)
    elif kind == "number":
        file.change("labels", x + 50, y + 150, text=f"9{name}")
    elif kind == "owner":
        file.change("parcels", x + 50, y + 150, owner=name)
    elif kind == "class":
        file.change("faces", x + 50, y + 150, **{"class": "wall"})
    else:
        file.delete("border_points", *np.add(crossing(name), off))


def crossing(name):
    corners = shapely.get_coordinates(LAND.parcels)
    return corners[np.hypot(*(corners - SHEETS[name] - (100, 100)).T).argmin()]


def is_kept(file, name, kind, off):
    x, y = np.add(SHEETS[name], off)
    if kind == "line":
        return area_px(file, "faces", x + 148, y + 164) == 250
    if kind == "no line":
        return file.at("faces", x + 50, y + 50).fid == file.at("faces", x + 150, y + 50).fid
    if kind == "no point":
        place = np.add(crossing(name), off)
        return file.at("border_points", *place).shape.distance(file.to_map(shapely.Point(place))) > 2
    layer, field, value = {
        "number": ("parcels", "number", f"9{name}"),
        "owner": ("parcels", "owner", name),
        "class": ("faces", "class", "wall"),
    }[kind]
    return file.at(layer, x + 50, y + 150).values.get(field) == value


class Cadastre(RuleBasedStateMachine):
    @initialize(names=st.sets(st.sampled_from(list(SHEETS)), min_size=1, max_size=4))
    def begin(self, names):
        self.folder = tempfile.TemporaryDirectory()
        self.sheets, self.edits = dict.fromkeys(sorted(names), (0, (0, 0))), []
        self.file = File.of(Path(self.folder.name, "a.gpkg"), *map(scanned, self.sheets))

    def some_sheet(self, data):
        return data.draw(st.sampled_from(sorted(self.sheets)))

    @rule(data=st.data(), kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=3, unique=True))
    def edit_by_hand(self, data, kinds):
        name = self.some_sheet(data)
        for kind in kinds:
            if (name, kind) not in self.edits:
                edit(self.file, name, kind, self.sheets[name][1])
                self.edits.append((name, kind))

    @rule()
    def rebuild(self):
        self.file.rebuild()
        self.check()

    @precondition(lambda self: len(self.sheets) < len(SHEETS))
    @rule(data=st.data())
    def add(self, data):
        self.put(data.draw(st.sampled_from(sorted(SHEETS.keys() - self.sheets.keys()))), 0, (0, 0))

    @rule(data=st.data(), crop=st.sampled_from([0, 7]))
    def replace(self, data, crop):
        name = self.some_sheet(data)
        step = np.array([self.sheets[name][0] - crop, 0])
        self.put(name, crop, self.sheets[name][1], lambda xy: xy + step)

    @rule(data=st.data(), off=st.sampled_from([(0, 0), (3, 0), (-2, 2)]))
    def move(self, data, off):
        name = self.some_sheet(data)
        self.put(name, self.sheets[name][0], off)

    @precondition(lambda self: len(self.sheets) > 1)
    @rule(data=st.data())
    def remove(self, data):
        del self.sheets[name := self.some_sheet(data)]
        self.edits = [each for each in self.edits if each[0] != name]
        self.file.rebuild(removed=[name])
        self.check()

    def put(self, name, crop, off, transform=None):
        self.sheets[name] = crop, off
        with Result(self.file.path).changing() as engine:
            put(engine, *scanned(name, crop, off), transform)
            engine.finish()
        self.check()

    def check(self):
        self.file.check()
        assert [each for each in self.edits if not is_kept(self.file, *each, self.sheets[each[0]][1])] == []

    def teardown(self):
        if not hasattr(self, "folder"):
            return
        with self.folder as folder:
            self.rebuild()
            assert matched_anew(self.file)
            other = File.of(
                Path(folder, "b.gpkg"), *(scanned(name, *how) for name, how in self.sheets.items())
            )
            for name, kind in reversed(self.edits):
                edit(other, name, kind, self.sheets[name][1])
            other.rebuild()
            assert described(self.file) == described(other)


TestCadastre = Cadastre.TestCase
TestCadastre.settings = settings(max_examples=EXAMPLES, stateful_step_count=9)

PLACES = st.tuples(st.integers(120, 480), st.integers(120, 280))
EDITS = st.one_of(
    st.tuples(st.just("draw"), st.lists(PLACES, min_size=2, max_size=3)),
    st.tuples(st.sampled_from(["boundaries", "labels", "faces"]), PLACES),
    st.tuples(
        st.sampled_from(["move", "reshape"]), st.tuples(PLACES, st.tuples(st.floats(-9, 9), st.floats(-9, 9)))
    ),
)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return File.of(tmp_path_factory.mktemp("series") / "a.gpkg", *map(scanned, list(SHEETS)[:5]))


@settings(max_examples=EXAMPLES)
@given(
    st.lists(EDITS, min_size=2, max_size=5),
    st.sampled_from(list(SHEETS)),
    st.sampled_from([(0, 0), (4, -3), (12, 0)]),
)
def test_any_edits_across_seams_outlive_a_change_of_sheets_as_a_coverage(
    series, tmp_path_factory, edits, name, off
):
    file = series.copy(tmp_path_factory.mktemp("seams"))
    for each in edits:
        apply(file, *each)
        Result(file.path).apply()
    count = len(Result(file.path).operations)
    file.update(scanned(name, 0, off))
    file.check()
    assert len(Result(file.path).operations) == count and matched_anew(file)


def test_a_boundary_that_was_deleted_at_the_edge_of_a_scan_goes_on_the_neighbour_too(
    results, hamlet, tmp_path
):
    first, last = (results["west"].copy(tmp_path, name) for name in ("a.gpkg", "b.gpkg"))
    east = hamlet.sheet("east", (130, -9, 309, 209))
    first.delete("boundaries", 130, 100)
    first.rebuild()
    first.update(east)
    first.check()
    assert area_px(first, "faces", 190, 50) == 20000
    assert first.at("boundaries", 170, 50).shape.distance(first.to_map(shapely.Point(170, 50))) > 5
    last.update(east)
    last.delete("boundaries", 130, 100)
    last.rebuild()
    assert described(first) == described(last)


def test_a_change_to_one_sheet_of_a_long_series_reads_only_those_around_it(tmp_path, monkeypatch):
    land = Land.fields(20, 1, wobble=0)
    sheets = [land.sheet(f"s{at}", (100 * at - 20, -9, 100 * at + 120, 109)) for at in range(20)]
    file = File.of(tmp_path / "a.gpkg", *sheets[:10], *sheets[11:])
    before, result, read = file.contents(), Result(file.path), set()
    with result.changing() as engine:
        tracing = engine.sheets.tracing
        monkeypatch.setattr(engine.sheets, "tracing", lambda name: read.add(name) or tracing(name))
        put(engine, *sheets[10])
        engine.finish()
    assert "s10" in read and len(read) < 10 and matched_anew(file)
    for layer in ("faces", "parcels", "boundaries", "labels"):
        far = file.at(layer, 250, 50)
        assert (far.shape, far.values) == before[layer][far.fid]
    assert described(file) == described(File.of(tmp_path / "b.gpkg", *sheets))


def test_a_hole_that_a_sheet_closes_or_leaves_is_a_gap(tmp_path):
    land = Land.fields(3, 3, wobble=0)
    sheets = {
        (x, y): land.sheet(f"s{x}{y}", (100 * x - 9, 100 * y - 9, 100 * x + 109, 100 * y + 109))
        for x in range(3)
        for y in range(3)
    }
    file = File.of(tmp_path / "a.gpkg", *sheets.values())
    file.rebuild(removed=["s11"])
    assert file.values("review", "reason").count("gap") == 1
    file.update(sheets[1, 1])
    assert "gap" not in file.values("review", "reason")


def test_edits_are_applied_and_undone_one_by_one(file):
    result, states = Result(file.path), [described(file)]
    line, place = (
        file.to_map(each) for each in (shapely.LineString([(170, 4), (170, 97)]), shapely.Point(50, 150))
    )
    for each in (
        Edit("add", "boundaries", line),
        Edit("set", "parcels", place, {"number": "22", "owner": "Rey"}),
        Edit("move", "labels", place, target=file.to_map(shapely.Point(250, 150))),
        Edit("delete", "boundaries", fid=file.at("boundaries", 40, 20).fid),
    ):
        assert result.apply(Edit.from_json(each.to_json())).edits.total() == 1
        file.check()
        states.append(described(file))
    assert file.at("parcels", 250, 150).values["number"] == "22" and len(file["faces"]) == 7
    for state in states[-2::-1]:
        result.undo()
        assert described(file) == state
    assert result.operations == [] and not result.is_edited


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (Edit("split", "faces"), "an edit is one of"),
        (Edit("add", "labels", shapely.box(0, 0, 1, 1)), "give a Point"),
        (Edit("delete", "labels", shapely.Point(9000, 0)), "has no feature at"),
        (Edit("delete", "labels", fid=99), "has no feature 99"),
    ],
)
def test_a_wrong_edit_undoes_its_whole_step(plain, wrong, cause):
    before = plain.contents()
    with pytest.raises(BornageError, match=cause):
        Result(plain.path).apply(Edit("delete", "labels", fid=1), wrong)
    assert plain.contents() == before
