"""Several offices on one cluster, and clients that stall."""

import json
import os
import threading
import time
from contextlib import ExitStack
from signal import SIGCONT, SIGSTOP

import grpc
import pytest
import trustme
from grpc import StatusCode

from bornage_services import Client
from bornage_services.errors import ServiceError
from bornage_services.orders import has_ended
from bornage_services.runtime import keys
from bornage_services.runtime.auth import CALLER, may_see
from bornage_services.runtime.context import Service
from bornage_services.runtime.rpc import MOST_CALLS, Server
from bornage_services.settings import ServiceSettings
from bornage_services.v1.ingestion_pb2_grpc import IngestionServiceStub
from bornage_services.v1.jobs_pb2 import ListJobsRequest
from bornage_services.v1.jobs_pb2_grpc import JobServiceStub
from cluster.direct import Calls, stalled_upload
from cluster.ports import HOST, reserve
from cluster.waiting import until

TOKENS = {name: name * 8 for name in ("onex", "lancy", "chief")}
PLAIN = "0123456789abcdef"
IDLE_LIMIT_S = 4


@pytest.fixture(scope="module")
def address(cluster):
    """An ingestion service with a bucket of its own and no workers behind it."""
    own = {"NAMESPACE": "offices", "BUCKET": "offices", "INBOX": "offices-inbox", "KAFKA_PARTITIONS": 1}
    own |= {"TOKEN": PLAIN, "TOKENS": ",".join(map("=".join, TOKENS.items())), "ADMINS": "chief"}
    own |= {"IDLE_LIMIT_S": IDLE_LIMIT_S, "CONNECTION_AGE_S": 1}
    cluster.start("ingestion", 8, **{f"BORNAGE_{name}": value for name, value in own.items()})
    yield cluster.address("ingestion", 8)
    assert cluster.stop("ingestion", 8) == 0


def test_a_job_is_its_owners_and_the_administrators(cluster, address, batch, tmp_path):
    onex, lancy, chief, plain = (Client(address, token=token) for token in (*TOKENS.values(), PLAIN))
    with onex, lancy, chief, plain:
        jobs = [each.submit(batch[0], request_id="night") for each in (onex, lancy, plain)]
        assert [job.owner for job in jobs] == ["onex", "lancy", ""]
        assert onex.submit(batch[0], request_id="night").job_id == jobs[0].job_id
        assert [job.job_id for job in onex.jobs(page_size=1)] == [jobs[0].job_id]
        assert len(list(chief.jobs())) == len(list(plain.jobs())) == 3

        def download(job_id):
            lancy.download(job_id, tmp_path / "out.gpkg")

        for job in jobs[::2]:
            for call in (lancy.get, lancy.wait, lancy.cancel, lancy.retry, lancy.delete, download):
                with pytest.raises(ServiceError, match="there is no job") as caught:
                    call(job.job_id)
                assert caught.value.code == StatusCode.NOT_FOUND
        for client, job in zip((onex, chief, plain), jobs, strict=True):
            client.delete(job.job_id)
    log = cluster.log("ingestion", 8)
    deleters = [each["caller"] for each in map(json.loads, log.splitlines()) if each["message"] == "deleted"]
    assert deleters == ["onex", "chief", "(administrator)"]
    assert not any(token in log for token in (*TOKENS.values(), PLAIN))


def test_a_folder_of_the_inbox_is_its_owners(address, store):
    inbox = store.of("offices-inbox")
    inbox.put("owners/onex/a.tif")
    inbox.put("owners/onex/notes.txt")
    with Client(address, token=TOKENS["onex"]) as onex, Client(address, token=TOKENS["lancy"]) as lancy:
        (job,) = until(lambda: list(onex.jobs()), "the job")
        assert job.owner == "onex"
        until(lambda: list(onex.jobs()) and onex.inbox_notices, "the notice")
        assert (list(lancy.jobs()), lancy.inbox_notices) == ([], [])
        for name, cause in (("owners/onex/a.tif", "another caller's"), ("owners", "no scan lies")):
            with pytest.raises(ServiceError, match=cause):
                lancy.submit(f"s3://offices-inbox/{name}", recursive=True)


def test_a_stalled_upload_is_cancelled_at_the_idle_limit_and_not_at_the_connections_age(address):
    with grpc.insecure_channel(address) as channel, stalled_upload() as stream:
        began = time.monotonic()
        call = IngestionServiceStub(channel).IngestSheet(
            stream, metadata=[("authorization", f"Bearer {PLAIN}")]
        )
        assert call.code() in (
            StatusCode.CANCELLED,
            StatusCode.UNAVAILABLE,
        )  # the old connection goes with it
        assert time.monotonic() - began >= IDLE_LIMIT_S


