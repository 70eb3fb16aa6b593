import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage_services.errors import ServiceError
from bornage_services.jobs.manifests import read_manifest
from bornage_services.orders import files_of

NAME = "s3://inbox/Onex/all.job.json"
KEYS = st.sampled_from(["scans", "options", "scale", "survey", "models", "update", "patches", "x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_start_from_its_folder(encoding):
    text = '{"Scans": ["é.tif", "..\\\\2.tif", "s3://archive/3.tif"], '
    text += '"options": {"land-cover": "a.gpkg|layername=x/y"}}'
    order = read_manifest(NAME, text.encode(encoding))
    assert list(order.scans) == ["s3://inbox/Onex/é.tif", "s3://inbox/2.tif", "s3://archive/3.tif"]
    assert order.options.land_cover == "s3://inbox/Onex/a.gpkg|layername=x/y"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expecting value"),
        ('{"scans": ["a.tif"], "\\ud800": 1}', ""),
        (f'{{"options": {{"dpi": {10**400}}}}}', "too large"),
        ('["a.tif"]', "must be an object"),
        ('{"scans": [], "SCANS": []}', "twice"),
        ('{"scans": "a.tif"}', "scans"),
    ],
)
def test_the_cause_is_named(text, cause):
    with pytest.raises(ServiceError, match=f"{NAME} is no manifest: .*{cause}"):
        read_manifest(NAME, text.encode())


@given(VALUES)
def test_any_json_gives_objects_or_a_cause(value):
    with suppress(ServiceError):
        assert all(
            name.startswith("s3://") for name in files_of(read_manifest(NAME, json.dumps(value).encode()))
        )
