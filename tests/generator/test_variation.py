import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.generator import generate_plan
from bornage.generator.canvas import Canvas, trace
from bornage.generator.clutter import DISTRACTORS
from bornage.generator.conventions import Capture, Labelling, Linework, Terrain, Variation
from bornage.generator.layout import lay_out
from bornage.generator.paper_damage import DAMAGE, damage_paper
from bornage.generator.sampling import Rng
from bornage.generator.styles import choose_style
from bornage.generator.terrain import PATTERNS, lay_out_terrain, vertex_spacing, warp
from bornage.generator.texts import CaptionKind
from bornage.generator.topology import build_topology
from bornage.generator.townscape import add_town_features
from bornage.generator.traditions import TRADITIONS
from bornage.generator.variation import apply_variation, choose_variation
from bornage.legend import Cover

SIDE_PX = 384
SQUARE = shapely.box(0, 0, 600, 600)


def drawn_in(variation):
    return generate_plan(1, SIDE_PX, SIDE_PX, wear=0, varied=variation)


def city(seed, variation):
    layout = lay_out(Rng(seed), SQUARE, "city", 35)
    add_town_features(Rng(seed), layout, variation)
    return layout, build_topology(layout)


def test_an_independent_generator_leaves_the_first_alone():
    rng = Rng(3)
    assert rng.apart().between(0, 1) != Rng(3).between(0, 1) == rng.between(0, 1)


@pytest.mark.parametrize(
    "thing",
    ["pencilled", "shaded", "overprinted", "gridded", "creased", "yellowed", "grainy", "names", "hedgerows"],
)
def test_what_is_no_boundary_changes_the_picture_and_not_the_truth(thing):
    plain, marked = (drawn_in(variation) for variation in (Variation(), Variation(**{thing: True})))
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
    bare, paved = (city(seed, Variation(pavement_px=width_px))[1] for width_px in (0, 8))
    before, after = (topology.faces[topology.covers == Cover.ROAD] for topology in (bare, paved))
    assert len(after) > len(before)
    assert shapely.area(after).sum() == pytest.approx(shapely.area(before).sum(), rel=0.01)


def test_pavements_need_no_road_axes():
    layout = lay_out(Rng(0), SQUARE, "city", 35)
    layout.axes.clear()
    add_town_features(Rng(0), layout, Variation(pavement_px=8))
    assert layout.carriageway.area > 0


def test_a_public_square_is_road_and_no_parcel():
    built, opened = (city(0, Variation(squares=share))[1] for share in (0, 0.5))
    before, after = (shapely.area(each.faces[each.covers == Cover.ROAD]).sum() for each in (built, opened))
    assert after > 1.2 * before
    assert opened.parcels.max() < built.parcels.max()


@pytest.mark.parametrize("seed", range(3))
def test_monuments_and_beds_are_faces(seed):
    layout, topology = city(seed, Variation(monuments=0.5, gardens=1))
    for shapes, cover in ((layout.monuments, Cover.BUILDING), (layout.beds, Cover.UNBUILT)):
        own = shapely.STRtree(topology.faces).query(shapely.point_on_surface(shapes), predicate="within")[1]
        assert (topology.covers[own] == cover).all()
        assert np.median(shapely.area(topology.faces[own]) / shapely.area(shapes)) == pytest.approx(
            1, abs=0.02
        )


def in_tradition(monkeypatch, name, seed):
    monkeypatch.setattr("bornage.generator.plan.choose_variation", lambda rng: choose_variation(rng, name))
    return generate_plan(seed, 320, 320, varied=True)


def darkness_at(plan, xy):
    inside = xy[((xy > 0) & (xy < SIDE_PX)).all(axis=1)].astype(int)
    return np.mean(plan.paper_rgb) - plan.rgb[inside[:, 1], inside[:, 0]].mean(axis=1)


@pytest.mark.parametrize("name", TRADITIONS)
def test_the_faces_of_every_tradition_are_a_coverage_whose_edges_are_the_lines(monkeypatch, name):
    for seed in range(3):
        plan = in_tradition(monkeypatch, name, seed)
        assert plan.rgb.shape == (320, 320, 3)
        assert shapely.is_valid(plan.faces).all()
        assert shapely.union_all(plan.faces).area == pytest.approx(shapely.area(plan.faces).sum())
        lines = shapely.MultiLineString([path for path, _ in plan.lines]).buffer(0.01)
        outlines = shapely.boundary(plan.faces[plan.covers != Cover.ROAD]) & shapely.box(1, 1, 319, 319)
        assert shapely.length(outlines - lines).sum() == pytest.approx(0, abs=0.01)


def test_a_seed_always_gives_the_same_varied_plan():
    for seed in range(4):
        one, other = (generate_plan(seed, 256, 256, varied=True) for _ in range(2))
        assert np.array_equal(one.rgb, other.rgb)


