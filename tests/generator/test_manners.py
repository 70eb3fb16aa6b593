import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.generator import generate_plan
from bornage.generator.conventions import Manner
from bornage.generator.layout import lay_out
from bornage.generator.sampling import Rng
from bornage.generator.topology import build_topology
from bornage.generator.townscape import embellish
from bornage.legend import Cover

SIDE_PX = 384
SQUARE = shapely.box(0, 0, 600, 600)


def drawn_in(monkeypatch, manner):
    monkeypatch.setattr("bornage.generator.plan.choose_manner", lambda _: manner)
    return generate_plan(1, SIDE_PX, SIDE_PX, wear=0, varied=True)


def city(seed, manner):
    layout = lay_out(Rng(seed), SQUARE, "city", 35)
    embellish(Rng(seed), layout, manner)
    return layout, build_topology(layout)


def test_dice_that_are_set_apart_leave_the_first_alone():
    dice = Rng(3)
    assert dice.apart().between(0, 1) != Rng(3).between(0, 1) == dice.between(0, 1)


@pytest.mark.parametrize(
    "thing",
    ["pencilled", "shaded", "overprinted", "gridded", "creased", "yellowed", "grainy", "names", "hedgerows"],
)
def test_what_is_no_boundary_changes_the_picture_and_not_the_truth(monkeypatch, thing):
    plain, marked = (drawn_in(monkeypatch, manner) for manner in (Manner(), Manner(**{thing: True})))
    assert cv2.absdiff(plain.rgb, marked.rgb).max() > 2
    assert shapely.equals_exact(plain.faces, marked.faces).all()
    assert len(plain.lines) == len(marked.lines)


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_faces_of_a_varied_plan_never_overlap(seed):
    faces = generate_plan(seed, 320, 320, varied=True).faces
    assert shapely.is_valid(faces).all()
    assert shapely.union_all(faces).area == pytest.approx(shapely.area(faces).sum())


@pytest.mark.parametrize("seed", range(3))
def test_a_kerb_divides_a_road_and_takes_nothing_from_it(seed):
    bare, paved = (city(seed, Manner(pavement_px=width_px))[1] for width_px in (0, 8))
    before, after = (ground.faces[ground.covers == Cover.ROAD] for ground in (bare, paved))
    assert len(after) > len(before)
    assert shapely.area(after).sum() == pytest.approx(shapely.area(before).sum(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_monuments_and_beds_are_faces(seed):
    layout, ground = city(seed, Manner(monuments=0.5, gardens=1))
    for shapes, cover in ((layout.monuments, Cover.BUILDING), (layout.beds, Cover.UNBUILT)):
        own = shapely.STRtree(ground.faces).query(shapely.point_on_surface(shapes), predicate="within")[1]
        assert (ground.covers[own] == cover).all()
        assert np.median(shapely.area(ground.faces[own]) / shapely.area(shapes)) == pytest.approx(1, abs=0.02)
