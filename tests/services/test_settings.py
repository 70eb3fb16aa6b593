import json
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from bornage.detection import Symbols
from bornage.errors import SettingsError
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion import Sheet, Tile
from bornage.ocr import Label, Reading
from bornage.segmentation import Layout, TileMaps
from bornage.settings import Settings
from bornage_services.settings import ServiceSettings, read_settings
from bornage_services.v1 import sheets_pb2
from bornage_services.v1.files_pb2 import Options

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def environment(monkeypatch):
    def set_all(**variables):
        for name, value in {"S3_ACCESS_KEY": "me", "S3_SECRET_KEY": "hush", **variables}.items():
            monkeypatch.setitem(os.environ, f"BORNAGE_{name}", value)

    return set_all


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HOST": "0.0.0.0"}, "beyond loopback"),
        ({"HOST": "::"}, "beyond loopback"),
        ({"HOST": "0.0.0.0", "TOKEN": ""}, "beyond loopback"),
        ({"HOST": "pod", "TLS_CERT_FILE": __file__, "TLS_KEY_FILE": __file__}, "beyond loopback"),
        ({"HOST": "0.0.0.0", "TLS_CLIENT_CA_FILE": __file__}, "TLS needs both"),
        ({"HOST": "0.0.0.0", "TOKEN": "hush"}, "at least 16"),
        ({"KAFKA_USERNAME": "me"}, "go together"),
        ({"KAFKA_CA_FILE": __file__}, "need BORNAGE_KAFKA_PROTOCOL"),
        ({"SOURCE_BUCKETS": "archive, bornage"}, "no inbox and no source"),
        ({"PORT": "tcp://10.0.0.1:7451"}, "BORNAGE_PORT: "),
        ({"S3_SECRET_KEY": ""}, "BORNAGE_S3_SECRET_KEY go together"),
        ({"TOKENS": "hush" * 4}, "BORNAGE_TOKENS: write NAME=TOKEN"),
        ({"TOKENS": "onex=hush"}, "at least 16"),
        ({"TOKENS": f"onex={'hush' * 4},onex={'hush' * 5}"}, "a name stands twice"),
        ({"TOKENS": f"onex={'hush' * 4}", "TOKEN": "hush" * 4}, "the same token"),
        ({"TOKENS": f"onex={'hush' * 4}", "ADMINS": "onyx"}, "BORNAGE_TOKENS lacks"),
        ({"MODELS": "lines"}, "BORNAGE_MODELS is JSON"),
    ],
)
def test_what_is_unsafe_or_impossible_is_refused(environment, variables, cause):
    environment(**variables)
    with pytest.raises(SettingsError, match=cause) as caught:
        read_settings()
    assert "hush" not in str(caught.value)


def test_a_refusal_is_one_line_of_the_log(environment, bornage):
    environment(HOST="0.0.0.0")
    assert "beyond loopback" in json.loads(bornage("serve", "ocr", status=1).stderr)["message"]


def test_the_manual_has_every_setting():
    named = set(re.findall(r"`([A-Z0-9_]+)`", (CHECKOUT / "docs/operations/services.md").read_text()))
    assert {name.upper() for name in ServiceSettings.model_fields} <= named


def test_an_order_has_every_option_of_the_command():
    assert {each.name for each in fields(Settings)} - {"device"} == set(Options.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize(
    ("kind", "message", "exempt"),
    [
        (TileMaps, sheets_pb2.TileMaps, ""),
        (Reading, sheets_pb2.Reading, ""),
        (Tile, sheets_pb2.Tile, ""),
        (Sheet, sheets_pb2.Sheet, "outline commune date"),
        (Georeference, sheets_pb2.Georeference, "mapping moved_px"),
        (Layout, sheets_pb2.Layout, "size_px version"),
        (Label, sheets_pb2.Label, "x y"),
        (Symbols, sheets_pb2.Symbol, "xy signs inks diameters_px scores"),
    ],
)
def test_a_message_has_every_field_of_its_finding(kind, message, exempt):
    """The exempt ones travel under another name, or are only set by the matching service."""
    assert {each.name for each in fields(kind)} - set(exempt.split()) <= set(
        message.DESCRIPTOR.fields_by_name
    )


def test_the_stubs_are_those_of_the_protos(tmp_path):
    subprocess.run([CHECKOUT / "scripts" / "protos.sh", tmp_path], check=True)
    committed = {path.name: path.read_text() for path in (CHECKOUT / "services" / "v1").glob("*_pb2*")}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == committed


def test_asking_about_a_job_loads_no_heavy_library():
    script = "import sys, bornage_services.client; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