def test_a_call_outlasts_its_connections_age(address, batch):
    def slowly(_, stage, __):
        time.sleep(1.5 * (stage == "uploading"))
        stages.append(stage)

    stages = []
    with Client(address, token=PLAIN, progress=slowly) as client:
        client.delete(client.submit(batch).job_id)
    assert stages == ["uploading"] * len(batch), "nothing was sent twice"


def test_stalled_clients_hold_up_neither_other_calls_nor_the_job_api(cluster, batch):
    options = [("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(cluster.address("ingestion"), options) as channel:
        stub, calls = IngestionServiceStub(channel), []
        with stalled_upload() as first, stalled_upload() as second:
            calls += [stub.IngestSheet(first), stub.IngestSheet(second)]
            assert Calls({"ingestion": channel}).ingest(batch[0])[1]
            assert all(call.is_active() for call in calls)
            with stalled_upload(silent=True) as silence:
                calls += [stub.IngestSheet(silence) for _ in range(MOST_CALLS["stage"] + 5)]
                refused = until(lambda: [call for call in calls if call.done()], "a call to be refused")
                assert refused[0].code() == StatusCode.UNAVAILABLE
                JobServiceStub(channel).ListJobs(ListJobsRequest(), timeout=30)
                for call in calls:
                    call.cancel()


def test_a_job_shows_what_it_waits_for(cluster, client, remote, batch):
    os.kill(pid := cluster.pid("vectorization"), SIGSTOP)
    try:
        job_id = client.submit(batch).job_id
        until(lambda: client.get(job_id).progress.stage == "vectorization", "the stage")
        assert "(vectorization, idle for " in remote("jobs", "get", job_id).stdout
    finally:
        os.kill(pid, SIGCONT)
    progress = client.wait(job_id).progress
    assert (progress.stage, progress.HasField("advance_time")) == ("", False)


def test_other_jobs_give_way_to_one_of_a_single_sheet(client, store, batch):
    """The lease is kept for longer than the coordinator would, so that the order is certain."""

    def has_ended_under_the_lease():
        store.put(keys.EXPRESS)
        return has_ended(client.get(single))

    until(lambda: not store.entries(keys.ACTIVE), "the jobs of other tests")
    store.put(keys.EXPRESS)
    first, single = (client.submit(scans).job_id for scans in (batch, batch[0]))
    until(has_ended_under_the_lease, "the single sheet")
    assert client.get(single).progress.traced_count == 1
    assert client.cancel(first).progress.traced_count == 0


@pytest.fixture
def probe(tmp_path):
    """A server with mutual TLS and one slot, whose one method tells its caller once it is let go."""
    authority, entered, go = trustme.CA(), [], threading.Event()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")

    def whoami(request, _):
        entered.append(request)
        go.wait()
        return f"{CALLER.get()} {may_see('onex')} {may_see('')}".encode()

    def add(_, server):
        methods = {"Who": grpc.unary_unary_rpc_method_handler(whoami)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("bornage.v1.Probe", methods)])

    tls = {"tls_cert_file": own, "tls_key_file": own, "tls_client_ca_file": ca}
    with reserve() as holder, ExitStack() as stack:
        settings = ServiceSettings(**tls, admins="The Canton", concurrency=1)
        server = Server(settings, holder.getsockname()[1], Service({"Probe": (add, None)}, {}))

        def method_of(name):
            pem = authority.issue_cert(
                "office.example", common_name=name
            ).private_key_and_cert_chain_pem.bytes()
            channel = grpc.secure_channel(
                server.address, grpc.ssl_channel_credentials(ca.read_bytes(), pem, pem)
            )
            return stack.enter_context(channel).unary_unary("/bornage.v1.Probe/Who")

        yield method_of, entered, go
        go.set()
        server.stop(0)()


def test_a_certificate_names_its_caller(probe):
    method_of, _, go = probe
    go.set()
    answers = [method_of(name)(b"?").decode() for name in ("onex", "lancy", "The Canton", None)]
    assert answers == [
        "onex True False",
        "lancy False False",
        "The Canton True True",
        "office.example False False",
    ]


def test_a_call_whose_deadline_passes_while_it_waits_is_never_begun(probe):
    method_of, entered, go = probe
    first = (method := method_of("onex")).future(b"first")
    until(lambda: entered, "the first call")
    assert method.future(b"late", timeout=0.2).code() == StatusCode.DEADLINE_EXCEEDED
    time.sleep(0.1)  # the server's clock ends the call too
    go.set()
    assert first.result() == method(b"last")
    assert entered == [b"first", b"last"]
