"""Calls from several threads need not end in the reverse order of their starts."""

from contextlib import ExitStack

import cv2
import pyogrio

from bornage.ingestion.pool import tile_pool
from bornage.output.ogr import _as_any_writer


def states(block, state):
    """Before two overlapping blocks, when the first has ended, and after both."""
    before = state()
    with ExitStack() as second:
        with block():
            second.enter_context(block())
        between = state()
    return before, between, state()


def test_a_program_keeps_the_safety_of_its_own_geopackages():
    journals = states(_as_any_writer, lambda: pyogrio.get_gdal_config_option("OGR_SQLITE_JOURNAL"))
    assert journals == (None, "MEMORY", None)


def test_a_program_keeps_its_threads_in_opencv(request):
    usual = cv2.getNumThreads()
    request.addfinalizer(lambda: cv2.setNumThreads(usual))
    cv2.setNumThreads(3)
    assert states(tile_pool, cv2.getNumThreads) == (3, 1, 3)