@settings(max_examples=25, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(list(PATTERNS)), st.floats(1, 2.5))
def test_bent_faces_still_share_their_edges_exactly(seed, pattern, zoom):
    terrain = Terrain(pattern, stream=seed % 2 == 0, terraces=0.5, bend_px=20, wobble_px=2)
    layout = lay_out_terrain(Rng(seed), shapely.box(0, 0, 350, 350), terrain)
    _, bent = warp(Rng(seed), layout, build_topology(layout, vertex_spacing(terrain)), terrain, zoom)
    assert shapely.coverage_is_valid(bent.faces)
    assert shapely.area(bent.faces).sum() == pytest.approx((350 * zoom) ** 2, rel=0.1)
    vertices = set(map(tuple, shapely.get_coordinates(bent.faces)))
    assert all(tuple(point) in vertices for edge in bent.edges for point in edge.path)


def test_an_arrow_ends_in_two_faces_of_one_parcel_and_is_drawn():
    village = Terrain("plots", lot_px=110, house_px=35, houses=1)
    plan = drawn_in(Variation(terrain=village, linework=Linework(1.5, arrows=1)))
    assert len(plan.arrows) > 5
    for arrow in plan.arrows:
        tail, head = shapely.points(arrow.path[[0, -1]])
        assert arrow.faces[0] != arrow.faces[1]
        assert plan.faces[arrow.faces[0]].contains(tail) and plan.faces[arrow.faces[1]].contains(head)
        assert (shapely.contains(plan.parcels, tail) & shapely.contains(plan.parcels, head)).sum() == 1
        assert (plan.hooks == arrow.crossing).all(axis=1).any()
    assert np.median(darkness_at(plan, np.array([arrow.path[-1] for arrow in plan.arrows]))) > 30


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_shows_along_its_course(kind):
    paper = np.full((SIDE_PX, SIDE_PX, 3), 200, np.uint8)
    damaged, courses = damage_paper(Rng(2), paper, (kind,), 2)
    near = np.zeros(paper.shape[:2], np.uint8)
    trace(near, courses, 1, 5)
    change = cv2.absdiff(damaged, paper).max(axis=2)
    assert change[near == 1].mean() > max(5, 1.5 * change[near == 0].mean())


def test_a_fold_is_in_the_truth_as_a_fold_and_not_as_a_line():
    plain, folded = (drawn_in(Variation(capture=Capture(damage=each))) for each in ((), ("fold",)))
    assert folded.folds and not plain.folds
    assert len(folded.lines) == len(plain.lines)


@pytest.mark.parametrize("name", DISTRACTORS)
def test_a_distractor_is_drawn_and_is_no_line(name):
    terrain = Terrain("plots", road_px=25)
    layout = lay_out_terrain(Rng(1), shapely.box(60, 60, 540, 540), terrain)
    canvas, style = Canvas(600, 600), choose_style(Rng(1), 40)
    DISTRACTORS[name](Rng(1), canvas, style, layout, build_topology(layout))
    assert min(canvas.ink().min(), canvas.wash.min()) < 245
    assert canvas.lines.fine.min() == 255


def test_only_numbers_are_labelled_as_numbers():
    notes = Labelling(11, numbers=0, owners=1, acreages=1, ideographs=0.3)
    plan = drawn_in(Variation(terrain=Terrain("enclosures"), labelling=notes))
    kinds = {label.kind for label in plan.labels}
    assert CaptionKind.MEASURE in kinds and CaptionKind.NUMBER not in kinds


def test_house_numbers_are_told_from_parcel_numbers():
    swiss = Labelling(12, prefix="HG", house_numbers=1, insurance_numbers=1, fixed_points=True)
    town = Terrain("plots", house_px=35, houses=1)
    plan = drawn_in(Variation(terrain=town, labelling=swiss))
    numbers = {index for index, label in enumerate(plan.labels) if label.kind == CaptionKind.NUMBER}
    prefixed = {index for index in numbers if plan.labels[index].text.startswith("HG")}
    assert prefixed and plan.other_numbers
    assert numbers - prefixed == set(plan.other_numbers)


def test_varied_plans_span_fine_and_heavy_pens_and_small_and_large_digits():
    styles = []
    for seed in range(600):
        rng = Rng(seed)
        styles.append(apply_variation(rng, choose_variation(rng), choose_style(rng, rng.size(28, 100))))
    pens, digits = np.array([(style.pen.width_px, style.digit_px) for style in styles]).T
    assert pens.min() < 0.75 and 5.5 < pens.max() < 7.01
    assert (digits < 10).mean() > 0.15 and (digits > 25).mean() > 0.05
