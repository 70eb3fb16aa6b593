import pytest

from bornage.ingestion.pool import staggered


def job(name, story, fails=False):
    try:
        story.append(f"begin {name}")
        yield
        if fails:
            raise KeyboardInterrupt
        story.append(f"end {name}")
    finally:
        story.append(f"close {name}")


def test_a_job_begins_before_the_one_ahead_ends():
    story = []
    staggered(job(name, story) for name in "abc")
    assert ", ".join(story) == "begin a, begin b, end a, close a, begin c, end b, close b, end c, close c"


def test_an_interruption_closes_the_job_that_has_begun():
    story = []
    with pytest.raises(KeyboardInterrupt):
        staggered([job("a", story, fails=True), job("b", story), job("c", story)])
    assert story == ["begin a", "begin b", "close a", "close b"]
