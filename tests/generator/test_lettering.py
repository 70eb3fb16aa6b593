import numpy as np
import pytest
import shapely

from bornage.generator import generate_plan, installed_fonts
from bornage.generator.glyphs import variants
from bornage.generator.handwriting import choose_hand
from bornage.generator.lettering import write
from bornage.generator.sampling import Rng, direction
from bornage.generator.specimens import generate_specimens
from bornage.generator.texts import CaptionKind
from bornage.legend import Ink
from bornage.ocr.alphabet import NUMBER


@pytest.mark.parametrize("digit", "0123456789")
def test_every_digit_has_many_variants_of_full_height(digit):
    assert len(variants(digit)) >= 7
    for glyph in variants(digit):
        heights = (glyph.spline @ glyph.knots)[:, 1]
        assert heights.min() < 0.7
        assert 9.4 < heights.max() < 11.5


@pytest.mark.parametrize("typeset", [0, 1])
def test_the_extent_is_where_the_ink_is(typeset):
    if typeset and not installed_fonts():
        pytest.skip("none of the generator's typefaces is installed")
    errors = []
    for seed in range(30):
        rng, image, along = Rng(seed), np.full((200, 200, 3), 255, np.uint8), direction(seed)
        hand = choose_hand(rng, installed_fonts(), typeset)
        extent = write(image, rng, hand, "8028", np.array([100.0, 100.0]), along, 25, (0, 0, 0))
        ink = np.argwhere(image[..., 0] < 200)[:, ::-1] + 0.5 - extent.centre
        onwards, down = ink @ along, ink @ (-along[1], along[0])
        errors.append(
            (onwards.mean(), down.mean(), np.ptp(onwards) - extent.length_px, np.ptp(down) - extent.height_px)
        )
    assert (np.median(np.abs(errors), axis=0) < (3, 1.5, 8, 7)).all()


@pytest.mark.parametrize("text", ["", " ", "§"])
def test_nothing_is_written_for_no_known_character(text):
    rng, image = Rng(0), np.full((40, 40, 3), 255, np.uint8)
    write(image, rng, choose_hand(rng, (), 0), text, np.array([20.0, 20.0]), direction(0), 7, (0, 0, 0))
    assert image.min() == 255


def test_a_plan_lists_its_numbers_in_their_faces():
    plans = [generate_plan(seed, 384, 384) for seed in range(12)]
    numbers = [(plan, label) for plan in plans for label in plan.labels if label.kind == CaptionKind.NUMBER]
    assert len(numbers) > 60
    assert all(NUMBER.fullmatch(label.text) for _, label in numbers)
    assert {Ink.BLACK, Ink.RED} <= {label.ink for _, label in numbers}
    inside = [shapely.contains_xy(plan.faces, *label.extent.centre).any() for plan, label in numbers]
    assert np.mean(inside) > 0.97


def test_specimens_repeat_and_show_every_kind_of_writing():
    pages = [generate_specimens(seed) for seed in range(5)]
    assert np.array_equal(pages[0][0], generate_specimens(0)[0])
    captions = [caption for _, _, written in pages for caption in written]
    assert {caption.kind for caption in captions} == set(CaptionKind)
    assert all(NUMBER.fullmatch(caption.text) for caption in captions if caption.kind == CaptionKind.NUMBER)
    assert not any(
        NUMBER.fullmatch(caption.text) for caption in captions if caption.kind == CaptionKind.MEASURE
    )
