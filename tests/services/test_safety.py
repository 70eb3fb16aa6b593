import json
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import geopandas
import grpc
import pytest
import shapely
import trustme
from grpc import StatusCode
from PIL import Image

from bornage_services import Client
from bornage_services.client.jobs import state_of
from bornage_services.errors import ServiceError
from bornage_services.runtime import keys
from bornage_services.v1.jobs_pb2 import SubmitJobRequest
from bornage_services.v1.jobs_pb2_grpc import JobServiceStub
from cluster.inspection import layers_of
from cluster.waiting import until

TOKEN = "0123456789abcdef"


@pytest.fixture
def canary():
    """A server that nothing may ask, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_no_vector_file_makes_gdal_open_anything_else(client, batch, canary, tmp_path):
    url, asked = canary
    secret = tmp_path / "elsewhere" / "secret.gpkg"
    secret.parent.mkdir()
    geopandas.GeoDataFrame(geometry=[shapely.Point(2_500_020, 1_119_990)], crs=2056).to_file(secret)

    def virtual(source):
        layer = f'<OGRVRTLayer name="secret"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>'
        return f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"

    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [7, 46]}}
    linked = {
        "type": "FeatureCollection",
        "crs": {"type": "link", "properties": {"href": url}},
        "features": [point],
    }
    files = {
        "local.vrt": virtual(secret),
        "local.geojson": virtual(secret),
        "remote.gpkg": virtual(f"{url}/a.geojson"),
        "service.xml": f"<OGRWFSDataSource><URL>{url}/wfs</URL></OGRWFSDataSource>",
        "command.gdalg.json": json.dumps(
            {"type": "gdal_streamed_alg", "command_line": f"gdal vector pipeline ! read {secret}"}
        ),
        "linked.geojson": json.dumps(linked),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as packed:
        packed.writestr("packed.vrt", virtual(secret))
    assert len(geopandas.read_file(tmp_path / "local.geojson")) == 1, "elsewhere, the trick works"
    jobs = [client.submit(batch[0], survey=tmp_path / name, scale=1000) for name in (*files, "packed.zip")]
    assert [state_of(client.wait(job.job_id)) for job in jobs] == ["failed"] * len(jobs)
    assert asked == []


@pytest.mark.parametrize(
    "module", ["VirtualText('{}', 'UTF-8', 1, POINT, DOUBLEQUOTE, ',')", "VirtualOGR('{}')"]
)
def test_no_geopackage_has_a_table_filled_from_another_file(client, batch, tmp_path, module):
    (secret := tmp_path / "secret.csv").write_text("id,x\nSECRET,1\n")
    survey, point = tmp_path / "points.gpkg", shapely.Point(2_500_020, 1_119_990)
    geopandas.GeoDataFrame(geometry=[point], crs=2056).to_file(survey, layer="own")
    with closing(sqlite3.connect(survey)) as db, db:
        db.execute(
            "CREATE VIEW mixed AS SELECT own.fid AS fid, own.geom AS geom, other.id AS id FROM own, other"
        )
        db.execute("PRAGMA writable_schema = ON")
        table = f"CREATE VIRTUAL TABLE other USING {module.format(secret)}"
        db.execute("INSERT INTO sqlite_master VALUES ('table', 'other', 'other', 0, ?)", (table,))
        for listing in ("gpkg_contents", "gpkg_geometry_columns"):
            db.execute(f"UPDATE {listing} SET table_name = 'mixed'")
    job = client.wait(client.submit(batch[0], survey=survey, scale=1000).job_id)
    assert state_of(job) == "failed"
    assert "SECRET" not in str(job)


def test_no_raster_makes_gdal_open_anything_else(client, batch, canary, tmp_path):
    url, asked = canary

    def virtual(source):
        pixels = f"<SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>"
        band = f"<VRTRasterBand band='1'>{pixels}</VRTRasterBand>"
        return f"<VRTDataset rasterXSize='1120' rasterYSize='256'>{band}</VRTDataset>"

    (tmp_path / "local.tif").write_text(virtual(batch[0]))
    (tmp_path / "remote.png").write_text(virtual(f"/vsicurl/{url}/a.tif"))
    shutil.copy(batch[0], tmp_path / "real.tif")
    overview = f"<Metadata domain='OVERVIEWS'><MDI key='OVERVIEW_FILE'>{url}/o.tif</MDI></Metadata>"
    (tmp_path / "real.tif.aux.xml").write_text(f"<PAMDataset>{overview}</PAMDataset>")
    job = client.wait(client.submit(tmp_path, report=True).job_id)
    assert sorted(each.scan.rpartition("/")[2] for each in job.failed_sheets) == ["local.tif", "remote.png"]
    assert list(layers_of(*client.download(job.job_id, tmp_path / "out.gpkg"))["sheets"]["sheet"]) == ["real"]
    assert asked == []


@pytest.mark.parametrize(
    ("order", "uploads", "code", "cause"),
    [
        ({"scans": ["s3://private/a.tif"]}, {}, StatusCode.PERMISSION_DENIED, "allowed bucket"),
        ({"scans": ["s3://bornage/jobs"]}, {}, StatusCode.PERMISSION_DENIED, "allowed bucket"),
        ({"scans": ["s3://archive/../private/a.tif"]}, {}, StatusCode.PERMISSION_DENIED, "allowed bucket"),
        (
            {"scans": ["a"], "update": "s3://private/r.gpkg"},
            {"a": 1},
            StatusCode.PERMISSION_DENIED,
            "allowed",
        ),
        ({"scans": ["/srv/plan.tif"]}, {}, StatusCode.INVALID_ARGUMENT, "neither among the uploads"),
        (
            {"scans": ["a"], "options": {"survey": "/srv/b.shp"}},
            {"a": 1},
            StatusCode.INVALID_ARGUMENT,
            "neither",
        ),
        ({"scans": [".."]}, {"..": 1}, StatusCode.INVALID_ARGUMENT, "no name of a file"),
        ({"scans": ["a"]}, {"a": 41e6}, StatusCode.INVALID_ARGUMENT, "the limit is 40"),
        ({"scans": ["a"]}, dict.fromkeys("abc", 40e6), StatusCode.INVALID_ARGUMENT, "the limit is 100"),
        ({"scans": ["a"]}, {"a": 5}, StatusCode.INVALID_ARGUMENT, "a arrived cut short"),
        ({"scans": ["a"], "format": "../x"}, {"a": 0}, StatusCode.INVALID_ARGUMENT, "the format is one of"),
        ({"scans": ["a"], "options": {"ocr": "x"}}, {"a": 0}, StatusCode.INVALID_ARGUMENT, "ocr is one of"),
        ({"rebuild": {}}, {}, StatusCode.INVALID_ARGUMENT, "a rebuild must name its result"),
        (
            {"rebuild": {"edited": "a"}, "options": {"zoom": 2}},
            {"a": 0},
            StatusCode.INVALID_ARGUMENT,
            "no zoom",
        ),
        ({"export": {"result": "s3://private/r.gpkg"}}, {}, StatusCode.PERMISSION_DENIED, "allowed"),
        ({}, {}, StatusCode.INVALID_ARGUMENT, "1 to 20,000 scans"),
    ],
)
def test_an_order_is_refused_before_its_bytes(cluster, store, order, uploads, code, cause):
    before, files = (
        store.names(keys.JOBS),
        [{"name": name, "size_bytes": int(size)} for name, size in uploads.items()],
    )
    with (
        grpc.insecure_channel(cluster.address("ingestion")) as channel,
        pytest.raises(grpc.RpcError) as caught,
    ):
        JobServiceStub(channel).SubmitJob(
            iter([SubmitJobRequest(delivery={"order": order, "uploads": files})])
        )
    assert caught.value.code() == code
    assert cause in caught.value.details()
    assert set(store.names(keys.JOBS)) <= set(before)


def test_a_scan_with_too_many_pixels_fails_unread(client, tmp_path):
    Image.new("1", (8000, 4000)).save(tmp_path / "vast.png")
    job = client.wait(client.submit(tmp_path / "vast.png").job_id)
    assert job.cause == f"{tmp_path}/vast.png has 32 megapixels; the limit is 30"


def test_a_token_mutual_tls_a_full_queue_and_expiry(cluster, store, tmp_path):
    """On a cluster of its own, with ingestion alone, so that its jobs never end by themselves."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    for name in ("127.0.0.1", "client"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    trustme.CA().issue_cert("stranger").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "stranger.pem"
    )
    own = {
        "NAMESPACE": "apart",
        "BUCKET": "apart",
        "INBOX": "apart-inbox",
        "MAX_WAITING_JOBS": 2,
        "TOKEN": TOKEN,
    }
    own |= {"TLS_CERT_FILE": tmp_path / "127.0.0.1.pem", "TLS_KEY_FILE": tmp_path / "127.0.0.1.pem"}
    own |= {"TLS_CLIENT_CA_FILE": ca, "EXPIRE_DAYS": 1e-5, "STALL_S": 2, "KAFKA_PARTITIONS": 1}
    cluster.start("ingestion", 9, **{f"BORNAGE_{name}": value for name, value in own.items()})

    def connect(identity="client", token=TOKEN):
        pem = identity and tmp_path / f"{identity}.pem"
        return Client(cluster.address("ingestion", 9), token=token, ca_file=ca, cert_file=pem, key_file=pem)

    try:
        for stranger, code in (
            (connect(None), StatusCode.UNAVAILABLE),
            (connect("stranger"), StatusCode.UNAVAILABLE),
            (connect(token=None), StatusCode.UNAUTHENTICATED),
            (connect(token=TOKEN[::-1]), StatusCode.UNAUTHENTICATED),
        ):
            with stranger, pytest.raises(ServiceError) as caught:
                stranger.submit("s3://archive/a.tif")
            assert caught.value.code == code
        with connect() as client:
            first, second = (client.submit("s3://archive/a.tif", request_id=each).job_id for each in "12")
            with pytest.raises(ServiceError, match="2 jobs are unfinished"):
                client.submit("s3://archive/a.tif")
            assert client.submit("s3://archive/a.tif", request_id="1").job_id == first
            with suppress(ServiceError):  # it may expire before the call has answered
                client.cancel(first)
            until(lambda: [job.job_id for job in client.jobs()] == [second], "the first to expire")
    finally:
        assert cluster.stop("ingestion", 9) == 0
    assert TOKEN not in cluster.log("ingestion", 9)
