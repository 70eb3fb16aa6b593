import itertools

import pytest

from tests.browser import chromium_tab, firefox_tab

VISITS = itertools.count()


@pytest.fixture(scope="module", params=[chromium_tab, firefox_tab], ids=["chromium", "firefox"])
def tab(request):
    """One tab with a canvas of 600 × 400 px. A new one for each test would take longer than the test."""
    yield from request.param({"width": 920, "height": 400})


@pytest.fixture
def visit(tab):
    """Opens a report, and fails on any error or request that it causes."""
    page, complaints = tab

    def go(path):
        page.mouse.move(900, 5)
        page.goto(f"{path.as_uri()}?{next(VISITS)}")  # Firefox would restore the controls of the same address
        return page

    complaints.clear()
    yield go
    assert complaints == []
