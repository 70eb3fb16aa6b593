"""How a service meets its object store and its Kafka. Every address here is a server of the test's own."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
from minio.credentials import AssumeRoleProvider

from bornage.errors import SettingsError
from bornage_services.errors import ServiceError
from bornage_services.runtime import s3
from bornage_services.runtime.store import PART_BYTES, Store
from bornage_services.settings import ServiceSettings
from cluster import Cluster
from cluster.inspection import settings_of
from cluster.proxy import proxy_for

REGION = "ch-gva-2"


@pytest.fixture(scope="module")
def swiss(tmp_path_factory):
    """A MinIO that takes only requests which are signed for its region."""
    with Cluster(tmp_path_factory.mktemp("swiss")) as cluster:
        cluster.start("minio", MINIO_SITE_REGION=REGION)
        yield cluster


def with_changes(cluster, **changes):
    return ServiceSettings(**dict(settings_of(cluster)) | changes)


@pytest.fixture
def issuer(swiss, monkeypatch, tmp_path):
    """Stands for every service that issues credentials, and gives what it was asked."""
    settings, asked = settings_of(swiss), []
    login = {"access_key": settings.s3_access_key, "secret_key": settings.s3_secret_key.get_secret_value()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            keys = AssumeRoleProvider(sts_endpoint=str(settings.s3), **login, region=REGION).retrieve()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                f"""<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
                <AccessKeyId>{keys.access_key}</AccessKeyId><SecretAccessKey>{keys.secret_key}</SecretAccessKey>
                <SessionToken>{keys.session_token}</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
                </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>""".encode()
            )

        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_PUT = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        own = dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"), url)
        files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
        own |= {name: str(tmp_path / name) for name in files}
        monkeypatch.setattr(os, "environ", own)  # nothing of this machine's own identity is left
        yield asked
        server.shutdown()


def test_the_server_is_asked_for_its_region(swiss):
    store = Store(settings_of(swiss))
    store.prepare("inbox")
    store.put("key", b"content")
    assert Store(settings_of(swiss)).get("key") == b"content"
    with pytest.raises(SettingsError, match="refuses"):
        Store(with_changes(swiss, s3_region="us-east-1")).prepare()


@pytest.mark.parametrize(
    ("host", "given", "region"),
    [
        ("s3.eu-central-2.amazonaws.com", None, "eu-central-2"),
        ("s3.dualstack.eu-central-2.amazonaws.com", "eu-central-2", "eu-central-2"),
        ("s3.amazonaws.com", "eu-central-2", "eu-central-2"),
        ("my-minio-1.example", None, None),
        ("s3.eu-central-2.amazonaws.com", "us-east-1", "lies in eu-central-2, but"),
        ("s3.amazonaws.com", None, "would make buckets in the USA"),
    ],
)
def test_the_region_follows_from_the_endpoints_name(monkeypatch, host, given, region):
    """Only the name is read: no client is made."""
    monkeypatch.setattr(os, "environ", {})
    settings = ServiceSettings(s3=f"https://{host}", s3_region=given)
    if " " in (region or ""):
        with pytest.raises(SettingsError, match=region):
            s3.region_of(settings)
    else:
        assert s3.region_of(settings) == region


def test_a_web_identity_is_traded_for_credentials_once(swiss, issuer, tmp_path):
    (tmp_path / "identity").write_text("the pod's token")
    os.environ["AWS_WEB_IDENTITY_TOKEN_FILE"] = str(tmp_path / "identity")
    os.environ["AWS_ROLE_ARN"] = "arn:aws:iam::123456789012:role/bornage"
    store = Store(with_changes(swiss, s3_access_key=None, s3_secret_key=None))
    store.prepare()
    assert (store.create("once"), store.create("once")) == (True, False)
    assert [each["WebIdentityToken"] for each in issuer] == [["the pod's token"]]


def test_the_standard_variables_serve_and_the_machines_role_is_not_asked_for(swiss, issuer):
    keyless = with_changes(swiss, s3_access_key=None, s3_secret_key=None)
    with pytest.raises(SettingsError, match="needs credentials"):
        Store(keyless)
    os.environ["AWS_ACCESS_KEY_ID"] = swiss.environment["BORNAGE_S3_ACCESS_KEY"]
    os.environ["AWS_SECRET_ACCESS_KEY"] = swiss.environment["BORNAGE_S3_SECRET_KEY"]
    Store(keyless).prepare()
    assert issuer == []


def test_throttling_is_waited_out_and_a_proxys_limit_is_named(swiss, tmp_path):
    with proxy_for(swiss.ports("minio")[0]) as proxy:
        store = Store(with_changes(swiss, s3=proxy.url))
        proxy.throttled_share = 0.3
        store.prepare()
        for index in range(3):
            assert store.create(f"throttled/{index}", b"content")
            assert b"".join(store.chunks([f"throttled/{index}"])) == b"content"
        assert len(store.entries("throttled/")) == 3
        assert proxy.throttled_count
        assert store.since_outage_s < 60

        proxy.throttled_share, proxy.largest_bytes = 0, 2**20
        (tmp_path / "large").write_bytes(bytes(PART_BYTES + 1))
        for write in (lambda: store.put("a", bytes(2**21)), lambda: store.upload("b", tmp_path / "large")):
            with pytest.raises(
                ServiceError, match=r"proxy before it, refuses a request of .* MB as too large"
            ):
                write()
