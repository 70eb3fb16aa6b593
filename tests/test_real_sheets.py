"""The shipped models on real sheets, with default settings."""

import pytest
import shapely

import bornage
from benchmarks.real import (
    BLAJAN_MAP,
    EVERY_SHEET,
    TARGETS,
    misses,
    named_crops,
    resized,
    rings_and_crosses,
    scan_of,
    score,
)
from bornage.ingestion import find_scans


@pytest.mark.parametrize("name", [name for name, targets in TARGETS.items() if targets])
def test_targets(shared, tmp_path, name):
    sheet = shared / "plans" / name
    layers = bornage.vectorize(scan_of(sheet))
    figures = score(sheet, layers, tmp_path)
    assert misses(figures, (*EVERY_SHEET, *TARGETS[name])) == [], figures
    if name in ("venice", "blajan"):
        assert len(rings_and_crosses(layers)) <= 10
    if name == "blajan":
        assert layers["faces"].within(BLAJAN_MAP).all()
    if name == "geneva-urban":
        assert (layers["parcels"]["number"] == "80").sum() == 1


def test_single_symbols_get_their_shape_and_colour(shared):
    right = named_crops(shared)
    assert len(right) == 9
    assert sum(right.values()) >= 8, right


@pytest.mark.parametrize("factor", [2, 0.7])
def test_the_resolution_of_the_scan_does_not_matter(shared, tmp_path, factor):
    sheet = shared / "plans" / "venice"
    assert score(sheet, resized(sheet, factor, tmp_path), tmp_path)["faces_found"] >= 0.95


@pytest.mark.filterwarnings("ignore:Left out")
def test_every_kind_of_raster_gives_a_sound_result_or_its_cause(shared):
    refused, plans = [], []
    for scan in find_scans(sorted((shared / "formats").iterdir())):
        try:
            layers = bornage.vectorize(scan)
        except bornage.BornageError as error:
            assert scan.name in str(error)
            refused.append(scan.parent.name)
            continue
        if len(layers["faces"]):
            assert shapely.coverage_is_valid(layers["faces"].geometry.to_numpy())
            assert (
                layers["faces"]
                .within(layers["sheets"].geometry[0].buffer(layers["sheets"].length[0] / 1e4))
                .all()
            )
            if "unclear_sheet" not in set(layers["review"]["reason"]):
                plans.append(scan.parent.name)
    assert refused == ["hamburg-false-crs", "rasterio"]  # a false CRS, floats
    assert "jacoubet-points" in plans
    assert not {"gdal-autotest", "rasterio", "mapserver"} & set(plans)  # photographs and test patterns
