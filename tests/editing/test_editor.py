import json
import subprocess
import sys

import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bornage.editing.editor import REQUESTS, Editor


def ask(editor, request, **arguments):
    return editor.answer(json.dumps({"request": request, **arguments}).encode())


def retype(file, text):
    return [
        {"action": "set", "layer": "labels", "fid": file.at("labels", 50, 50).fid, "values": {"text": text}}
    ]


def test_the_command_answers_each_line_and_ends_with_its_input(plain):
    lines = [
        '{"request": "items"}',
        "\xff nonsense",
        json.dumps({"request": "apply", "edits": retype(plain, "é")}),
    ]
    command = [sys.executable, "-m", "bornage", "edit", plain.path]
    done = subprocess.run(command, input="\n".join(lines).encode("latin-1"), capture_output=True, check=True)
    items, refusal, step = map(json.loads, done.stdout.splitlines())
    assert items["count"] == 1 and "none of the requests" in refusal["error"] and step["is_edited"]
    assert "é" in plain.values("parcels", "number")


def test_a_join_deletes_every_stretch_that_two_faces_share(plain):
    editor = Editor(plain.path)
    plain.draw((90, 40), (110, 40), (110, 60), (90, 60), (90, 40))
    ask(editor, "apply", edits=[])
    before = len(plain["faces"])
    assert "error" not in ask(editor, "join", boundary=plain.at("boundaries", 100, 80).fid)
    assert len(plain["faces"]) == before - 1 and not plain.at("boundaries", 100, 20).shape.dwithin(
        plain.to_map(shapely.Point(100, 20)), 5
    )
    plain.check()


def test_edits_that_were_there_at_the_start_are_rebuilt_and_never_undone(plain):
    plain.change("labels", 150, 50, text="30")
    editor = Editor(plain.path)
    ask(editor, "apply", edits=retype(plain, "10"))
    assert ask(editor, "undo")["place"] and "nothing to undo" in ask(editor, "undo")["error"]
    assert plain.values("parcels", "number") == ["1", "2", "30", "4", "5", None]


def test_placements_and_edits_are_undone_in_their_order(plain):
    editor, first = Editor(plain.path), plain.at("faces", 150, 50).shape
    ask(editor, "apply", edits=retype(plain, "10"))
    points = [[9, 209, 2_600_000, 1_200_000], [309, 9, 2_600_060, 1_200_040]]
    assert "2" in ask(editor, "place", sheet="a", points=points[:1], crs="EPSG:2056")["error"]
    assert ask(editor, "place", sheet="a", points=points, crs="EPSG:2056")["describe_again"]
    [sheet] = ask(editor, "describe")["sheets"]
    assert sheet["pixel"] == pytest.approx(0.2) and list(map(list, sheet["points"])) == points
    assert ask(editor, "undo")["describe_again"] and not ask(editor, "describe")["crs"]
    assert plain.at("faces", 150, 50).shape.equals(first) and "10" in plain.values("parcels", "number")
    assert not ask(editor, "undo")["describe_again"] and "1" in plain.values("parcels", "number")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 0) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["action", "layer"]), inner),
    max_leaves=4,
)
NAMES = st.sampled_from(["sheet", "reason", "edits", "boundary", "points", "crs"])


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from([*REQUESTS, "answer"]), arguments=st.dictionaries(NAMES, VALUES, max_size=2))
def test_any_request_gets_a_reply(plain, name, arguments):
    assert json.dumps(ask(Editor(plain.path), name, **arguments)) and len(plain["faces"]) == 7
