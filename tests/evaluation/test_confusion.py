import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.evaluation import Confusion

NAMES = ("1b", "1n", "1r", "2b", "3b", "3r", "5n", "undetermined")
TABLE_6 = (
    (35, 0, 0, 1, 0, 0, 0, 3),
    (0, 33, 0, 0, 0, 0, 0, 1),
    (0, 0, 14, 0, 0, 0, 0, 7),
    (3, 0, 0, 15, 0, 0, 0, 1),
    (0, 0, 0, 0, 7, 0, 0, 2),
    (0, 0, 0, 0, 0, 20, 0, 2),
    (0, 0, 0, 0, 0, 0, 12, 13),
    (0, 0, 0, 0, 0, 0, 0, 8),
)


def test_the_studys_matrix_gives_its_published_figures():
    counts = {(NAMES[i], NAMES[j]): n for i, row in enumerate(TABLE_6) for j, n in enumerate(row) if n}
    macro = Confusion(counts).macro
    assert [round(each, 2) for each in (macro.precision, macro.recall, macro.f1)] == [0.88, 0.81, 0.85]


@given(st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), min_size=1))
def test_the_figures_are_scikit_learns(pairs):
    metrics = pytest.importorskip("sklearn.metrics")
    true, found = zip(*pairs, strict=True)
    classes = Confusion.of(true, found).classes
    expected = metrics.precision_recall_fscore_support(
        true, found, labels=list(classes), average=None, zero_division=0
    )
    for figures, row in zip(classes.values(), zip(*expected, strict=True), strict=True):
        assert (figures.precision, figures.recall, figures.f1, figures.count) == pytest.approx(row)


def test_a_false_detection_lowers_precision_and_is_no_class():
    confusion = Confusion.of(["1n"], ["1n"]) + Confusion.of(["background"], ["1n"])
    assert (confusion.macro.precision, confusion.macro.recall) == (0.5, 1)
    assert confusion.as_dict()["confusion"]["background"] == {"1n": 1}
