"""Drawings in the DXF of release 12, which the tests write group by group."""

import numpy as np
import pytest

from bornage.inputs.survey_files import read_survey

ORIGIN = np.array([2_570_000, 1_150_000])


def entity(kind, x=None, y=None, *groups, origin=ORIGIN):
    place = [] if x is None else [10, x + origin[0], 20, y + origin[1]]
    return "".join(f"{each}\n" for each in [0, kind, 8, "STONES", *place, *groups])


def block(name, *entities):
    return entity("BLOCK", 0, 0, 2, name, 70, 0, origin=(0, 0)) + "".join(entities) + entity("ENDBLK")


STONE = block("STONE", entity("CIRCLE", 0, 0, 40, 0.7, origin=(0, 0)))


def drawing(*entities, blocks=STONE):
    sections = {
        "HEADER": "9\n$ACADVER\n1\nAC1009\n",
        "TABLES": "",
        "BLOCKS": blocks,
        "ENTITIES": "".join(entities),
    }
    return (
        "".join(f"0\nSECTION\n2\n{name}\n{body}0\nENDSEC\n" for name, body in sections.items()) + "0\nEOF\n"
    )


@pytest.fixture
def read(tmp_path):
    def read(*entities, **blocks):
        (tmp_path / "s.dxf").write_text(drawing(*entities, **blocks))
        survey = read_survey(tmp_path / "s.dxf")
        assert len(set(survey.ids)) == len(survey.ids)
        return dict(zip(map(tuple, (survey.xy - ORIGIN).round(3).tolist()), survey.ids, strict=True))

    return read


def test_a_block_a_circle_and_a_point_give_one_point_each_or_together(read):
    marks = [("INSERT", 2, "STONE"), ("CIRCLE", 40, 0.5), ("POINT",)]
    alone = [entity(kind, 10 * n, 0, *groups) for n, (kind, *groups) in enumerate(marks)]
    together = [entity(kind, 5, 50, *groups) for kind, *groups in marks]
    assert set(read(*alone, *together, entity("POINT", 99, 99, 67, 1))) == {(0, 0), (10, 0), (20, 0), (5, 50)}


def test_texts_name_their_points_even_in_a_crowd(read):
    places = {(0, 0): "1", (2, 1): "2", (30, 0): "007", (60, 0): "4", (90, 0): "5"}
    texts = [entity("TEXT", x + 1.5, y + 1.5, 40, 1, 1, name) for (x, y), name in places.items()]
    title = entity("TEXT", 50, 80, 40, 5, 1, "Middes")
    assert read(*(entity("POINT", *xy) for xy in places), *texts, title) == places
    assert len(read(*texts)) == len(places)


def test_an_attribute_names_its_block(read):
    def stone(x, number):
        attribute = entity("ATTRIB", x + 25, 0, 40, 1, 1, number, 2, "NUMMER", 70, 0)
        return entity("INSERT", x, 0, 66, 1, 2, "STONE") + attribute + entity("SEQEND")

    assert read(stone(0, "12 a"), stone(25, "13")) == {(0, 0): "12 a", (25, 0): "13"}


def test_arcs_give_their_ends(read):
    corners = [(0, 0), (10, 0, 42, 0.3), (20, 10), (30, 10), (40, 10)]
    line = entity("POLYLINE", None, None, 66, 1) + "".join(entity("VERTEX", *each) for each in corners)
    arc = entity("ARC", 0, 50, 40, 10, 50, 0, 51, 90)
    assert set(read(line + entity("SEQEND"), arc)) == {*(each[:2] for each in corners), (10, 50), (0, 60)}


def test_a_drawing_inside_a_block_is_read(read):
    stones = [entity("INSERT", x, 0, 2, "STONE", origin=(0, 0)) for x in (0, 40)]
    turned = entity("INSERT", 5, 5, 2, "PLAN", 50, 90)
    assert set(read(turned, blocks=STONE + block("PLAN", *stones))) == {(5, 5), (5, 45)}
